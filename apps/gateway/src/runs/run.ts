import type { PlannedTrial } from '@myrmex/evidence';
import {
  type Campaign,
  LIMITS,
  type RunPlan,
  type StepAnswer,
  type StepRequest,
  type TrialEnd,
  type TrialResult,
  type TrialStart,
  type UndoRequest,
} from '@myrmex/protocol';
import { agentsOf } from '@myrmex/scenario';
import pLimit from 'p-limit';
import type { Callers } from '../access/callers.ts';
import type { Counters } from '../base/counters.ts';
import { GatewayError } from '../base/errors.ts';
import type { Tracer } from '../base/tracer.ts';
import { ANOTHER_FAULT, type FaultTurns } from '../gate/grants/fault-turns.ts';
import type { Grants } from '../gate/grants/grants.ts';
import type { RunRow } from '../store/campaigns.ts';
import { callsOf, type GrantRow, type GrantStore } from '../store/grants.ts';
import type { Journal } from '../store/journal.ts';
import { AiTrial } from './ai-trial.ts';
import { endTrialSpan } from './campaign-spans.ts';
import { checkHosts, loadProgramsOf, locksOf } from './obstacles.ts';
import { RemainingTrials } from './remaining-trials.ts';
import { concludeTrial, isCounted, judgeAhead } from './seal.ts';
import { ServiceTrial } from './service-trial.ts';
import type { Trial, TrialParts } from './trial.ts';
import { drainInTheWay, type HoldParts } from './trial-hold.ts';

const HOST_WAIT_MS = 30_000;

export interface RunParts extends TrialParts, HoldParts {
  callers: Callers;
  grants: Grants;
  grantStore: GrantStore;
  faultTurns: FaultTurns;
  journal: Journal;
  counters: Counters;
  tracer: Tracer | undefined;
  now: () => Date;
}

/** One orchestrator's attempt at a run. A trial of a service runs alone, and those of AI agents side by side. */
export class Run {
  readonly campaign: RunRow;
  activity: Campaign['activity'] = null;
  hasBegun = false;
  hasFailedUndo = false;
  extrasBegun = 0;
  readonly #parts: RunParts;
  readonly #remaining: RemainingTrials;
  readonly #onlyLooks: boolean;
  /** The trials in progress, by id. One that is blocked has no `trial`. */
  readonly #current = new Map<string, { planned: PlannedTrial; trial: Trial | undefined }>();
  /** The trial that is being started or concluded. */
  #inHand: PlannedTrial | undefined;
  /** An error came meanwhile, so the store may hold a part of that trial. */
  #hasHalfTrial = false;
  #hostsSeenMs = performance.now();
  /** Starting and ending a trial take turns, so that a stop cannot fall between the two halves of either. */
  readonly #turns = pLimit(1);
  #isOver = false;

  constructor(parts: RunParts, campaign: RunRow, plan: RunPlan, carried: readonly TrialResult[] = []) {
    this.#parts = parts;
    this.campaign = campaign;
    this.#onlyLooks = campaign.mode === 'probe';
    this.#remaining = new RemainingTrials(plan);
    for (const result of carried) {
      const planned = this.#remaining.find(result.trial_id);
      if (planned) this.#remaining.record(planned, result);
      if (planned?.extra) this.extrasBegun += 1;
    }
  }

  get isDone(): boolean {
    return this.#remaining.isDone;
  }

  get reasons(): Campaign['reasons'] {
    return this.#remaining.reasons;
  }

  get hasTrial(): boolean {
    return this.#current.size > 0;
  }

  /** Whether another gateway could go on with it from what is stored. */
  get isBetweenTrials(): boolean {
    return !this.hasTrial && !this.#hasHalfTrial;
  }

