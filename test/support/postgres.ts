import { randomBytes } from 'node:crypto';
import { chownSync, existsSync, readdirSync, renameSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { onTestFinished } from 'vitest';
import { skipOrFail } from './needs.ts';
import { freePort, must, scratch, start, until } from './processes.ts';

const VERSIONS = '/usr/lib/postgresql';
const NOBODY = 65_534;
/** PostgreSQL refuses to run as root. */
export const POSTGRES_ACCOUNT = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};

/** Debian keeps the server's programs off the PATH. */
export const POSTGRES_BIN =
  process.env.MYRMEX_TEST_POSTGRES_BIN ??
  (existsSync(VERSIONS) ? readdirSync(VERSIONS) : [])
    .map((version) => join(VERSIONS, version, 'bin'))
    .findLast((dir) => existsSync(join(dir, 'initdb')));

export function needsPostgres(context) {
  if (!POSTGRES_BIN) skipOrFail(context, 'needs postgresql, or its programs in MYRMEX_TEST_POSTGRES_BIN');
}

/** A real server on loopback. Its owner has no special rights, and it sorts text as an English server does. */
export async function startPostgres(defer = onTestFinished, moreSettings = []) {
  const [dir, port] = [scratch(defer), await freePort()];
  if (POSTGRES_ACCOUNT.uid) chownSync(dir, NOBODY, NOBODY);
  const options = { ...POSTGRES_ACCOUNT, cwd: dir };
  await makeData(options);
  const settings = ['listen_addresses=127.0.0.1', 'unix_socket_directories=', 'max_connections=200', ...moreSettings];
  let server = null;

  const postgres = {
    ...serverAt(port),
    dataDir: join(dir, 'data'),
    async start() {
      const argv = [join(POSTGRES_BIN, 'postgres'), '-D', 'data', '-p', String(port)];
      server = start([...argv, ...settings.flatMap((setting) => ['-c', setting])], options);
      await until(
        () => postgres.query('select 1').catch(() => false),
        () => `PostgreSQL:\n${server.stderr}`,
      );
    },
    /** SIGQUIT is PostgreSQL's own way to crash, after which it recovers from its log. SIGINT is a clean stop. */
    stop: (signal = 'SIGQUIT') => server.stop(signal),
  };
  defer(() => server && postgres.stop());
  await postgres.start();
  await postgres.query('create role myrmex login');
  return postgres;
}

/** `initdb` takes seconds, so its result is kept in the temporary folder, and copied. */
async function makeData(options) {
  const initdb = join(POSTGRES_BIN, 'initdb');
  const kept = join(tmpdir(), `myrmex-postgres-${process.getuid()}-${Math.round(statSync(initdb).mtimeMs)}`);
  if (existsSync(join(kept, 'PG_VERSION'))) return must(['cp', '-a', kept, 'data'], options);
  const english = ['--encoding=UTF8', '--locale=C', '--locale-provider=icu', '--icu-locale=en-US'];
  await must([initdb, '-D', 'data', '-U', 'postgres', '--no-sync', ...english], options);
  await must(['cp', '-a', 'data', 'copy'], options);
  try {
    renameSync(join(options.cwd, 'copy'), kept);
  } catch {
    // Another test was quicker.
  }
}

/** What a test can do with a running server, as its superuser. */
export function serverAt(port) {
  const query = async (text, values = [], database = 'postgres') =>
    (await queryAt(`postgres://postgres@127.0.0.1:${port}/${database}`, text, values)).rows;

  /** An empty database. `urlAt` gives its address through a relay's port. */
  async function createDatabase(clauses = '') {
    const name = `myrmex_${randomBytes(6).toString('hex')}`;
    await query(`create database ${name} owner myrmex ${clauses}`);
    const urlAt = (at) => `postgres://myrmex:database-password@127.0.0.1:${at}/${name}`;
    const drop = async () => void (await query(`drop database ${name} with (force)`));
    return { name, url: urlAt(port), urlAt, drop, query: (text, values) => query(text, values, name) };
  }
  return { port, query, createDatabase };
}

export async function queryAt(connectionString, text, values = []) {
  const client = new pg.Client({ connectionString });
  await client.on('error', () => {}).connect();
  return client.query(text, values).finally(() => client.end());
}
