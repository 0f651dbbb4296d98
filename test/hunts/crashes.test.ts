import { expect, it, vi } from 'vitest';
import { shareFleet } from '../support/fleet.ts';
import { until } from '../support/processes.ts';
import { inStore } from '../support/store.ts';
import { newToy, toyEntries } from '../support/toy-service.ts';
import { huntable, huntingOn } from './hunting.ts';

vi.setConfig({ testTimeout: 300_000 });

const ci = {};
const fleet = shareFleet(
  { allowed_commands: toyEntries, gateway: { require_approval_tiers: ['chaos'] } },
  async ({ issue }) => Object.assign(ci, { token: (await issue({ name: 'ci' })).token }),
);
const hunting = huntingOn(fleet);

const KILLS = {
  async gateway() {
    await fleet.gateway.stop('SIGKILL');
    await fleet.gateway.start();
  },
  orchestrator() {
    const started = [...fleet.gateway.process.stderr.matchAll(/"pid":(\d+),"msg":"started an orchestrator"/g)];
    process.kill(Number(started.at(-1)[1]), 'SIGKILL');
  },
  async agent() {
    await fleet.agent.stop('SIGKILL');
    await fleet.agent.start();
  },
};

const isQuiet = async () => (await fleet.stateOf('web-1')) === 'online' && (await hunting.leases()).length === 0;
const gist = ({ findings }) =>
  findings.map(({ harm, faults, is_settled }) => [harm, faults.map((text) => text.split(' ')[1]), is_settled]);

/** A second fault follows a freeze, so the toy is frozen again after the kill alone has been found. */
async function startApproved(toy) {
  const scenario = huntable(toy);
  const [freeze, kill] = scenario.faults;
  const faults = [
    { ...freeze, for: '3s' },
    { ...kill, at: '4s' },
  ];
  const { id, approval_id } = await hunting.start({ ...scenario, faults }, { ...ci, max_faults: 2, max_trials: 3 });
  await hunting.decide(approval_id, 'approve');
  return id;
}

async function resumeApproved(id) {
  const { body } = await hunting.post(id, 'resume', ci.token);
  expect(body).toMatchObject({ state: 'pending_approval' });
  await hunting.decide(body.approval_id, 'approve');
}

const FOUND = [['wrong_effect', ['kill'], true]];

it('has one finding when nothing is killed', async () => {
  expect(gist((await hunting.ended(await startApproved(newToy(fleet)))).report)).toEqual(FOUND);
});

it.each([
  ['gateway', 'interrupted'],
  ['orchestrator', 'interrupted'],
  ['agent', 'finished'],
])('strands no fault and loses no finding when the %s is killed under a fault', async (victim, state) => {
  const toy = newToy(fleet);
  const id = await startApproved(toy);
  const [found] = await until(async () => {
    const { findings } = await hunting.report(id);
    return findings.length > 0 && findings;
  });
  await until(() => !toy.has('frozen'));
  await until(() => toy.has('frozen'));

  await KILLS[victim]();

  const cut = await hunting.ended(id);
  await until(isQuiet);
  expect([toy.has('frozen'), toy.has('down')]).toEqual([false, false]);
  expect(cut.campaign).toMatchObject({ state, trials: { invalid: 1 } });
  expect(cut.report.findings).toMatchObject([{ id: found.id, found_after: found.found_after }]);
  if (state === 'interrupted') await resumeApproved(id);

  const { campaign, report } = await hunting.ended(id);
  const { attempts } = await hunting.campaign(id, '/attempts');
  const cutAt = attempts.findIndex(({ outcome }) => outcome.verdict === 'invalid');
  expect({ state: campaign.state, found: gist(report) }).toEqual({ state: 'finished', found: FOUND });
  expect(attempts[cutAt + 1]).toMatchObject({ purpose: 'control', outcome: { verdict: 'passed' } });
  expect(await fleet.cli(['campaign', 'verify', attempts[cutAt].campaign_id])).toMatchObject({ code: 0 });
  expect(await hunting.leases()).toEqual([]);
});

it('works a finding out again if the gateway died between sealing its run and storing it', async () => {
  const toy = newToy(fleet);
  const id = await startApproved(toy);
  await until(async () => (await hunting.report(id)).findings.length > 0);
  await hunting.post(id, 'stop');
  const before = await hunting.campaign(id, '/attempts');
  await fleet.gateway.stop('SIGKILL');
  await inStore(fleet, 'delete from hunt_attempts where campaign_id = ? and n = ?', id, before.attempts.length);
  await inStore(fleet, "update campaigns set state = 'running', ended_at = null, error_json = null where id = ?", id);

  await fleet.gateway.start();

  await hunting.ended(id);
  expect(await hunting.campaign(id, '/attempts')).toEqual(before);
});
