import { once } from 'node:events';
import { chmodSync, chownSync, mkdirSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { beforeEach, expect, it, onTestFinished } from 'vitest';
import { Alerts } from '../../apps/gateway/src/features/alerts/alerts.ts';
import { CallStore } from '../../apps/gateway/src/store/calls.ts';
import { openStore } from '../../apps/gateway/src/store/database.ts';
import { smallDisk } from '../crashes/small-disk.ts';
import { startFleet } from '../support/fleet.ts';
import { startGateways } from '../support/gateways.ts';
import { needsPostgres, POSTGRES_ACCOUNT, startPostgres } from '../support/postgres.ts';
import { until } from '../support/processes.ts';
import { startReceiver } from '../support/receiver.ts';

beforeEach(needsPostgres);

async function watchedGateways(gateway) {
  const receiver = await startReceiver();
  const group = await startGateways(2, { gateway: { alert_webhook_url: receiver.url, ...gateway } });
  return { ...group, pagesAbout: storagePagesOf(receiver) };
}

const storagePagesOf = (receiver) => (id) =>
  receiver.pages.filter(({ kind, message }) => kind === 'storage_unwritable' && message.includes(id));
const firing = (words) => ({ status: 'firing', message: expect.stringMatching(words) });
const RESOLVED = { status: 'resolved' };
const readiness = async (at) => (await at.api('/readyz').catch(() => {}))?.status;

async function opened(databaseUrl) {
  const { db } = await openStore({ databaseUrl, gatewayTimeoutMs: 30_000 });
  onTestFinished(() => db.destroy());
  return db;
}

it('each gateway pages once for a server that is down, and once for one that is read-only', async () => {
  const { gateways, postgres, database, pagesAbout } = await watchedGateways();
  const [first] = gateways;

  await postgres.stop();
  for (const { id } of gateways) await expect.poll(() => pagesAbout(id)).toMatchObject([firing(/cannot be reached/)]);
  expect(await readiness(first)).toBe(503);
  const advice = expect.stringMatching(/cannot be reached.*Check that PostgreSQL is running/);
  expect(await first.api('/api/status')).toMatchObject({ status: 503, body: { error: { message: advice } } });
  expect(await first.cli(['doctor'])).toMatchObject({ code: 1, stdout: advice });

  await postgres.start();
  await expect.poll(() => database.query('select id from alerts where resolved_at is not null')).toHaveLength(2);

  const setReadOnly = async (value) => {
    await postgres.query(`alter system set default_transaction_read_only = ${value}`);
    await postgres.query('select pg_reload_conf()');
  };
  await setReadOnly('on');
  await until(() => gateways.every(({ id }) => pagesAbout(id).length === 3));
  expect(await first.cli(['doctor'])).toMatchObject({ code: 1, stdout: expect.stringContaining('is read-only') });

  await setReadOnly('off');
  for (const at of gateways) {
    const story = [firing(/cannot be reached/), RESOLVED, firing(/is read-only.*primary/), RESOLVED];
    await expect.poll(() => pagesAbout(at.id)).toMatchObject(story);
    await expect.poll(() => readiness(at)).toBe(200);
  }
});

it('a gateway that is cut off pages once, and ends that alert after it was given up and has started afresh', async () => {
  const { gateways, pagesAbout } = await watchedGateways({ gateway_timeout_seconds: 3 });
  const [other, cutOff] = gateways;

  cutOff.toDatabase.freeze();
  await until(() => other.gateway.entries('gateway.lost').length > 0);
  await expect.poll(() => pagesAbout(cutOff.id)).toMatchObject([firing(/cannot be reached/)]);
  cutOff.toDatabase.thaw();

  await until(() => cutOff.gateway.entries('gateway.started').length === 2);
  const { alert_id } = pagesAbout(cutOff.id)[0];
  await expect.poll(() => pagesAbout(cutOff.id)).toMatchObject([{ status: 'firing' }, { ...RESOLVED, alert_id }]);
  expect(pagesAbout(other.id)).toEqual([]);
});

it("a gateway's sound log does not end the alert about another's, but that gateway's removal does", async () => {
  const { gateways, database, pagesAbout } = await watchedGateways();
  const [leader, other] = gateways;

  for (const { gateway } of gateways) chmodSync(gateway.logPath, 0o400);
  await until(() => gateways.every(({ id }) => pagesAbout(id).length > 0));
  chmodSync(leader.gateway.logPath, 0o600);

  await expect.poll(() => pagesAbout(leader.id)).toMatchObject([firing(/audit log/), RESOLVED]);
  // The leader sends this page too.
  const own = { gateway_id: other.id, key: `storage_unwritable:gateway_log:${other.id}` };
  expect(pagesAbout(other.id)).toMatchObject([{ status: 'firing', ...own }]);

  await other.gateway.stop('SIGKILL');
  await database.query("update gateways set state = 'removed' where id = $1", [other.id]);
  await expect.poll(() => pagesAbout(other.id)).toMatchObject([{ status: 'firing' }, RESOLVED]);
});

it("a server's full disk is one outage until there is room again", async (context) => {
  const [disk, postgres, receiver] = [await smallDisk(context, 24), await startPostgres(), await startReceiver()];
  const location = join(disk.dir, 'tables');
  mkdirSync(location);
  chownSync(location, POSTGRES_ACCOUNT.uid, POSTGRES_ACCOUNT.gid);
  await postgres.query(`create tablespace small owner myrmex location '${location}'`);
  const fleet = await startFleet({
    databaseUrl: (await postgres.createDatabase('tablespace small')).url,
    allowed_commands: [{ name: 'true' }],
    gateway: { alert_webhook_url: receiver.url },
  });
  const pages = () => storagePagesOf(receiver)('');

  await disk.fill(() => fleet.call(['true']));

  await expect.poll(pages).toMatchObject([firing(/disk is full.*Free some space/)]);
  // Small writes still succeed, and no call is made to show the trouble again.
  const probes = "select xact_rollback::int as n from pg_stat_database where datname like 'myrmex%'";
  const [{ n }] = await postgres.query(probes);
  await until(async () => (await postgres.query(probes))[0].n > n + 5);
  expect(pages()).toHaveLength(1);
  expect(await readiness(fleet)).toBe(503);

  disk.free();

  await expect.poll(pages).toMatchObject([{ status: 'firing' }, RESOLVED]);
  await expect.poll(() => fleet.call(['true'])).toMatchObject({ status: 'success' });
});

it('gateways that store alerts at the same moment give each its own number', async () => {
  const { url, query } = await (await startPostgres()).createDatabase();
  const parts = { setup: { id: 'gw' }, policy: () => ({ alerts: { receivers: {} } }), now: () => new Date() };
  const both = [new Alerts({ ...parts, db: await opened(url) }), new Alerts({ ...parts, db: await opened(url) })];

  const about = { kind: 'storage_unwritable', agent_ids: [], dimension: '', summary: '' };
  await Promise.all(Array.from({ length: 40 }, (_, n) => both[n % 2].set({ ...about, key: String(n) }, true)));

  expect(await query('select count(*)::int, max(n)::int from alerts')).toEqual([{ count: 40, max: 40 }]);
});

it('claims whose commit got no answer fail once, and are not taken for those of a rival', async () => {
  const database = await (await startPostgres()).createDatabase();
  let [losesAnswer, connections] = [false, 0];
  const relay = createServer((near) => {
    connections++;
    const far = connect(Number(new URL(database.url).port), '127.0.0.1');
    for (const socket of [near, far]) socket.on('error', () => {});
    near.pipe(far);
    far.on('data', (chunk) => (losesAnswer && chunk.includes('COMMIT') ? near.destroy() : near.write(chunk)));
  }).listen(0, '127.0.0.1');
  await once(relay, 'listening');
  onTestFinished(() => void relay.close());
  const calls = new CallStore(await opened(database.urlAt(relay.address().port)));
  const row = { token_id: '', request_sha256: '', agent_id: '', tool: '', expected_json: '', from_seq: 1 };
  const claim = (id) => calls.claim({ ...row, id, created_at: '', settled: 0 });
  [losesAnswer, connections] = [true, 0];

  const outcomes = await Promise.allSettled(['a', 'b', 'c'].map(claim));

  expect(outcomes).toMatchObject(Array(3).fill({ status: 'rejected', reason: { name: 'DatabaseUnreachable' } }));
  expect(connections).toBe(0);
  expect(await database.query('select id from calls')).toHaveLength(3);
  losesAnswer = false;
  expect(await Promise.all(['c', 'd'].map(claim))).toEqual([false, true]);
});
