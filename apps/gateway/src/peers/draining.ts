import { GatewayError } from '../base/errors.ts';
import type { Changes } from '../store/changes.ts';
import type { Database } from '../store/database.ts';
import { type GatewayRow, GatewayStore, isLive } from '../store/gateways.ts';
import type { Journal } from '../store/journal.ts';
import type { Membership } from './membership.ts';
import type { Mirrors } from './mirrors.ts';

export interface DrainParts {
  db: Database;
  membership: Membership;
  journal: Journal;
}

/** Marks a gateway as draining, and gives its row. That gateway notices at its next beat, and does the rest. */
export async function orderDrain({ db, membership, journal }: DrainParts, id: string, by: string): Promise<GatewayRow> {
  const store = new GatewayStore(db);
  const find = async (): Promise<GatewayRow> => {
    const row = (await store.all()).find((each) => each.id === id);
    if (!row) throw new GatewayError('NOT_FOUND', `no gateway "${id}" has joined; see "myrmex gateway list"`);
    if (!isLive(row)) throw new GatewayError('CONFLICT', `gateway ${id} is ${row.state}, so it has nothing to drain`);
    return row;
  };
  const alone = new GatewayError('CONFLICT', `no other gateway is running to take over from ${id}; start one first`);
  if (!membership.isShared) throw alone;
  if (await store.beginDrain(await find())) await journal.after('gateway.draining', { gateway_id: id, caller: by });
  const row = await find();
  if (row.state === 'running') throw alone;
  await membership.refresh();
  return row;
}

/** A gateway that cannot load the policy in force would stall its hosts and its work, so it gives them to one that can. */
export async function drainIfWithoutPolicy(parts: DrainParts & { mirrors: Mirrors; changes: Changes }): Promise<void> {
  const { membership, mirrors, changes } = parts;
  if (membership.hasPolicy || membership.isDraining) return;
  const able = await mirrors.spread();
  if (!membership.others.some(({ id, state }) => state === 'running' && able.includes(id))) return;
  // What the other has loaded may be a mended policy.
  await changes.catchUp().catch(() => {});
  if (!membership.hasPolicy) await orderDrain(parts, membership.id, 'myrmex-gateway');
}
