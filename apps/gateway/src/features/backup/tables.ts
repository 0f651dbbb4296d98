import { sha256 } from '@myrmex/audit/node';
import { ConfigError } from '@myrmex/config';
import { messageOf } from '@myrmex/protocol';
import { type Kysely, sql } from 'kysely';
import { DatabaseUnreachable } from '../../base/errors.ts';
import type { Database } from '../../store/database.ts';
import { isPostgres } from '../../store/dialect.ts';

const BATCH_BYTES = 8 * 1024 * 1024;
/** SQLite takes no more than 32,766 values in one statement. */
const BATCH_VALUES = 10_000;

type Row = Record<string, unknown>;

export interface Table {
  name: string;
  columns: string[];
}

/** Such a database has whatever tables its migrations made, so that no list of them is kept here. */
export type AnyDatabase = Kysely<Record<string, Row>>;

export function anyTablesOf(db: Database): AnyDatabase {
  return db as unknown as AnyDatabase;
}

/** Both stores have the same, and SQLite has no others. */
export async function tablesOf(sqlite: AnyDatabase): Promise<Table[]> {
  const tables = await sqlite.introspection.getTables();
  return tables.map(({ name, columns }) => ({ name, columns: columns.map((column) => column.name) }));
}

/** Call it first in a transaction on PostgreSQL, which may stand idle while SQLite works. */
export async function allowPauses(trx: AnyDatabase): Promise<void> {
  await sql`set local idle_in_transaction_session_timeout = '10min'`.execute(trx);
}

/** Gives every row, in batches of bounded size. PostgreSQL must be given as a transaction. */
function batchesOf(db: AnyDatabase, table: Table): AsyncIterable<Row[]> {
  return isPostgres(db) ? fromPostgres(db, table) : fromSqlite(db, table);
}

async function* fromSqlite(db: AnyDatabase, { name, columns }: Table): AsyncIterable<Row[]> {
  let [batch, bytes]: [Row[], number] = [[], 0];
  for await (const row of db.selectFrom(name).selectAll().stream()) {
    batch.push(row);
    for (const value of Object.values(row)) bytes += typeof value === 'string' ? value.length : 0;
    if (bytes < BATCH_BYTES && batch.length * columns.length < BATCH_VALUES) continue;
    yield batch;
    [batch, bytes] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}

async function* fromPostgres(trx: AnyDatabase, { name, columns }: Table): AsyncIterable<Row[]> {
  const sizes = columns.map((column) => sql`coalesce(octet_length(${sql.id(column)}::text), 0)`);
  const widest = trx.selectFrom(name).select(sql<number | null>`max(${sql.join(sizes, sql` + `)})`.as('bytes'));
  const { bytes } = await widest.executeTakeFirstOrThrow();
  if (bytes === null) return;
  const count = Math.ceil(Math.min(BATCH_BYTES / bytes, BATCH_VALUES / columns.length));
  await sql`declare copying no scroll cursor for select * from ${sql.id(name)}`.execute(trx);
  for (;;) {
    const { rows } = await sql<Row>`fetch ${sql.lit(count)} from copying`.execute(trx);
    if (rows.length === 0) break;
    yield rows;
  }
  await sql`close copying`.execute(trx);
}

/** The name of a table that has rows, if one has. */
export async function filledTable(db: AnyDatabase, tables: readonly Table[]): Promise<string | undefined> {
  for (const { name } of tables)
    if (await db.selectFrom(name).select(sql.lit(1).as('one')).limit(1).executeTakeFirst()) return name;
  return undefined;
}

/** Copies these tables into empty ones, and reads them back. Gives the number of rows. */
export async function copyTables(tables: readonly Table[], from: AnyDatabase, to: AnyDatabase): Promise<number> {
  let rows = 0;
  for (const table of tables) {
    const sent = new Digest(table);
    for await (const batch of batchesOf(from, table)) {
      await insert(to, table, batch);
      sent.add(batch);
    }
    rows += sent.require(await digestOf(to, table));
  }
  return rows;
}

/** Throws unless both hold the same in these tables. Gives the number of rows. */
export async function compareTables(tables: readonly Table[], from: AnyDatabase, to: AnyDatabase): Promise<number> {
  let rows = 0;
  for (const table of tables) rows += (await digestOf(from, table)).require(await digestOf(to, table));
  return rows;
}

async function insert(db: AnyDatabase, { name }: Table, batch: readonly Row[]): Promise<void> {
  try {
    await db.insertInto(name).values(batch).execute();
  } catch (cause) {
    if (cause instanceof DatabaseUnreachable) throw cause;
    throw new ConfigError(`cannot copy the table ${name}: ${messageOf(cause)}`, { cause });
  }
}

async function digestOf(db: AnyDatabase, table: Table): Promise<Digest> {
  const digest = new Digest(table);
  for await (const batch of batchesOf(db, table)) digest.add(batch);
  return digest;
}

/** A sum of the rows' hashes. It does not depend on their order, in which the two stores differ. */
class Digest {
  readonly #table: Table;
  #rows = 0;
  #sum = 0n;

  constructor(table: Table) {
    this.#table = table;
  }

  add(batch: readonly Row[]): void {
    for (const row of batch)
      this.#sum += BigInt(`0x${sha256(JSON.stringify(this.#table.columns.map((column) => row[column])))}`);
    this.#rows += batch.length;
  }

  /** Throws unless the copy is equal. Gives the number of rows. */
  require(copy: Digest): number {
    if (this.#rows === copy.#rows && this.#sum === copy.#sum) return this.#rows;
    const how = this.#rows === copy.#rows ? 'other values' : `${copy.#rows} rows in place of ${this.#rows}`;
    throw new ConfigError(`the copy of the table ${this.#table.name} differs from the original: it has ${how}`);
  }
}
