import { codeOf, messageOf } from '@myrmex/protocol';
import { sql } from 'kysely';
import { DatabaseUnreachable, type Trouble } from '../base/errors.ts';
import { newId } from '../base/id.ts';
import type { Database } from './database.ts';

const OLDEST_VERSION = 14;
const PROBE_ROWS = 30_000;

export const SERVER_FULL: Trouble = {
  cause: "its server's disk is full",
  advice: "Free some space on PostgreSQL's disk.",
};
export const SERVER_READ_ONLY: Trouble = {
  cause: 'its server is read-only',
  advice: 'Point database_url at the primary, promote the standby, or turn default_transaction_read_only off.',
};
const SERVER_ABSENT: Trouble = {
  cause: 'its server cannot be reached',
  advice: 'Check that PostgreSQL is running, and the network between it and the gateway.',
};

/** Each is known by the error's code, or by its words where the driver gives none. */
const TROUBLES: readonly [RegExp, Trouble][] = [
  [/^53100 /, SERVER_FULL],
  [/^25006 /, SERVER_READ_ONLY],
  [
    /^28|SASL|password must be/,
    {
      cause: 'its server refuses the login',
      advice: "Check the user, the password and sslmode in database_url, and the server's pg_hba.conf.",
    },
  ],
  [
    /^3D000 /,
    { cause: 'its server has no such database', advice: 'Create it: CREATE DATABASE NAME OWNER USER ENCODING UTF8.' },
  ],
  [
    /^53300 /,
    { cause: 'its server has no connection left', advice: "Raise max_connections, or the user's connection limit." },
  ],
  [
    /^42501 /,
    { cause: 'its user lacks a right', advice: 'Make the user the owner of the database and of its tables.' },
  ],
  [
    /^\w*(CERT|UNABLE_TO_VERIFY)\w* /,
    {
      cause: "its server's certificate is not trusted",
      advice: 'Add sslrootcert=FILE to database_url, with the authority that signed it, and use a name that it has.',
    },
  ],
  [
    /does not support SSL/,
    { cause: 'its server offers no TLS', advice: 'Turn ssl on in PostgreSQL, or take sslmode out of database_url.' },
  ],
];

/** Takes an error of the driver. */
export function troubleOf(error: unknown): Trouble {
  const words = `${codeOf(error)} ${messageOf(error)}`;
  return TROUBLES.find(([sign]) => sign.test(words))?.[1] ?? SERVER_ABSENT;
}

interface Facts {
  version: number;
  encoding: string;
  is_read_only: boolean;
  schema: string | null;
  may_create: boolean | null;
  /** Those that came with an extension are left out. */
  tables: string[];
}

/** Throws unless a gateway can keep its state here. It writes nothing. Gives the schema, and whether that is still empty. */
export async function requireFit(db: Database): Promise<{ schema: string; isEmpty: boolean }> {
  const { rows } = await sql<Facts>`select
    current_setting('server_version_num')::int / 10000 as version, current_setting('server_encoding') as encoding,
    current_setting('transaction_read_only')::bool as is_read_only, current_schema() as schema,
    has_schema_privilege(current_schema(), 'create') as may_create,
    array(select relname::text from pg_class join pg_namespace space on space.oid = relnamespace
      where nspname = current_schema() and relkind in ('r', 'p') and relname not like 'kysely_migration%'
      and not exists (select from pg_depend where objid = pg_class.oid and deptype = 'e') order by 1) as tables
  `.execute(db);
  const [facts] = rows;
  if (!facts) throw new Error('its server said nothing about itself');
  return judge(facts);
}

function judge({ version, encoding, is_read_only, schema, may_create, tables }: Facts): {
  schema: string;
  isEmpty: boolean;
} {
  if (version < OLDEST_VERSION) throw new Error(`its server is PostgreSQL ${version}; use ${OLDEST_VERSION} or later`);
  if (encoding !== 'UTF8')
    throw new Error(`its encoding is ${encoding}; create one with ENCODING UTF8 TEMPLATE template0`);
  if (is_read_only) throw new DatabaseUnreachable('transaction_read_only is on', { trouble: SERVER_READ_ONLY });
  const isEmpty = tables.length === 0;
  if (schema === null || (isEmpty && !may_create)) {
    const where = schema === null ? 'any schema of its search_path' : `the schema ${schema}`;
    throw new Error(`its user may not create tables in ${where}; make that user the owner of the database`);
  }
  // The migrations would take another program's tables for their own, where the names are the same.
  if (!isEmpty && !tables.includes('agent_tags'))
    throw new Error(`it holds another program's tables, such as ${tables[0]}; give the gateway a database of its own`);
  return { schema, isEmpty };
}

/** Changes nothing. A server whose disk is full still takes small writes, so `needsRoom` asks it for a megabyte. */
export async function probe(db: Database, needsRoom: boolean): Promise<void> {
  await sql`update changes set n = n where false`.execute(db);
  if (!needsRoom) return;
  const table = sql.id(newId('probe'));
  await db.transaction().execute(async (trx) => {
    await sql`create unlogged table ${table} as select generate_series(1, ${sql.lit(PROBE_ROWS)})`.execute(trx);
    await sql`drop table ${table}`.execute(trx);
  });
}
