import { peekEntry } from '@myrmex/audit';
import type { Span, Tracer } from '../../base/tracer.ts';
import type { CallRow } from '../../store/calls.ts';
import type { Reported } from './receipts.ts';

/** Clocks that are kept by NTP differ by less. */
const NOTABLE_OFFSET_MS = 100;

/**
 * Ends the span of a call's round trip, and makes the host's own from its checked receipts. The command's duration is
 * by the host's monotonic clock. Its wall clock only places the span, and never outside the round trip.
 */
export function endRoundTrip(
  tracer: Tracer,
  trip: Span,
  { id, agent_id, tool }: CallRow,
  reported: Reported,
  { isUpstream }: { isUpstream?: true },
): void {
  const { status, error, exit_code, duration_ms, receipts } = reported;
  const facts = { call_id: id, agent_id, tool, status, error_code: error?.code };
  const answeredMs = tracer.now();
  tracer.end(trip, isUpstream ? 'mcp.upstream_call' : 'mcp.agent_call', facts, answeredMs);

  const finished = receipts[1] === undefined ? undefined : peekEntry(receipts[1]);
  if (!finished) return;
  const tookMs = clamp(duration_ms, 0, answeredMs - trip.startMs);
  const claimedMs = Date.parse(finished.time) || answeredMs;
  const endMs = clamp(claimedMs, trip.startMs + tookMs, answeredMs);
  const offsetMs = Math.round(claimedMs - endMs);
  const clock_offset_ms = Math.abs(offsetMs) > NOTABLE_OFFSET_MS ? offsetMs : undefined;
  const span = { ...tracer.open(trip), startMs: endMs - tookMs };
  tracer.end(span, 'myrmex.host', { ...facts, exit_code, clock_offset_ms }, endMs);
}

function clamp(value: number, least: number, most: number): number {
  return Math.min(Math.max(value, least), most);
}
