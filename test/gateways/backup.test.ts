import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { startFleet } from '../support/fleet.ts';
import { startGateways } from '../support/gateways.ts';
import { asPage, loginCode } from '../support/login.ts';
import { bin, must, run, scratch, until } from '../support/processes.ts';
import { newToy, runToEnd, toyEntries } from '../support/toy-service.ts';

const CONFIG_TOKEN = 'a-token-that-only-the-first-file-has';
const cleanUps = [];
const defer = (cleanUp) => cleanUps.unshift(cleanUp);
const story = {};

const keptHeads = (log) =>
  readFileSync(join(story.agent.dir, 'gateway_heads.jsonl'), 'utf8')
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line))
    .filter((head) => head.log === `gateway/${log}`);
const restore = (dir, ...more) => run(bin('myrmex-gateway', 'restore', story.backup, '--dir', dir, ...more));

/** The backup is made at the second gateway, whose file has no policy. The host is at the first, and then at a third. */
beforeAll(async () => {
  const group = await startGateways(2, { defer });
  const [first, second] = group.gateways;
  const dir = scratch(defer);
  Object.assign(story, { group, first, second, dir, backup: join(dir, 'backup') });
  story.agent = await first.addAgent('web-1', { allowed_commands: toyEntries });
  story.toy = newToy(first);
  story.run = (await runToEnd(first, story.toy.probe())).campaign;
  writeFileSync(join(first.gateway.dir, 'probe.json'), JSON.stringify(story.toy.probe()));
  await first.gateway.reload({
    auth_token: CONFIG_TOKEN,
    gateway_join_secret: 'j'.repeat(32),
    require_approval_tiers: ['chaos'],
    scheduled_tasks: [{ name: 'nightly', agent_id: 'web-1', interval_seconds: 86_400, scenario: 'probe.json' }],
  });
  story.code = await loginCode(second, second.adminToken);
  story.invitation = (await second.cli(['gateway', 'enroll', 'gw-invited'])).stdout.trim();

  const ping = async (at) => expect((await at.call(story.toy.step('ping').argv)).status).toBe('success');
  let isLoading = true;
  const loads = [first, second].map(async (at) => {
    for (let n = 0; isLoading && n < 2000; n++) await ping(at);
  });
  await until(() => story.toy.history().length > 20);
  story.said = await must(second.gateway.argv('backup', '--out', story.backup)).finally(() => {
    isLoading = false;
  });
  await Promise.all(loads);
  for (let n = 0; n < 10; n++) await ping(first);
  story.lostSeq = first.gateway.entries().at(-1).seq - 5;
  await until(() => keptHeads(first.id).at(-1).seq >= story.lostSeq);

  const later = await group.addGateway('gw-later');
  await story.agent.stop();
  story.agent.configure({ gateway_addr: later.url });
  await story.agent.start();
  await ping(later);
  await until(() => keptHeads('gw-later').length > 0);
  await story.agent.stop();
});
afterAll(async () => {
  for (const cleanUp of cleanUps) await cleanUp();
});

describe('a backup of gateways under load', () => {
  it('is of one moment, and holds every chain and no password', () => {
    const db = new Sqlite(readFileSync(join(story.backup, 'gateway.db')));
    const all = (query) => db.prepare(query).pluck().all();
    const lines = all('select line from log_lines').join('\n');
    const ended = all('select id from calls where result_json is not null');

    expect(story.said).toContain(`The logs of ${story.first.id} are in it too`);
    expect(ended.length).toBeGreaterThan(10);
    expect(ended.filter((id) => !lines.includes(id))).toEqual([]);
    expect(all('select seq from log_ends order by gateway_id')).toEqual(
      all('select count(*) from log_lines group by gateway_id order by gateway_id'),
    );
    for (const name of readdirSync(story.backup))
      expect(readFileSync(join(story.backup, name), 'latin1'), name).not.toContain('database-password');
  });

  it('is refused from an old copy of a folder', async () => {
    const old = join(story.dir, 'old');
    cpSync(story.backup, old, { recursive: true });
    cpSync(story.second.gateway.configPath, join(old, 'gateway_config.json'));
    await story.second.issue({ name: 'after' });

    const argv = bin('myrmex-gateway', 'backup', '--config', join(old, 'gateway_config.json'), '--out', `${old}-out`);
    expect(await run(argv)).toMatchObject({ code: 2, stderr: expect.stringContaining('an old copy of the folder') });
  });

  it('is not restored into the live database', async () => {
    const dir = join(story.dir, 'refused');

    const { code, stderr } = await restore(dir, '--database-url', story.group.database.url);

    expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining('is not empty') });
    expect(readdirSync(dir)).toEqual([]);
  });
});

