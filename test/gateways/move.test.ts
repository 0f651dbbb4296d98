import { chmodSync, cpSync, existsSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { whileStopped } from '../../apps/gateway/src/commands/while-stopped.ts';
import { loadConfig } from '../../apps/gateway/src/config/config.ts';
import { verifyStoredRun } from '../../apps/gateway/src/features/bundles/proofs.ts';
import { startFleet } from '../support/fleet.ts';
import { startPostgres } from '../support/postgres.ts';
import { bin, freePort, must, ROOT, run, scratch, until } from '../support/processes.ts';
import { newToy, runToEnd, toyEntries } from '../support/toy-service.ts';

const ODD = 'nul \0 one \x01 \x01\x01 quote \' " \\ é 😀';
const cleanUps = [];
let postgres = null;
beforeAll(async () => {
  postgres = await startPostgres((cleanUp) => cleanUps.unshift(cleanUp));
});
afterAll(async () => {
  for (const cleanUp of cleanUps) await cleanUp();
});

function released(fixture = 'local-v1') {
  const dir = join(scratch(), 'gw');
  cpSync(join(ROOT, 'test/fixtures', fixture), dirname(dir), { recursive: true });
  const [config, file] = [join(dir, 'gateway_config.json'), join(dir, 'gateway.db')];
  const argv = (...args) => bin('myrmex-gateway', ...args, '--config', config);
  return { dir, config, file, argv, move: (url, options) => run(argv('move', '--database-url', url), options) };
}

function inSqlite(path, work) {
  const db = new Sqlite(path);
  try {
    return work(db);
  } finally {
    db.close();
  }
}

/** Compares the stores with their own drivers, so that it does not depend on the copier. */
async function expectSameRows(path, database) {
  const sorted = (rows) => rows.map((row) => JSON.stringify(Object.values(row).map(String))).sort();
  const names = "select name from sqlite_master where type = 'table' and name not like 'kysely%' order by 1";
  const tables = inSqlite(path, (db) => db.prepare(names).pluck().all());
  const theirs = "select tablename from pg_tables where schemaname = 'public' and tablename not like 'kysely%'";
  expect((await database.query(theirs)).map(({ tablename }) => tablename).sort()).toEqual(tables);
  for (const table of tables.filter((name) => !['gateways', 'log_lines', 'log_ends'].includes(name))) {
    const all = `select * from ${table}`;
    expect(sorted(await database.query(all)), table).toEqual(sorted(inSqlite(path, (db) => db.prepare(all).all())));
  }
}

async function expectLogCopied(dir, database) {
  const lines = await database.query('select line from log_lines order by seq');
  expect(lines.map(({ line }) => `${line}\n`).join('')).toBe(readFileSync(join(dir, 'audit.log'), 'utf8'));
  expect(JSON.parse(lines.at(-1).line).event).toBe('database.moved');
}

it.each(['fleet-v1', 'local-v1', 'grants-v1', 'explore-v2', 'hunt-v1'])('moves all that %s holds', async (name) => {
  const [{ dir, config, file, move }, database] = [released(name), await postgres.createDatabase()];

  expect(await move(database.url)).toMatchObject({ code: 0, stderr: '' });

  await expectSameRows(`${file}.moved`, database);
  await expectLogCopied(dir, database);
  expect((await database.query('select id from agents')).length).toBeGreaterThan(0);
  await whileStopped(loadConfig(config, {}), async (parts) => {
    expect(parts.postgres).toBeDefined();
    const runs = (await parts.runStore.oldestFirst(['finished'])).filter(({ seal }) => seal);
    expect(runs.length > 0).toBe(name !== 'fleet-v1');
    for (const each of runs) expect((await verifyStoredRun(parts, each)).problems).toEqual([]);
  });
});

describe('the config', () => {
  it('keeps its comments and layout, and a reference stays one', async () => {
    const [{ config, move }, { url }] = [released(), await postgres.createDatabase()];
    const { gateway_id } = JSON.parse(readFileSync(config, 'utf8'));
    const head = `// Ours.\n{\n  "gateway_id":   "${gateway_id}", /* never change */\n  "llm_api_key": "env:NOT_SET"`;
    writeFileSync(config, `${head} // the last\n}\n`);

    expect((await move('env:DB', { env: { DB: url } })).code).toBe(0);

    expect(readFileSync(config, 'utf8')).toBe(`${head}, // the last\n  "database_url": "env:DB"\n}\n`);
    expect(await move('env:DB', { env: { DB: url } })).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/already/),
    });
  });

  it('gets no password if others can read it', async () => {
    const [{ dir, config, move }, { url }] = [released(), await postgres.createDatabase()];
    chmodSync(config, 0o644);

    await move(url);

    expect(readFileSync(config, 'utf8')).not.toContain('database-password');
    expect(statSync(join(dir, 'database_url')).mode & 0o777).toBe(0o600);
    expect(loadConfig(config, {}).setup.databaseUrl).toBe(url);
  });

  it('cannot lead to the wrong store, before the move or after it', async () => {
    const [{ config, argv, move }, { url }] = [released(), await postgres.createDatabase()];
    const before = readFileSync(config, 'utf8');
    writeFileSync(config, JSON.stringify({ ...JSON.parse(before), database_url: url }));
    expect(await run(argv('admin-token'))).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/there is state in .*gateway.db/),
    });

    expect((await move(url)).code).toBe(0);
    expect((await run(argv('admin-token'))).code).toBe(0);

    writeFileSync(config, before);
    expect(await run(argv('admin-token'))).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/has moved to PostgreSQL/),
    });
  });
});

