import { describe, expect, it } from 'vitest';
import { shareFleet } from '../support/fleet.ts';
import { until } from '../support/processes.ts';
import { endOf, newToy, runToEnd, startRun, toyEntries, variable } from '../support/toy-service.ts';

const fleet = shareFleet({ allowed_commands: toyEntries });
const SEQ = variable('seq');

const trialOf = async (scenario) => (await runToEnd(fleet, scenario)).trial;
const verdict = (name, reason) => ({ verdict: name, reasons: expect.arrayContaining([expect.stringMatching(reason)]) });
const distinct = (history) => history.filter((verb, index) => verb !== history[index - 1]);
const writes = (toy) => ({
  load: { ...toy.step('put', SEQ), every: '30ms', ack: [{ stdout_contains: 'OK' }] },
  verify: [{ ...toy.step('get', SEQ), for_each: 'acked', expect: [{ stdout_equals: SEQ }] }],
});

/** Sampling begins before the fault is proved, so a sample does not show that it has landed. */
function untilLanded({ body: { id } }) {
  const records = async () => (await fleet.api(`/api/campaigns/${id}/evidence`)).body.records;
  return until(async () => (await records()).some(({ phase }) => phase === 'landed'));
}

describe('a trial passes', () => {
  it('after every stage in order, and leaves no lease', async () => {
    const toy = newToy(fleet);
    const trial = await trialOf(
      toy.killed({
        setup: [toy.step('touch', 'variant')],
        before: [{ ...toy.step('say', 'hello'), capture: 'word' }],
        during: { for: '400ms', every: '100ms' },
        verify: [{ ...toy.step('say', variable('word')), expect: [{ stdout_equals: 'hello' }] }],
        teardown: [toy.step('remove', 'variant')],
      }),
    );

    expect(trial).toMatchObject({ verdict: 'passed', reasons: [], needs_attention: [], metrics: { availability: 0 } });
    expect(trial.metrics.recovery_ms).toBeGreaterThan(0);
    // Samples go on while the fault is injected and lands.
    expect(distinct(toy.history()).join(' ')).toMatch(
      /^touch restart ping say status ping kill (ping )?status ping status restart ping say remove$/,
    );
    expect((await fleet.api('/api/leases')).body.leases).toEqual([]);
    const injected = fleet.agent.entries('call.started').findLast(({ argv }) => argv?.[1] === 'kill');
    expect(injected.on_abort).toEqual([toy.step('restart').argv, toy.step('remove', 'variant').argv]);
    expect(injected.context).toMatchObject({ trial: trial.trial_id, step: 'inject:faults[0]' });
  });

  it('where the undo alone brings the service back', async () => {
    const toy = newToy(fleet);
    expect(await trialOf(toy.frozen({ during: { for: '200ms' } }))).toMatchObject({ verdict: 'passed' });
    expect(distinct(toy.history()).slice(-2)).toEqual(['thaw', 'ping']);
  });

  it('where every acknowledged write is still there', async () => {
    const toy = newToy(fleet, 'durable');
    const trial = await trialOf(toy.killed({ ...writes(toy), load: { ...writes(toy).load, min_acks: 25 } }));
    expect(
      toy
        .history()
        .slice(0, toy.history().indexOf('kill'))
        .filter((verb) => verb === 'put').length,
    ).toBeGreaterThanOrEqual(25);
    expect(trial).toMatchObject({ verdict: 'passed', metrics: { lost: 0 } });
    expect(toy.history().filter((verb) => verb === 'get')).toHaveLength(trial.metrics.acked);
  });

  it('where the service heals by itself, without the steps', async () => {
    const toy = newToy(fleet);
    const started = await startRun(fleet, toy.killed({ recover: { steps: [toy.step('restart')], self_heals: true } }));
    await untilLanded(started);
    await until(() => toy.history().at(-1) === 'ping');
    toy.unset('down');

    expect((await endOf(fleet, started)).trial.verdict).toBe('passed');
    expect(toy.history().filter((verb) => verb === 'restart')).toHaveLength(1);
  });
});

describe('a trial fails', () => {
  it('and names the acknowledged writes that were lost', async () => {
    const toy = newToy(fleet);
    expect(await trialOf(toy.killed(writes(toy)))).toMatchObject(
      verdict('failed', /^\d+ of \d+ acknowledged writes were lost \(seq 1-\d+\)\. The first: .{50,300}$/),
    );
  });

  it('where the service does not heal, which the safety net then mends', async () => {
    const toy = newToy(fleet);
    const trial = await trialOf(
      toy.killed({ recover: { steps: [toy.step('restart')], within: '300ms', self_heals: true } }),
    );
    expect(trial).toMatchObject({ ...verdict('failed', /did not heal by itself within 0.3 s/), needs_attention: [] });
    expect(toy.has('down')).toBe(false);
  });

  it('loudly, where the service stays down', async () => {
    const toy = newToy(fleet);
    const trial = await trialOf(toy.killed({ before: [toy.step('touch', 'broken-restart')] }));
    expect(trial).toMatchObject(verdict('failed', /recovery failed.*restart is broken/));
    expect(trial.needs_attention).toEqual([expect.stringContaining('left unsteady')]);
  });

  it('where too few samples pass, or they are too slow', async () => {
    const trial = await trialOf(newToy(fleet).frozen({ during: { for: '300ms', min_pass_rate: 0.5, p95_ms: 0.001 } }));
    expect(trial).toMatchObject({
      verdict: 'failed',
      reasons: [expect.stringMatching(/^0% of the samples/), expect.stringMatching(/95th/)],
    });
  });

  it('where a plain probe breaks or hangs', async () => {
    expect(await trialOf(newToy(fleet, 'down').probe())).toMatchObject(verdict('failed', /expected exit code 0/));
    const toy = newToy(fleet);
    expect(await trialOf(toy.probe({ steady: [toy.step('hang')] }))).toMatchObject(verdict('failed', /timed out/));
  });
});

