import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, it } from 'vitest';
import { huntable, huntingOn } from '../hunts/hunting.ts';
import { shareFleet } from '../support/fleet.ts';
import { until } from '../support/processes.ts';
import { endOf, newToy, startRun, toyEntries } from '../support/toy-service.ts';
import { named, newParent, startCollector, treeOf } from './collector.ts';

const collector = await startCollector(afterAll);
const fleet = shareFleet({
  allowed_commands: toyEntries,
  gateway: { ...collector.config, require_approval_tiers: ['chaos'], trial_settle_seconds: 0, execution_enabled: true },
});
const hunting = huntingOn(fleet);
const requester = async () => ({ token: (await fleet.issue()).token });
const STEP = ['mcp.tool_call', '  mcp.agent_call', '    myrmex.host'];
const RUN = ['myrmex.run', '  myrmex.trial', ...STEP.map((line) => `    ${line}`)];
const shapeOf = (spans) => [...new Set(treeOf(spans))];

async function hold() {
  const [name, ...args] = newToy(fleet).step('kill').argv;
  return fleet.call([name, ...args], await requester());
}

it('puts a run of the CLI beneath its command', async () => {
  const [path, { traceId, traceparent }] = [join(fleet.dir, 'probe.json'), newParent()];
  writeFileSync(path, JSON.stringify(newToy(fleet).probe()));

  const { code, stderr } = await fleet.cli(['run', path, '--agent', 'web-1'], { env: { TRACEPARENT: traceparent } });

  expect(code, stderr).toBe(0);
  const spans = await collector.trace(traceId, 'myrmex.run');
  expect(treeOf(spans).filter((line) => line === 'myrmex.cli')).toHaveLength(1);
  expect(shapeOf(spans)).toEqual(['myrmex.cli', ...RUN.map((line) => `  ${line}`)]);
});

it('marks the repeat of a key, and points to the trace of the call that ran', async () => {
  const body = { name: 'web-1__get_system_info', idempotency_key: 'once' };
  const first = (await fleet.api('/api/call', { body })).body;
  const { traceId, traceparent } = newParent();

  const again = (await fleet.api('/api/call', { body, headers: { traceparent } })).body;

  expect(again.trace_id).toBe(first.trace_id);
  expect(await collector.trace(traceId, 'mcp.tool_call')).toMatchObject([
    { facts: { call_id: first.call_id, is_repeat: true } },
  ]);
});

it('puts the wait and the runs of a hunt beneath it', async () => {
  const { id, trace_id, approval_id } = await hunting.start(huntable(newToy(fleet)), await requester());
  await hunting.decide(approval_id, 'approve');
  await hunting.ended(id);

  const spans = await collector.trace(trace_id, 'myrmex.hunt');

  expect(shapeOf(spans)).toEqual(['myrmex.hunt', '  myrmex.approval_wait', ...RUN.map((line) => `  ${line}`)]);
  expect(named(spans, 'myrmex.hunt').facts).toMatchObject({ campaign_id: id, state: 'finished' });
});

it('puts the runs of an explore campaign beneath it', async () => {
  const { traceId, traceparent } = newParent();
  const path = join(fleet.dir, 'seed.json');
  writeFileSync(path, JSON.stringify(newToy(fleet).probe()));
  const args = [
    'campaign',
    'start',
    '--agent',
    'web-1',
    '--seed',
    path,
    '--execute',
    '--trials',
    '1',
    '--no-workloads',
  ];

  const { code, stderr } = await fleet.cli(args, { env: { TRACEPARENT: traceparent } });

  expect(code, stderr).toBe(0);
  const spans = await collector.trace(traceId, 'myrmex.explore');
  expect(shapeOf(spans)).toEqual(['myrmex.cli', '  myrmex.explore', ...RUN.map((line) => `    ${line}`)]);
});

it('gives a scheduled run a trace of its own, with its outcome', async () => {
  const { traceId, traceparent } = newParent();
  const run = { scenarios: [newToy(fleet).probe()], agent: 'web-1' };
  const body = { name: 'watch', run, interval_seconds: 1, duration_seconds: 600 };
  const added = await fleet.api('/api/schedules', { body, headers: { traceparent } });
  expect(added.status, added.text).toBe(200);

  const span = await until(() => named(collector.spans(), 'myrmex.scheduled_run'));
  await fleet.api('/api/schedules/watch/remove', { body: {} });

  expect(span.facts).toMatchObject({ schedule: 'watch', outcome: 'good' });
  expect(span.traceId).not.toBe(traceId);
  expect(shapeOf(await collector.trace(span.traceId))).toEqual([
    'myrmex.scheduled_run',
    ...RUN.map((line) => `  ${line}`),
  ]);
});

it('ends the spans of a trial, its run and a held call after the gateway was killed', async () => {
  const [toy, held] = [newToy(fleet), await hold()];
  const scenario = toy.frozen({ faults: [{ ...toy.frozen().faults[0], for: '4m' }] });
  const started = await startRun(fleet, scenario, { ...(await requester()), trials: 1 });
  await hunting.decide(started.body.approval_id, 'approve');
  await until(() =>
    collector.spans().some(({ traceId, facts }) => traceId === started.body.trace_id && facts.tier === 'chaos'),
  );

  await fleet.gateway.stop('SIGKILL');
  await fleet.gateway.start();
  await endOf(fleet, started);
  await hunting.decide(held.approval_id, 'reject');

  const spans = await collector.trace(started.body.trace_id, 'myrmex.run');
  expect(shapeOf(spans).slice(0, 6)).toEqual([RUN[0], '  myrmex.approval_wait', ...RUN.slice(1)]);
  expect(named(spans, 'myrmex.run')).toMatchObject({
    isError: true,
    facts: { state: 'interrupted', trials_invalid: 1 },
  });
  expect(named(spans, 'myrmex.trial').facts.verdict).toBe('invalid');
  const waited = await collector.trace(held.trace_id, 'myrmex.approval_wait');
  expect(treeOf(waited)).toEqual(['mcp.tool_call', '  myrmex.approval_wait']);
  expect(named(waited, 'myrmex.approval_wait').facts.state).toBe('rejected');
});

it('ends the wait of a request that lapses', async () => {
  await until(async () => (await fleet.stateOf('web-1')) === 'online');
  await fleet.gateway.reload({ approval_ttl_seconds: 1 });

  const wait = named(await collector.trace((await hold()).trace_id, 'myrmex.approval_wait'), 'myrmex.approval_wait');

  expect([wait.facts.state, wait.endMs - wait.startMs]).toEqual(['expired', 1000]);
});
