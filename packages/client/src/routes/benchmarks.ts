import * as api from '@myrmex/protocol';
import { type Requests, route } from '../http/requests.ts';
import { READING, VERIFYING } from './patience.ts';

/** Frozen runs, and comparisons with them. */
export function benchmarkRoutes(http: Requests) {
  return {
    freeze(runId: string): Promise<api.Frozen> {
      return http.post('/api/benchmarks', { run_id: runId }, api.Frozen, VERIFYING);
    },

    listBenchmarks(): Promise<api.BenchmarkList> {
      return http.get('/api/benchmarks', {}, api.BenchmarkList);
    },

    /** The start of an id will do, from 8 digits. */
    benchmark(id: string, query: api.BenchmarkQuery = {}): Promise<api.Benchmark> {
      return http.get(route`/api/benchmarks/${id}`, query, api.Benchmark);
    },

    runHistory(benchmarkId: string, query: { before?: string | undefined } = {}): Promise<api.RunHistory> {
      return http.get(route`/api/benchmarks/${benchmarkId}/history`, query, api.RunHistory);
    },

    importBenchmark(request: api.ImportRequest): Promise<api.Frozen> {
      return http.post('/api/benchmarks/import', request, api.Frozen, VERIFYING);
    },

    compare(request: api.CompareRequest): Promise<api.Comparison> {
      return http.post('/api/compare', request, api.Comparison, { ...VERIFYING, ...READING });
    },

    /** The answer of a regression that has ended. Any other campaign has none. */
    async comparisonOf({ regression, run_id, state, ended_at }: api.Campaign): Promise<api.Comparison | undefined> {
      if (!regression || ended_at === null || state === 'refused') return undefined;
      return this.compare({
        baseline_run_id: regression.baseline_run_id,
        current_run_id: run_id,
        vary: regression.vary,
      });
    },
  };
}
