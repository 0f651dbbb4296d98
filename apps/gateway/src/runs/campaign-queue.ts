import { EventEmitter, once } from 'node:events';
import { type CampaignState, type ErrorInfo, messageOf, type Work } from '@myrmex/protocol';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { isOutage } from '../base/errors.ts';
import { type Halts, haltedError } from '../gate/checks/halts.ts';
import { agentsOfCampaign, type CampaignRow, type CampaignStore } from '../store/campaigns.ts';
import type { Attempt, JobBoard, JobQueue, Taken } from './job-board.ts';

/** How often in a row a job may be claimed by orchestrators that are then lost. */
export const MAX_ATTEMPTS = 3;

const RELEASED = Symbol('released');

export interface QueueParts {
  halts: Halts;
  jobs: JobBoard;
  logger: Logger;
}

/**
 * The life of a stored job, which runs, explorations and hunts share. It waits in the store, is handed to one orchestrator at a
 * time, and ends for the first reason given. An ending that the store cannot take is kept, and tried again every second.
 * The job board sees to tokens and heartbeats. `Report` is what an orchestrator says as it finishes.
 */
export abstract class CampaignQueue<Row extends CampaignRow, Live extends Attempt, Report = never> implements JobQueue {
  /** The jobs that an orchestrator holds, by the id of their campaign. */
  protected readonly live = new Map<string, Live>();
  readonly #store: CampaignStore<Row>;
  readonly #parts: QueueParts;
  /** Endings that the store has yet to take. Until it does, these campaigns look open there. */
  readonly #unstored = new Map<string, { error: ErrorInfo | null; report: Report | undefined }>();
  readonly #closing = new Map<string, Promise<void>>();
  /** Emits the id of each campaign whose ending has been stored. */
  readonly #endings = new EventEmitter().setMaxListeners(0);
  /** The campaigns that are being moved out of the queue. */
  readonly #claims = new Set<string>();
  /** The database may have stored the claims of these, although it did not say so. Each row is as it was before. */
  readonly #doubtful = new Map<string, Row>();
  readonly #undoing = pLimit(1);
  readonly #reviews = new Set<Promise<unknown>>();
  #isReleased = false;

  constructor(store: CampaignStore<Row>, parts: QueueParts) {
    this.#store = store;
    this.#parts = parts;
  }

  of(id: string): Live | undefined {
    return this.live.get(id);
  }

  wake(): void {
    this.#parts.jobs.wake();
  }

  async take(): Promise<Taken | undefined> {
    for (const campaign of await this.#store.oldestFirst(['queued'])) {
      const taken = this.isEnding(campaign.id) ? undefined : await this.offer(campaign);
      if (taken) return taken;
    }
    return undefined;
  }

