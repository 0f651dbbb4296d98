import { join } from 'node:path';
import { sha256 } from '@myrmex/audit/node';
import { digestOf } from '@myrmex/evidence';
import { canonicalJson, Scenario } from '@myrmex/protocol';
import { afterEach, beforeAll, describe, expect, it } from 'vitest';
import { AGENT_TESTS } from '../../apps/orchestrator/test/orchestration-scripts.ts';
import { shareFleet } from '../support/fleet.ts';
import { callOverHttp } from '../support/mcp.ts';
import { until } from '../support/processes.ts';
import { inStore } from '../support/store.ts';
import { newToy, toyEntries } from '../support/toy-service.ts';
import { KEY, shareExploring } from './exploring.ts';

// The tests play the orchestrator themselves.
const fleet = shareFleet({ allowed_commands: toyEntries, gateway: { start_orchestrator: false } });
const exploring = shareExploring(fleet);
const runner = {};
beforeAll(async () => {
  Object.assign(runner, await fleet.issue({ role: 'orchestrator' }));
});
afterEach(async () => {
  const { campaigns } = (await fleet.api('/api/campaigns')).body;
  for (const { id } of campaigns.filter(({ ended_at }) => !ended_at)) await post(id, 'stop');
});

const post = (id, verb, token) => fleet.api(`/api/campaigns/${id}/${verb}`, { token, body: {} });
const codeOf = ({ body }) => body.error?.code;

async function claim() {
  const { job } = (await fleet.api('/api/jobs/claim', { token: runner.token, body: { kind: 'explore' } })).body;
  const ask = (what, body) => fleet.api(`/api/jobs/${what}`, { token: job.token, body });
  const save = (key, record) => ask('records', { records: [{ key, record }] });
  async function saveTest(given, digest) {
    const scenario = Scenario.parse(given);
    const about = { round: 1, generation: 1, origin: 'model', rationale: '', citations: [], workload: null };
    const record = {
      type: 'test',
      ...about,
      candidate_checks: [],
      repairs: 0,
      scenario,
      digest: digest ?? digestOf(scenario),
    };
    return { ...(await save(`test/${record.digest}`, record)), digest: record.digest };
  }
  async function run(scenarios, more) {
    const saved = await Promise.all([scenarios].flat().map((scenario) => saveTest(scenario)));
    return ask('round', { round: 1, lane: 'current', digests: saved.map(({ digest }) => digest), ...more });
  }
  return { ...job, id: job.campaign_id, ask, save, saveTest, run };
}

async function jobFor(request, token) {
  const started = await exploring.start({ execute: true, ...request }, token);
  expect(started.status, started.text).toBe(200);
  return claim();
}

it("signs the digest of a campaign's records when it ends", async () => {
  const job = await jobFor({});
  await job.save('a', { type: 'log', stage: 'source', message: 'é' });
  await post(job.id, 'stop');

  const ended = await until(() =>
    fleet.gateway.entries('explore.ended').find(({ campaign_id }) => campaign_id === job.id),
  );
  const { stdout } = await fleet.cli(['campaign', 'evidence', job.id]);
  const lines = stdout
    .trim()
    .split('\n')
    .map((line) => `${canonicalJson(JSON.parse(line))}\n`);
  expect(lines.length).toBeGreaterThan(1);
  expect(ended).toMatchObject({ records: lines.length, records_sha256: sha256(lines.join('')) });

  const verify = (...more) => fleet.cli(['campaign', 'verify', job.id, ...more]);
  const failure = (text) => ({ code: 1, stdout: expect.stringContaining(text) });
  const keyOf = ({ dir }) => ['--gateway-key', join(dir, 'host_key.pub')];
  expect(await verify()).toMatchObject({ code: 0, stdout: expect.stringContaining(`The ${lines.length} records`) });
  expect(await verify(...keyOf(fleet.gateway))).toMatchObject({ code: 0 });
  expect(await verify(...keyOf(fleet.agent))).toMatchObject(failure('is not signed by'));
  await inStore(
    fleet,
    "update explore_records set record_json = replace(record_json, 'é', 'e') where campaign_id = ?",
    job.id,
  );
  expect(await verify()).toMatchObject(failure('do not have the records_sha256'));
  await inStore(fleet, 'delete from explore_records where campaign_id = ? and n = ?', job.id, lines.length);
  expect(await verify()).toMatchObject(failure(`and there are ${lines.length - 1}`));
});

