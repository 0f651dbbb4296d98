import {
  type CallContext,
  type CallResult,
  type ErrorCode,
  errorInfo,
  type HostRequest,
  type Principal,
  silentEnding,
  statusOfRefusal,
  type Tier,
} from '@myrmex/protocol';
import { maySeeUpstream } from '../../access/rights.ts';
import type { GatewayError } from '../../base/errors.ts';
import type { Span } from '../../base/tracer.ts';
import type { GrantRow } from '../../store/grants.ts';
import type { Journal } from '../../store/journal.ts';
import type { Upstream } from '../../upstreams/upstream.ts';
import { type ParsedCall, parseAttempt, recordOfRequest } from './parse-call.ts';

/** How a request arrived. It is recorded, and decides nothing. */
export interface Origin {
  via: string;
  address: string | undefined;
  ask_id?: string;
}

/** The place of a call in a trial. */
export interface TrialStep {
  context: CallContext;
  withinLease: string | undefined;
  /** The tier at which the run's grant has this call. Undefined if it does not have it. */
  grantedTier: Tier | undefined;
}

/** What a trial or an ask adds to its requester's own limits. Each check refuses by throwing a `GatewayError`. */
export interface JobLimits {
  /** True where no person sends the calls, so that none of them counts as a repair during a halt. */
  isUnattended: boolean;
  /** True for a hunt, which was counted against the rate limit once, as it started. */
  isRatePaid?: boolean;
  /** True for a planner, which may only look. What has an undo changes something, whatever its tier. */
  mayOpenNoLease?: boolean;
  requireHost?(agentId: string): void;
  requireNotEnded(): void;
  /** Asked when a call needs approval and has no grant. */
  requireMayRequest(tier: Tier): void;
  grantFor?(agentId: string, request: HostRequest): GrantRow | undefined;
}

export interface Attempt {
  callId: string;
  origin: Origin;
  body: unknown;
  /** Set for a call that was approved, alone or with its plan. */
  grant?: GrantRow | undefined;
  trial?: TrialStep;
  job?: JobLimits;
  /** Set if the call is for an upstream server, and not for a host. */
  upstream?: Upstream | undefined;
  /** The span of the work that makes the call, where no request does. */
  parentSpan?: Span | undefined;
  /** Set if it is traced. */
  traceId?: string | undefined;
  /** Set once the token has been accepted. */
  caller?: Principal;
  /** Set once the host's allowlist has given one. */
  tier?: Tier;
  /** Set once the store has shown that no earlier call had its idempotency key. */
  isFirstWithKey?: boolean;
}

/** To whoever may not see a server, there is none by that name. Only the log says what such a call was meant for. */
export function asCallerSees<Asked extends Pick<Attempt, 'upstream' | 'caller' | 'grant'>>(attempt: Asked): Asked {
  const { upstream, caller, grant } = attempt;
  const isHidden = upstream && !grant && !(caller && maySeeUpstream(caller, upstream.name));
  return isHidden ? { ...attempt, upstream: undefined } : attempt;
}

const MALFORMED: readonly ErrorCode[] = ['BAD_REQUEST', 'TOOL_UNKNOWN', 'IDEMPOTENCY_KEY_REUSED'];
const EARLIER_TRY_UNKNOWN = errorInfo(
  'STORE_UNWRITABLE',
  'the gateway cannot reach its database, so it ran nothing now, and cannot tell whether an earlier try with this idempotency key did',
  'Ask again with the same key.',
);

const recorded = new WeakSet<GatewayError>();

export function wasRecorded(error: GatewayError): boolean {
  return recorded.has(error);
}

export function recordRefusal(
  journal: Journal,
  event: string,
  caller: Principal | undefined,
  error: GatewayError,
  fields: Record<string, unknown>,
): Promise<void> {
  recorded.add(error);
  const holder = caller ?? error.holder;
  const entry = { ...fields, caller: holder?.name, token_id: holder?.token_id, error: error.info };
  return caller ? journal.after(event, entry) : journal.stranger(holder?.token_id ?? 'no valid token', event, entry);
}

/** Records why a call was not sent, and gives that as its result. A request that is no call at all is thrown back. */
export async function refuseCall(journal: Journal, attempt: Attempt, error: GatewayError): Promise<CallResult> {
  const { callId, origin, caller } = attempt;
  const parsed = tryToParse(attempt);
  // A stranger's argv would let anyone write 64 KiB a line into the log.
  const record = parsed && (caller ?? error.holder) ? recordOfRequest(parsed) : {};
  await recordRefusal(journal, 'call.denied', caller, error, {
    call_id: callId,
    agent_id: parsed?.agentId,
    tool: parsed?.request.tool,
    ...record,
    ...origin,
    tier: attempt.tier,
    approval_id: attempt.grant?.id,
    context: attempt.trial?.context,
    trace_id: caller && attempt.traceId,
  });
  if (MALFORMED.includes(error.code)) throw error;
  // Whoever is told that nothing ran may send the call anew, and this one may be the second try of a call that did run.
  const mayHaveRun =
    error.code === 'STORE_UNWRITABLE' && parsed?.idempotencyKey !== undefined && !attempt.isFirstWithKey;
  const ending = mayHaveRun
    ? silentEnding('unknown', EARLIER_TRY_UNKNOWN)
    : silentEnding(statusOfRefusal(error.code), error.info);
  const told = attempt.upstream ? tryToParse(asCallerSees(attempt)) : parsed;
  return { call_id: callId, agent_id: told?.agentId ?? '', tool: told?.request.tool ?? '', ...ending, receipts: [] };
}

function tryToParse(attempt: Attempt): ParsedCall | undefined {
  try {
    return parseAttempt(attempt);
  } catch {
    return undefined;
  }
}
