import { join } from 'node:path';
import { sha256 } from '@myrmex/audit/node';
import { canonicalJson } from '@myrmex/protocol';
import { beforeAll, describe, expect, it } from 'vitest';
import { shareFleet } from '../support/fleet.ts';
import { until } from '../support/processes.ts';
import { inStore } from '../support/store.ts';
import { newToy, runToEnd, toyEntries } from '../support/toy-service.ts';
import { huntable, huntingOn } from './hunting.ts';

const fleet = shareFleet({ allowed_commands: toyEntries, gateway: { require_approval_tiers: [] } });
const hunting = huntingOn(fleet);

describe('a hunt of a service that loses data when it is killed', () => {
  const hunt = {};
  beforeAll(async () => {
    // A single trial makes more calls than this.
    await fleet.gateway.reload({ rate_limit_per_minute: 3 });
    const { token } = await fleet.issue();
    const { id } = await hunting.start(huntable(newToy(fleet)), { token });
    Object.assign(hunt, { id }, await hunting.ended(id));
    await fleet.gateway.reload({ rate_limit_per_minute: 0 });
  });

  it('finds and confirms that, whatever the rate limit', () => {
    expect(hunt.campaign).toMatchObject({ mode: 'hunt', state: 'finished', error: null, trials: { invalid: 0 } });
    expect(hunt.report).toMatchObject({
      conclusion: 'findings',
      ending: 'exhausted',
      trying: [],
      findings: [{ faults: [expect.stringContaining('kill')], is_settled: true, reproduced: { failed: 4, of: 4 } }],
    });
  });

  it('gives a scenario that fails as an ordinary run', async () => {
    expect((await runToEnd(fleet, hunt.report.findings[0].scenario)).trial.verdict).toBe('failed');
  });

  it('keeps its runs out of lists and metrics, and each verifies as any run does', async () => {
    const runs = await hunting.runsOf(hunt.id);
    const listed = (await fleet.api('/api/campaigns')).body.campaigns.map(({ id }) => id);
    expect(runs).toHaveLength(hunt.campaign.trials.planned);
    expect(listed).toContain(hunt.id);
    expect(runs.filter(({ id }) => listed.includes(id))).toEqual([]);
    expect((await fleet.api('/metrics')).text).not.toContain(`${hunt.report.bounds.scenario}-1"`);

    const [{ campaign_id }] = hunt.report.findings[0].evidence;
    const bundle = join(fleet.dir, 'found.bundle');
    expect(await hunting.campaign(campaign_id)).toMatchObject({
      parent_id: hunt.id,
      trials: { planned: 1, failed: 1 },
    });
    expect(await fleet.cli(['campaign', 'verify', campaign_id])).toMatchObject({ code: 0 });
    expect(await fleet.cli(['campaign', 'export', campaign_id, '--out', bundle])).toMatchObject({ code: 0 });
  });

  it('logs its bounds as it starts, and a digest of its attempts as it ends', async () => {
    const own = (event) => fleet.gateway.entries(event).filter(({ campaign_id }) => campaign_id === hunt.id);
    const { space, attempts } = await hunting.campaign(hunt.id, '/attempts');
    const space_sha256 = sha256(canonicalJson(space));
    const attempts_sha256 = sha256(attempts.map((attempt) => `${canonicalJson(attempt)}\n`).join(''));
    expect(own('hunt.started')).toMatchObject([{ caller: 'tester', bounds: hunt.report.bounds, space_sha256 }]);
    expect(own('hunt.ended')).toMatchObject([
      { state: 'finished', reason: 'exhausted', attempts: hunt.campaign.trials.planned, attempts_sha256 },
    ]);
  });

  it('verifies as a whole, and no longer once an attempt or the evidence of a run is changed', async () => {
    const verify = () => fleet.cli(['campaign', 'verify', hunt.id]);
    expect(await verify()).toMatchObject({ code: 0, stdout: expect.stringContaining('HUNT VERIFICATION PASSED') });

    const [{ campaign_id }] = hunt.report.findings[0].evidence;
    const swap = (table, column, id, from, to) =>
      inStore(fleet, `UPDATE ${table} SET ${column} = replace(${column}, ?, ?) WHERE campaign_id = ?`, from, to, id);
    await swap('evidence', 'record_json', campaign_id, '"exit_code":0', '"exit_code":7');
    expect(await verify()).toMatchObject({ code: 1, stdout: expect.stringContaining(`${campaign_id}: `) });
    await swap('hunt_attempts', 'attempt_json', hunt.id, '"failed"', '"passed"');
    expect(await verify()).toMatchObject({ code: 1, stdout: expect.stringContaining('attempts_sha256') });
  });

  it('cannot be resumed, and is no run itself', async () => {
    expect((await hunting.post(hunt.id, 'resume')).status).toBe(409);
    const exported = await fleet.cli(['campaign', 'export', hunt.id, '--out', join(fleet.dir, 'hunt.bundle')]);
    expect(exported.stderr).toMatch(/is a hunt.*campaign list --parent/);
  });
});

