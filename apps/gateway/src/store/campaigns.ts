import { Campaign, type CampaignState, ErrorInfo } from '@myrmex/protocol';
import type { SelectQueryBuilder, Updateable } from 'kysely';
import * as z from 'zod';
import { Store } from './database.ts';
import type { Schema } from './schema.ts';

/** What a list of campaigns shows of a plan. It is kept in the table `run_terms`, so that the list reads no plan. */
export const PlanSummary = Campaign.pick({
  subject: true,
  revision: true,
  benchmark_id: true,
  regression: true,
  parent_id: true,
  schedule: true,
  title: true,
  resumed_from: true,
  resumed_as: true,
  rerun_of: true,
}).extend({
  preflights: z.array(z.string()).describe('The trials that are in no count.'),
});
export type PlanSummary = z.infer<typeof PlanSummary>;

export const PARENT_MODES = ['explore', 'hunt'] as const;

/**
 * A `probe` is a scheduled run that only looks. It takes no lock, and waits for no trial. A `hunt_run` was admitted with
 * its hunt, so it spends no use of the hunt's grant, and none of its requester's rate.
 */
export type RunMode = Exclude<Schema['campaigns']['mode'], (typeof PARENT_MODES)[number]>;

export type RunRow = Schema['campaigns'] & { mode: RunMode };

type WithoutRun = Omit<Schema['campaigns'], 'run_id' | 'planned_trials' | 'seal'>;
export type ExplorationRow = WithoutRun & { mode: 'explore' };
export type HuntRow = WithoutRun & { mode: 'hunt' };

/** A campaign that has no plan, trials or seal. The runs that it starts have them. */
export type ParentRow = ExplorationRow | HuntRow;

export type CampaignRow = RunRow | ParentRow;

const BATCH = 100;

/** The tables that hold a part of one campaign. */
const CAMPAIGN_TABLES = [
  ...(['evidence', 'trials', 'run_terms', 'blob_uses', 'start_keys'] as const),
  ...(['explorations', 'explore_records', 'explore_runs', 'hunts', 'hunt_runs', 'hunt_attempts'] as const),
];

export function isRun(campaign: CampaignRow): campaign is RunRow {
  return PARENT_MODES.every((mode) => mode !== campaign.mode);
}

export function agentsOfCampaign({ agents_json }: CampaignRow): string[] {
  return z.array(z.string()).parse(JSON.parse(agents_json));
}

export function errorOf({ error_json }: CampaignRow): ErrorInfo | null {
  return error_json === null ? null : ErrorInfo.parse(JSON.parse(error_json));
}

/**
 * What runs, explorations and hunts share as jobs: an id, a requester, hosts and a state. This store sees all kinds. The
 * store of each kind sees only its own, and adds what only that kind has.
 */
export class CampaignStore<Row extends CampaignRow = CampaignRow> extends Store {
  /** Finds a campaign by its own id, or by its run's. */
  find(id: string): Promise<Row | undefined> {
    const query = this.rows().where((eb) => eb('id', '=', id).or('run_id', '=', id));
    return query.$castTo<Row>().executeTakeFirst();
  }

  /** The campaigns whose id, or whose run's, starts with a prefix and some hex digits, as in `cmp_3fa9`. */
  async startingWith(start: string): Promise<Row[]> {
    if (!/^(cmp|run)_[0-9a-f]{4,}$/.test(start)) return [];
    const query = this.rows().where(start.startsWith('cmp') ? 'id' : 'run_id', 'like', `${start}%`);
    return query.orderBy('created_at', 'desc').orderBy('id', 'desc').limit(BATCH).$castTo<Row>().execute();
  }

  oldestFirst(states: readonly CampaignState[]): Promise<Row[]> {
    return this.rows().where('state', 'in', states).orderBy('created_at').orderBy('id').$castTo<Row>().execute();
  }

