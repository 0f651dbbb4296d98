import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { command, done, hostResults, startAskModel } from '../ask/scripted.ts';
import { script, shareFleet } from '../support/fleet.ts';
import { message, post } from '../support/mcp.ts';
import { endOf, evidenceOf, newToy, startRun, toyEntries } from '../support/toy-service.ts';
import { connected, oddServer } from '../upstreams/servers.ts';
import { named, newParent, startCollector, treeOf } from './collector.ts';

const SECRET = 'planted0secret';
const REQUESTER = 'the-token-of-a-requester';
const CALL = ['mcp.tool_call', '  mcp.agent_call', '    myrmex.host'];
const beneath = (lines) => lines.map((line) => `  ${line}`);

const collector = await startCollector(afterAll);
const elsewhere = await startCollector(afterAll);
const model = await startAskModel(
  (_prompt, messages) => (hostResults(messages).length === 0 ? command(['echo', SECRET]) : done('ok', SECRET)),
  afterAll,
);
const server = oddServer('odd', {}, afterAll);
const WORD = [{ regex: '[\\w.]+' }];
const fleet = shareFleet({
  allowed_commands: (dir) => [
    ...toyEntries(dir),
    { name: 'echo', forms: [{ args: WORD, tier: 'read' }] },
    { name: 'sleep', forms: [{ args: WORD, tier: 'read' }] },
    { name: 'true', forms: [{ args: [], tier: 'admin' }] },
    {
      name: script(dir, SECRET, 'cat; echo "$1" >&2; exit 3'),
      forms: [{ args: WORD, tier: 'read', stdin_max_bytes: 100 }],
    },
  ],
  gateway: {
    ...collector.config,
    ...model.config,
    otlp_headers: { 'x-key': 'env:COLLECTOR_KEY' },
    scoped_tokens: [{ token: REQUESTER, name: 'requester', role: 'operator' }],
    require_approval_tiers: ['admin'],
    external_mcp_servers: [server.entry],
    metrics_poll_seconds: 0.5,
  },
  gatewayEnv: {
    COLLECTOR_KEY: `key-${SECRET}`,
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://${elsewhere.address}`,
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `http://${elsewhere.address}`,
    OTEL_EXPORTER_OTLP_HEADERS: 'x-other=credential',
    OTEL_EXPORTER_OTLP_COMPRESSION: 'gzip',
    OTEL_RESOURCE_ATTRIBUTES: `leak=${SECRET}`,
    OTEL_SERVICE_NAME: SECRET,
  },
});

const request = (name, ...args) => ({ name: 'web-1__run_command', arguments: { name, args } });
const callWith = (headers, body = request('echo', 'hi'), token) => fleet.api('/api/call', { body, headers, token });
const cliCall = async (env, ...argv) => {
  const args = ['call', 'web-1__run_command', '-a', JSON.stringify(request(...argv).arguments), '-o', 'json'];
  return JSON.parse((await fleet.cli(args, { env })).stdout);
};
/** Spans leave in the order in which they end, so all earlier ones have arrived once this call's have. */
const drained = async () => collector.trace((await fleet.call(['echo', 'hi'])).trace_id, 'mcp.tool_call');

