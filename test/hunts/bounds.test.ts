import { JobClient } from '@myrmex/client';
import { NodeTransport } from '@myrmex/client/node';
import { trialsOf } from '@myrmex/evidence';
import { afterEach, beforeAll, expect, it } from 'vitest';
import { runTrials } from '../../apps/orchestrator/src/run-trials.ts';
import { shareFleet } from '../support/fleet.ts';
import { until } from '../support/processes.ts';
import { newToy, toyEntries } from '../support/toy-service.ts';
import { huntable, huntingOn } from './hunting.ts';

// The tests play the orchestrator themselves.
const fleet = shareFleet({
  allowed_commands: toyEntries,
  tags: ['toys'],
  gateway: { start_orchestrator: false },
  issuer: true,
});
const hunting = huntingOn(fleet);
const runner = {};
beforeAll(async () => {
  Object.assign(runner, await fleet.issue({ role: 'orchestrator' }));
});
afterEach(async () => {
  const { campaigns } = (await fleet.api('/api/campaigns')).body;
  for (const { id } of campaigns.filter(({ ended_at }) => !ended_at)) await hunting.post(id, 'stop');
});

const CONTROL = { purpose: 'control', faults: [] };
const [FREEZE, KILL] = [0, 1].map((menu) => ({ menu, at_ms: 0, for_ms: 100 }));
const search = (...faults) => ({ purpose: 'search', faults });

const claim = async (kind) => (await fleet.api('/api/jobs/claim', { token: runner.token, body: { kind } })).body.job;

async function playRun() {
  const { token, plan } = await claim('run');
  const client = new JobClient({ url: fleet.url, token, transport: new NodeTransport({ token: runner.token }) });
  const heartbeat = setInterval(() => client.heartbeat().catch(() => {}), 1000);
  await runTrials(client, trialsOf(plan), console).finally(() => clearInterval(heartbeat));
  return plan;
}

async function claimHunt() {
  const job = await claim('hunt');
  const ask = (what, body) => fleet.api(`/api/jobs/${what}`, { token: job.token, body });
  const heartbeat = setInterval(
    async () => (await ask('heartbeat', {}).catch(() => ({}))).status === 200 || clearInterval(heartbeat),
    1000,
  );
  let after = job.hunt.attempts.length;
  const name = (...tries) => ask('tries', { after, tries });
  async function run(tried) {
    const [answer] = await Promise.all([name(tried), playRun()]);
    const { attempts } = answer.body.attempts.length > 0 ? answer.body : (await name(tried)).body;
    after += attempts.length;
    return attempts[0];
  }
  return { ...job, id: job.campaign_id, ask, name, run };
}

async function jobFor(scenario, more) {
  await hunting.start(scenario, more);
  return claimHunt();
}

it('refuses every try outside the bounds, and runs none of them', async () => {
  const toy = newToy(fleet);
  const job = await jobFor(huntable(toy), { max_trials: 1 });
  const refusalOf = async (...tries) => (await job.name(...tries)).body.error?.message;
  expect(await refusalOf(search(KILL))).toContain('until a trial without faults has passed');
  await job.run(CONTROL);
  const before = toy.history();

  expect(await refusalOf(search({ ...KILL, menu: 2 }))).toContain('not on its menu');
  expect(await refusalOf(search({ ...FREEZE, for_ms: 60_000 }))).toContain('may not last');
  expect(await refusalOf(search(FREEZE, { ...KILL, at_ms: 50 }))).toContain('may have 1 fault');
  expect(await refusalOf(search(FREEZE), CONTROL)).toContain('at a time');
  expect(await refusalOf({ purpose: 'control', faults: [KILL] })).toContain('a control has no faults');
  expect(await refusalOf({ purpose: 'confirm', faults: [KILL], find: 1 })).toContain('no find needs');
  expect((await job.name(search({ ...KILL, argv: toy.step('remove', 'x').argv }))).status).toBe(400);
  expect((await job.name({ ...CONTROL, outcome: { verdict: 'failed' } })).status).toBe(400);
  expect((await job.ask('tries', { after: 5, tries: [CONTROL] })).status).toBe(409);
  expect(toy.history()).toEqual(before);

  await job.run(search(FREEZE));
  expect(await refusalOf(search(KILL))).toContain('may search for 1 trial');
  expect(await hunting.runsOf(job.id)).toHaveLength(2);
});

it("gives a hunt's token no other power, and a run's token none over the hunt", async () => {
  const toy = newToy(fleet);
  const job = await jobFor(huntable(toy));
  const asked = job.name(CONTROL);
  const run = await claim('run');

  expect((await job.ask('start-trial', { trial_id: run.plan.trials[0].id })).body.error.code).toBe('ROLE_FORBIDS');
  expect((await fleet.call(toy.step('kill').argv, { token: job.token })).status).toBe('denied');
  expect((await fleet.api('/api/jobs/hunt-ending', { token: run.token, body: {} })).status).toBe(403);
  await hunting.post(job.id, 'stop');
  expect((await asked).status).toBe(401);
  expect(toy.history()).toEqual([]);
});

