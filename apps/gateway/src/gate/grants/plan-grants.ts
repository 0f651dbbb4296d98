import { sha256 } from '@myrmex/audit/node';
import {
  type Approval,
  canonicalJson,
  EXECUTION_TOOL,
  type GrantedCall,
  type Principal,
  type Shown,
} from '@myrmex/protocol';
import { isSameName } from '../../access/people/person.ts';
import type { SecondPerson } from '../../access/second-person.ts';
import { GatewayError } from '../../base/errors.ts';
import type { GatewayPolicy } from '../../base/settings.ts';
import {
  approvalOf,
  callsOf,
  type GrantRow,
  type GrantStore,
  newGrant,
  OPEN_STATES,
  shownOf,
} from '../../store/grants.ts';
import type { Journal } from '../../store/journal.ts';
import { hasAllCalls, type Plan, whyNotShown, whyOwnGrant } from './coverage.ts';
import { spendExecutionGrant } from './execution-grants.ts';
import type { Grants } from './grants.ts';

/** It is stored as the reason of each such grant, which is later found by it. */
const NOT_SHOWN =
  'its approver was not shown which faults act together, for how long or under which guard, so it needs a new approval';

interface Parts {
  grantStore: GrantStore;
  grants: Grants;
  secondPerson: SecondPerson;
  journal: Journal;
  policy: () => GatewayPolicy;
  now: () => Date;
}

/** Grants for all the calls of a plan. One use is one trial, or one hunt. They cover runs, never a call made by hand. */
export class PlanGrants {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** A standing grant that covers the plan; else a new request if the plan needs a second person; else nothing. */
  async forRun(
    caller: Principal,
    plan: Plan,
    trials: number,
    { mayAsk } = { mayAsk: true },
  ): Promise<GrantRow | undefined> {
    const { grantStore, grants, secondPerson } = this.#parts;
    let note: string | undefined;
    for await (const grant of grantStore.newestFirst(['approved'])) {
      if (grant.kind !== 'standing' || !isSameName(grant.requester, caller.name)) continue;
      if (grant.max_uses - grant.uses < trials || !hasAllCalls(grant, plan.calls)) continue;
      const excess = whyNotShown(grant, plan) ?? (await whyOwnGrant(secondPerson, grant, caller));
      if (!excess && (await grants.holds(grant.id))) return grant;
      note ??= excess;
    }
    if (!plan.calls.some(({ tier, tool }) => tool === EXECUTION_TOOL || grants.isNeededFor(tier))) return undefined;
    note ??= await this.#noteOfRetired(caller, plan);
    if (mayAsk) return this.#request(caller, 'run', { ...plan, note }, trials);
    const message = `its calls need approval, and ${caller.name} has no standing grant for them`;
    throw new GatewayError('GRANT_NEEDED', note ? `${message} (${note})` : message);
  }

  /** Finds or requests the grant of an explore campaign, whose calls are not known yet. */
  async forExecution(caller: Principal, calls: GrantedCall[]): Promise<GrantRow> {
    const plan = { calls, scenarios: [] };
    return (await this.spendStandingGrant(caller, plan)) ?? this.#request(caller, 'execution', plan, 1);
  }

  async spendStandingGrant(caller: Principal, plan: Plan): Promise<GrantRow | undefined> {
    return plan.calls.length > 0 ? spendExecutionGrant(this.#parts, caller, plan) : undefined;
  }

  /**
   * Gives a standing grant. The plan must have been drafted within the approver's own scope. `meantFor` is the id of the
   * credential that will use it, where that is known.
   */
  async grantPlan(
    approver: Principal,
    plan: Plan,
    request: { to: string; max_uses: number; ttl_seconds: number },
    meantFor: string | null = null,
  ): Promise<Approval> {
    const { grantStore, secondPerson, journal, now } = this.#parts;
    await secondPerson.requireForGrant(approver, { name: request.to, token_id: meantFor });
    const given = { state: 'approved', approver: approver.name, approver_token_id: approver.token_id } as const;
    const terms = { kind: 'standing', requester: request.to, max_uses: request.max_uses, ...given } as const;
    const grant = newGrant(terms, plan, now(), request.ttl_seconds * 1000);
    await journal.before('approval.granted', {
      ...describe(grant),
      caller: approver.name,
      token_id: approver.token_id,
    });
    await grantStore.insert(grant);
    return approvalOf(grant);
  }

  async #noteOfRetired(caller: Principal, { calls }: Plan): Promise<string | undefined> {
    const retired = await this.#parts.grantStore.retired(NOT_SHOWN, this.#parts.now());
    const own = retired.find((grant) => isSameName(grant.requester, caller.name) && hasAllCalls(grant, calls));
    return own && `${own.id} was revoked by the upgrade: ${NOT_SHOWN}`;
  }

  async #request(caller: Principal, kind: GrantRow['kind'], plan: Plan & Shown, max_uses: number): Promise<GrantRow> {
    const { grantStore, grants, journal, policy, now } = this.#parts;
    await grants.requireRoomFor(caller);
    const asked = { kind, requester: caller.name, token_id: caller.token_id, max_uses };
    const grant = newGrant(asked, plan, now(), policy().approvalTtlMs);
    await journal.before('approval.requested', { ...describe(grant), caller: caller.name, token_id: caller.token_id });
    await grantStore.insert(grant);
    return grant;
  }
}

export function describe(grant: GrantRow): Record<string, unknown> {
  const { id, kind, requester, max_uses, expires_at } = grant;
  const calls = callsOf(grant).map(({ agent_id, argv, tier, stage, tool, arguments: given }) => ({
    agent_id,
    argv,
    tier,
    stage,
    ...(tool === EXECUTION_TOOL && { execution: given }),
  }));
  const scenarios = shownOf(grant).scenarios?.map((scenario) => ({
    id: scenario.id,
    faults: scenario.steps.filter(({ stage }) => stage === 'faults').length,
    for_ms: scenario.during?.for_ms,
    sha256: sha256(canonicalJson(scenario)),
  }));
  const { hunt, recording } = shownOf(grant);
  const terms = { calls, scenarios, hunt, recording_sha256: recording?.sha256 };
  return { approval_id: id, kind, requester, ...terms, max_uses, expires_at };
}

/**
 * At start, ends the grants of plans that were stored as a mere list of calls. This is not left to the migration, so
 * that the log has each one. A call of an AI trial has no stage, and there the list was all that there is to see.
 */
export async function revokeEarlierGrants(parts: {
  grantStore: GrantStore;
  journal: Journal;
  now: () => Date;
}): Promise<void> {
  const { grantStore, journal, now } = parts;
  for await (const grant of grantStore.newestFirst(OPEN_STATES)) {
    if (grant.shown_json !== null || !callsOf(grant).some(({ stage }) => stage)) continue;
    const ending = { state: 'revoked', ended_by: 'the upgrade', reason: NOT_SHOWN } as const;
    if (await grantStore.move(grant.id, OPEN_STATES, now(), ending))
      await journal.after('approval.revoked', { approval_id: grant.id, requester: grant.requester, reason: NOT_SHOWN });
  }
}
