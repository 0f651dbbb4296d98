import {
  type CallToolResult,
  Client,
  isJSONRPCRequest,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  SSEClientTransport,
  SseError,
  StreamableHTTPClientTransport,
  type Transport,
} from '@modelcontextprotocol/client';
import { codeOf, LIMITS, ToolDefinition, VERSION } from '@myrmex/protocol';
import { formsOf, hideForms } from '@myrmex/secrets';
import { doneWithin } from '../base/in-time.ts';
import { Allowance, UpstreamFault, type Wire } from './allowance.ts';
import { boundedFetch } from './bounded-fetch.ts';
import { ProgramTransport } from './program-transport.ts';
import type { Endpoint, UpstreamSettings } from './settings.ts';

const MOST_PAGES = 64;

/** Only `refusal` and `result` hold a server's words. */
export type Answer = { result: CallToolResult } | { refusal: string } | { lost: string };

export interface Ending {
  reason: string;
  /** The end of its stderr. */
  stderr?: string | undefined;
}

/** One connection to a server, from its handshake to its end. The client offers it no capability at all. */
export class Session {
  readonly ended: Promise<Ending>;
  readonly #settings: UpstreamSettings;
  readonly #hidden: string[];
  readonly #client: Client;
  readonly #transport: Transport;
  #ending: Ending | undefined;
  #onEnded: (ending: Ending) => void = () => {};