  /** A hunt may have thousands of runs, and an exploration many tries. Those are listed only under their `parentId`. */
  olderThan(last: CampaignRow | undefined, withScheduled: boolean, parentId?: string): Promise<Row[]> {
    const scheduled = this.db.selectFrom('schedule_runs').select('campaign_id').where('campaign_id', 'is not', null);
    let query = this.rows().orderBy('created_at', 'desc').orderBy('id', 'desc').limit(BATCH);
    const tries = this.db.selectFrom('explore_runs').select('campaign_id').where('lane', 'in', ['try', 'check']);
    query = parentId
      ? query.where('id', 'in', this.startedBy(parentId))
      : query.where('mode', '!=', 'hunt_run').where('id', 'not in', tries);
    if (!withScheduled) query = query.where('id', 'not in', scheduled);
    if (last) query = query.where((eb) => eb(eb.refTuple('created_at', 'id'), '<', eb.tuple(last.created_at, last.id)));
    return query.$castTo<Row>().execute();
  }

  /** Gives the changed campaign, or undefined if it was in none of these states. */
  move(id: string, from: readonly CampaignState[], changes: Updateable<Schema['campaigns']>): Promise<Row | undefined> {
    const update = this.db.updateTable('campaigns').set(changes).where('id', '=', id).where('state', 'in', from);
    return update.returningAll().$castTo<Row>().executeTakeFirst();
  }

  async summary(campaignId: string): Promise<PlanSummary> {
    const query = this.db.selectFrom('run_terms').select('terms_json').where('campaign_id', '=', campaignId);
    const row = await query.executeTakeFirst();
    return row ? PlanSummary.parse(JSON.parse(row.terms_json)) : this.missingSummary(campaignId);
  }

  async link(campaignId: string, links: Pick<PlanSummary, 'resumed_from' | 'resumed_as' | 'rerun_of'>): Promise<void> {
    await this.keepSummary(campaignId, { ...(await this.summary(campaignId)), ...links });
  }

  /** Deletes campaigns with their evidence. Only retention calls this, and it signs that it does. */
  async forget(campaignIds: readonly string[]): Promise<void> {
    for (let at = 0; at < campaignIds.length; at += BATCH) {
      const ids = campaignIds.slice(at, at + BATCH);
      for (const table of CAMPAIGN_TABLES) await this.db.deleteFrom(table).where('campaign_id', 'in', ids).execute();
      await this.db.deleteFrom('campaigns').where('id', 'in', ids).execute();
    }
  }

  protected async insertParent(
    campaign: ParentRow,
    about: Pick<PlanSummary, 'subject' | 'revision' | 'schedule' | 'title'>,
  ): Promise<void> {
    const noRun = { run_id: campaign.id, planned_trials: 0, seal: null };
    await this.db
      .insertInto('campaigns')
      .values({ ...campaign, ...noRun })
      .execute();
    await this.keepSummary(campaign.id, { ...about, benchmark_id: null, regression: null, preflights: [] });
  }

  /** The ids of the runs that an exploration or a hunt has started. */
  protected startedBy(parentId: string): SelectQueryBuilder<Schema, 'explore_runs', { campaign_id: string }> {
    const ofHunt = this.db.selectFrom('hunt_runs').select('campaign_id').where('parent_id', '=', parentId);
    return this.db.selectFrom('explore_runs').select('campaign_id').where('parent_id', '=', parentId).unionAll(ofHunt);
  }

  protected async keepSummary(campaign_id: string, summary: PlanSummary): Promise<void> {
    const terms_json = JSON.stringify(summary);
    const insert = this.db.insertInto('run_terms').values({ campaign_id, terms_json });
    await insert.onConflict((conflict) => conflict.column('campaign_id').doUpdateSet({ terms_json })).execute();
  }

  protected missingSummary(campaignId: string): Promise<PlanSummary> {
    throw new Error(`the summary of ${campaignId} is missing`);
  }

  protected rows(): CampaignQuery {
    return this.db.selectFrom('campaigns').selectAll();
  }
}

export type CampaignQuery = SelectQueryBuilder<Schema, 'campaigns', Schema['campaigns']>;