describe("a job's token", () => {
  it('runs nothing that the request does not allow', async () => {
    const toy = newToy(fleet);
    expect(codeOf(await (await jobFor({ execute: false })).run(toy.probe()))).toBe('ROLE_FORBIDS');

    const job = await jobFor({});
    const { cites: _cites, ...ofAnAgent } = AGENT_TESTS[0];
    const script_checks = [{ id: 'mine', because: 'It says so.', code: 'return true' }];
    const attempts = [
      [toy.probe(), { round: 2 }, 'round 2 is past the budget'],
      [[toy.probe(), toy.probe({ id: 'more' })], {}, '2 new tests are past the budget'],
      [toy.probe(), { lane: 'against' }, 'no second checkout'],
      [toy.probe(), { digests: ['0'.repeat(64)] }, 'no test is saved'],
      [toy.probe(), { agent: 'db-1' }, 'unknown key'],
      [toy.probe({ hosts: { db: 'db-1' } }), {}, 'names the host db-1'],
      [toy.probe({ script_checks }), {}, 'no test is saved'],
      [{ version: 1, kind: 'ai', ...ofAnAgent }, {}, 'of the kind ai'],
    ];
    for (const [scenarios, more, message] of attempts) {
      expect((await job.run(scenarios, more)).body.error?.message).toContain(message);
    }
    expect(await exploring.report(job.id)).toMatchObject({ campaign: { state: 'running' }, runs: [] });
  });

  it("writes none of the gateway's records, changes none, and stores no secret", async () => {
    const job = await jobFor({});
    const log = (message) => ({ type: 'log', stage: 'source', message });
    const run = { type: 'run', round: 1, lane: 'current', campaign_id: 'a', run_id: 'b' };
    expect(codeOf(await job.save('mine', run))).toBe('ROLE_FORBIDS');
    expect(codeOf(await job.save('gateway/x', log('')))).toBe('ROLE_FORBIDS');
    expect(codeOf(await job.saveTest(newToy(fleet).probe(), '1'.repeat(64)))).toBe('BAD_REQUEST');

    expect(job.explore.model.api_key).toBe(KEY);
    await job.save('a', log(`the key is ${KEY}`));
    await job.save('a', log('second thoughts'));
    await job.ask('ending', { reason: 'error', message: KEY });
    const report = await exploring.report(job.id);
    expect(report.log[0].message).toBe('the key is [redacted]');
    expect(JSON.stringify(report)).not.toMatch(/lighthouse|second thoughts/);
    expect(codeOf(await job.save('b', log('')))).toBe('TOKEN_INVALID');
  });

  it("takes no step, reads no other campaign's evidence, and is no user's token", async () => {
    const [one, other] = [await jobFor({}), await jobFor({})];
    await one.run(newToy(fleet).probe());
    const [{ run_id }] = (await exploring.report(one.id)).runs;

    expect((await one.ask(`evidence?run=${run_id}`)).body.records).toMatchObject([{ type: 'run_planned' }]);
    expect(codeOf(await other.ask(`evidence?run=${run_id}`))).toBe('NOT_FOUND');
    expect(codeOf(await one.ask('start-trial', { trial_id: 't1' }))).toBe('ROLE_FORBIDS');
    expect(codeOf(await fleet.api('/api/campaigns', { token: one.token }))).toBe('TOKEN_INVALID');
  });

  it('cannot raise the tests of a campaign past its budget round by round', async () => {
    const job = await jobFor({ budgets: { rounds: 2, tests: 1 } });
    expect((await job.run(newToy(fleet).probe())).status).toBe(200);
    expect((await job.run(newToy(fleet).probe(), { round: 2 })).text).toContain('2 new tests');
  });
});

