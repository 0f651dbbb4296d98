import { errorInfo, OPEN_CAMPAIGN_STATES, Principal, silentEnding } from '@myrmex/protocol';
import type { DeleteResult, UpdateResult } from 'kysely';
import { heldResult } from '../../gate/call-lookup.ts';
import type { FaultControls } from '../../gate/fault-controls.ts';
import { interruption } from '../../runs/runs.ts';
import { type CampaignStore, isRun } from '../../store/campaigns.ts';
import type { Database } from '../../store/database.ts';
import { type GrantStore, OPEN_STATES } from '../../store/grants.ts';
import type { Journal } from '../../store/journal.ts';
import type { Campaigns } from '../campaigns/campaigns.ts';

export const RESTORER = Principal.parse({ token_id: 'restore', name: 'myrmex-gateway', role: 'admin', tools: [] });
const WHY = 'the gateway was restored from a backup';

interface Parts {
  db: Database;
  grantStore: GrantStore;
  campaignStore: CampaignStore;
  campaigns: Campaigns;
  faultControls: FaultControls;
  journal: Journal;
  now: () => Date;
}

/** How many of each a restore has ended. */
export type Voided = Record<
  'tokens' | 'sessions' | 'enrollments' | 'grants' | 'campaigns' | 'schedules' | 'pages',
  number
>;

/** What was revoked, used up or done after the backup cannot be known, so nothing that was open stays open. */
export async function voidRights(parts: Parts): Promise<Voided> {
  const { db, journal, now } = parts;
  await giveUpOnHeldCalls(parts);
  await db.deleteFrom('login_codes').execute();
  // The work of an outside caller goes on only once they have come in again. Their names are kept.
  const time = now().toISOString();
  await db.updateTable('identities').set({ expires_at: time }).where('expires_at', '>', time).execute();
  const voided = {
    tokens: await changed(
      db.updateTable('tokens').set({ revoked_at: now().toISOString() }).where('revoked_at', 'is', null),
    ),
    sessions: await changed(db.deleteFrom('sessions')),
    enrollments: await changed(db.deleteFrom('enrollments').where('used_by_key', 'is', null)),
    grants: await revokeGrants(parts),
    campaigns: await endCampaigns(parts),
    schedules: await changed(
      db.updateTable('schedules').set({ paused_by: RESTORER.name, pause_reason: WHY }).where('paused_by', 'is', null),
    ),
    pages: await changed(db.updateTable('alert_pages').set({ state: 'dropped' }).where('state', '=', 'pending')),
  };
  await parts.faultControls.halt(RESTORER, { kind: 'all', reason: WHY });
  await journal.before('restore.voided', voided);
  return voided;
}

async function changed(query: { executeTakeFirstOrThrow(): Promise<UpdateResult | DeleteResult> }): Promise<number> {
  const result = await query.executeTakeFirstOrThrow();
  return Number('numUpdatedRows' in result ? result.numUpdatedRows : result.numDeletedRows);
}

/** The next start would send an approved call, or say of a spent one that it never ran. */
async function giveUpOnHeldCalls({ grantStore }: Parts): Promise<void> {
  const ending = silentEnding(
    'unknown',
    errorInfo('CONNECTION_LOST', `the call may have run: ${WHY}; see the host's log`),
  );
  for (const grant of await grantStore.unsent())
    await grantStore.keepRefusal(grant.id, JSON.stringify({ ...heldResult(grant, ending), approval_id: grant.id }));
}

async function revokeGrants({ db, journal }: Parts): Promise<number> {
  const update = db.updateTable('grants').set({ state: 'revoked', ended_by: RESTORER.name, reason: WHY });
  const revoked = await update.where('state', 'in', OPEN_STATES).returning(['id', 'call_id', 'requester']).execute();
  for (const { id, call_id, requester } of revoked) {
    const about = { approval_id: id, call_id: call_id ?? undefined, requester };
    await journal.before('approval.revoked', { ...about, caller: RESTORER.name, reason: WHY });
  }
  return revoked.length;
}

async function endCampaigns({ campaignStore, campaigns }: Parts): Promise<number> {
  const open = await campaignStore.oldestFirst(OPEN_CAMPAIGN_STATES);
  for (const campaign of [...open.filter(isRun), ...open.filter((each) => !isRun(each))])
    await campaigns.end(campaign, interruption(WHY));
  return open.length;
}
