import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { IN_MEMORY, openStore } from '../../apps/gateway/src/store/database.ts';
import { ON_POSTGRES } from './long.ts';
import { queryAt, serverAt } from './postgres.ts';
import Sqlite from './sqlite.ts';

/** The URL of an empty database for one test, or undefined where the tests run on SQLite. */
export async function newDatabaseUrl(defer = onTestFinished) {
  if (!ON_POSTGRES) return undefined;
  const { url, drop } = await serverAt(Number(process.env.MYRMEX_TEST_POSTGRES_PORT)).createDatabase();
  defer(drop);
  return url;
}

/** An empty store, for a test that runs the gateway's parts in its own process. */
export async function openTestStore(databasePath = IN_MEMORY) {
  const { db } = await openStore({ databasePath, databaseUrl: await newDatabaseUrl(), gatewayTimeoutMs: 30_000 });
  onTestFinished(() => db.destroy());
  return db;
}

/** Runs one statement behind the gateway's back, on whichever store it has. Each `?` takes one of the values. */
export async function inStore({ gateway }, statement, ...values) {
  const url = JSON.parse(readFileSync(gateway.configPath, 'utf8')).database_url;
  if (url) {
    let n = 0;
    const numbered = statement.replaceAll('?', () => `$${++n}`);
    const { rows, rowCount } = await queryAt(url, numbered, values);
    return { rows, changes: rowCount };
  }
  const db = new Sqlite(join(gateway.dir, 'gateway.db'));
  try {
    const prepared = db.prepare(statement);
    return prepared.reader ? { rows: prepared.all(...values) } : prepared.run(...values);
  } finally {
    db.close();
  }
}
