import { sql, type Updateable } from 'kysely';
import { Store } from './database.ts';
import { holdName } from './dialect.ts';
import type { Schema } from './schema.ts';

export type GatewayRow = Schema['gateways'];

/** One start of a gateway, until it stops or is given up. */
export type Life = Pick<GatewayRow, 'id' | 'epoch'>;

export const LIVE_STATES: readonly GatewayRow['state'][] = ['running', 'draining', 'drained'];

/** The name that is held by whoever takes an empty database. */
export const FIRST_GATEWAY = 'first gateway';

const TERMINATE_MS = 2000;

export function isLive({ state }: GatewayRow): boolean {
  return LIVE_STATES.includes(state);
}

/** The name of a life's connections to PostgreSQL. It ends at 63 bytes, and holds no part of the row that is secret. */
export function connectionNameOf({ id, epoch, public_key }: GatewayRow): string {
  return `myrmex ${public_key.slice(0, 16)} ${epoch} ${id}`.slice(0, 63);
}

/** The row of a gateway that has yet to start. */
export function newGateway(id: string, public_key: string, now: Date): GatewayRow {
  const never = { epoch: 0, beat: 0, leads: 0, timeout_ms: 0, link_secret: '', started_at: null, version: null };
  const nowhere = { url: null, peer_url: null };
  return { id, public_key, joined_at: now.toISOString(), state: 'stopped', ...never, ...nowhere };
}

/** The gateways that share a database. Each change is one conditional statement, so of two that race, one wins. */
export class GatewayStore extends Store {
  all(): Promise<GatewayRow[]> {
    return this.db.selectFrom('gateways').selectAll().orderBy('joined_at').orderBy('id').execute();
  }

  async insert(row: GatewayRow): Promise<void> {
    await this.db.insertInto('gateways').values(row).execute();
  }

  /** Adds the first gateway of a database, and says whether it was the first. */
  insertFirst(row: GatewayRow): Promise<boolean> {
    return this.db.transaction().execute(async (trx) => {
      await holdName(trx, FIRST_GATEWAY);
      const store = new GatewayStore(trx);
      if ((await store.all()).length > 0) return false;
      await store.insert(row);
      return true;
    });
  }

  /** Gives the changed row, or undefined if that life is over or in none of these states. */
  move(
    { id, epoch }: Life,
    from: readonly GatewayRow['state'][],
    changes: Updateable<GatewayRow>,
  ): Promise<GatewayRow | undefined> {
    const update = this.db.updateTable('gateways').set(changes).where('id', '=', id).where('epoch', '=', epoch);
    return update.where('state', 'in', from).returningAll().executeTakeFirst();
  }

  /** Says whether it has begun. The rows are locked, so that of the last two that run, only one can. */
  async beginDrain({ id, epoch }: Life): Promise<boolean> {
    const running = this.db.selectFrom('gateways').select('id').where('state', '=', 'running').orderBy('id');
    const count = this.db.selectFrom(running.forUpdate().as('running')).select(sql<number>`count(*)`.as('count'));
    const update = this.db.updateTable('gateways').set({ state: 'draining' }).where('id', '=', id);
    const own = update.where('epoch', '=', epoch).where('state', '=', 'running');
    return (await own.where(count, '>', 1).executeTakeFirst()).numUpdatedRows === 1n;
  }

  async beat({ id, epoch }: Life): Promise<boolean> {
    const update = this.db.updateTable('gateways').set((eb) => ({ beat: eb('beat', '+', 1) }));
    const own = update.where('id', '=', id).where('epoch', '=', epoch).where('state', 'in', LIVE_STATES);
    return (await own.executeTakeFirst()).numUpdatedRows === 1n;
  }

  /** Says whether it was given up. One that has shown a sign of life since the row was read is not. */
  async giveUp({ id, epoch, beat }: GatewayRow): Promise<boolean> {
    const update = this.db.updateTable('gateways').set({ state: 'lost' }).where('id', '=', id);
    const silent = update.where('epoch', '=', epoch).where('beat', '=', beat).where('state', 'in', LIVE_STATES);
    return (await silent.executeTakeFirst()).numUpdatedRows === 1n;
  }

  /**
   * Ends every connection of a life that is over, and only then frees its work. It can open no other, so none of its
   * statements can follow those of the next owner.
   */
  async fence(over: GatewayRow): Promise<void> {
    const { rows } = await sql<{ ended: boolean }>`
      select pg_terminate_backend(pid, ${TERMINATE_MS}) as ended from pg_stat_activity
      where datname = current_database() and application_name = ${connectionNameOf(over)}`.execute(this.db);
    if (rows.every(({ ended }) => ended)) await this.move(over, ['lost', 'stopped', 'removed'], { leads: 0 });
  }

  /** Takes the work if nobody has it. A unique index refuses the second of two that try at once. */
  async lead({ id, epoch }: Life): Promise<void> {
    const leader = this.db.selectFrom('gateways').select('id').where('leads', '=', 1);
    const update = this.db.updateTable('gateways').set({ leads: 1 }).where('id', '=', id).where('epoch', '=', epoch);
    await update
      .where('state', '=', 'running')
      .where((eb) => eb.not(eb.exists(leader)))
      .execute()
      .catch((error) => (error?.constraint === 'gateways_one_leader' ? undefined : Promise.reject(error)));
  }
}
