import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { VERSION } from '@myrmex/protocol';
import { type Attributes, ROOT_CONTEXT, SpanKind, SpanStatusCode, TraceFlags, trace } from '@opentelemetry/api';
import { parseTraceParent } from '@opentelemetry/core';
import { resourceFromAttributes } from '@opentelemetry/resources';
import {
  AlwaysOnSampler,
  BatchSpanProcessor,
  RandomIdGenerator,
  SamplingDecision,
  TraceIdRatioBasedSampler,
  TracerProvider,
} from '@opentelemetry/sdk-trace';
import { GatewayError } from '../../base/errors.ts';
import type { Span, SpanFacts, SpanName, Tracer } from '../../base/tracer.ts';
import { Collector, type CollectorParts } from './collector.ts';
import type { TracingSettings } from './settings.ts';

const MOST_PENDING = 4096;
const BATCH_DELAY_MS = 1000;
const LAST_BATCH_MS = 1000;
const VALUE_CHARACTERS = 256;

const KINDS: Partial<Record<SpanName, SpanKind>> = {
  'myrmex.cli': SpanKind.CLIENT,
  'mcp.tool_call': SpanKind.SERVER,
  'mcp.peer_forward': SpanKind.CLIENT,
  'mcp.agent_call': SpanKind.CLIENT,
  'mcp.upstream_call': SpanKind.CLIENT,
  'myrmex.host': SpanKind.SERVER,
};

/** The programs for which the gateway speaks, so that they need no library and no way to the collector. */
const OTHER_SERVICES: Partial<Record<SpanName, string>> = { 'myrmex.cli': 'myrmex-cli', 'myrmex.host': 'myrmex-agent' };

/** What is being done now. */
export interface Scope {
  span: Span | undefined;
  /** Set once a caller was accepted, and something was traced for it. */
  isUsed: boolean;
}

/** Load this file only where traces are on, since it loads the SDK. A span is handed to the SDK only as it ends. */
export class OtlpTracer implements Tracer {
  readonly serviceName: string;
  readonly #scopes = new AsyncLocalStorage<Scope>();
  readonly #ids = new RandomIdGenerator();
  readonly #collector: Collector;
  readonly #batches: BatchSpanProcessor;
  readonly #gatewayId: string;
  readonly #providers = new Map<string, TracerProvider>();
  #sampler: TraceIdRatioBasedSampler;
  /** The span that is being handed over. The SDK would otherwise give it ids of its own. */
  #ending = { traceId: '', spanId: '' };
  #clockOffsetMs = 0;

  constructor(settings: TracingSettings, gatewayId: string, parts: CollectorParts) {
    this.serviceName = settings.serviceName;
    this.#gatewayId = gatewayId;
    this.#sampler = new TraceIdRatioBasedSampler(settings.sampleRatio);
    this.#collector = new Collector(settings, parts);
    const limits = { maxQueueSize: MOST_PENDING, scheduledDelayMillis: BATCH_DELAY_MS };
    this.#batches = new BatchSpanProcessor({ exporter: this.#collector, ...limits });
  }

  get current(): Span | undefined {
    return this.#scopes.getStore()?.span;
  }

