import {
  type ErrorCode,
  errorInfo,
  gatewayUrlProblem,
  LIMITS,
  parseBoundedJson,
  tryParseJson,
  utf8Length,
} from '@myrmex/protocol';
import type * as z from 'zod';
import { refusalIn, unreadable } from './answer.ts';
import { ClientError, fromTransportError } from './client-error.ts';
import { bearerHeaders } from './token-source.ts';
import { type HttpRequest, type HttpResponse, proxyFailure, type Transport, TransportError } from './transport.ts';

export interface ClientOptions {
  url: string;
  /** The token is null where a cookie or a client certificate stands for one, or the transport adds it. */
  token: string | null;
  transport: Transport;
  /** Gives further headers for each POST, such as `traceparent`. */
  traceHeaders?: (() => Record<string, string>) | undefined;
}

type Query = Record<string, string | number | undefined>;
export type Cancellable = Pick<HttpRequest, 'signal'>;
/** `onlyReads` marks a POST that changes nothing, as no GET does. */
type Patience = Cancellable & { deadlineMs?: number; onlyReads?: true };
/** The command line builds a schema when it is first named. A function puts that off until the request has left. */
type Schema<T> = z.ZodType<T> | (() => z.ZodType<T>);

const REQUEST_DEADLINE_MS = 45_000;

/** Sends requests to one gateway with one token, and holds each answer to its schema. */
export class Requests {
  /** The gateway's URL, with no slash at the end. */
  readonly url: string;
  readonly #credentials: Record<string, string>;
  readonly #transport: Transport;
  readonly #traceHeaders: ClientOptions['traceHeaders'];

  constructor({ url, token, transport, traceHeaders }: ClientOptions) {
    const problem = gatewayUrlProblem(url);
    if (problem) throw rejected('BAD_REQUEST', `bad gateway URL: ${problem}`);
    this.url = new URL(url).href.replace(/\/+$/, '');
    this.#credentials = bearerHeaders(token);
    this.#transport = transport;
    this.#traceHeaders = traceHeaders;
  }

  async *pages<Page extends { next: string; end: boolean }>(
    path: string,
    query: Query,
    schema: z.ZodType<Page>,
    patience: Patience = {},
  ): AsyncGenerator<Page> {
    let cursor: string | undefined;
    for (;;) {
      const page = await this.get(path, { ...query, cursor }, schema, patience);
      yield page;
      if (page.end) return;
      cursor = this.advance(cursor, page.next);
    }
  }

  advance(cursor: string | undefined, next: string): string {
    if (next !== cursor) return next;
    throw new ClientError('uncertain', errorInfo('INTERNAL', `${this.url} sent the same page twice; see its own log`));
  }

  get<T>(path: string, query: Query, schema: z.ZodType<T>, patience: Patience = {}): Promise<T> {
    const url = new URL(this.url + path);
    for (const [name, value] of Object.entries(query))
      if (value !== undefined) url.searchParams.set(name, String(value));
    return this.#send({ method: 'GET', url, headers: {}, deadlineMs: REQUEST_DEADLINE_MS, ...patience }, schema);
  }

  async post<T>(path: string, value: object, schema: Schema<T>, patience: Patience = {}): Promise<T> {
    const body = JSON.stringify(value);
    // The gateway hangs up on an upload that is too large, which would look like a lost answer.
    if (utf8Length(body) > LIMITS.body_bytes) {
      throw rejected('TOO_LARGE', `the request is larger than the limit of ${LIMITS.body_bytes} bytes; send less`);
    }
    const headers = { ...this.#traceHeaders?.(), 'content-type': 'application/json' };
    const url = new URL(this.url + path);
    return this.#send({ method: 'POST', url, headers, body, deadlineMs: REQUEST_DEADLINE_MS, ...patience }, schema);
  }

  async #send<T>({ onlyReads, ...request }: HttpRequest & Patience, schema: Schema<T>): Promise<T> {
    const headers = { ...request.headers, accept: 'application/json', ...this.#credentials };
    const built = typeof schema === 'function' ? schema : (): z.ZodType<T> => schema;
    try {
      return readAnswer(await this.#transport.send({ ...request, headers, meanwhile: built }), built(), this.url);
    } catch (error) {
      if (!(error instanceof TransportError)) throw error;
      throw fromTransportError(error, this.url, onlyReads ?? request.method === 'GET');
    }
  }
}

/** A path in which each inserted value stays within its segment. */
export function route(parts: TemplateStringsArray, ...values: string[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

function rejected(code: ErrorCode, message: string): ClientError {
  return new ClientError('rejected', errorInfo(code, message));
}

/** The body, if it fits `schema`. Otherwise throws the gateway's error, or says that the answer cannot be read. */
function readAnswer<T>(response: HttpResponse, schema: z.ZodType<T>, url: string): T {
  // Most commands read one answer, and compiling a parser for it would take longer than reading it without.
  const answer = schema.safeParse(tryParseJson(response.body, parseBoundedJson), { jitless: true });
  if (answer.success) return answer.data;
  throw refusalIn(response, url) ?? proxyFailure(response.status) ?? unreadable(response, url);
}
