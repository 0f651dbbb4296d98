import { sha256 } from '@myrmex/audit/node';
import {
  type Approval,
  canonicalJson,
  coversFleet,
  LIMITS,
  type PauseRequest,
  type Principal,
  type Schedule,
  type ScheduleDetail,
  type ScheduledRun,
  type ScheduleGrantRequest,
  type ScheduleList,
  type ScheduleQuery,
  type ScheduleRequest,
} from '@myrmex/protocol';
import type * as z from 'zod';
import { reachOfApprover, requireTier } from '../../access/rights.ts';
import { GatewayError } from '../../base/errors.ts';
import { newId } from '../../base/id.ts';
import { type Plan, planOf } from '../../gate/grants/coverage.ts';
import type { PlanGrants } from '../../gate/grants/plan-grants.ts';
import { maySeeRunsOn } from '../../runs/visibility.ts';
import type { AgentStore } from '../../store/agents.ts';
import type { Journal } from '../../store/journal.ts';
import type { BaselineStore } from '../benchmarks/store.ts';
import type { Campaigns } from '../campaigns/campaigns.ts';
import type { Hunts } from '../hunts/hunts.ts';
import { proposeWork } from './campaign-runner.ts';
import { describeTask, type Found, hasEnded, historyOf, runOf } from './describe.ts';
import { grantableCalls } from './prompt-runner.ts';
import type { Scheduler } from './scheduler.ts';
import { newTaskRow, type ScheduleStore } from './store.ts';
import { type AddedTask, hostsOf, TASK_ID_PREFIX, type Task, taskOfAdded } from './task.ts';
import { iso } from './task-list.ts';
import { timesPassed } from './timing.ts';

interface Parts {
  scheduler: Scheduler;
  scheduleStore: ScheduleStore;
  campaigns: Campaigns;
  hunts: Hunts;
  planGrants: PlanGrants;
  agents: AgentStore;
  baselines: BaselineStore;
  journal: Journal;
  now: () => Date;
}

/** People's side of schedules. `handle` is a task's name or its id. */
export class Schedules {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  list(caller: Principal): Promise<ScheduleList> {
    return this.#parts.scheduler.inTurn(async () => ({ schedules: await this.asStored(caller) }));
  }

  /** This takes no turn, so it answers while a turn waits for a disk. It may be one tick behind the config. */
  async asStored(caller: Principal): Promise<Schedule[]> {
    return Promise.all((await this.#visible(caller)).map((found) => this.#describe(found)));
  }

  show(caller: Principal, handle: string, query: ScheduleQuery): Promise<ScheduleDetail> {
    return this.#with(caller, handle, async (found) => ({
      ...(await this.#describe(found)),
      ...(await historyOf(this.#parts.scheduleStore, found.row.id, query)),
    }));
  }

  /** Adds a task, whose first run is due at once. */
  async add(caller: Principal, request: z.output<typeof ScheduleRequest>): Promise<Schedule> {
    const { scheduler, scheduleStore, now } = this.#parts;
    const added: AddedTask = { version: 1, added_by: caller.name, token_id: caller.token_id, request };
    const task = taskOfAdded(newId(TASK_ID_PREFIX), added);
    await this.#planOf(caller, task);
    return scheduler.inTurn(async () => {
      await this.#requireRoomFor(caller, task.name);
      const time = now().toISOString();
      const ends_at = iso(Date.parse(time) + request.duration_seconds * 1000);
      const times = { timing_json: canonicalJson(task.timing), next_at: time, since: time };
      const row = {
        ...newTaskRow({ id: task.id, name: task.name, ...times }),
        added_json: JSON.stringify(added),
        ends_at,
      };
      const found = { row, task, hosts: await hostsOf(this.#parts, task.work) };
      const plan = { agents: found.hosts, request_sha256: sha256(canonicalJson(request)) };
      await this.#record('added', caller, task, { ...plan, interval_seconds: request.interval_seconds, ends_at });
      await scheduleStore.insert(row);
      return this.#describe(found);
    });
  }

  /** A paused task can be run, which is how to try it before it is resumed. */
  run(caller: Principal, handle: string): Promise<ScheduledRun> {
    return this.#with(caller, handle, async (found) => {
      await this.#requireStartable(caller, found);
      await this.#record('run_requested', caller, found.task);
      return runOf(await this.#parts.scheduler.runNow(found.row, found.task, caller.name));
    });
  }

  /** A run in progress goes on. Like a halt, this waits for no log. */
  pause(caller: Principal, handle: string, { reason }: PauseRequest): Promise<Schedule> {
    return this.#with(caller, handle, async (found) => {
      if (found.row.paused_by !== null) return this.#describe(found);
      const changes = { paused_by: caller.name, pause_reason: reason ?? null };
      await this.#parts.scheduleStore.change(found.row.id, changes);
      await this.#parts.journal.after('schedule.paused', { ...about(caller, found.task), reason });
      return this.#describe({ ...found, row: { ...found.row, ...changes } });
    });
  }

  /** It goes on at its next time. Those that came while it was paused are no gap. */
  resume(caller: Principal, handle: string): Promise<Schedule> {
    return this.#with(caller, handle, async (found) => {
      const { row, task } = found;
      await this.#requireStartable(caller, found);
      if (row.paused_by === null) return this.#describe(found);
      const [dueMs, nowMs] = [Date.parse(row.next_at), this.#parts.now().getTime()];
      const next_at = dueMs > nowMs ? row.next_at : iso(timesPassed(task.timing, dueMs, nowMs).nextMs);
      const changes = { paused_by: null, pause_reason: null, next_at };
      await this.#record('resumed', caller, task);
      await this.#parts.scheduleStore.change(row.id, changes);
      return this.#describe({ ...found, row: { ...row, ...changes } });
    });
  }

