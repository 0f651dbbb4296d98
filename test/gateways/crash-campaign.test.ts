import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { leaseFilesOf } from '../crashes/staged-host.ts';
import { script } from '../support/fleet.ts';
import { startGateways } from '../support/gateways.ts';
import { needsPostgres } from '../support/postgres.ts';
import { scratch, until } from '../support/processes.ts';
import { BLOWS, planBlows } from './crash-blows.ts';
import { startTraffic } from './crash-traffic.ts';

const SEED = Number(process.env.MYRMEX_TEST_SEED ?? 1);
const EACH_BLOW = Number(process.env.MYRMEX_TEST_BLOWS ?? 4);
const SCHEDULE_MS = 3000;

async function stage() {
  const dir = scratch();
  const [trace, faults] = [join(dir, 'lines'), join(dir, 'faults')];
  mkdirSync(faults);
  const fault = `"${faults}/$MYRMEX_LEASE_ID"`;
  const verbs = [
    `revert) exec rm -f ${fault} ;;`,
    `inject) : >${fault} ;;`,
    `break) exec touch ${faults}/trial ;;`,
    `mend) exec rm -f ${faults}/trial ;;`,
    `is-broken) exec test -e ${faults}/trial ;;`,
    `is-well) exec test ! -e ${faults}/trial ;;`,
    'tick) exit ;;',
  ];
  const program = script(dir, 'work', `case $1 in ${verbs.join(' ')} esac; echo "$2" >>${trace}`);
  const line = { regex: 'line-[0-9]+' };
  const forms = [
    { args: ['append', line], tier: 'write' },
    { args: ['inject', line], tier: 'chaos', undo: ['revert'], undo_after_seconds: 1 },
    { args: ['gated', line], tier: 'admin' },
    // Its own timer outlasts the test, so only a clean-up ends it.
    { args: ['break'], tier: 'chaos', undo: ['mend'], undo_after_seconds: 3600 },
    { args: [{ one_of: ['is-broken', 'is-well', 'tick'] }], tier: 'read' },
  ];
  const step = (verb) => ({ argv: [program, verb] });
  const scenario = {
    ...{ version: 1, kind: 'service', id: 'sound', max_delay: '1m', steady: [step('is-well')] },
    faults: [{ ...step('break'), landed: step('is-broken') }],
    during: { for: '1s', every: '500ms' },
  };
  const gateway = { heartbeat_seconds: 2, gateway_timeout_seconds: 5, require_approval_tiers: ['admin'] };
  const group = await startGateways(3, { tls: true, gateway });
  const agents = [];
  for (const [index, at] of group.gateways.entries())
    agents.push(await at.addAgent(`web-${index + 1}`, { allowed_commands: [{ name: program, forms }] }));
  const task = { name: 'tick', interval_seconds: SCHEDULE_MS / 1000, agent_id: 'web-1', ...step('tick') };
  await group.gateways[0].gateway.reload({ scheduled_tasks: [task] });
  const lines = () => readFileSync(trace, 'utf8').split('\n').slice(0, -1);
  return { ...group, agents, program, scenario, lines, faults: () => readdirSync(faults) };
}

async function untilWell({ gateways }) {
  const isWell = async ({ api }) =>
    (await api('/readyz')).status === 200 && (await api('/api/status')).body.agents?.online === 3;
  for (const at of gateways) {
    await until(
      () => isWell(at).catch(() => false),
      () => `${at.id} to be well:\n${at.gateway.process.stderr.slice(-3000)}`,
    );
  }
}

const repeated = (values) => values.toSorted().filter((value, n, all) => value === all[n - 1]);

function checkCalls({ gateways, agents, lines }, { caller, approvedCalls }) {
  const results = [...caller.results, ...approvedCalls.map(({ line, result }) => [line, result])];
  const ran = new Set(lines());
  const acknowledged = results.filter(([, { status }]) => status === 'success');
  const disowned = results.filter(([, { status }]) => status === 'denied' || status === 'unreachable');
  expect.soft(repeated(lines()), 'lines that ran twice').toEqual([]);
  expect
    .soft(
      acknowledged.filter(([line]) => !ran.has(line)),
      'acknowledged, and never ran',
    )
    .toEqual([]);
  expect
    .soft(
      disowned.filter(([line]) => ran.has(line)),
      'said not to have run, and ran',
    )
    .toEqual([]);
  const sides = { hosts: agents, gateways: gateways.map(({ gateway }) => gateway) };
  for (const [side, daemons] of Object.entries(sides)) {
    const entries = daemons.flatMap((daemon) => daemon.entries());
    const idsOf = (test) => new Set(entries.filter(test).map(({ call_id }) => call_id));
    const started = idsOf(({ event }) => event === 'call.started');
    const succeeded = idsOf(({ event, status }) => /^call\.(finished|settled)$/.test(event) && status === 'success');
    const unrecorded = results.filter(([line, { call_id }]) => ran.has(line) && !started.has(call_id));
    expect.soft(unrecorded, `ran with no call.started from the ${side}`).toEqual([]);
    const unended = acknowledged.filter(([, { call_id }]) => !succeeded.has(call_id));
    expect.soft(unended, `acknowledged with no ending from the ${side}`).toEqual([]);
  }
  const known = new Set(results.map(([line]) => line));
  expect
    .soft(
      [...ran].filter((line) => !known.has(line)),
      'ran, and its caller never heard',
    )
    .toEqual([]);
  expect.soft(acknowledged.length).toBeGreaterThan(results.length * 0.9);
  return { ran: ran.size, acknowledged: acknowledged.length };
}

