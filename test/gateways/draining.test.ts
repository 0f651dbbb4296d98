import { Agent, get } from 'node:http';
import { beforeEach, expect, it, vi } from 'vitest';
import { huntable, huntingOn } from '../hunts/hunting.ts';
import { needsPostgres } from '../support/postgres.ts';
import { until } from '../support/processes.ts';
import { endOf, newToy, startRun } from '../support/toy-service.ts';
import { leads, startUnderFault, startWorking } from './working.ts';

vi.setConfig({ testTimeout: 180_000 });
beforeEach(needsPostgres);

const order = (at, { id }, token) => at.api('/api/gateways/drain', { body: { gateway_id: id }, token });
const isUnready = async (at) => (await at.api('/readyz')).status === 503;

it('hands a run, a hunt and a scheduled run over, and each goes on where it was', async () => {
  const { gateways, holder, turnstile, inState, database, paged } = await startWorking(2);
  const [first] = gateways;
  const hunting = huntingOn(holder);
  const toy = newToy(holder);
  const scenario = toy.frozen({ verify: [turnstile.step] });
  const task = {
    name: 'twice',
    interval_seconds: 3600,
    duration_seconds: 7200,
    run: { scenarios: [scenario], agent: 'web-1', trials: 2 },
  };
  const added = await holder.api('/api/schedules', { body: task });
  expect(added.status, added.text).toBe(200);
  await turnstile.reached(1);
  const hunt = await hunting.start(huntable(newToy(holder)), { max_trials: 3 });
  await until(async () => (await hunting.runsOf(hunt.id)).at(0)?.state === 'running');

  expect((await order(holder, first)).body).toEqual({ gateway_id: first.id, state: 'draining' });
  await until(() => isUnready(first));
  const keepAlive = new Agent({ keepAlive: true });
  const answer = await new Promise((resolve) => get(`${first.url}/healthz`, { agent: keepAlive }, resolve));
  expect([answer.resume().statusCode, answer.headers.connection]).toEqual([200, 'close']);
  expect((await order(first, holder)).body.error).toMatchObject({ code: 'CONFLICT' });
  turnstile.open();
  await inState(first, 'drained');

  expect((await hunting.ended(hunt.id)).campaign.state).toBe('finished');
  expect((await hunting.report(hunt.id)).findings).toHaveLength(1);
  const { history } = await until(async () => {
    const { body } = await first.api('/api/schedules/twice');
    return body.history[0].outcome && body;
  });
  expect(history).toMatchObject([{ outcome: 'good' }]);
  expect(turnstile.count()).toBe(2);
  const startedAt = ({ gateway }) =>
    gateway.entries('trial.started').filter(({ campaign_id }) => campaign_id === history[0].campaign_id);
  expect(gateways.map((each) => startedAt(each).length)).toEqual([1, 1]);
  expect(await database.query('select distinct attempt::int from campaigns')).toEqual([{ attempt: 1 }]);
  expect(await isUnready(first)).toBe(true);
  expect(paged()).toEqual([]);
});

it('interrupts a trial that outlasts drain_seconds, and its fault is undone', async () => {
  const { gateways, holder, inState } = await startWorking(2, { drain_seconds: 1 });
  const toy = newToy(holder);
  const started = await startUnderFault(holder, toy);
  const operator = await holder.issue({ name: 'olga' });
  expect((await order(holder, gateways[0], operator.token)).status).toBe(403);
  expect((await order(holder, { id: 'nobody' })).status).toBe(404);

  await order(holder, gateways[0]);
  await inState(gateways[0], 'drained');

  const { campaign } = await endOf(holder, started);
  expect(campaign).toMatchObject({
    state: 'interrupted',
    error: { message: expect.stringContaining('drain_seconds') },
  });
  expect(toy.has('frozen')).toBe(false);
  await leads(holder);
});

it('goes on running if the others stop, and waits for no drain at a second signal or when all stop', async () => {
  const { gateways, holder, turnstile, inState } = await startWorking(2, { hostAt: 0 });
  const other = gateways[1];
  const started = await startRun(holder, newToy(holder).probe({ steady: [turnstile.step], max_delay: '20s' }));
  await turnstile.reached(1);

  await order(other, holder);
  expect((await other.gateway.stop()).code).toBe(0);
  await inState(holder, 'running');
  turnstile.open();
  expect((await endOf(holder, started)).trial.verdict).toBe('passed');

  const toy = newToy(holder);
  const underFault = async () => {
    await until(async () => (await holder.stateOf('web-1')) === 'online');
    return startUnderFault(holder, toy);
  };
  await other.gateway.start();
  const cut = [await underFault()];
  holder.gateway.process.signal('SIGTERM');
  await inState(holder, 'draining');
  expect((await holder.gateway.stop()).code).toBe(0);
  expect(toy.has('frozen')).toBe(false);

  await holder.gateway.start();
  cut.push(await underFault());
  const exits = await Promise.all(gateways.map(({ gateway }) => gateway.stop()));
  expect(exits.map(({ code }) => code)).toEqual([0, 0]);
  await holder.gateway.start();
  for (const started of cut) expect((await endOf(holder, started)).campaign.error.message).toContain('was stopped');
});
