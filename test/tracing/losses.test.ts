import { expect, it, onTestFinished, vi } from 'vitest';
import { Counters } from '../../apps/gateway/src/base/counters.ts';
import { OtlpTracer } from '../../apps/gateway/src/features/tracing/otlp-tracer.ts';
import { startCollector } from './collector.ts';

async function startTracer(answer, { scheme = 'http', sampleRatio = 1 } = {}) {
  const collector = Object.assign(await startCollector(), { answer });
  const [counters, warn] = [new Counters(), vi.fn()];
  const settings = { url: new URL(`${scheme}://${collector.address}`), headers: {}, sampleRatio, serviceName: 'test' };
  const tracer = new OtlpTracer(settings, 'main', { counters, logger: { warn } });
  onTestFinished(() => tracer.close());
  const send = (count, facts = {}) => {
    for (let n = 0; n < count; n++) tracer.end(tracer.open(undefined), 'mcp.tool_call', facts);
  };
  const counts = async () =>
    Object.fromEntries((await counters.spans.get()).values.map(({ labels, value }) => [labels.status, value]));
  return { collector, tracer, warn, send, counts };
}

it('keeps no more than 4,096 spans for a slow collector, counts the rest, and goes on once it has caught up', async () => {
  const held = [];
  const { collector, warn, send, counts } = await startTracer((response) => held.push(response));

  send(10_000);
  expect(await counts()).toEqual({ sent: 0, failed: 0, dropped: 5904 });
  collector.answer = (response) => response.end();
  for (const response of held) response.end();
  await expect.poll(counts).toMatchObject({ sent: 4096 });
  send(512);

  await expect.poll(counts).toEqual({ sent: 4608, failed: 0, dropped: 5904 });
  expect(warn.mock.calls).toEqual([[expect.stringContaining('too slowly')]]);
});

it.each([
  ['refuses', 'http', 'it answered HTTP 401; check otlp_endpoint and otlp_headers'],
  ['speaks no TLS', 'https', 'set otlp_insecure'],
])('says once, in its own words, that a collector %s', async (_what, scheme, advice) => {
  const { warn, send, counts } = await startTracer((response) => response.writeHead(401, 'quoted').end('quoted'), {
    scheme,
  });

  send(1024);

  await expect.poll(counts).toMatchObject({ failed: 1024 });
  expect(warn.mock.calls).toEqual([[expect.stringContaining(advice)]]);
  expect(warn.mock.calls[0][0]).not.toContain('quoted');
});

it("cuts long values, and drops a host's error code that is free text", async () => {
  const { collector, tracer, send } = await startTracer((response) => response.end());

  send(1, { caller: 'x'.repeat(5000), error_code: 'the password is 1234' });
  await tracer.close();

  await expect.poll(() => collector.spans()[0]?.facts).toEqual({ caller: 'x'.repeat(256), error_code: 'OTHER' });
});

it('samples its share of traces, by their ids', async () => {
  const { tracer } = await startTracer(() => {}, { sampleRatio: 0.25 });
  const ids = Array.from({ length: 256 }, (_, n) => `${'0'.repeat(24)}${n.toString(16).padStart(2, '0')}000001`);

  expect(ids.filter((id) => tracer.openTrace(id).isSampled)).toHaveLength(64);
});
