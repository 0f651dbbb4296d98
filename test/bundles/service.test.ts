import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { shareFleet } from '../support/fleet.ts';
import { bin, must, run, until } from '../support/processes.ts';
import { endOf, newToy, runToEnd, startRun, toyEntries } from '../support/toy-service.ts';
import { describeEdits } from './edits.ts';
import { keyIn, linesOf, redoHashes, signer, textOf, verify } from './forgery.ts';

const at = (name) => join(fleet.dir, name);
const offline = (...args) => run(bin('myrmex', 'campaign', 'verify', ...args));
let runId = '';

async function exported(name, scenarios) {
  const { campaign } = await runToEnd(fleet, scenarios);
  await must(bin('myrmex', 'campaign', 'export', campaign.id, '--out', at(name)), { env: fleet.env });
  return campaign.run_id;
}

const fleet = shareFleet({ allowed_commands: toyEntries }, async () => {
  const scenarios = [newToy(fleet).killed(), newToy(fleet, 'down').probe()];
  runId = await exported('one.bundle', scenarios);
  await exported('other.bundle', scenarios);
});

describe('myrmex campaign verify', () => {
  it('needs no gateway, and gives the results of a run that has a failed trial', async () => {
    const { code, stdout } = await offline(at('one.bundle'), '--gateway-key', fleet.gateway.keyPath, '-o', 'json');
    const scenarios = [
      { passed: 1, failed: 0 },
      { passed: 0, failed: 1, reasons: [expect.stringContaining('steady')] },
    ];
    expect(JSON.parse(stdout)).toMatchObject({
      outcome: 'verified',
      runs: [{ run_id: runId, state: 'finished', scenarios }],
    });
    expect(code).toBe(0);
  });

  it('exits 1 on an edit or a wrong key, 2 without a key or a bundle, and 4 on a newer format', async () => {
    const text = readFileSync(at('one.bundle'), 'utf8');
    writeFileSync(at('edited'), text.replace('"verdict":"failed"', '"verdict":"passed"'));
    writeFileSync(at('newer'), text.replace('"version":1', '"version":3'));
    const key = ['--gateway-key', fleet.gateway.keyPath];
    const results = await Promise.all([
      offline(at('edited'), ...key),
      offline(at('one.bundle'), '--gateway-key', fleet.agent.keyPath),
      offline(at('one.bundle')),
      offline(fleet.gateway.logPath, ...key),
      offline(at('absent'), ...key),
      offline(at('newer'), ...key),
    ]);

    expect(results.map(({ code, stdout, stderr }) => ({ code, output: stdout + stderr }))).toEqual([
      {
        code: 1,
        output: expect.stringMatching(
          /sealed as passed, and its evidence gives failed\n.*\n\nKey: .*\nResult: BUNDLE VERIFICATION FAILED\n$/,
        ),
      },
      { code: 1, output: expect.stringContaining('nothing leads there from the key given') },
      { code: 2, output: expect.stringContaining('pass --gateway-key') },
      { code: 2, output: expect.stringContaining('is not a bundle') },
      { code: 2, output: expect.stringContaining('no such file') },
      { code: 4, output: expect.stringContaining('bundle version 3 is newer') },
    ]);
  });

  it('checks a run on the gateway by its id, and says whose word it takes for the key', async () => {
    expect(await fleet.cli(['campaign', 'verify', runId])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`Run ${runId}: finished`),
      stderr: expect.stringContaining("The gateway's word is taken"),
    });
  });
});

describeEdits(() => ({ fleet, path: at('one.bundle'), otherPath: at('other.bundle') }));

