import { AlertTarget, type CallResult } from '@myrmex/protocol';
import { Counter, Histogram, Registry } from 'prom-client';
import { TrialCounter } from './trial-counter.ts';

/** What the gateway counts as it works. A label may hold text that a caller chose only if its values are bounded. */
export class Counters {
  readonly registry = new Registry();
  readonly trials = new TrialCounter(this.registry);

  readonly refusals = new Counter({
    name: 'myrmex_calls_refused_total',
    help: 'Calls that the gate did not send, by error code.',
    labelNames: ['code'],
    registers: [this.registry],
  });

  readonly deliveries = new Counter({
    name: 'myrmex_alert_deliveries_total',
    help: 'Requests to the receivers of alerts.',
    labelNames: ['target', 'status'],
    registers: [this.registry],
  });

  readonly polls = new Counter({
    name: 'myrmex_metrics_polls_total',
    help: 'Polls of get_metrics. One is skipped if the last has not ended.',
    labelNames: ['status'],
    registers: [this.registry],
  });

  readonly forwards = new Counter({
    name: 'myrmex_peer_forwards_total',
    help: "Calls that were taken to the gateway with their host's tunnel. With error, that gateway did not answer.",
    labelNames: ['status'],
    registers: [this.registry],
  });

  readonly passes = new Counter({
    name: 'myrmex_leader_requests_total',
    help: 'Requests that were passed to the gateway that leads. With error, that gateway did not answer.',
    labelNames: ['status'],
    registers: [this.registry],
  });

  readonly spans = new Counter({
    name: 'myrmex_trace_spans_total',
    help: 'Spans that the collector took, that failed to reach it, or that were dropped because too many waited.',
    labelNames: ['status'],
    registers: [this.registry],
  });

  readonly #calls = new Counter({
    name: 'myrmex_tool_calls_total',
    help: 'Calls that were sent to a host.',
    labelNames: ['agent', 'tool', 'status'],
    registers: [this.registry],
  });

  readonly #durations = new Histogram({
    name: 'myrmex_tool_call_duration_seconds',
    help: 'How long calls took on their hosts.',
    labelNames: ['tool'],
    buckets: [0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30],
    registers: [this.registry],
  });

  constructor() {
    // A series that first appears at 1 shows no increase.
    for (const status of ['success', 'error']) {
      for (const target of AlertTarget.options) this.deliveries.inc({ target, status }, 0);
      this.passes.inc({ status }, 0);
    }
    for (const status of ['success', 'failure', 'error']) this.forwards.inc({ status }, 0);
    for (const status of ['success', 'error', 'skipped']) this.polls.inc({ status }, 0);
  }

  /** Only for a call that passed the gate, whose host is enrolled and whose tool exists. */
  countCall({ agent_id, tool, status, duration_ms }: CallResult): void {
    this.#calls.inc({ agent: agent_id, tool, status: status === 'success' ? 'success' : 'error' });
    if (duration_ms > 0) this.#durations.observe({ tool }, duration_ms / 1000);
  }
}
