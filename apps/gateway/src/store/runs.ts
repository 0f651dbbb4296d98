import { createHash } from 'node:crypto';
import { benchmarkIdOf, revisionsOf, scenariosOf, subjectOf } from '@myrmex/evidence';
import {
  type Countable,
  canonicalJson,
  type EvidencePage,
  EvidenceRecord,
  namesText,
  RunPlan,
  TrialResult,
} from '@myrmex/protocol';
import { sql } from 'kysely';
import * as z from 'zod';
import { type CampaignQuery, CampaignStore, PARENT_MODES, type PlanSummary, type RunRow } from './campaigns.ts';
import type { Database } from './database.ts';
import { pageOf, rowsAfter } from './pages.ts';
import type { Schema } from './schema.ts';

const Counted = TrialResult.pick({ trial_id: true, verdict: true });
const Started = z.object({ started_at: z.string().nullish() });

const BATCH = 16;

/** Runs, their evidence and verdicts, and the locks of their trials. Evidence is only ever added to. */
export class RunStore extends CampaignStore<RunRow> {
  together<T>(work: (store: RunStore, db: Database) => Promise<T>): Promise<T> {
    return this.db.transaction().execute((trx) => work(new RunStore(trx), trx));
  }

  async insert(row: RunRow, plan: RunPlan, startedBy: Pick<PlanSummary, 'parent_id' | 'schedule'> = {}): Promise<void> {
    await this.db.insertInto('campaigns').values(row).execute();
    await this.keepSummary(row.id, { ...planSummaryOf(plan), ...startedBy });
  }

  /** The runs of a campaign, oldest first: the run itself, or those that an exploration or a hunt has started. */
  within(campaignId: string): Promise<RunRow[]> {
    const query = this.rows().where((eb) => eb('id', '=', campaignId).or('id', 'in', this.startedBy(campaignId)));
    return query.orderBy('created_at').orderBy('id').$castTo<RunRow>().execute();
  }

  /** Gives the size of the record. */
  async append(campaign_id: string, record: EvidenceRecord): Promise<number> {
    const record_json = canonicalJson(EvidenceRecord.parse(record));
    const last = this.db.selectFrom('evidence').where('campaign_id', '=', campaign_id);
    const n = last.select((eb) => eb(eb.fn.coalesce(eb.fn.max('n'), eb.lit(0)), '+', 1).as('n'));
    const trial_id = 'trial_id' in record ? record.trial_id : null;
    await this.db.insertInto('evidence').values({ campaign_id, n, trial_id, record_json }).execute();
    return record_json.length;
  }

  async plan(campaignId: string): Promise<RunPlan> {
    const query = this.db.selectFrom('evidence').select('record_json').where('campaign_id', '=', campaignId);
    const { record_json } = await query.where('n', '=', 1).executeTakeFirstOrThrow();
    return z.object({ plan: RunPlan }).parse(JSON.parse(record_json)).plan;
  }

  async page(campaignId: string, after: number, trialId?: string): Promise<EvidencePage> {
    const evidence = this.evidence(campaignId, after, trialId);
    const { rows, ...rest } = await pageOf(evidence, after, ({ record_json }) => record_json.length);
    return { records: rows.map(({ record_json }) => EvidenceRecord.parse(JSON.parse(record_json))), ...rest };
  }

  async recordsOf(campaignId: string, trialId: string): Promise<EvidenceRecord[]> {
    const records: EvidenceRecord[] = [];
    for await (const { record_json } of this.evidence(campaignId, 0, trialId))
      records.push(EvidenceRecord.parse(JSON.parse(record_json)));
    return records;
  }

  /** Copies the records of these trials into a run that has only its plan. They stay as they were sealed, byte for byte. */
  async copyTrials(fromId: string, campaign_id: string, trialIds: ReadonlySet<string>): Promise<void> {
    // The plan is the first record.
    let n = 1;
    for await (const { trial_id, record_json } of this.evidence(fromId, 0)) {
      if (trial_id !== null && trialIds.has(trial_id))
        await this.db.insertInto('evidence').values({ campaign_id, n: ++n, trial_id, record_json }).execute();
    }
  }

