import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { onTestFinished } from 'vitest';
import { until } from '../support/processes.ts';

/**
 * Receives OTLP over HTTP on loopback. `answer` may be replaced, to answer otherwise or never. Each of `requests` has its
 * `url`, `headers`, `bytes` and `spans`, and `isOver` once it has been answered or given up.
 */
export async function startCollector(defer = onTestFinished) {
  const requests = [];
  const collector = { requests, answer: (response) => response.end() };
  const server = createServer(async (request, response) => {
    const bytes = await request.toArray().then(Buffer.concat, () => undefined);
    if (!bytes) return;
    const taken = { url: request.url, headers: request.headers, bytes, spans: spansIn(bytes), isOver: false };
    requests.push(taken);
    response.on('close', () => Object.assign(taken, { isOver: true }));
    collector.answer(response);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  defer(() => server.close().closeAllConnections());
  const address = `127.0.0.1:${server.address().port}`;
  const config = { tracing_enabled: true, otlp_endpoint: address, otlp_insecure: true, metrics_enabled: true };
  const spans = () => requests.flatMap((request) => request.spans);
  return Object.assign(collector, { address, config, spans, trace: tracesFrom(spans) });
}

/** Gives a function that waits until a trace has spans of all these names, and gives its spans. */
export function tracesFrom(spans) {
  return (traceId, ...names) =>
    until(
      () => {
        const found = spans().filter((span) => span.traceId === traceId);
        const count = (list, name) => list.filter((each) => each === name).length;
        const have = found.map(({ name }) => name);
        return names.every((name) => count(have, name) >= count(names, name)) && found;
      },
      () => `${names} in ${traceId}, among ${JSON.stringify(spans().map(({ traceId, name }) => [traceId, name]))}`,
    );
}

/** The names of spans, each indented beneath its parent, in the order in which they began. */
export function treeOf(spans) {
  const sorted = spans.toSorted((a, b) => a.startMs - b.startMs);
  const linesOf = (span, indent) => [
    indent + span.name,
    ...sorted.filter(({ parentId }) => parentId === span.spanId).flatMap((child) => linesOf(child, `${indent}  `)),
  ];
  return sorted
    .filter((span) => !spans.some(({ spanId }) => spanId === span.parentId))
    .flatMap((root) => linesOf(root, ''));
}

export const named = (spans, name) => spans.find((span) => span.name === name);

/** A span of the caller's own. */
export function newParent(flags = '01') {
  const [traceId, spanId] = [16, 8].map((size) => randomBytes(size).toString('hex'));
  return { traceId, spanId, traceparent: `00-${traceId}-${spanId}-${flags}` };
}

/** The value of `myrmex_trace_spans_total` for a status. */
export async function countOf(fleet, status) {
  const { text } = await fleet.api('/metrics');
  return Number(new RegExp(`^myrmex_trace_spans_total\\{status="${status}"\\} (\\d+)`, 'm').exec(text)[1]);
}

/** The numbers are those of the fields in OTLP's trace.proto. `facts` are the attributes without their prefix. */
function spansIn(bytes) {
  return fieldsOf(bytes)(1).flatMap((resourceSpans) => {
    const of = fieldsOf(resourceSpans);
    const resource = attributesOf(fieldsOf(of(1)[0])(1));
    return of(2)
      .flatMap((scopeSpans) => fieldsOf(scopeSpans)(2))
      .map(fieldsOf)
      .map((field) => ({
        traceId: field(1)[0].toString('hex'),
        spanId: field(2)[0].toString('hex'),
        parentId: field(4)[0]?.toString('hex'),
        name: String(field(5)[0]),
        startMs: Number(field(7)[0].readBigUInt64LE() / 1000n) / 1000,
        endMs: Number(field(8)[0].readBigUInt64LE() / 1000n) / 1000,
        facts: attributesOf(field(9)),
        isError: fieldsOf(field(15)[0])(3)[0] === 2,
        service: resource['service.name'],
        gateway: resource['service.instance.id'],
      }));
  });
}

function attributesOf(pairs) {
  const entries = pairs.map(fieldsOf).map((pair) => {
    const value = fieldsOf(pair(2)[0]);
    return [String(pair(1)[0]).replace(/^myrmex\./, ''), value(1)[0]?.toString() ?? value(3)[0] ?? value(2)[0] === 1];
  });
  return Object.fromEntries(entries);
}

/** Reads one protobuf message. Gives a function from a field's number to its values. */
function fieldsOf(bytes) {
  const fields = [];
  let at = 0;
  function varint() {
    let value = 0n;
    for (let shift = 0n; ; shift += 7n) {
      value |= BigInt(bytes[at] & 127) << shift;
      if (bytes[at++] < 128) return Number(BigInt.asIntN(64, value));
    }
  }
  function take(length) {
    at += length;
    return bytes.subarray(at - length, at);
  }
  while (at < (bytes?.length ?? 0)) {
    const tag = varint();
    fields.push([tag >> 3, (tag & 7) === 0 ? varint() : take({ 1: 8, 5: 4 }[tag & 7] ?? varint())]);
  }
  return (number) => fields.filter(([each]) => each === number).map(([, value]) => value);
}
