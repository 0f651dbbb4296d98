import { createHash } from 'node:crypto';
import {
  canonicalJson,
  EXPLORATION_VERSION,
  type Exchange,
  ExploreConfig,
  ExploreEnding,
  ExploreRecord,
  ExploreUsage,
  type KeyedRecord,
  Lane,
  type RecordPage,
  type RecordQuery,
  type StoredRecord,
  utf8Length,
  VERSION,
} from '@myrmex/protocol';
import type { SelectQueryBuilder } from 'kysely';
import * as z from 'zod';
import { GatewayError } from '../../base/errors.ts';
import {
  type CampaignQuery,
  CampaignStore,
  type ExplorationRow,
  type PlanSummary,
  type RunRow,
} from '../../store/campaigns.ts';
import type { Database } from '../../store/database.ts';
import { pageOf, rowsAfter } from '../../store/pages.ts';
import type { Schema } from '../../store/schema.ts';

const BATCH = 20;
const NO_USAGE = { requests: 0, prompt_bytes: 0, input_tokens: 0, output_tokens: 0, uncounted: 0, duration_ms: 0 };

export interface StoredExploration {
  version: number;
  product_version: string;
  config: ExploreConfig;
  ending: ExploreEnding | null;
  resumes: number;
}

/** Besides the lanes of its rounds, a campaign runs tries of single tests, and checks that a host is well. */
const ChildLane = z.enum([...Lane.options, 'try', 'check']);

/** A run that an explore campaign started, after it had been resumed so many times. */
export type Child = RunRow & { round: number; lane: z.infer<typeof ChildLane>; resumes: number };

export function isRoundRun(child: Child): child is Child & { lane: Lane } {
  return child.lane === 'current' || child.lane === 'against';
}

/** Explorations, with their requests, their records and which runs they started. Records are only ever added. */
export class ExplorationStore extends CampaignStore<ExplorationRow> {
  together<T>(work: (store: ExplorationStore, db: Database) => Promise<T>): Promise<T> {
    return this.db.transaction().execute((trx) => work(new ExplorationStore(trx), trx));
  }

  async insert(
    campaign: ExplorationRow,
    config: ExploreConfig,
    about: Pick<PlanSummary, 'subject' | 'revision' | 'title'>,
  ): Promise<void> {
    const campaign_id = campaign.id;
    await this.insertParent(campaign, about);
    const versions = { version: EXPLORATION_VERSION, product_version: VERSION };
    const row = { campaign_id, ...versions, config_json: JSON.stringify(config), ending_json: null, resumes: 0 };
    await this.db.insertInto('explorations').values(row).execute();
  }

  async get(campaignId: string): Promise<StoredExploration> {
    const query = this.db.selectFrom('explorations').selectAll().where('campaign_id', '=', campaignId);
    const { version, product_version, config_json, ending_json, resumes } = await query.executeTakeFirstOrThrow();
    if (version > EXPLORATION_VERSION) {
      throw new GatewayError(
        'EVIDENCE_INVALID',
        `release ${product_version} wrote ${campaignId}; upgrade myrmex-gateway`,
      );
    }
    const ending = ending_json === null ? null : ExploreEnding.parse(JSON.parse(ending_json));
    return { version, product_version, config: ExploreConfig.parse(JSON.parse(config_json)), ending, resumes };
  }

  async resumes(campaignId: string): Promise<number> {
    const query = this.db.selectFrom('explorations').select('resumes').where('campaign_id', '=', campaignId);
    return (await query.executeTakeFirstOrThrow()).resumes;
  }

  async update(campaignId: string, ending: ExploreEnding | null, resumed = 0): Promise<void> {
    await this.db
      .updateTable('explorations')
      .set((eb) => ({ ending_json: ending && JSON.stringify(ending), resumes: eb('resumes', '+', resumed) }))
      // A resumed campaign goes on with records of today's format.
      .$if(resumed > 0, (update) => update.set({ version: EXPLORATION_VERSION, product_version: VERSION }))
      .where('campaign_id', '=', campaignId)
      .execute();
  }

  /** Call it in a transaction. The first record under a key stands. */
  async append(campaign_id: string, records: readonly KeyedRecord[], now: Date): Promise<void> {
    let { count: n } = await this.size(campaign_id);
    for (const { key, record } of records) {
      const record_json = JSON.stringify(record);
      const usage_json = record.type === 'exchange' ? JSON.stringify(usageOf(record)) : null;
      const about = { campaign_id, key, type: record.type, time: now.toISOString(), bytes: utf8Length(record_json) };
      const { numInsertedOrUpdatedRows } = await this.db
        .insertInto('explore_records')
        .values({ ...about, n: n + 1, usage_json, record_json })
        .onConflict((conflict) => conflict.columns(['campaign_id', 'key']).doNothing())
        .executeTakeFirst();
      n += Number(numInsertedOrUpdatedRows);
    }
  }

