import { commandOf, LIMITS, leaseIdOf, type Principal, type Shown, type Tier, tierExceeds } from '@myrmex/protocol';
import type { Callers } from '../../access/callers.ts';
import { isSameName } from '../../access/people/person.ts';
import type { HostFinder } from '../../access/rights.ts';
import { GatewayError } from '../../base/errors.ts';
import { OneAtATime } from '../../base/one-at-a-time.ts';
import type { GatewayPolicy } from '../../base/settings.ts';
import { type Tracer, traceIdOf } from '../../base/tracer.ts';
import { CallStore } from '../../store/calls.ts';
import type { Database } from '../../store/database.ts';
import { holdName } from '../../store/dialect.ts';
import { callsOf, type GrantRow, GrantStore, newGrant, OPEN_STATES, shownOf } from '../../store/grants.ts';
import type { Journal } from '../../store/journal.ts';
import { type ParsedCall, recordOfRequest } from '../checks/parse-call.ts';
import type { Origin, TrialStep } from '../checks/refusal.ts';
import { needsApproval } from '../checks/tier.ts';
import { mayApprove } from './approver-scope.ts';
import type { FaultTurns } from './fault-turns.ts';

interface Parts {
  db: Database;
  membership: { isShared: boolean };
  grantStore: GrantStore;
  faultTurns: FaultTurns;
  callers: Callers;
  agents: HostFinder;
  journal: Journal;
  tracer: Tracer | undefined;
  policy: () => GatewayPolicy;
  now: () => Date;
}

/** How the gate found a call. */
interface Judged {
  tier: Tier;
  definitionSha256: string | undefined;
}

/** The gate's side of grants: asking for one, and spending it. */
export class Grants {
  readonly #parts: Parts;
  readonly #requesting = new OneAtATime();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  isNeededFor(tier: Tier): boolean {
    return needsApproval(tier, this.#parts.policy());
  }

