import { expect, it } from 'vitest';
import { startGateways } from '../support/gateways.ts';
import { endOf, newToy, toyEntries } from '../support/toy-service.ts';
import { newParent, startCollector, treeOf } from './collector.ts';

it('keeps one trace across the gateways that a call, a held call and a run pass through', async () => {
  const collector = await startCollector();
  const { gateways } = await startGateways(2, { gateway: { ...collector.config, require_approval_tiers: ['admin'] } });
  const [leader, other] = gateways;
  const allowed_commands = (dir) => [...toyEntries(dir), { name: 'true', forms: [{ args: [], tier: 'admin' }] }];
  await leader.addAgent('web-1', { allowed_commands });
  const { token } = await leader.issue();
  const [call, held, run] = [newParent(), newParent(), newParent()];
  const send = (path, { traceparent }, body) => other.api(path, { token, body, headers: { traceparent } });
  const placed = (spans) =>
    treeOf(
      spans.map((span) => ({
        ...span,
        name: `${span.name} ${{ [leader.id]: 'leader', [other.id]: 'other' }[span.gateway] ?? 'host'}`,
      })),
    );

  const result = (await send('/api/call', call, { name: 'web-1__get_system_info' })).body;
  const { approval_id } = (await send('/api/call', held, { name: 'web-1__run_command', arguments: { name: 'true' } }))
    .body;
  await other.api('/api/approvals', { body: { id: approval_id, decision: 'approve' } });
  await endOf(
    other,
    await send('/api/campaigns', run, { scenarios: [newToy(leader).probe()], agent: 'web-1', trials: 1 }),
  );

  expect(result).toMatchObject({ status: 'success', trace_id: call.traceId });
  expect(placed(await collector.trace(call.traceId, 'mcp.tool_call', 'myrmex.host'))).toEqual([
    'mcp.tool_call other',
    '  mcp.peer_forward other',
    '    mcp.agent_call leader',
    '      myrmex.host host',
  ]);
  expect(placed(await collector.trace(held.traceId, 'mcp.tool_call', 'mcp.tool_call', 'myrmex.approval_wait'))).toEqual(
    [
      'mcp.tool_call other',
      '  myrmex.approval_wait other',
      '  mcp.tool_call leader',
      '    mcp.agent_call leader',
      '      myrmex.host host',
    ],
  );
  expect(placed(await collector.trace(run.traceId, 'myrmex.run', 'mcp.peer_forward')).slice(0, 4)).toEqual([
    'mcp.peer_forward other',
    '  myrmex.run leader',
    '    myrmex.trial leader',
    '      mcp.tool_call leader',
  ]);
});
