import { once } from 'node:events';
import { copyFileSync, mkdirSync, readdirSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { beforeEach, expect, it, onTestFinished } from 'vitest';
import { launchChromium, openPage } from '../support/browser.ts';
import { startFleet } from '../support/fleet.ts';
import { startGateways } from '../support/gateways.ts';
import { needs } from '../support/needs.ts';
import { needsPostgres } from '../support/postgres.ts';
import { ROOT, until } from '../support/processes.ts';
import { endOf, newToy, startRun, toyEntries } from '../support/toy-service.ts';

beforeEach(needsPostgres);

const HALTED = { status: 'denied', error: { code: 'HALTED' } };
const QUICK = { gateway: { gateway_timeout_seconds: 3 } };
/** No gateway is given up, and no query is ended, within a test. */
const PATIENT = { gateway: { gateway_timeout_seconds: 300 } };

const haltsAt = async ({ api }) => (await api('/api/status')).body?.halts;
const leasesAt = async ({ api }, token) => (await api('/api/leases', { token })).body.leases;
const halt = async ({ api }, body = {}, token) => (await api('/api/halt', { body, token })).body;
const clear = ({ api }, body = {}) => api('/api/halt/clear', { body });

/** Adds a host with a toy service to a gateway. `freeze` opens a fault there, by a call at any gateway. */
async function addHost(at, id, options) {
  const agent = await at.addAgent(id, { allowed_commands: toyEntries, ...options });
  const toy = newToy(at);
  const freeze = (through = at) => through.call(toy.step('freeze').argv, { agent: id });
  return { agent, toy, freeze, isFrozen: () => toy.has('frozen') };
}

async function freezeAll(...hosts) {
  for (const host of hosts) expect(await host.freeze()).toMatchObject({ status: 'success' });
}

it("a halt at one gateway ends another's faults and the leader's run, and binds the next call everywhere", async () => {
  const { gateways, database } = await startGateways(3);
  const [leader, holder, entry] = gateways;
  const [web, inRun] = [await addHost(holder, 'web-1'), newToy(holder)];
  const started = await startRun(leader, inRun.killed({ during: { for: '4m', every: '100ms' } }));
  await until(() => inRun.has('down'));
  await freezeAll(web);

  const report = await halt(entry);

  expect(report).toMatchObject({ stopped_campaigns: [started.body.id], unreached: [] });
  expect(report.ended.map(({ ok }) => ok)).toEqual([true, true, true]);
  expect(report.unstored).toBeUndefined();
  expect({ frozen: web.isFrozen(), down: inRun.has('down') }).toEqual({ frozen: false, down: false });
  expect((await endOf(leader, started)).campaign).toMatchObject({ state: 'stopped', error: { code: 'HALTED' } });
  for (const at of gateways) expect(await web.freeze(at)).toMatchObject(HALTED);
  await expect.poll(() => database.query('select * from owed_halts')).toEqual([]);

  // Calls that race with a halt either come before it and are undone, or are refused.
  for (const at of gateways) {
    expect((await clear(at)).body.cleared).toHaveLength(1);
    const racing = [...gateways, ...gateways].map((through) => web.freeze(through));
    await Promise.race(racing);
    await Promise.all([halt(at), ...racing]);
    expect({ frozen: web.isFrozen(), leases: await leasesAt(holder) }).toEqual({ frozen: false, leases: [] });
  }
});

it('a stopped gateway delays no other host, pays its debt when it wakes, and brings no cleared halt back', async () => {
  const { gateways, database } = await startGateways(2, PATIENT);
  const [first, second] = gateways;
  const [near, far] = [await addHost(first, 'web-1'), await addHost(second, 'web-2')];
  await freezeAll(near, far);

  second.gateway.process.signal('SIGSTOP');
  const report = await halt(first);
  expect(report).toMatchObject({ ended: [{ agent_id: 'web-1' }], unreached: [{ agent_id: 'web-2', leases: 1 }] });
  expect((await clear(first)).body.cleared).toHaveLength(1);
  expect(far.isFrozen()).toBe(true);
  second.gateway.process.signal('SIGCONT');

  await until(() => !far.isFrozen());
  await expect.poll(() => database.query('select * from owed_halts')).toEqual([]);
  await expect.poll(() => haltsAt(second)).toEqual([]);
  expect(await database.query('select * from halts_in_force')).toEqual([]);
  await freezeAll(near, far);
});

it('a lone gateway repeats a halt that went into a dead tunnel, when the host dials again', async () => {
  const only = await startFleet({ agent: false, sqlite: true });
  const ends = [];
  const relay = createServer((near) => {
    const far = connect(only.port, '127.0.0.1');
    ends.push(...[near, far].map((end) => end.on('error', () => {})));
    near.pipe(far, { end: false }).pipe(near);
  });
  onTestFinished(() => {
    relay.close();
    for (const end of ends) end.destroy();
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  const config = { gateway_addr: `http://127.0.0.1:${relay.address().port}`, deadman_seconds: 300 };
  const web = await addHost(only, 'web-1', { config });
  await freezeAll(web);
  const [near, far] = ends.slice(-2);

  far.unpipe();
  const report = halt(only);
  await until(() => only.gateway.entries('halt.imposed').length > 0);
  near.destroy();

  expect(await report).toMatchObject({ unreached: [{ agent_id: 'web-1' }] });
  await expect.poll(() => web.agent.entries('lease.closed')).toMatchObject([{ reason: 'halt' }]);
  expect(web.isFrozen()).toBe(false);
});

it.each(['is down', 'is silent'])('people still end faults while the database %s', async (how) => {
  const { gateways, postgres } = await startGateways(2, PATIENT);
  const [first, second] = gateways;
  const web = await addHost(first, 'web-1', { tags: ['web'] });
  const db = await addHost(second, 'db-1');
  await (await first.addAgent('web-2', { tags: ['web'] })).stop();
  await freezeAll(web, db);
  const { token } = await first.issue({ name: 'alice', tags: ['web'] });
  const revoked = await first.issue({ name: 'gone' });
  const own = { 'x-myrmex-csrf': '1' };
  const login = await second.api('/api/session', {
    body: { code: (await first.api('/api/login-codes', { body: {} })).body.code },
    headers: own,
    token: null,
  });
  const page = {
    ...own,
    cookie: login.headers['set-cookie'][0].split(';')[0],
    'x-myrmex-page-key': login.body.page_key,
  };
  await first.api('/api/tokens/revoke', { body: { token: 'gone' } });

  if (how === 'is down') await postgres.stop();
  else for (const { toDatabase } of gateways) toDatabase.freeze();

  expect(await halt(second, {}, revoked.token)).toMatchObject({ error: { code: 'TOKEN_REVOKED' } });
  expect(await halt(second, { agent: 'db-1' }, token)).toMatchObject({ error: { code: 'OUT_OF_SCOPE' } });
  expect(await leasesAt(second, token)).toMatchObject([{ agent_id: 'web-1' }]);
  expect((await second.api('/api/session', { headers: page, token: null })).body.caller.name).toBe('admin');
  const [leaseId] = /^\S+(?= +db-1)/m.exec((await first.cli(['lease', 'list'])).stdout);
  expect(await first.cli(['lease', 'release', leaseId])).toMatchObject({ code: 0 });
  expect(await second.cli(['halt'], { env: { MYRMEX_TOKEN: token } })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Halted: faults on web-1, by alice'),
    stderr: expect.stringContaining('the halt is stored as soon as it is back'),
  });
  expect({ web: web.isFrozen(), db: db.isFrozen() }).toEqual({ web: false, db: false });

  if (how === 'is down') {
    expect((await clear(second)).status).toBe(503);
    // Only their disks hold the halt now.
    for (const { gateway } of gateways) await gateway.stop('SIGKILL');
    await postgres.start();
    await second.gateway.start();
  } else for (const { toDatabase } of gateways) toDatabase.thaw();

  const halted = async () => (await haltsAt(second))?.map(({ agent_id }) => agent_id).sort();
  await expect.poll(halted).toEqual(['web-1', 'web-2']);
  await expect.poll(() => readdirSync(join(second.gateway.dir, 'unstored-halts'))).toEqual([]);
});

it('the dashboard still loads and halts while the database is down', async (context) => {
  needs(context, { programs: ['chromium'] });
  const { gateways, postgres } = await startGateways(2, PATIENT);
  const [holder, entry] = gateways;
  const web = await addHost(holder, 'web-1');
  await freezeAll(web);
  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const page = await openPage(browser, entry, '/ui/fleet');
  await page.getByText('web-1').first().waitFor();

  await postgres.stop();
  await page.reload();
  for (const name of ['Halt', 'Halt now']) await page.getByRole('button', { name, exact: true }).click();

  await page.getByText('The halt is stored as soon as it is back.').waitFor();
  expect(web.isFrozen()).toBe(false);
});

it('a halt that is not stored names the gateway that did not confirm it', async () => {
  const { gateways } = await startGateways(2, PATIENT);
  const [first, second] = gateways;
  first.toDatabase.freeze();
  second.gateway.process.signal('SIGSTOP');

  expect(await first.cli(['halt'])).toMatchObject({
    code: 4,
    stderr: expect.stringContaining(`gateway ${second.id} DID NOT CONFIRM the halt`),
  });

  second.gateway.process.signal('SIGCONT');
  await expect.poll(() => haltsAt(second)).toMatchObject([{ agent_id: null, by: 'admin' }]);
});

it("a gateway that the others have given up still ends their hosts' faults, and they store its halt", async () => {
  const { gateways, database } = await startGateways(2, QUICK);
  const [first, second] = gateways;
  const web = await addHost(first, 'web-1');
  await freezeAll(web);
  second.toDatabase.freeze();
  await until(() => first.gateway.entries('gateway.lost').length > 0);

  const report = await halt(second);

  expect(report).toMatchObject({ ended: [{ agent_id: 'web-1', ok: true }] });
  expect(report.unstored).toBeUndefined();
  expect(await web.freeze()).toMatchObject(HALTED);
  expect((await clear(first)).body.cleared).toHaveLength(1);
  await freezeAll(web);

  second.toDatabase.thaw();
  await until(() => second.gateway.entries('gateway.started').length === 2);
  await expect.poll(() => haltsAt(second).catch(() => {})).toEqual([]);
  expect(await database.query('select * from halts_in_force')).toEqual([]);
  expect(web.isFrozen()).toBe(true);
});

it('the leader ends a run for a halt that it finds only in the database, from a kept file', async () => {
  const { gateways } = await startGateways(2);
  const [leader, other] = gateways;
  const { toy } = await addHost(leader, 'web-1');
  await other.gateway.stop();
  const started = await startRun(leader, toy.killed({ during: { for: '4m', every: '1m' } }));
  await until(() => toy.has('down'));
  const [kept, folder] = [join(ROOT, 'test/fixtures/unstored-halts-v1'), join(other.gateway.dir, 'unstored-halts')];
  mkdirSync(folder);
  for (const name of readdirSync(kept)) copyFileSync(join(kept, name), join(folder, name));

  await other.gateway.start();

  expect((await endOf(leader, started)).campaign).toMatchObject({ state: 'stopped', error: { code: 'HALTED' } });
  expect(toy.has('down')).toBe(false);
  expect(await haltsAt(leader)).toMatchObject([{ agent_id: null, by: 'alice', reason: 'incident 42' }]);
});

it("a gateway that hears from no leader ends its hosts' trials, and no other fault", async () => {
  const { gateways, postgres } = await startGateways(2, QUICK);
  const [leader, holder] = gateways;
  const [web, inRun] = [await addHost(holder, 'web-1'), newToy(holder)];
  await startRun(leader, inRun.killed({ during: { for: '4m', every: '1s' } }));
  await until(() => inRun.has('down'));
  await freezeAll(web);
  // Under a leader, the trial outlasts the time after which it would be ended.
  await until(() => inRun.history().filter((verb) => verb === 'ping').length > 8);
  expect(inRun.has('down')).toBe(true);

  leader.gateway.process.signal('SIGSTOP');
  await postgres.stop();

  await until(() => !inRun.has('down'));
  expect(web.isFrozen()).toBe(true);
});

it('learns from the database what a host that has left said to another gateway', async () => {
  const { gateways, database } = await startGateways(1);
  const [only] = gateways;
  const web = await addHost(only, 'web-1');
  await freezeAll(web);
  await web.agent.stop('SIGKILL');
  await expect.poll(() => leasesAt(only)).toMatchObject([{ online: false }]);

  await database.query('delete from host_leases');

  await expect.poll(() => leasesAt(only)).toEqual([]);
});
