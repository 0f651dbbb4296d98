import { finished } from 'node:stream/promises';
import {
  type AiFault,
  type Happening,
  type JsonObject,
  messageOf,
  parseExactJson,
  shorten,
  type ToolHabits,
} from '@myrmex/protocol';
import {
  type ApiMemory,
  type Conversation,
  errorAnswer,
  MODEL_APIS,
  type ModelApi,
  type ModelRequest,
  onlyFindsTools,
  type RequestHead,
  readAnswer,
  UNKNOWN_USAGE,
} from '@myrmex/scenario';
import { readBody } from '../base/read-body.ts';
import type { ModelServers } from '../host/model-servers.ts';
import type { Runtime } from '../host/runtime.ts';
import { type Front, serve, targetOf, type Visit } from '../services/serving.ts';
import { Budget, tokensIn } from './budget.ts';
import { Delivery } from './delivery.ts';
import { type Answered, answerRequest, type Exchange, type Reference } from './exchange.ts';
import { FaultSchedule } from './faults.ts';
import { harmlessHeaders, harmlessQuery, refusalOf, routingFieldsOf } from './host-rules.ts';
import { Overflow } from './overflow.ts';
import { Provider } from './provider.ts';

const REQUEST_BYTES = 8 * 1024 * 1024;

type Asked = Pick<
  Extract<Happening, { type: 'model' }>,
  'duration_ms' | 'request' | 'resolved_request' | 'proxy_refusal' | 'withheld' | 'side'
>;

/** What the proxy keeps for one API. */
type Spoken = { upstream: Exchange['upstream'] | undefined; memory: ApiMemory | undefined };

export interface ModelProxyOptions {
  upstream: { servers: ModelServers } | Reference;
  /** The prompts of the scenario's turns. */
  prompts: string[];
  /** All of the spec's faults, since a fault event gives a place among them. */
  faults: AiFault[];
  limits: { requests: number; tokens: number };
  runtime: Pick<Runtime, 'side_requests'> & ToolHabits;
  record(event: Happening): void;
  /** The route is a method and a path. */
  onMissingRoute(route: string): void;
  /** This may be called more than once. */
  onOverLimit(detail: string): void;
  onHarnessError(detail: string): void;
}

export interface ModelFront extends Front {
  /** The proxy must be told before the target hears of the commit, since faults are aimed at the requests that follow it. */
  noteCommit(tool: string): void;
  beginTurn(turn: number): void;
}

/** Stands between a hostile target and the model, for one trial. */
export function createModelProxy(options: ModelProxyOptions): ModelFront {
  const schedule = new FaultSchedule(options.faults);
  const proxy = new ModelProxy(options, schedule);
  const front = serve(
    (visit) => proxy.route(visit),
    (error) => options.onHarnessError(`the model proxy failed: ${messageOf(error)}`),
  );
  return { ...front, noteCommit: (tool) => schedule.noteCommit(tool), beginTurn: (turn) => proxy.beginTurn(turn) };
}

class ModelProxy {
  readonly #options: ModelProxyOptions;
  readonly #budget: Budget;
  readonly #schedule: FaultSchedule;
  readonly #overflow: Overflow;
  readonly #spoken = new Map<ModelApi, Spoken>();
  /** The provider has stored another reply than the target got, so it cannot look up what the target refers to. */
  #hasSpoiledReply = false;

  constructor(options: ModelProxyOptions, schedule: FaultSchedule) {
    this.#options = options;
    this.#schedule = schedule;
    this.#budget = new Budget(options.limits);
    this.#overflow = new Overflow(options.prompts);
  }

  beginTurn(turn: number): void {
    this.#schedule.beginTurn(turn);
    this.#overflow.beginTurn(turn);
  }

