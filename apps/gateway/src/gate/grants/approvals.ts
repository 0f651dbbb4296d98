import {
  APPROVAL_STATES,
  type Approval,
  type ApprovalDecision,
  type ApprovalList,
  type ApprovalQuery,
  type ErrorInfo,
  EXECUTION_TOOL,
  LIMITS,
  type Principal,
  type Shown,
} from '@myrmex/protocol';
import { isSameName } from '../../access/people/person.ts';
import { coversHosts, hasRole, mayUseTool, reachOfApprover, requireRole, requireTier } from '../../access/rights.ts';
import type { Named, SecondPerson } from '../../access/second-person.ts';
import { GatewayError } from '../../base/errors.ts';
import type { Tracer } from '../../base/tracer.ts';
import type { AgentStore } from '../../store/agents.ts';
import type { Database } from '../../store/database.ts';
import { approvalOf, callsOf, type GrantRow, GrantStore, OPEN_STATES, shownOf } from '../../store/grants.ts';
import type { Journal } from '../../store/journal.ts';
import { traceWait } from './approval-span.ts';
import { coversCalls } from './approver-scope.ts';
import { standingGrantFor } from './execution-grants.ts';
import { describe } from './plan-grants.ts';

const RUN_GRANT_MS = 86_400_000;

interface Parts {
  db: Database;
  grantStore: GrantStore;
  agents: AgentStore;
  secondPerson: SecondPerson;
  heldCalls: {
    release(grant: GrantRow): void;
    obstacleOf(grant: GrantRow): Promise<ErrorInfo | undefined>;
    standingOf(grant: GrantRow): Promise<Pick<Approval, 'obstacle' | 'outcome'>>;
  };
  journal: Journal;
  tracer: Tracer | undefined;
  now: () => Date;
}

