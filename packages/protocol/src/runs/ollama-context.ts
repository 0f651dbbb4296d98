import * as z from 'zod';
import { tryParseJson } from '../values/json.ts';
import { withTimeLimit } from '../values/time-limit.ts';
import type { Usage } from './trial-host.ts';

/** Enough for the longest prompt of an explore campaign with its answer, and for a coding agent's first steps. */
export const LEAST_CONTEXT_TOKENS = 32_768;
export const CONTEXT_CURE =
  'start Ollama with OLLAMA_CONTEXT_LENGTH=64000 or more, and use a model that supports that many tokens';

const LIST_MS = 5000;
/** The smallest context that Ollama gives by default. */
const DEFAULT_TOKENS = 4096;
/** Room for what a model's template and its own system message add. */
const TEMPLATE_TOKENS = 1024;
/** No tokenizer gets more than this out of a token over a whole prompt, once runs of one character are left out. */
const MOST_BYTES_PER_TOKEN = 10;

const Loaded = z.object({ models: z.array(z.object({ name: z.string(), context_length: z.int().optional() })) });
const Text = z.union([z.string(), z.array(z.object({ text: z.string().catch('') }))]).catch('');
const Call = z.object({ function: z.object({ name: z.string(), arguments: z.string() }) });
const Message = z.object({
  role: z.string(),
  content: Text.transform((text) => (typeof text === 'string' ? text : text.map((part) => part.text).join('\n'))),
  reasoning: z.string().optional().catch(undefined),
  tool_calls: z.array(Call).catch([]),
});

export interface Prompt {
  messages: readonly unknown[];
  tools?: unknown;
}

/**
 * Ollama's Chat Completions route drops the messages that do not fit the model's context, or the start of the last one,
 * and answers as if nothing had happened. No field of that route turns this off, so its own routes are asked first.
 * Its context is read before each prompt, since it may have loaded the model anew. Any other server gets at most one
 * GET, and none while no default context could be passed. Nothing here rejects.
 */
export class OllamaContext {
  readonly #server: { baseUrl: string; model: string; apiKey?: string | undefined };
  readonly #looksLikeOllama: boolean;
  #isOllama: boolean | undefined;
  #tokens: number | undefined;

  constructor(server: { baseUrl: string; model: string; apiKey?: string | undefined }) {
    this.#server = server;
    // Ollama's hosted models have their full context, and a trial request would be paid for.
    const isHosted = /[:-]cloud$/.test(server.model) || server.baseUrl.startsWith('https://ollama.com/');
    this.#looksLikeOllama = /:11434\b|ollama/i.test(server.baseUrl);
    if (isHosted || !/\/v1\/*(\?|$)/.test(server.baseUrl)) this.#isOllama = false;
  }

  /** Loads the model if need be, since only then is its context known. Undefined for any other server. */
  async tokens(signal: AbortSignal): Promise<number | undefined> {
    await this.#list(signal);
    if (this.#isOllama && this.#tokens === undefined) {
      await this.#call('chat', signal, { model: this.#server.model, messages: [], stream: false });
      await this.#list(signal);
    }
    return this.#tokens;
  }

  /** Why the prompt must not be sent. */
  async objection(prompt: Prompt, signal: AbortSignal): Promise<string | undefined> {
    // A token is at least one byte.
    const mostTokens = bytesOf(JSON.stringify([prompt.messages, prompt.tools])) + TEMPLATE_TOKENS;
    if (!this.#isOllama && !this.#looksLikeOllama && mostTokens < DEFAULT_TOKENS) return undefined;
    const tokens = await this.tokens(signal);
    if (!this.#isOllama || mostTokens < (tokens ?? 0)) return undefined;
    // A prompt that fits stays in Ollama's cache for the real request.
    const trial = { model: this.#server.model, truncate: false, stream: false, options: { num_predict: 1 } };
    const answer = await this.#call('chat', signal, {
      ...trial,
      messages: nativeMessages(prompt),
      tools: prompt.tools,
    });
    const isTooLong = answer !== undefined && answer.status !== 200 && /context (length|size)/.test(answer.text);
    return isTooLong ? this.#describe('the prompt does not fit') : undefined;
  }

  /**
   * Why a reply cannot be trusted. Ollama also forgets the prompt's start when a long reply fills the context, and an
   * old one takes no notice of `truncate`.
   */
  async doubt(
    prompt: Prompt,
    { input_tokens, output_tokens }: Usage,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const usedTokens = (input_tokens ?? 0) + (output_tokens ?? 0);
    if (this.#isOllama === undefined && usedTokens > DEFAULT_TOKENS) await this.tokens(signal);
    if (!this.#isOllama || !input_tokens) return undefined;
    if (usedTokens > (this.#tokens ?? Infinity)) {
      return this.#describe('the prompt and the reply together did not fit');
    }
    // Templates may leave out what the model said earlier.
    const told = nativeMessages(prompt).flatMap(({ role, content }) => (role === 'assistant' ? [] : content));
    const bytes = bytesOf(told.join('').replace(/(.)\1+/gs, '$1'));
    return bytes > input_tokens * MOST_BYTES_PER_TOKEN ? this.#describe('the prompt was cut to fit') : undefined;
  }

  #describe(what: string): string {
    const size = this.#tokens === undefined ? '' : ` of ${this.#tokens} tokens`;
    return `${what} Ollama's context length${size} for ${this.#server.model}; ${CONTEXT_CURE}`;
  }

  async #list(signal: AbortSignal): Promise<void> {
    if (this.#isOllama === false) return;
    const answer = await this.#call('ps', withTimeLimit(signal, LIST_MS));
    // A server that is down may still be Ollama when it is back.
    if (!answer || answer.status >= 500) return;
    const models = Loaded.safeParse(tryParseJson(answer.text)).data?.models;
    const names = [this.#server.model, `${this.#server.model}:latest`].map((name) => name.toLowerCase());
    this.#isOllama = models !== undefined;
    this.#tokens = models?.find(({ name }) => names.includes(name.toLowerCase()))?.context_length || undefined;
  }

  async #call(
    route: string,
    signal: AbortSignal,
    body?: object,
  ): Promise<{ status: number; text: string } | undefined> {
    const { baseUrl, apiKey } = this.#server;
    try {
      const url = new URL(baseUrl);
      url.pathname = url.pathname.replace(/\/v1\/*$/, `/api/${route}`);
      const response = await fetch(url, {
        ...(body && { method: 'POST', body: JSON.stringify(body) }),
        headers: { 'content-type': 'application/json', ...(apiKey && { authorization: `Bearer ${apiKey}` }) },
        redirect: 'manual',
        signal,
      });
      return { status: response.status, text: await response.text() };
    } catch {
      return undefined;
    }
  }
}

/** The messages in the form of Ollama's own route. Images are left out. */
function nativeMessages({ messages }: Prompt): { role: string; content: string }[] {
  return messages
    .flatMap((message) => Message.safeParse(message).data ?? [])
    .map(({ role, content, reasoning, tool_calls }) => ({
      role,
      content,
      thinking: reasoning,
      tool_calls: tool_calls.map((call) => ({
        function: { name: call.function.name, arguments: tryParseJson(call.function.arguments) ?? {} },
      })),
    }));
}

function bytesOf(text: string): number {
  return new TextEncoder().encode(text).length;
}
