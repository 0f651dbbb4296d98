import { type CallStatus, type Tier, tryParseJson, type Verdict } from '@myrmex/protocol';
import * as z from 'zod';

/** A span that has begun. It is plain data, so it can be stored, and another gateway can end it. */
const Span = z.object({
  traceId: z.string(),
  spanId: z.string(),
  parentId: z.string().optional(),
  isSampled: z.boolean(),
  startMs: z.number(),
});
export type Span = z.infer<typeof Span>;

/** The names that start with `mcp.` and `gemma.` are Hive's, so that its users' queries go on working. */
export type SpanName =
  | `mcp.${'tool_call' | 'peer_forward' | 'agent_call' | 'upstream_call'}`
  | `gemma.${'orchestration' | 'fleet_orchestration' | 'step'}`
  | `myrmex.${'cli' | 'approval_wait' | 'host' | 'run' | 'trial' | 'explore' | 'hunt' | 'scheduled_run'}`;

type Ids = 'call' | 'approval' | 'lease' | 'campaign' | 'run' | 'trial' | 'ask' | 'schedule' | 'agent' | 'peer';
type Names = 'tool' | 'via' | 'caller' | 'approver' | 'command' | 'route' | 'scenario' | 'schedule';
type States = 'condition' | 'step' | 'mode' | 'state' | 'outcome' | 'error_code';
type Numbers = 'exit_code' | 'clock_offset_ms' | 'steps' | 'tokens' | `trials_${Verdict}`;

/**
 * All that a span can say. A collector is outside the gate, so nothing here may hold an argument, an output, a prompt or
 * an error's message. Each member is sent as `myrmex.NAME`.
 */
export type SpanFacts = { [Name in `${Ids}_id` | Names | States]?: string | null | undefined } & {
  [Name in Numbers]?: number | null | undefined;
} & {
  status?: CallStatus | null | undefined;
  tier?: Tier | null | undefined;
  verdict?: Verdict;
  is_repeat?: true | undefined;
};

/** Where traces are off, the parts have none. No method waits for the collector. */
export interface Tracer {
  /** The span of the request or the work that is being done now. */
  readonly current: Span | undefined;
  /** The time in milliseconds since 1970, with their fractions. */
  now(): number;
  /** Without a parent it begins a trace. A span that is never ended is never sent. */
  open(parent: Span | undefined): Span;
  /** Opens a span beneath the current one, for work that outlasts the request. The caller must have been accepted. */
  openWork(): Span;
  end(span: Span, name: SpanName, facts: SpanFacts, endMs?: number): void;
  /** Makes `span` the current one for `work` and all that it awaits. */
  under<T>(span: Span | undefined, work: () => T): T;
  /** Gives `work` a span beneath the current one, if there is one. What it throws is noted by its code alone. */
  around<T>(name: SpanName, facts: SpanFacts, work: () => Promise<T>, factsOf?: (result: T) => SpanFacts): Promise<T>;
}

/** The span of a stored grant or campaign. */
export function spanOf(row: { span_json?: string | null } | undefined): Span | undefined {
  return row?.span_json ? Span.safeParse(tryParseJson(row.span_json)).data : undefined;
}

/** Only an id that a collector is sent is worth showing. */
export function traceIdOf(span: Span | undefined): string | undefined {
  return span?.isSampled ? span.traceId : undefined;
}

export function traceparentOf({ traceId, spanId, isSampled }: Span): string {
  return `00-${traceId}-${spanId}-0${Number(isSampled)}`;
}
