import { closeSync, openSync } from 'node:fs';
import { ConfigError } from '@myrmex/config';
import { codeOf, messageOf } from '@myrmex/protocol';
import type Sqlite from 'better-sqlite3';
import { Kysely, type LogEvent, Migrator, type PostgresPool, type SqliteDatabase, SqliteDialect, sql } from 'kysely';
import { DatabaseUnreachable } from '../base/errors.ts';
import type { Setup } from '../base/settings.ts';
import { MIGRATIONS } from './migrations.ts';
import type { Postgres } from './postgres.ts';
import { LikeSqlite } from './postgres-dialect.ts';
import { requireFit, troubleOf } from './postgres-trouble.ts';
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
const INSUFFICIENT_PRIVILEGE = '42501';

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
    // The system caches the file too, so the 16 MB that this build of SQLite would take save little.
    database.pragma('cache_size = -4000');
    const log = (event: LogEvent): void => {
      if (db && event.level === 'error' && STORAGE_CODES.test(String(codeOf(event.error))))
        failures.set(db, event.error);
    };
    db = new Kysely<Schema>({ dialect: new SqliteDialect({ database: keepingStatements(database) }), log });
    return await migrated(db);
  } catch (cause) {
    await db?.destroy();
    throw cannotOpen(`cannot open the database ${path}`, cause);
  }
}

/** Opens whichever store the config names. `postgres` is undefined on SQLite. */
export async function openStore(
  setup: Pick<Setup, 'databasePath' | 'databaseUrl' | 'gatewayTimeoutMs'>,
): Promise<{ db: Database; postgres: Postgres | undefined }> {
  if (setup.databaseUrl === undefined) return { db: await openDatabase(setup.databasePath), postgres: undefined };
  return connected(setup.databaseUrl, setup.gatewayTimeoutMs, async (db, postgres, { schema }) => ({
    db: await migrated(db, schema),
    postgres,
  }));
}

/** Checks that a gateway could keep its state there, and writes nothing. */
export function inspectPostgres(url: string, timeoutMs: number): Promise<{ gatewayIds: string[]; isInClear: boolean }> {
  return connected(url, timeoutMs, async (db, { isInClear }, { isEmpty }) => {
    const gateways = isEmpty ? [] : await db.selectFrom('gateways').select('id').orderBy('joined_at').execute();
    await db.destroy();
    return { gatewayIds: gateways.map(({ id }) => id), isInClear };
  });
}

/** Closes the connections if anything fails. */
async function connected<T>(
  url: string,
  timeoutMs: number,
  use: (db: Database, postgres: Postgres, found: { schema: string; isEmpty: boolean }) => Promise<T>,
): Promise<T> {
  let db: Database | undefined;
  try {
    const postgres = new (await import('./postgres.ts')).Postgres(url, timeoutMs);
    db = databaseOn(postgres.shared());
    return await use(db, postgres, await requireFit(db));
  } catch (error) {
    await db?.destroy();
    const isRefusal = codeOf(error) === INSUFFICIENT_PRIVILEGE;
    const cause = isRefusal ? new DatabaseUnreachable(messageOf(error), { trouble: troubleOf(error) }) : error;
    if (!(cause instanceof DatabaseUnreachable)) throw cannotOpen('cannot use the database', cause);
    throw new ConfigError(`${cause.message}. ${cause.trouble?.advice}`, { cause });
  }
}

export function databaseOn(pool: PostgresPool): Database {
  return new Kysely<Schema>({ dialect: new LikeSqlite({ pool }) });
}

/** In PostgreSQL, gateways take turns at this. Without `schema`, Kysely would find another schema's list of migrations. */
async function migrated(db: Database, schema?: string): Promise<Database> {
  const provider = { getMigrations: async () => MIGRATIONS };
  const migrator = new Migrator({ db, provider, ...(schema && { migrationTableSchema: schema }) });
  const { error } = await migrator.migrateToLatest();
  if (error) throw error;
  return db;
}

function cannotOpen(what: string, cause: unknown): ConfigError {
  const tooNew = /previously executed migration .* is missing/.test(messageOf(cause));
  const why = tooNew ? 'a newer release wrote it; upgrade myrmex-gateway' : messageOf(cause);
  return new ConfigError(`${what}: ${why}`, { tooNew, cause });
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
