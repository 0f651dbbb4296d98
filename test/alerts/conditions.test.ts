import { ServiceScenario } from '@myrmex/protocol';
import { describe, expect, it } from 'vitest';
import { Conditions } from '../../apps/gateway/src/features/alerts/conditions.ts';
import { StorageAlerts } from '../../apps/gateway/src/features/alerts/storage-alerts.ts';
import { TrialWatch } from '../../apps/gateway/src/features/alerts/trial-watch.ts';
import { Findings } from '../../apps/gateway/src/features/metrics/findings.ts';
import { History } from '../../apps/gateway/src/features/metrics/history.ts';
import { Poller } from '../../apps/gateway/src/features/metrics/poller.ts';
import { openParts } from './parts.ts';

const STEP = { argv: ['true'] };
const FIGURES = { cpu_usage_percent: 1, mem_used_percent: 1, disk_used_percent: 1, load_avg_1m: 0, processes: [] };

function trialOf(id, more) {
  const scenario = ServiceScenario.parse({ version: 1, kind: 'service', id: 'a', steady: [STEP], ...more });
  return { id, scenario, hosts: { default: 'web-1' } };
}
const faulted = (id) => trialOf(id, { faults: [{ ...STEP, landed: STEP }] });

/** Enrolled hosts that have connected once. The test says which are `online`, and what `leases` web-1 has. */
async function withHosts(keys, ids = ['web-1']) {
  const base = await openParts(keys);
  const [online, leases] = [new Set(), []];
  const time = base.now().toISOString();
  const rows = ids.map((id) => ({ id, first_key: id, keys_json: '[]', enrolled_at: time, last_seen: time }));
  while (rows.length > 0) await base.db.insertInto('agents').values(rows.splice(0, 2000)).execute();
  const leaseBook = {
    hostsWithLeases: () => ['web-1'],
    of: (agent_id) => leases.map((lease) => ({ argv: ['x'], agent_id, online: online.has(agent_id), ...lease })),
  };
  const parts = { ...base, leaseBook, fleet: { get: (id) => online.has(id) } };
  parts.trialWatch = new TrialWatch(parts);
  let conditions = null;
  const restart = () => {
    conditions = new Conditions({ ...parts, membership: { all: [] } }, () => base.clock.ms);
  };
  restart();
  async function firingAfter(seconds) {
    base.clock.ms += seconds * 1000;
    await conditions.sweep();
    const firing = (await base.rows()).filter(({ resolved_at }) => !resolved_at);
    return firing.map(({ key, during_trial }) => (during_trial ? `${key} (ours)` : key));
  }
  return { ...parts, online, leases, restart, firingAfter };
}

it('ends the alerts about other gateways that a backup has brought to a lone one, and keeps its own', async () => {
  const parts = await withHosts();
  for (const key of ['gateway_lost:gw-2', 'storage_unwritable:gateway_log:gw-2'])
    await parts.alerts.set({ key, kind: key.split(':')[0], agent_ids: [], dimension: '', summary: '' }, true);
  const storage = { check() {}, unwritable: [{ part: 'audit_log' }] };

  await new StorageAlerts({ ...parts, storage, membership: { isShared: false, isLeading: true, all: [] } }).sweep();

  expect(await parts.firingAfter(1)).toEqual(['storage_unwritable:audit_log']);
});

describe('a host', () => {
  it('is lost only once this gateway has missed it for long enough, and stays so across a restart', async () => {
    const { firingAfter, restart, online, rows } = await withHosts();
    expect(await firingAfter(86_400)).toEqual([]);
    expect(await firingAfter(59)).toEqual([]);
    expect(await firingAfter(1)).toEqual(['agent_lost:web-1']);
    restart();
    expect(await firingAfter(1)).toEqual(['agent_lost:web-1']);
    online.add('web-1');
    expect(await firingAfter(1)).toEqual([]);
    expect(await rows()).toHaveLength(1);
  });

  it('is not lost, nor over a threshold, once it is revoked', async () => {
    const parts = await withHosts({ metrics_poll_seconds: 10, alert_thresholds: { cpu_percent: 0.5, mem_percent: 1 } });
    await new Findings(parts).take('web-1', FIGURES, 0);
    await parts.firingAfter(0);
    expect(await parts.firingAfter(60)).toEqual(['threshold:web-1:cpu', 'agent_lost:web-1']);
    await parts.db.updateTable('agents').set({ revoked_at: parts.now().toISOString() }).execute();
    expect(await parts.firingAfter(60)).toEqual([]);
  });

  it('that is lost during a trial pages only if it is still lost after it', async () => {
    const { firingAfter, trialWatch } = await withHosts();
    trialWatch.started('cmp_1', faulted('t1'));
    await firingAfter(0);
    expect(await firingAfter(60)).toEqual(['agent_lost:web-1 (ours)']);
    trialWatch.ended('t1');
    expect(await firingAfter(14)).toEqual(['agent_lost:web-1 (ours)']);
    expect(await firingAfter(1)).toEqual(['agent_lost:web-1']);
  });

  it('is not excused by a lease that has run out since it was lost', async () => {
    const { firingAfter, leases } = await withHosts();
    leases.push({ state: 'open', remaining_ms: 1000 });
    await firingAfter(0);
    expect(await firingAfter(60)).toEqual(['agent_lost:web-1 (ours)']);
    leases[0].remaining_ms = 0;
    expect(await firingAfter(15)).toEqual(['agent_lost:web-1']);
  });
});

