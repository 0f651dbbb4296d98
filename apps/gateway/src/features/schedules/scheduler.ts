import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '@myrmex/protocol';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { GatewayError, isOutage } from '../../base/errors.ts';
import type { AgentStore } from '../../store/agents.ts';
import type { BaselineStore } from '../benchmarks/store.ts';
import { recordEnding } from './record-ending.ts';
import type { TaskRow, TaskRunRow } from './store.ts';
import type { Task } from './task.ts';
import { iso, TaskList, type TaskListParts } from './task-list.ts';
import type { RunEnding } from './task-status.ts';
import { timesPassed } from './timing.ts';

const STORE_RETRY_MS = 1000;
const NO_DATABASE: RunEnding = { outcome: 'interrupted', reason: 'the gateway could not reach its database' };

/** Does what tasks ask for. */
export interface Worker {
  /** False while it is too early to say that a host is unreachable. */
  isReadyFor(task: Task): Promise<boolean>;
  /** With `stopping`, it may leave the run as it is and reject. */
  perform(task: Task, run: TaskRunRow, stopping: AbortSignal): Promise<RunEnding>;
  /** As `perform`, for a run that has begun. If its campaign is not open, it is concluded. */
  resume(task: Task, run: TaskRunRow, stopping: AbortSignal): Promise<RunEnding>;
  /** Ends a run that an earlier process began. */
  conclude(task: Task | undefined, run: TaskRunRow): Promise<RunEnding>;
  cancel(run: TaskRunRow, why: string): Promise<void>;
}

export interface SchedulerParts extends TaskListParts {
  baselines: BaselineStore;
  agents: AgentStore;
  worker: Worker;
  membership: { isDraining: boolean };
  logger: Logger;
}

/** Starts the runs that are due, and records how they end. All that it knows of a task is in the store. */
export class Scheduler {
  readonly taskList: TaskList;
  readonly #parts: SchedulerParts;
  readonly #turns = pLimit(1);
  readonly #running = new Set<Promise<void>>();
  /** The runs that are being performed, by their task's id. */
  readonly #seen = new Map<string, TaskRunRow>();
  /** The database may have stored the claims of these, although it did not say so. */
  readonly #doubtful = new Set<TaskRow>();
  readonly #stopping = new AbortController();
  #isTicking = false;

  constructor(parts: SchedulerParts) {
    this.#parts = parts;
    this.taskList = new TaskList(parts);
    // Each run in progress listens.
    setMaxListeners(0, this.#stopping.signal);
  }

  /**
   * At start, before any orchestrator can claim a campaign that was queued long ago. With `isFresh`, another gateway
   * had the work until just now, so what is still open goes on.
   */
  async recover({ isFresh } = { isFresh: false }): Promise<void> {
    const { scheduleStore, worker } = this.#parts;
    for (const row of await scheduleStore.all()) {
      const run = await scheduleStore.runInProgress(row);
      if (!run || this.#seen.has(row.id)) continue;
      const task = this.taskList.taskOf(row);
      if (isFresh && task) {
        this.#see(task, run, worker.resume(task, run, this.#stopping.signal));
        continue;
      }
      const mishap = (error: unknown): Promise<never> | RunEnding =>
        isOutage(error) ? Promise.reject(error) : this.#mishap(error);
      this.#track(this.#record(run, await worker.conclude(task, run).catch(mishap)));
    }
  }

  /** Whether each run in progress only waits for its campaign, which another gateway can do as well. */
  canHandOver(isFollowing: (taskId: string) => boolean): boolean {
    return this.#turns.activeCount === 0 && [...this.#seen.keys()].every(isFollowing);
  }

  async tick(): Promise<void> {
    if (this.#isTicking || this.#stopping.signal.aborted || this.#parts.membership.isDraining) return;
    this.#isTicking = true;
    await this.inTurn(() => this.#startDue()).finally(() => {
      this.#isTicking = false;
    });
  }

  /** Whatever reads or changes tasks takes its turn, and finds them as the config and the clock have them now. */
  inTurn<T>(work: () => Promise<T>): Promise<T> {
    return this.#turns(async () => {
      for (const row of await this.taskList.catchUp()) this.#track(this.cancel(row, 'its task left the config'));
      await this.#endDoubtfulClaims();
      return work();
    });
  }

