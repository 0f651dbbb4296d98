import { EventEmitter } from 'node:events';
import { writeFileSync } from 'node:fs';
import { Agent, get } from 'node:http';
import { join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { beforeEach, expect, it, onTestFinished, vi } from 'vitest';
import { Drain } from '../../apps/gateway/src/server/drain.ts';
import { startOrchestrationModel } from '../../apps/orchestrator/test/orchestration-model.ts';
import { done, hostResults, startAskModel, step } from '../ask/scripted.ts';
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

it('is drained in the end although a host never answers, however often garbage is collected', async () => {
  setFlagsFromString('--expose-gc');
  const collecting = setInterval(runInNewContext('gc'), 500);
  onTestFinished(() => clearInterval(collecting));
  const self = { state: 'draining' };
  const update = async (changes) => Object.assign(self, changes);
  const membership = Object.assign(new EventEmitter(), { self, others: [], update });
  const drain = new Drain(
    {
      ...{ membership, setup: { drainMs: 0 }, logger: { info() {}, warn() {} }, peerServer: { answer() {} } },
      ...{ fleet: { allOwn: () => [{}], move() {} }, results: { idle() {} } },
    },
    { tunnels: { close() {} }, requestsEnded() {} },
  );
  onTestFinished(() => drain.stop());

  drain.start();
  membership.emit('change');

  await expect.poll(() => self.state).toBe('drained');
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

it('keeps a run passing and fails no call, while each gateway in turn leads, is drained and restarts', async () => {
  const { gateways, holder, turnstile, inState, leader, database, paged } = await startWorking(2, {
    hostAt: 0,
    require_approval_tiers: ['chaos'],
  });
  await holder.addAgent('web-2', { allowed_commands: [{ name: 'true' }] });
  const toy = newToy(holder);
  const path = join(holder.dir, 'scenario.json');
  writeFileSync(path, JSON.stringify(toy.frozen({ verify: [turnstile.step] })));
  const { token } = await holder.issue({ name: 'ci' });
  const following = holder.cli(['run', path, '--agent', 'web-1', '--trials', '4', '-o', 'json'], {
    env: { MYRMEX_TOKEN: token },
  });
  const { id } = await until(async () => (await holder.api('/api/approvals')).body.approvals[0]);
  await holder.api('/api/approvals', { body: { id, decision: 'approve' } });
  const statuses = new Set();

  for (const trial of [1, 2, 3]) {
    await turnstile.reached(trial);
    const leaving = await leader();
    const staying = gateways.find((each) => each !== leaving);
    let isOver = false;
    const calling = until(
      async () => statuses.add((await staying.call(['true'], { agent: 'web-2' })).status) && isOver,
    );
    const left = trial === 1 ? staying.cli(['gateway', 'drain', leaving.id]) : leaving.gateway.stop();
    await inState(leaving, 'draining');
    const hostsThere = async () =>
      (await staying.api('/api/gateways')).body.gateways.find((each) => each.id === leaving.id).hosts;
    await until(async () => (await hostsThere()) === 1);
    turnstile.pass(trial);
    expect((await left).code).toBe(0);
    await leaving.gateway.stop();
    await leaving.gateway.start();
    isOver = true;
    await calling;
  }
  turnstile.open();

  const { code, stderr } = await following;
  expect(code, stderr).toBe(0);
  const { campaigns } = (await holder.api('/api/campaigns')).body;
  expect(campaigns).toMatchObject([{ state: 'finished', trials: { planned: 4, passed: 4 } }]);
  expect(gateways.map(({ gateway }) => gateway.entries('trial.started').length)).toEqual([2, 2]);
  expect(await database.query('select uses::int from grants')).toEqual([{ uses: 4 }]);
  expect([...statuses]).toEqual(['success']);
  expect(paged().filter((page) => !page.startsWith('approval_pending'))).toEqual([]);
  const verified = await holder.cli(['campaign', 'verify', campaigns[0].id, '--gateway-key', holder.gateway.keyPath]);
  expect(verified.code, verified.stdout + verified.stderr).toBe(0);
});

it('lets an ask end first, and hands an exploration over', async () => {
  const script = {};
  const { baseUrl } = await startOrchestrationModel(script);
  let [isAsked, answer] = [false, null];
  const held = new Promise((resolve) => {
    answer = resolve;
  });
  const asking = await startAskModel((_prompt, messages) => (hostResults(messages).length > 0 ? done('ok') : held));
  const model = { llm_provider: 'vllm', ollama_url: baseUrl, ollama_model: 'scripted', execution_enabled: true };
  const { gateways, holder, inState } = await startWorking(2, model);
  const [first] = gateways;
  const { version: _version, kind: _kind, id: _id, ...scenario } = newToy(holder).killed();
  script.writer = (_request, usual) => {
    if (isAsked) return { ...usual, scenario: { title: 'The toy comes back', ...scenario } };
    isAsked = true;
    return new Promise(() => {});
  };
  const body = {
    mode: 'explore',
    agent: 'web-1',
    workloads: 'off',
    execute: true,
    trials: 1,
    budgets: { rounds: 1, tests: 1 },
  };
  const { id } = (await holder.api('/api/campaigns', { body })).body;
  await until(() => isAsked);
  await first.gateway.reload(asking.config);
  const ask = (await holder.api('/api/asks', { body: { prompt: 'How are you?', agents: ['web-1'] } })).body;
  await until(() => asking.requests.length > 0);
  await first.gateway.reload(model);

  await order(holder, first);
  await until(() => isUnready(first));
  answer(step('get_system_info'));
  await inState(first, 'drained');

  expect((await first.api(`/api/asks/${ask.id}`)).body).toMatchObject({ status: 'ok', error: null });
  await until(async () => (await holder.api(`/api/campaigns/${id}`)).body.ended_at);
  const { campaign, runs } = (await holder.api(`/api/campaigns/${id}/exploration`)).body;
  expect(campaign).toMatchObject({ state: 'finished', error: null });
  expect(runs).toMatchObject([{ state: 'finished' }]);
});
