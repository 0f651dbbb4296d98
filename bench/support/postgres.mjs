// A real PostgreSQL on loopback, with its default settings, so every commit is synced.
import { chownSync, existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { MS_PER_TICK } from './figures.mjs';
import { freePort } from './workbench.mjs';

const VERSIONS = '/usr/lib/postgresql';
const NOBODY = 65_534;

export async function startPostgres(bench) {
  const version = existsSync(VERSIONS) ? readdirSync(VERSIONS).at(-1) : undefined;
  if (!version) throw new Error(`${VERSIONS} not found; Debian has it in postgresql`);
  const [data, port, isRoot] = [bench.path('postgres'), await freePort(), process.getuid() === 0];
  mkdirSync(data);
  // PostgreSQL refuses to run as root.
  if (isRoot) chownSync(data, NOBODY, NOBODY);
  const account = isRoot ? ['setpriv', `--reuid=${NOBODY}`, `--regid=${NOBODY}`, '--clear-groups'] : [];
  const program = (name) => [...account, join(VERSIONS, version, 'bin', name), '-D', data];
  bench.run([...program('initdb'), '-U', 'myrmex', '--encoding=UTF8', '--locale=C', '--no-sync']);
  const settings = ['unix_socket_directories=', 'shared_preload_libraries=pg_stat_statements'];
  const argv = [...program('postgres'), '-p', String(port), ...settings.flatMap((setting) => ['-c', setting])];
  const { pid } = await bench.serve(argv, /ready to accept connections/);
  const urlOf = (database) => `postgres://myrmex@127.0.0.1:${port}/${database}`;

  async function query(text) {
    const client = new pg.Client(urlOf('postgres'));
    await client.connect();
    return (await client.query(text).finally(() => client.end())).rows;
  }

  await query('create extension pg_stat_statements');
  await query('create database myrmex');
  return {
    url: urlOf('myrmex'),
    /** Totals since the start. Commits are the transactions that wrote something. */
    async load() {
      const [totals] = await query(`select
        (select sum(calls) from pg_stat_statements join pg_database on oid = dbid where datname = 'myrmex') as statements,
        pg_snapshot_xmax(pg_current_snapshot())::text as commits,
        pg_current_wal_insert_lsn() - '0/0' as "walBytes",
        pg_database_size('myrmex') as "storedBytes"`);
      const numbers = Object.entries(totals).map(([name, value]) => [name, Number(value)]);
      return { ...Object.fromEntries(numbers), cpuMs: cpuMsOfFamily(pid) };
    },
  };
}

/** A process with its children, those that have ended too. */
function cpuMsOfFamily(pid) {
  const ticksOf = (each, fields) => {
    const stat = readFileSync(`/proc/${each}/stat`, 'utf8').split(') ').at(-1).split(' ');
    return stat.slice(11, 11 + fields).reduce((sum, ticks) => sum + Number(ticks), 0);
  };
  try {
    const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean);
    return children.reduce((sum, child) => sum + ticksOf(child, 2), ticksOf(pid, 4)) * MS_PER_TICK;
  } catch (error) {
    // A child has just ended, and now counts with its parent.
    if (existsSync(`/proc/${pid}`)) return cpuMsOfFamily(pid);
    throw error;
  }
}
