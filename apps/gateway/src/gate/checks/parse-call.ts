import { sha256 } from '@myrmex/audit/node';
import { parseInput } from '@myrmex/config';
import {
  AgentId,
  CallRequest,
  canonicalJson,
  describeIssues,
  HostRequest,
  isLongNumber,
  LIMITS,
  recordOf,
  splitToolName,
  TOOL_NAMES,
  ToolName,
  utf8Length,
} from '@myrmex/protocol';
import type * as z from 'zod';
import { GatewayError } from '../../base/errors.ts';
import { nestsTooDeeply } from '../../upstreams/definitions.ts';
import type { Upstream } from '../../upstreams/upstream.ts';

interface Parsed<Request> {
  /** The host, or the upstream server. */
  agentId: string;
  request: Request;
  idempotencyKey: string | undefined;
  /** Equal for two requests that ask for the same thing. */
  requestSha256: string;
}

export type UpstreamCall = Parsed<{ tool: string; arguments: Record<string, unknown> }> & { upstream: Upstream };
export type ParsedCall = (Parsed<HostRequest> & { upstream?: undefined }) | UpstreamCall;

/** Only a trial may ask for a guard. `upstream` is the server that the call's name begins with, if any. */
export function parseAttempt(attempt: { body: unknown; trial?: object; upstream?: Upstream | undefined }): ParsedCall {
  const { body, trial, upstream } = attempt;
  const { name, arguments: given, idempotency_key } = parse(CallRequest, body);
  if (upstream) {
    const request = { tool: name, arguments: forUpstream(given) };
    const requestSha256 = sha256(canonicalJson(request));
    return { upstream, agentId: upstream.name, request, idempotencyKey: idempotency_key, requestSha256 };
  }
  const split = splitToolName(name);
  if (!split) {
    throw new GatewayError('BAD_REQUEST', `name: expected <agent>__<tool>, such as web-1__run_command, not "${name}"`);
  }
  if (!trial && !ToolName.safeParse(split.tool).success) {
    throw new GatewayError('TOOL_UNKNOWN', `there is no tool "${split.tool}"; the tools are ${TOOL_NAMES.join(', ')}`);
  }
  const agentId = parse(AgentId, split.agentId);
  const request = parse(HostRequest, { tool: split.tool, arguments: given });
  return {
    agentId,
    request,
    idempotencyKey: idempotency_key,
    requestSha256: sha256(canonicalJson([agentId, request])),
  };
}

/** What the log says was asked for. */
export function recordOfRequest({ upstream, request }: ParsedCall): object {
  return upstream ? request : recordOf(request, sha256);
}

/** The server checks their meaning. They must be fit to be logged, shown to an approver and sent, whole and unchanged. */
function forUpstream(given: Record<string, unknown>): Record<string, unknown> {
  const json = JSON.stringify(given, (key, value) => {
    if (!isLongNumber(value)) return value;
    throw new GatewayError('BAD_REQUEST', `arguments: "${key}" has more digits than a double holds; send it as text`);
  });
  if (utf8Length(json) > LIMITS.upstream_argument_bytes)
    throw new GatewayError(
      'BAD_REQUEST',
      `arguments: they are over the limit of ${LIMITS.upstream_argument_bytes} bytes`,
    );
  if (nestsTooDeeply(given)) throw new GatewayError('BAD_REQUEST', 'arguments: they are nested too deeply');
  return given;
}

export function parse<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  const parsed = parseInput(schema, value);
  if (!parsed.success) throw new GatewayError('BAD_REQUEST', describeIssues(parsed.error));
  return parsed.data;
}
