import { existsSync, renameSync } from 'node:fs';
import { type AuditLog, syncFolderOf } from '@myrmex/audit/node';
import { ConfigError } from '@myrmex/config';
import { messageOf } from '@myrmex/protocol';
import { sql } from 'kysely';
import type { Setup } from '../../base/settings.ts';
import { type Database, inspectPostgres, openDatabase, openStore } from '../../store/database.ts';
import { holdName } from '../../store/dialect.ts';
import { FIRST_GATEWAY, GatewayStore, newGateway } from '../../store/gateways.ts';
import { KeyLines } from '../../store/key-lines.ts';
import { copyWholeLog } from '../../store/log-copy.ts';
import { asidePaths } from '../../store/moved.ts';
import { allowPauses, anyTablesOf, compareTables, copyTables, filledTable, tablesOf } from './tables.ts';

/** The move itself adds to these. */
const ADDED_TO = ['gateways', 'log_lines', 'log_ends'];

interface Move {
  setup: Setup;
  /** Its lock shows that the gateway is stopped, and keeps it so. */
  log: AuditLog;
  url: string;
  now: Date;
}

/**
 * Copies the SQLite file's rows and the log into PostgreSQL, and gives the number of rows. The file is set aside before
 * the commit, so there is no moment at which both could be used. Call `finishMove` once the config names the database.
 */
export async function moveStore(move: Move): Promise<number> {
  const { setup, log, url } = move;
  const { moving } = asidePaths(setup.databasePath);
  const isRepeated = existsSync(moving);
  await requireFreeDatabase(url, setup.gatewayTimeoutMs, isRepeated ? setup.id : undefined);
  const source = await openAlone(isRepeated ? moving : setup.databasePath);
  let target: Database | undefined;
  try {
    // Other gateways will not have this one's files to find them in.
    await new KeyLines({ log, db: source }).keyring([]);
    ({ db: target } = await openStore({ ...setup, databaseUrl: url }));
    const rows = await target.transaction().execute(async (trx) => {
      const copied = await fill(trx, source, move, isRepeated);
      if (!isRepeated) setAside(setup.databasePath, moving);
      return copied;
    });
    await log.append('database.moved', { rows });
    await copyWholeLog(log, target);
    return rows;
  } finally {
    await Promise.all([source.destroy(), target?.destroy()]);
  }
}

export function finishMove({ databasePath }: Setup): string {
  const { moving, moved } = asidePaths(databasePath);
  setAside(moving, moved);
  return moved;
}

/** It writes nothing, not even a migration, since the database may be that of a live fleet. */
export async function requireFreeDatabase(url: string, timeoutMs: number, butFor?: string): Promise<void> {
  const { gatewayIds } = await inspectPostgres(url, timeoutMs);
  if (gatewayIds.length > 0 && !gatewayIds.some((id) => id === butFor))
    throw notEmpty(`it belongs to gateway ${gatewayIds[0]}`);
}

function notEmpty(why: string): ConfigError {
  return new ConfigError(`the database of --database-url is not empty: ${why}. Create a new one`);
}

/** Without its write-ahead log, all of the database is in the one file that is renamed. */
async function openAlone(path: string): Promise<Database> {
  const db = await openDatabase(path);
  try {
    await sql`pragma journal_mode = DELETE`.execute(db);
    return db;
  } catch (cause) {
    await db.destroy();
    throw new ConfigError(`another program has ${path} open (${messageOf(cause)}); wait for it to end`, { cause });
  }
}

async function fill(trx: Database, source: Database, { setup, log, now }: Move, isRepeated: boolean): Promise<number> {
  const [from, to, gateways] = [anyTablesOf(source), anyTablesOf(trx), new GatewayStore(trx)];
  await allowPauses(to);
  await holdName(trx, FIRST_GATEWAY);
  const tables = await tablesOf(from);
  const hasOwnRow = async (): Promise<boolean> =>
    (await gateways.all()).some(({ id, public_key }) => id === setup.id && log.keys.includes(public_key));
  const filled = await filledTable(to, tables);
  if (filled) {
    if (!isRepeated || !(await hasOwnRow())) throw notEmpty(`its table ${filled} has rows`);
    const untouched = tables.filter(({ name }) => !ADDED_TO.includes(name));
    return compareTables(untouched, from, to);
  }
  const rows = await copyTables(tables, from, to);
  if (!(await hasOwnRow())) await gateways.insert(newGateway(setup.id, log.key.publicKey, now));
  return rows;
}

function setAside(from: string, to: string): void {
  renameSync(from, to);
  syncFolderOf(to);
}
