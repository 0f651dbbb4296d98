import { type ErrorInfo, errorInfo, OPEN_CAMPAIGN_STATES } from '@myrmex/protocol';
import type { Callers } from '../access/callers.ts';
import { GatewayError, isOutage } from '../base/errors.ts';
import { OneAtATime } from '../base/one-at-a-time.ts';
import type { Tracer } from '../base/tracer.ts';
import type { Grants } from '../gate/grants/grants.ts';
import { type CampaignStore, errorOf, type ParentRow, type RunRow } from '../store/campaigns.ts';
import type { GrantStore } from '../store/grants.ts';
import { CampaignQueue, MAX_ATTEMPTS, type QueueParts } from './campaign-queue.ts';
import { endCampaignSpan } from './campaign-spans.ts';
import type { Taken } from './job-board.ts';
import { RunRefused } from './parent-campaign.ts';
import type { Runs } from './runs.ts';

export interface ParentQueueParts extends QueueParts {
  runs: Runs;
  grantStore: GrantStore;
  grants: Grants;
  tracer: Tracer | undefined;
  callers: Callers;
}

export function campaignInterruption(why: string): ErrorInfo {
  return errorInfo('CAMPAIGN_INTERRUPTED', `the campaign was interrupted: ${why}`);
}

/**
 * The queue of campaigns that start runs, which explorations and hunts share. A lost one is queued again, and goes on
 * unless one of its runs was cut short. It ends with its token or its grant, and no run of it outlives it.
 */
export abstract class ParentQueue<
  Row extends ParentRow,
  Live extends { readonly campaign: Row; isOver: boolean },
  Report,
> extends CampaignQueue<Row, Live, Report> {
  readonly #store: CampaignStore<Row>;
  readonly #parts: ParentQueueParts;
  /** Whatever changes a campaign's state or starts its run takes turns, so that no run outlives a stop. */
  readonly #turns = new OneAtATime();

  constructor(store: CampaignStore<Row>, parts: ParentQueueParts) {
    super(store, parts);
    this.#store = store;
    this.#parts = parts;
  }

  /** Does what an orchestrator asks for, in the campaign's turn. A `RunRefused` ends the campaign. */
  protected async serve<T>(id: string, work: () => Promise<T>): Promise<T> {
    try {
      return await this.#turns.run(id, work);
    } catch (error) {
      if (error instanceof RunRefused) await this.end(id, (await this.failedRunOf(id)) ?? error.info);
      throw error;
    }
  }

  protected async requireNoFailedRun(id: string): Promise<void> {
    const error = await this.failedRunOf(id);
    if (error) throw new RunRefused('CAMPAIGN_STOPPED', error.message);
  }

  /** The error of a run that was cut short since the campaign was last resumed. */
  protected async failedRunOf(id: string): Promise<ErrorInfo | null> {
    return (await this.currentRuns(id)).map(errorOf).find((error) => error !== null) ?? null;
  }

  protected offer({ id }: Row): Promise<Taken | undefined> {
    return this.#inTurnOrEnd(id, async () => {
      const queued = await this.follow(id, '');
      return queued?.state === 'queued' ? this.prepare(queued) : undefined;
    });
  }

  protected lose({ campaign: { id } }: Live, why: string): void {
    this.#drop(id);
    void this.#inTurnOrEnd(id, () => this.follow(id, why));
  }

  protected putBack(held: Live): Promise<void> {
    const { id, attempt } = held.campaign;
    held.isOver = true;
    return this.#turns.run(id, async () => {
      await this.#store.move(id, ['running'], { state: 'queued', attempt: attempt - 1 });
      this.live.delete(id);
    });
  }

  /** Follows approvals, tokens and runs, and takes back the jobs that nobody holds, as after a restart. */
  protected async review(): Promise<void> {
    const open = (await this.#store.oldestFirst(OPEN_CAMPAIGN_STATES)).filter(({ id }) => !this.isEnding(id));
    await Promise.all(open.map(({ id }) => this.#inTurnOrEnd(id, () => this.follow(id, 'the gateway was stopped'))));
  }

  protected close(id: string, error: ErrorInfo | null, report: Report | undefined): Promise<void> {
    const last = this.of(id);
    this.#drop(id);
    return this.#turns.run(id, async () => {
      const open = (await this.currentRuns(id)).filter(({ ended_at }) => ended_at === null);
      await Promise.all(open.map((run) => this.#parts.runs.end(run.id, error ?? this.errorForRuns(report))));
      const { tracer } = this.#parts;
      const isTraced = tracer && (await this.#store.find(id))?.ended_at === null;
      await this.storeEnding(id, error, report, last);
      const ended = isTraced && (await this.#store.find(id).catch(() => undefined));
      if (tracer && ended) endCampaignSpan(tracer, ended);
    });
  }

  /** Call it in its turn. Gives the campaign unless it has ended or is about to, and throws what the gate has against it. */
  protected async follow(id: string, whyLost: string): Promise<Row | undefined> {
    const { grantStore, grants, callers } = this.#parts;
    const campaign = await this.#store.find(id);
    if (!campaign || campaign.ended_at !== null || this.isEnding(id)) return undefined;
    const { state, attempt, grant_id } = campaign;
    const isLost = state === 'running' && !this.held().has(id);
    const lostTooOften = isLost && attempt >= MAX_ATTEMPTS ? campaignInterruption(whyLost) : null;
    const error = (await this.failedRunOf(id)) ?? lostTooOften;
    if (error) return void this.tryToEnd(id, error);
    await callers.holderOf(campaign.token_id);
    if (grant_id && (await grantStore.find('id', grant_id))?.state === 'pending') return campaign;
    if (grant_id) await grants.requireOpen(grant_id);
    if (!isLost && state !== 'pending_approval') return campaign;

    if (isLost) await this.noteLoss(id, whyLost);
    const queued = await this.#store.move(id, [state], { state: 'queued' });
    this.wake();
    return queued;
  }

  /** Its runs since it was last resumed. Those that are known to have finished may be left out. */
  protected abstract currentRuns(id: string): Promise<RunRow[]>;

  /** Prepares the work of a queued campaign in its turn, and calls `handOut`. */
  protected abstract prepare(queued: Row): Promise<Taken | undefined>;

  protected abstract noteLoss(id: string, why: string): Promise<void>;

  /** What ends the open runs of a campaign that ends without an error. */
  protected abstract errorForRuns(report: Report | undefined): ErrorInfo;

  /** Its runs have ended by now. `last` is the attempt that an orchestrator held, if any. */
  protected abstract storeEnding(id: string, error: ErrorInfo | null, report?: Report, last?: Live): Promise<void>;

  /** Whatever the work throws ends the campaign, but for an outage of the database. The next review tries again. */
  #inTurnOrEnd<T>(id: string, work: () => Promise<T>): Promise<T | undefined> {
    return this.#turns.run(id, work).catch((thrown) => {
      if (isOutage(thrown)) return undefined;
      const isRefusal = thrown instanceof GatewayError;
      if (!isRefusal) this.#parts.logger.error(thrown);
      return void this.tryToEnd(id, isRefusal ? thrown.info : campaignInterruption('the gateway met an error'));
    });
  }

  #drop(id: string): void {
    const attempt = this.of(id);
    if (attempt) attempt.isOver = true;
    this.live.delete(id);
  }
}
