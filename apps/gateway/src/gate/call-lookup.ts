import { setTimeout as sleep } from 'node:timers/promises';
import {
  CallResult,
  type Ending,
  errorInfo,
  isUpstreamCall,
  type Output,
  type Principal,
  silentEnding,
} from '@myrmex/protocol';
import { findInScope, requireUpstream } from '../access/rights.ts';
import { GatewayError } from '../base/errors.ts';
import { spanOf, traceIdOf } from '../base/tracer.ts';
import type { Membership } from '../peers/membership.ts';
import type { AgentStore } from '../store/agents.ts';
import { CALL_DAYS, type CallStore } from '../store/calls.ts';
import { callsOf, type GrantRow, type GrantStore, shownOf } from '../store/grants.ts';
import type { ParsedCall } from './checks/parse-call.ts';
import type { Results } from './dispatch/results.ts';
import { whyNotOpen } from './grants/grants.ts';

const POLL_MS = 200;

interface Parts {
  calls: CallStore;
  grantStore: GrantStore;
  results: Results;
  agents: AgentStore;
  membership: Pick<Membership, 'isLiveOther'>;
}

/** Looks up what has become of a call, whether it was sent or is held for approval. */
export class CallLookup {
  readonly #parts: Parts;
  #isStopping = false;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** A result belongs to the token that asked for it, and never to the approver. */
  async resultOf(caller: Principal, callId: string, waitSeconds: number): Promise<CallResult> {
    const { calls, grantStore, agents } = this.#parts;
    const owner = (await calls.find(callId)) ?? (await grantStore.find('call_id', callId));
    const deadline = performance.now() + waitSeconds * 1000;
    let result = owner?.token_id === caller.token_id ? await this.current(callId) : undefined;
    while (result?.status === 'pending_approval' && performance.now() < deadline && !this.#isStopping) {
      await sleep(POLL_MS);
      result = await this.current(callId);
    }
    if (!result)
      throw new GatewayError('NOT_FOUND', `this caller made no call "${callId}" in the last ${CALL_DAYS} days`);
    if (isUpstreamCall(result)) requireUpstream(caller, result.agent_id, result.tool);
    else await findInScope(agents, caller, result.agent_id);
    return result;
  }

  /** The result of the call that had this idempotency key before, if there was one. */
  async earlier(
    { token_id }: Principal,
    { idempotencyKey: key, requestSha256 }: ParsedCall,
  ): Promise<CallResult | undefined> {
    if (key === undefined) return undefined;
    const { calls, grantStore } = this.#parts;
    await grantStore.freeKey(token_id, key);
    const held = await grantStore.findByKey(token_id, key);
    const first = held ? { ...held, id: held.call_id ?? '' } : await calls.findByKey(token_id, key);
    if (first && first.request_sha256 !== requestSha256) {
      const message = `this idempotency key belongs to another request (call ${first.id}); use a new key for a new one`;
      throw new GatewayError('IDEMPOTENCY_KEY_REUSED', message);
    }
    return first && this.current(first.id);
  }

  /** Lets those who wait go, to ask the next gateway. */
  stop(): void {
    this.#isStopping = true;
  }

  /** What has become of a call so far. It waits for one that is in flight, and does not check who is asking. */
  async current(callId: string): Promise<CallResult | undefined> {
    return (await this.#parts.results.of(callId)) ?? this.#unsent(callId);
  }

  /** As `current`, but it gives undefined for a call that any gateway has in flight. */
  async withoutWaiting(callId: string): Promise<CallResult | undefined> {
    const { results, calls, membership } = this.#parts;
    if (results.isInFlight(callId)) return undefined;
    const row = await calls.find(callId);
    if (!row) return this.#unsent(callId);
    const isInFlight = results.isInFlight(callId) || membership.isLiveOther(row.gateway_id);
    return !row.result_json && isInFlight ? undefined : this.current(callId);
  }

  async #unsent(callId: string): Promise<CallResult | undefined> {
    const grant = await this.#parts.grantStore.find('call_id', callId);
    if (!grant) return undefined;
    if (grant.refusal_json) return CallResult.parse(JSON.parse(grant.refusal_json));
    const hasEnded = grant.state === 'rejected' || grant.state === 'revoked' || grant.state === 'expired';
    return hasEnded ? heldResult(grant, silentEnding('denied', whyNotOpen(grant).info)) : pendingResult(grant);
  }
}

export function pendingResult(grant: GrantRow): CallResult {
  const { id, state, approver, expires_at } = grant;
  const turn = shownOf(grant).beside
    ? ', once no other approved fault is in force but those that it was shown with'
    : '';
  const error =
    state === 'pending'
      ? errorInfo(
          'APPROVAL_PENDING',
          `nothing has run: the call waits for a second person until ${expires_at}`,
          `An approver runs: myrmex approval approve ${id}`,
        )
      : errorInfo('APPROVAL_PENDING', `${approver} has approved the call, and it is about to be sent${turn}`);
  return heldResult(grant, silentEnding('pending_approval', error));
}

export function heldResult(grant: GrantRow, ending: Ending & Output): CallResult {
  const { agent_id = '', tool = '' } = callsOf(grant)[0] ?? {};
  const trace_id = traceIdOf(spanOf(grant));
  const ids = { approval_id: grant.id, ...(trace_id && { trace_id }) };
  return { call_id: grant.call_id ?? '', agent_id, tool, ...ending, ...ids, receipts: [] };
}
