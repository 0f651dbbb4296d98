import { plannedFor, resultsOf, whyNotAllowed } from '@myrmex/hunt';
import type { HuntAttempt, HuntEnding, HuntProgress, HuntResults, HuntTry } from '@myrmex/protocol';
import type { Callers } from '../../access/callers.ts';
import { GatewayError } from '../../base/errors.ts';
import { hasAllCalls } from '../../gate/grants/coverage.ts';
import type { Grants } from '../../gate/grants/grants.ts';
import { type LaunchParts, launchRun } from '../../runs/launch.ts';
import { Patience } from '../../runs/parent-campaign.ts';
import { type Draft, listTrials, type PlannerParts } from '../../runs/planner.ts';
import type { HuntRow } from '../../store/campaigns.ts';
import type { GrantRow } from '../../store/grants.ts';
import { attemptsOf, endingOf } from './outcomes.ts';
import { draftFor } from './proposal.ts';
import { type Batch, HuntStore, type HuntTerms, type StoredHunt } from './store.ts';

/** Thousands of attempts are more than one answer may hold. */
const ATTEMPTS_PER_ANSWER = 100;

export interface OpenHuntParts extends PlannerParts, LaunchParts {
  huntStore: HuntStore;
  grants: Grants;
  callers: Callers;
}

/** A hunt that has not ended: its attempts, its clock, and the way to its next run. It outlasts its orchestrators. */
export class OpenHunt {
  readonly terms: HuntTerms;
  readonly attempts: HuntAttempt[];
  /** Why its next run has yet to start. */
  waitsFor: string | undefined;
  readonly #parts: OpenHuntParts;
  readonly #id: string;
  readonly #stored: StoredHunt;
  readonly #patience = new Patience();
  #startedMs: number | undefined;
  /** The database may have stored the last attempts, although it did not say so. */
  #isInDoubt = false;
  #results: HuntResults | undefined;

  constructor(parts: OpenHuntParts, id: string, stored: StoredHunt, attempts: HuntAttempt[]) {
    this.#parts = parts;
    this.#id = id;
    this.#stored = stored;
    this.terms = stored.terms;
    this.attempts = attempts;
  }

  get spentMs(): number {
    return this.#stored.spent_ms + Math.round(performance.now() - (this.#startedMs ?? performance.now()));
  }

  get leftMs(): number {
    return Math.max(0, this.terms.space.budget_ms - this.spentMs);
  }

  startClock(): void {
    this.#startedMs ??= performance.now();
  }

  progressAfter(known: number): HuntProgress {
    const end = known + ATTEMPTS_PER_ANSWER;
    return { attempts: this.attempts.slice(known, end), has_more: end < this.attempts.length, left_ms: this.leftMs };
  }

  /** Each follower asks every second, so they are worked out only once for each run. */
  results(): HuntResults {
    this.#results ??= resultsOf(this.terms.space, this.attempts);
    return this.#results;
  }

  /** Undefined while the search has something left to try. */
  ending(): Promise<HuntEnding | undefined> {
    return endingOf(this.terms.space, this.attempts, this.leftMs);
  }

  /** Nobody knows what state its hosts were left in, or have come to since. */
  async needsControl(): Promise<boolean> {
    const last = await this.#parts.huntStore.lastBatch(this.#id);
    return last !== undefined && !last.isSinceResume;
  }

  /** Stores the attempts of its last run if that has ended, as after a crash too. Gives the run if it has not. */
  async collect(): Promise<Batch | undefined> {
    const { huntStore, runStore } = this.#parts;
    const last = await huntStore.lastBatch(this.#id);
    if (!last || last.first <= this.attempts.length) return undefined;
    if (last.ended_at === null) return last;
    const stored = this.#isInDoubt ? (await huntStore.attempts(this.#id)).slice(this.attempts.length) : [];
    const attempts = stored.length > 0 ? stored : await attemptsOf(runStore, this.terms.space, last);
    this.#isInDoubt = true;
    if (stored.length === 0) await huntStore.addAttempts(this.#id, attempts);
    this.#isInDoubt = false;
    this.attempts.push(...attempts);
    this.#results = undefined;
    return undefined;
  }

  /** Starts one run of these tries, unless it must wait for a host. Call it only when every attempt is collected. */
  async start(campaign: HuntRow, tries: HuntTry[]): Promise<void> {
    const isLoneControl = tries.length === 1 && tries[0]?.purpose === 'control' && tries[0].faults.length === 0;
    const objection =
      (await this.needsControl()) && !isLoneControl
        ? 'a hunt that was resumed begins with a control alone'
        : whyNotAllowed(this.terms.space, this.attempts, tries);
    if (objection) throw new GatewayError('BAD_REQUEST', `these tries are outside the hunt's bounds: ${objection}`);
    this.waitsFor = await this.#patience.tryToStart(() => this.#launch(campaign, tries));
  }

  async #launch(campaign: HuntRow, tries: HuntTry[]): Promise<void> {
    const { id, token_id, grant_id } = campaign;
    const { callers, grants } = this.#parts;
    const { space, subject, revision, schedule } = this.terms;
    const held = grant_id ? await grants.requireOpen(grant_id) : undefined;
    // Leave to execute over MCP lists no calls, and is all that a hunt needs whose calls need no approval.
    const grant = held?.kind === 'execution' ? undefined : held;
    const caller = await callers.holderOf(token_id);
    const first = this.attempts.length + 1;
    const wanted = tries.map((tried, index) => plannedFor(space, this.attempts, tried, first + index));
    const draft = await draftFor(
      this.#parts,
      caller,
      this.terms,
      wanted.map(({ scenario }) => scenario),
    );
    this.#requireCovered(draft, grant);

    const scenarios = draft.scenarios.filter(({ scenario, condition }) =>
      wanted.some((each) => each.scenario.id === scenario.id && each.condition === condition),
    );
    if (scenarios.length !== tries.length) throw new Error(`${tries.length} tries gave ${scenarios.length} trials`);
    const plan = { scenarios, target: draft.target, subject, revision, provenance: { campaign_id: id, first } };
    const trials = listTrials(plan, { trials: 1, preflight: false });
    const proposal = { draft, plan: { ...plan, trials }, stoppingRule: { trials: 1 } };
    await launchRun(this.#parts, caller, proposal, {
      mode: 'hunt_run',
      parent: campaign,
      schedule,
      admitted: { grant },
      alongside: (db, run) => new HuntStore(db).addBatch(id, { ...run, first, tries, resumes: this.#stored.resumes }),
    });
  }

  /** An allowlist or the gateway's policy may have changed. The gate would refuse each call, but the hunt would go on. */
  #requireCovered({ calls }: Draft, grant: GrantRow | undefined): void {
    const isCovered = grant
      ? calls.length === 0 || hasAllCalls(grant, calls)
      : !calls.some(({ tier }) => this.#parts.grants.isNeededFor(tier));
    if (isCovered) return;
    const message =
      'a call of this hunt now needs an approval that it does not have; resume the campaign to ask for it';
    throw new GatewayError('APPROVAL_OUTDATED', message);
  }
}
