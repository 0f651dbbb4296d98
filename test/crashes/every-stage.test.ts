import { afterAll, describe, expect, it } from 'vitest';
import { shareFleet } from '../support/fleet.ts';
import { IS_LONG } from '../support/long.ts';
import { isAlive, until } from '../support/processes.ts';
import { startRelay } from '../support/relay.ts';
import { startRun } from '../support/toy-service.ts';
import { killTrees } from './kill-tree.ts';
import { leaseFilesOf, STAGES, stagedTarget } from './staged-host.ts';

const SLOWLY = { timeout: IS_LONG ? 240_000 : 60_000, interval: 250 };
const SAMPLE = ['inject', 'during', 'undo'];
const hosts = [];
const network = {};
const struck = {};

// One host for each stage, and named for it, so that one blow falls on all stages.
const fleet = shareFleet({ agent: false, gateway: { heartbeat_seconds: 3 } }, async ({ dir, port, addAgent }) => {
  network.relay = await startRelay(port, (close) => Object.assign(network, { close }));
  const config = { gateway_addr: `http://127.0.0.1:${network.relay.port}`, deadman_seconds: 7 };
  const add = async (stage) => {
    const target = stagedTarget(dir, stage);
    return { stage, ...target, agent: await addAgent(stage, { allowed_commands: target.allowed_commands, config }) };
  };
  hosts.push(...(await Promise.all((IS_LONG ? Object.keys(STAGES) : SAMPLE).map(add))));
});
afterAll(() => network.close?.());

const byStage = async (look, some = hosts) =>
  Object.fromEntries(await Promise.all(some.map(async (host) => [host.stage, await look(host)])));
const everywhere = (value, some = hosts) => Object.fromEntries(some.map(({ stage }) => [stage, value]));
const expectEverywhere = (look, value, some = hosts) =>
  expect.poll(() => byStage(look, some), SLOWLY).toEqual(everywhere(value, some));
const allOnline = () =>
  expect.poll(async () => (await fleet.api('/api/status')).body.agents.online, SLOWLY).toBe(hosts.length);

async function startAll(some = hosts) {
  await allOnline();
  return byStage(async ({ scenario, stage }) => {
    const { body, text } = await startRun(fleet, scenario, { agent: stage });
    expect(body.id, text).toBeDefined();
    return body.id;
  }, some);
}

async function reportsOf(ids) {
  const open = async () =>
    (await fleet.api('/api/campaigns')).body.campaigns.filter(({ ended_at }) => !ended_at).map(({ agents }) => agents);
  await expect.poll(open, SLOWLY).toEqual([]);
  return byStage(async ({ stage }) => {
    const { seal, scenarios } = (await fleet.api(`/api/campaigns/${ids[stage]}/report`)).body;
    return { sealed: JSON.parse(seal).event === 'run.sealed', ...scenarios[0].trials[0] };
  });
}

/** Holds a trial at each stage, deals the blow, and gives the campaigns' ids. */
async function strike(blow) {
  for (const host of hosts) host.closeGate(host.stage);
  const isHeld = (host) => host.parkedPids().some(isAlive) && host.harm().includes('variant');
  // A command is held for 30 s at most, so the trials that have the longest way to go start first.
  const firstLate = hosts.findIndex(({ stage }) => stage === 'undo');
  const ids = await startAll(hosts.slice(firstLate));
  await expectEverywhere(isHeld, true, hosts.slice(firstLate));
  Object.assign(ids, await startAll(hosts.slice(0, firstLate)));
  await expectEverywhere(isHeld, true);
  await blow();
  struck.at = Date.now();
  // An abort kills any other command that is held, but it lets an undo finish.
  hosts.find(({ stage }) => stage === 'undo').openGate();
  return ids;
}

const expectHostsClean = () =>
  expectEverywhere((host) => [...host.harm(), ...leaseFilesOf(host.agent), ...host.parkedPids().filter(isAlive)], []);

async function expectNoVerdictAndNothingLeft(ids) {
  expect(await reportsOf(ids)).toMatchObject(everywhere({ sealed: true, verdict: 'invalid' }));
  await allOnline();
  await expectHostsClean();
  await expect.poll(async () => (await fleet.api('/api/leases')).body.leases, SLOWLY).toEqual([]);
  // A held command was killed by the abort, and not merely by its own time limit. One that was held early, while the
  // other hosts were slow to get to their stages, may reach that limit before any abort is due.
  const isLate = ({ status, time }) => status === 'timeout' && Date.parse(time) > struck.at + 20_000;
  const timeouts = ({ agent }) => agent.entries('call.finished').filter(isLate);
  expect(await byStage(timeouts)).toEqual(everywhere([]));

  // These need the same hosts and the same named locks.
  for (const host of hosts) host.openGate();
  expect(await reportsOf(await startAll())).toMatchObject(everywhere({ verdict: 'passed', reasons: [] }));
}

describe('at every stage of a trial, the host is put right and the trial is invalid', {
  timeout: 3 * SLOWLY.timeout,
}, () => {
  it('when the orchestrator is killed', async () => {
    const said = fleet.gateway.process.stderr.split('\n').findLast((line) => line.includes('started an orchestrator'));
    const ids = await strike(() => process.kill(JSON.parse(said).pid, 'SIGKILL'));
    await expectNoVerdictAndNothingLeft(ids);
  });

  it('when the agent is killed with all its descendants, once it has restarted', async () => {
    const ids = await strike(() => killTrees(hosts.map(({ agent }) => agent.process.pid)));
    await until(() => hosts.every(({ agent }) => !isAlive(agent.process.pid)));
    expect(await byStage((host) => host.harm())).toEqual(everywhere(expect.arrayContaining(['variant'])));
    await byStage(({ agent }) => agent.start());
    await expectNoVerdictAndNothingLeft(ids);
  });

  it('when the gateway is killed, before it is back', async () => {
    const ids = await strike(() => fleet.gateway.stop('SIGKILL'));
    await expectHostsClean();
    await fleet.gateway.start();
    await expectNoVerdictAndNothingLeft(ids);
  });

  it('when the tunnel goes silent, before it is back', async () => {
    const ids = await strike(() => network.relay.freeze());
    await expectHostsClean();
    network.relay.thaw();
    await expectNoVerdictAndNothingLeft(ids);
  });

  it('and after all that, every log verifies', async () => {
    for (const source of [['--gateway'], ...hosts.map(({ stage }) => ['--agent', stage])]) {
      expect(await fleet.cli(['audit', 'verify', ...source]), source.join(' ')).toMatchObject({ code: 0 });
    }
  });
});