it("does not count a plain probe, a failed lease or the caller's own campaign as a trial at work", async () => {
  const { trialWatch, leases, online, clock, now } = await withHosts();
  online.add('web-1');
  trialWatch.started('cmp_0', trialOf('t0'));
  leases.push({ state: 'failed' });
  expect(trialWatch.isAtWork('web-1')).toBe(false);

  const since = now();
  trialWatch.started('cmp_1', faulted('t1'));
  expect(trialWatch.isAtWork('web-1', { exceptCampaign: 'cmp_1' })).toBe(false);
  trialWatch.ended('t1');
  trialWatch.started('cmp_2', faulted('t2'));
  trialWatch.ended('t2');
  clock.ms += 60_000;
  expect(trialWatch.isAtWork('web-1')).toBe(false);
  expect(trialWatch.isAtWork('web-1', { since, exceptCampaign: 'cmp_2' })).toBe(true);
});

it('pages once for many signs of tampering, until there has been none for a day', async () => {
  const { db, firingAfter, now } = await withHosts({ agent_lost_seconds: 0 });
  const alarm = { agent_id: 'web-1', kind: 'agent_log_tampered', message: '', time: now().toISOString() };
  for (const subject of ['1', '2'])
    await db
      .insertInto('alarms')
      .values({ ...alarm, subject })
      .execute();
  expect(await firingAfter(86_399)).toEqual(['audit_tampering:web-1:agent_log_tampered']);
  expect(await firingAfter(1)).toEqual([]);
});

it('keeps an alert of growth across a restart, and ends it with its process', async () => {
  const parts = await withHosts({ metrics_poll_seconds: 120, agent_lost_seconds: 0 });
  let findings = new Findings(parts);
  const take = (index, pid) => {
    const processes = [{ name: 'api', running: true, pid, memory_bytes: 1e8, open_files: 20 + index }];
    return findings.take('web-1', { ...FIGURES, processes }, index * 120_000);
  };
  for (let index = 0; index <= 30; index++) await take(index, 7);
  findings = new Findings(parts);
  await take(31, 7);
  expect(await parts.firingAfter(0)).toEqual(['growth:web-1:api:7:open_files']);

  for (let index = 32; index < 90; index++) await take(index, index < 61 ? 70 : 71);
  expect(await parts.rows()).toMatchObject([{ value: 29, resolved_at: expect.any(String) }]);
});

describe('polling', () => {
  async function withPoller(keys, count, answer) {
    const ids = Array.from({ length: count }, (_, index) => `web-${index}`);
    const parts = await withHosts({ metrics_poll_seconds: 60, ...keys }, ids);
    for (const id of ids) parts.online.add(id);
    const asked = [];
    const gate = { call: (_authenticate, { body: { name } }) => asked.push(name) && answer() };
    const [history, findings] = [new History(parts.policy), { take() {}, keepOnly() {} }];
    const poller = new Poller(
      { ...parts, gate, history, findings, calls: { forgetSettled() {} } },
      () => parts.clock.ms,
    );
    async function tick(ms) {
      parts.clock.ms += ms;
      await poller.tick();
      await new Promise(setImmediate);
    }
    return { asked, history, tick };
  }
  const answerWith = (data) => async () => ({ status: 'success', data });

  it('asks each of 10,000 hosts once an interval, spread over it', async () => {
    const { asked, tick } = await withPoller({}, 10_000, answerWith(FIGURES));
    const perSecond = [];
    for (let second = 0; second < 60; second++) {
      const before = asked.length;
      await tick(1000);
      perSecond.push(asked.length - before);
    }
    expect({ asked: asked.length, distinct: new Set(asked).size }).toEqual({ asked: 10_000, distinct: 10_000 });
    expect(Math.max(...perSecond)).toBeLessThan(220);
  });

  it('does not pile calls up on hosts that do not answer', async () => {
    const { asked, tick } = await withPoller({}, 300, () => new Promise(() => {}));
    for (let round = 0; round < 3; round++) await tick(60_000);
    expect({ asked: asked.length, distinct: new Set(asked).size }).toEqual({ asked: 256, distinct: 256 });
  });

  it('keeps only the last samples, as they were', async () => {
    const processes = [{ name: 'api', running: null, pid: null, cpu_percent: 0, memory_bytes: 5, open_files: null }];
    const { history, tick } = await withPoller({ metrics_history_size: 2 }, 1, answerWith({ ...FIGURES, processes }));
    for (let round = 0; round < 5; round++) await tick(60_000);
    const sample = (minute) => ({
      ...FIGURES,
      processes,
      during_trial: false,
      time: `2026-01-01T00:0${minute}:00.000Z`,
    });
    expect(history.of('web-0')).toEqual({ error: null, samples: [sample(4), sample(5)] });
  });

  it.each([
    [{}, { cpu_usage_percent: 'high' }, 'expected figures'],
    [{ require_approval_tiers: ['read'] }, FIGURES, 'require_approval_tiers'],
  ])('with %j and the answer %j keeps nothing, and says why', async (keys, data, expected) => {
    const { history, tick } = await withPoller(keys, 1, answerWith(data));
    await tick(60_000);
    expect(history.of('web-0')).toEqual({ samples: [], error: expect.stringContaining(expected) });
  });
});
