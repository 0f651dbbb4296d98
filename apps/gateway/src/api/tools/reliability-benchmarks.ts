import { Aspect, Frozen, Hex32, Id } from '@myrmex/protocol';
import * as z from 'zod';
import type { Benchmarks } from '../../features/benchmarks/benchmarks.ts';
import type { Campaigns } from '../../features/campaigns/campaigns.ts';
import { defineTool, Opaque, READS, SAFE_TO_REPEAT, type ToolContext } from './define-tool.ts';
import { dataResult } from './tool-result.ts';

type Context = ToolContext<{ campaigns: Campaigns; benchmarks: Benchmarks }>;

export const history = defineTool({
  name: 'reliability_history',
  permission: { role: 'auditor' },
  place: 'leader_if_any',
  description: 'List campaigns and runs, newest first, and the frozen benchmarks with their baselines.',
  annotations: { title: 'List runs and benchmarks', ...READS },
  input: z.strictObject({
    before: Id.optional().describe('The `next` of the page before.'),
    limit: z.int().min(1).max(100).default(20),
  }),
  output: z.object({ campaigns: z.array(Opaque), next: Id.nullable(), benchmarks: z.array(Opaque) }),
  run: async ({ parts, caller }: Context, query) =>
    dataResult({ ...(await parts.campaigns.list(caller, query)), ...(await parts.benchmarks.list(caller)) }),
});

export const freeze = defineTool({
  name: 'reliability_freeze',
  permission: { role: 'operator' },
  place: 'leader',
  description:
    'Freeze a finished run as a benchmark and its baseline. Tell the user the warnings: they say what nobody reviewed.',
  annotations: { title: 'Freeze a benchmark', ...SAFE_TO_REPEAT },
  input: z.strictObject({
    campaign_id: Id.describe("Or a run's id."),
    round_number: z.int().min(1).optional().describe('Of an explore campaign. By default the last that was run.'),
  }),
  output: Frozen,
  run: async ({ parts, caller }: Context, { campaign_id, round_number }) =>
    dataResult(await parts.benchmarks.freeze(caller, campaign_id, round_number)),
});

export const compare = defineTool({
  name: 'reliability_compare',
  permission: { role: 'auditor' },
  place: 'here',
  description:
    'Compare two runs of one benchmark. comparison.gate is the answer: its exit is 0 for passed, 1 for failed and 4 for no answer.',
  annotations: { title: 'Compare two runs', ...READS },
  input: z.strictObject({
    baseline_run_id: Id,
    current_run_id: Id,
    vary: z.array(Aspect).default([]).describe('What may differ on purpose.'),
  }),
  output: z.object({ comparison: Opaque }),
  run: async ({ parts, caller }: Context, request) =>
    dataResult({ comparison: await parts.benchmarks.compare(caller, request) }),
});

export const memory = defineTool({
  name: 'reliability_memory',
  permission: { role: 'auditor' },
  place: 'here',
  description: 'Verify a baseline, and prepare a note about it for your own memory. It saves and authorises nothing.',
  annotations: { title: 'Prepare a memory note', ...READS },
  input: z.strictObject({ benchmark_id: Hex32, baseline_run_id: Id }),
  output: z.object({ saved_to_memory: z.boolean(), note: z.string() }),
  async run({ parts: { benchmarks }, caller }: Context, { benchmark_id, baseline_run_id }) {
    await benchmarks.verifiedBaseline(caller, benchmark_id, baseline_run_id);
    const { memory_note } = await benchmarks.get(caller, benchmark_id, { baseline_run_id });
    return dataResult({ saved_to_memory: false, note: memory_note });
  },
});