describe.concurrent('a trace', () => {
  it('shows a call from the CLI to the host, beneath TRACEPARENT, with the ids of the result and the log', async () => {
    const { traceId, spanId, traceparent } = newParent();

    const result = await cliCall({ TRACEPARENT: traceparent }, 'sleep', '0.05');

    const spans = await collector.trace(traceId, 'myrmex.cli');
    expect(treeOf(spans)).toEqual(['myrmex.cli', ...beneath(CALL)]);
    const [cli, gate, trip, host] = treeOf(spans).map((name) => named(spans, name.trim()));
    expect(cli).toMatchObject({ parentId: spanId, service: 'myrmex-cli', facts: { command: 'call' } });
    expect(gate).toMatchObject({
      service: 'myrmex-gateway',
      gateway: fleet.gateway.entries()[0].log.split('/')[1],
      isError: false,
    });
    expect(gate.facts).toEqual({
      ...{ call_id: result.call_id, caller: 'admin', via: 'rest', agent_id: 'web-1', tool: 'run_command' },
      ...{ tier: 'read', status: 'success', exit_code: 0 },
    });
    expect(host.service).toBe('myrmex-agent');
    expect(Math.abs(host.endMs - host.startMs - result.duration_ms)).toBeLessThan(3);
    const times = [cli, gate, trip, host].map(({ startMs }) => startMs).concat(host.endMs, trip.endMs);
    expect(times).toEqual(times.toSorted((a, b) => a - b));
    expect(result.trace_id).toBe(traceId);
    const logged = fleet.gateway.entries().filter(({ call_id }) => call_id === result.call_id);
    expect(logged).toMatchObject(['call.started', 'call.finished'].map((event) => ({ event, trace_id: traceId })));
  });

  it.each([undefined, 'not\na traceparent', `00-${'0'.repeat(32)}-${'1'.repeat(16)}-01`])(
    'begins at the CLI where TRACEPARENT is %j',
    async (TRACEPARENT) => {
      const { trace_id } = await cliCall({ TRACEPARENT }, 'echo', 'hi');

      const spans = await collector.trace(trace_id, 'myrmex.cli');
      expect(treeOf(spans)).toEqual(['myrmex.cli', ...beneath(CALL)]);
      expect(named(spans, 'myrmex.cli').parentId).toBeUndefined();
    },
  );

  it("follows an MCP message's own traceparent, before that of its connection", async () => {
    const [own, connection] = [newParent(), newParent()];
    const body = message('tools/call', request('echo', 'hi'));
    body.params._meta.traceparent = own.traceparent;

    const answer = await post(fleet, body, { headers: { traceparent: connection.traceparent } });

    expect(answer.body.result.structuredContent.trace_id).toBe(own.traceId);
    const gate = named(await collector.trace(own.traceId, 'mcp.tool_call'), 'mcp.tool_call');
    expect(gate).toMatchObject({ parentId: own.spanId, facts: { via: 'mcp' } });
  });

  it("holds the wait for approval and what follows it, and nothing goes into the approver's", async () => {
    const [requester, approver] = [newParent(), newParent()];
    const held = (await callWith({ traceparent: requester.traceparent }, request('true'), REQUESTER)).body;
    const body = { id: held.approval_id, decision: 'approve' };
    await fleet.api('/api/approvals', { body, headers: { traceparent: approver.traceparent } });

    const spans = await collector.trace(requester.traceId, 'mcp.tool_call', 'mcp.tool_call');

    expect(treeOf(spans)).toEqual(['mcp.tool_call', '  myrmex.approval_wait', ...beneath(CALL)]);
    expect(named(spans, 'myrmex.approval_wait').facts).toMatchObject({ state: 'approved', approver: 'admin' });
    expect(spans.filter(({ isError }) => isError)).toEqual([]);
    expect(collector.spans().filter(({ traceId }) => traceId === approver.traceId)).toEqual([]);
    const result = (await fleet.api(`/api/calls/${held.call_id}`, { token: REQUESTER })).body;
    expect(result).toMatchObject({ status: 'success', trace_id: requester.traceId });
  });

  it("shows a call to an upstream server, without its arguments or a tool's name that was only typed", async () => {
    await connected(fleet, 'odd');
    const { traceId, traceparent } = newParent();

    await callWith({ traceparent }, { name: `odd__${SECRET}` }, REQUESTER);
    const held = await callWith({ traceparent }, { name: 'odd__act', arguments: { text: SECRET } }, REQUESTER);
    await fleet.api('/api/approvals', { body: { id: held.body.approval_id, decision: 'approve' } });

    const spans = await collector.trace(traceId, 'mcp.tool_call', 'mcp.tool_call', 'mcp.tool_call');
    expect(treeOf(spans).slice(-2)).toEqual(['  mcp.tool_call', '    mcp.upstream_call']);
    expect(named(spans, 'mcp.upstream_call').facts).toMatchObject({
      agent_id: 'odd',
      tool: 'odd__act',
      status: 'success',
    });
    expect(JSON.stringify(spans)).not.toContain(SECRET);
  });

  it('shows a run, its trials with their verdicts, and their steps, and leaves the evidence as it is', async () => {
    const [toy, { traceId, spanId, traceparent }] = [newToy(fleet), newParent()];
    const failing = toy.probe({ id: 'failing', verify: [toy.status('no such word')] });
    const body = { scenarios: [toy.probe(), failing], agent: 'web-1', trials: 1 };

    const { campaign } = await endOf(fleet, await fleet.api('/api/campaigns', { body, headers: { traceparent } }));

    const spans = await collector.trace(traceId, 'myrmex.run');
    expect(campaign.trace_id).toBe(traceId);
    expect(named(spans, 'myrmex.run')).toMatchObject({
      ...{ parentId: spanId, isError: true },
      facts: { campaign_id: campaign.id, state: 'finished', trials_passed: 1, trials_failed: 1, trials_invalid: 0 },
    });
    const trials = spans.filter(({ name }) => name === 'myrmex.trial');
    expect(trials.map(({ facts, isError }) => `${facts.verdict} ${isError}`).sort()).toEqual([
      'failed true',
      'passed false',
    ]);
    expect(new Set(treeOf(spans))).toEqual(new Set(['myrmex.run', '  myrmex.trial', ...beneath(beneath(CALL))]));
    const steps = (await evidenceOf(fleet, campaign.id)).filter(({ type }) => type === 'step');
    expect(steps.length).toBeGreaterThan(2);
    for (const { trial_id, result } of steps) {
      const { parentId } = spans.find(
        ({ name, facts }) => name === 'mcp.tool_call' && facts.call_id === result.call_id,
      );
      expect(trials.find(({ spanId }) => spanId === parentId).facts.trial_id).toBe(trial_id);
      expect(result).not.toHaveProperty('trace_id');
    }
  });
});

