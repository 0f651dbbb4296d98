import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { keyIn, linesOf, verify } from '../bundles/forgery.ts';
import { shareFleet } from '../support/fleet.ts';
import { startModelServer } from '../support/model-server.ts';
import { until } from '../support/processes.ts';
import { inStore } from '../support/store.ts';
import { endOf, evidenceOf, newToy, runToEnd, startRun, toyEntries } from '../support/toy-service.ts';

const fleet = shareFleet({ allowed_commands: toyEntries, gateway: { trial_settle_seconds: 0 }, issuer: true });
const RARELY = { agent_id: 'web-1', interval_seconds: 86_400 };

async function configure(tasks, more) {
  const scheduled_tasks = tasks.map((task) => ({ ...RARELY, ...task }));
  expect(await fleet.gateway.reload({ scheduled_tasks, require_approval_tiers: [], ...more })).toContain('reloaded');
}

function fileOf(scenario) {
  const path = join(fleet.dir, `${scenario.id}.json`);
  writeFileSync(path, JSON.stringify(scenario));
  return path;
}

const post = (name, verb, token, body = {}) => fleet.api(`/api/schedules/${name}/${verb}`, { body, token });
const show = async (name) => (await fleet.api(`/api/schedules/${name}`)).body;

function endOfRun(name, n) {
  return until(async () => {
    const task = await show(name);
    return task.last_run?.n === n && task;
  });
}

async function runOnce(name) {
  const started = await post(name, 'run');
  expect(started.status, started.text).toBe(200);
  return endOfRun(name, started.body.n);
}

function add(name, scenario, token) {
  const times = { interval_seconds: 3600, duration_seconds: 7200 };
  return fleet.api('/api/schedules', {
    token,
    body: { name, run: { scenarios: [scenario], agent: 'web-1' }, ...times },
  });
}

async function firing(name) {
  const { alerts } = (await fleet.api('/api/alerts?status=firing&kind=soak')).body;
  return alerts.map(({ dimension }) => dimension).filter((dimension) => dimension.split(':')[1] === name);
}

