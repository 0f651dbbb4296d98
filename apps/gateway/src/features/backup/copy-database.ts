import { writeFile } from 'node:fs/promises';
import type { Link } from '@myrmex/audit';
import { ConfigError } from '@myrmex/config';
import { messageOf } from '@myrmex/protocol';
import type Sqlite from 'better-sqlite3';
import { Kysely, Migrator, SqliteDialect, sql } from 'kysely';
import { TokenKey } from '../../access/token-key.ts';
import type { Setup } from '../../base/settings.ts';
import { ChainStore } from '../../store/chains.ts';
import { type Database, databaseOn } from '../../store/database.ts';
import { GatewayStore } from '../../store/gateways.ts';
import { MIGRATIONS } from '../../store/migrations.ts';
import type { Schema } from '../../store/schema.ts';
import { openSqlite } from '../../store/sqlite.ts';
import { PolicyStore } from '../policy/store.ts';
import { syncFile } from './new-folder.ts';
import { allowPauses, anyTablesOf, copyTables, tablesOf } from './tables.ts';

/** What only PostgreSQL holds. */
export interface Shared {
  /** The gateways whose logs are in the copy, but for this one. */
  others: string[];
  /** Where the database's copy of this gateway's own log ends. */
  ownEnd: Link | undefined;
}

/** Writes the database as it is at one moment into a new SQLite file, whichever store has it. */
export async function copyDatabase(setup: Setup, to: string): Promise<Shared | undefined> {
  await writeFile(to, '', { flag: 'wx', mode: 0o600 });
  const { databaseUrl: url, databasePath } = setup;
  const shared = url === undefined ? void fromSqlite(databasePath, to) : await fromPostgres(url, setup, to);
  await syncFile(to);
  return shared;
}

/** One read transaction, which in WAL mode holds no writer up. */
function fromSqlite(from: string, to: string): void {
  let database: Sqlite.Database | undefined;
  try {
    database = openSqlite(from, { fileMustExist: true });
    database.prepare('vacuum into ?').run(to);
  } catch (cause) {
    throw new ConfigError(`cannot copy the database ${from} to ${to}: ${messageOf(cause)}`, { cause });
  } finally {
    database?.close();
  }
}

/** It migrates nothing there, since the gateways may still be those of an earlier release. */
async function fromPostgres(url: string, { id, gatewayTimeoutMs, tokenKeyPath }: Setup, to: string): Promise<Shared> {
  const { Postgres } = await import('../../store/postgres.ts');
  const live = databaseOn(new Postgres(url, gatewayTimeoutMs).shared());
  const copy = new Kysely<Schema>({ dialect: new SqliteDialect({ database: openSqlite(to) }) });
  try {
    const snapshot = live.transaction().setIsolationLevel('repeatable read').setAccessMode('read only');
    return await snapshot.execute(async (trx) => {
      await allowPauses(anyTablesOf(trx));
      await migrateLike(trx, copy);
      const gateways = await new GatewayStore(trx).all();
      if (!gateways.some((row) => row.id === id && row.state !== 'removed'))
        throw new ConfigError(`gateway ${id} is not one of this database's; back up at a gateway that is`);
      const tables = await tablesOf(anyTablesOf(copy));
      await copy.transaction().execute((into) => copyTables(tables, anyTablesOf(trx), anyTablesOf(into)));
      // Otherwise the rows that held the secrets would stay in the file's free pages.
      await sql`pragma secure_delete = on`.execute(copy);
      await new PolicyStore(copy, new TokenKey(tokenKeyPath)).dropResolvedSecrets().catch((error) => {
        // Rows that do not open give nothing away, and all the rest is still worth having.
        if (!(error instanceof ConfigError)) throw error;
      });
      const ends = await new ChainStore(trx).ends();
      const others = ends.map(({ gateway_id }) => gateway_id).filter((each) => each !== id);
      return { others, ownEnd: ends.find(({ gateway_id }) => gateway_id === id) };
    });
  } finally {
    await Promise.all([live.destroy(), copy.destroy()]);
  }
}

async function migrateLike(live: Database, copy: Database): Promise<void> {
  const last = anyTablesOf(live).selectFrom('kysely_migration').select('name').orderBy('name', 'desc');
  const name = await last.executeTakeFirstOrThrow().then(
    (row) => String(row.name),
    (cause) => Promise.reject(new ConfigError(`the database holds no gateway: ${messageOf(cause)}`, { cause })),
  );
  if (!Object.hasOwn(MIGRATIONS, name))
    throw new ConfigError('a newer release wrote the database; upgrade myrmex-gateway', { tooNew: true });
  const migrator = new Migrator({ db: copy, provider: { getMigrations: async () => MIGRATIONS } });
  const { error } = await migrator.migrateTo(name);
  if (error) throw error;
}
