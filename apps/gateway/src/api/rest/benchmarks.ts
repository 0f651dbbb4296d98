import {
  Benchmark,
  BenchmarkList,
  BenchmarkPrefix,
  BenchmarkQuery,
  CompareRequest,
  FreezeRequest,
  Frozen,
  GatedComparison,
  ImportRequest,
  RunHistory,
  RunHistoryQuery,
} from '@myrmex/protocol';
import * as z from 'zod';
import type { Benchmarks } from '../../features/benchmarks/benchmarks.ts';
import type { Campaigns } from '../../features/campaigns/campaigns.ts';
import { callerOf } from '../http/permission.ts';
import { at, type Routes, route } from '../http/route-plugin.ts';

export const benchmarkRoutes: Routes<{ benchmarks: Benchmarks; campaigns: Campaigns }> = async (
  app,
  { benchmarks, campaigns },
) => {
  app.post(
    '/api/benchmarks',
    at('leader', route('operator', 'Freeze a run', { body: FreezeRequest, response: Frozen })),
    (request) => benchmarks.freeze(callerOf(request), request.body.run_id),
  );

  app.post(
    '/api/benchmarks/import',
    at('leader', route('operator', 'Freeze the run in a bundle', { body: ImportRequest, response: Frozen })),
    (request) => benchmarks.import(callerOf(request), request.body),
  );

  app.get(
    '/api/benchmarks',
    route('auditor', 'List benchmarks and their baselines', { response: BenchmarkList }),
    (request) => benchmarks.list(callerOf(request)),
  );

  app.get(
    '/api/benchmarks/:id',
    route('auditor', 'A benchmark with its scenarios', {
      params: z.object({ id: BenchmarkPrefix }),
      querystring: BenchmarkQuery,
      response: Benchmark,
    }),
    (request) => benchmarks.get(callerOf(request), request.params.id, request.query),
  );

  app.get(
    '/api/benchmarks/:id/history',
    at(
      'leader_if_any',
      route('auditor', 'The pass rates of every run of these scenarios, frozen or not', {
        params: z.object({ id: BenchmarkPrefix }),
        querystring: RunHistoryQuery,
        response: RunHistory,
      }),
    ),
    (request) => campaigns.history(callerOf(request), { ...request.query, benchmark_id: request.params.id }),
  );

  app.post(
    '/api/compare',
    route('auditor', 'Compare two runs', { body: CompareRequest, response: GatedComparison }),
    (request) => benchmarks.compare(callerOf(request), request.body),
  );
};
