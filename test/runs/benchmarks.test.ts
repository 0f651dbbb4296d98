import { describe, expect, it } from 'vitest';
import { shareFleet } from '../support/fleet.ts';
import { until } from '../support/processes.ts';
import { inStore } from '../support/store.ts';
import { endOf, evidenceOf, newToy, runToEnd, startRun, toyEntries } from '../support/toy-service.ts';

const fleet = shareFleet({ allowed_commands: toyEntries }, (started) =>
  started.addAgent('db-1', { allowed_commands: toyEntries }),
);

const freeze = ({ run_id }, token = undefined) => fleet.api('/api/benchmarks', { body: { run_id }, token });
const compare = (baseline, current, more = {}, token = undefined) =>
  fleet.api('/api/compare', { body: { baseline_run_id: baseline, current_run_id: current, ...more }, token });
const regress = ({ benchmark_id, baseline_run_id }, more = {}, token = undefined) =>
  fleet.api('/api/campaigns', {
    body: { mode: 'regression', benchmark_id, baseline_run_id, execute: true, ...more },
    token,
  });

async function frozen(scenario, options = {}) {
  const { campaign } = await runToEnd(fleet, scenario, { trials: 5, ...options });
  return (await freeze(campaign)).body;
}

describe('freezing', () => {
  it('gives the same id whatever the order or host, keeps each subject, and can be repeated', async () => {
    const [one, other] = [newToy(fleet).probe(), newToy(fleet, 'down').probe()];
    const first = await frozen([one, other], { trials: 1 });
    const second = await frozen([other, one], { trials: 1, agent: 'db-1', subject: 'billing' });

    expect(second.benchmark_id).toBe(first.benchmark_id);
    expect({ first: first.subject, second: second.subject }).toEqual({ first: 'web-1', second: 'billing' });
    expect(first.warnings.join()).toContain(one.id);
    expect((await freeze({ run_id: first.baseline_run_id })).body).toEqual(first);
    expect(
      fleet.gateway.entries('benchmark.frozen').filter((entry) => entry.benchmark_id === first.benchmark_id),
    ).toHaveLength(2);
    expect((await fleet.api(`/api/benchmarks/${first.benchmark_id.slice(0, 8)}`)).body).toMatchObject({
      baselines: [{ subject: 'billing', trials: { passed: 1, failed: 1 } }, { subject: 'web-1' }],
      scenarios: [other, one],
    });
  });

  it('refuses a run that was stopped, and one without a valid trial', async () => {
    const toy = newToy(fleet);
    const started = await startRun(fleet, toy.killed({ during: { for: '4m', every: '100ms' } }));
    await until(() => toy.has('down'));
    const whileRunning = await freeze(started.body);
    await fleet.api(`/api/campaigns/${started.body.id}/stop`, { body: {} });
    const { campaign } = await runToEnd(fleet, newToy(fleet, 'idle-kill').killed());

    expect([whileRunning, await freeze(started.body), await freeze(campaign)].map(({ body }) => body.error)).toEqual([
      { code: 'EVIDENCE_INVALID', message: expect.stringContaining('is running') },
      { code: 'EVIDENCE_INVALID', message: expect.stringContaining('is stopped') },
      { code: 'EVIDENCE_INVALID', message: expect.stringMatching(/no valid trial.*never landed/) },
    ]);
  });
});