describe('a task of the config', () => {
  it('calls under its own name, and is listed among campaigns only on request', async () => {
    const toy = newToy(fleet);
    await configure([{ name: 'ping', ...toy.step('ping'), expect: [{ stdout_contains: 'PONG' }] }]);

    expect(await fleet.cli(['schedule', 'run', 'ping'])).toMatchObject({ code: 0 });
    toy.set('down');
    expect(await fleet.cli(['schedule', 'run', 'ping'])).toMatchObject({ code: 1 });
    expect(fleet.agent.entries('call.started').at(-1)).toMatchObject({ caller: 'schedule.ping' });
    expect((await fleet.cli(['schedule', 'list'])).stdout).toMatch(/^ping +bad /m);
    expect((await fleet.api('/api/campaigns')).body.campaigns).toEqual([]);
    expect((await fleet.cli(['campaign', 'list', '--scheduled'])).stdout.match(/probe \(ping\)/g)).toHaveLength(2);
    expect((await post('ping', 'remove')).body.error.code).toBe('CONFLICT');
    expect((await fleet.issue({ name: 'schedule.ping' })).error.code).toBe('BAD_REQUEST');
  });

  it.each([
    ['role', { role: 'read-only' }, 'role read-only'],
    ['host scope', { agents: ['db-1'] }, 'scope holds no agent'],
    ['tag scope', { tags: ['storage'] }, 'scope holds no agent'],
    ['tool scope', { tools: ['get_metrics'] }, 'may not use run_command'],
    ['tier', { max_tier: 'write' }, 'stops at write'],
    ['the allowlist', { argv: ['true'] }, 'web-1 refuses'],
  ])('is refused for %s, which is logged and pages', async (what, keys, message) => {
    const [toy, name] = [newToy(fleet), what.replace(' ', '-')];
    await configure([{ name, ...toy.step('kill'), ...keys }]);

    expect(await runOnce(name)).toMatchObject({ state: 'refused', reason: expect.stringContaining(message) });
    expect(toy.history()).toEqual([]);
    expect(fleet.gateway.entries('schedule.denied').at(-1)).toMatchObject({ caller: `schedule.${name}` });
    expect(await firing(name)).toEqual([`scheduled:${name}:blocked`]);
  });

  it("needs a standing grant of its own where it is gated, and never asks for one or uses a person's", async () => {
    const toy = newToy(fleet);
    await configure([{ name: 'gated', scenario: fileOf(toy.killed()) }], { require_approval_tiers: ['chaos'] });
    const plan = { scenarios: [toy.killed()], agent: 'web-1', to: 'gated', ttl_seconds: 600 };
    expect((await fleet.api('/api/approvals/grant', { body: plan })).status).toBe(200);

    const { state, reason } = await runOnce('gated');
    expect(state).toBe('needs_grant');
    expect(toy.history()).toEqual([]);
    expect(fleet.gateway.entries('approval.requested')).toEqual([]);

    const granted = await fleet.cli([...reason.split('myrmex ').at(-1).split(' '), '-o', 'json']);
    expect(await runOnce('gated')).toMatchObject({ state: 'good' });
    expect(toy.history()).toContain('kill');

    await fleet.api('/api/approvals', { body: { id: JSON.parse(granted.stdout).id, decision: 'revoke' } });
    expect(await runOnce('gated')).toMatchObject({ state: 'needs_grant' });
  });

  it('is seen and controlled only within scope, role and tier', async () => {
    await configure([{ name: 'scoped', ...newToy(fleet).step('kill') }]);
    const tokenOf = async (rights) => (await fleet.issue(rights)).token;
    const stranger = await tokenOf({ agents: ['db-1'] });

    expect((await fleet.api('/api/schedules', { token: stranger })).body.schedules).toEqual([]);
    expect((await fleet.api('/api/schedules/scoped', { token: stranger })).status).toBe(404);
    for (const verb of ['run', 'pause', 'resume', 'remove'])
      expect((await post('scoped', verb, stranger)).status).toBe(404);
    expect((await post('scoped', 'pause', await tokenOf({ role: 'read-only' }))).body.error.code).toBe('ROLE_FORBIDS');
    const low = await tokenOf({ max_tier: 'write' });
    for (const verb of ['run', 'resume'])
      expect((await post('scoped', verb, low)).body.error.code).toBe('TIER_TOO_HIGH');
  });

  it('takes a host that is away for a state of its own', async () => {
    const agent = await fleet.addAgent('web-2', { allowed_commands: [{ name: 'true' }] });
    await configure([{ name: 'away', agent_id: 'web-2', argv: ['true'] }]);
    await agent.stop();
    await until(async () => (await fleet.stateOf('web-2')) === 'offline');

    expect(await runOnce('away')).toMatchObject({ state: 'unreachable', availability: null });
    expect(await firing('away')).toEqual(['scheduled:away:unreachable']);
  });
});

describe('an added task', () => {
  it('has the rights of its token at each run, and whoever added it cannot grant it', async () => {
    await configure([], { require_approval_tiers: ['chaos'] });
    const alice = await fleet.issue({ name: 'alice', role: 'approver' });
    const terms = { ttl_seconds: 600 };
    await add('hers', newToy(fleet).frozen(), alice.token);
    const { id, ...task } = await endOfRun('hers', 1);
    expect(task).toMatchObject({ state: 'needs_grant', runs_as: 'alice' });

    expect((await post(id, 'grant', alice.token, terms)).body.error.code).toBe('SELF_APPROVAL');
    const byName = await post('hers', 'grant', undefined, terms);
    expect(byName.body.error).toMatchObject({ code: 'CONFLICT', message: expect.stringContaining(id) });
    await post(id, 'grant', undefined, terms);
    expect(await runOnce('hers')).toMatchObject({ state: 'good' });

    await fleet.api('/api/tokens/revoke', { body: { token: alice.token_id } });
    expect(await runOnce('hers')).toMatchObject({ state: 'refused', reason: expect.stringContaining('revoked') });
    expect((await fleet.cli(['schedule', 'remove', 'hers'])).code).toBe(0);
    expect(await firing('hers')).toEqual([]);
  });

  it('pauses itself after a failed recovery, and pages at once', async () => {
    await configure([]);
    await add('stuck', newToy(fleet, 'broken-restart').killed());

    expect(await endOfRun('stuck', 1)).toMatchObject({ activity: 'paused', paused: { by: '(itself)' }, next_at: null });
    expect(await firing('stuck')).toEqual(['scheduled:stuck:paused']);
  });

  it('pauses itself if the gateway is killed during its fault', async () => {
    const toy = newToy(fleet);
    await add('cut', toy.frozen({ during: { for: '4m', every: '4m' } }));
    const { campaign_id } = await until(async () => toy.has('frozen') && (await show('cut')).history[0]);
    await until(async () => (await evidenceOf(fleet, campaign_id)).some(({ phase }) => phase === 'landed'));
    await fleet.gateway.stop('SIGKILL');
    await fleet.gateway.start();

    expect(await endOfRun('cut', 1)).toMatchObject({ state: 'invalid', activity: 'paused' });
    await until(async () => !toy.has('frozen') && (await fleet.stateOf('web-1')) === 'online');
  });

  it('has its fault undone when it is removed', async () => {
    const toy = newToy(fleet);
    await add('long', toy.frozen({ during: { for: '4m', every: '4m' } }));
    await until(() => toy.has('frozen'));

    expect((await post('long', 'remove')).status).toBe(200);
    await until(() => !toy.has('frozen'));
  });
});