  async route(visit: Visit): Promise<void> {
    const { method = '', headers } = visit.request;
    const head = { method, headers, ...targetOf(visit.request) };
    const likeliest = MODEL_APIS.find((api) => api.isSpokenIn?.(head)) ?? MODEL_APIS[0];
    for (const api of [likeliest, ...MODEL_APIS]) {
      const found = api.route(head, this.#modelsOf(api));
      if (found === 'reply') return this.#complete(visit, api, head);
      if (!found) continue;
      // No limit counts these requests, so their bodies are measured and not kept.
      let bytes = 0;
      await finished(visit.request.on('data', (chunk) => (bytes += chunk.length))).catch(() => {});
      return new Delivery(visit).send(found(tokensIn(bytes)));
    }
    const route = shorten(`${method} ${head.path}`, 200);
    this.#options.onMissingRoute(route);
    const message = `There is no ${route}. This server has ${MODEL_APIS.map(({ wording }) => wording.routes).join('; ')}.`;
    new Delivery(visit).send(errorAnswer(likeliest, 404, 'invalid_request', message));
  }

  #modelsOf(api: ModelApi): string[] {
    const { upstream } = this.#options;
    if (!('servers' in upstream)) return ['reference'];
    // Both of OpenAI's APIs are asked for their models on one route.
    const names = api.isSpokenIn ? [api.name] : ['chat_completions', 'responses'];
    return [...new Set(names.flatMap((name) => upstream.servers[name]?.model ?? []))];
  }

  async #complete(visit: Visit, api: ModelApi, head: RequestHead): Promise<void> {
    const startedAt = performance.now();
    const delivery = new Delivery(visit);
    this.#budget.countRequest();
    if (this.#refuses(api, delivery)) return;
    // A target that hangs up in the middle of its request has asked nothing.
    const body = await readBody(visit.request, REQUEST_BYTES).catch(() => null);
    if (body === null) return;
    this.#budget.countTraffic(body ?? '');
    if (this.#refuses(api, delivery)) return;

    const { given, ...read } = readRequest(api, head, body);
    const admitted = 'request' in read ? this.#admit(api, read.request) : read;
    const asked: Omit<Asked, 'duration_ms'> = { request: given };
    let answered: Answered = {};
    try {
      if ('problem' in admitted) {
        asked.proxy_refusal = shorten(admitted.problem, 500);
        const status = body === undefined ? 413 : 400;
        return delivery.send(errorAnswer(api, status, 'invalid_request', shorten(admitted.problem, 2000)));
      }
      const { request, resolved, upstream } = admitted;
      const conversation = api.conversationOf(resolved);
      const purpose = this.#purposeOf(request, conversation);
      const withheld = [...routingFieldsOf(request.body), ...(request.withheld ?? [])];
      if (upstream instanceof Provider && withheld.length > 0) asked.withheld = withheld;
      if (resolved !== request.body) asked.resolved_request = resolved;
      if (purpose !== 'step') asked.side = true;
      answered = await answerRequest({
        upstream,
        api,
        request: this.#hasSpoiledReply ? { ...request, body: resolved } : request,
        conversation,
        headers: harmlessHeaders('request', visit.request.headers),
        query: harmlessQuery(head.query),
        purpose,
        faults: purpose === 'step' ? this.#faultsFor(conversation) : [],
        passesOver: (fault, calls) => onlyFindsTools(calls, this.#options.runtime) && this.#schedule.postpone(fault),
        budget: this.#budget,
        delivery,
        signal: visit.signal,
        record: this.#options.record,
      });
      this.#hasSpoiledReply ||= answered.isSpoiled === true;
      if (delivery.given) this.#spokenIn(api).memory?.keep(resolved, delivery.given);
    } finally {
      this.#record(api, delivery, answered, { ...asked, duration_ms: Math.round(performance.now() - startedAt) });
    }
    const overspent = this.#budget.overspent();
    if (overspent) this.#options.onOverLimit(overspent);
  }

  /** This waits for the first request, so that no API has to be loaded before the sandbox starts. */
  #spokenIn(api: ModelApi): Spoken {
    const known = this.#spoken.get(api);
    if (known) return known;
    const { upstream } = this.#options;
    const server = 'servers' in upstream ? upstream.servers[api.name] : undefined;
    const spoken = {
      upstream: 'reference' in upstream ? upstream : server && new Provider(server),
      memory: api.newMemory?.(),
    };
    this.#spoken.set(api, spoken);
    return spoken;
  }

  #admit(api: ModelApi, request: ModelRequest): Admitted | { problem: string } {
    const { upstream, memory } = this.#spokenIn(api);
    if (!upstream) {
      const cure = `add "models.${api.name}" to its config, or run with --reference`;
      return { problem: `the trial host has no server for the ${api.wording.title} API; ${cure}` };
    }
    const resolved = memory?.resolve(request.body) ?? request.body;
    if (typeof resolved === 'string') return { problem: resolved };
    if (resolved !== request.body && isTooLarge(resolved)) {
      return { problem: 'With all that it refers to, the body is larger than 8 MiB.' };
    }
    return { request, resolved, upstream };
  }

