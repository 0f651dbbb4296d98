import { HaltKind, Id } from '@myrmex/protocol';
import * as z from 'zod';
import { Store } from './database.ts';
import type { Schema } from './schema.ts';

/** Stands for the whole fleet in the table. No agent can have this id. */
export const FLEET = '*';
const ROWS_PER_STATEMENT = 1000;

export type HaltRow = Schema['halts_in_force'];
export type OwedHalt = Schema['owed_halts'];

/** One use of "myrmex halt". Any gateway that holds it may store it, and only the first to do so changes anything. */
export const HaltOrder = z.strictObject({
  version: z.literal(1),
  id: Id,
  kind: HaltKind,
  by: z.string(),
  time: z.string(),
  reason: z.string().nullable(),
  target: z.enum(['fleet', 'scope', 'host']),
  agent_ids: z.array(z.string()),
  /** Set where the hosts could not be looked up, so that `agent_ids` has only those that the gateway knew. */
  scope: z.strictObject({ agents: z.array(z.string()), tags: z.array(z.string()) }).optional(),
});
export type HaltOrder = z.infer<typeof HaltOrder>;

export class HaltStore extends Store {
  inForce(): Promise<HaltRow[]> {
    return this.db.selectFrom('halts_in_force').selectAll().orderBy('time').execute();
  }

  owed(): Promise<OwedHalt[]> {
    return this.db.selectFrom('owed_halts').selectAll().execute();
  }

  async storedAmong(orderIds: readonly string[]): Promise<string[]> {
    if (orderIds.length === 0) return [];
    const rows = await this.db.selectFrom('halt_orders').select('id').where('id', 'in', orderIds).execute();
    return rows.map(({ id }) => id);
  }

  /** False if the order was stored before. Its id is kept for good, so that it cannot come back once it is cleared. */
  async claim({ id }: HaltOrder): Promise<boolean> {
    const insert = this.db.insertInto('halt_orders').values({ id });
    return (await insert.onConflict((on) => on.doNothing()).executeTakeFirst()).numInsertedOrUpdatedRows === 1n;
  }

  async put(rows: readonly HaltRow[]): Promise<void> {
    for (const some of batches(rows))
      await this.db
        .insertInto('halts_in_force')
        .values(some)
        .onConflict((on) =>
          on.columns(['agent_id', 'halted_by', 'kind']).doUpdateSet(({ ref }) => ({
            host_named: ref('excluded.host_named'),
            time: ref('excluded.time'),
            reason: ref('excluded.reason'),
          })),
        )
        .execute();
  }

  /** A host that is owed two halts gets an id that neither order has, so that having heard of one settles nothing. */
  async owe({ id, by, agent_ids }: HaltOrder): Promise<void> {
    for (const some of batches(agent_ids))
      await this.db
        .insertInto('owed_halts')
        .values(some.map((agent_id) => ({ agent_id, halted_by: by, order_id: id })))
        .onConflict((on) => on.column('agent_id').doUpdateSet({ halted_by: by, order_id: `${id} and others` }))
        .execute();
  }

  async settle(debts: readonly OwedHalt[]): Promise<void> {
    for (const orderId of new Set(debts.map(({ order_id }) => order_id))) {
      const ids = debts.filter(({ order_id }) => order_id === orderId).map(({ agent_id }) => agent_id);
      for (const some of batches(ids))
        await this.db.deleteFrom('owed_halts').where('order_id', '=', orderId).where('agent_id', 'in', some).execute();
    }
  }

  /** A halt that was imposed anew has another time, and stays. */
  async lift({ agent_id, halted_by, kind, time }: HaltRow): Promise<void> {
    await this.db
      .deleteFrom('halts_in_force')
      .where((eb) => eb.and({ agent_id, halted_by, kind, time }))
      .execute();
  }
}

function batches<T>(items: readonly T[]): T[][] {
  const count = Math.ceil(items.length / ROWS_PER_STATEMENT);
  return Array.from({ length: count }, (_, index) =>
    items.slice(index * ROWS_PER_STATEMENT, (index + 1) * ROWS_PER_STATEMENT),
  );
}