describe('a regression campaign', () => {
  it('adds trials until each verdict is settled, and no more', async () => {
    const [mended, breaking] = [newToy(fleet, 'down'), newToy(fleet)];
    const baseline = await frozen([mended.probe(), breaking.probe()], { revision: 'v1' });
    breaking.set('down');
    mended.unset('down');

    const { campaign, report } = await endOf(fleet, await regress(baseline, { trials: 8, revision: 'v2' }));
    const { body } = await compare(baseline.baseline_run_id, campaign.run_id);

    // Against 5 of 5, at 2.5% for each of two scenarios, it takes 18 of 30: C(17,5) / C(35,5) = 1.9%.
    expect(report.scenarios.map(({ passed, failed }) => ({ passed, failed }))).toEqual([
      { passed: 18, failed: 0 },
      { passed: 0, failed: 18 },
    ]);
    expect(campaign).toMatchObject({ state: 'finished', agents: ['web-1'], trials: { planned: 36 } });
    expect(body).toMatchObject({
      status: 'comparable',
      baseline: { revision: 'v1' },
      current: { revision: 'v2' },
      scenarios: [{ verdict: 'improved' }, { verdict: 'regressed' }],
    });
    const history = (await fleet.api(`/api/campaigns?benchmark_id=${baseline.benchmark_id}`)).body.campaigns;
    expect(history.map(({ mode, revision, is_baseline }) => ({ mode, revision, is_baseline }))).toEqual([
      { mode: 'regression', revision: 'v2', is_baseline: false },
      { mode: 'written', revision: 'v1', is_baseline: true },
    ]);
  });

  it('leaves out the extra trials once it is stopped, and its evidence still has no gap', async () => {
    const toy = newToy(fleet);
    const baseline = await frozen(toy.probe());
    const holder = newToy(fleet);
    const lock = await startRun(fleet, holder.killed({ during: { for: '4m', every: '100ms' } }));
    await until(() => holder.has('down'));

    const started = await regress(baseline);
    const { body } = await fleet.api(`/api/campaigns/${started.body.id}/stop`, { body: {} });
    await fleet.api(`/api/campaigns/${lock.body.id}/stop`, { body: {} });

    expect(body.trials).toEqual({ planned: 5, passed: 0, failed: 0, invalid: 0, not_run: 5 });
    expect((await evidenceOf(fleet, body.id))[0].plan.trials).toHaveLength(30);
    expect((await compare(baseline.baseline_run_id, body.run_id)).body).toMatchObject({
      status: 'invalid',
      reasons: [expect.stringContaining('stopped')],
    });
  });

  it('takes the revision that a step prints over the one that was named', async () => {
    const toy = newToy(fleet);
    const scenario = toy.probe({ setup: [{ ...toy.step('say', 'build-7'), capture: 'revision' }] });

    expect((await runToEnd(fleet, scenario, { revision: 'guess' })).campaign.revision).toBe('build-7');
  });

  it('is refused for a baseline of another benchmark or subject, one that is not frozen, and without execute', async () => {
    const [baseline, other] = [
      await frozen(newToy(fleet).probe(), { trials: 1 }),
      await frozen(newToy(fleet).probe(), { trials: 1 }),
    ];
    const { campaign } = await runToEnd(fleet, newToy(fleet).probe());
    const refusals = [
      await regress({ ...baseline, baseline_run_id: other.baseline_run_id }),
      await regress({ ...baseline, baseline_run_id: campaign.run_id }),
      await regress(baseline, { agent: 'db-1' }),
      await regress(baseline, { subject: 'other' }),
      await regress(baseline, { execute: false }),
      await regress(baseline, { target: { runtime: 'mine' } }),
    ];

    expect(refusals.map(({ status, body }) => `${status} ${body.error.message}`)).toEqual(
      [
        /another benchmark/,
        /not frozen/,
        /"web-1".*"db-1".*--vary subject/,
        /"other"/,
        /execute: true/,
        /no AI agent/,
      ].map((pattern) => expect.stringMatching(new RegExp(`^400 .*${pattern.source}`))),
    );
    const varied = await endOf(fleet, await regress(baseline, { agent: 'db-1', vary: ['subject'], trials: 1 }));
    const ids = [baseline.baseline_run_id, varied.campaign.run_id];
    expect((await compare(...ids)).body.status).toBe('incomparable');
    expect((await compare(...ids, { vary: ['subject'] })).body.status).toBe('comparable');
  });
});

it('shows a benchmark only within scope, and lets no reader freeze or run faults', async () => {
  const baseline = await frozen(newToy(fleet).killed(), { trials: 1 });
  const { token: outsider } = await fleet.issue({ agents: ['db-1'] });
  const { token: reader } = await fleet.issue({ role: 'read-only' });
  const listed = async (token) => (await fleet.api('/api/benchmarks', { token })).body.benchmarks.map(({ id }) => id);

  expect(await listed(reader)).toContain(baseline.benchmark_id);
  expect(await listed(outsider)).not.toContain(baseline.benchmark_id);
  const answers = [
    await fleet.api(`/api/benchmarks/${baseline.benchmark_id}`, { token: outsider }),
    await freeze({ run_id: baseline.baseline_run_id }, outsider),
    await regress(baseline, { agent: 'db-1', vary: ['subject'] }, outsider),
    await compare(baseline.baseline_run_id, baseline.baseline_run_id, {}, outsider),
    await freeze({ run_id: baseline.baseline_run_id }, reader),
    await regress(baseline, {}, reader),
  ];
  expect(answers.map(({ status }) => status)).toEqual([404, 404, 404, 404, 403, 403]);
});

it('concludes nothing from a baseline whose stored evidence was changed', async () => {
  const scenario = newToy(fleet).probe();
  const baseline = await frozen(scenario, { trials: 1 });
  const { campaign } = await runToEnd(fleet, scenario);
  await inStore(
    fleet,
    `update evidence set record_json = replace(record_json, 'PONG', 'PANG')
     where campaign_id = (select id from campaigns where run_id = ?)`,
    baseline.baseline_run_id,
  );

  expect((await compare(baseline.baseline_run_id, campaign.run_id)).body).toMatchObject({
    status: 'invalid',
    scenarios: [],
  });
  expect((await regress(baseline)).body.error.code).toBe('EVIDENCE_INVALID');
  expect((await freeze({ run_id: baseline.baseline_run_id })).body.error.code).toBe('EVIDENCE_INVALID');
});
