import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Exchange,
  isAboutParameters,
  type ModelSettings,
  OllamaContext,
  shorten,
  withTimeLimit,
} from '@myrmex/protocol';
import { Redactor } from '@myrmex/secrets';
import * as z from 'zod';
import { toDotPath } from 'zod/v4/core';
import { type Budget, estimateTokens, type Reserve } from './budget.ts';
import { type Completion, type CompletionRequest, complete } from './completion.ts';
import { ModelError } from './model-error.ts';
import { readReply } from './read-reply.ts';

export type Message = Exchange['messages'][number];

export interface Question<Value> {
  /** Unique within a journal. The question's requests are kept under KEY/1, KEY/2 and so on. */
  key: string;
  role: string;
  /** They must describe the answer in words, because a server may ignore its schema. */
  messages: readonly Message[];
  answer: z.ZodType<Value>;
  /** What else is wrong with an answer. It goes back to the model, as the schema's objections do. */
  check?: (value: Value) => string[] | Promise<string[]>;
  /** How often an answer may be sent back. The default is 2. */
  repairs?: number;
  reserve?: Reserve | undefined;
}

export interface Journal {
  /** An exchange that an earlier attempt kept. It is used in place of a request. */
  find?(key: string): Exchange | undefined;
  /** Gets each exchange, redacted, before its reply is used. */
  keep(key: string, exchange: Exchange): void | Promise<void>;
}

export interface ModelClientOptions {
  settings: ModelSettings;
  budget: Budget;
  journal: Journal;
  signal: AbortSignal;
  /** More secrets to hide, besides this server's key. */
  secrets?: readonly string[];
  wait?: (ms: number, signal: AbortSignal) => Promise<void>;
}

type Dialect = Pick<CompletionRequest, 'format' | 'limitName'>;

/** One question's way through its requests. */
interface Asking extends Pick<Question<unknown>, 'key' | 'role' | 'reserve'> {
  schema: Record<string, unknown>;
  dialect: Dialect;
  requests: number;
}

const RETRIES = 4;
const LONGEST_WAIT_MS = 600_000;
const SHOWN_PROBLEMS = 12;
const PLAINER = { json_schema: 'json_object', json_object: 'text', text: 'text' } as const;
const ONLY_JSON = 'Reply with one JSON object and nothing else.';

/** Asks an OpenAI-compatible server for answers of a given shape. */
export class ModelClient {
  readonly model: string;
  readonly #options: ModelClientOptions;
  readonly #redactor: Redactor;
  readonly #context: OllamaContext;
  /** The last that gave a readable reply. */
  #dialect: Dialect = { format: 'json_schema', limitName: 'max_tokens' };

  constructor(options: ModelClientOptions) {
    const { base_url, model, api_key = '' } = options.settings;
    // Given none, the library would turn to its maker's server.
    if (!/^https?:\/\/./i.test(base_url) || !URL.canParse(base_url)) {
      throw new ModelError('SERVER_FAILED', `the base_url of the model ${model} must be an http or https URL`);
    }
    this.model = model;
    this.#options = options;
    this.#context = new OllamaContext({ baseUrl: base_url, model, apiKey: api_key });
    this.#redactor = new Redactor({ secrets: [api_key, ...(options.secrets ?? [])] });
  }

  /** Rejects with a ModelError, or with the signal's reason. */
  async ask<Value>(question: Question<Value>): Promise<{ value: Value; repairs: number }> {
    const schema = z.toJSONSchema(question.answer, { io: 'input', unrepresentable: 'any' });
    const asking: Asking = { ...question, schema, dialect: this.#dialect, requests: 0 };
    const opening = withJsonRule(question.messages);
    let [messages, problems]: [Message[], string[]] = [opening, []];
    for (let repairs = 0; repairs <= (question.repairs ?? 2); repairs++) {
      const exchange = await this.#exchange(asking, messages, problems);
      const judged = await this.#judge(question, asking, exchange);
      if ('value' in judged) return { value: judged.value, repairs };
      problems = judged.problems.slice(0, SHOWN_PROBLEMS).map((problem) => shorten(problem, 1000));
      messages = [...opening, ...repairRequest(exchange, problems)];
    }
    throw new ModelError('UNUSABLE_ANSWER', `${this.model} gave no usable answer: ${problems[0]}`, problems);
  }

  async #judge<Value>(
    question: Question<Value>,
    asking: Asking,
    exchange: Exchange,
  ): Promise<{ value: Value } | { problems: string[] }> {
    const reading = readReply(exchange);
    if ('problem' in reading) {
      // Some servers accept a format that they cannot produce.
      if (exchange.finish_reason !== 'length') asking.dialect = { ...asking.dialect, format: PLAINER[exchange.format] };
      return { problems: [reading.problem] };
    }
    this.#dialect = asking.dialect;
    const parsed = question.answer.safeParse(reading.json);
    if (!parsed.success) return { problems: parsed.error.issues.map(describeIssue) };
    const problems = (await question.check?.(parsed.data)) ?? [];
    return problems.length > 0 ? { problems } : { value: parsed.data };
  }