it('a probe neither waits for one of our trials nor is blamed for it', async () => {
  const toy = newToy(fleet);
  await configure([{ name: 'beside', ...toy.step('ping') }]);
  await runOnce('beside');
  const trial = await startRun(fleet, toy.frozen({ during: { for: '4m', every: '4m' } }));
  await until(() => toy.has('frozen'));

  expect(await runOnce('beside')).toMatchObject({ state: 'good', availability: 1, last_run: { outcome: 'own_trial' } });
  expect(await firing('beside')).toEqual([]);

  await fleet.api(`/api/campaigns/${trial.body.id}/stop`, { body: {} });
  await endOf(fleet, trial);
  toy.set('down');
  expect(await runOnce('beside')).toMatchObject({ state: 'bad' });
});

it('a benchmark is judged by its comparison', async () => {
  const toy = newToy(fleet);
  const { campaign } = await runToEnd(fleet, toy.probe(), { trials: 5 });
  const { body } = await fleet.api('/api/benchmarks', { body: { run_id: campaign.run_id } });
  const frozen = { benchmark: body.benchmark_id, baseline_run_id: body.baseline_run_id, agent_id: undefined };
  await configure([
    { name: 'bench', ...frozen },
    { name: 'no-baseline', ...frozen, baseline_run_id: 'run_none' },
  ]);

  expect(await runOnce('bench')).toMatchObject({ state: 'good', agents: ['web-1'] });
  toy.set('down');
  expect(await runOnce('bench')).toMatchObject({ state: 'bad', reason: expect.stringContaining('regressed') });
  expect((await post('bench', 'grant', undefined, { ttl_seconds: 60 })).body.requester).toBe('schedule.bench');
  expect(await runOnce('no-baseline')).toMatchObject({ state: 'invalid' });
});