describe('a move that cannot be made', () => {
  async function expectRefused(url, words, damage = () => {}) {
    const { config, file, argv, move } = released();
    const before = readFileSync(config, 'utf8');
    await damage(file);
    const { code, stderr } = await move(url);
    expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringMatching(words) });
    expect(stderr).not.toContain('database-password');
    expect(readFileSync(config, 'utf8')).toBe(before);
    expect(existsSync(file)).toBe(true);
    expect((await run(argv('admin-token'))).code).toBe(0);
  }

  it('names a bad URL, and a server that is not there', async () => {
    await expectRefused('mysql://x', /expected postgres:/);
    await expectRefused((await postgres.createDatabase()).urlAt(await freePort()), /cannot be reached/);
  });

  it("leaves another gateway's database alone, and that of its own twin", async () => {
    const database = await postgres.createDatabase();
    await released().move(database.url);
    const rows = () => database.query('select * from log_ends');
    const before = await rows();

    await expectRefused(database.url, /is not empty: it belongs to gateway/);
    expect(await rows()).toEqual(before);
  });

  it('names the table with a value that does not fit, and leaves no row', async () => {
    const database = await postgres.createDatabase();
    const damage = (file) => inSqlite(file, (db) => db.exec("update heads set seq = 'x' || seq"));

    await expectRefused(database.url, /cannot copy the table heads.*still on SQLite/s, damage);
    expect(await database.query('select * from agents')).toEqual([]);
  });

  it('notices a value that changes on the way', async () => {
    const database = await postgres.createDatabase();
    await released().move(database.url);
    await database.query(`do $$ declare name text; begin
      for name in select tablename from pg_tables where schemaname = 'public' and tablename not like 'kysely%'
      loop execute 'delete from ' || name; end loop; end $$;
      create function spoil() returns trigger language plpgsql as 'begin new.os = 7; return new; end';
      create trigger spoil before insert on agents for each row execute function spoil()`);

    await expectRefused(database.url, /the copy of the table agents differs from the original: it has other values/);
  });
});

describe('a move that is killed', () => {
  it.each(['renameSync:1:before', 'renameSync:1:after', 'renameSync:2:before', 'renameSync:2:after'])(
    'at %s can be repeated, and nothing starts on stale rows',
    async (moment) => {
      const [{ dir, config, file, argv, move }, database] = [released(), await postgres.createDatabase()];
      chmodSync(config, 0o600);
      const [, nth, when] = moment.split(':');
      // The first rename sets the file aside before the commit, and the second replaces the config after it.
      const killer = `const fs = require('fs'), rename = fs.renameSync; let n = 0;
        fs.renameSync = (from, to) => {
          const isIt = /gateway(\\.db|_config)/.test(to) && ++n === ${nth};
          if (!isIt || ${when === 'after'}) rename(from, to);
          if (isIt) process.kill(process.pid, 'SIGKILL');
        };`;
      writeFileSync(join(dir, 'killer.cjs'), killer);

      expect((await move(database.url, { env: { NODE_OPTIONS: `-r ${dir}/killer.cjs` } })).signal).toBe('SIGKILL');
      expect(await run(argv('admin-token'))).toMatchObject(
        moment === 'renameSync:1:before' ? { code: 0 } : { code: 2, stderr: expect.stringContaining('was cut short') },
      );

      expect(await move(database.url)).toMatchObject({ code: 0, stderr: '' });
      await expectSameRows(`${file}.moved`, database);
      await expectLogCopied(dir, database);
    },
  );

  it('is not finished on a database that holds other rows', async () => {
    const [{ file, move }, database] = [released(), await postgres.createDatabase()];
    await move(database.url);
    renameSync(`${file}.moved`, `${file}.moving`);
    await database.query('delete from trials');

    expect(await move(database.url)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('table trials differs'),
    });
  });
});

