import { Baseline } from '@myrmex/protocol';
import * as z from 'zod';
import { Store } from '../../store/database.ts';
import type { Schema } from '../../store/schema.ts';

export interface StoredBaseline {
  benchmark_id: string;
  scenario_ids: string[];
  baseline: Baseline;
}

/** Frozen runs. A benchmark is the scenarios of its baselines, and has no record of its own. */
export class BaselineStore extends Store {
  /** The first record of a run stands. */
  async insert({ benchmark_id, scenario_ids, baseline }: StoredBaseline): Promise<void> {
    const { run_id, campaign_id, frozen_at } = baseline;
    const json = { scenario_ids_json: JSON.stringify(scenario_ids), baseline_json: JSON.stringify(baseline) };
    await this.db
      .insertInto('baselines')
      .values({ run_id, campaign_id, benchmark_id, frozen_at, ...json })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }

  /** Finds a baseline by the id of its run or campaign. */
  async find(id: string): Promise<StoredBaseline | undefined> {
    const query = this.db.selectFrom('baselines').selectAll();
    const row = await query.where((eb) => eb('run_id', '=', id).or('campaign_id', '=', id)).executeTakeFirst();
    return row && parse(row);
  }

  /** The baselines of the benchmarks whose ids start with these hex digits. */
  async newestFirst(prefix = ''): Promise<StoredBaseline[]> {
    const query = this.db.selectFrom('baselines').selectAll().where('benchmark_id', 'like', `${prefix}%`);
    return (await query.orderBy('frozen_at', 'desc').orderBy('run_id').execute()).map(parse);
  }
}

function parse({ benchmark_id, scenario_ids_json, baseline_json }: Schema['baselines']): StoredBaseline {
  return {
    benchmark_id,
    scenario_ids: z.array(z.string()).parse(JSON.parse(scenario_ids_json)),
    baseline: Baseline.parse(JSON.parse(baseline_json)),
  };
}