  /** The first reason stands. Resolves once the hosts have answered and the ending is stored. */
  end(id: string, error: ErrorInfo | null, report?: Report): Promise<void> {
    const first = this.#unstored.get(id) ?? { error, report };
    this.#unstored.set(id, first);
    const closing =
      this.#closing.get(id) ??
      this.close(id, first.error, first.report)
        .then(() => {
          this.#unstored.delete(id);
          this.#endings.emit(id);
        })
        .finally(() => this.#closing.delete(id));
    this.#closing.set(id, closing);
    return closing;
  }

  /** Resolves as soon as the campaign has ended, or once the time is up. */
  async awaitEnd(id: string, ms: number): Promise<void> {
    const ended = once(this.#endings, id, { signal: AbortSignal.timeout(ms) }).catch(() => {});
    const over = new AbortController();
    const released = once(this.#endings, RELEASED, { signal: over.signal }).catch(() => {});
    try {
      if ((await this.#store.find(id))?.ended_at === null && !this.#isReleased) await Promise.race([ended, released]);
    } finally {
      over.abort();
    }
  }

  /** From now on, `awaitEnd` does not wait. */
  releaseWaiters(): void {
    this.#isReleased = true;
    this.#endings.emit(RELEASED);
  }

  /**
   * Puts every job back in the queue, for another gateway to go on with. Call it once no claim, request or sweep can
   * follow. If it rejects, call it again.
   */
  async handOver(): Promise<void> {
    await Promise.allSettled(this.#reviews);
    await this.#undoDoubtfulClaims();
    for (const attempt of [...this.live.values()]) await this.putBack(attempt);
    await Promise.all([...this.#unstored].map(([id, { error }]) => this.end(id, error)));
  }

  /** Ends each open campaign that would act on a halted host, and lists them. */
  async endHalted(): Promise<{ id: string; agents: string[] }[]> {
    const ended = (await this.#store.oldestFirst(['pending_approval', 'queued', 'running'])).map(async (campaign) => {
      const agents = agentsOfCampaign(campaign);
      const [halt] = agents.flatMap((id) => this.#parts.halts.on(id) ?? []);
      if (!halt || !(await this.actsOnHosts(campaign))) return [];
      await this.tryToEnd(campaign.id, haltedError(halt).info);
      return [{ id: campaign.id, agents }];
    });
    return (await Promise.all(ended)).flat();
  }

  /** Call it every second. */
  async sweep(): Promise<void> {
    for (const [id, { error }] of this.#unstored) if (!this.#closing.has(id)) void this.tryToEnd(id, error);
    const review = Promise.all([this.#undoing(() => this.#undoDoubtfulClaims()), this.review()]);
    this.#reviews.add(review);
    await review.finally(() => this.#reviews.delete(review));
  }

  /** The campaigns that an orchestrator holds, or that may look so in the store. */
  protected held(): Set<string> {
    return new Set([...this.live.keys(), ...this.#claims, ...this.#doubtful.keys()]);
  }

  /** Resolves once every ending that is under way has been stored, or has failed. */
  protected async settled(): Promise<void> {
    await Promise.allSettled(this.#closing.values());
  }

  /** Never rejects, because the sweep tries again. */
  protected tryToEnd(id: string, error: ErrorInfo | null, report?: Report): Promise<void> {
    return this.end(id, error, report).catch((cause) =>
      this.#parts.logger.error(`cannot end ${id} yet: ${messageOf(cause)}`),
    );
  }

  protected isEnding(id: string): boolean {
    return this.#unstored.has(id);
  }

  /** Only one claim can move a campaign out of the queue. One that began to end meanwhile is given to nobody. */
  protected async handOut(queued: Row, work: Work, begin: (campaign: Row) => Live): Promise<Taken | undefined> {
    const { id } = queued;
    if (this.#doubtful.has(id) || this.#claims.has(id)) return undefined;
    let campaign: Row | undefined;
    try {
      this.#claims.add(id);
      campaign = await this.#store.move(id, ['queued'], { state: 'running', attempt: queued.attempt + 1 });
    } catch (error) {
      if (isOutage(error)) this.#doubtful.set(id, queued);
      throw error;
    } finally {
      this.#claims.delete(id);
    }
    if (!campaign || this.isEnding(campaign.id)) return undefined;
    const attempt = begin(campaign);
    this.live.set(campaign.id, attempt);
    return { work, attempt, onLoss: (why) => this.lose(attempt, why) };
  }

  async #undoDoubtfulClaims(): Promise<void> {
    for (const { id, attempt } of [...this.#doubtful.values()]) {
      await this.#store.move(id, ['running'], { state: 'queued', attempt });
      this.#doubtful.delete(id);
      this.wake();
    }
  }

  /** Takes a job from its orchestrator, and queues it without counting that attempt. */
  protected abstract putBack(attempt: Live): Promise<void>;

  /** Prepares the work of a queued campaign, and calls `handOut`. */
  protected abstract offer(campaign: Row): Promise<Taken | undefined>;

  /** Queues or ends a job whose orchestrator is gone. */
  protected abstract lose(attempt: Live, why: string): void;

  /** Follows what open campaigns depend on, such as their approvals. */
  protected abstract review(): Promise<void>;

  protected abstract actsOnHosts(campaign: Row): Promise<boolean>;

  /** Stops the work before its first `await`, and then stores the ending. If it rejects, it is called again. */
  protected abstract close(id: string, error: ErrorInfo | null, report: Report | undefined): Promise<void>;
}

export function stateAfter(error: ErrorInfo | null, { hadBegun }: { hadBegun: boolean }): CampaignState {
  if (!error) return 'finished';
  if (error.code.startsWith('APPROVAL_') && !hadBegun) return 'refused';
  return error.code === 'CAMPAIGN_INTERRUPTED' ? 'interrupted' : 'stopped';
}
