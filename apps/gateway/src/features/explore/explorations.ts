import {
  type ExploreConfig,
  type ExploreRequest,
  type GrantedCall,
  hostsOfRequest,
  type Principal,
  type Scenario,
  shorten,
} from '@myrmex/protocol';
import { isPlain, ruleOf } from '@myrmex/scenario';
import { requireRole } from '../../access/rights.ts';
import { GatewayError } from '../../base/errors.ts';
import { newId } from '../../base/id.ts';
import { OneAtATime } from '../../base/one-at-a-time.ts';
import { executionCalls } from '../../gate/grants/execution-grants.ts';
import type { PlanGrants } from '../../gate/grants/plan-grants.ts';
import { type CampaignSpanParts, openCampaignSpan } from '../../runs/campaign-spans.ts';
import type { JobBoard } from '../../runs/job-board.ts';
import type { Alongside } from '../../runs/launch.ts';
import { type QueueEntry, queueAgain, queueEntryOf, requireResumable } from '../../runs/parent-campaign.ts';
import { findExploration, type VisibilityParts } from '../../runs/visibility.ts';
import { BlobStore } from '../../store/blobs.ts';
import type { ExplorationRow } from '../../store/campaigns.ts';
import type { Journal } from '../../store/journal.ts';
import { type AdmissionParts, admit, type HostTier } from './admission.ts';
import { cappedAt } from './bounds.ts';
import { inheritFrom } from './inheritance.ts';
import { describeSource } from './round-plan.ts';
import type { Sources } from './sources.ts';
import type { ExplorationStore } from './store.ts';
import { logRecord } from './tests.ts';

interface Parts extends AdmissionParts, VisibilityParts, CampaignSpanParts {
  explorationStore: ExplorationStore;
  planGrants: PlanGrants;
  sources: Sources;
  jobs: JobBoard;
  journal: Journal;
  now: () => Date;
}

const TITLE_LENGTH = 80;

type Wanted = Omit<ExploreConfig, 'source' | 'against'> & Pick<ExploreRequest, 'source' | 'against'>;

