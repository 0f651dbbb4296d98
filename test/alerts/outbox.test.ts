import { describe, expect, it } from 'vitest';
import { alertOverview, listAlerts } from '../../apps/gateway/src/features/alerts/alert-list.ts';
import { AlertSender } from '../../apps/gateway/src/features/alerts/alert-sender.ts';
import { tidyAlerts } from '../../apps/gateway/src/features/alerts/retention.ts';
import { needs } from '../support/needs.ts';
import { ROOT, until } from '../support/processes.ts';
import { startReceiver } from '../support/receiver.ts';
import { startAlertmanager } from './alertmanager.ts';
import { configOf, openParts, soak } from './parts.ts';

const DAY_MS = 86_400_000;
const ADMIN = { role: 'admin', agents: [], tags: [], tools: [] };
const ALL = { status: 'all', limit: 100 };

async function withReceiver(keys = {}, target = 'webhook', keptDatabase = undefined) {
  const receiver = await startReceiver();
  const urlKey = target === 'webhook' ? 'alert_webhook_url' : 'alertmanager_url';
  const parts = await openParts({ [urlKey]: `${receiver.url}/s3cret`, ...keys }, keptDatabase);
  let sender = new AlertSender(parts, target);
  return {
    ...parts,
    receiver,
    heard: () => receiver.pages.map(({ key, status }) => `${key} ${status}`),
    list: async () => (await listAlerts(parts, ADMIN, ALL)).alerts,
    restart() {
      sender = new AlertSender(parts, target);
    },
    deliver(afterMs = 0) {
      parts.clock.ms += afterMs;
      return sender.deliver();
    },
  };
}

