import { existsSync } from 'node:fs';
import { ConfigError } from '@myrmex/config';
import type { Setup } from '../base/settings.ts';

export const MOVE_COMMAND = '"myrmex-gateway move --database-url URL"';

/** What the SQLite file is called from just before its rows are committed in PostgreSQL, and once all is done. */
export function asidePaths(databasePath: string): { moving: string; moved: string } {
  return { moving: `${databasePath}.moving`, moved: `${databasePath}.moved` };
}

/** A gateway that opened the wrong store would start empty, or with tokens and grants that have ended since. */
export function requireCurrentStore({ databasePath, databaseUrl }: Pick<Setup, 'databasePath' | 'databaseUrl'>): void {
  const { moving, moved } = asidePaths(databasePath);
  if (existsSync(moving))
    throw new ConfigError(`a move to PostgreSQL was cut short, and left ${moving}; run ${MOVE_COMMAND} again`);
  if (databaseUrl === undefined && existsSync(moved))
    throw new ConfigError(`this gateway has moved to PostgreSQL, and ${moved} is out of date; set database_url again`);
  if (databaseUrl !== undefined && existsSync(databasePath)) {
    const advice = `run ${MOVE_COMMAND}, or take that file away if it is not this gateway's`;
    throw new ConfigError(`database_url is set, but there is state in ${databasePath}; ${advice}`);
  }
}
