import { setTimeout as sleep } from 'node:timers/promises';
import {
  type ErrorInfo,
  errorInfo,
  HUNT_ENDINGS,
  type HuntEnding,
  type HuntEndRequest,
  type HuntProgress,
  messageOf,
  type TriesRequest,
} from '@myrmex/protocol';
import { GatewayError, isOutage } from '../../base/errors.ts';
import type { LeaseBook } from '../../hosts/lease-book.ts';
import type { Taken } from '../../runs/job-board.ts';
import { markEnded } from '../../runs/parent-campaign.ts';
import { campaignInterruption, ParentQueue, type ParentQueueParts } from '../../runs/parent-queue.ts';
import type { HuntRow, RunRow } from '../../store/campaigns.ts';
import { withFailedUndo } from './aftermath.ts';
import { OpenHunt, type OpenHuntParts } from './open-hunt.ts';
import type { Batch } from './store.ts';

/** How long an answer is held while the tries run, and while their host is away. */
const [RUN_WAIT_MS, HOST_WAIT_MS] = [20_000, 250];

type Parts = OpenHuntParts & ParentQueueParts & { leaseBook: LeaseBook };

/** One orchestrator's hold on a hunt. */
export class HuntClaim {
  readonly campaign: HuntRow;
  isOver = false;

  constructor(campaign: HuntRow) {
    this.campaign = campaign;
  }
}

/** The queue of hunts, and all that the token of a hunt's job can do. */
export class HuntQueue extends ParentQueue<HuntRow, HuntClaim, HuntEnding> {
  readonly #parts: Parts;
  readonly #open = new Map<string, OpenHunt>();

  constructor(parts: Parts) {
    super(parts.huntStore, parts);
    this.#parts = parts;
  }

  /** Undefined unless the hunt is under way. */
  openHunt(id: string): OpenHunt | undefined {
    return this.#open.get(id);
  }

