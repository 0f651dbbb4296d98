import { messageOf } from '@myrmex/protocol';
import { OWN_ORCHESTRATOR } from '../access/tokens.ts';
import { repeat } from '../base/repeat.ts';
import { waitUntil } from '../base/wait-until.ts';
import type { Schedules } from '../features/schedules/schedules.ts';
import { WINDOW_MS } from '../gate/checks/rate-limiter.ts';
import { revokeEarlierGrants } from '../gate/grants/plan-grants.ts';
import { type OrchestratorLaunch, OwnOrchestrator } from '../runs/own-orchestrator.ts';
import { openScheduling, type Scheduling, startMonitoring } from './background.ts';
import type { Services } from './services.ts';

const SWEEP_MS = 1000;
const TIDY_MS = 3_600_000;

type Launch = Pick<OrchestratorLaunch, 'script' | 'env'>;

/**
 * All that has one owner at a time: jobs, approved calls, schedules, alerts and the checks of logs. The gateway that leads
 * does it. A life of a gateway leads at most once, so none of this is ever started twice.
 */
export class Work {
  readonly #services: Services;
  readonly #launch: Launch;
  readonly #scheduling: Scheduling;
  readonly #stops: (() => unknown)[] = [];
  #taking: Promise<void> | undefined;
  #stopped: Promise<unknown> | undefined;
  #handing: Promise<void> | undefined;
  /** Whether this life has seen another gateway lead. What that one has left cannot be stale. */
  #hasFollowed = false;
  #isStopping = false;

  constructor(services: Services, launch: Launch) {
    this.#services = services;
    this.#launch = launch;
    this.#scheduling = openScheduling(services);
  }

  get schedules(): Schedules {
    return this.#scheduling.schedules;
  }

  /** From then on, this life cannot lead again. */
  get isGivenUp(): boolean {
    return this.#isStopping;
  }

  /** Ends or resumes what the last owner left. A gateway on SQLite does so before it listens. */
  async recover(): Promise<void> {
    const { asks, heldCalls, runs, leaseBook } = this.#services;
    leaseBook.endAllOrphans();
    await asks.recover();
    await revokeEarlierGrants(this.#services);
    await heldCalls.recover();
    await runs.recover();
    await this.#scheduling.recover({ isFresh: this.#hasFollowed });
  }

  startWhenLeading(): void {
    const { membership, peers, logger } = this.#services;
    if (!membership.isShared) {
      this.#start();
      return;
    }
    const take = (): void => {
      // A row alone shows nothing: when all gateways have died, it says for good that one of them leads.
      const linked = membership.others.filter(({ id }) => peers.get(id));
      this.#hasFollowed ||= linked.some(({ leads, state }) => leads === 1 || state !== 'running');
      if (!membership.isLeading || this.#isStopping) return;
      this.#taking ??= this.recover().then(
        () => {
          logger.info('this gateway leads');
          this.#start();
        },
        (error) => {
          logger.error(`cannot take the work over yet: ${messageOf(error)}`);
          this.#taking = undefined;
        },
      );
    };
    membership.on('change', take);
    take();
  }

  /** Resolves once nothing is going on that a handover would interrupt. A draining gateway starts no trial or task. */
  async windDown(patience: AbortSignal, cancelled: AbortSignal): Promise<void> {
    const { ownership, runs, asks } = this.#services;
    await waitUntil(() => ownership.isOwner && runs.hostsInTrials().length === 0, patience);
    if (ownership.state !== 'owner') return;
    ownership.state = 'finishing';
    await waitUntil(() => !ownership.isTakingAsk && !asks.hasOpen && this.#scheduling.canHandOver(), patience);
    if (cancelled.aborted && ownership.state === 'finishing') ownership.state = 'owner';
  }

  /** Leaves all jobs in the queue for the next owner, and interrupts those that cannot wait there. It may be repeated. */
  handOver(): Promise<void> {
    const { runs, asks, exploreQueue, huntQueue } = this.#services;
    const handOver = async (): Promise<void> => {
      const stopped = this.#stopTaking();
      await Promise.all([runs.interruptTrials(), asks.stop()]);
      await stopped;
      // A hunt or an exploration that ends now ends its run too.
      for (const queue of [exploreQueue, huntQueue, runs]) await queue.handOver();
    };
    this.#handing = handOver();
    return this.#handing;
  }

  /** `ended` resolves once the hosts have cleaned up after the jobs, and `stopped` once the store is no longer in use. */
  stop(): { ended: Promise<unknown>; stopped: Promise<unknown> } {
    const { runs, asks } = this.#services;
    const stopped = Promise.allSettled([this.#stopTaking(), this.#handing]);
    return { ended: Promise.all([runs.stop(), asks.stop()]), stopped };
  }

  /** Takes no more requests, and stops all that starts something by itself. Resolves once those are done. */
  #stopTaking(): Promise<unknown> {
    const { membership, ownership, heldCalls, jobs, runs, logChecks } = this.#services;
    this.#isStopping = true;
    runs.releaseWaiters();
    this.#stopped ??= Promise.allSettled([
      membership.isShared && ownership.end(),
      ...this.#stops.splice(0).map((stop) => stop()),
      this.#scheduling.stop(),
      logChecks.stop(),
      heldCalls.stop(),
      jobs.stop(),
      this.#taking,
    ]);
    return this.#stopped;
  }

  #start(): void {
    if (this.#isStopping) return;
    const services = this.#services;
    const { setup, jobs, approvals, runs, asks, exploreQueue, huntQueue, logChecks, logger } = services;
    const onExit = (): void => jobs.loseAllOf(OWN_ORCHESTRATOR.token_id, 'its orchestrator died');
    const orchestrator = setup.startsOrchestrator
      ? new OwnOrchestrator({ ...this.#launch, onExit, logger })
      : undefined;
    const replaceIfOwn = (claimedBy: string): void => {
      if (claimedBy === OWN_ORCHESTRATOR.token_id) orchestrator?.replace();
    };
    this.#stops.push(() => orchestrator?.stop(), startMonitoring(services));
    this.#scheduling.start();
    logChecks.start();
    const chores = [
      repeat(TIDY_MS, () => tidy(services), logger),
      repeat(SWEEP_MS, () => approvals.expire(), logger),
      repeat(SWEEP_MS, async () => jobs.sweep(replaceIfOwn), logger),
      ...[runs, asks, exploreQueue, huntQueue].map((queue) => repeat(SWEEP_MS, () => queue.sweep(), logger)),
    ];
    if (services.membership.isShared)
      chores.push(
        repeat(SWEEP_MS, () => services.heldCalls.sweep(), logger),
        repeat(SWEEP_MS, () => services.haltOrders.endHaltedCampaigns(), logger),
        repeat(WINDOW_MS, async () => services.sharedRates?.forgetOld(), logger),
      );
    this.#stops.push(() => chores.map(clearInterval));
    services.ownership.state = 'owner';
  }
}

async function tidy({ grantStore, calls, agents, blobs, askStore, identities, now }: Services): Promise<void> {
  // Grants first: one whose call is missing would be taken for a call that was never sent.
  await grantStore.forgetOld(now());
  await calls.forgetOld(now());
  await askStore.forgetOld(now());
  await identities.forgetOld();
  await agents.forgetUnusedPolicies();
  await blobs.forgetUnclaimed(now());
}