describe('a trial is invalid, and injects nothing', () => {
  it.each([
    ['the restart path is broken', ['broken-restart'], () => ({}), /rehearsal of recovery failed.*restart is broken/],
    ['setup fails', ['broken-touch'], (toy) => ({ setup: [toy.step('touch', 'x')] }), /setup failed/],
    ['there is no steady state', ['frozen'], () => ({ recover: undefined, faults: undefined }), undefined],
    ['the load is never acknowledged', ['idle-put'], writes, /never acknowledged/],
    [
      'the proof holds without the fault',
      [],
      (toy) => ({ faults: [{ ...toy.step('kill'), landed: toy.step('say', 'x') }] }),
      /holds before the fault/,
    ],
    [
      'a step is not on the allowlist',
      [],
      () => ({ verify: [{ argv: ['uptime', '-p'] }] }),
      /refuses verify\[0\].*\{"name":"uptime","forms":\[\{"args":\["-p"\]/,
    ],
    [
      'output that would decide was cut',
      [],
      (toy) => ({ before: [{ ...toy.step('flood'), expect: [{ stdout_not_contains: 'error' }] }] }),
      /too long/,
    ],
  ])('where %s', async (_what, flags, changes, reason) => {
    const toy = newToy(fleet, ...flags);
    const scenario = reason ? toy.killed(changes(toy)) : toy.frozen();

    expect(await trialOf(scenario)).toMatchObject(verdict('invalid', reason ?? /no steady state at first.*ping/));
    expect(toy.history().filter((verb) => verb === 'kill' || verb === 'freeze')).toEqual([]);
  });
});

describe('a trial is invalid, and the service is brought back', () => {
  it.each([
    ['does nothing', 'idle-kill', /never landed/],
    ['fails', 'broken-kill', /could not be injected/],
  ])('where the fault %s', async (_what, flag, reason) => {
    const toy = newToy(fleet, flag);
    const trial = await trialOf(
      toy.killed({ setup: [toy.step('touch', 'variant')], teardown: [toy.step('remove', 'variant')] }),
    );
    expect(trial).toMatchObject({ verdict: 'invalid', reasons: [expect.stringMatching(reason)], needs_attention: [] });
    expect(toy.has('variant')).toBe(false);
  });

  it('where the fault wears off early', async () => {
    const toy = newToy(fleet);
    const started = await startRun(fleet, toy.frozen({ during: { for: '2s', min_pass_rate: 0.01 } }));
    await untilLanded(started);
    toy.unset('frozen');
    expect((await endOf(fleet, started)).trial).toMatchObject(verdict('invalid', /ended early/));
  });

  it("where the host's own recovery could pass for the service's", async () => {
    const toy = newToy(fleet);
    const started = await startRun(
      fleet,
      toy.killed({ during: { for: '2s' }, recover: { steps: [toy.step('restart')], self_heals: true } }),
    );
    await untilLanded(started);
    await until(() => toy.history().at(-1) === 'ping');
    const { lease_id } = (await fleet.api('/api/leases')).body.leases.find(({ argv }) => argv);
    await fleet.api('/api/leases/release', { body: { lease_id, how: 'abort' } });

    expect((await endOf(fleet, started)).trial).toMatchObject(verdict('invalid', /ended early: aborted/));
  });
});

describe('a scenario is refused', () => {
  it.each([
    ['without checks', (toy) => toy.probe({ steady: [] }), /at least one probe/],
    ['with a fault without landed', (toy) => toy.killed({ faults: [toy.step('kill')] }), /landed/],
    ['with neither undo nor recovery', (toy) => toy.killed({ recover: { within: '5s' } }), /neither undo nor recovery/],
    [
      'with an unknown variable',
      (toy) => toy.probe({ steady: [toy.step('say', variable('typo'))] }),
      /steady\[0\]\.argv\[3\].*has no value/,
    ],
  ])('%s', async (_what, scenarioFor, cause) => {
    const toy = newToy(fleet);
    expect(await startRun(fleet, scenarioFor(toy))).toMatchObject({
      status: 400,
      body: { error: { message: expect.stringMatching(cause) } },
    });
    expect(toy.history()).toEqual([]);
  });
});

describe('an undo that fails', () => {
  it('stops the run, raises an alarm, and bars further trials until it has worked', async () => {
    const toy = newToy(fleet, 'broken-thaw');
    const { campaign, report } = await runToEnd(fleet, toy.frozen(), { trials: 2 });

    expect(campaign).toMatchObject({
      state: 'stopped',
      error: { code: 'UNDO_FAILED' },
      trials: { invalid: 1, not_run: 1 },
    });
    expect(report.scenarios[0].trials[0].needs_attention[0]).toMatch(/^UNDO FAILED/);
    expect((await fleet.api('/api/status')).body).toMatchObject({
      leases: { failed: 1 },
      alarms: [{ kind: 'undo_failed' }],
    });
    expect(await trialOf(newToy(fleet).killed())).toMatchObject(verdict('invalid', /lease whose undo failed/));

    toy.unset('broken-thaw');
    await until(async () => (await fleet.api('/api/leases')).body.leases.length === 0);
    expect(toy.has('frozen')).toBe(false);
    expect((await trialOf(newToy(fleet).killed())).verdict).toBe('passed');
  });
});