  now(): number {
    const monotonicMs = performance.now();
    // The wall clock has only whole milliseconds, and is followed when it is set or has drifted.
    if (Math.abs(monotonicMs + this.#clockOffsetMs - Date.now()) > 2) this.#clockOffsetMs = Date.now() - monotonicMs;
    return monotonicMs + this.#clockOffsetMs;
  }

  open(parent: Span | undefined): Span {
    if (!parent) return this.openTrace(this.#ids.generateTraceId());
    const { traceId, spanId: parentId, isSampled } = parent;
    return { traceId, spanId: this.#ids.generateSpanId(), parentId, isSampled, startMs: this.now() };
  }

  /** The id alone decides whether it is sampled, so all requests of one command fare alike, at every gateway. */
  openTrace(traceId: string): Span {
    const isSampled = this.#sampler.shouldSample(ROOT_CONTEXT, traceId).decision !== SamplingDecision.NOT_RECORD;
    return { traceId, spanId: this.#ids.generateSpanId(), isSampled, startMs: this.now() };
  }

  openWork(): Span {
    this.#useScope();
    return this.open(this.current);
  }

  /** The caller's own span. As the standard asks, a `traceparent` that is not valid counts as none. */
  spanIn(traceparent: unknown): Span | undefined {
    const given = typeof traceparent === 'string' && traceparent.length <= 512 && parseTraceParent(traceparent);
    if (!given) return undefined;
    const isSampled = (given.traceFlags & TraceFlags.SAMPLED) !== 0;
    return { traceId: given.traceId, spanId: given.spanId, isSampled, startMs: 0 };
  }

  under<T>(span: Span | undefined, work: () => T): T {
    return this.within({ span, isUsed: false }, work);
  }

  within<T>(scope: Scope, work: () => T): T {
    return this.#scopes.run(scope, work);
  }

  async around<T>(
    name: SpanName,
    facts: SpanFacts,
    work: () => Promise<T>,
    factsOf?: (result: T) => SpanFacts,
  ): Promise<T> {
    if (!this.current?.isSampled) return work();
    const span = this.open(this.current);
    try {
      const result = await this.under(span, work);
      this.end(span, name, { ...facts, ...factsOf?.(result) });
      return result;
    } catch (error) {
      this.end(span, name, { ...facts, error_code: error instanceof GatewayError ? error.code : 'INTERNAL' });
      throw error;
    }
  }

  end(span: Span, name: SpanName, facts: SpanFacts, endMs = this.now()): void {
    const { traceId, parentId, isSampled, startMs } = span;
    if (!isSampled) return;
    this.#useScope();
    if (this.#collector.pending < MOST_PENDING) this.#collector.pending++;
    else return void this.#collector.lose('dropped', 1, `it takes them too slowly, and ${MOST_PENDING} are waiting`);

    const parent = parentId
      ? trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId: parentId, traceFlags: TraceFlags.SAMPLED })
      : ROOT_CONTEXT;
    const options = { kind: KINDS[name] ?? SpanKind.INTERNAL, startTime: startMs, attributes: attributesOf(facts) };
    this.#ending = span;
    const made = this.#providerFor(name).getTracer('myrmex', VERSION).startSpan(name, options, parent);
    if (isFailure(facts)) made.setStatus({ code: SpanStatusCode.ERROR });
    made.end(Math.max(startMs, endMs));
  }

  reload(settings: TracingSettings): void {
    this.#sampler = new TraceIdRatioBasedSampler(settings.sampleRatio);
    this.#collector.aimAt(settings);
  }

  /** Gives the collector a moment for what is left. */
  async close(): Promise<void> {
    const flushed = this.#batches.shutdown().catch(() => {});
    await Promise.race([flushed, sleep(LAST_BATCH_MS, undefined, { ref: false })]);
    await this.#collector.shutdown();
    this.#scopes.disable();
  }

  #useScope(): void {
    const scope = this.#scopes.getStore();
    if (scope) scope.isUsed = true;
  }

  #providerFor(name: SpanName): TracerProvider {
    const service = OTHER_SERVICES[name] ?? this.serviceName;
    const known = this.#providers.get(service);
    if (known) return known;
    const own = { 'service.version': VERSION, 'service.instance.id': this.#gatewayId };
    const provider = new TracerProvider({
      resource: resourceFromAttributes({ 'service.name': service, ...(service === this.serviceName && own) }),
      sampler: new AlwaysOnSampler(),
      idGenerator: { generateTraceId: () => this.#ending.traceId, generateSpanId: () => this.#ending.spanId },
      spanLimits: { attributeValueLengthLimit: VALUE_CHARACTERS },
      spanProcessors: [this.#batches],
    });
    this.#providers.set(service, provider);
    return provider;
  }
}

function attributesOf(facts: SpanFacts): Attributes {
  const attributes: Attributes = {};
  for (const [name, value] of Object.entries(facts)) {
    if (value === undefined || value === null || value === '') continue;
    // A host can put any text there.
    const isFreeText = name === 'error_code' && !/^[A-Z_]+$/.test(String(value));
    attributes[`myrmex.${name}`] = isFreeText ? 'OTHER' : value;
  }
  return attributes;
}

function isFailure({ status, verdict, error_code, trials_failed, outcome }: SpanFacts): boolean {
  if (status) return status !== 'success' && status !== 'pending_approval';
  return Boolean(error_code || trials_failed) || verdict === 'failed' || outcome === 'bad';
}
