import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { startFleet } from '../support/fleet.ts';
import { freePort, scratch, start, until } from '../support/processes.ts';
import { newToy, runToEnd, toyEntries } from '../support/toy-service.ts';
import { countOf, named, newParent, tracesFrom, treeOf } from './collector.ts';
import { findOtelcol } from './otelcol.ts';

// The first use builds the collector.
vi.setConfig({ testTimeout: 900_000 });

async function startOtelcol(context, tls) {
  const [program, dir, address] = [await findOtelcol(context), scratch(), `127.0.0.1:${await freePort()}`];
  const path = join(dir, 'traces.json');
  const config = {
    receivers: { otlp: { protocols: { http: { endpoint: address, tls } } } },
    exporters: { file: { path, flush_interval: '100ms' } },
    service: {
      telemetry: { metrics: { level: 'none' } },
      pipelines: { traces: { receivers: ['otlp'], exporters: ['file'] } },
    },
  };
  writeFileSync(join(dir, 'config.yaml'), JSON.stringify(config));
  const otelcol = start([program, '--config', join(dir, 'config.yaml')]);
  onTestFinished(() => otelcol.stop('SIGKILL'));
  await until(
    () => otelcol.stderr.includes('Everything is ready'),
    () => otelcol.stderr,
  );
  const lines = () => (existsSync(path) ? readFileSync(path, 'utf8').split('\n').slice(0, -1) : []);
  const trace = tracesFrom(() => lines().flatMap((line) => JSON.parse(line).resourceSpans.flatMap(spansOf)));
  return { process: otelcol, trace, config: { tracing_enabled: true, otlp_endpoint: address, metrics_enabled: true } };
}

function spansOf({ resource, scopeSpans }) {
  const membersOf = (attributes) =>
    Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));
  return scopeSpans
    .flatMap(({ spans }) => spans)
    .map(({ parentSpanId, startTimeUnixNano, attributes, ...span }) => ({
      ...span,
      parentId: parentSpanId,
      startMs: Number(startTimeUnixNano) / 1e6,
      attributes: membersOf(attributes),
      service: membersOf(resource.attributes)['service.name'],
    }));
}

it('shows a call from the CLI to the host and a run in a real collector, and goes on while that is frozen', async (context) => {
  const otelcol = await startOtelcol(context);
  const gateway = { ...otelcol.config, otlp_insecure: true, trace_service_name: 'chaos' };
  const fleet = await startFleet({ allowed_commands: toyEntries, gateway });
  const { traceId, spanId, traceparent } = newParent();

  const called = await fleet.cli(['call', 'web-1__get_system_info', '-o', 'json'], {
    env: { TRACEPARENT: traceparent },
  });
  const { campaign } = await runToEnd(fleet, newToy(fleet).killed(), { trials: 1 });

  const spans = await otelcol.trace(traceId, 'myrmex.cli');
  expect(treeOf(spans.map((span) => ({ ...span, name: `${span.name} of ${span.service}` })))).toEqual([
    'myrmex.cli of myrmex-cli',
    '  mcp.tool_call of chaos',
    '    mcp.agent_call of chaos',
    '      myrmex.host of myrmex-agent',
  ]);
  expect(named(spans, 'myrmex.cli').parentId).toBe(spanId);
  expect(named(spans, 'myrmex.host').attributes['myrmex.call_id']).toBe(JSON.parse(called.stdout).call_id);
  const ofRun = await otelcol.trace(campaign.trace_id, 'myrmex.run');
  expect(named(ofRun, 'myrmex.trial').attributes['myrmex.verdict']).toBe('passed');

  otelcol.process.signal('SIGSTOP');
  await until(async () => {
    expect((await fleet.api('/api/call', { body: { name: 'web-1__get_system_info' } })).body.status).toBe('success');
    return (await countOf(fleet, 'failed')) > 0;
  });
  otelcol.process.signal('SIGCONT');
  await otelcol.trace((await fleet.call(['false'])).trace_id, 'mcp.tool_call');
});

it('reaches a real collector over HTTPS, and only once its certificate is trusted', async (context) => {
  const dir = join(scratch(), 'other');
  const owner = await startFleet({ agent: false, tls: true, gatewayDir: dir });
  await owner.gateway.stop();
  const tls = { cert_file: join(dir, 'tls_cert.pem'), key_file: join(dir, 'tls_key.pem') };
  const otelcol = await startOtelcol(context, tls);
  const fleet = await startFleet({ agent: false, gateway: otelcol.config });

  await fleet.call(['true']);
  await until(
    () => /are being lost: the request failed \(\w*(CERT|SIGNATURE)/.test(fleet.gateway.process.stderr),
    () => fleet.gateway.process.stderr,
  );
  await fleet.gateway.stop();
  fleet.gateway.env = { NODE_EXTRA_CA_CERTS: tls.cert_file };
  await fleet.gateway.start();

  expect(await otelcol.trace((await fleet.call(['true'])).trace_id, 'mcp.tool_call')).toHaveLength(1);
});
