import { chmodSync, chownSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { openStore } from '../../apps/gateway/src/store/database.ts';
import { MIGRATIONS } from '../../apps/gateway/src/store/migrations.ts';
import { connectionOf, isInClear } from '../../apps/gateway/src/store/postgres-url.ts';
import { startFleet } from '../support/fleet.ts';
import { needsPostgres, POSTGRES_ACCOUNT, POSTGRES_BIN, startPostgres } from '../support/postgres.ts';
import { bin, freePort, must, run, scratch } from '../support/processes.ts';

const PASSWORD = 'database-password';

const postgres = {};
let certPath = '';

/** This server asks for passwords, and offers TLS with a certificate for 127.0.0.1. */
beforeAll(async () => {
  if (!POSTGRES_BIN) return undefined;
  const cleanUps = [];
  Object.assign(postgres, await startPostgres((cleanUp) => cleanUps.unshift(cleanUp)));
  const inData = (name) => join(postgres.dataDir, name);
  certPath = inData('server.crt');
  const made = ['-x509', '-newkey', 'ed25519', '-nodes', '-keyout', inData('server.key'), '-out', certPath];
  await must(['openssl', 'req', ...made, '-subj', '/CN=db', '-addext', 'subjectAltName=IP:127.0.0.1']);
  chmodSync(inData('server.key'), 0o600);
  if (POSTGRES_ACCOUNT.uid) chownSync(inData('server.key'), POSTGRES_ACCOUNT.uid, POSTGRES_ACCOUNT.gid);
  writeFileSync(
    inData('pg_hba.conf'),
    'host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n',
  );
  await postgres.query(`alter role myrmex password '${PASSWORD}'`);
  await postgres.query('alter system set ssl = on');
  await postgres.stop('SIGINT');
  await postgres.start();
  return async () => {
    for (const cleanUp of cleanUps) await cleanUp();
  };
});
beforeEach(needsPostgres);

async function init(url, { dir = join(scratch(), 'gw'), ...options } = {}) {
  const result = await run(bin('myrmex-gateway', 'init', '--dir', dir, '--database-url', url), options);
  expect(result.stdout + result.stderr).not.toContain(PASSWORD);
  return { ...result, dir, config: join(dir, 'gateway_config.json') };
}

async function expectRefusal(url, words, options) {
  const { code, stderr, dir } = await init(url, options);
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringMatching(words) });
  expect(existsSync(dir)).toBe(false);
}

describe('myrmex-gateway init --database-url', () => {
  it.for([
    ['another kind of URL', (url) => url.replace('postgres:', 'mysql:'), /expected postgres:\/\//],
    ['a "/" in the password', (url) => url.replace(PASSWORD, `12/${PASSWORD}`), /percent-encoded/],
    ['a wrong password', (url) => url.replace(PASSWORD, `${PASSWORD}2`), /refuses the login.*Check the user/],
    ['no password', (url) => url.replace(`:${PASSWORD}`, ''), /refuses the login/],
    ['a missing database', (url) => `${url}_2`, /has no such database.*CREATE DATABASE/],
    ['an unknown certificate', (url) => `${url}?sslmode=require`, /^[^\n]*is not trusted.*sslrootcert[^\n]*\n$/],
    ['a missing authority', (url) => `${url}?sslrootcert=${certPath}.gone`, /sslrootcert.* cannot be read: ENOENT/],
    ['a wish for TLS that the driver would drop', (url) => `${url}?ssl=require`, /write sslmode=verify-full/],
    ['a variable that is not set', () => 'env:NOWHERE', /--database-url: the environment variable .* is not set/],
  ])('refuses %s, and writes nothing', async ([, spoil, words]) => {
    await expectRefusal(spoil((await postgres.createDatabase()).url), words);
  });

  it('refuses a server that is away, and a certificate of another name', async () => {
    const { url, urlAt } = await postgres.createDatabase();
    await expectRefusal(urlAt(await freePort()), /cannot be reached \(connect ECONNREFUSED/);
    await expectRefusal(
      `${url.replace('127.0.0.1', 'localhost')}?sslrootcert=${certPath}`,
      /is not trusted.*altnames|is not trusted.*CN/,
    );
  });

  it('refuses another encoding, a user who may not create tables, and the tables of another program', async () => {
    const latin = await postgres.createDatabase('encoding LATIN1 locale_provider libc template template0');
    await expectRefusal(latin.url, /its encoding is LATIN1; create one with ENCODING UTF8/);

    const foreign = await postgres.createDatabase();
    await foreign.query(`alter database ${foreign.name} owner to postgres`);
    await expectRefusal(foreign.url, /may not create tables in the schema public/);

    const used = await postgres.createDatabase();
    await used.query('create table halts (id int)');
    await expectRefusal(used.url, /another program's tables, such as halts/);
  });

  it('refuses a standby, and a server without TLS where that was asked for', async () => {
    const standby = await startPostgres();
    const { url } = await standby.createDatabase();
    await standby.stop('SIGINT');
    writeFileSync(join(standby.dataDir, 'standby.signal'), '');
    await standby.start();

    await expectRefusal(url, /is read-only.*Point database_url at the primary/);
    await expectRefusal(`${url}?sslmode=verify-full`, /offers no TLS/);
  });

  it('gives a database to one of several that start at once, and tells the others to join', async () => {
    const { url, query } = await postgres.createDatabase();

    const results = await Promise.all([init(url), init(url), init(url)]);

    const [winner, ...losers] = results.sort((a, b) => a.code - b.code);
    expect(winner.code).toBe(0);
    const { gateway_id } = JSON.parse(readFileSync(winner.config, 'utf8'));
    expect(await query('select id, state from gateways')).toEqual([{ id: gateway_id, state: 'stopped' }]);
    expect(await query('select name from tokens')).toHaveLength(1);
    for (const loser of losers) {
      expect(loser).toMatchObject({ code: 2, stderr: expect.stringContaining('myrmex-gateway join') });
      expect((await init((await postgres.createDatabase()).url, { dir: loser.dir })).code).toBe(0);
    }
    await expectRefusal(url, new RegExp(`belongs to gateway ${gateway_id}; .*myrmex gateway enroll`));
  });

  it('keeps a reference, and not the password, in the config', async () => {
    const [cwd, one, other] = [scratch(), await postgres.createDatabase(), await postgres.createDatabase()];
    writeFileSync(join(cwd, 'url'), `${other.url}\n`);

    const results = [await init('env:DB', { env: { DB: one.url } }), await init('file:url', { cwd })];

    const kept = results.map(({ config }) => JSON.parse(readFileSync(config, 'utf8')).database_url);
    expect(kept).toEqual(['env:DB', `file:${join(cwd, 'url')}`]);
    expect(await run(bin('myrmex', 'doctor', '--config', results[1].config))).toMatchObject({ code: 0 });
    writeFileSync(join(cwd, 'url'), other.url.replace(PASSWORD, 'wrong'));
    expect(await run(bin('myrmex', 'doctor', '--config', results[1].config))).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/STORAGE_UNWRITABLE.*refuses the login/),
    });
  });
});

