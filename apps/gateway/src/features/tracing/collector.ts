import { setMaxListeners } from 'node:events';
import { Agent as HttpAgent } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import { codeOf } from '@myrmex/protocol';
import { type ExportResult, ExportResultCode } from '@opentelemetry/core';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import type { ReadableSpan, SpanExporter } from '@opentelemetry/sdk-trace';
import type { Logger } from 'pino';
import type { Counters } from '../../base/counters.ts';
import type { TracingSettings } from './settings.ts';

/** The exporter tries again within this time. Its timers cannot be cancelled, so this also bounds the process's exit. */
const TRYING_MS = 4000;
/** The exporter's own limit is on silence, which a collector that answers byte by byte never reaches. */
const DEADLINE_MS = 10_000;
/** Losses that come sooner than this after the last belong to the same trouble, which is reported once. */
const QUIET_MS = 300_000;

export interface CollectorParts {
  counters: Counters;
  logger: Logger;
}

interface Target {
  origin: string;
  exporter: OTLPTraceExporter;
  agent: HttpAgent;
}

/** Sends batches of spans over OTLP, gives each up in time, and accounts for every span. */
export class Collector implements SpanExporter {
  /** The spans that are queued or on their way. */
  pending = 0;
  readonly #parts: CollectorParts;
  readonly #closed = new AbortController();
  #target: Target;
  #lastLossMs = Number.NEGATIVE_INFINITY;

  constructor(settings: TracingSettings, parts: CollectorParts) {
    this.#parts = parts;
    // Each socket listens.
    setMaxListeners(0, this.#closed.signal);
    this.#target = this.#targetOf(settings);
    for (const status of ['sent', 'failed', 'dropped']) parts.counters.spans.inc({ status }, 0);
  }

  /** A batch that is on its way goes where it was going. */
  aimAt(settings: TracingSettings): void {
    const { agent } = this.#target;
    setTimeout(() => agent.destroy(), DEADLINE_MS).unref();
    this.#target = this.#targetOf(settings);
    this.#lastLossMs = Number.NEGATIVE_INFINITY;
  }

  export(spans: ReadableSpan[], done: (result: ExportResult) => void): void {
    const { exporter, agent } = this.#target;
    const deadline = setTimeout(() => agent.destroy(), DEADLINE_MS).unref();
    exporter.export(spans, (result) => {
      clearTimeout(deadline);
      this.pending -= spans.length;
      if (result.code === ExportResultCode.SUCCESS) this.#parts.counters.spans.inc({ status: 'sent' }, spans.length);
      else this.lose('failed', spans.length, reasonOf(result.error));
      done(result);
    });
  }

  lose(status: 'failed' | 'dropped', count: number, why: string): void {
    const { counters, logger } = this.#parts;
    counters.spans.inc({ status }, count);
    if (performance.now() - this.#lastLossMs > QUIET_MS) {
      const rest = 'Calls are not affected, and myrmex_trace_spans_total counts further losses';
      logger.warn(`spans for the collector at ${this.#target.origin} are being lost: ${why}. ${rest}`);
    }
    this.#lastLossMs = performance.now();
  }

  /** Ends every connection, and each that a retry would open. */
  async shutdown(): Promise<void> {
    this.#closed.abort();
  }

  #targetOf({ url, headers }: TracingSettings): Target {
    const options = { keepAlive: true, signal: this.#closed.signal };
    const agent = url.protocol === 'https:' ? new HttpsAgent(options) : new HttpAgent(options);
    const config = { url: url.href, headers, timeoutMillis: TRYING_MS, httpAgentOptions: () => agent };
    return { origin: url.origin, agent, exporter: withoutOtelVariables(() => new OTLPTraceExporter(config)) };
  }
}

/**
 * As it is made, the exporter adds the headers in OTEL_EXPORTER_OTLP_HEADERS to its own, and has no option against that.
 * They may be another collector's credentials.
 */
function withoutOtelVariables<T>(make: () => T): T {
  const hidden = Object.entries(process.env).filter(([name]) => name.startsWith('OTEL_'));
  for (const [name] of hidden) delete process.env[name];
  try {
    return make();
  } finally {
    Object.assign(process.env, Object.fromEntries(hidden));
  }
}

/** It never quotes the collector, which might repeat a header. */
function reasonOf(error: Error | undefined): string {
  const status = error && 'code' in error && typeof error.code === 'number' ? error.code : undefined;
  if (status) return `it answered HTTP ${status}; check otlp_endpoint and otlp_headers`;
  const code = codeOf(error);
  if (code === 'EPROTO') return 'it does not speak TLS; for plain HTTP, set otlp_insecure';
  if (code === 'ABORT_ERR') return 'it had not answered when the gateway stopped';
  return code ? `the request failed (${code})` : 'it is overloaded, or gave no answer in time';
}