function checkApprovals({ agents }, { approvedCalls }) {
  const uses = agents.flatMap((agent) => agent.entries('call.started')).flatMap(({ approval_id }) => approval_id ?? []);
  expect.soft(repeated(uses), 'approvals that were used twice').toEqual([]);
  expect
    .soft(
      approvedCalls.filter(({ yeses }) => yeses > 1),
      'approved twice',
    )
    .toEqual([]);
  expect.soft(uses.length).toBeGreaterThan(approvedCalls.length / 2);
  return { approved: approvedCalls.length, sent: uses.length };
}

/** The host's own log says which campaigns ran the task, and each must have a time of the schedule to itself. */
async function checkSchedule({ database, agents }) {
  const ticks = agents[0].entries('call.started').filter(({ argv }) => argv?.[1] === 'tick');
  const [{ next_at }] = await database.query('select next_at from schedules');
  const rows = await database.query('select campaign_id, started_at from schedule_runs');
  const startOf = (id) => rows.find(({ campaign_id }) => campaign_id === id)?.started_at;
  const campaigns = [...new Set(ticks.map(({ context }) => context.campaign))];
  const times = campaigns.map((id) => Math.floor((Date.parse(startOf(id)) - Date.parse(next_at)) / SCHEDULE_MS));
  expect.soft(times.filter(Number.isNaN), 'firings that the schedule does not know').toEqual([]);
  expect.soft(repeated(times), 'times that fired twice').toEqual([]);
  expect.soft(repeated(ticks.map(({ context }) => `${context.campaign} ${context.step}`))).toEqual([]);
  expect.soft(campaigns.length).toBeGreaterThan(EACH_BLOW * 3);
  return { firings: campaigns.length };
}

async function checkRuns({ gateways: [{ cli, dir, gateway }], database }, { runIds }) {
  const verdicts = await database.query(
    'select verdict, count(*)::int as n from trials where campaign_id = any($1) group by 1',
    [runIds],
  );
  const counts = Object.fromEntries(verdicts.map(({ verdict, n }) => [verdict, n]));
  expect.soft(Object.keys(counts).sort(), 'the verdicts on a sound service').toEqual(['invalid', 'passed']);
  const cutShort = await database.query("select id from campaigns where state = 'interrupted' and id = any($1)", [
    runIds,
  ]);
  expect.soft(cutShort.length).toBeGreaterThan(0);
  for (const { id } of cutShort) {
    const path = join(dir, `${id}.bundle`);
    expect.soft(await cli(['campaign', 'export', id, '--out', path])).toMatchObject({ code: 0 });
    expect.soft(await cli(['campaign', 'verify', path, '--gateway-key', gateway.keyPath])).toMatchObject({ code: 0 });
  }
  return { runs: runIds.length, interrupted: cutShort.length, ...counts };
}

it(`keeps its word on three gateways under ${EACH_BLOW} blows of each kind, with seed ${SEED}`, {
  timeout: (3 + 3 * EACH_BLOW) * 60_000,
}, async (context) => {
  needsPostgres(context);
  const group = await stage();
  const { gateways, agents } = group;
  const traffic = await startTraffic(group);

  for (const [round, { kind, hitsLeader, coin, delayMs }] of planBlows(EACH_BLOW, SEED).entries()) {
    await untilWell(group);
    await sleep(delayMs);
    const leader = await group.leader();
    const victim = hitsLeader ? leader : gateways.filter((each) => each !== leader)[round % 2];
    await BLOWS[kind](group, victim, coin);
  }
  await untilWell(group);
  await traffic.stop();
  const open = "select id from campaigns where ended_at is null and mode = 'written'";
  await until(async () => (await group.database.query(open)).length === 0);

  const leases = () => agents.flatMap(leaseFilesOf);
  await until(() => leases().length === 0).catch(() => {});
  expect.soft(leases(), 'leases that are left').toEqual([]);
  expect.soft(group.faults(), 'faults that are left').toEqual([]);
  const figures = {
    ...checkCalls(group, traffic),
    ...checkApprovals(group, traffic),
    ...(await checkSchedule(group)),
    ...(await checkRuns(group, traffic)),
  };
  console.log(figures, 'Answers:', traffic.caller.met);

  const key = ['--host-key', gateways[0].gateway.keyPath];
  const chains = await gateways[2].cli(['audit', 'verify', '--gateway', ...key]);
  expect.soft(chains).toMatchObject({ code: 0 });
  for (const { id } of gateways) expect.soft(chains.stdout).toContain(`gateway/${id}`);
  for (const id of ['web-1', 'web-2', 'web-3'])
    expect.soft(await gateways[1].cli(['audit', 'verify', '--agent', id])).toMatchObject({ code: 0 });
  expect.soft((await gateways[0].api('/api/status')).body.alarms).toEqual([]);

  // Unless the blows landed, the above shows nothing.
  expect.soft(Object.keys(traffic.caller.met)).toEqual(expect.arrayContaining(['AGENT_OFFLINE', 'STORE_UNWRITABLE']));
  expect.soft(traffic.caller.met['no answer']).toBeGreaterThan(0);
  const losses = gateways.flatMap(({ gateway }) => gateway.entries('gateway.lost'));
  expect.soft(losses.length).toBeGreaterThanOrEqual(2 * EACH_BLOW);
});
