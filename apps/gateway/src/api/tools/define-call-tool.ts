import type { CallToolResult, ToolAnnotations } from '@modelcontextprotocol/server';
import {
  CallRequest,
  CallResult,
  type CallStatus,
  type ErrorInfo,
  GATEWAY,
  IdempotencyKey,
  type Principal,
  silentEnding,
  type ToolSummary,
  utf8Length,
} from '@myrmex/protocol';
import * as z from 'zod';
import { hasRole, mayUseTool } from '../../access/rights.ts';
import type { Counters } from '../../base/counters.ts';
import { GatewayError, httpStatusOf } from '../../base/errors.ts';
import { newId } from '../../base/id.ts';
import { parse } from '../../gate/checks/parse-call.ts';
import { type Origin, recordRefusal } from '../../gate/checks/refusal.ts';
import type { Place } from '../../peers/ownership.ts';
import type { Journal } from '../../store/journal.ts';
import { type GatewayTool, requirePermission, type ToolContext, type ToolPermission } from './define-tool.ts';
import { inputSchemaOf, outputSchemaOf } from './schemas.ts';
import { callResult } from './tool-result.ts';

export interface RefusalParts {
  journal: Journal;
  counters: Counters;
}

export type CallContext<Parts> = ToolContext<Parts> & { callId: string; idempotencyKey: string | undefined };

interface Definition<Input extends z.ZodObject, Parts> {
  /** It is called as `gateway__` and the name in `tool`. */
  permission: ToolPermission & Required<Pick<ToolPermission, 'tool'>>;
  place: Place;
  description: string;
  input: Input;
  /** Without these it is not listed over MCP, although it can be called there. */
  mcp?: ToolAnnotations & { title: string };
  isOffered?(parts: Parts): boolean;
  mcpResult?(result: CallResult): CallToolResult;
  run(context: CallContext<Parts>, input: z.output<Input>): Promise<CallResult>;
}

interface Arrival {
  authenticate: () => Promise<Principal>;
  /** A `CallRequest`, not yet checked. */
  body: unknown;
  origin: Origin;
}

export interface CallTool<Parts> extends GatewayTool<Parts> {
  summary: (caller: Principal, parts: Parts) => ToolSummary | undefined;
  answer: (parts: Parts, arrival: Arrival) => Promise<CallResult>;
}

/** Defines a tool that looks like a host's: `POST /api/call` takes it as MCP does, and it gives a call's result. */
export function defineCallTool<Input extends z.ZodObject, Parts>(
  definition: Definition<Input, Parts>,
): CallTool<Parts & RefusalParts> {
  const { permission, description, input, mcp, isOffered = () => true, mcpResult = callResult, run } = definition;
  const { tool } = permission;
  const name = `${GATEWAY}__${tool}`;
  const isShown = (caller: Principal, parts: Parts): boolean =>
    hasRole(caller, permission.role, permission.or) && mayUseTool(caller, tool) && isOffered(parts);

  /** As at the gate, a refusal is recorded and is a result, and a request that is at fault is thrown back. */
  async function answer(parts: Parts & RefusalParts, { authenticate, body, origin }: Arrival): Promise<CallResult> {
    const callId = newId('call');
    let caller: Principal | undefined;
    try {
      caller = await authenticate();
      requirePermission(caller, permission);
      const { arguments: given, idempotency_key: idempotencyKey } = parse(CallRequest, body);
      return await run({ parts, caller, origin, callId, idempotencyKey }, parse(input, given));
    } catch (error) {
      if (!(error instanceof GatewayError)) throw error;
      parts.counters.refusals.inc({ code: error.code });
      await recordRefusal(parts.journal, 'call.denied', caller, error, { call_id: callId, tool, ...origin });
      if ([400, 409].includes(httpStatusOf(error.code))) throw error;
      return ownResult(callId, tool, error.code === 'AGENT_UNKNOWN' ? 'unreachable' : 'denied', error.info);
    }
  }

  return {
    name,
    placeFor: () => definition.place,
    answer,
    summary(caller, parts) {
      if (!isShown(caller, parts)) return undefined;
      const { $schema: _dialect, ...input_schema } = z.toJSONSchema(input, { io: 'input' });
      return { name, description, tier: 'read', input_schema };
    },
    listing({ caller, parts }) {
      if (!mcp || !isShown(caller, parts)) return undefined;
      const { title, ...annotations } = mcp;
      const keyed = mcp.readOnlyHint ? input : input.extend({ idempotency_key: IdempotencyKey.optional() });
      const schemas = { inputSchema: inputSchemaOf(keyed), outputSchema: outputSchemaOf(CallResult) };
      return { name, title, description, ...schemas, annotations };
    },
    async call({ parts, caller, origin }, { idempotency_key, ...given }) {
      const body = { name, arguments: given, idempotency_key };
      return mcpResult(await answer(parts, { authenticate: async () => caller, body, origin }));
    },
  };
}

export function ownResult(callId: string, tool: string, status: CallStatus, error?: ErrorInfo | null): CallResult {
  return { call_id: callId, agent_id: GATEWAY, tool, ...silentEnding(status, error ?? undefined), receipts: [] };
}

export function withOutput(result: CallResult, lines: readonly string[], data: CallResult['data']): CallResult {
  const stdout = lines.map((line) => `${line}\n`).join('');
  return { ...result, stdout, stdout_bytes: utf8Length(stdout), data };
}