it('runs a batch once, however often and with whatever tries it is asked for', async () => {
  const job = await jobFor(huntable(newToy(fleet)));
  const ask = (tried) => job.ask('tries', { after: 0, tries: [tried] });
  const twins = [ask(CONTROL), ask(CONTROL)];
  await playRun();
  const answers = [...(await Promise.all(twins)), await ask(CONTROL), await ask(search(KILL))];

  for (const { body } of answers.slice(2)) expect(body.attempts).toMatchObject([{ number: 1, purpose: 'control' }]);
  expect(answers.map(({ status }) => status)).toEqual([200, 200, 200, 200]);
  expect(await hunting.runsOf(job.id)).toHaveLength(1);
});

it('keeps a finding that its orchestrator would hide, and does not pass for finished', async () => {
  const job = await jobFor(huntable(newToy(fleet)));
  await job.run(CONTROL);
  await job.run(search(KILL));

  expect((await job.ask('hunt-ending', {})).status).toBe(409);
  await job.ask('hunt-ending', { error: 'nothing to see' });

  const { campaign, report } = await hunting.ended(job.id);
  expect(campaign.state).toBe('interrupted');
  expect(report).toMatchObject({ conclusion: 'findings', ending: null, findings: [{ is_settled: false }] });
});

it('demands a control first once it is resumed', async () => {
  const first = await jobFor(huntable(newToy(fleet)));
  await first.run(CONTROL);
  await hunting.post(first.id, 'stop');
  await hunting.post(first.id, 'resume');
  const job = await claimHunt();

  expect(job.hunt).toMatchObject({ needs_control: true, attempts: [{ number: 1 }] });
  expect(job.hunt.left_ms).toBeLessThan(first.hunt.left_ms);
  expect((await first.name(CONTROL)).status).toBe(401);
  expect((await job.name(search(KILL))).body.error.message).toContain('begins with a control');
  await job.run(CONTROL);
  expect(await job.run(search(FREEZE))).toMatchObject({ number: 3, outcome: { verdict: 'passed' } });
});

it('is handed out again, with its attempts and its time, if the gateway is killed between two runs', async () => {
  const first = await jobFor(huntable(newToy(fleet)));
  await first.run(CONTROL);
  await first.run(search(KILL));
  await until(async () => (await hunting.report(first.id)).spent_ms > 2500);

  await fleet.gateway.stop('SIGKILL');
  await fleet.gateway.start();
  await until(async () => (await fleet.stateOf('web-1')) === 'online');
  const job = await claimHunt();

  expect(job).toMatchObject({ id: first.id, hunt: { needs_control: false, attempts: [{ number: 1 }, { number: 2 }] } });
  expect(job.hunt.left_ms).toBeLessThan(first.hunt.left_ms);
  expect(await job.run(search(FREEZE))).toMatchObject({ number: 3 });
  expect((await hunting.report(job.id)).findings).toHaveLength(1);
});

it('ends with its budget, though its orchestrator only sends heartbeats', async () => {
  const job = await jobFor(huntable(newToy(fleet)), { budget: '5s' });

  expect((await hunting.ended(job.id)).report).toMatchObject({ ending: 'budget', conclusion: 'nothing_learned' });
  expect((await job.name(CONTROL)).status).toBe(401);
});

it('leaves alone a host that gets its tag after it has started', async () => {
  const toy = newToy(fleet);
  const on = (step) => ({ ...step, host: 'all' });
  const [freeze] = toy.frozen().faults;
  const faults = [{ ...on(freeze), for: '100ms', landed: on(freeze.landed) }];
  const scenario = toy.probe({ hosts: { all: { tag: 'toys' } }, steady: [on(toy.step('ping'))], faults });
  const job = await jobFor(scenario, { agent: undefined });
  await fleet.addAgent('web-2', { allowed_commands: toyEntries, tags: ['toys'] });

  const { campaign_id } = await job.run(CONTROL);

  expect((await hunting.campaign(campaign_id)).agents).toEqual(['web-1']);
});

it('stops once a call needs an approval that it does not have, and asks for one as it is resumed', async () => {
  const toy = newToy(fleet);
  const job = await jobFor(huntable(toy));
  await job.run(CONTROL);
  await fleet.gateway.reload({ require_approval_tiers: ['chaos'] });

  expect((await job.name(search(KILL))).body.error.code).toBe('APPROVAL_OUTDATED');
  expect(await hunting.campaign(job.id)).toMatchObject({ state: 'stopped', error: { code: 'APPROVAL_OUTDATED' } });
  const { token } = await fleet.issue();
  const { body: resumed } = await hunting.post(job.id, 'resume', token);
  expect(resumed.state).toBe('pending_approval');
  expect((await hunting.approval(resumed.approval_id)).hunt.budget_ms).toBe(
    600_000 - (await hunting.report(job.id)).spent_ms,
  );

  await hunting.decide(resumed.approval_id, 'approve');
  const again = await claimHunt();
  await again.run(CONTROL);
  const [entry] = toyEntries(fleet.dir);
  const forms = entry.forms.map((form) => (form.tier === 'chaos' ? { ...form, tier: 'admin' } : form));
  const known = fleet.gateway.entries('agent.reloaded').length;
  await fleet.agent.reload({ allowed_commands: [{ ...entry, forms }] });
  await until(() => fleet.gateway.entries('agent.reloaded').length > known);
  expect((await again.name(search(KILL))).body.error.code).toBe('APPROVAL_OUTDATED');
  expect(toy.history()).not.toContain('kill');
});
