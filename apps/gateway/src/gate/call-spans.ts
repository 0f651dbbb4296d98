import type { CallResult } from '@myrmex/protocol';
import { GatewayError } from '../base/errors.ts';
import { type SpanFacts, type Tracer, traceIdOf } from '../base/tracer.ts';
import type { Attempt } from './checks/refusal.ts';

/** Gives one pass through the gate its span. Whoever has no valid credential gets none, and so cannot fill a collector. */
export async function traceCall(
  tracer: Tracer,
  attempt: Attempt,
  pass: () => Promise<CallResult>,
): Promise<CallResult> {
  const { origin, parentSpan, job } = attempt;
  // Polls of metrics would bury the calls that people make.
  if (origin.via === 'metrics') return tracer.under(undefined, pass);
  // Only a call that came in a request has an address. The current span of any other is that of whoever woke its work.
  const span = tracer.open(origin.address === undefined ? parentSpan : tracer.current);
  attempt.traceId = traceIdOf(span);
  const end = (facts: SpanFacts): void => {
    if (attempt.caller) tracer.end(span, 'mcp.tool_call', { ...factsOfAttempt(attempt), ...facts });
  };
  try {
    const { trace_id = attempt.traceId, ...result } = await tracer.under(span, pass);
    end(factsOfResult(attempt, result));
    // A step's result becomes evidence, which is the same with and without traces.
    return trace_id && attempt.caller && !job ? { ...result, trace_id } : result;
  } catch (error) {
    end({ error_code: error instanceof GatewayError ? error.code : 'INTERNAL' });
    throw error;
  }
}

function factsOfAttempt({ callId, caller, origin, tier, trial, grant }: Attempt): SpanFacts {
  const { campaign, run, trial: trial_id, step } = trial?.context ?? {};
  const place = { campaign_id: campaign, run_id: run, trial_id, step, ask_id: origin.ask_id };
  return { call_id: callId, caller: caller?.name, via: origin.via, tier, approval_id: grant?.id, ...place };
}

function factsOfResult({ callId, tier, grant, upstream }: Attempt, result: CallResult): SpanFacts {
  const { call_id, agent_id, tool, status, error, exit_code, approval_id = grant?.id, lease_id, receipts } = result;
  const is_repeat = call_id !== callId || undefined;
  // Until the gate has found the host, or a server's tool, its name is only what the caller typed.
  const isKnown = upstream
    ? status !== 'denied' && status !== 'unreachable'
    : tier !== undefined || is_repeat || receipts.length > 0 || error?.code === 'AGENT_OFFLINE';
  const ending = { status, error_code: error?.code, exit_code, approval_id, lease_id };
  return { call_id, agent_id: upstream?.name, ...(isKnown && { agent_id, tool }), ...ending, is_repeat };
}