it('migrates once when gateways start together, beside a schema that has tables of the same names', async () => {
  const { url, query } = await postgres.createDatabase();
  await query(`create schema other authorization myrmex create table kysely_migration (name text)
    create table grants (shown_json text)`);

  const opened = await Promise.all([1, 2, 3].map(() => openStore({ databaseUrl: url, gatewayTimeoutMs: 30_000 })));

  for (const { db } of opened) await db.destroy();
  expect(await query('select name from kysely_migration')).toHaveLength(Object.keys(MIGRATIONS).length);
  expect(await query('select shown_json from grants')).toEqual([]);
});

it('runs over TLS, and makes an admin token and a new key while it is stopped', async () => {
  const { url, name, query } = await postgres.createDatabase();
  const fleet = await startFleet({
    databaseUrl: `${url}?sslmode=verify-full&sslrootcert=${certPath}`,
    allowed_commands: [{ name: 'true' }],
  });
  const links = 'select distinct ssl from pg_stat_ssl join pg_stat_activity using (pid) where datname = $1';
  expect(await postgres.query(links, [name])).toEqual([{ ssl: true }]);
  expect((await fleet.api('/api/status')).body.postgres).toEqual({ in_clear: false });
  expect(await run(fleet.gateway.argv('admin-token'))).toMatchObject({ code: 2 });
  const [before] = await query('select public_key from gateways');
  await fleet.gateway.stop();

  const token = await must(fleet.gateway.argv('admin-token'));
  await must(fleet.gateway.argv('rotate-key'));
  await fleet.gateway.start();

  await expect.poll(() => fleet.call(['true'], { token })).toMatchObject({ status: 'success' });
  expect(await query('select public_key from gateways')).not.toEqual([before]);
  expect(await fleet.cli(['audit', 'verify', '--gateway'])).toMatchObject({ code: 0 });
  expect(fleet.gateway.process.stderr + readFileSync(fleet.gateway.logPath, 'utf8')).not.toContain(PASSWORD);
});

it.for([
  ['postgres://u@db.example/d', true],
  ['postgres://u@db.example/d?sslmode=disable', true],
  ['postgres://u@localhost/d?host=db.example', true],
  ['postgres://u@db.example/d?sslmode=require', false],
  ['postgres://u@[::1]/d', false],
  ['postgres://u@/d?host=/run/postgresql', false],
])('knows whether %s crosses the network in the clear', ([url, expected]) => {
  expect(isInClear(connectionOf(url))).toBe(expected);
});
