import { chownSync, existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { onTestFinished } from 'vitest';
import { skipOrFail } from './needs.ts';
import { freePort, must, scratch, start, until } from './processes.ts';

const VERSIONS = '/usr/lib/postgresql';
const NOBODY = 65_534;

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
export async function startPostgres(defer = onTestFinished) {
  const [dir, port] = [scratch(defer), await freePort()];
  // PostgreSQL refuses to run as root.
  const account = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  if (account.uid) chownSync(dir, NOBODY, NOBODY);
  const options = { ...account, cwd: dir };
  const english = ['--encoding=UTF8', '--locale=C', '--locale-provider=icu', '--icu-locale=en-US'];
  await must([join(POSTGRES_BIN, 'initdb'), '-D', 'data', '-U', 'postgres', '--no-sync', ...english], options);
  const settings = ['listen_addresses=127.0.0.1', 'unix_socket_directories=', 'max_connections=200'];
  let [server, databases] = [undefined, 0];

  async function query(text, values = [], database = 'postgres') {
    const client = new pg.Client({ host: '127.0.0.1', port, user: 'postgres', database });
    await client.on('error', () => {}).connect();
    return (await client.query(text, values).finally(() => client.end())).rows;
  }

  const postgres = {
    port,
    query,
    async start() {
      const argv = [join(POSTGRES_BIN, 'postgres'), '-D', 'data', '-p', String(port)];
      server = start([...argv, ...settings.flatMap((setting) => ['-c', setting])], options);
      await until(
        () => query('select 1').catch(() => false),
        () => `PostgreSQL:\n${server.stderr}`,
      );
    },
    /** SIGQUIT is PostgreSQL's own way to crash, after which it recovers from its log. SIGINT is a clean stop. */
    stop: (signal = 'SIGQUIT') => server.stop(signal),
    /** An empty database. `urlAt` gives its address through a relay's port. */
    async createDatabase() {
      const name = `myrmex_${++databases}`;
      await query(`create database ${name} owner myrmex`);
      const urlAt = (at) => `postgres://myrmex:database-password@127.0.0.1:${at}/${name}`;
      return { url: urlAt(port), urlAt, query: (text, values) => query(text, values, name) };
    },
  };
  defer(() => server && postgres.stop());
  await postgres.start();
  await query('create role myrmex login');
  return postgres;
}
