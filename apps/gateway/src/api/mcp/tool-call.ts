import { splitToolName } from '@myrmex/protocol';
import type { Logger } from 'pino';
import * as z from 'zod';
import type { Pins } from '../../upstreams/pins.ts';
import type { Upstreams } from '../../upstreams/upstreams.ts';
import type { Credential } from '../http/credentials.ts';
import type { Unrelayed } from '../http/leader-relay.ts';
import type { ToolContext } from '../tools/define-tool.ts';
import type { ToolParts } from '../tools/registry.ts';

export type McpParts = ToolParts & { upstreams: Upstreams; pins: Pins; logger: Logger };

export interface McpContext extends ToolContext<McpParts> {
  /** The gate is given the credential itself, because it checks it again after a wait. */
  authenticate: Credential['authenticate'];
  /** Set if the call was for the gateway that leads, and no answer came. */
  unrelayed: Unrelayed | undefined;
}

/** The `params` of a `tools/call`. */
export interface McpToolCall {
  name: string;
  arguments?: Record<string, unknown> | undefined;
}

// Takes whatever calls itself a tools/call, so that a malformed one can be recorded.
const Message = z.object({
  method: z.literal('tools/call'),
  params: z
    .object({ name: z.string(), arguments: z.record(z.string(), z.unknown()).optional().catch(undefined) })
    .catch({ name: '' }),
});

export function toolCallIn(message: unknown): McpToolCall | undefined {
  return Message.safeParse(message).data?.params;
}

const WithArguments = z.looseObject({
  method: z.literal('tools/call'),
  params: z.looseObject({ arguments: z.record(z.string(), z.unknown()).nullable() }),
});

/** Models that must fill in every argument write null for one that they leave out. Only an upstream's tool may mean it. */
export function withoutNullArguments(message: unknown, { parts, caller }: McpContext): unknown {
  const call = WithArguments.safeParse(message).data;
  if (!call || (call.params.arguments && parts.upstreams.addressedFor(caller, call.params.name))) return message;
  const given = Object.entries(call.params.arguments ?? {}).filter(([, value]) => value !== null);
  return { ...call, params: { ...call.params, arguments: Object.fromEntries(given) } };
}

/** The same call as `POST /api/call` would take it. Nothing in it is checked yet. */
export function gateRequestOf({ name, arguments: given = {} }: McpToolCall): Record<string, unknown> {
  const { agent, idempotency_key, ...rest } = given;
  const fullName = typeof agent === 'string' && !splitToolName(name) ? `${agent}__${name}` : name;
  return { name: fullName, arguments: rest, idempotency_key };
}
