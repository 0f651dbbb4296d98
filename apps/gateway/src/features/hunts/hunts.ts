import { randomInt } from 'node:crypto';
import { sha256 } from '@myrmex/audit/node';
import { describeFault, resultsOf } from '@myrmex/hunt';
import {
  type Approval,
  type AttemptPage,
  type AttemptQuery,
  canonicalJson,
  type HuntGrantRequest,
  type HuntReport,
  type HuntRequest,
  type HuntSpace,
  type HuntTry,
  type Principal,
} from '@myrmex/protocol';
import type * as z from 'zod';
import { reachOfApprover, requireRole } from '../../access/rights.ts';
import { GatewayError } from '../../base/errors.ts';
import { newId } from '../../base/id.ts';
import { OneAtATime } from '../../base/one-at-a-time.ts';
import type { Plan } from '../../gate/grants/coverage.ts';
import type { Grants } from '../../gate/grants/grants.ts';
import { openCampaignSpan } from '../../runs/campaign-spans.ts';
import { type Alongside, admitPlan, type LaunchParts } from '../../runs/launch.ts';
import { type QueueEntry, queueAgain, queueEntryOf, requireResumable } from '../../runs/parent-campaign.ts';
import type { PlannerParts } from '../../runs/planner.ts';
import { findHunt, type VisibilityParts } from '../../runs/visibility.ts';
import { BlobStore } from '../../store/blobs.ts';
import type { HuntRow } from '../../store/campaigns.ts';
import { attentionAfter } from './aftermath.ts';
import { planOfHunt, proposeHunt } from './proposal.ts';
import type { HuntQueue } from './queue.ts';
import type { HuntStore, HuntTerms } from './store.ts';

const SEEDS = 2 ** 32;

interface Parts extends PlannerParts, LaunchParts, VisibilityParts {
  huntStore: HuntStore;
  huntQueue: HuntQueue;
  grants: Grants;
}

interface Start {
  mcp?: HuntTerms['mcp'];
  /** The task that it is a run of. Nobody waits on such a hunt, so it never asks for approval. */
  schedule?: HuntTerms['schedule'];
  alongside?: Alongside | undefined;
}