  /** Within a turn. The task's own times stay as they are. */
  async runNow(row: TaskRow, task: Task, askedBy: string): Promise<TaskRunRow> {
    if (!(await this.#parts.worker.isReadyFor(task)))
      throw new GatewayError('AGENT_OFFLINE', 'the gateway has just started, and a host has yet to connect; try again');
    const run = await this.#claim(row, task, { nextAt: row.next_at, missed: 0, runs: true, askedBy });
    if (!run) throw new GatewayError('CONFLICT', `${task.name} is running now, and its runs never overlap`);
    return run;
  }

  async cancel(row: TaskRow, why: string): Promise<void> {
    const run = await this.#parts.scheduleStore.runInProgress(row);
    if (run) await this.#parts.worker.cancel(run, why);
  }

  /** Resolves once the runs that are in progress have been recorded. */
  async idle(): Promise<void> {
    while (this.#running.size > 0) await Promise.all(this.#running);
  }

  /** A run in progress keeps its claim, and the next start ends it. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#turns(async () => {});
    await this.idle();
  }

  async #startDue(): Promise<void> {
    const { scheduleStore, worker, now } = this.#parts;
    const nowMs = now().getTime();
    for (const row of await scheduleStore.due(new Date(nowMs))) {
      const task = this.taskList.taskOf(row);
      if (!task || this.#stopping.signal.aborted || !(await worker.isReadyFor(task))) continue;
      const lastMs = row.ends_at ? Math.min(nowMs, Date.parse(row.ends_at) - 1) : nowMs;
      const { count, isFresh, nextMs } = timesPassed(task.timing, Date.parse(row.next_at), lastMs);
      const runs = isFresh && lastMs === nowMs;
      await this.#claim(row, task, { nextAt: iso(nextMs), missed: count - Number(runs), runs });
    }
  }

  async #claim(
    row: TaskRow,
    task: Task,
    { nextAt, missed, runs, askedBy }: { nextAt: string; missed: number; runs: boolean; askedBy?: string },
  ): Promise<TaskRunRow | undefined> {
    const { scheduleStore, worker, journal, now } = this.#parts;
    const [schedule_id, time] = [row.id, now().toISOString()];
    const n = row.last_n + Number(missed > 0) + Number(runs);
    const claimed = await scheduleStore
      .together(async (store) => {
        if (!(await store.claim(row, { next_at: nextAt, last_n: n, running_n: runs ? n : null }))) return undefined;
        const gap = { outcome: 'missed', missed, reason: 'the gateway was down, or could not start a run' } as const;
        if (missed > 0)
          await store.addRun({ schedule_id, n: row.last_n + 1, started_at: row.next_at, ended_at: time, ...gap });
        return { run: runs ? await store.addRun({ schedule_id, n, started_at: time, asked_by: askedBy }) : undefined };
      })
      .catch((error) => {
        if (isOutage(error)) this.#doubtful.add(row);
        throw error;
      });
    if (claimed?.run) this.#see(task, claimed.run, worker.perform(task, claimed.run, this.#stopping.signal));
    if (claimed && missed > 0)
      await journal.after('schedule.missed', { schedule_id, schedule: task.name, missed, since: row.next_at });
    return claimed?.run;
  }

  /** Nothing was started for them, and each would keep its task from ever running again. */
  async #endDoubtfulClaims(): Promise<void> {
    for (const row of this.#doubtful) {
      const run = await this.#inProgress(row.id);
      if (run && run.n > row.last_n) await recordEnding(this.#parts, this.taskList, run, NO_DATABASE, undefined);
      this.#doubtful.delete(row);
    }
  }

  async #inProgress(taskId: string): Promise<TaskRunRow | undefined> {
    const row = await this.#parts.scheduleStore.find(taskId);
    return row && this.#parts.scheduleStore.runInProgress(row);
  }

  #see(task: Task, run: TaskRunRow, performed: Promise<RunEnding>): void {
    this.#seen.set(task.id, run);
    const recorded = this.#outlastOutages(task, performed).then((ending) => this.#record(run, ending, task));
    this.#track(recorded.finally(() => this.#seen.get(task.id) === run && this.#seen.delete(task.id)));
  }

  /** A campaign goes on while the database is away, so the run is picked up again from what was stored. */
  async #outlastOutages(task: Task, first: Promise<RunEnding>): Promise<RunEnding> {
    const { signal } = this.#stopping;
    const again = async (): Promise<RunEnding> => {
      await sleep(STORE_RETRY_MS, undefined, { signal });
      const run = await this.#inProgress(task.id);
      return run?.campaign_id ? this.#parts.worker.resume(task, run, signal) : NO_DATABASE;
    };
    for (let performed = first; ; performed = again()) {
      try {
        return await performed;
      } catch (error) {
        if (!isOutage(error)) return this.#mishap(error);
      }
    }
  }

  /** Until the store takes it, the task keeps its claim. */
  async #record(run: TaskRunRow, ending: RunEnding, startedAs?: Task): Promise<void> {
    while (!this.#stopping.signal.aborted) {
      try {
        return await this.inTurn(() => recordEnding(this.#parts, this.taskList, run, ending, startedAs));
      } catch (error) {
        this.#parts.logger.error(`cannot record a run of ${run.schedule_id} yet: ${messageOf(error)}`);
        await sleep(STORE_RETRY_MS);
      }
    }
  }

  #mishap(error: unknown): RunEnding {
    if (!this.#stopping.signal.aborted) this.#parts.logger.error(error);
    return { outcome: 'invalid', reason: 'the gateway met an error; its output says which' };
  }

  #track(work: Promise<void>): void {
    const tracked: Promise<void> = work
      .catch((error) => this.#parts.logger.error(messageOf(error)))
      .finally(() => this.#running.delete(tracked));
    this.#running.add(tracked);
  }
}
