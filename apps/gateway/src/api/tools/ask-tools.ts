import {
  AgentId,
  type Ask,
  AskRequest,
  AskText,
  type CallResult,
  type CallStatus,
  errorInfo,
  LIMITS,
  obstacleOf,
  type Principal,
} from '@myrmex/protocol';
import { askLines } from '@myrmex/report';
import * as z from 'zod';
import { GatewayError } from '../../base/errors.ts';
import type { AskPolicy } from '../../features/asks/admission.ts';
import { ASK_ID_PREFIX, type Asks } from '../../features/asks/asks.ts';
import type { CallLookup } from '../../gate/call-lookup.ts';
import type { Place } from '../../peers/ownership.ts';
import { type CallContext, defineCallTool, ownResult, withOutput } from './define-call-tool.ts';
import { CHANGES, READS } from './define-tool.ts';

/** Less than the minute after which MCP clients commonly give up. */
const WAIT_MS = 50_000;

export interface AskToolParts {
  asks: Asks;
  callLookup: CallLookup;
  policy: () => AskPolicy;
}

const hasModel = ({ policy }: AskToolParts): boolean => policy().explore.model !== null;

export const askGemma = defineCallTool({
  permission: { role: 'read-only', tool: 'ask_gemma' },
  place: 'ask',
  description: "Have the gateway's model answer by calling tools on hosts, with this token's rights.",
  mcp: { title: 'Ask the model', ...CHANGES, openWorldHint: true },
  input: z.strictObject({
    prompt: AskText.describe('A question or a task, in plain words.'),
    all_agents: z.boolean().optional().describe("Every host in the token's scope. It outranks the next two."),
    agent_ids: z.array(AgentId).max(LIMITS.ask_hosts).optional().describe('Some hosts. It outranks agent_id.'),
    agent_id: AgentId.optional().describe('One host.'),
    plan: AskRequest.shape.plan,
  }),
  isOffered: hasModel,
  run(context, { prompt, plan, all_agents, agent_ids = [], agent_id }) {
    const named = agent_ids.length > 0 ? agent_ids : agent_id && [agent_id];
    const agents = all_agents ? 'all' : named;
    if (!agents) throw new GatewayError('BAD_REQUEST', 'name the hosts with agent_id, agent_ids or all_agents');
    return askAndWait(context, 'ask_gemma', { prompt, plan, agents });
  },
});

export const humanizeSyslog = defineCallTool({
  permission: { role: 'read-only', tool: 'humanize_syslog' },
  place: 'ask',
  description: "Have the gateway's model explain a line from a log. Runs nothing.",
  mcp: { title: 'Explain a log line', ...READS },
  input: z.strictObject({ agent_id: AgentId.describe('The host that the line is from.'), log_line: AskText }),
  isOffered: hasModel,
  run: (context, { agent_id, log_line }) =>
    askAndWait(context, 'humanize_syslog', { prompt: log_line, agents: [agent_id] }),
});

async function askAndWait(
  context: CallContext<AskToolParts>,
  tool: Ask['tool'],
  request: AskRequest,
): Promise<CallResult> {
  const { parts, caller, origin, idempotencyKey: idempotency_key } = context;
  const { id } = await parts.asks.start(caller, { ...request, idempotency_key }, { tool, via: origin.via });
  return asCall(await parts.asks.wait(id, WAIT_MS));
}

function isAsk(id: unknown): boolean {
  return typeof id === 'string' && id.startsWith(`${ASK_ID_PREFIX}_`);
}

/** Only the leader can wait for an open ask. */
export function placeOfResult(id: unknown): Place {
  return isAsk(id) ? 'leader_if_any' : 'here';
}

/** The result of a call or of an ask, whichever has this id. */
export async function collect(
  { asks, callLookup }: AskToolParts,
  caller: Principal,
  id: string,
  waitSeconds: number,
): Promise<CallResult> {
  if (!isAsk(id)) return callLookup.resultOf(caller, id, waitSeconds);
  await asks.requireVisible(caller, id);
  return asCall(await asks.wait(id, waitSeconds * 1000));
}

/** An ask that ended at a held step goes by that call's id, which is the one to come back for. */
function asCall(ask: Ask): CallResult {
  const obstacle = obstacleOf(ask);
  const held = obstacle?.status === 'pending_approval' ? obstacle : undefined;
  const running = errorInfo('ASK_RUNNING', `the model is still at work; collect the result of ${ask.id} later`);
  const ending = ownResult(held?.call_id ?? ask.id, ask.tool, statusOf(ask), ask.ended_at ? ask.error : running);
  return {
    ...withOutput(ending, askLines(ask), ask),
    ...(held && { approval_id: held.approval_id }),
    duration_ms: ask.ended_at ? Date.parse(ask.ended_at) - Date.parse(ask.created_at) : 0,
  };
}

/** `denied` and `unreachable` promise that nothing ran, so they are only for an ask of which that is true. */
function statusOf(ask: Ask): CallStatus {
  if (!ask.ended_at || ask.error?.code === 'ASK_INTERRUPTED') return 'unknown';
  if (!ask.error) return 'success';
  const status = obstacleOf(ask)?.status ?? 'failure';
  if (status !== 'denied' && status !== 'unreachable') return status;
  const ranNothing = ask.steps.every(({ result }) => result?.status === 'denied' || result?.status === 'unreachable');
  return ranNothing ? status : 'failure';
}