it('moves and backs up far more than its heap may hold', async () => {
  const [{ dir, file, argv, move }, database] = [released(), await postgres.createDatabase()];
  await must(argv('admin-token'));
  inSqlite(file, (db) =>
    db.exec(`with recursive n (i) as (select 1 union all select i + 1 from n where i < 300)
      insert into blobs select i, 1, '2999', hex(zeroblob(500000)) from n`),
  );
  const env = { NODE_OPTIONS: '--max-old-space-size=128' };

  expect(await move(database.url, { env })).toMatchObject({ code: 0 });
  await must(argv('backup', '--out', join(dir, 'backup')), { env });

  const size = (db) => db.prepare('select sum(length(base64)) from blobs').pluck().get();
  expect(inSqlite(join(dir, 'backup/gateway.db'), size)).toBe(300_000_000);
});

it('gives the same answers after a lived-in gateway has moved, and lets a second one join', async () => {
  const scheduled_tasks = [{ name: 'nightly', agent_id: 'web-1', interval_seconds: 86_400, argv: ['true'] }];
  const fleet = await startFleet({
    sqlite: true,
    allowed_commands: toyEntries,
    gateway: { scheduled_tasks },
    issuer: true,
  });
  const { api, cli, gateway } = fleet;
  const toy = newToy(fleet);
  const [alice] = await Promise.all(['alice', 'gone'].map((name) => fleet.issue({ name })));
  await cli(['token', 'revoke', 'gone']);
  const { campaign } = await runToEnd(fleet, toy.probe(), { trials: 2 });
  expect((await cli(['benchmark', 'freeze', campaign.run_id])).code).toBe(0);
  const keyed = { token: alice.token, idempotency_key: ODD };
  const first = await fleet.call(toy.step('restart').argv, keyed);
  await gateway.reload({ require_approval_tiers: ['chaos'] });
  const held = await fleet.call(toy.step('kill').argv, { token: alice.token });
  expect((await api('/api/halt', { body: { reason: ODD } })).status).toBe(200);
  const paths = [
    ...['tokens', 'approvals', 'campaigns', 'benchmarks', 'schedules', 'agents/web-1/policy', 'leases'],
    ...['report', 'evidence', 'scenarios'].map((part) => `campaigns/${campaign.id}/${part}`),
  ];
  async function answersOf(ask) {
    const answers = await Promise.all(paths.map((path) => ask(`/api/${path}`)));
    expect(answers.map(({ status }) => status)).toEqual(paths.map(() => 200));
    return { bodies: answers.map(({ body }) => body), halts: (await ask('/api/status')).body.halts };
  }
  const before = await answersOf(api);
  expect(before.halts).toHaveLength(1);

  const { url } = await postgres.createDatabase();
  const move = () => run(gateway.argv('move', '--database-url', url));
  expect(await move()).toMatchObject({ code: 2, stderr: expect.stringContaining('is in use by process') });
  await gateway.stop('SIGKILL');
  expect(await move()).toMatchObject({ code: 0 });
  await gateway.start();
  await until(async () => (await fleet.stateOf('web-1')) === 'online');

  expect(await answersOf(api)).toEqual(before);
  expect(await fleet.call(toy.step('restart').argv, keyed)).toMatchObject({ call_id: first.call_id });
  expect(toy.history().filter((verb) => verb === 'restart')).toHaveLength(1);

  const invitation = (await cli(['gateway', 'enroll', 'gw-2'])).stdout.trim();
  const second = await startFleet({
    ...{ agent: false, adminToken: fleet.adminToken },
    makeGateway: (dir, address) =>
      must(bin('myrmex-gateway', 'join', invitation, '--dir', dir, '--http-addr', address)),
  });
  await until(async () => (await second.stateOf('web-1')) === 'online');
  expect(await answersOf(second.api)).toEqual(before);
  await second.api('/api/halt/clear', { body: {} });
  await second.api('/api/approvals', { body: { id: held.approval_id, decision: 'approve' } });
  await until(() => toy.has('down'));
  const bundle = join(fleet.dir, 'run.bundle');
  for (const args of [
    ['audit', 'verify', '--gateway', '--host-key', gateway.keyPath],
    ['audit', 'verify', '--agent', 'web-1'],
    ['campaign', 'export', campaign.id, '--out', bundle],
    ['campaign', 'verify', bundle, '--gateway-key', gateway.keyPath],
  ])
    expect(await second.cli(args), args.join(' ')).toMatchObject({ code: 0 });
  expect((await second.api('/api/status')).body.alarms).toEqual([]);
});