describe.each(['SQLite', 'PostgreSQL'])('restored into %s, beside the live gateways', (store) => {
  const its = {};
  const verify = (...more) => its.fleet.cli(['audit', 'verify', '--gateway', ...more]);

  beforeAll(async () => {
    const flags = store === 'SQLite' ? [] : ['--database-url', (await story.group.postgres.createDatabase()).url];
    its.fleet = await startFleet({
      ...{ defer, agent: false },
      async makeGateway(dir, http_addr) {
        const { code, stdout, stderr } = await restore(dir, ...flags);
        expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
        Object.assign(its, { said: stdout, id: /--accept-restore (\w+)/.exec(stdout)[1] });
        const path = join(dir, 'gateway_config.json');
        writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), http_addr }));
      },
    });
    // Each restore is a history of its own, and so gets its own copy of the host.
    const host = join(its.fleet.dir, 'web-1');
    cpSync(story.agent.dir, host, { recursive: true });
    story.agent.configPath = join(host, 'agent_config.json');
    story.agent.configure({ gateway_addr: its.fleet.url });
    story.agent.launch();
    await until(async () => (await its.fleet.stateOf('web-1')) === 'online');
    return () => story.agent.stop();
  });

  it('has nothing to do with the live ones', async () => {
    const { gateway } = its.fleet;

    expect(readFileSync(gateway.configPath, 'utf8')).not.toContain(story.group.database.name);
    expect(existsSync(join(gateway.dir, 'gateway.db'))).toBe(store === 'SQLite');
    expect(its.said).toContain(`Removed: ${story.first.id}.`);
    expect(gateway.process.stderr).not.toMatch(/link/);
    expect((await story.first.api('/api/status')).body.halts).toEqual([]);
    expect(await story.group.database.query("select id from gateways where state <> 'running'")).toEqual([]);
  });

  it('keeps the policy that was in force, and no right', async () => {
    const { api, call, url } = its.fleet;
    const codeFor = async (token) => (await api('/api/agents', { token })).body.error?.code;
    const token = JSON.parse(Buffer.from(story.invitation.split('.')[1], 'base64url'));
    const redirected = `myrmex-gateway-v1.${Buffer.from(JSON.stringify({ ...token, url })).toString('base64url')}`;

    expect([await codeFor(CONFIG_TOKEN), await codeFor(story.first.adminToken)]).toEqual([
      'TOKEN_INVALID',
      'TOKEN_REVOKED',
    ]);
    expect(its.said).toContain('Left out of the config: scoped_tokens, gateway_join_secret');
    expect((await asPage(its.fleet, null, '/api/session', { body: { code: story.code } })).status).toBe(401);
    const joined = await run(bin('myrmex-gateway', 'join', redirected, '--dir', join(its.fleet.dir, 'invited')));
    expect(joined.stderr).toContain('unknown join token');
    expect((await api('/api/schedules/nightly')).text).toContain('restored from a backup');
    expect((await call(story.toy.step('kill').argv)).error.code).toBe('HALTED');
    await api('/api/halt/clear', { body: {} });
    expect((await call(story.toy.step('kill').argv)).status).toBe('pending_approval');
  });

  it("explains what the other gateways' logs have lost, and fails until that is accepted", async () => {
    // The gateway passes on no head of a key that it does not know, so the later gateway's come from the host's file.
    const heads = ['--head', join(story.agent.dir, 'gateway_heads.jsonl')];
    const [plain, accepted] = [await verify(...heads), await verify(...heads, '--accept-restore', its.id)];

    expect({ plain: plain.code, accepted: accepted.code }, accepted.stdout).toEqual({ plain: 1, accepted: 0 });
    expect(plain.stdout).toContain(`--accept-restore ${its.id}`);
    expect(plain.stdout).not.toMatch(/truncated|is missing/);
    for (const { stdout } of [plain, accepted])
      for (const log of [story.first.id, 'gw-later'])
        expect(stdout).toContain(`to at least ${keptHeads(log).at(-1).seq} `);
    expect((await verify()).code).toBe(1);
    const one = await its.fleet.cli(['audit', 'verify', '--gateway', story.first.id, '--accept-restore', its.id]);
    expect(one.code).toBe(0);
    await expect
      .poll(async () =>
        (await its.fleet.api('/api/audit/verdicts')).body.logs
          .filter(({ agent_id }) => !agent_id)
          .map(({ state }) => state),
      )
      .toEqual(['restored', 'restored']);
    const { alarms } = (await its.fleet.api('/api/status')).body;
    expect(alarms.filter(({ kind }) => kind !== 'gateway_log_restored')).toEqual([]);
  });

  it('still proves a run that another gateway signed, and a period', async () => {
    const { cli, dir, gateway } = its.fleet;
    const [ofRun, ofPeriod] = [join(dir, 'run.bundle'), join(dir, 'period.bundle')];
    for (const args of [
      ['campaign', 'export', story.run.id, '--out', ofRun],
      ['campaign', 'verify', ofRun, '--gateway-key', gateway.keyPath],
      ['audit', 'export', '--bundle', '--since', '2001-01-01', '--out', ofPeriod],
      ['audit', 'verify', '--bundle', ofPeriod, '--gateway-key', gateway.keyPath],
    ]) {
      const { code, stdout, stderr } = await cli(args);
      expect(code, stdout + stderr).toBe(0);
    }
  });

  it('lets a new gateway join', async () => {
    const { cli, gateway, adminToken } = its.fleet;
    if (store === 'SQLite') {
      await gateway.stop();
      await must(gateway.argv('move', '--database-url', (await story.group.postgres.createDatabase()).url));
      await gateway.start();
    }
    const token = (await cli(['gateway', 'enroll', 'gw-new'])).stdout.trim();
    const added = await startFleet({
      ...{ agent: false, adminToken },
      makeGateway: (dir, address) => must(bin('myrmex-gateway', 'join', token, '--dir', dir, '--http-addr', address)),
    });
    await until(async () => (await added.stateOf('web-1')) === 'online');

    expect((await added.call(story.toy.step('ping').argv)).status).toBe('success');
    expect((await added.api('/api/agents', { token: CONFIG_TOKEN })).status).toBe(401);
    expect((await added.cli(['audit', 'verify', '--gateway', '--accept-restore', its.id])).code).toBe(0);
  });
});
