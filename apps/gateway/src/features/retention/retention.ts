import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Expiry, pruneOldestFile, Retention } from '@myrmex/audit/node';
import { type Keyring, PRUNING_EVENT } from '@myrmex/evidence';
import type { Logger } from 'pino';
import { CampaignStore, type RunRow } from '../../store/campaigns.ts';
import type { Database } from '../../store/database.ts';
import type { KeyLines } from '../../store/key-lines.ts';
import type { LogCopy } from '../../store/log-copy.ts';
import { RunStore } from '../../store/runs.ts';
import { BaselineStore } from '../benchmarks/store.ts';
import { type CopyParts, pruneCopiesOfTheGone, pruneOwnCopy } from './prune-copies.ts';

/** An explore campaign or a hunt with its runs counts as one. */
export const CAMPAIGNS_PER_PASS = 100;

interface Parts extends CopyParts {
  keyLines: KeyLines;
  bundles: { isExporting: boolean };
  logCopy: LogCopy | undefined;
  membership: { isLeading: boolean };
  policy: () => { retentionDays: number };
  logger: Logger;
  now: () => Date;
}

export function openRetention(parts: Parts, monotonicMs: () => number): Retention {
  const { log, logCopy, keyLines, bundles, policy, logger, now } = parts;

  async function prune(expiry: Expiry): Promise<void> {
    if (parts.membership.isLeading) await pruneCampaigns(parts, expiry);
    // Copies the lines that tie keys together to the store, where the runs that are kept will look for them.
    await keyLines.keyring([]);
    // No file may go before it is in the copy.
    await logCopy?.flush();
    if (bundles.isExporting) return;
    await pruneOldestFile(log, expiry);
    if (logCopy) await pruneOwnCopy(parts);
    if (logCopy && parts.membership.isLeading) await pruneCopiesOfTheGone(parts, expiry);
  }

  const warn = (message: string): void => logger.warn(message);
  return new Retention({ logPath: log.path, days: () => policy().retentionDays, prune, warn, now, monotonicMs });
}

/** Deletes the oldest expired campaigns with their evidence, each in a transaction of its own. */
async function pruneCampaigns({ db, keyLines, bundles, journal }: Parts, expiry: Expiry): Promise<void> {
  const keyring = await keyLines.keyring([]);
  let deleted = 0;
  for (const { id } of await candidates(db, expiry.before)) {
    if (deleted === CAMPAIGNS_PER_PASS || bundles.isExporting) return;
    await db.transaction().execute(async (trx) => {
      const runs = await expiredRunsOf(trx, keyring, id, expiry.before);
      if (!runs) return;
      const run_ids = runs.map(({ run_id }) => run_id);
      await journal.before(PRUNING_EVENT, { campaign_id: id, retention_days: expiry.days, run_ids });
      await new CampaignStore(trx).forget([id, ...runs.map((run) => run.id)]);
      deleted++;
    });
    await nextTurn();
  }
}

/** A scheduled run goes with its task's history, and the run of an explore campaign or a hunt with that. */
function candidates(db: Database, before: Date): Promise<{ id: string }[]> {
  const scheduled = db.selectFrom('schedule_runs').select('campaign_id').where('campaign_id', 'is not', null);
  return db
    .selectFrom('campaigns')
    .select('id')
    .where('created_at', '<', before.toISOString())
    .where('ended_at', '<', before.toISOString())
    .where('mode', 'not in', ['imported', 'hunt_run'])
    .where('id', 'not in', db.selectFrom('baselines').select('campaign_id'))
    .where('id', 'not in', db.selectFrom('explore_runs').select('campaign_id'))
    .where('id', 'not in', scheduled)
    .orderBy('created_at')
    .execute();
}

/** Undefined if the campaign must stay. It may have been resumed or frozen since it was listed. */
async function expiredRunsOf(trx: Database, keyring: Keyring, id: string, before: Date): Promise<RunRow[] | undefined> {
  const campaign = await new CampaignStore(trx).find(id);
  if (!campaign?.ended_at || campaign.ended_at >= before.toISOString()) return undefined;
  const runs = await new RunStore(trx).within(id);
  for (const run of runs)
    if (!wasSealedBefore(keyring, run, before) || (await new BaselineStore(trx).find(run.id))) return undefined;
  return runs;
}

/** The gateway is about to sign that the run had expired, so its age is taken from the seal and not from the store. */
function wasSealedBefore(keyring: Keyring, { id, run_id, seal }: RunRow, before: Date): boolean {
  const entry = keyring.openGatewayLine(seal ?? '');
  if (entry?.event !== 'run.sealed' || entry.campaign_id !== id || entry.run_id !== run_id) return false;
  return Date.parse(entry.time) < before.getTime();
}