describe("a round's run", () => {
  it("is the requester's, starts once, says that nobody reviewed it, and ends with its campaign", async () => {
    const [alice, toy] = [await fleet.issue({ name: 'alice' }), newToy(fleet)];
    const job = await jobFor({ trials: 3 }, alice.token);
    await Promise.all([job.run(toy.probe()), job.run(toy.probe())]);
    const { runs } = await exploring.report(job.id);
    expect(runs).toMatchObject([
      { trials: { planned: 3 }, notices: [`${toy.probe().id}: this version was not reviewed`] },
    ]);
    expect(fleet.gateway.entries('run.planned').at(-1)).toMatchObject({
      caller: 'alice',
      token_id: alice.token_id,
      parent_id: job.id,
    });

    expect((await post(job.id, 'stop')).body.state).toBe('stopped');
    expect((await fleet.api(`/api/campaigns/${runs[0].run_id}`)).body).toMatchObject({
      state: 'stopped',
      parent_id: job.id,
    });
  });

  it('waits for the approval of its tier, and its rejection ends the campaign', async (context) => {
    await exploring.configure(context, { require_approval_tiers: ['chaos'] }, { require_approval_tiers: [] });
    const job = await jobFor({}, (await fleet.issue({})).token);
    await job.run(newToy(fleet).killed());
    const { approval_id: id, stage } = (await exploring.report(job.id)).campaign;
    expect(stage.doing).toContain(`myrmex approval approve ${id}`);

    await fleet.api('/api/approvals', { body: { id, decision: 'reject' } });
    expect((await exploring.ended(job.id)).campaign).toMatchObject({
      state: 'stopped',
      error: { code: 'APPROVAL_REJECTED' },
    });
  });

  it('stays within the tier at which its execution was approved', async (context) => {
    const given = { agent: 'web-1', workloads: 'off', execute: true };
    const asked = (await callOverHttp(fleet, (await fleet.issue({})).token, 'reliability_start', given)).result;
    const { token } = await fleet.issue({ name: 'careful', role: 'approver', max_tier: 'chaos' });
    await fleet.api('/api/approvals', { token, body: { id: asked.approval_id, decision: 'approve' } });
    await until(async () => (await exploring.report(asked.campaign_id)).campaign.state === 'queued');
    await exploring.configure(context, { risk_tiers: { run_command: 'admin' } }, { risk_tiers: {} });

    expect(codeOf(await (await claim()).run(newToy(fleet).killed()))).toBe('APPROVAL_OUTDATED');
    expect((await exploring.ended(asked.campaign_id)).runs).toEqual([]);
  });

  it('is refused once execution is switched off, as is a new request', async (context) => {
    const job = await jobFor({});
    await exploring.configure(context, { execution_enabled: false }, { execution_enabled: true });

    expect(codeOf(await job.run(newToy(fleet).probe()))).toBe('EXECUTION_DISABLED');
    expect(await exploring.report(job.id)).toMatchObject({
      campaign: { state: 'stopped' },
      runs: [],
      tests: { length: 1 },
    });
    expect(codeOf(await post(job.id, 'resume'))).toBe('EXECUTION_DISABLED');
    expect(await exploring.json('campaign', 'start', '--agent', 'web-1', '--no-workloads', '--execute')).toMatchObject({
      code: 3,
      error: { code: 'EXECUTION_DISABLED' },
    });
  });
});

describe('a try', () => {
  const tryOf = (job, digest, more) => job.ask('try', { round: 1, digest, number: 1, ...more });

  it("is one trial of the requester's, starts once, and has nothing start beside it", async () => {
    const [alice, toy] = [await fleet.issue({ name: 'alice' }), newToy(fleet)];
    const job = await jobFor({ trials: 3 }, alice.token);
    const { digest } = await job.saveTest(toy.probe());
    await Promise.all([tryOf(job, digest), tryOf(job, digest), tryOf(job, digest, { number: 2 })]);
    await job.run(toy.probe());

    expect(await exploring.report(job.id)).toMatchObject({ tries: [{ run: { trials: { planned: 1 } } }], runs: [] });
    expect(fleet.gateway.entries('run.planned').at(-1)).toMatchObject({ caller: 'alice', parent_id: job.id });
    const forged = { type: 'try', round: 1, scenario_id: 'a', digest, number: 1 };
    expect(codeOf(await job.save('mine', forged))).toBe('ROLE_FORBIDS');
  });

  it('is held to the request, and a test has only ten in a round, refused ones among them', async () => {
    const toy = newToy(fleet);
    const designing = await jobFor({ execute: false });
    expect(codeOf(await tryOf(designing, (await designing.saveTest(toy.probe())).digest))).toBe('ROLE_FORBIDS');

    const job = await jobFor({});
    const [bad, good] = [await job.saveTest(toy.killed({ recover: undefined })), await job.saveTest(toy.probe())];
    expect((await tryOf(job, good.digest, { round: 2 })).text).toContain('past the budget');
    for (let number = 1; number <= 10; number++) await tryOf(job, bad.digest, { number });
    expect((await tryOf(job, bad.digest)).body.refusal).toContain('neither undo nor recovery');
    expect((await tryOf(job, good.digest)).text).toContain('has had its 10 tries');

    await tryOf(job, (await job.saveTest(toy.probe({ id: 'second' }))).digest);
    expect((await tryOf(job, (await job.saveTest(toy.probe({ id: 'third' }))).digest)).text).toContain('2 new tests');
  });
});