describe('a prompt', () => {
  /** The model runs one command, and then gives `reply.status`, each time in new words. */
  async function configurePrompt(name, { argv: [program, ...args] }, keys, more) {
    const reply = { status: 'ok', turns: 0 };
    const step = { done: false, tool_name: 'run_command', arguments: { name: program, args } };
    const { baseUrl } = await startModelServer(() => {
      const answer = { done: true, status: reply.status, summary: `Answer ${reply.turns}.` };
      return { text: JSON.stringify(reply.turns++ % 2 === 0 ? step : answer) };
    });
    const model = { llm_provider: 'openai', ollama_url: baseUrl, ollama_model: 'scripted' };
    await configure([{ name, prompt: 'Is it up?', ...keys }], { ...model, ...more });
    return reply;
  }

  it('is compared by its status, and not by its wording', async () => {
    const reply = await configurePrompt('asked', newToy(fleet).step('ping'));
    for (const status of ['ok', 'ok', 'problem', 'problem']) {
      reply.status = status;
      await runOnce('asked');
    }

    expect(await show('asked')).toMatchObject({ state: 'bad', reason: 'the model says: Answer 7.' });
    const changes = fleet.gateway.entries('schedule.changed').filter(({ schedule }) => schedule === 'asked');
    expect(changes.map(({ to }) => to)).toEqual(['good', 'bad']);
    expect(await firing('asked')).toEqual(['scheduled:asked']);
  });

  it('is no repair to a halt of faults, and neither is a scheduled command', async () => {
    const toy = newToy(fleet);
    await fleet.api('/api/halt', { body: { kind: 'faults' } });
    onTestFinished(() => fleet.api('/api/halt/clear', { body: {} }));

    await configurePrompt('tries', toy.step('restart'));
    await runOnce('tries');
    expect(fleet.gateway.entries('call.denied').at(-1)).toMatchObject({ via: 'ask', error: { code: 'HALTED' } });

    await configure([
      { name: 'restarts', ...toy.step('restart') },
      { name: 'looks', ...toy.step('ping') },
    ]);
    expect(await runOnce('restarts')).toMatchObject({ last_run: { outcome: 'refused' } });
    expect(await runOnce('looks')).toMatchObject({ state: 'good' });
    expect(toy.history()).not.toContain('restart');
  });

  it('takes a gated step only under a grant for that argv, and asks for none', async () => {
    const [toy, gated] = [newToy(fleet), { require_approval_tiers: ['write'] }];
    const grantable = [toy.step('restart').argv];
    await configurePrompt('mends', toy.step('restart'), { grantable }, gated);
    expect(await runOnce('mends')).toMatchObject({ state: 'needs_grant' });

    await post('mends', 'grant', undefined, { ttl_seconds: 600 });
    expect(await runOnce('mends')).toMatchObject({ state: 'good' });

    await configurePrompt('mends', toy.step('kill'), { grantable }, gated);
    expect(await runOnce('mends')).toMatchObject({ state: 'needs_grant' });
    expect(toy.history()).toEqual(['restart']);
    expect(fleet.gateway.entries('approval.requested')).toEqual([]);
  });
});

it("retention deletes a task's old campaigns but no baseline and nobody else's, and a period still verifies", async () => {
  const since = new Date().toISOString();
  const toy = newToy(fleet);
  await configure([{ name: 'kept', ...toy.step('ping') }]);
  const ids = [];
  for (const _ of [1, 2, 3, 4]) ids.push((await runOnce('kept')).last_run.campaign_id);
  const [baseline, old, , newest] = ids;
  await fleet.api('/api/benchmarks', { body: { run_id: baseline } });
  const byHand = (await runToEnd(fleet, toy.probe())).campaign.id;
  await fleet.gateway.stop();
  await inStore(fleet, 'update schedule_runs set campaign_id = ? where campaign_id = ?', byHand, ids[2]);
  fleet.gateway.configure({ schedule_history_runs: 1 });
  await fleet.gateway.start();
  await until(async () => (await show('kept')).history.length === 1);

  const statuses = await Promise.all([baseline, old, newest, byHand].map((id) => fleet.api(`/api/campaigns/${id}`)));
  expect(statuses.map(({ status }) => status)).toEqual([200, 404, 200, 200]);
  for (const table of ['evidence', 'trials', 'run_terms'])
    expect((await inStore(fleet, `select * from ${table} where campaign_id = ?`, old)).rows).toEqual([]);

  const path = join(fleet.dir, 'period.bundle');
  await fleet.cli(['audit', 'export', '--bundle', '--since', since, '--out', path]);
  const verified = await fleet.cli(['audit', 'verify', '--bundle', path, '--gateway-key', fleet.gateway.keyPath]);
  expect(verified).toMatchObject({ code: 0, stdout: expect.stringContaining('1 run of the task kept') });

  const problemsOf = async (lines) => (await verify(lines, keyIn(fleet.gateway.keyPath))).problems.join('\n');
  const [lines, isPruning] = [linesOf(path), ({ type }) => type === 'pruned'];
  expect(await problemsOf(lines.filter((line) => !isPruning(line)))).toContain('its evidence is missing');
  const reworded = lines.map((each) => (isPruning(each) ? { ...each, line: each.line.replace('kept', 'kelp') } : each));
  expect(await problemsOf(reworded)).toContain('no pruning that the gateway signed');
});