describe('myrmex campaign export', () => {
  const problemsOf = async (name, key = keyIn(fleet.gateway.keyPath)) =>
    (await verify(readFileSync(at(name)), key)).problems;

  it('refuses a run that is open or out of scope, and exports one that was stopped', async () => {
    const toy = newToy(fleet);
    const { body } = await startRun(fleet, toy.frozen({ during: { for: '4m', every: '100ms' } }), { trials: 2 });
    await until(() => toy.has('frozen'));
    const { token } = await fleet.issue({ agents: ['db-1'] });
    expect((await fleet.api(`/api/campaigns/${body.id}/bundle`)).body.error.message).toContain('once it has ended');
    expect((await fleet.api(`/api/campaigns/${runId}/bundle`, { token })).status).toBe(404);

    await fleet.api(`/api/campaigns/${body.id}/stop`, { body: {} });
    await fleet.cli(['campaign', 'export', body.id, '--out', at('stopped.bundle')]);
    expect(await verify(linesOf(at('stopped.bundle')), keyIn(fleet.gateway.keyPath))).toMatchObject({
      problems: [],
      runs: [{ state: 'stopped', results: [{ verdict: 'invalid' }, { verdict: 'invalid' }] }],
    });
  });

  it('writes a run of several pages, with output that was cut, a timeout and a refusal', async () => {
    const toy = newToy(fleet);
    const floods = toy.probe({ id: 'floods', steady: Array(6).fill(toy.step('flood')) });
    const others = ['hang', 'forbidden'].map((verb) => toy.probe({ id: verb, steady: [toy.step(verb)] }));
    await exported('large.bundle', [floods, ...others]);
    expect(textOf(linesOf(at('large.bundle'))).length).toBeGreaterThan(6_000_000);
    expect(await problemsOf('large.bundle')).toEqual([]);
  });

  it('holds a regression run to exactly the extra trials that were due', async () => {
    const toy = newToy(fleet);
    const { campaign } = await runToEnd(fleet, toy.probe(), { trials: 5 });
    const { benchmark_id, baseline_run_id } = (await fleet.api('/api/benchmarks', { body: { run_id: campaign.id } }))
      .body;
    toy.set('down');
    const body = { mode: 'regression', benchmark_id, baseline_run_id, execute: true };
    const { id } = (await endOf(fleet, await fleet.api('/api/campaigns', { body }))).campaign;
    const lines = (await fleet.api(`/api/campaigns/${id}/bundle`)).body.lines.map(JSON.parse);
    const { resign } = signer(join(fleet.gateway.dir, 'host_key'));
    const resealed = async (edited) =>
      (await verify(redoHashes(structuredClone(edited), resign), keyIn(fleet.gateway.keyPath))).problems.join();

    const last = lines.findLast(({ type }) => type === 'trial_ended');
    const unneeded = lines.find(({ plan }) => plan).plan.trials.at(-1).id;
    const padded = lines.toSpliced(lines.indexOf(last), 0, { ...last, trial_id: unneeded });
    expect(await resealed(lines)).toBe('');
    expect(await resealed(lines.filter(({ trial_id }) => trial_id !== last.trial_id))).toContain(
      `${last.trial_id}: it is missing`,
    );
    expect(await resealed(padded)).toContain(`${unneeded}: the stopping rule did not call for it`);
  });

  it("verifies across a crash and rotations of both keys, under the gateway's old key and its new one", async () => {
    const oldKey = keyIn(fleet.gateway.keyPath);
    const toy = newToy(fleet);
    const crashed = await startRun(fleet, toy.frozen({ during: { for: '4m', every: '100ms' } }));
    await until(() => toy.has('frozen'));
    await fleet.gateway.stop('SIGKILL');
    await fleet.agent.stop();
    await Promise.all([fleet.agent, fleet.gateway].map((daemon) => must(daemon.argv('rotate-key'))));
    await fleet.gateway.start();
    await fleet.agent.start();
    await exported('after.bundle', newToy(fleet).frozen());
    await fleet.cli(['campaign', 'export', crashed.body.id, '--out', at('crashed.bundle')]);

    expect(keyIn(fleet.gateway.keyPath)).not.toBe(oldKey);
    for (const name of ['crashed.bundle', 'after.bundle'])
      expect({ withCurrentKey: await problemsOf(name), withOldKey: await problemsOf(name, oldKey) }).toEqual({
        withCurrentKey: [],
        withOldKey: [],
      });
  });
});
