import { spanOf, type Tracer } from '../../base/tracer.ts';
import type { GrantRow } from '../../store/grants.ts';

/** Call it as a request stops being pending. The wait goes into the requester's trace, and not into the approver's. */
export function traceWait(tracer: Tracer | undefined, grant: GrantRow): void {
  const parent = tracer && spanOf(grant);
  if (!tracer || !parent) return;
  const { id, call_id, state, approver, created_at, expires_at } = grant;
  const span = { ...tracer.open(parent), startMs: Date.parse(created_at) };
  const facts = { approval_id: id, call_id, state, approver };
  const endMs = state === 'expired' ? Date.parse(expires_at) : undefined;
  tracer.under(undefined, () => tracer.end(span, 'myrmex.approval_wait', facts, endMs));
}