/** People's side of grants: seeing them and deciding. */
export class Approvals {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async list(caller: Principal, { state, whose, limit }: ApprovalQuery): Promise<ApprovalList> {
    await this.expire();
    const states = state === 'all' ? APPROVAL_STATES : state === 'open' ? OPEN_STATES : [state];
    const approvals: Approval[] = [];
    for await (const grant of this.#parts.grantStore.newestFirst(states)) {
      if ((whose && grant.token_id !== caller.token_id) || !(await this.#isVisible(caller, grant))) continue;
      if (approvals.length === limit) return { approvals, truncated: true };
      approvals.push(await this.#viewOf(caller, grant));
    }
    return { approvals, truncated: false };
  }

  async countPending(caller: Principal): Promise<number> {
    await this.expire();
    let count = 0;
    for await (const grant of this.#parts.grantStore.newestFirst(['pending']))
      if ((await this.#isVisible(caller, grant)) && ++count === LIMITS.page_lines) break;
    return count;
  }

  async get(caller: Principal, id: string): Promise<Approval> {
    await this.expire();
    return this.#viewOf(caller, await this.#find(caller, id));
  }

  async decide(caller: Principal, { id, decision, reason, stand_seconds }: ApprovalDecision): Promise<Approval> {
    const { grantStore } = this.#parts;
    if (decision !== 'revoke') requireRole(caller, 'approve-only');
    const grant = await this.#find(caller, id);
    if (stand_seconds && (decision !== 'approve' || !callsOf(grant).some(({ tool }) => tool === EXECUTION_TOOL))) {
      throw new GatewayError('BAD_REQUEST', 'only an approval of execution that was asked for over MCP can stand');
    }
    const decided = await (decision === 'approve'
      ? this.#approve(caller, grant, reason, stand_seconds)
      : this.#end(caller, grant, decision === 'reject' ? 'rejected' : 'revoked', reason));
    if (decided && grant.state === 'pending') traceWait(this.#parts.tracer, decided);
    if (decided) return this.#viewOf(caller, decided);
    await this.expire();
    throw new GatewayError('CONFLICT', `approval ${id} is already ${(await grantStore.find('id', id))?.state}`);
  }

  /** For the gateway's own use, with a grant in hand. Says whether it was still open. */
  async revoke(caller: Principal, grant: GrantRow, reason: string): Promise<boolean> {
    return (await this.#end(caller, grant, 'revoked', reason)) !== undefined;
  }

  async expire(): Promise<void> {
    const { grantStore, journal, now } = this.#parts;
    for (const grant of await grantStore.expire(now())) {
      if (!grant.approver) traceWait(this.#parts.tracer, grant);
      await journal.after('approval.expired', about(grant));
    }
  }

  async #find(caller: Principal, id: string): Promise<GrantRow> {
    const grant = await this.#parts.grantStore.find('id', id);
    if (!grant || !(await this.#isVisible(caller, grant))) {
      throw new GatewayError('OUT_OF_SCOPE', `this caller can see no approval "${id}"; see "myrmex approval list"`);
    }
    return grant;
  }

  async #approve(
    caller: Principal,
    grant: GrantRow,
    reason?: string,
    standSeconds?: number,
  ): Promise<GrantRow | undefined> {
    const { db, journal, heldCalls, secondPerson, now } = this.#parts;
    await secondPerson.requireFor(caller, requesterOf(grant));
    for (const { tier } of callsOf(grant)) requireTier(reachOfApprover(caller), tier);
    // The gate would refuse the call at once, and its requester would have to ask again.
    const obstacle = grant.call_id && grant.state === 'pending' ? await heldCalls.obstacleOf(grant) : undefined;
    if (obstacle?.code === 'HALTED')
      throw new GatewayError('HALTED', `nothing was approved, and the request still waits: ${obstacle.message}`);
    const changes = { state: 'approved', approver: caller.name, approver_token_id: caller.token_id, reason } as const;
    // The short life of a request is for deciding. Once approved, a run gets time to finish.
    const lifeMs = RUN_GRANT_MS + (shownOf(grant).hunt?.budget_ms ?? 0);
    const expires_at = grant.kind !== 'call' ? new Date(now().getTime() + lifeMs).toISOString() : grant.expires_at;
    const shown = await this.#shownTo(caller, grant);
    const shown_json = grant.shown_json && JSON.stringify(shown);
    const beside = shown.beside?.map(({ lease_id }) => lease_id);
    const approved = await db.transaction().execute(async (trx) => {
      const moved = await new GrantStore(trx).move(grant.id, ['pending'], now(), {
        ...changes,
        expires_at,
        shown_json,
      });
      if (moved) await journal.before('approval.granted', { ...about(moved), ...by(caller), reason, beside });
      const standing = moved && standSeconds ? standingGrantFor(moved, now(), standSeconds * 1000) : undefined;
      if (standing) {
        await journal.before('approval.granted', { ...describe(standing), ...by(caller), reason });
        await new GrantStore(trx).insert(standing);
      }
      return moved;
    });
    if (approved?.call_id) heldCalls.release(approved);
    return approved;
  }

  async #end(
    caller: Principal,
    grant: GrantRow,
    state: 'rejected' | 'revoked',
    reason?: string,
  ): Promise<GrantRow | undefined> {
    const { grantStore, journal, now } = this.#parts;
    const from = state === 'rejected' ? (['pending'] as const) : OPEN_STATES;
    const ended = await grantStore.move(grant.id, from, now(), {
      state,
      ended_by: caller.name,
      reason: reason ?? null,
    });
    if (ended) await journal.after(`approval.${state}`, { ...about(ended), ...by(caller), reason });
    return ended;
  }

  async #viewOf(caller: Principal, grant: GrantRow): Promise<Approval> {
    const [shown, standing] = [await this.#shownTo(caller, grant), await this.#parts.heldCalls.standingOf(grant)];
    const requester_owner = await this.#parts.secondPerson.ownerOf(requesterOf(grant));
    return {
      ...approvalOf(grant),
      ...shown,
      ...standing,
      requester_owner,
      is_yours: grant.token_id === caller.token_id,
    };
  }

  /** A fault outside the caller's scope is not shown, so their approval does not cover acting together with it. */
  async #shownTo(caller: Principal, grant: GrantRow): Promise<Shown> {
    const shown = shownOf(grant);
    if (!shown.beside) return shown;
    const maySee = async (agentId: string): Promise<boolean> =>
      mayUseTool(caller, 'run_command') && coversHosts(this.#parts.agents, caller, [agentId]);
    const visible = await Promise.all(shown.beside.map(({ agent_id }) => maySee(agent_id)));
    return { ...shown, beside: shown.beside.filter((_fault, index) => visible[index]) };
  }

  /** A request shows its stdin, so it is only for its requester and for approvers, and only within their scope. */
  async #isVisible(caller: Principal, grant: GrantRow): Promise<boolean> {
    const isRequester = hasRole(caller, 'read-only') && isSameName(caller.name, grant.requester);
    if (!hasRole(caller, 'approve-only') && !isRequester) return false;
    return coversCalls(this.#parts.agents, caller, callsOf(grant));
  }
}

function requesterOf({ requester, token_id }: GrantRow): Named {
  return { name: requester, token_id };
}

function about({ id, call_id, requester }: GrantRow): Record<string, unknown> {
  return { approval_id: id, call_id: call_id ?? undefined, requester };
}

function by({ name, token_id }: Principal): Record<string, unknown> {
  return { caller: name, token_id };
}
