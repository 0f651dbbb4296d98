import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { shareFleet } from '../support/fleet.ts';
import { IS_LONG } from '../support/long.ts';
import { newPlay, playerEntries } from '../support/scripted-trials.ts';
import { endOf, evidenceOf, newToy, runToEnd, startRun, toyEntries } from '../support/toy-service.ts';

const fleet = shareFleet({
  allowed_commands: (dir) => [...playerEntries(dir), ...toyEntries(dir)],
  gateway: { execution_enabled: true },
  issuer: true,
});
const post = (id, verb, token) => fleet.api(`/api/campaigns/${id}/${verb}`, { body: {}, token });
const verdictsOf = ({ scenarios }) => scenarios[0].trials.map(({ verdict }) => verdict);

async function json(...args) {
  const { code, stdout, stderr } = await fleet.cli([...args, '-o', 'json']);
  return { code, stderr, ...JSON.parse(stdout || '{}') };
}

async function stopped(play, trials, more) {
  return play.cutShort((await startRun(fleet, play.scenario, { trials, ...more })).body.id);
}

it('keeps the failed and the cut trial over two resumes, leaves the seal alone, and verifies offline', async () => {
  const play = newPlay(fleet, 'twice', ['fail', 'hang', 'pass', 'hang', 'pass']);
  const first = await stopped(play, 4);
  const sealed = await evidenceOf(fleet, first.id);

  const answers = await Promise.all([post(first.id, 'resume'), post(first.run_id, 'resume')]);
  expect(answers.map(({ status }) => status).sort()).toEqual([200, 409]);
  const second = await play.cutShort(answers.find(({ status }) => status === 200).body.id);
  const last = await json('campaign', 'resume', first.id.slice(0, 12));

  expect(last.code, last.stderr).toBe(1);
  expect(verdictsOf(last)).toEqual(['failed', 'invalid', 'passed', 'invalid', 'passed', 'passed']);
  expect(play.calls()).toBe(6);
  expect(last.notices).toEqual([expect.stringMatching(/keeps the 4 trials.* 2 were cut short/)]);
  expect((await fleet.api(`/api/campaigns/${last.campaign_id}`)).body).toMatchObject({
    state: 'finished',
    resumed_from: second.id,
  });
  expect(await evidenceOf(fleet, first.id)).toEqual(sealed);
  expect((await post(first.id, 'resume')).body.error.message).toContain('is finished');

  const bundle = join(fleet.dir, 'resumed.bundle');
  await fleet.cli(['campaign', 'export', last.campaign_id, '--out', bundle]);
  const verified = await fleet.cli(['campaign', 'verify', bundle, '--gateway-key', fleet.gateway.keyPath]);
  expect(verified.code, verified.stdout + verified.stderr).toBe(0);
  const byStart = await fleet.cli(['campaign', 'verify', last.campaign_id.slice(0, 12)]);
  expect(byStart.code, byStart.stdout + byStart.stderr).toBe(0);

  const frozen = (await fleet.api('/api/benchmarks', { body: { run_id: last.run_id } })).body;
  expect(frozen.warnings[0]).toContain(`The baseline resumes ${first.run_id}, ${second.run_id}`);

  const again = await json('campaign', 'rerun', last.campaign_id);
  expect([again.code, verdictsOf(again), again.notices]).toEqual([0, Array(4).fill('passed'), undefined]);
});

it.runIf(IS_LONG)(
  'asks for approval anew, within the caller’s scope, and can be resumed after a rejection',
  async () => {
    const play = newPlay(fleet, 'gated', ['pass', 'hang', 'pass']);
    const { id } = await stopped(play, 2);
    await fleet.gateway.reload({ require_approval_tiers: ['write'] });
    onTestFinished(() => fleet.gateway.reload({ require_approval_tiers: [] }));
    const tokenOf = async (request) => (await fleet.issue(request)).token;
    const refusals = { NOT_FOUND: { agents: ['db-1'] }, ROLE_FORBIDS: { role: 'read-only' } };
    for (const [code, request] of Object.entries(refusals))
      for (const verb of ['resume', 'rerun'])
        expect((await post(id, verb, await tokenOf(request))).body.error.code).toBe(code);
    const ann = await tokenOf({ name: 'ann' });

    for (const verb of ['rerun', 'resume']) {
      const held = await post(id, verb, ann);
      expect(held.body.state).toBe('pending_approval');
      await fleet.cli(['approval', 'reject', held.body.approval_id]);
      expect((await endOf(fleet, held)).campaign.state).toBe('refused');
    }
    expect(play.calls()).toBe(2);

    const held = await post(id, 'resume', ann);
    await fleet.cli(['approval', 'approve', held.body.approval_id]);
    expect(verdictsOf((await endOf(fleet, held)).report)).toEqual(['passed', 'invalid', 'passed']);
  },
);

it.runIf(IS_LONG)('does not use up the resume of a run whose undo still fails', async () => {
  const toy = newToy(fleet, 'broken-thaw');
  const { id } = (await runToEnd(fleet, toy.frozen(), { trials: 2 })).campaign;

  expect((await post(id, 'resume')).body.error).toMatchObject({
    code: 'CONFLICT',
    message: expect.stringContaining('web-1 has a lease whose undo failed'),
  });

  toy.unset('broken-thaw');
  await expect.poll(async () => (await fleet.api('/api/leases')).body.leases).toEqual([]);
  expect(verdictsOf((await endOf(fleet, await post(id, 'resume'))).report)).toEqual(['invalid', 'passed']);
});