  get hostsInTrials(): string[] {
    const trials = [...this.#current.values()].map(({ planned }) => planned).concat(this.#inHand ?? []);
    return trials.flatMap(({ hosts }) => agentsOf(hosts));
  }

  get isOver(): boolean {
    return this.#isOver;
  }

  startTrial(trialId: string): Promise<TrialStart> {
    return this.#inTurn(async () => {
      const planned = this.#remaining.find(trialId);
      if (this.#isOver || !planned || this.#current.has(trialId) || !this.#hasRoomFor(planned)) {
        throw new GatewayError('CONFLICT', `trial ${trialId} cannot start now`);
      }
      const turn = this.#remaining.turnOf(planned);
      if (turn === 'skip') this.#remaining.skip(planned);
      if (turn !== 'due') return { state: turn === 'skip' ? 'skipped' : 'waiting' };
      const drain = drainInTheWay(this.#parts, agentsOf(planned.hosts));
      if (!drain) this.#inHand = planned;
      const awaited = drain ?? (await this.#awaitedBy(planned));
      if (drain) this.#hostsSeenMs = performance.now();
      this.#show(planned, awaited ? `waiting for ${awaited}` : 'starting');
      return awaited ? { state: 'waiting' } : this.#begin(planned);
    });
  }

  async step({ trial_id, ...ref }: StepRequest): Promise<StepAnswer> {
    const trial = this.#running(trial_id);
    if (ref.phase !== 'load' && ref.phase !== 'abort_if') this.#show(trial.planned, ref.phase);
    if (!trial.isOverfull) return trial.step(ref);
    await this.#inTurn(() =>
      this.#conclude(trial_id, true, 'its evidence grew past the limit; have its commands print less'),
    );
    return { outcome: 'unknown' };
  }

  undo({ trial_id, fault }: UndoRequest): Promise<StepAnswer> {
    const trial = this.#running(trial_id);
    this.#show(trial.planned, 'undoing the fault');
    return trial.undo(fault);
  }

  /** A trial that the gateway has ended already is left as it is. */
  endTrial({ trial_id, abort }: TrialEnd): Promise<void> {
    return this.#inTurn(() => this.#conclude(trial_id, abort));
  }

  /** Ends the trials of a service that have lost a lease. An AI trial's next poll notices that by itself. */
  async endStranded(): Promise<void> {
    for (const [id, { planned, trial }] of this.#current) {
      const why = planned.scenario.kind === 'service' ? trial?.checkLeases() : undefined;
      if (why) await this.#inTurn(() => this.#conclude(id, true, why));
    }
  }