/** Starts and resumes explore campaigns. */
export class Explorations {
  readonly #parts: Parts;
  readonly #resuming = new OneAtATime();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async start(
    caller: Principal,
    request: ExploreRequest,
    via: ExploreConfig['via'],
    alongside?: Alongside,
  ): Promise<ExplorationRow> {
    return this.#begin(caller, await this.#withDefaults(caller, request, via), alongside);
  }

  /** It has the same request, seeds and snapshots of the source, with this caller's tier and today's models. */
  async rerun(caller: Principal, id: string, via: ExploreConfig['via'], alongside: Alongside): Promise<ExplorationRow> {
    const { config } = await this.#parts.explorationStore.get(id);
    return this.#begin(caller, { ...config, ...this.#circumstances(caller, via) }, alongside);
  }

  async #begin(caller: Principal, wanted: Wanted, alongside?: Alongside): Promise<ExplorationRow> {
    const { explorationStore, sources, jobs, now } = this.#parts;
    const tiers = await admit(this.#parts, caller, wanted);
    const source = wanted.source && (await sources.resolve(wanted.source, { withDependencies: wanted.model !== null }));
    const against = wanted.against && (await sources.resolve(wanted.against));
    const config = { ...wanted, source, against };

    const id = newId('cmp');
    const entry = await this.#enter('explore.started', caller, { id, config, tiers });
    const agents = hostsOfRequest(config);
    const about = { id, requester: caller.name, agents_json: JSON.stringify(agents), created_at: now().toISOString() };
    const campaign: ExplorationRow = { mode: 'explore', ...about, ...entry };
    const subject = config.subject ?? (config.runtime === undefined ? agents.join() : `runtime ${config.runtime}`);
    const title = shorten(config.scope.trim().replace(/\s+/g, ' '), TITLE_LENGTH) || undefined;
    await explorationStore.together(async (store, db) => {
      await store.insert(campaign, config, { subject, title, revision: source?.snapshot.revision ?? null });
      for (const kept of [source, against, source?.dependencies, against?.dependencies])
        if (kept) await new BlobStore(db).keepFor(id, kept.snapshot);
      await alongside?.(db, campaign);
    });
    jobs.wake();
    return campaign;
  }

  /** From here on its runs are this caller's, under this token, and never above the tier of the first requester. */
  async resume(caller: Principal, given: string): Promise<ExplorationRow> {
    const { explorationStore, jobs, now } = this.#parts;
    requireRole(caller, 'operator');
    return this.#resuming.run(given, async () => {
      const campaign = await findExploration(this.#parts, caller, given);
      const { id } = campaign;
      requireResumable(campaign, `to start from its tests, pass --prior-campaign ${id}`);
      const { config } = await explorationStore.get(id);
      const tiers = await admit(this.#parts, cappedAt(caller, config.max_tier), config);
      const entry = await this.#enter('explore.resumed', caller, { id, config, tiers });
      const resumed = await explorationStore.together(async (store) => {
        await store.update(id, null, 1);
        await store.append(id, [logRecord(`Resumed by ${caller.name}.`)], now());
        return queueAgain(store, campaign, entry);
      });
      jobs.wake();
      return resumed;
    });
  }

  async #withDefaults(
    caller: Principal,
    { mode: _mode, ...request }: ExploreRequest,
    via: ExploreConfig['via'],
  ): Promise<Wanted> {
    const prior = request.prior_campaign && (await findExploration(this.#parts, caller, request.prior_campaign));
    const { scenarios = [], inherited } = prior
      ? inheritFrom(prior.id, await this.#parts.explorationStore.results(prior.id), request.seeds)
      : {};
    if (prior && scenarios.length + request.seeds.length === 0) {
      throw new GatewayError('BAD_REQUEST', `campaign ${prior.id} has no tests to start from`);
    }
    return {
      ...request,
      seeds: [...scenarios, ...request.seeds].map((seed) => rebound(seed, request)),
      inherited,
      ...this.#circumstances(caller, via),
    };
  }

  #circumstances(
    caller: Principal,
    via: ExploreConfig['via'],
  ): Pick<Wanted, 'via' | 'max_tier' | 'model' | 'reviewers'> {
    const { model, reviewers } = this.#parts.policy().explore;
    return {
      via,
      max_tier: caller.max_tier ?? 'admin',
      model: model?.model ?? null,
      reviewers: Object.fromEntries(Object.entries(reviewers).map(([role, reviewer]) => [role, reviewer.model])),
    };
  }

  /** Asks for the grant that it needs, if any, and records who set it going. */
  async #enter(
    event: string,
    caller: Principal,
    about: { id: string; config: ExploreConfig; tiers: HostTier[] },
  ): Promise<QueueEntry> {
    const { planGrants, journal } = this.#parts;
    const { id, config, tiers } = about;
    const { via, execute, agent, hosts, runtime, model, source, against, budgets } = config;
    const grant = via === 'mcp' && execute ? await planGrants.forExecution(caller, callsFor(config, tiers)) : undefined;
    await journal.before(event, {
      ...{ campaign_id: id, caller: caller.name, token_id: caller.token_id, approval_id: grant?.id },
      ...{ via, execute, agent_id: agent, hosts, runtime, model, budgets },
      source: source && describeSource(source),
      against: against && describeSource(against),
    });
    return { ...queueEntryOf(caller, grant), ...(await openCampaignSpan(this.#parts, grant)) };
  }
}

function callsFor(
  { source, against, runtime, scope, trials, budgets }: ExploreConfig,
  tiers: readonly HostTier[],
): GrantedCall[] {
  const revisions = { revision: source?.snapshot.revision, against: against?.snapshot.revision };
  const details = {
    commit: source?.commit,
    scope,
    trials,
    rounds: budgets.rounds,
    tests: budgets.tests,
    read_calls: budgets.calls,
  };
  return executionCalls({ mode: 'explore', source: source?.name, ...revisions, runtime }, details, tiers);
}

/** A saved test moves to this campaign's hosts, as it would with "myrmex run". */
function rebound(seed: Scenario, { agent, hosts = {} }: Pick<ExploreRequest, 'agent' | 'hosts'>): Scenario {
  if (seed.kind !== 'service' || !seed.hosts) return seed;
  const [only, other] = Object.keys(seed.hosts);
  if (only && !other && agent) return { ...seed, hosts: { [only]: agent } };
  const moved = Object.entries(hosts)
    .filter(([role]) => Object.hasOwn(seed.hosts ?? {}, role) && !ruleOf(seed, role)?.from)
    .map(([role, binding]) => [role, isPlain(seed, role) && !binding.includes(',') ? binding : binding.split(',')]);
  return { ...seed, hosts: { ...seed.hosts, ...Object.fromEntries(moved) } };
}