describe('an alert', () => {
  it('pages once when it fires and once when it resolves, whatever its words and numbers do', async () => {
    const { alerts, deliver, receiver } = await withReceiver({ alert_webhook_headers: { 'X-Key': 'k' } });
    const changes = [];
    for (const [value, firing] of [false, true, true, true, false, false].entries()) {
      changes.push(await alerts.set(soak('a', { value, threshold: 0.5, summary: `run ${value}` }), firing));
      await deliver(1000);
    }

    expect(changes).toEqual([false, true, false, false, true, false]);
    const same = { agent_id: 'web-1', dimension: 'scheduled:a', threshold: 0.5, gateway_id: 'main' };
    expect(receiver.pages).toMatchObject([
      { ...same, status: 'firing', value: 1, message: 'run 1', timestamp: '2026-01-01T00:00:01.000Z' },
      { ...same, status: 'resolved', value: 4, message: 'run 4', timestamp: '2026-01-01T00:00:04.000Z' },
    ]);
    expect(receiver.requests[0].headers).toMatchObject({ 'x-key': 'k', 'idempotency-key': receiver.pages[0].id });
  });

  it('is stored with the transaction that it joins, or not at all', async () => {
    const { alerts, db, deliver, heard } = await withReceiver();
    const failing = db.transaction().execute(async (trx) => {
      await alerts.set(soak('lost'), true, trx);
      throw new Error('disk full');
    });
    await expect(failing).rejects.toThrow('disk full');
    await db.transaction().execute((trx) => alerts.set(soak('kept'), true, trx));
    await Promise.all([alerts.set(soak('twin'), true), alerts.set(soak('twin'), true)]);
    await deliver();
    expect(heard()).toEqual(['soak:kept firing', 'soak:twin firing']);
  });

  it('pages nobody during a trial, unless it outlasts it; nor does a trial silence one that has paged', async () => {
    const { alerts, deliver, heard, list } = await withReceiver();
    await alerts.set(soak('earlier'), true);
    for (const name of ['earlier', 'brief', 'lasting']) await alerts.set(soak(name, { during_trial: true }), true);
    await alerts.set(soak('brief'), false);
    await deliver();
    expect(heard()).toEqual(['soak:earlier firing']);
    expect((await list()).map(({ during_trial }) => during_trial)).toEqual([true, true, false]);

    await alerts.set(soak('lasting'), true);
    await alerts.set(soak('earlier', { during_trial: true }), false);
    await deliver();
    expect(heard().slice(1).sort()).toEqual(['soak:earlier resolved', 'soak:lasting firing']);
  });

  it("has a form for Slack, in which a host's words can mention nobody", async () => {
    const { alerts, deliver, receiver } = await withReceiver({ alert_webhook_format: 'slack' });
    await alerts.set(soak('a', { summary: '<!channel> a & b' }), true);
    await deliver();
    expect(receiver.pages).toEqual([{ text: expect.stringMatching(/^\[FIRING] &lt;!channel&gt; a &amp; b \(/) }]);
  });

  it("gives Slack its owner's labels and addresses, as text too", async () => {
    const { alerts, deliver, receiver } = await withReceiver({ alert_webhook_format: 'slack' });
    const context = { labels: { team: '<!here>' }, runbook: 'https://wiki.example/?a&b', link: 'https://g.example' };
    await alerts.set(soak('a', { context }), true);
    await deliver();
    expect(receiver.pages[0].text.split('\n').slice(1)).toEqual([
      'Labels: team=&lt;!here&gt;',
      'Runbook: https://wiki.example/?a&amp;b',
      'Link: https://g.example',
    ]);
  });
});

describe('the outbox', () => {
  it('sends Slack one page a second, also across a reload and after a refusal', async () => {
    const slack = { alert_webhook_format: 'slack' };
    const { alerts, deliver, reload, receiver } = await withReceiver(slack);
    receiver.answer = ({ text }) => (text.includes('b fails') ? 400 : 200);
    for (const name of ['a', 'b', 'c']) await alerts.set(soak(name), true);

    await deliver();
    for (const sent of [1, 2]) {
      reload({ ...slack, alert_webhook_url: receiver.url });
      await deliver(999);
      expect(receiver.requests).toHaveLength(sent);
      await deliver(1);
      expect(receiver.requests).toHaveLength(sent + 1);
    }
  });

  it('outlasts restarts and a receiver that is down for days, and keeps the order of each key', async () => {
    const { alerts, deliver, restart, receiver, heard, list, said } = await withReceiver();
    receiver.answer = () => 503;
    for (const firing of [true, false, true, false]) await alerts.set(soak('a'), firing);
    for (let second = 0; second < 16; second++) await deliver(1000);
    expect(receiver.requests).toHaveLength(5);
    restart();
    await deliver(3 * DAY_MS);
    expect((await list())[1].deliveries[0]).toMatchObject({ state: 'pending', attempts: 6, error: 'HTTP 503' });

    receiver.answer = () => 200;
    restart();
    await deliver(60_000);

    expect(heard()).toEqual(['soak:a firing', 'soak:a resolved', 'soak:a firing', 'soak:a resolved']);
    expect(new Set(receiver.requests.slice(0, 7).map(({ body }) => JSON.stringify(body))).size).toBe(1);
    expect(new Set(receiver.pages.map(({ id }) => id)).size).toBe(4);
    expect(JSON.stringify([said, await list()])).not.toMatch(/s3cret|127\.0\.0\.1/);
  });

  it('lets no page that fails, or is refused, hold up those of other keys', async () => {
    const { alerts, deliver, receiver, heard, list } = await withReceiver();
    receiver.answer = ({ key }) => ({ 'soak:fails': 500, 'soak:refused': 400 })[key] ?? 200;
    for (const name of ['fails', 'refused', 'good']) await alerts.set(soak(name), true);
    for (let round = 0; round < 3; round++) await deliver(60_000);
    expect(heard()).toEqual(['soak:good firing']);
    expect((await list()).map(({ deliveries }) => deliveries[0].state)).toEqual(['sent', 'refused', 'pending']);
  });

  it.each([401, 404, 429, 307])('keeps a page that got HTTP %i, and waits as long as it is told to', async (status) => {
    const { alerts, deliver, receiver, heard } = await withReceiver();
    Object.assign(receiver, { answer: () => status, headers: { 'retry-after': '30', location: '/elsewhere' } });
    await alerts.set(soak('a'), true);
    await deliver();
    receiver.answer = () => 200;
    await deliver(29_000);
    expect(receiver.requests).toHaveLength(1);
    await deliver(1000);
    expect(heard()).toEqual(['soak:a firing']);
  });

  it('is not held up by a clock that is set back', async () => {
    const { alerts, deliver, receiver, heard, list } = await withReceiver();
    receiver.answer = () => 503;
    await alerts.set(soak('a'), true);
    await deliver();
    receiver.answer = () => 200;
    await deliver(-DAY_MS);
    await alerts.set(soak('a'), false);
    await deliver();
    expect(heard()).toEqual(['soak:a firing', 'soak:a resolved']);
    const [{ started_at, resolved_at }] = await list();
    expect(resolved_at).toBe(started_at);
  });

  it('tells a new receiver what is firing, and nothing of what has ended', async () => {
    const { alerts, deliver, reload, receiver, heard } = await withReceiver({ alert_webhook_url: '' });
    for (const name of ['ended', 'firing']) await alerts.set(soak(name), true);
    await alerts.set(soak('ended'), false);
    for (let round = 0; round < 2; round++) {
      reload({ alert_webhook_url: receiver.url });
      await deliver();
    }
    expect(heard()).toEqual(['soak:firing firing']);
  });

  it('when full, drops only what began and ended unheard', async () => {
    const parts = await withReceiver();
    const { alerts, deliver, heard } = parts;
    await alerts.set(soak('known'), true);
    await deliver();
    await alerts.set(soak('known'), false);
    await alerts.set(soak('open'), true);
    for (const name of ['old', 'older', 'new'])
      for (const firing of [true, false]) await alerts.set(soak(name), firing);

    await tidyAlerts(parts, { unheard_alerts: 1, resolved_alerts: 1 });
    await deliver();

    expect(heard().slice(1)).toEqual([
      'soak:known resolved',
      'soak:open firing',
      'soak:new firing',
      'soak:new resolved',
    ]);
    expect(await parts.rows()).toHaveLength(4);
    parts.clock.ms += 31 * DAY_MS;
    await tidyAlerts(parts);
    expect(await parts.rows()).toMatchObject([{ key: 'soak:open' }]);
    for (const table of ['alert_pages', 'alert_agents']) {
      expect(await parts.db.selectFrom(table).selectAll().execute()).toHaveLength(1);
    }
  });

  it('sends the pages that were stored in format 1', async () => {
    const { alerts, deliver, heard } = await withReceiver({}, 'webhook', `${ROOT}/test/fixtures/alerts-v1/gateway.db`);
    expect(await alerts.set(soak('open'), true)).toBe(false);
    await deliver();
    expect(heard()).toEqual(['soak:ended firing', 'soak:ended resolved', 'soak:open firing']);
  });

  it('ends an alert in Alertmanager under the labels that it fired with, though another gateway sends the end', async () => {
    const parts = await withReceiver({}, 'alertmanager');
    await parts.alerts.set(soak('a'), true);
    await parts.deliver();
    await parts.alerts.set(soak('a'), false);

    await new AlertSender({ ...parts, setup: { id: 'next-leader' } }, 'alertmanager').deliver();

    const heard = parts.receiver.pages.flat();
    expect(heard.at(-1)).toMatchObject({ endsAt: '2026-01-01T00:00:00.000Z', labels: heard[0].labels });
  });

  it('repeats to Alertmanager what is firing, and for 15 minutes what has ended', async () => {
    const { alerts, deliver, receiver } = await withReceiver({}, 'alertmanager');
    for (const name of ['a', 'b']) await alerts.set(soak(name), true);
    await alerts.set(soak('ours', { during_trial: true }), true);
    await deliver();
    await alerts.set(soak('a'), false);
    await deliver();
    await deliver(2000);
    receiver.pages.length = 0;

    await deliver(59_000);
    expect(receiver.pages).toEqual([]);
    await deliver(1000);
    await deliver(900_000);
    expect(receiver.pages).toMatchObject([
      [
        { labels: { key: 'soak:a' }, endsAt: '2026-01-01T00:00:00.000Z' },
        { labels: { key: 'soak:b' }, endsAt: '2026-01-01T01:01:02.000Z' },
      ],
      [{ labels: { key: 'soak:b' } }],
    ]);
    expect(receiver.requests[0].url).toBe('/s3cret/api/v2/alerts');
  });

  it('does not repeat the end of an alert that has fired again', async () => {
    const { alerts, deliver, receiver } = await withReceiver({}, 'alertmanager');
    for (const firing of [true, false, true]) await alerts.set(soak('a'), firing);
    await deliver();
    await deliver(60_000);
    expect(receiver.pages.at(-1)).toMatchObject([{ endsAt: '2026-01-01T01:01:00.000Z' }]);
  });

  it("ends an alert in Debian's Alertmanager whose clock is behind, though the gateway restarts", async (context) => {
    needs(context, { programs: ['prometheus-alertmanager'] });
    const url = await startAlertmanager((await startReceiver()).url);
    const { alerts, clock, deliver, restart } = await withReceiver({ alertmanager_url: url }, 'alertmanager');
    const active = async () => (await fetch(`${url}/api/v2/alerts`)).json();
    clock.ms = Date.now() - 10_000;
    await alerts.set(soak('a'), true);
    await deliver();

    expect(await active()).toMatchObject([{ labels: { key: 'soak:a' } }]);

    clock.ms = Date.now() + 1500;
    await alerts.set(soak('a'), false);
    await deliver();
    await until(() => Date.now() > clock.ms);
    restart();
    await deliver(2000);
    expect(await active()).toEqual([]);
  });

  it('still repeats the end of an alert that has fired again under other labels', async () => {
    const { alerts, deliver, receiver } = await withReceiver({}, 'alertmanager');
    for (const [team, firing] of [
      ['old', true],
      ['new', false],
      ['new', true],
    ])
      await alerts.set(soak('a', { context: { labels: { team } } }), firing);
    await deliver();
    await deliver(60_000);
    expect(receiver.pages.at(-1)).toMatchObject([
      { labels: { team: 'old' }, endsAt: '2026-01-01T00:00:00.000Z' },
      { labels: { team: 'new' }, endsAt: '2026-01-01T01:01:00.000Z' },
    ]);
  });

  it('repeats an end soon, without waiting for the next round', async () => {
    const { alerts, deliver, receiver } = await withReceiver({}, 'alertmanager');
    for (const firing of [true, false]) {
      await alerts.set(soak('a'), firing);
      await deliver();
    }
    receiver.pages.length = 0;
    for (const _ of [1, 2, 3]) await deliver(2000);
    expect(receiver.pages).toMatchObject([[{ endsAt: '2026-01-01T00:00:00.000Z' }]]);
  });
});

it('shows a token, in pages, only the alerts that lie wholly in its scope', async () => {
  const parts = await withReceiver({ agent_tags: { 'web-1': ['staging'] } });
  const hosts = { own: ['web-1'], shared: ['web-1', 'db-1'], other: ['db-1'], fleet: [] };
  for (const [name, agent_ids] of Object.entries(hosts)) await parts.alerts.set(soak(name, { agent_ids }), true);
  await parts.alerts.set(soak('asked', { kind: 'approval_pending' }), true);
  const seenBy = async (rights, query) =>
    (await listAlerts(parts, { ...ADMIN, role: 'operator', ...rights }, { ...ALL, ...query })).alerts.map(({ key }) =>
      key.slice(5),
    );

  expect(await seenBy({ tags: ['staging'] })).toEqual(['own']);
  expect(await seenBy({ tags: ['staging'], role: 'approver' })).toEqual(['asked', 'own']);
  expect(await seenBy({ agents: ['db-1'], tags: ['staging'] })).toEqual(['other', 'shared', 'own']);
  expect(await seenBy({ tools: ['get_metrics'] })).toEqual([]);
  expect(await seenBy({}, { agent: 'db-1' })).toEqual(['other', 'shared']);
  const { next } = await listAlerts(parts, ADMIN, { ...ALL, limit: 3 });
  expect(await seenBy({}, { before: next })).toEqual(['shared', 'own']);
  expect(await alertOverview(parts, { ...ADMIN, agents: ['db-1'] })).toMatchObject({ firing: 1, undelivered: 1 });
});

describe('the config', () => {
  it.each([
    [{ alert_webhook_url: 'env:SECRET' }, 'alert_webhook_url: expected a URL'],
    [{ alertmanager_url: 'http://127.0.0.1', alertmanager_headers: { 'a b': 'env:SECRET' } }, "a header's name"],
    [{ alert_thresholds: { cpu_percent: 900 } }, 'alert_thresholds.cpu_percent'],
    [{ alert_delivery_retries: 3 }, 'until its receiver takes it'],
  ])('refuses %j, and quotes no secret', (keys, expected) => {
    const load = () => configOf(keys, { SECRET: 'hunter2' });
    expect(load).toThrow(expected);
    expect(load).not.toThrow('hunter2');
  });

  it('polls for thresholds, and warns if it is told not to', () => {
    const alert_thresholds = { cpu_percent: 90 };
    expect([{}, { alert_thresholds }].map((keys) => configOf(keys).policy.alerts.pollMs)).toEqual([0, 60_000]);
    const { warnings } = configOf({ alert_thresholds, metrics_poll_seconds: 0 });
    expect(warnings).toEqual([expect.stringContaining('metrics_poll_seconds')]);
  });
});
