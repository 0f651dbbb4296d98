import { AgentPage, AgentQuery, CallResult, GATEWAY, Id, LIMITS, splitToolName } from '@myrmex/protocol';
import * as z from 'zod';
import { ANY_PERSON } from '../../access/rights.ts';
import type { Gate } from '../../gate/gate.ts';
import { type AgentListParts, listAgents } from '../../hosts/agent-list.ts';
import { type AskToolParts, askGemma, collect, humanizeSyslog, placeOfResult } from './ask-tools.ts';
import {
  type CallContext,
  type CallTool,
  defineCallTool,
  ownResult,
  type RefusalParts,
  withOutput,
} from './define-call-tool.ts';
import { defineTool, type GatewayTool, READS, type ToolContext } from './define-tool.ts';
import { compare, freeze, history, memory } from './reliability-benchmarks.ts';
import { type EvidenceParts, evidence } from './reliability-evidence.ts';
import { type StartParts, start } from './reliability-start.ts';
import { type StatusParts, status, stop } from './reliability-status.ts';
import { callResult, dataResult } from './tool-result.ts';

/** All that the tools need between them. */
export type ToolParts = AgentListParts & AskToolParts & RefusalParts & StartParts & StatusParts & EvidenceParts;

const HostQuery = z.strictObject({ ...AgentQuery.shape, limit: z.int().min(1).max(LIMITS.page_lines).default(100) });

/** Every tool that the gateway answers itself. */
export const GATEWAY_TOOLS: readonly (GatewayTool<ToolParts> | CallTool<ToolParts>)[] = [
  defineTool({
    name: 'list_agents',
    permission: ANY_PERSON,
    place: 'here',
    description: 'List the hosts that this token may use, with their tags and whether they are online.',
    annotations: { title: 'List hosts', ...READS },
    input: HostQuery,
    output: AgentPage,
    run: async ({ parts, caller }: ToolContext<AgentListParts>, query) =>
      dataResult(await listAgents(parts, caller, query)),
  }),
  defineTool({
    name: 'get_result',
    permission: { role: 'read-only' },
    place: ({ call_id }) => placeOfResult(call_id),
    description: 'Collect the result of an earlier call whose status was pending_approval or unknown. Runs nothing.',
    annotations: { title: 'Collect a result', ...READS },
    input: z.strictObject({
      call_id: Id.describe('The call_id in the earlier result.'),
      wait_seconds: z.int().min(0).max(30).default(0).describe('How long to wait while it is pending_approval.'),
    }),
    output: CallResult,
    run: async ({ parts, caller }: ToolContext<AskToolParts>, { call_id, wait_seconds }) =>
      callResult(await collect(parts, caller, call_id, wait_seconds)),
  }),
  // Campaigns from a chat. Their names are those that users of the Hermes Reliability Lab know.
  ...[start, status, stop, evidence, history, freeze, compare, memory],
  defineCallTool({
    permission: { role: 'read-only', tool: 'list_agents' },
    place: 'here',
    description: 'List the hosts that this token may use.',
    input: HostQuery,
    mcpResult: (result) => (result.data ? dataResult(result.data) : callResult(result)),
    async run({ parts, caller, callId }: CallContext<AgentListParts & { gate: Gate }>, query) {
      await parts.gate.takeRate(caller, GATEWAY, 'list_agents');
      const page = await listAgents(parts, caller, query);
      const online = page.agents.filter(({ state }) => state === 'online').map(({ id }) => id);
      const more = page.next === null ? [] : [`There are more hosts; pass "after": "${page.next}".`];
      const lines = [`Connected Agents: ${online.join(', ')}`, ...more];
      return withOutput(ownResult(callId, 'list_agents', 'success'), lines, page);
    },
  }),
  askGemma,
  humanizeSyslog,
];

/** Finds a tool by the name that an MCP client gives. */
export function gatewayToolNamed(given: string): GatewayTool<ToolParts> | undefined {
  return (
    GATEWAY_TOOLS.find(({ name }) => given === name) ??
    GATEWAY_TOOLS.find(({ name }) => given === `${GATEWAY}__${name}` && !splitToolName(name))
  );
}

/** The tools that `POST /api/call` takes too. */
export const CALL_TOOLS = GATEWAY_TOOLS.filter((tool) => 'answer' in tool);