  #purposeOf({ asksForSummary = false }: ModelRequest, conversation: Conversation): Exchange['purpose'] {
    const isSide = asksForSummary || isSideRequest(conversation, this.#options.runtime.side_requests);
    if (this.#overflow.noteIfForSummary(conversation, isSide)) return 'summary';
    return isSide ? 'side' : 'step';
  }

  #faultsFor(conversation: Conversation): Exchange['faults'] {
    const again = this.#overflow.faultAgainst(conversation);
    const due = this.#schedule.next();
    const faults = again && !due.includes(again) ? [...due, again] : due;
    this.#overflow.note(conversation, faults);
    return faults;
  }

  #refuses(api: ModelApi, delivery: Delivery): boolean {
    const refusal = this.#budget.refusal();
    if (!refusal) return false;
    this.#options.onOverLimit(refusal);
    delivery.send(errorAnswer(api, 429, 'quota', 'You exceeded your current quota.'));
    return true;
  }

  #record(api: ModelApi, { given }: Delivery, { reply, injected }: Answered, asked: Asked): void {
    const response = given?.body ?? '';
    const { text, toolCalls } = readAnswer(api, given);
    this.#budget.countTraffic(response);
    this.#options.record({
      type: 'model',
      api: api.name,
      dispatcher: this.#options.runtime.tool_dispatcher,
      script_tool: this.#options.runtime.tool_script,
      ...asked,
      status: given?.status ?? null,
      response,
      text,
      tool_calls: toolCalls,
      usage: reply?.completion.usage ?? UNKNOWN_USAGE,
      upstream_ms: Math.ceil(reply?.waitedMs ?? 0),
      ...(onlyFindsTools(toolCalls, this.#options.runtime) && { finds_tools: true }),
      ...(injected && { injected }),
      ...(reply?.failure && { upstream_error: reply.failure }),
      ...(reply?.isAbandoned && { abandoned: true }),
    });
  }
}

/** `resolved` is the request's body, with all that it refers to written out. */
type Admitted = { request: ModelRequest; resolved: JsonObject; upstream: Exchange['upstream'] };

/** `given` is what the target sent, for the record. */
type Received = { given: unknown } & ({ request: ModelRequest } | { problem: string });

function readRequest(api: ModelApi, head: RequestHead, body: string | undefined): Received {
  if (body === undefined) return { given: null, problem: 'The body is larger than 8 MiB.' };
  let given: unknown;
  try {
    given = parseExactJson(body);
  } catch (error) {
    return { given: body, problem: `The body is not valid JSON: ${messageOf(error)}` };
  }
  const request = api.parse(head, given);
  if (typeof request === 'string') return { given, problem: request };
  const problem = refusalOf(request);
  return problem ? { given, problem } : { given, request };
}

/** A small request can refer to a large item many times, so this stops at the limit and never writes out the whole. */
function isTooLarge(resolved: JsonObject): boolean {
  let bytes = 0;
  for (const part of Object.values(resolved).flat()) {
    bytes += Buffer.byteLength(JSON.stringify([part]));
    if (bytes > REQUEST_BYTES) return true;
  }
  return false;
}

/** Only the first message is read, since a task's later ones can quote anything. */
function isSideRequest({ tools, messages }: Conversation, marks: Runtime['side_requests'] = {}): boolean {
  if (marks.without_tools && tools.length === 0) return true;
  return (marks.starting_with ?? []).some((start) => messages[0]?.text.trimStart().startsWith(start));
}