describe('the collector', () => {
  it('gets nothing for strangers, for callers that did not sample, for reads or for polls', async () => {
    await drained();
    const before = collector.spans().length;
    const { traceparent, traceId } = newParent();
    const headers = { traceparent, 'x-myrmex-command': `call;${traceId};5` };

    const refused = [
      await callWith(headers, undefined, null),
      await callWith(headers, undefined, 'not-a-token'),
      await post(fleet, message('tools/call', request('echo', 'hi')), { headers, token: 'not-a-token' }),
      await fleet.api('/api/campaigns', { headers, token: null, body: {} }),
    ];
    const unsampled = await callWith({ traceparent: newParent('00').traceparent });
    await fleet.api('/api/agents', { headers });

    expect(refused.map(({ status }) => status)).toEqual([401, 401, 401, 401]);
    expect(unsampled.body.status).toBe('success');
    expect([...refused, unsampled].filter(({ text }) => text.includes('trace_id'))).toEqual([]);
    const own = await drained();
    expect(collector.spans().slice(before)).toEqual(own);
    expect(collector.spans().filter(({ facts }) => facts.tool === 'get_metrics')).toEqual([]);
  });

  it('gets none of the secrets that are planted in every place that a caller, a host or a model fills', async () => {
    const { traceId, traceparent } = newParent();
    const headers = { traceparent, tracestate: `a=${SECRET}`, baggage: `a=${SECRET}`, 'user-agent': SECRET };
    const noisy = { name: join(fleet.dir, SECRET), args: [SECRET], stdin: SECRET };
    const toy = newToy(fleet);
    const said = { ...toy.step('say', SECRET), expect: [{ stdout_contains: `no ${SECRET}` }] };

    const answers = [
      await callWith(headers, { name: 'web-1__run_command', arguments: noisy, idempotency_key: SECRET }),
      await callWith(headers, request(`/bin/${SECRET}`, SECRET)),
      await callWith(headers, { name: `${SECRET}__run_command`, arguments: noisy }),
      await callWith(headers, { name: `web-1__${SECRET}` }),
      await callWith(headers, { name: 'web-1__file_read', arguments: { [SECRET]: SECRET } }),
      await callWith(headers, { name: 'gateway__ask_gemma', arguments: { prompt: SECRET, agent_id: 'web-1' } }),
    ];
    const { trial, campaign } = await endOf(fleet, await startRun(fleet, toy.probe({ verify: [said] }), { trials: 1 }));

    expect(answers[0].body).toMatchObject({ status: 'failure', stdout: SECRET });
    for (const { text } of [...answers, { text: trial.reasons.join() }]) expect(text).toContain(SECRET);
    await collector.trace(campaign.trace_id, 'myrmex.run');
    const spans = await collector.trace(traceId, 'gemma.orchestration');
    expect(treeOf(spans).slice(-5)).toEqual(['gemma.orchestration', '  gemma.step', ...beneath(beneath(CALL))]);
    expect(spans.filter(({ name, isError }) => name === 'mcp.tool_call' && isError)).toHaveLength(5);
    const sent = Buffer.concat(collector.requests.map(({ bytes }) => bytes));
    expect([SECRET, fleet.adminToken, fleet.dir].filter((text) => sent.includes(text))).toEqual([]);
  });

  it('is the one that the config names, with its headers alone, whatever OTEL_* says', async () => {
    await drained();

    expect(elsewhere.requests).toEqual([]);
    for (const { url, headers } of collector.requests) {
      expect([url, headers['x-key'], headers['x-other']]).toEqual(['/v1/traces', `key-${SECRET}`, undefined]);
    }
  });

  it('is changed by SIGHUP, as is the ratio, which a sampled traceparent outranks', async () => {
    const keyPath = join(fleet.dir, 'collector.key');
    writeFileSync(keyPath, 'renewed', { mode: 0o600 });
    const changes = { otlp_endpoint: `http://${elsewhere.address}/otlp`, otlp_headers: { 'x-key': `file:${keyPath}` } };
    await fleet.gateway.reload({ ...changes, trace_sample_ratio: 0 });
    const { traceId, traceparent } = newParent();

    const unsampled = await cliCall({}, 'echo', 'hi');
    await callWith({ traceparent });

    expect(unsampled).not.toHaveProperty('trace_id');
    expect(await elsewhere.trace(traceId, 'mcp.tool_call')).toEqual(elsewhere.spans());
    expect(elsewhere.requests[0]).toMatchObject({ url: '/otlp/v1/traces', headers: { 'x-key': 'renewed' } });
  });
});