  /** Gives the task as it was. Resolves once the hosts of a run in progress have cleaned up. */
  async remove(caller: Principal, handle: string): Promise<Schedule> {
    const { scheduler } = this.#parts;
    const { row, last } = await this.#with(caller, handle, async (found) => {
      if (found.task.source === 'config') {
        const advice = 'remove it there and send the gateway SIGHUP, or pause it';
        throw new GatewayError('CONFLICT', `${found.task.name} is in the gateway's config; ${advice}`);
      }
      await scheduler.taskList.remove(found.row, { caller: caller.name, token_id: caller.token_id });
      return { row: found.row, last: await this.#describe(found) };
    });
    await scheduler.cancel(row, `${caller.name} removed its task`);
    return last;
  }

  /** A standing grant for the task's plan as it is now, to the name that it runs as. */
  async grant(approver: Principal, handle: string, request: z.output<typeof ScheduleGrantRequest>): Promise<Approval> {
    const { task } = await this.#with(approver, handle, async (found) => found);
    if (task.source === 'added' && handle !== task.id) {
      const why = `${task.runsAs.name} added ${task.name}, and can put another task under that name`;
      throw new GatewayError('CONFLICT', `${why}; read "myrmex schedule show ${task.id}", and grant it by that id`);
    }
    const plan = await this.#planOf(reachOfApprover(approver), task);
    if (plan.calls.length === 0)
      throw new GatewayError('BAD_REQUEST', `${task.name} is a prompt; list what its model may run in its "grantable"`);
    return this.#parts.planGrants.grantPlan(approver, plan, { ...request, to: task.runsAs.name }, task.runsAs.tokenId);
  }

  /** Throws unless this caller could make them all. */
  async #planOf(caller: Principal, { work }: Task): Promise<Plan> {
    const { campaigns, hunts } = this.#parts;
    if (work.kind === 'hunt') return hunts.planOf(caller, work.request);
    if (work.kind === 'prompt') return { calls: await grantableCalls(campaigns, caller, work), scenarios: [] };
    return planOf((await proposeWork(campaigns, caller, work)).draft);
  }

  /** Nobody sets off, by way of a task, a call of a tier that their own token stops short of. */
  async #requireStartable(caller: Principal, { row, task }: Found): Promise<void> {
    if (hasEnded(row, this.#parts.now()))
      throw new GatewayError('CONFLICT', `${task.name} ended at ${row.ends_at}; remove it, and add it again`);
    if (!caller.max_tier) return;
    if (task.work.kind !== 'prompt') await this.#planOf(caller, task);
    else requireTier(caller, task.rights?.role === 'read-only' ? 'read' : (task.rights?.max_tier ?? 'admin'));
  }

  async #requireRoomFor(caller: Principal, name: string): Promise<void> {
    if ((await this.#visible(caller)).some(({ task }) => task.name === name))
      throw new GatewayError('CONFLICT', `there is a task "${name}" already; remove it, or pass another --name`);
    const added = (await this.#parts.scheduleStore.all()).filter((row) => row.added_json && !row.removed_at);
    if (added.length < LIMITS.scheduled_tasks) return;
    const message = `${LIMITS.scheduled_tasks} tasks have been added, which is the limit`;
    throw new GatewayError('RATE_LIMITED', `${message}; remove some with "myrmex schedule remove"`);
  }

  #with<T>(caller: Principal, handle: string, work: (found: Found) => Promise<T>): Promise<T> {
    return this.#parts.scheduler.inTurn(async () => {
      const matches = await this.#visible(caller, handle);
      const byId = matches.find(({ task }) => task.id === handle);
      const [found, second] = byId ? [byId] : matches;
      if (!found)
        throw new GatewayError('NOT_FOUND', `this caller can see no task "${handle}"; see "myrmex schedule list"`);
      if (!second) return work(found);
      const ids = matches.map(({ task }) => task.id).join(', ');
      throw new GatewayError('CONFLICT', `several tasks are named "${handle}"; use one of their ids: ${ids}`);
    });
  }

  /** As with a campaign, the token's scope must hold all of a task's hosts. */
  async #visible(caller: Principal, handle?: string): Promise<Found[]> {
    const { scheduler, scheduleStore, agents } = this.#parts;
    const visible: Found[] = [];
    for (const row of await scheduleStore.all()) {
      const task = [undefined, row.id, row.name].includes(handle) ? scheduler.taskList.taskOf(row) : undefined;
      // A model may use, and quote, any tool.
      if (!task || (task.work.kind === 'prompt' && caller.tools.length > 0)) continue;
      const hosts = await hostsOf(this.#parts, task.work);
      if ((hosts.length > 0 || coversFleet(caller)) && (await maySeeRunsOn(agents, caller, hosts)))
        visible.push({ row, task, hosts });
    }
    return visible;
  }

  #describe(found: Found): Promise<Schedule> {
    return describeTask(this.#parts.scheduleStore, found, this.#parts.now());
  }

  async #record(what: string, caller: Principal, task: Task, more: object = {}): Promise<void> {
    await this.#parts.journal.before(`schedule.${what}`, { ...about(caller, task), ...more });
  }
}

function about({ name, token_id }: Principal, task: Task): Record<string, unknown> {
  return { schedule_id: task.id, schedule: task.name, caller: name, token_id };
}
