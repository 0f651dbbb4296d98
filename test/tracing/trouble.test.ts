import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { startFleet } from '../support/fleet.ts';
import { skipOrFail } from '../support/needs.ts';
import { scratch, until } from '../support/processes.ts';
import { countOf, named, startCollector } from './collector.ts';

const allowed_commands = [{ name: 'true' }];
const losses = ({ gateway }) => gateway.process.stderr.split('\n').filter((line) => line.includes('are being lost'));

it('answers each call before a hanging collector is given up, says so once, and stops while it still hangs', async () => {
  const collector = await startCollector();
  collector.answer = () => {};
  const fleet = await startFleet({ allowed_commands, gateway: collector.config });
  const givenUp = () => collector.requests.filter(({ isOver }) => isOver);

  async function call() {
    const { status, trace_id } = await fleet.call(['true']);
    expect([status, trace_id]).toEqual(['success', expect.any(String)]);
    // A call that waited for its spans would return only after this list had them.
    expect(givenUp().flatMap(({ spans }) => spans.map(({ traceId }) => traceId))).not.toContain(trace_id);
  }

  await call();
  await until(() => collector.requests.length > 0);
  for (let n = 0; n < 20; n++) await call();
  await until(() => collector.requests.length > 1);

  expect(await countOf(fleet, 'failed')).toBeGreaterThan(0);
  expect(await countOf(fleet, 'sent')).toBe(0);
  expect((await fleet.gateway.stop()).code).toBe(0);
  expect(losses(fleet)).toEqual([expect.stringContaining('gave no answer in time')]);
});

it('neither loads the SDK nor follows promises while traces are off, and sends the last spans as it stops', async () => {
  const collector = await startCollector();
  const spy = join(scratch(), 'spy.cjs');
  // The SDK's core asks for such a symbol as it loads, and every other part of the SDK loads the core.
  writeFileSync(
    spy,
    `const { for: symbolFor } = Symbol;
    Symbol.for = (key) => (key.startsWith('OpenTelemetry SDK') && console.log('SDK'), symbolFor(key));
    const { prototype } = require('node:async_hooks').AsyncLocalStorage;
    const { run } = prototype;
    prototype.run = function (...args) { console.log('CONTEXT'); return run.apply(this, args); };`,
  );
  const gateway = { ...collector.config, tracing_enabled: false, start_orchestrator: false };
  const fleet = await startFleet({ allowed_commands, gateway, gatewayEnv: { NODE_OPTIONS: `--require ${spy}` } });

  expect(await fleet.call(['true'])).not.toHaveProperty('trace_id');
  expect(await fleet.gateway.reload({ tracing_enabled: true })).toContain('only after a restart');
  expect((await fleet.gateway.stop()).stdout).toBe('');
  expect(collector.requests).toEqual([]);

  await fleet.gateway.start();
  const { trace_id } = await fleet.call(['false']);
  expect((await fleet.gateway.stop()).stdout).toMatch(/SDK.*CONTEXT/s);
  await collector.trace(trace_id, 'mcp.tool_call');
});

it("keeps a host's span within the round trip when its clock is an hour behind", async (context) => {
  const library = readdirSync('/usr/lib')
    .map((folder) => `/usr/lib/${folder}/faketime/libfaketimeMT.so.1`)
    .find(existsSync);
  if (!library) skipOrFail(context, 'needs libfaketime');
  const collector = await startCollector();
  const agentEnv = { LD_PRELOAD: library, FAKETIME: '-1h', FAKETIME_DONT_FAKE_MONOTONIC: '1' };
  const fleet = await startFleet({ allowed_commands, agentEnv, gateway: collector.config });

  const spans = await collector.trace((await fleet.call(['true'])).trace_id, 'myrmex.host');

  const [trip, host] = [named(spans, 'mcp.agent_call'), named(spans, 'myrmex.host')];
  expect(host.startMs).toBeGreaterThanOrEqual(trip.startMs - 0.01);
  expect(host.endMs).toBeLessThanOrEqual(trip.endMs + 0.01);
  expect(Math.round(host.facts.clock_offset_ms / 60_000)).toBe(-60);
});