  /** The digest covers each record as JSON with sorted keys, followed by a newline. */
  async digest(campaignId: string): Promise<{ records: number; evidence_sha256: string }> {
    const hash = createHash('sha256');
    let records = 0;
    for await (const { n, record_json } of this.evidence(campaignId, 0)) {
      hash.update(`${record_json}\n`);
      records = n;
    }
    return { records, evidence_sha256: hash.digest('hex') };
  }

  async keepResult(campaign_id: string, result: TrialResult): Promise<void> {
    const row = { campaign_id, id: result.trial_id, verdict: result.verdict, result_json: JSON.stringify(result) };
    await this.db.insertInto('trials').values(row).execute();
    if (result.revision)
      await this.keepSummary(campaign_id, { ...(await this.summary(campaign_id)), revision: result.revision });
  }

  async results(campaignId: string): Promise<TrialResult[]> {
    const rows = await this.db
      .selectFrom('trials')
      .select('result_json')
      .where('campaign_id', '=', campaignId)
      .orderBy('id')
      .execute();
    return rows.map(({ result_json }) => TrialResult.parse(JSON.parse(result_json)));
  }

  /** Enough to count trials. A result can be large, so only that of an invalid trial is looked into. */
  async verdicts(campaignId: string): Promise<(Countable & { trial_id: string })[]> {
    // It is parsed here, since PostgreSQL refuses JSON that holds an escaped NUL.
    const ifInvalid = sql<string | null>`case when verdict = 'invalid' then result_json end`;
    const query = this.db.selectFrom('trials').select(['id as trial_id', 'verdict', ifInvalid.as('invalid_json')]);
    const rows = await query.where('campaign_id', '=', campaignId).orderBy('id').execute();
    return rows.map(({ invalid_json, ...row }) => {
      const neverRan = invalid_json !== null && !Started.parse(JSON.parse(invalid_json)).started_at;
      return { ...Counted.parse(row), ...(neverRan && { started_at: null }) };
    });
  }

  /** All or none, so two campaigns cannot each hold half. Gives the name of a lock that is taken, if one is. */
  lock(campaign_id: string, names: readonly string[]): Promise<string | undefined> {
    return this.together(async (store, trx) => {
      const taken = await store.takenLock(names);
      if (!taken)
        await trx
          .insertInto('locks')
          .values(names.map((name) => ({ name, campaign_id })))
          .execute();
      return taken;
    });
  }

  async takenLock(names: readonly string[]): Promise<string | undefined> {
    const taken = this.db.selectFrom('locks').select('name').where('name', 'in', names);
    return (await taken.orderBy('name').executeTakeFirst())?.name;
  }

  async unlock(campaignId: string): Promise<void> {
    await this.db.deleteFrom('locks').where('campaign_id', '=', campaignId).execute();
  }

  /** The rows as they are stored, however damaged. */
  evidence(campaignId: string, after: number, trialId?: string): AsyncGenerator<Schema['evidence']> {
    const all = this.db.selectFrom('evidence').selectAll().where('campaign_id', '=', campaignId);
    const query = (trialId === undefined ? all : all.where('trial_id', '=', trialId)).orderBy('n').limit(BATCH);
    return rowsAfter(after, (last) => query.where('n', '>', last).execute());
  }

  /** The oldest runs were stored without a summary. */
  protected override async missingSummary(campaignId: string): Promise<PlanSummary> {
    return planSummaryOf(await this.plan(campaignId));
  }

  protected override rows(): CampaignQuery {
    return super.rows().where('mode', 'not in', PARENT_MODES);
  }
}

export function titleOf(plan: RunPlan): string {
  return namesText(scenariosOf(plan).map(({ id }) => id));
}

function planSummaryOf(plan: RunPlan): PlanSummary {
  return {
    subject: subjectOf(plan),
    title: titleOf(plan),
    revision: revisionsOf(plan, [])[0] ?? null,
    benchmark_id: plan.scenarios.length > 0 ? benchmarkIdOf(scenariosOf(plan)) : null,
    regression: plan.regression ?? null,
    preflights: plan.trials.filter(({ preflight }) => preflight).map(({ id }) => id),
  };
}