/** People's side of hunts. */
export class Hunts {
  readonly #parts: Parts;
  readonly #resuming = new OneAtATime();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async start(caller: Principal, request: HuntRequest, { mcp, schedule, alongside }: Start = {}): Promise<HuntRow> {
    requireRole(caller, 'operator');
    return this.#begin(caller, { ...(await this.#propose(caller, request)), mcp, schedule }, alongside);
  }

  /** It has the same bounds and seed, and its whole budget. */
  async rerun(caller: Principal, id: string, alongside: Alongside): Promise<HuntRow> {
    requireRole(caller, 'operator');
    const { terms } = await this.#parts.huntStore.get(id);
    return this.#begin(caller, { ...terms, mcp: undefined, schedule: undefined }, alongside);
  }

  async #begin(caller: Principal, terms: HuntTerms, alongside: Alongside | undefined): Promise<HuntRow> {
    const { huntStore, huntQueue, blobs, now } = this.#parts;
    const source = terms.target?.source;
    if (source) await blobs.check(source);
    const id = newId('cmp');
    const entry = await this.#enter('hunt.started', caller, id, terms);
    const about = { id, requester: caller.name, created_at: now().toISOString() };
    const campaign: HuntRow = { mode: 'hunt', ...about, agents_json: JSON.stringify(terms.bounds.hosts), ...entry };
    await huntStore.together(async (store, db) => {
      await store.insert(campaign, terms);
      if (source) await new BlobStore(db).keepFor(id, source);
      await alongside?.(db, campaign);
    });
    huntQueue.wake();
    return campaign;
  }

  /** It goes on within its first bounds, for what is left of its budget. From here on its runs are this caller's. */
  resume(caller: Principal, given: string): Promise<HuntRow> {
    const { huntStore, huntQueue } = this.#parts;
    requireRole(caller, 'operator');
    return this.#resuming.run(given, async () => {
      const campaign = await findHunt(this.#parts, caller, given);
      const { id } = campaign;
      const advice = 'start another with "myrmex hunt"';
      requireResumable(campaign, advice);
      const { terms, spent_ms, resumes } = await huntStore.get(id);
      const budget_ms = terms.space.budget_ms - spent_ms;
      if (budget_ms <= 0) throw new GatewayError('CONFLICT', `campaign ${id} has used up its budget; ${advice}`);
      const entry = await this.#enter('hunt.resumed', caller, id, { ...terms, bounds: { ...terms.bounds, budget_ms } });
      const resumed = await huntStore.together(async (store) => {
        await store.update(id, { ending: null, resumes: resumes + 1 });
        return queueAgain(store, campaign, entry);
      });
      huntQueue.wake();
      return resumed;
    });
  }

  async report(caller: Principal, given: string): Promise<HuntReport> {
    return this.reportOf((await findHunt(this.#parts, caller, given)).id);
  }

  async reportOf(id: string): Promise<HuntReport> {
    const { huntStore, huntQueue, runStore } = this.#parts;
    const { terms, spent_ms, ending } = await huntStore.get(id);
    const [open, last] = [huntQueue.openHunt(id), await huntStore.lastBatch(id)];
    const running = last?.ended_at === null ? last.tries.map((tried) => describeTry(terms.space, tried)) : [];
    const stored = open ? [] : await huntStore.attempts(id);
    return {
      ...(open?.results() ?? resultsOf(terms.space, stored)),
      needs_attention: await attentionAfter(runStore, stored),
      ...{ campaign_id: id, bounds: terms.bounds, spent_ms: open?.spentMs ?? spent_ms, ending },
      trying: open?.waitsFor ? [open.waitsFor] : running,
    };
  }

  async attempts(caller: Principal, given: string, { cursor }: AttemptQuery): Promise<AttemptPage> {
    const { huntStore } = this.#parts;
    const { id } = await findHunt(this.#parts, caller, given);
    return { space: (await huntStore.get(id)).terms.space, ...(await huntStore.page(id, Number(cursor ?? 0))) };
  }

  /** Plans the hunt within the approver's own scope, and grants its bounds to someone else. */
  async grant(approver: Principal, { hunt, ...request }: z.output<typeof HuntGrantRequest>): Promise<Approval> {
    return this.#parts.planGrants.grantPlan(approver, await this.planOf(reachOfApprover(approver), hunt), request);
  }

  /** What a standing grant for this request holds. Throws unless this caller could make every call. */
  async planOf(caller: Principal, request: HuntRequest): Promise<Plan> {
    const terms = await this.#propose(caller, request);
    return planOfHunt(this.#parts, caller, { ...terms, bounds: { ...terms.bounds, seed: undefined } });
  }

  #propose(caller: Principal, request: HuntRequest): Promise<HuntTerms> {
    return proposeHunt(this.#parts, caller, { ...request, seed: request.seed ?? randomInt(SEEDS) });
  }

  /** Finds or asks for the grant that it needs, if any, and records who set it going. */
  async #enter(
    event: 'hunt.started' | 'hunt.resumed',
    caller: Principal,
    id: string,
    terms: HuntTerms,
  ): Promise<QueueEntry> {
    const { grants, journal } = this.#parts;
    const { space, bounds, target, mcp, schedule } = terms;
    const tested = { source: mcp?.source, revision: target?.source?.revision, runtime: target?.runtime };
    const { grant, standing } = await admitPlan(this.#parts, caller, await planOfHunt(this.#parts, caller, terms), {
      hosts: bounds.hosts,
      uses: 1,
      mayAsk: !schedule || event === 'hunt.resumed',
      execution: mcp && { mode: 'hunt', ...tested, against: undefined },
    });
    if (grant?.kind === 'standing') await grants.spend(grant.id);
    await journal.before(event, {
      ...{ campaign_id: id, caller: caller.name, token_id: caller.token_id, schedule_id: schedule?.id },
      ...{ approval_id: grant?.id, execution_approval_id: standing?.id },
      bounds,
      space_sha256: sha256(canonicalJson(space)),
    });
    return { ...queueEntryOf(caller, grant ?? standing), ...(await openCampaignSpan(this.#parts, grant)) };
  }
}

function describeTry(space: HuntSpace, { purpose, faults }: HuntTry): string {
  return faults.length === 0 ? purpose : `${purpose}: ${faults.map((fault) => describeFault(space, fault)).join('; ')}`;
}