  async size(campaignId: string): Promise<{ count: number; bytes: number }> {
    const { count, bytes } = await this.db
      .selectFrom('explore_records')
      .select((eb) => [eb.fn.countAll().as('count'), eb.fn.sum('bytes').as('bytes')])
      .where('campaign_id', '=', campaignId)
      .executeTakeFirstOrThrow();
    return { count: Number(count), bytes: Number(bytes) };
  }

  async page(campaignId: string, { cursor = '0', type }: RecordQuery): Promise<RecordPage> {
    const all = this.#of(campaignId).selectAll().orderBy('n').limit(BATCH);
    const query = type === undefined ? all : all.where('type', '=', type);
    const stored = rowsAfter(Number(cursor), (last) => query.where('n', '>', last).execute());
    const { rows, ...rest } = await pageOf(stored, Number(cursor), ({ bytes }) => bytes);
    return { records: rows.map(parse), ...rest };
  }

  /** The digest covers the records so far, each as a line of canonical JSON. */
  async digest(campaignId: string): Promise<{ records: number; records_sha256: string }> {
    const hash = createHash('sha256');
    let records = 0;
    for (let page: RecordPage | undefined; !page?.end; ) {
      page = await this.page(campaignId, { cursor: page?.next });
      for (const record of page.records) hash.update(`${canonicalJson(record)}\n`);
      records += page.records.length;
      // SQLite is synchronous, and the exchanges may be many megabytes.
      await new Promise(setImmediate);
    }
    return { records, records_sha256: hash.digest('hex') };
  }

  /** All but the exchanges, which are most of the bytes. */
  async results(campaignId: string): Promise<StoredRecord[]> {
    return (await this.#of(campaignId).selectAll().where('type', '!=', 'exchange').orderBy('n').execute()).map(parse);
  }

  keys(campaignId: string): Promise<{ key: string }[]> {
    return this.#of(campaignId).select('key').orderBy('n').execute();
  }

  async record(campaignId: string, key: string): Promise<StoredRecord | undefined> {
    const row = await this.#of(campaignId).selectAll().where('key', '=', key).executeTakeFirst();
    return row && parse(row);
  }

  async usage(campaignId: string): Promise<ExploreUsage> {
    const sum = { ...NO_USAGE };
    for (const { usage_json } of await this.#of(campaignId)
      .select('usage_json')
      .where('type', '=', 'exchange')
      .execute()) {
      const usage = ExploreUsage.parse(JSON.parse(usage_json ?? ''));
      for (const name of ExploreUsage.keyof().options) sum[name] += usage[name];
    }
    return sum;
  }

  async addChild(parent_id: string, { id, round, lane, resumes }: Child): Promise<void> {
    await this.db.insertInto('explore_runs').values({ campaign_id: id, parent_id, round, lane, resumes }).execute();
  }

  /** Oldest first. */
  async children(parentId: string): Promise<Child[]> {
    const rows = await this.db
      .selectFrom('explore_runs')
      .innerJoin('campaigns', 'campaigns.id', 'explore_runs.campaign_id')
      .selectAll('campaigns')
      .select(['round', 'lane', 'resumes'])
      .where('parent_id', '=', parentId)
      .orderBy('created_at')
      .orderBy('id')
      .$narrowType<Pick<RunRow, 'mode'>>()
      .execute();
    return rows.map((row) => ({ ...row, lane: ChildLane.parse(row.lane) }));
  }

  /** Whether this run is a try or a check, and not the run of a round. */
  async isTry(campaignId: string): Promise<boolean> {
    const query = this.db.selectFrom('explore_runs').select('lane').where('campaign_id', '=', campaignId);
    return (await query.where('lane', 'not in', Lane.options).executeTakeFirst()) !== undefined;
  }

  protected override rows(): CampaignQuery {
    return super.rows().where('mode', '=', 'explore');
  }

  #of(campaignId: string): SelectQueryBuilder<Schema, 'explore_records', object> {
    return this.db.selectFrom('explore_records').where('campaign_id', '=', campaignId);
  }
}

function parse({ key, time, record_json }: Schema['explore_records']): StoredRecord {
  return { key, time, record: ExploreRecord.parse(JSON.parse(record_json)) };
}

function usageOf({ messages, usage: { input_tokens, output_tokens }, duration_ms }: Exchange): ExploreUsage {
  return {
    requests: 1,
    prompt_bytes: messages.reduce((sum, { content }) => sum + utf8Length(content), 0),
    input_tokens: input_tokens ?? 0,
    output_tokens: output_tokens ?? 0,
    uncounted: input_tokens === null || output_tokens === null ? 1 : 0,
    duration_ms,
  };
}
