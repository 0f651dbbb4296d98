import {
  bearerHeaders,
  ClientError,
  type ClientOptions,
  fromTransportError,
  type HttpResponse,
  refusalIn,
  TransportError,
  unreadable,
} from '@myrmex/client';
import { type CallStatus, type ErrorInfo, errorInfo, LIMITS, tryParseJson, utf8Length } from '@myrmex/protocol';
import * as z from 'zod';

const VERSION_KEY = 'io.modelcontextprotocol/protocolVersion';
/** Outside the range that JSON-RPC keeps for itself. */
const GATEWAY_ERROR = -31_000;

export const RequestId = z.union([z.string(), z.number()]);
export type RequestId = z.infer<typeof RequestId>;

const Params = z.object({
  name: z.string().optional().catch(undefined),
  requestId: RequestId.optional().catch(undefined),
  _meta: z
    .object({ [VERSION_KEY]: z.string() })
    .optional()
    .catch(undefined),
});

/** The little that the bridge reads of a client's message. The gateway gets the line as it came, and judges it. */
export const Message = z.object({ id: RequestId.optional(), method: z.string(), params: Params.catch({}) });
export type Message = z.infer<typeof Message>;

export const Answer = z.union([
  z.object({ result: z.record(z.string(), z.unknown()) }),
  z.object({ error: z.looseObject({ code: z.int(), message: z.string() }) }),
]);
export type Answer = z.infer<typeof Answer>;

/** From 2026-07-28 on, every request names its revision. Before, only `initialize` does. */
export function revisionOf({ params }: Message): string | undefined {
  return params._meta?.[VERSION_KEY];
}

/** Stands in for the gateway's answer. A model sees the result of a tool, and often never sees a JSON-RPC error. */
export function failedAnswer(request: Message, status: CallStatus, error: ErrorInfo): Answer {
  const text = `${error.code}: ${error.message}${error.detail ? `\n${error.detail}` : ''}`;
  if (request.method !== 'tools/call') return { error: { code: GATEWAY_ERROR, message: text, data: error } };
  const result = { content: [{ type: 'text', text }], structuredContent: { status, error }, isError: true };
  return { result: revisionOf(request) ? { ...result, resultType: 'complete' } : result };
}

/** Longer than the gateway waits for a host, so that its own verdict on a lost call arrives first. */
const DEADLINE_MS = 95_000;
/** No real name is this long, and a server hangs up on headers that are much longer. */
const HEADER_CHARACTERS = 512;

interface Outgoing {
  request: Message;
  body: string;
  revision: string | undefined;
}

/** Sends one request, once. Whatever becomes of it, there is an answer. */
export async function forward({ url, token, transport }: ClientOptions, outgoing: Outgoing): Promise<Answer> {
  const { request, body } = outgoing;
  // The gateway hangs up on an upload that is too large, which would look like a lost answer.
  if (utf8Length(body) > LIMITS.body_bytes) {
    const message = `the request is larger than the limit of ${LIMITS.body_bytes} bytes; send less`;
    return failedAnswer(request, 'denied', errorInfo('TOO_LARGE', message));
  }
  const headers = { ...protocolHeaders(outgoing), ...bearerHeaders(token) };
  const post = { method: 'POST', url: new URL(`${url}/mcp`), headers, body, deadlineMs: DEADLINE_MS } as const;
  try {
    return answerIn(await transport.send(post), request, url);
  } catch (error) {
    if (error instanceof ClientError) return refusedAnswer(request, error);
    if (!(error instanceof TransportError)) throw error;
    if (error.failure === 'unanswered') return lost(request, `no answer from ${url}: ${error.message}`);
    return failedAnswer(request, 'unreachable', fromTransportError(error, url).info);
  }
}

function protocolHeaders({ request: { method, params }, revision }: Outgoing): Record<string, string> {
  return {
    accept: 'application/json, text/event-stream',
    'content-type': 'application/json',
    'mcp-method': headerValue(method),
    ...(params.name !== undefined && { 'mcp-name': headerValue(params.name) }),
    ...(revision !== undefined && { 'mcp-protocol-version': headerValue(revision) }),
  };
}

function headerValue(whole: string): string {
  const text = whole.slice(0, HEADER_CHARACTERS);
  return /^[\w./-]+$/.test(text) ? text : `=?base64?${Buffer.from(text).toString('base64')}?=`;
}

function answerIn(response: HttpResponse, request: Message, url: string): Answer {
  const answer = Answer.safeParse(tryParseJson(response.body)).data;
  if (answer) return answer;
  const refusal = refusalIn(response, url);
  return refusal ? refusedAnswer(request, refusal) : lost(request, unreadable(response, url).message);
}

const STATUS_OF_FATE = { rejected: 'denied', unsent: 'unreachable', uncertain: 'unknown' } as const;

function refusedAnswer(request: Message, { fate, info }: ClientError): Answer {
  return failedAnswer(request, STATUS_OF_FATE[fate], info);
}

function lost(request: Message, message: string): Answer {
  const advice =
    'It may have taken effect. If it had an idempotency_key, send it again unchanged to learn its result. If not, check the host first.';
  return failedAnswer(request, 'unknown', errorInfo('CONNECTION_LOST', message, advice));
}