  /**
   * Asks for a grant of one, for exactly this call. One person's requests queue, so that each shows those before it.
   * CONFLICT means that its key was used at another gateway after the gate had looked.
   */
  request(callId: string, caller: Principal, parsed: ParsedCall, judged: Judged, from: Origin): Promise<GrantRow> {
    const { db, grantStore, membership } = this.#parts;
    const [person, key] = [caller.name.toLowerCase(), parsed.idempotencyKey];
    const store = async (into: GrantStore): Promise<GrantRow> => {
      const grant = await this.#draw(callId, caller, parsed, judged, from);
      await into.insert(grant);
      return grant;
    };
    return this.#requesting.run(person, () => {
      if (!membership.isShared) return store(grantStore);
      return db.transaction().execute(async (trx) => {
        await holdName(trx, `requests of ${person}`);
        const [calls, grants] = [new CallStore(trx), new GrantStore(trx)];
        if (key !== undefined) {
          await calls.holdKey(caller.token_id, key);
          if ((await grants.findByKey(caller.token_id, key)) ?? (await calls.findByKey(caller.token_id, key)))
            throw new GatewayError('CONFLICT', 'another gateway took this very call at the same moment');
        }
        return store(grants);
      });
    });
  }

  /** Makes the request and logs it. It only reads the database, so it may run within a transaction on PostgreSQL. */
  async #draw(callId: string, caller: Principal, parsed: ParsedCall, judged: Judged, from: Origin): Promise<GrantRow> {
    const { faultTurns, journal, policy, now } = this.#parts;
    await this.requireRoomFor(caller);
    const { agentId, request, upstream } = parsed;
    const { tier, definitionSha256: definition_sha256 } = judged;
    const span = this.#parts.tracer?.current;
    const held = {
      span_json: span ? JSON.stringify(span) : null,
      call_id: callId,
      idempotency_key: parsed.idempotencyKey ?? null,
      request_sha256: parsed.requestSha256,
    };
    const argv = upstream ? undefined : commandOf(request)?.argv;
    const calls = [{ agent_id: agentId, ...request, argv, definition_sha256, tier }];
    const asker = { requester: caller.name, token_id: caller.token_id };
    const beside = !upstream && faultTurns.isFault(agentId, request) ? await this.#faultsBeside(caller) : undefined;
    const grant = newGrant(
      { kind: 'call', max_uses: 1, ...asker, ...held },
      { calls, beside },
      now(),
      policy().approvalTtlMs,
    );
    const { via, ask_id } = from;
    const asked = { approval_id: grant.id, call_id: callId, caller: caller.name, token_id: caller.token_id, via };
    const terms = {
      agent_id: agentId,
      ...recordOfRequest(parsed),
      definition_sha256,
      tier,
      expires_at: grant.expires_at,
    };
    await journal.before('approval.requested', { ...asked, ask_id, ...terms, trace_id: traceIdOf(span) });
    return grant;
  }

  /** The approved faults in force, and those that this person has asked for and that are not sent yet. */
  async #faultsBeside(caller: Principal): Promise<Shown['beside']> {
    const { grantStore, faultTurns } = this.#parts;
    const beside = (await faultTurns.inForce()).map(({ lease_id, agent_id, argv = [] }) => ({
      lease_id,
      agent_id,
      argv,
    }));
    for await (const grant of grantStore.newestFirst(OPEN_STATES)) {
      if (!grant.call_id || !isSameName(grant.requester, caller.name) || !shownOf(grant).beside) continue;
      const lease_id = leaseIdOf(grant.call_id);
      beside.push(...callsOf(grant).map(({ agent_id, tool, argv = [tool] }) => ({ lease_id, agent_id, argv })));
    }
    return beside;
  }

  async requireRoomFor({ token_id }: Principal): Promise<void> {
    if ((await this.#parts.grantStore.countPending(token_id)) < LIMITS.pending_approvals) return;
    const message = `this caller already has ${LIMITS.pending_approvals} requests that wait for approval`;
    throw new GatewayError('RATE_LIMITED', `${message}; withdraw some with "myrmex approval revoke"`);
  }

  /** Throws unless the grant still holds for a call of this tier. Gives the approver's name. */
  async cover(
    grant: GrantRow,
    tier: Tier | null,
    trial: TrialStep | undefined,
    definitionSha256?: string,
  ): Promise<string | undefined> {
    if (!trial) requireSameTool(grant, definitionSha256);
    const seen = trial ? trial.grantedTier : callsOf(grant)[0]?.tier;
    if (!seen) throw new GatewayError('APPROVAL_OUTDATED', `approval ${grant.id} does not have this call; ask again`);
    if (tier && tierExceeds(tier, seen)) {
      throw new GatewayError(
        'APPROVAL_OUTDATED',
        `the call was approved as tier ${seen}, and is now tier ${tier}; ask again`,
      );
    }
    // A trial has spent its use when it started.
    return (await (trial ? this.requireOpen(grant.id) : this.spend(grant.id))).approver ?? undefined;
  }

  async spend(id: string): Promise<GrantRow> {
    const { grantStore, now } = this.#parts;
    const grant = await this.requireOpen(id);
    if (await grantStore.spend(id, now())) return grant;
    const spent = (await grantStore.find('id', id)) ?? grant;
    throw whyNotOpen(spent.uses >= spent.max_uses ? { ...spent, state: 'used' } : spent);
  }

  async holds(id: string): Promise<boolean> {
    try {
      return Boolean(await this.requireOpen(id));
    } catch (error) {
      if (error instanceof GatewayError) return false;
      throw error;
    }
  }

  async requireOpen(id: string): Promise<GrantRow> {
    const grant = await this.#parts.grantStore.find('id', id);
    if (!grant) throw new GatewayError('APPROVAL_EXPIRED', `approval ${id} is no longer kept; ask again`);
    if (grant.state !== 'approved' || grant.expires_at <= this.#parts.now().toISOString()) throw whyNotOpen(grant);
    await this.#requireApproverNotRevoked(grant);
    return grant;
  }

  /** An approver's credential may run out, but taking it or its rights away takes back what it approved. */
  async #requireApproverNotRevoked(grant: GrantRow): Promise<void> {
    const { callers, agents } = this.#parts;
    try {
      const approver = await callers.mappedRightsOf(grant.approver_token_id ?? '');
      if (!approver || (await mayApprove(agents, approver, callsOf(grant)))) return;
    } catch (error) {
      if (!(error instanceof GatewayError)) throw error;
    }
    const message = `the token or the rights with which ${grant.approver} approved were revoked; ask again`;
    throw new GatewayError('APPROVAL_REVOKED', message);
  }
}

/** This also keeps a call that was approved for an upstream server from a host that has since taken its name. */
export function requireSameTool(grant: GrantRow, definitionSha256: string | undefined): void {
  if (callsOf(grant)[0]?.definition_sha256 === definitionSha256) return;
  throw new GatewayError('APPROVAL_OUTDATED', 'the tool has changed since the call was asked for; ask again');
}

export function whyNotOpen({ id, state, ended_by, reason, expires_at }: GrantRow): GatewayError {
  const by = `by ${ended_by}${reason ? `: ${reason}` : ''}`;
  if (state === 'rejected') return new GatewayError('APPROVAL_REJECTED', `approval ${id} was rejected ${by}`);
  if (state === 'revoked') return new GatewayError('APPROVAL_REVOKED', `approval ${id} was revoked ${by}`);
  if (state === 'used') return new GatewayError('APPROVAL_OUTDATED', `approval ${id} is used up; ask again`);
  return new GatewayError('APPROVAL_EXPIRED', `approval ${id} lapsed at ${expires_at}; ask again`);
}
