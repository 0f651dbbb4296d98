import { createHash } from 'node:crypto';
import {
  type AttemptPage,
  type Countable,
  canonicalJson,
  HuntAttempt,
  HuntBounds,
  HuntEnding,
  HuntRequest,
  HuntSpace,
  HuntTry,
  VERSION,
  Verdict,
} from '@myrmex/protocol';
import * as z from 'zod';
import { GatewayError } from '../../base/errors.ts';
import { type CampaignQuery, CampaignStore, type HuntRow, type RunRow } from '../../store/campaigns.ts';
import type { Database } from '../../store/database.ts';
import { pageOf, rowsAfter } from '../../store/pages.ts';

const BATCH = 100;

/** The version of a hunt's stored terms, tries and attempts. */
const HUNT_VERSION = 1;

/** What a hunt was admitted with. It never changes, and each group in `hosts` has the hosts that it had then. */
export const HuntTerms = HuntRequest.pick({
  agent: true,
  hosts: true,
  target: true,
  subject: true,
  revision: true,
}).extend({
  space: HuntSpace,
  bounds: HuntBounds,
  mcp: z.object({ source: z.string().optional() }).optional().describe('Set if it was asked for over MCP.'),
  schedule: z.object({ id: z.string(), name: z.string() }).optional(),
});
export type HuntTerms = z.output<typeof HuntTerms>;

export interface StoredHunt {
  terms: HuntTerms;
  spent_ms: number;
  ending: HuntEnding | null;
  resumes: number;
}

/** A run of a hunt. Its trials are its tries, in order, and `first` is the number of the first. */
export type Batch = RunRow & { first: number; tries: HuntTry[]; resumes: number };

/** Hunts, with their terms, their runs and their attempts. Attempts are only ever added. */
export class HuntStore extends CampaignStore<HuntRow> {
  together<T>(work: (store: HuntStore, db: Database) => Promise<T>): Promise<T> {
    return this.db.transaction().execute((trx) => work(new HuntStore(trx), trx));
  }

  async insert(campaign: HuntRow, terms: HuntTerms): Promise<void> {
    const { subject, revision, target, bounds } = terms;
    await this.insertParent(campaign, {
      subject: subject ?? (target ? `runtime ${target.runtime}` : bounds.hosts.join()),
      revision: revision ?? target?.source?.revision ?? null,
      schedule: terms.schedule?.name,
      title: bounds.scenario,
    });
    const row = { campaign_id: campaign.id, version: HUNT_VERSION, product_version: VERSION };
    const start = { terms_json: JSON.stringify(terms), spent_ms: 0, ending: null, resumes: 0 };
    await this.db
      .insertInto('hunts')
      .values({ ...row, ...start })
      .execute();
  }

  async get(campaignId: string): Promise<StoredHunt> {
    const query = this.db.selectFrom('hunts').selectAll().where('campaign_id', '=', campaignId);
    const { version, product_version, terms_json, spent_ms, ending, resumes } = await query.executeTakeFirstOrThrow();
    if (version > HUNT_VERSION) {
      const message = `release ${product_version} wrote ${campaignId}; upgrade myrmex-gateway`;
      throw new GatewayError('EVIDENCE_INVALID', message);
    }
    const terms = HuntTerms.parse(JSON.parse(terms_json));
    return { terms, spent_ms, ending: HuntEnding.nullable().parse(ending), resumes };
  }

  async update(campaignId: string, changes: Partial<Omit<StoredHunt, 'terms'>>): Promise<void> {
    await this.db.updateTable('hunts').set(changes).where('campaign_id', '=', campaignId).execute();
  }

  async addBatch(parent_id: string, { id, first, tries, resumes }: Batch): Promise<void> {
    const row = { campaign_id: id, parent_id, first_number: first, tries_json: JSON.stringify(tries), resumes };
    await this.db.insertInto('hunt_runs').values(row).execute();
  }

  /** A hunt has one run at a time, so every earlier one has ended, and has its attempts stored. */
  async lastBatch(parentId: string): Promise<(Batch & { isSinceResume: boolean }) | undefined> {
    const row = await this.db
      .selectFrom('hunt_runs')
      .innerJoin('campaigns', 'campaigns.id', 'hunt_runs.campaign_id')
      .innerJoin('hunts', 'hunts.campaign_id', 'hunt_runs.parent_id')
      .selectAll('campaigns')
      .select(['first_number as first', 'tries_json', 'hunt_runs.resumes', 'hunts.resumes as resumes_now'])
      .where('parent_id', '=', parentId)
      .orderBy('first_number', 'desc')
      .limit(1)
      .$narrowType<Pick<RunRow, 'mode'>>()
      .executeTakeFirst();
    if (!row) return undefined;
    const { tries_json, resumes_now, ...run } = row;
    const tries = z.array(HuntTry).parse(JSON.parse(tries_json));
    return { ...run, tries, isSinceResume: run.resumes === resumes_now };
  }

  async addAttempts(campaign_id: string, attempts: readonly HuntAttempt[]): Promise<void> {
    const rows = attempts.map((attempt) => ({
      campaign_id,
      n: attempt.number,
      verdict: attempt.outcome.verdict,
      attempt_json: canonicalJson(attempt),
    }));
    await this.db.insertInto('hunt_attempts').values(rows).execute();
  }

  async attempts(campaignId: string): Promise<HuntAttempt[]> {
    return (await this.#texts(campaignId)).map((text) => HuntAttempt.parse(JSON.parse(text)));
  }

  async page(campaignId: string, after: number): Promise<Omit<AttemptPage, 'space'>> {
    const all = this.db.selectFrom('hunt_attempts').selectAll().where('campaign_id', '=', campaignId);
    const stored = rowsAfter(after, (last) => all.where('n', '>', last).orderBy('n').limit(BATCH).execute());
    const { rows, ...rest } = await pageOf(stored, after, ({ attempt_json }) => attempt_json.length);
    return { attempts: rows.map(({ attempt_json }) => HuntAttempt.parse(JSON.parse(attempt_json))), ...rest };
  }

  /** Enough to count trials. */
  async verdicts(campaignId: string): Promise<Countable[]> {
    const query = this.db.selectFrom('hunt_attempts').select('verdict').where('campaign_id', '=', campaignId);
    return (await query.orderBy('n').execute()).map(({ verdict }) => ({ verdict: Verdict.parse(verdict) }));
  }

  /** The digest covers each attempt as JSON with sorted keys, followed by a newline. */
  async digest(campaignId: string): Promise<{ attempts: number; attempts_sha256: string }> {
    const [hash, texts] = [createHash('sha256'), await this.#texts(campaignId)];
    for (const text of texts) hash.update(`${text}\n`);
    return { attempts: texts.length, attempts_sha256: hash.digest('hex') };
  }

  protected override rows(): CampaignQuery {
    return super.rows().where('mode', '=', 'hunt');
  }

  async #texts(campaignId: string): Promise<string[]> {
    const query = this.db.selectFrom('hunt_attempts').select('attempt_json').where('campaign_id', '=', campaignId);
    return (await query.orderBy('n').execute()).map(({ attempt_json }) => attempt_json);
  }
}