  /** The next exchange that has a reply. An earlier attempt's failures are charged, but are no reason to give up. */
  async #exchange(asking: Asking, messages: Message[], problems: string[]): Promise<Exchange> {
    const { budget, journal } = this.#options;
    let [failures, waitMs] = [0, 0];
    for (;;) {
      const key = `${asking.key}/${++asking.requests}`;
      const kept = journal.find?.(key);
      const objection = kept
        ? undefined
        : budget.objection(estimateTokens(messages.map(({ content }) => content)), asking.reserve);
      if (objection) throw new ModelError('BUDGET_EXHAUSTED', objection, problems);
      const { exchange, retryAfterMs } = kept ? { exchange: kept } : await this.#send(asking, messages, waitMs);
      if (!kept) await journal.keep(key, exchange);
      budget.charge(exchange);
      asking.dialect = { ...asking.dialect, format: exchange.format };
      if (exchange.error === undefined) return exchange;

      const other = otherDialect(asking.dialect, exchange);
      if (other) asking.dialect = other;
      waitMs = other || kept ? 0 : this.#waitBeforeRetry(exchange, ++failures, retryAfterMs);
    }
  }

  async #send(
    asking: Asking,
    given: Message[],
    waitMs: number,
  ): Promise<{ exchange: Exchange; retryAfterMs?: number | undefined }> {
    const { settings, budget, signal, wait = pause } = this.#options;
    const started = performance.now();
    if (waitMs > 0) await wait(waitMs, signal);
    const messages = given.map(({ role, content }) => ({ role, content: this.#redactor.text(content).toWellFormed() }));
    const leftMs = budget.left(asking.reserve).seconds * 1000 - waitMs;
    // The margin is for a timer that fires early, and would leave a sliver of the budget.
    const timeoutMs = Math.min(settings.request_seconds * 1000, Math.max(0, leftMs) + 10, 2 ** 31 - 1);
    const request = { ...asking.dialect, messages, schema: asking.schema, timeoutMs };
    const { retryAfterMs, ...completion } = await this.#completeWhole(request);
    const exchange: Exchange = {
      type: 'exchange',
      role: asking.role,
      model: this.model,
      messages,
      format: request.format,
      ...this.#cleaned(completion),
      duration_ms: Math.round(performance.now() - started),
    };
    return { exchange, retryAfterMs };
  }

  /** An answer to a part of the prompt would look like any other, and asking again cannot help. */
  async #completeWhole(request: CompletionRequest): Promise<Completion> {
    const { settings, signal } = this.#options;
    const started = performance.now();
    const patience = withTimeLimit(signal, Math.ceil(request.timeoutMs));
    const objection = await this.#context.objection(request, patience);
    if (objection) throw new ModelError('SERVER_FAILED', objection);
    const timeoutMs = Math.max(1, request.timeoutMs - (performance.now() - started));
    const completion = await complete(settings, { ...request, timeoutMs }, signal);
    const doubt = await this.#context.doubt(request, completion.usage, signal);
    if (doubt) throw new ModelError('SERVER_FAILED', doubt);
    return completion;
  }

  #cleaned(completion: Completion): Completion {
    const { reply, error, ...rest } = this.#redactor.value(completion);
    return {
      ...rest,
      reply: reply?.toWellFormed() ?? null,
      ...(error !== undefined && { error: shorten(error, 2000) }),
    };
  }

  #waitBeforeRetry({ status, error }: Exchange, failures: number, retryAfterMs: number | undefined): number {
    const failed = `the server of the model ${this.model} failed: ${error}`;
    const mayPass = status === undefined || status >= 500 || [408, 409, 429].includes(status);
    const advice = isAboutParameters(failed)
      ? "llm_parameters in the gateway's config can set or drop a field"
      : 'check its base_url, model and api_key';
    if (!mayPass) throw new ModelError('SERVER_FAILED', `${failed}; ${advice}`);
    if (failures > RETRIES) throw new ModelError('SERVER_FAILED', `${failed}; it was tried ${failures} times`);
    const longestMs = Math.min(LONGEST_WAIT_MS, this.#options.budget.left().seconds * 1000);
    if (retryAfterMs && retryAfterMs > longestMs) {
      throw new ModelError(
        'SERVER_FAILED',
        `${failed}; it asks to be left alone for ${Math.ceil(retryAfterMs / 1000)} s`,
      );
    }
    return retryAfterMs ?? 500 * 2 ** failures;
  }
}

function pause(ms: number, signal: AbortSignal): Promise<void> {
  return sleep(ms, undefined, { signal });
}

/** Servers word a refusal of `response_format` in many ways, so any bad request is tried without. */
function otherDialect({ format, limitName }: Dialect, { status = 0, error = '' }: Exchange): Dialect | undefined {
  const isRefusal = [400, 415, 422, 501].includes(status) || (status === 500 && /format|schema|grammar/i.test(error));
  if (!isRefusal) return undefined;
  if (limitName === 'max_tokens' && error.includes('max_completion_tokens')) {
    return { format, limitName: 'max_completion_tokens' };
  }
  return format === 'text' ? undefined : { format: PLAINER[format], limitName };
}

/** JSON mode is refused unless the messages ask for JSON. */
function withJsonRule([first, ...rest]: readonly Message[]): Message[] {
  if (first?.role === 'system') return [{ role: 'system', content: `${first.content}\n\n${ONLY_JSON}` }, ...rest];
  return [{ role: 'system', content: ONLY_JSON }, ...(first ? [first] : []), ...rest];
}

/** Only the latest attempt is shown, so a repair costs no more than the one before. */
function repairRequest({ reply }: Exchange, problems: readonly string[]): Message[] {
  const list = problems.map((problem) => `- ${problem}`).join('\n');
  return [
    { role: 'assistant', content: shorten(reply?.trim() || '(nothing)', 24_000) },
    { role: 'user', content: `That cannot be used:\n${list}\n\nSend the whole JSON object again, corrected.` },
  ];
}

function describeIssue({ path, message }: z.core.$ZodIssue): string {
  return path.length > 0 ? `${toDotPath(path)}: ${message}` : message;
}