  /** With `probes`, it first asks for the revisions that have no handshake, which some older servers do not survive. */
  constructor(settings: UpstreamSettings, { probes, onChanged }: { probes: boolean; onChanged(): void }) {
    this.#settings = settings;
    this.#hidden = settings.secrets.flatMap(formsOf);
    this.ended = new Promise((resolve) => {
      this.#onEnded = resolve;
    });
    this.#transport = transportOf(settings, { allowance: new Allowance(), fail: (...why) => this.fail(...why) });
    this.#client = new Client(
      { name: 'myrmex', version: VERSION },
      {
        versionNegotiation: { mode: probes ? 'auto' : 'legacy' },
        inputRequired: { autoFulfill: false },
        listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged } },
      },
    );
    // The old transport would dial again by itself, into a session that has had no handshake. After other trouble, such
    // as a broken stream, a new list shows whether the server is still there.
    this.#client.onerror = (error) => (error instanceof SseError ? this.fail(error) : onChanged());
  }

  get isOver(): boolean {
    return this.#ending !== undefined;
  }

  async open(): Promise<void> {
    // The SDK's wait for a stream to open does not end when its transport is closed.
    const ended = this.ended.then(({ reason }) => Promise.reject(new UpstreamFault(reason)));
    await this.#inTime(Promise.race([this.#client.connect(this.#transport), ended]));
  }

  list(): Promise<ToolDefinition[]> {
    return this.#inTime(this.#pages());
  }

  /** Sends the call once, and never rejects. */
  async call({ name, inputSchema }: ToolDefinition, given: Record<string, unknown>): Promise<Answer> {
    // Given a definition, the SDK never sends a call again. Without an output schema, it runs no pattern of the server's.
    const toolDefinition = { name, inputSchema: { ...inputSchema, type: 'object' as const } };
    const options = { toolDefinition, timeout: this.#settings.timeoutMs };
    try {
      return { result: this.#withoutSecrets(await this.#client.callTool({ name, arguments: given }, options)) };
    } catch (error) {
      if (error instanceof ProtocolError) return { refusal: hideForms(error.message, this.#hidden) };
      return { lost: this.#ending?.reason ?? this.#reasonOf(error) };
    }
  }

  /** The first reason counts. Calls that are waiting end at once. */
  fail(error: unknown, stderr?: string): void {
    if (this.#ending) return;
    const settings = this.#settings;
    const own =
      settings.transport === 'stdio' ? [settings.command, ...settings.args, ...Object.values(settings.env)] : [];
    this.#ending = {
      reason: this.#reasonOf(error),
      stderr:
        stderr &&
        hideForms(stderr, [...this.#hidden, ...own.flatMap((text) => text.split('\n')).flatMap(formsOf)]).trim(),
    };
    this.#onEnded(this.#ending);
    this.#transport.close().catch(() => {});
  }

  /** Resolves once nothing of it is left. */
  async close(): Promise<void> {
    if (!this.#ending && this.#transport instanceof StreamableHTTPClientTransport)
      await doneWithin(500, this.#transport.terminateSession());
    this.fail(new UpstreamFault('the gateway closed the connection'));
    await this.#transport.close();
  }

  async #pages(): Promise<ToolDefinition[]> {
    const tools: ToolDefinition[] = [];
    if (!this.#client.getServerCapabilities()?.tools) return tools;
    let [cursor, bytes]: [string | undefined, number] = [undefined, 0];
    for (let pages = 0; pages < MOST_PAGES; pages++) {
      const params: { cursor?: string } = cursor === undefined ? {} : { cursor };
      const page = await this.#client.request({ method: 'tools/list', params });
      bytes += Buffer.byteLength(JSON.stringify(page.tools));
      if (tools.length + page.tools.length > LIMITS.upstream_tools || bytes > LIMITS.upstream_list_bytes) break;
      tools.push(...this.#withoutSecrets(page.tools).map((tool) => ToolDefinition.parse(tool)));
      cursor = page.nextCursor;
      if (cursor === undefined) return tools;
    }
    const limits = `${LIMITS.upstream_tools} tools, ${LIMITS.upstream_list_bytes} bytes or ${MOST_PAGES} pages`;
    throw new UpstreamFault(`its list of tools is over the limit of ${limits}`);
  }

  /** A server that fails at this is given up. */
  async #inTime<T>(work: Promise<T>): Promise<T> {
    const timer = setTimeout(() => this.fail(new UpstreamFault(this.#silence)), this.#settings.timeoutMs);
    try {
      return await work;
    } catch (error) {
      this.fail(error);
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  get #silence(): string {
    return `it did not answer within ${this.#settings.timeoutMs / 1000} s`;
  }

  /** An error's own text may quote the server, or a URL, so none of it is used. */
  #reasonOf(error: unknown): string {
    if (error instanceof UpstreamFault) return error.message;
    if (error instanceof SdkHttpError) return `it answered with HTTP ${error.data.status}`;
    if (error instanceof SseError) return error.code ? `it answered with HTTP ${error.code}` : 'its stream has failed';
    if (error instanceof ProtocolError) return `it answered with the error ${error.code}`;
    if (error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout) return this.#silence;
    if (error instanceof SdkError && error.code === SdkErrorCode.UnsupportedResultType)
      return 'it asked for more input, which the gateway never gives';
    if (error instanceof Error && error.cause) return this.#reasonOf(error.cause);
    const code = error instanceof SdkError ? undefined : codeOf(error);
    return typeof code === 'string' ? `the connection failed (${code})` : 'its answer does not follow MCP';
  }

  #withoutSecrets<T>(value: T): T {
    const json = JSON.stringify(value);
    if (!this.#hidden.some((form) => json.includes(form))) return value;
    const hide = (text: string): string => hideForms(text, this.#hidden);
    return JSON.parse(json, (_key, each: unknown) => {
      if (typeof each === 'string') return hide(each);
      if (typeof each !== 'object' || each === null || Array.isArray(each)) return each;
      return Object.fromEntries(Object.entries(each).map(([key, member]) => [hide(key), member]));
    });
  }
}

function transportOf(settings: UpstreamSettings, wire: Wire): Transport {
  const transport = settings.transport === 'stdio' ? new ProgramTransport(settings, wire) : overHttp(settings, wire);
  const send = transport.send.bind(transport);
  transport.send = (message, options) => {
    if (isJSONRPCRequest(message)) wire.allowance.expectAnswer();
    return send(message, options);
  };
  return transport;
}

function overHttp({ transport, url, headers }: Endpoint, wire: Wire): Transport {
  const address = new URL(url);
  const options = { requestInit: { headers }, fetch: boundedFetch(address.origin, wire) };
  return transport === 'sse'
    ? new SSEClientTransport(address, options)
    : new StreamableHTTPClientTransport(address, options);
}