  /** If a run already follows the attempts that the orchestrator knows, that run is the answer, and no other starts. */
  async run(claim: HuntClaim, { after, tries }: TriesRequest): Promise<HuntProgress> {
    const asked = await this.#upToDate(claim, async (hunt, running) => {
      if (after > hunt.attempts.length)
        throw new GatewayError('CONFLICT', `this hunt has only ${hunt.attempts.length} attempts`);
      if (running || after < hunt.attempts.length || hunt.leftMs === 0) return { hunt, running };
      await hunt.start(claim.campaign, tries);
      return { hunt, running: await hunt.collect() };
    });
    if (after < asked.hunt.attempts.length) return asked.hunt.progressAfter(after);
    await (asked.running ? this.#parts.runs.awaitEnd(asked.running.id, RUN_WAIT_MS) : sleep(HOST_WAIT_MS));
    return this.#upToDate(claim, async (hunt) => hunt.progressAfter(after));
  }

  /** The gateway asks the search itself, so that no orchestrator can pass off a hunt as finished. */
  async finish(claim: HuntClaim, { error }: HuntEndRequest): Promise<void> {
    const { id } = claim.campaign;
    if (error !== undefined) return this.end(id, (await this.failedRunOf(id)) ?? campaignInterruption(error));
    const idle = await this.#upToDate(claim, async (hunt, running) =>
      running || (await hunt.needsControl()) ? undefined : { hunt, known: hunt.attempts.length },
    );
    // The search can take seconds, for which a halt or a stop must not wait.
    const found = await idle?.hunt.ending();
    const ending = await this.#upToDate(claim, async (hunt, running) => {
      if (found && !running && hunt.attempts.length === idle?.known) return found;
      throw new GatewayError('CONFLICT', 'the search has not ended');
    });
    if (claim.isOver) return;
    await this.end(id, ending === 'not_recovered' ? errorInfo('CAMPAIGN_STOPPED', HUNT_ENDINGS[ending]) : null, ending);
  }

  /** The next gateway starts each hunt's clock again, from the time that is stored here. */
  override async handOver(): Promise<void> {
    await super.handOver();
    for (const [id, { spentMs }] of this.#open) await this.#parts.huntStore.update(id, { spent_ms: spentMs });
    this.#open.clear();
  }

  /** Also keeps the time, which runs from the first claim on, whether or not an orchestrator holds the hunt. */
  protected override async follow(id: string, whyLost: string): Promise<HuntRow | undefined> {
    const campaign = await super.follow(id, whyLost);
    if (!campaign || campaign.attempt === 0) return campaign;
    const hunt = await this.#load(id);
    hunt.startClock();
    if (hunt.leftMs === 0) return void this.tryToEnd(id, null, 'budget');
    await this.#parts.huntStore.update(id, { spent_ms: hunt.spentMs });
    return campaign;
  }

  protected async prepare(queued: HuntRow): Promise<Taken | undefined> {
    const hunt = await this.#load(queued.id);
    await hunt.collect();
    hunt.startClock();
    const job = { space: hunt.terms.space, needs_control: await hunt.needsControl(), ...hunt.progressAfter(0) };
    return this.handOut(queued, { kind: 'hunt', campaign_id: queued.id, hunt: job }, (row) => new HuntClaim(row));
  }

  protected async actsOnHosts(): Promise<boolean> {
    return true;
  }

  protected async currentRuns(id: string): Promise<RunRow[]> {
    const last = await this.#parts.huntStore.lastBatch(id);
    return last?.isSinceResume ? [last] : [];
  }

  protected async noteLoss(id: string, why: string): Promise<void> {
    this.#parts.logger.info({ campaign_id: id }, `the hunt is queued again, because ${why}`);
  }

  protected errorForRuns(): ErrorInfo {
    return errorInfo('CAMPAIGN_STOPPED', "its hunt's time was up");
  }

  protected async storeEnding(id: string, given: ErrorInfo | null, ending?: HuntEnding): Promise<void> {
    const { huntStore, journal, now } = this.#parts;
    const trouble = await this.#collectLast(id);
    const error = await withFailedUndo(this.#parts, id, given ?? trouble);
    const hunt = this.#open.get(id);
    await huntStore.together(async (store, db) => {
      const campaign = await markEnded(db, id, error, now());
      if (!campaign) return;
      await store.update(id, { ending: ending ?? null, ...(hunt && { spent_ms: hunt.spentMs }) });
      const about = { campaign_id: id, state: campaign.state, reason: ending ?? error?.code, spent_ms: hunt?.spentMs };
      await journal.before('hunt.ended', { ...about, ...(await store.digest(id)) });
    });
    this.#open.delete(id);
  }

  /** Gives what keeps the hunt from counting as finished. A resume collects again what could not be collected here. */
  async #collectLast(id: string): Promise<ErrorInfo | null> {
    try {
      await (await this.#load(id)).collect();
      return null;
    } catch (cause) {
      if (isOutage(cause)) throw cause;
      this.#parts.logger.error(`cannot work out the last attempts of ${id}: ${messageOf(cause)}`);
      return campaignInterruption('the gateway could not work out what came of its last run');
    }
  }

  /** Does the work in the hunt's turn, with every attempt collected but those of the run that is still going. */
  #upToDate<T>(claim: HuntClaim, work: (hunt: OpenHunt, running: Batch | undefined) => Promise<T>): Promise<T> {
    const { id } = claim.campaign;
    return this.serve(id, async () => {
      if (claim.isOver) throw new GatewayError('TOKEN_INVALID', 'this is not the token of a job that is running');
      const hunt = await this.#load(id);
      const running = await hunt.collect();
      await this.requireNoFailedRun(id);
      return work(hunt, running);
    });
  }

  /** Call it in the hunt's turn. */
  async #load(id: string): Promise<OpenHunt> {
    const { huntStore } = this.#parts;
    const hunt =
      this.#open.get(id) ?? new OpenHunt(this.#parts, id, await huntStore.get(id), await huntStore.attempts(id));
    this.#open.set(id, hunt);
    return hunt;
  }
}
