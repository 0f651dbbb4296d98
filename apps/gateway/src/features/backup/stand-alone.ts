import type { Setup } from '../../base/settings.ts';
import type { Roster } from '../../hosts/roster.ts';
import type { Database } from '../../store/database.ts';
import { GatewayStore } from '../../store/gateways.ts';
import { endChain } from '../gateways/removals.ts';
import { RESTORER } from './void-rights.ts';

interface Parts {
  db: Database;
  roster: Roster;
  setup: Setup;
}

/**
 * Makes a restored gateway the only one. The others' logs went on after the backup, and their folders know nothing of the
 * restore, so they are removed. Gives their ids, or undefined if the database was never shared.
 */
export async function standAlone(parts: Parts, restoreId: string): Promise<string[] | undefined> {
  const { db, setup } = parts;
  const rows = await new GatewayStore(db).all();
  if (rows.length === 0) return undefined;
  // Without these it can neither find nor open a link to a gateway that still runs.
  const unlinked = { leads: 0, link_secret: '', url: null, peer_url: null };
  await db
    .updateTable('gateways')
    .set({ ...unlinked, state: 'removed' })
    .execute();
  await db.updateTable('gateways').set({ state: 'stopped' }).where('id', '=', setup.id).execute();
  const removed: string[] = [];
  for (const row of rows.filter(({ id }) => id !== setup.id))
    if (await endChain(parts, row, { caller: RESTORER.name, restore_id: restoreId })) removed.push(row.id);
  // Its own log is in its files, from which PostgreSQL gets a new copy.
  for (const table of ['log_lines', 'log_ends'] as const)
    await db.deleteFrom(table).where('gateway_id', '=', setup.id).execute();
  return removed;
}
