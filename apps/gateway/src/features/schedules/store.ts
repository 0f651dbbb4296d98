import type { RunOutcome, ScheduleDetail } from '@myrmex/protocol';
import type { Updateable } from 'kysely';
import { type Database, Store } from '../../store/database.ts';
import type { Schema } from '../../store/schema.ts';

export type TaskRow = Schema['schedules'];
export type TaskRunRow = Schema['schedule_runs'];

export function newTaskRow(columns: Pick<TaskRow, 'id' | 'name' | 'timing_json' | 'next_at' | 'since'>): TaskRow {
  const unset = { added_json: null, ends_at: null, removed_at: null, paused_by: null, pause_reason: null };
  const status = { state: 'new', reason: null, last_answer: null, changing_since: null, interruptions: 0 } as const;
  return { ...unset, ...status, excused_since: null, last_n: 0, running_n: null, ...columns };
}

/** Tasks, their claims and their history. */
export class ScheduleStore extends Store {
  together<T>(work: (store: ScheduleStore, db: Database) => Promise<T>): Promise<T> {
    return this.db.transaction().execute((trx) => work(new ScheduleStore(trx), trx));
  }

  async insert(row: TaskRow): Promise<void> {
    await this.db.insertInto('schedules').values(row).execute();
  }

  find(id: string): Promise<TaskRow | undefined> {
    return this.db.selectFrom('schedules').selectAll().where('id', '=', id).executeTakeFirst();
  }

  /** The removed ones too. */
  all(): Promise<TaskRow[]> {
    return this.db.selectFrom('schedules').selectAll().orderBy('name').orderBy('id').execute();
  }

  due(now: Date): Promise<TaskRow[]> {
    const query = this.db.selectFrom('schedules').selectAll().where('next_at', '<=', now.toISOString());
    const idle = query.where('running_n', 'is', null).where('paused_by', 'is', null).where('removed_at', 'is', null);
    const open = idle.where((eb) => eb('ends_at', 'is', null).or('ends_at', '>', eb.ref('next_at')));
    return open.orderBy('next_at').orderBy('name').execute();
  }

  async change(id: string, changes: Updateable<TaskRow>): Promise<void> {
    await this.db.updateTable('schedules').set(changes).where('id', '=', id).execute();
  }

  /** One conditional statement: of two that saw the same row, one wins. */
  async claim(seen: TaskRow, changes: Pick<TaskRow, 'next_at' | 'last_n' | 'running_n'>): Promise<boolean> {
    const update = this.db.updateTable('schedules').set(changes).where('id', '=', seen.id);
    const same = update.where('last_n', '=', seen.last_n).where('next_at', '=', seen.next_at);
    const idle = same.where('running_n', 'is', null).where('removed_at', 'is', null);
    const { numUpdatedRows } = await idle.where('paused_by', seen.paused_by ? 'is not' : 'is', null).executeTakeFirst();
    return numUpdatedRows === 1n;
  }

  async addRun(run: Pick<TaskRunRow, 'schedule_id' | 'n' | 'started_at'> & Partial<TaskRunRow>): Promise<TaskRunRow> {
    const open = { ended_at: null, outcome: null, reason: null, latency_ms: null, missed: 0 };
    const row = { ...open, asked_by: null, campaign_id: null, ask_id: null, ...run };
    await this.db.insertInto('schedule_runs').values(row).execute();
    return row;
  }

  async changeRun({ schedule_id, n }: TaskRunRow, changes: Updateable<TaskRunRow>): Promise<void> {
    const update = this.db.updateTable('schedule_runs').set(changes);
    await update.where('schedule_id', '=', schedule_id).where('n', '=', n).execute();
  }

  async runInProgress({ id, running_n }: TaskRow): Promise<TaskRunRow | undefined> {
    return running_n === null ? undefined : this.#runsOf(id).selectAll().where('n', '=', running_n).executeTakeFirst();
  }

  lastRun(id: string): Promise<TaskRunRow | undefined> {
    const ended = this.#runsOf(id).selectAll().where('outcome', '!=', 'missed');
    return ended.orderBy('n', 'desc').limit(1).executeTakeFirst();
  }

  history(id: string, limit: number, before = Number.MAX_SAFE_INTEGER): Promise<TaskRunRow[]> {
    return this.#runsOf(id).selectAll().where('n', '<', before).orderBy('n', 'desc').limit(limit).execute();
  }

  async counts(id: string): Promise<Partial<Record<RunOutcome, number>>> {
    const query = this.#runsOf(id).where('outcome', 'is not', null).groupBy('outcome').select('outcome');
    const rows = await query.select((eb) => [eb.fn.countAll().as('rows'), eb.fn.sum('missed').as('missed')]).execute();
    return Object.fromEntries(rows.map(({ outcome, rows, missed }) => [outcome, Number(missed) || Number(rows)]));
  }

  /** The latency percentiles of the good and the bad runs, by nearest rank. */
  async latency(id: string): Promise<ScheduleDetail['latency']> {
    const answered = this.#runsOf(id).where('outcome', 'in', ['good', 'bad']).where('latency_ms', 'is not', null);
    const sorted = await answered.select('latency_ms').orderBy('latency_ms').execute();
    const at = (share: number): number => sorted[Math.ceil(share * sorted.length) - 1]?.latency_ms ?? 0;
    return sorted.length === 0 ? null : { p50_ms: at(0.5), p95_ms: at(0.95), max_ms: at(1) };
  }

  /** The oldest runs that have ended, and are either past the newest `keep` or from before `time`. */
  outdated({ id, last_n }: TaskRow, keep: number, time: Date, limit: number): Promise<TaskRunRow[]> {
    const ended = this.#runsOf(id).selectAll().where('ended_at', 'is not', null);
    const old = ended.where((eb) => eb('n', '<=', last_n - keep).or('ended_at', '<', time.toISOString()));
    return old.orderBy('n').limit(limit).execute();
  }

  async forgetRuns(id: string, runs: readonly TaskRunRow[]): Promise<void> {
    const numbers = runs.map(({ n }) => n);
    await this.db.deleteFrom('schedule_runs').where('schedule_id', '=', id).where('n', 'in', numbers).execute();
  }

  /** A removed task is kept for as long as its history is. */
  async forgetRemoved(): Promise<void> {
    const runs = this.db.selectFrom('schedule_runs').select('schedule_id');
    await this.db.deleteFrom('schedules').where('removed_at', 'is not', null).where('id', 'not in', runs).execute();
  }

  #runsOf(id: string) {
    return this.db.selectFrom('schedule_runs').where('schedule_id', '=', id);
  }
}
