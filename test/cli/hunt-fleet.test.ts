import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, vi } from 'vitest';
import { startFleet } from '../support/fleet.ts';
import { needs } from '../support/needs.ts';
import { bin, ROOT, run, scratch, start } from '../support/processes.ts';
import { toyTarget } from './toy-target.ts';

vi.setConfig({ testTimeout: 600_000 });

const TARGET = '--local --trial-config trial_config.json --runtime careless --source agents --reference';

/** A copy of the example agents. `type` runs a command as it was printed. */
function project(context) {
  needs(context, { programs: ['bwrap'] });
  const cwd = scratch();
  cpSync(join(ROOT, 'examples/ai-test-harness'), cwd, { recursive: true });
  return { cwd, type: (line) => run(bin(...line.split(' ')), { cwd }) };
}

const printed = (label, { stdout, stderr }) =>
  new RegExp(`${label}: +(myrmex .*)`).exec(stdout)?.[1] ?? expect.fail(stdout + stderr);

it('stops on Ctrl-C with its findings saved, prints commands that work, and resumes', async (context) => {
  const { cwd, type } = project(context);
  const line = `myrmex hunt scenarios/pay-once.yaml ${TARGET} --seed 1 --max-trials 12 --save found`;
  const running = start(bin(...line.split(' ')), { cwd });
  await expect.poll(() => running.stderr, { timeout: 300_000 }).toMatch(/^Confirmed: An effect was doubled/m);
  const stopped = await running.stop('SIGINT');
  expect(stopped.code, stopped.stdout + stopped.stderr).toBe(1);
  expect(stopped.stderr).toMatch(/^\[\w+\/10m, \d+ trials?, /m);
  expect(stopped.stdout).toMatch(/Harm: +An effect was doubled/);

  const again = await type(printed('To run it', stopped));
  expect(again).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^PASSED .*\(control\).*^FAILED .*\(faulted\)/ms),
  });
  expect(await type(printed('To see it', stopped))).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('pay_invoice'),
  });

  const resumed = await type(printed('To go on', stopped));
  expect(resumed).toMatchObject({ code: 1, stdout: expect.stringMatching(/Campaign: +cmp_\w+, finished, seed 1/) });
  const later = await type(printed('To save', resumed).replace('DIR', 'later'));
  expect(printed('To run it', later)).toMatch(
    /^myrmex run later\/\S+ --local --runtime careless --source DIR --reference$/,
  );
  expect(readFileSync(join(cwd, printed('To run it', later).split(' ')[2]), 'utf8')).toMatch(/It failed \d+ of \d/);
});

it("hunts on an explore campaign's tests, with its runtime and source", async (context) => {
  const { type } = project(context);
  const flags = '--local --runtime careless --source agents --reference --no-workloads --seed scenarios/pay-once.yaml';
  const explored = await type(`myrmex campaign start ${flags} --trial-config trial_config.json`);
  const [line] = /myrmex hunt --from .*/.exec(explored.stdout) ?? expect.fail(explored.stdout + explored.stderr);
  expect(await type(`${line} --test nothing`)).toMatchObject({ code: 2, stderr: expect.stringContaining('pay-once') });

  const bounds = '--test pay-once --faults fail_after_commit --max-faults 1';
  const { code, stdout } = await type(`${line} ${bounds} -o json`);
  expect({ code, ...JSON.parse(stdout) }).toMatchObject({
    code: 1,
    hunts: [{ state: 'finished', bounds: { runtime: 'careless' }, findings: [{ harm: 'doubled_effect' }] }],
    not_hunted: [],
  });
});

it("shows the approver a service hunt's bounds, and finds nothing in a service that comes back", async () => {
  const toy = toyTarget(scratch());
  const fleet = await startFleet({ allowed_commands: toy.entries, gateway: { require_approval_tiers: ['chaos'] } });
  const flags = '--agent web-1 --budget 5m --max-faults 1 --max-trials 1 --no-wait -o json'.split(' ');
  const asked = await fleet.cli(['hunt', toy.faulted('toy'), ...flags]);
  expect(asked.code, asked.stderr).toBe(5);
  const { campaign_id, approval_id } = JSON.parse(asked.stdout);

  const { token } = await fleet.issue({ name: 'bob', role: 'approver' });
  const { stdout } = await fleet.cli(['approval', 'approve', approval_id, '--token', token]);
  expect(stdout).toMatch(
    /Kind: +one hunt.*In one trial: +One fault.*May inject: +web-1 \[.*"break"\] for up to.*Budget: +5 min/s,
  );
  const ended = await fleet.cli(['campaign', 'status', campaign_id, '--wait']);
  expect(ended, ended.stdout).toMatchObject({ code: 0, stdout: expect.stringMatching(/Tried: +1 of /) });
  expect(toy.isDown()).toBe(false);
  expect((await fleet.cli(['campaign', 'list'])).stdout.trim().split('\n')).toHaveLength(2);
  expect((await fleet.cli(['campaign', 'list', '--parent', campaign_id])).stdout).toContain('hunt_run');
});

it('says so, and exits 1, when a fault cannot be undone as the hunt is stopped', async () => {
  const toy = toyTarget(scratch());
  const fleet = await startFleet({ allowed_commands: toy.entries });
  writeFileSync(toy.stuck, '');
  const flags = '--agent web-1 --no-wait -o json'.split(' ');
  const started = await fleet.cli(['hunt', toy.faulted('toy', { for: '20s' }), ...flags]);
  await expect.poll(toy.isDown, { timeout: 120_000 }).toBe(true);
  const stopped = await fleet.cli(['campaign', 'stop', JSON.parse(started.stdout).campaign_id]);
  expect(stopped).toMatchObject({ code: 1, stdout: expect.stringMatching(/NEEDS ATTENTION.*UNDO FAILED/s) });
  const path = `/api/campaigns/${JSON.parse(started.stdout).campaign_id}`;
  expect((await fleet.api(path)).body.error).toMatchObject({
    code: 'UNDO_FAILED',
    message: expect.stringMatching(/stopped the campaign, and an undo/),
  });
  expect((await fleet.api(`${path}/hunt`)).body.needs_attention).toContainEqual(expect.stringMatching(/^UNDO FAILED/));
  rmSync(toy.stuck);
});
