import { type ErrorInfo, errorInfo, messageOf, type TrialEnd, type TrialStart } from '@myrmex/protocol';
import { GatewayError } from '../base/errors.ts';
import { whyNotOpen } from '../gate/grants/grants.ts';
import type { RunRow } from '../store/campaigns.ts';
import { CampaignQueue, MAX_ATTEMPTS, type QueueParts } from './campaign-queue.ts';
import type { Taken } from './job-board.ts';
import { Run, type RunParts } from './run.ts';
import { sealRun } from './seal.ts';

export function interruption(why: string): ErrorInfo {
  return errorInfo('CAMPAIGN_INTERRUPTED', `the run was interrupted: ${why}`);
}

/** The queue of runs. It ends each one, whoever or whatever stops it. */
export class Runs extends CampaignQueue<RunRow, Run> {
  readonly #parts: RunParts & QueueParts;

  constructor(parts: RunParts & QueueParts) {
    super(parts.runStore, parts);
    this.#parts = parts;
  }

  /** At start. A trial is never picked up halfway: its hosts have cleaned up, or do so when they connect. */
  async recover(): Promise<void> {
    for (const { id } of await this.#parts.runStore.oldestFirst(['running', 'stopping']))
      await this.tryToEnd(id, interruption('the gateway died'));
  }

  /** What keeps one trial from starting, such as a grant that was revoked, keeps all of them. */
  async startTrial(run: Run, trialId: string): Promise<TrialStart> {
    try {
      const start = await run.startTrial(trialId);
      if (start.state === 'skipped' && run.isDone) await this.end(run.campaign.id, null);
      return start;
    } catch (error) {
      if (error instanceof GatewayError && error.code !== 'CONFLICT') await this.end(run.campaign.id, error.info);
      throw error;
    }
  }

  async endTrial(run: Run, ending: TrialEnd): Promise<void> {
    await run.endTrial(ending);
    await this.#endIfOver(run);
  }

  /** The hosts on which a trial is starting, running or cleaning up. */
  hostsInTrials(): string[] {
    return [...new Set([...this.live.values()].flatMap((run) => run.hostsInTrials))];
  }

  /** Ends the runs that are in the middle of a trial, and so cannot be handed over. */
  async interruptTrials(): Promise<void> {
    const busy = [...this.live.values()].filter(({ hasTrial }) => hasTrial);
    const error = interruption('its trial outlasted drain_seconds, as its gateway was drained');
    await Promise.all(busy.map(({ campaign }) => this.tryToEnd(campaign.id, error)));
  }

  stop(): Promise<void> {
    for (const id of this.live.keys()) void this.tryToEnd(id, interruption('the gateway was stopped'));
    return this.settled();
  }

  protected async offer(queued: RunRow): Promise<Taken | undefined> {
    const plan = await this.#parts.runStore.plan(queued.id);
    // A run has results already if it resumes another, or if another gateway has handed it over.
    const carried = await this.#parts.runStore.results(queued.id);
    const ended = new Set(carried.map(({ trial_id }) => trial_id));
    const trials = plan.trials.filter(({ id }) => !ended.has(id));
    if (trials.length === 0 && (plan.resumes || carried.length > 0)) {
      void this.tryToEnd(queued.id, null);
      return undefined;
    }
    const work = { kind: 'run', campaign_id: queued.id, plan: { ...plan, trials } } as const;
    return this.handOut(queued, work, (campaign) => new Run(this.#parts, campaign, plan, carried));
  }

  protected async putBack(run: Run): Promise<void> {
    const { id, attempt } = run.campaign;
    if (!run.isBetweenTrials) return this.end(id, interruption('its gateway was drained in the middle of a trial'));
    await run.cutShort('its gateway was drained');
    await this.#endIfOver(run);
    if (this.isEnding(id)) return;
    await this.#parts.runStore.move(id, ['running'], { state: 'queued', attempt: attempt - 1 });
    this.live.delete(id);
  }

  /** A job that has touched no host goes back to the queue. One that has is never run again by itself. */
  protected lose(run: Run, why: string): void {
    const { id, attempt } = run.campaign;
    const stopped = run.hasBegun || attempt >= MAX_ATTEMPTS ? undefined : run.cutShort(why);
    void Promise.resolve(stopped)
      .then(async () => {
        if (run.hasBegun || !stopped) return this.end(id, interruption(why));
        try {
          // The database may have stored its first locks without saying so, and it would then wait for itself.
          await this.#parts.runStore.unlock(id);
          await this.#parts.runStore.move(id, ['running'], { state: 'queued' });
        } catch (error) {
          // The next review then ends it.
          this.live.delete(id);
          throw error;
        }
        if (this.of(id) === run) this.live.delete(id);
        return this.wake();
      })
      .catch((error) => this.#parts.logger.error(messageOf(error)));
  }

  /** Follows approvals, and ends the trials that have lost a lease. */
  protected async review(): Promise<void> {
    const { runStore, grantStore, logger } = this.#parts;
    for (const run of this.live.values()) run.endStranded().catch((error) => logger.error(messageOf(error)));
    // What is read may be older or newer than what is in memory.
    const heldBefore = this.held();
    for (const { id, state, grant_id } of await runStore.oldestFirst(['pending_approval', 'running', 'stopping'])) {
      const grant = grant_id === null ? undefined : await grantStore.find('id', grant_id);
      if (state === 'stopping' || (state === 'running' && !heldBefore.has(id) && !this.held().has(id)))
        void this.tryToEnd(id, interruption('the gateway met an error'));
      else if (grant && grant.state !== 'pending' && grant.state !== 'approved')
        void this.tryToEnd(id, whyNotOpen(grant).info);
      else if (grant?.state === 'approved' && (await runStore.move(id, ['pending_approval'], { state: 'queued' })))
        this.wake();
    }
  }

  protected async actsOnHosts(): Promise<boolean> {
    return true;
  }

  protected async close(id: string, error: ErrorInfo | null): Promise<void> {
    const changes = { state: 'stopping', error_json: error && JSON.stringify(error) } as const;
    // The hosts are told whether or not the store can be written.
    const moved = this.#parts.runStore.move(id, ['pending_approval', 'queued', 'running'], changes);
    await Promise.allSettled([this.of(id)?.cutShort(error?.message ?? 'the run ended'), moved]);
    this.live.delete(id);
    await moved;
    await sealRun(this.#parts, id);
  }

  async #endIfOver(run: Run): Promise<void> {
    const undoFailed = errorInfo('UNDO_FAILED', 'the run was stopped, because an undo failed; see "myrmex lease list"');
    if (run.hasFailedUndo || run.isDone) await this.end(run.campaign.id, run.hasFailedUndo ? undoFailed : null);
  }
}
