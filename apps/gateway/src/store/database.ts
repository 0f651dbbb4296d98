import { closeSync, openSync } from 'node:fs';
import { ConfigError } from '@myrmex/config';
import { codeOf, messageOf } from '@myrmex/protocol';
import type Sqlite from 'better-sqlite3';
import { Kysely, type LogEvent, Migrator, type PostgresPool, type SqliteDatabase, SqliteDialect, sql } from 'kysely';
import type { Setup } from '../base/settings.ts';
import { MIGRATIONS } from './migrations.ts';
import type { Postgres } from './postgres.ts';
import { LikeSqlite } from './postgres-dialect.ts';
import type { Schema } from './schema.ts';
import { openSqlite } from './sqlite.ts';

export type Database = Kysely<Schema>;

/** A set of queries, on the database or on one of its transactions. */
export abstract class Store {
  protected readonly db: Database;

  constructor(db: Database) {
    this.db = db;
  }
}

export const IN_MEMORY = ':memory:';

const STATEMENTS_KEPT = 256;
const BUSY_MS = 5000;
/** These are about the file or its disk. Any other code is about one statement. */
const STORAGE_CODES = /^SQLITE_(FULL|IOERR|READONLY|CANTOPEN|BUSY|CORRUPT)/;

const failures = new WeakMap<Database, unknown>();

/** Opens the database, making it if need be, and brings it up to this release's format. */
export async function openDatabase(path: string): Promise<Database> {
  let db: Database | undefined;
  try {
    // SQLite would make it readable by all, and gives its journal files the same mode.
    if (path !== IN_MEMORY) closeSync(openSync(path, 'a', 0o600));
    const database = openSqlite(path, { timeout: BUSY_MS });
    database.pragma('journal_mode = WAL');
    // In WAL mode every new connection starts as NORMAL, which can lose a commit.
    database.pragma('synchronous = FULL');
    const log = (event: LogEvent): void => {
      if (db && event.level === 'error' && STORAGE_CODES.test(String(codeOf(event.error))))
        failures.set(db, event.error);
    };
    db = new Kysely<Schema>({ dialect: new SqliteDialect({ database: keepingStatements(database) }), log });
    return await migrated(db);
  } catch (cause) {
    await db?.destroy();
    throw cannotOpen(path, cause);
  }
}

/** Opens whichever store the config names. `postgres` is undefined on SQLite. */
export async function openStore(
  setup: Pick<Setup, 'databasePath' | 'databaseUrl' | 'gatewayTimeoutMs'>,
): Promise<{ db: Database; postgres: Postgres | undefined }> {
  if (setup.databaseUrl === undefined) return { db: await openDatabase(setup.databasePath), postgres: undefined };
  const postgres = new (await import('./postgres.ts')).Postgres(setup.databaseUrl, setup.gatewayTimeoutMs);
  const db = databaseOn(postgres.shared());
  try {
    return { db: await migrated(db), postgres };
  } catch (cause) {
    await db.destroy();
    throw cannotOpen('of database_url', cause);
  }
}

export function databaseOn(pool: PostgresPool): Database {
  return new Kysely<Schema>({ dialect: new LikeSqlite({ pool }) });
}

async function migrated(db: Database): Promise<Database> {
  const { error } = await new Migrator({ db, provider: { getMigrations: async () => MIGRATIONS } }).migrateToLatest();
  if (error) throw error;
  return db;
}

function cannotOpen(name: string, cause: unknown): ConfigError {
  const tooNew = /previously executed migration .* is missing/.test(messageOf(cause));
  const why = tooNew ? 'a newer release wrote it; upgrade myrmex-gateway' : messageOf(cause);
  return new ConfigError(`cannot open the database ${name}: ${why}`, { tooNew, cause });
}

/** The last error of the storage that any statement has met since this was last asked. */
export function takeFailure(db: Database): unknown {
  const failure = failures.get(db);
  failures.delete(db);
  return failure;
}

/** Commits a page that changes nothing. It does not wait for a lock, since that wait would stop the whole process. */
export function tryWrite(db: Database): Promise<void> {
  return db.connection().execute(async (connection) => {
    await sql`pragma busy_timeout = 0`.execute(connection);
    try {
      await sql`pragma user_version = 0`.execute(connection);
    } finally {
      await sql`pragma busy_timeout = ${sql.lit(BUSY_MS)}`.execute(connection);
    }
  });
}

/** Kysely prepares each query anew, which costs more than running it. */
function keepingStatements(database: Sqlite.Database): SqliteDatabase {
  const kept = new Map<string, Sqlite.Statement<unknown[]>>();
  return {
    close: () => database.close(),
    prepare(sql: string): Sqlite.Statement<unknown[]> {
      if (kept.size >= STATEMENTS_KEPT) kept.clear();
      const statement = kept.get(sql) ?? database.prepare(sql);
      kept.set(sql, statement);
      return statement;
    },
  };
}
