import { accessSync, constants, existsSync, realpathSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { appendToJson, ConfigError, readTextFile } from '@myrmex/config';
import { counted, messageOf } from '@myrmex/protocol';
import { replaceFile, syncFolderOf } from '@myrmex/protocol/node';
import type { Setup } from '../base/settings.ts';
import { readSetup } from '../config/read-with-vault.ts';
import { finishMove, moveStore } from '../features/backup/move-store.ts';
import { asidePaths } from '../store/moved.ts';
import type { DatabaseFlag } from './database-flag.ts';
import { withLog } from './while-stopped.ts';

const URL_FILE = 'database_url';

/** Moves a stopped gateway from SQLite to PostgreSQL, and gives the lines to print. Each step may be repeated. */
export async function move(configPath: string, database: DatabaseFlag, env: NodeJS.ProcessEnv = {}): Promise<string[]> {
  const setup = await readSetup(configPath, env);
  const { moving, moved } = asidePaths(setup.databasePath);
  if (setup.databaseUrl !== undefined && setup.databaseUrl !== database.url)
    throw new ConfigError(
      `${configPath} has another database_url; between two PostgreSQL servers, use their own tools`,
    );
  const files = [setup.databasePath, moving, moved].filter((path) => existsSync(path));
  if (files.length > 1) throw new ConfigError(`both ${files.join(' and ')} exist; take the outdated one away`);
  if (files.length === 0 || files[0] === moved) {
    if (setup.databaseUrl !== undefined) return [`${setup.id} keeps its state in that database already.`];
    const why = files.length === 0 ? 'does not exist' : 'has been moved already; set database_url in the config';
    throw new ConfigError(`${setup.databasePath} ${why}`);
  }
  if (setup.databaseUrl === undefined) requireWritable(configPath);

  const rows = await withLog(setup, async (log) => {
    try {
      const copied = await moveStore({ setup, log, url: database.url, now: new Date() });
      if (setup.databaseUrl === undefined) addToConfig(configPath, setup, database);
      finishMove(setup);
      return copied;
    } catch (error) {
      const state = existsSync(moving) ? 'The move is not finished; run it again.' : 'The gateway is still on SQLite.';
      if (error instanceof Error) error.message += `\n${state}`;
      throw error;
    }
  });
  return [
    `Moved ${setup.id} to PostgreSQL: ${counted(rows, 'row')} and its log. Every row was read back and compared.`,
    `The SQLite file is kept as ${moved}. Delete it once you have made a new backup.`,
    'Start the gateway:',
    `  myrmex-gateway --config ${configPath}`,
  ];
}

function requireWritable(configPath: string): void {
  try {
    accessSync(dirname(realpathSync(configPath)), constants.W_OK);
  } catch (cause) {
    const advice = 'run this as its owner, or add database_url to it by hand first';
    throw new ConfigError(`${configPath} cannot be edited (${messageOf(cause)}); ${advice}`, { cause });
  }
}

/** A config that others can read must not get the password, which then goes into a file beside the keys. */
function addToConfig(configPath: string, { tokenKeyPath }: Setup, { url, written }: DatabaseFlag): void {
  const path = realpathSync(configPath);
  const stats = statSync(path);
  const urlPath = join(dirname(tokenKeyPath), URL_FILE);
  const goesApart = written === url && (stats.mode & 0o044) !== 0;
  if (goesApart) {
    replaceFile(urlPath, `${url}\n`, 0o600, statSync(tokenKeyPath));
    syncFolderOf(urlPath);
  }
  const line = `"database_url": ${JSON.stringify(goesApart ? `file:${urlPath}` : written)}`;
  replaceFile(path, appendToJson(readTextFile(path, configPath), [], [line]), stats.mode & 0o777, stats);
  syncFolderOf(path);
}