it('stops when the service does not come back, and goes on with a control once it is resumed', async () => {
  const toy = newToy(fleet, 'durable');
  const kill = toy.killed({ during: { for: '100ms' }, recover: { steps: [toy.step('restart')], within: '200ms' } });
  toy.set('idle-restart');
  const { id } = await hunting.start(kill);
  const stopped = await hunting.ended(id);
  expect(stopped.campaign).toMatchObject({
    state: 'stopped',
    error: { message: expect.stringContaining('come back') },
  });
  expect(stopped.report).toMatchObject({ ending: 'not_recovered', findings: [{ harm: 'no_recovery' }] });
  expect(toy.history().filter((verb) => verb === 'kill')).toHaveLength(1);

  toy.unset('idle-restart');
  toy.unset('down');
  const known = toy.history().length;
  expect((await hunting.post(id, 'resume')).body).toMatchObject({ ended_at: null, error: null });
  const resumed = await hunting.ended(id);
  expect(resumed.campaign.state).toBe('finished');
  expect(resumed.report.spent_ms).toBeGreaterThan(stopped.report.spent_ms);
  const runs = await hunting.runsOf(id);
  const first = await hunting.campaign(runs[stopped.campaign.trials.planned].id, '/report');
  expect(first.scenarios).toMatchObject([{ condition: 'control', passed: 1 }]);
  expect(toy.history().slice(known)).toContain('kill');
});

it('stops, and asks for attention, when the service is found down before a fault', async () => {
  const toy = newToy(fleet, 'durable');
  const { id } = await hunting.start(toy.frozen({ during: { for: '100ms' }, teardown: [toy.step('touch', 'down')] }));
  expect(await hunting.ended(id)).toMatchObject({
    campaign: { state: 'stopped' },
    report: { ending: 'not_recovered', needs_attention: expect.arrayContaining([expect.stringContaining('steady')]) },
  });
  expect(toy.history()).not.toContain('freeze');
});

it('goes on to its end with more attempts than one answer holds, or than the search is quick with', async () => {
  const toy = newToy(fleet, 'durable');
  const { id } = await hunting.start(toy.frozen({ during: { for: '100ms' } }));
  await hunting.ended(id);
  const { attempts } = await hunting.campaign(id, '/attempts');
  const numbers = Array.from({ length: 350 - attempts.length }, (_, index) => attempts.length + 1 + index);
  const rows = numbers.map(() => "(?, ?, 'passed', ?)").join();
  const values = numbers.flatMap((number) => [id, number, canonicalJson({ ...attempts[0], number })]);
  await inStore(fleet, `INSERT INTO hunt_attempts (campaign_id, n, verdict, attempt_json) VALUES ${rows}`, ...values);
  await inStore(fleet, "UPDATE campaigns SET state = 'stopped' WHERE id = ?", id);
  expect((await hunting.post(id, 'resume')).status).toBe(200);
  const { campaign, report } = await hunting.ended(id);
  expect(campaign).toMatchObject({ state: 'finished', error: null, trials: { passed: 351 } });
  expect(report).toMatchObject({ ending: 'exhausted', conclusion: 'none' });
});

it('cuts a trial short at the end of its budget, and has the host recover', async () => {
  const toy = newToy(fleet);
  const [freeze] = toy.frozen().faults;
  const { id } = await hunting.start(toy.frozen({ faults: [{ ...freeze, for: '4m' }] }), { budget: '12s' });
  const { campaign, report } = await hunting.ended(id);

  expect(campaign).toMatchObject({ state: 'finished', error: null });
  expect(report).toMatchObject({ ending: 'budget', conclusion: 'nothing_learned' });
  expect((await hunting.runsOf(id)).at(-1).error.message).toBe("its hunt's time was up");
  expect(toy.history()).toContain('thaw');
  expect(toy.has('frozen')).toBe(false);
  expect(await hunting.leases()).toEqual([]);
});

it('stops at a halt, with its fault undone', async () => {
  const toy = newToy(fleet);
  const [freeze] = toy.frozen().faults;
  const { id } = await hunting.start(toy.frozen({ faults: [{ ...freeze, for: '4m' }] }));
  await until(() => toy.has('frozen'));
  expect((await hunting.report(id)).trying).toEqual([expect.stringMatching(/^search: .*freeze/)]);

  await fleet.api('/api/halt', { body: {} });
  expect(await hunting.campaign(id)).toMatchObject({ state: 'stopped', error: { code: 'HALTED' } });
  expect(toy.has('frozen')).toBe(false);
  expect((await hunting.post(id, 'resume')).body.error.code).toBe('HALTED');
  await fleet.api('/api/halt/clear', { body: {} });
});

it('stops when an undo fails, which alerts', async () => {
  const toy = newToy(fleet, 'broken-thaw');
  const { id } = await hunting.start(toy.frozen({ during: { for: '100ms' } }));

  expect((await hunting.ended(id)).campaign).toMatchObject({ state: 'stopped', error: { code: 'UNDO_FAILED' } });
  expect(toy.history().filter((verb) => verb === 'freeze')).toHaveLength(1);
  await until(async () => (await fleet.api('/api/alerts')).body.alerts.some(({ kind }) => kind === 'undo_failed'));
});