it.runIf(IS_LONG)('runs again on the hosts that were named for a group, whoever else has its tag', async () => {
  await fleet.addAgent('db-9', { tags: ['db'] });
  const { token } = await fleet.issue({ name: 'narrow', agents: ['web-1'] });
  const steady = [{ host: 'nodes', argv: ['true'] }];
  const scenario = { version: 1, kind: 'service', id: 'group', hosts: { nodes: { tag: 'db' } }, steady };
  const { campaign } = await runToEnd(fleet, scenario, { token, hosts: { nodes: 'web-1' }, trials: 1 });

  const again = await endOf(fleet, await post(campaign.id, 'rerun', token));

  expect(again.campaign).toMatchObject({ agents: ['web-1'], trials: { passed: 1 } });
});

async function resumedRegression(play, words) {
  const { campaign } = await runToEnd(fleet, play.scenario, { trials: 10 });
  const { benchmark_id, baseline_run_id } = (await fleet.api('/api/benchmarks', { body: { run_id: campaign.id } }))
    .body;
  play.follow(words);
  const body = { mode: 'regression', execute: true, benchmark_id, baseline_run_id };
  const { id } = await play.cutShort((await fleet.api('/api/campaigns', { body })).body.id);
  return json('campaign', 'resume', id);
}

it.runIf(IS_LONG)(
  'compares a resumed regression by all its trials, and shows that answer in its status and reports',
  async () => {
    const result = await resumedRegression(newPlay(fleet, 'steady', ['pass']), [
      ...Array(6).fill('pass'),
      'hang',
      'fail',
      'pass',
    ]);
    expect(result).toMatchObject({
      code: 0,
      status: 'comparable',
      scenarios: [{ current: { failed: 1, invalid: 1 } }],
    });

    const page = join(fleet.dir, 'regression.html');
    expect((await json('campaign', 'status', result.campaign_id, '--html', page)).gate.exit).toBe(0);
    expect(readFileSync(page, 'utf8')).toContain('<title>Myrmex: passed');
  },
);

it.runIf(IS_LONG)('gives no answer where the trial that was cut short could have changed it', async () => {
  const result = await resumedRegression(newPlay(fleet, 'strict', ['pass'], { must_pass: true }), [
    'pass',
    'hang',
    'pass',
  ]);

  expect(result).toMatchObject({ code: 4, scenarios: [{ gaps: [{ kind: 'cut_short' }] }] });
});

it.runIf(IS_LONG)('resumes after the gateway died, and gives the scenario back as a file that runs', async () => {
  const play = newPlay(fleet, 'crashed', ['pass', 'hang', 'pass']);
  const { id } = (await startRun(fleet, play.scenario, { trials: 2 })).body;
  await play.hangs();
  await fleet.gateway.stop('SIGKILL');
  await fleet.gateway.start();
  expect((await play.cutShort(id, () => {})).state).toBe('interrupted');
  await expect.poll(() => fleet.stateOf('web-1')).toBe('online');

  const resumed = await json('campaign', 'resume', id);
  expect([resumed.code, verdictsOf(resumed)]).toEqual([4, ['passed', 'invalid', 'passed']]);

  const folder = join(fleet.dir, 'given-back');
  await fleet.cli(['campaign', 'scenarios', id, '--out', folder]);
  expect(readdirSync(folder)).toEqual(['crashed.yaml']);
  expect((await fleet.cli(['run', folder, '--agent', 'web-1'])).code).toBe(0);
});

it.runIf(IS_LONG)('runs an explore campaign again, as a new campaign with the same terms', async () => {
  const seed = newPlay(fleet, 'seed', ['pass']).scenario;
  const first = (
    await fleet.api('/api/campaigns', { body: { mode: 'explore', agent: 'web-1', scope: 'restarts', seeds: [seed] } })
  ).body;
  await fleet.cli(['campaign', 'status', first.id, '--wait']);

  const again = await json('campaign', 'rerun', first.id);

  expect(again.campaign).toMatchObject({ state: 'finished', rerun_of: first.id, title: 'restarts' });
  expect((await fleet.api(`/api/campaigns/${again.campaign_id}/scenarios`)).body.scenarios).toMatchObject([
    { id: 'seed' },
  ]);
});

it.runIf(IS_LONG)(
  'neither freezes nor passes the round of an explore campaign that was resumed after a failure',
  async () => {
    const play = newPlay(fleet, 'round', ['fail', 'hang', 'pass']);
    const body = { mode: 'explore', agent: 'web-1', seeds: [play.scenario], execute: true, trials: 2 };
    const { id } = await play.cutShort((await fleet.api('/api/campaigns', { body })).body.id);

    const { code, runs } = await json('campaign', 'resume', id);

    const { run_id, trials } = runs.at(-1);
    expect([code, trials.passed]).toEqual([1, 2]);
    expect((await fleet.cli(['campaign', 'list', '--parent', id.slice(0, 12)])).stdout).toContain(
      runs.at(-1).campaign_id,
    );
    expect((await json('benchmark', 'freeze', id)).error.message).toContain('lacks the trials that failed there');
    const again = await json('campaign', 'rerun', run_id);
    expect((await json('compare', again.run_id, run_id)).code).toBe(4);
  },
);