it('has the catalogues searched only if the requester says so', async () => {
  const workloadsWith = async (...flags) => {
    await exploring.json('campaign', 'start', '--agent', 'web-1', '--no-wait', flags);
    return (await claim()).explore.workloads;
  };

  expect(await workloadsWith()).toBe('auto');
  expect(await workloadsWith('--search-datasets')).toBe('search');
  expect((await jobFor({ workloads: undefined })).explore.workloads).toBe('auto');
  expect((await fleet.cli(['campaign', 'start', '--search-datasets', '--no-workloads'])).code).toBe(2);
});

it('a halt ends a campaign that would execute, and not one that only designs', async ({ onTestFinished }) => {
  const [executing, designing] = [await jobFor({}), await jobFor({ execute: false })];
  onTestFinished(() => fleet.api('/api/halt/clear', { body: {} }));

  expect((await fleet.api('/api/halt', { body: {} })).body.stopped_campaigns).toEqual([executing.id]);
  expect((await exploring.report(designing.id)).campaign.state).toBe('running');
  expect(codeOf(await post(executing.id, 'resume'))).toBe('HALTED');
});

it("resuming takes rights of one's own, and neither borrows nor exceeds the requester's", async () => {
  const [alice, bob] = [await fleet.issue({ name: 'alice', max_tier: 'write' }), await fleet.issue({ name: 'bob' })];
  const toy = newToy(fleet);
  const { id, explore } = await jobFor({}, alice.token);
  expect(JSON.stringify(explore.host)).toMatch(/^(?!.*"kill").*"restart"/);
  expect(codeOf(await post(id, 'resume'))).toBe('CONFLICT');
  await fleet.api('/api/tokens/revoke', { body: { token: alice.token_id } });
  expect((await exploring.ended(id)).campaign.error.code).toBe('TOKEN_REVOKED');

  const resumeWith = async (rights) => codeOf(await post(id, 'resume', (await fleet.issue(rights)).token));
  expect(await resumeWith({ role: 'read-only' })).toBe('ROLE_FORBIDS');
  expect(await resumeWith({ agents: ['db-1'] })).toBe('NOT_FOUND');
  await post(id, 'resume', bob.token);
  expect(codeOf(await (await claim()).run(toy.killed()))).toBe('TIER_TOO_HIGH');

  await post(id, 'resume', bob.token);
  await (await claim()).run(toy.probe());
  expect(fleet.gateway.entries('run.planned').at(-1)).toMatchObject({ caller: 'bob', parent_id: id });
});

it('a campaign with no host is seen by its requester and by tokens for the whole fleet', async () => {
  const [alice, bob] = await Promise.all(['alice', 'bob'].map((name) => fleet.issue({ name, agents: ['web-1'] })));
  const { id } = (await exploring.start({ agent: undefined, runtime: 'mine' }, alice.token)).body;
  async function seenBy(token) {
    const answers = await Promise.all(
      ['', '/exploration', '/records'].map((path) => fleet.api(`/api/campaigns/${id}${path}`, { token })),
    );
    return [...answers.map(({ status }) => status), (await fleet.api('/api/campaigns', { token })).text.includes(id)];
  }
  expect(await seenBy(alice.token)).toEqual([200, 200, 200, true]);
  expect(await seenBy(fleet.adminToken)).toEqual([200, 200, 200, true]);
  expect(await seenBy(bob.token)).toEqual([404, 404, 404, false]);
  for (const path of ['report', 'evidence', 'bundle']) {
    expect((await fleet.api(`/api/campaigns/${id}/${path}`)).text).toContain('name one of its runs');
  }
});

it('a campaign that began with a model never goes on without one', async (context) => {
  const { id } = await jobFor({});
  await post(id, 'stop');
  await exploring.configure(context, { llm_provider: 'disabled' }, { llm_provider: 'vllm' });
  expect((await post(id, 'resume')).text).toContain('began with the model scripted');
});

it.each([
  [{ agent: undefined }, 'name the host of a service'],
  [{ agent: undefined, runtime: 'mine', execute: true }, 'name the host on which to execute'],
  [{ runtime: 'mine', execute: true }, 'cannot run AI trials'],
  [{ probe: ['true'] }, 'refuses the probe'],
  [{ against: { path: '/' } }, 'is for an AI agent'],
  [{ source: { path: '/nonexistent' } }, 'not under source_roots'],
  [{ prior_campaign: 'cmp_none' }, 'can see no campaign'],
])('refuses %j before a model is asked', async (request, message) => {
  expect((await exploring.start(request)).body.error.message).toContain(message);
});
