import { setTimeout as sleep } from 'node:timers/promises';
import { AlertTarget, messageOf } from '@myrmex/protocol';
import type { Logger } from 'pino';
import { isOutage } from '../base/errors.ts';
import { AlertSender } from '../features/alerts/alert-sender.ts';
import { Conditions } from '../features/alerts/conditions.ts';
import { tidyAlerts } from '../features/alerts/retention.ts';
import { StorageAlerts, sweepHostStorage } from '../features/alerts/storage-alerts.ts';
import { Findings } from '../features/metrics/findings.ts';
import { Poller } from '../features/metrics/poller.ts';
import { pruneHistory } from '../features/schedules/retention.ts';
import { Scheduler } from '../features/schedules/scheduler.ts';
import { Schedules } from '../features/schedules/schedules.ts';
import { ScheduleStore } from '../features/schedules/store.ts';
import { TaskWorker } from '../features/schedules/task-worker.ts';
import type { Database } from '../store/database.ts';
import type { Services } from './services.ts';

const STOP_GRACE_MS = 3000;
const TICK_MS = 250;
const PRUNE_MS = 60_000;

const monotonicMs = (): number => performance.now();

type Chore = [pauseMs: number, chore: () => Promise<void>];

/** Starts all that watches the fleet and pages. Gives the way to stop it, which resolves once the store is no longer in use. */
export function startMonitoring(services: Services): () => Promise<void> {
  const { db, agents, calls, grantStore, fleet, leaseBook, membership, gate } = services;
  const { alerts, history, trialWatch, counters, policy, logger, now } = services;
  const conditions = new Conditions(
    { db, alerts, fleet, leaseBook, grantStore, trialWatch, membership, policy, now },
    monotonicMs,
  );
  const findings = new Findings({ alerts, policy });
  const poller = new Poller(
    { gate, agents, calls, fleet, history, findings, trialWatch, counters, policy, logger, now },
    monotonicMs,
  );
  const stop = startPaging(services, db, [
    [1000, () => conditions.sweep()],
    [1000, () => sweepHostStorage({ alerts, agents, fleet })],
    [50, () => poller.tick()],
  ]);
  return () => stop().then(() => poller.idle());
}

/** As `startMonitoring`, for this gateway's own storage. Every gateway does this, whether or not it leads. */
export function watchStorage(services: Services): () => Promise<void> {
  const { db, spareDb, setup, storage, membership, alerts, policy, now } = services;
  const storageAlerts = new StorageAlerts({ db, spareDb, alerts, storage, membership, setup, policy, now });
  return startPaging(services, spareDb, [[1000, () => storageAlerts.sweep()]]);
}

/** Runs the chores, and sends the pages of one database. */
function startPaging(services: Services, db: Database, chores: readonly Chore[]): () => Promise<void> {
  const { setup, spareDb, membership, policy, counters, logger, now } = services;
  const maySend = (): boolean => db === spareDb || membership.isLeading;
  const stopping = new AbortController();
  const senders = AlertTarget.options.map(
    (target) => new AlertSender({ db, setup, maySend, policy, counters, logger, now }, target),
  );
  const all: Chore[] = [
    ...chores,
    [60_000, () => tidyAlerts({ db, policy, logger, now })],
    ...senders.map((sender): Chore => [250, () => sender.deliver()]),
  ];
  const loops = all.map((chore) => loop(chore, stopping.signal, logger));
  return async () => {
    stopping.abort();
    for (const sender of senders) sender.stop(STOP_GRACE_MS);
    await Promise.all(loops);
  };
}

async function loop([pauseMs, chore]: Chore, signal: AbortSignal, logger: Logger): Promise<void> {
  while (!signal.aborted) {
    const wentWell = await chore().then(
      () => true,
      (error) => void (isOutage(error) || logger.warn(`monitoring failed: ${messageOf(error)}`)),
    );
    await sleep(wentWell ? pauseMs : Math.max(pauseMs, 5000), undefined, { signal }).catch(() => {});
  }
}

export interface Scheduling {
  schedules: Schedules;
  /** Before the gateway listens. */
  recover(from: { isFresh: boolean }): Promise<void>;
  canHandOver(): boolean;
  start(): void;
  /** Call it even if there was no start, since `recover` may already follow runs. */
  stop(): Promise<unknown>;
}

export function openScheduling(services: Services): Scheduling {
  const { db, keyLines, journal, agents, blobs, runStore, callers, fleet, gate, planGrants } = services;
  const { faultTurns, runs, alerts, asks, baselines, benchmarks, bundles, campaigns, trialWatch } = services;
  const { campaignStore, hunts, huntStore, huntQueue, membership, grantStore, tracer, policy, logger, now } = services;
  const scheduleStore = new ScheduleStore(db);
  const launching = { runStore, blobs, planGrants, gate, runs, journal, now };
  const forTasks = { scheduleStore, campaigns, hunts, planGrants, agents, baselines, journal, now };
  const running = {
    ...launching,
    fleet,
    campaignStore,
    huntStore,
    huntQueue,
    benchmarks,
    asks,
    faultTurns,
    membership,
    monotonicMs,
  };
  const worker = new TaskWorker({ ...forTasks, ...running, callers, trialWatch, grantStore, tracer });
  const forTaskList = { scheduleStore, alerts, journal, policy, now, monotonicMs };
  const scheduler = new Scheduler({ ...forTaskList, baselines, agents, worker, membership, logger });
  const warn = (error: unknown): void => {
    if (!isOutage(error)) logger.warn(`scheduling failed: ${messageOf(error)}`);
  };

  const timers: NodeJS.Timeout[] = [];
  let pruning: Promise<void> | undefined;
  function prune(): void {
    pruning ??= pruneHistory({ scheduleStore, keyLines, bundles, alerts, journal, policy, now })
      .catch(warn)
      .finally(() => {
        pruning = undefined;
      });
  }

  return {
    schedules: new Schedules({ ...forTasks, scheduler }),
    recover(from) {
      worker.awaitHosts();
      return scheduler.recover(from).catch((error) => (isOutage(error) ? Promise.reject(error) : warn(error)));
    },
    canHandOver: () => scheduler.canHandOver((id) => worker.isFollowing(id)),
    start() {
      prune();
      timers.push(
        setInterval(() => scheduler.tick().catch(warn), TICK_MS),
        setInterval(prune, PRUNE_MS),
      );
    },
    stop() {
      for (const timer of timers) clearInterval(timer);
      return Promise.all([scheduler.stop(), pruning]);
    },
  };
}