  /** Takes no further step, and has the hosts clean up after the trials in progress. */
  cutShort(why: string): Promise<void> {
    this.#isOver = true;
    return this.#inTurn(async () => {
      await Promise.allSettled([...this.#current.keys()].map((id) => this.#conclude(id, true, why)));
      // A trial that could not begin has left its turn here.
      this.#parts.faultTurns.release(this.campaign.id);
    });
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    return this.#turns(async () => {
      try {
        return await work();
      } catch (error) {
        if (this.#inHand) this.#hasHalfTrial = true;
        throw error;
      } finally {
        this.#inHand = undefined;
      }
    });
  }

  #hasRoomFor(planned: PlannedTrial): boolean {
    const all = [planned, ...[...this.#current.values()].map((current) => current.planned)];
    return all.length <= (all.every(({ scenario }) => scenario.kind === 'ai') ? LIMITS.parallel_ai_trials : 1);
  }

  /** Takes the trial's locks, or says what it has to wait for. */
  async #awaitedBy(planned: PlannedTrial): Promise<string | undefined> {
    const { fleet, leaseBook, runStore, faultTurns } = this.#parts;
    const agentIds = agentsOf(planned.hosts);
    const absent = agentIds.find((id) => !fleet.get(id));
    if (!absent) this.#hostsSeenMs = performance.now();
    else if (performance.now() - this.#hostsSeenMs < HOST_WAIT_MS) return `${absent} to connect`;
    if (this.#onlyLooks) return undefined;
    const isAi = planned.scenario.kind === 'ai';
    // Somebody else's fault, or the clean-up after an earlier trial, would spoil the trial of a service.
    const lease = agentIds.flatMap((id) => leaseBook.of(id)).find(({ state, online }) => online && state !== 'failed');
    if (lease && !isAi) return `another fault or clean-up on ${lease.agent_id} to end`;
    const locks = locksOf(planned);
    let taken = await runStore.takenLock(locks);
    if (!taken && !isAi) {
      if ((await this.#needsTurn(planned)) && !(await faultTurns.take(this.campaign.id))) return ANOTHER_FAULT;
      taken = await runStore.lock(this.campaign.id, locks);
      if (taken) faultTurns.release(this.campaign.id);
    }
    return taken && `another trial to let go of ${taken}`;
  }

  /** A fault may also stand in another stage, such as `before`. */
  async #needsTurn({ scenario }: PlannedTrial): Promise<boolean> {
    const { grant_id } = this.campaign;
    if (grant_id === null) return false;
    if (scenario.faults?.length) return true;
    const grant = await this.#parts.grantStore.find('id', grant_id);
    return grant !== undefined && this.#parts.faultTurns.hasFault(callsOf(grant));
  }

  async #begin(planned: PlannedTrial): Promise<TrialStart> {
    const { runStore, callers, grants, journal, now } = this.#parts;
    const { id, run_id, grant_id, token_id, mode } = this.campaign;
    const { id: trial_id, scenario, condition } = planned;
    this.hasBegun = true;
    await callers.holderOf(token_id);
    const { trialArgvs, ...onHosts } = checkHosts(planned, this.#parts, this.#onlyLooks);
    const obstacles = [...this.#remaining.obstaclesTo(planned), ...onHosts.obstacles];
    const use = (grantId: string): Promise<GrantRow> =>
      mode === 'hunt_run' ? grants.requireOpen(grantId) : grants.spend(grantId);
    const grant = grant_id && obstacles.length === 0 ? await use(grant_id) : undefined;
    const line = await journal.before('trial.started', {
      campaign_id: id,
      run_id,
      trial_id,
      scenario: scenario.id,
      condition,
    });
    await runStore.append(id, { type: 'trial_started', trial_id, time: now().toISOString(), obstacles, line });
    if (isCounted(this.campaign)) this.#parts.counters.trials.expect(planned);

    const setting = { parts: this.#parts, campaign: this.campaign, grant };
    const create = (): Trial | undefined =>
      scenario.kind === 'ai'
        ? trialArgvs && new AiTrial(setting, { ...planned, scenario }, trialArgvs)
        : new ServiceTrial(setting, { ...planned, scenario }, loadProgramsOf(planned, this.#parts.fleet));
    const trial = obstacles.length === 0 ? create() : undefined;
    this.#current.set(trial_id, { planned, trial });
    if (planned.extra) this.extrasBegun += 1;
    return { state: trial ? 'started' : 'blocked' };
  }

  async #conclude(trialId: string, abort: boolean, cutShort?: string): Promise<void> {
    const { planned, trial } = this.#current.get(trialId) ?? {};
    if (!planned) return;
    this.#inHand = planned;
    this.#current.delete(trialId);
    if (trial) {
      this.#show(planned, 'cleaning up');
      if (!(await trial.end(abort))) this.hasFailedUndo = true;
      // A host that went away during a long trial gets its full time to come back for the next.
      this.#hostsSeenMs = performance.now();
    }
    this.#parts.faultTurns.release(this.campaign.id);
    const cut_short = cutShort ?? (trial?.hasGap ? 'the result of a step is missing from the evidence' : undefined);
    const ending = { end_ms: trial?.elapsedMs, cut_short };
    const hasScripts = (planned.scenario.script_checks ?? []).length > 0;
    if (hasScripts) this.#show(planned, 'running script checks');
    const ahead = hasScripts ? await judgeAhead(this.#parts.runStore, this.campaign.id, planned, ending) : undefined;
    const result = await this.#parts.runStore.together(async (store) => {
      await store.unlock(this.campaign.id);
      return concludeTrial(store, this.campaign.id, planned, ending, ahead);
    });
    this.#remaining.record(planned, result);
    if (isCounted(this.campaign)) this.#parts.counters.trials.count(planned, result);
    if (this.#parts.tracer) endTrialSpan(this.#parts.tracer, this.campaign, planned, result);
    if (this.activity?.trial_id === trialId) this.activity = null;
  }

  #running(trialId: string): Trial {
    const trial = this.#current.get(trialId)?.trial;
    if (trial && !this.#isOver) return trial;
    throw new GatewayError('CONFLICT', `trial ${trialId} is not running`);
  }

  #show({ id, scenario, preflight }: PlannedTrial, doing: string): void {
    this.activity = { scenario: scenario.id, trial_id: id, doing: preflight ? `preflight: ${doing}` : doing };
  }
}
