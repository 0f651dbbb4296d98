import * as api from '@myrmex/protocol';
import { type Cancellable, type Requests, route } from '../http/requests.ts';
import { VERIFYING } from './patience.ts';

/** The logs, and bundles of them. Where `agent` is left out, the gateway's own log is meant. */
export function auditRoutes(http: Requests) {
  return {
    logIdentity({ agent, gateway }: api.LogQuery): Promise<api.LogIdentity> {
      return http.get('/api/audit/identity', { agent, gateway }, api.LogIdentity);
    },

    logEntries(query: Partial<api.LogEntriesQuery> = {}, { signal }: Cancellable = {}): Promise<api.LogEntries> {
      return http.get('/api/audit/entries', query, api.LogEntries, { signal });
    },

    auditSearch(query: Partial<api.AuditSearchQuery> = {}, { signal }: Cancellable = {}): Promise<api.AuditSearchPage> {
      return http.get('/api/audit/search', query, api.AuditSearchPage, { signal });
    },

    /** Pass a search's filter and its `as_of` to get just its rows. */
    auditExtract(request: Partial<api.ExtractRequest> = {}): Promise<api.Extract> {
      return http.post('/api/audit/extracts', request, api.Extract);
    },

    logVerdicts(query: api.LogVerdictsQuery = {}, { signal }: Cancellable = {}): Promise<api.LogVerdicts> {
      return http.get('/api/audit/verdicts', query, api.LogVerdicts, { signal });
    },

    /** Has the whole log checked again. If that takes more than a few seconds, the verdict says `checking`. */
    checkLog({ agent, gateway }: api.LogQuery): Promise<api.LogVerdict> {
      return http.post('/api/audit/checks', { agent, gateway }, api.LogVerdict);
    },

    /** The log's bytes as they are on disk, cut anywhere. */
    async *logChunks({ agent, gateway }: api.LogQuery): AsyncGenerator<Uint8Array> {
      for await (const { data } of http.pages('/api/audit/log', { agent, gateway }, api.LogPage))
        yield fromBase64(data);
    },

    /** The heads that the gateway kept of `agent`, or that the agent `witness` kept of the gateway. */
    async witnessedHeads(query: { agent: string } | { witness: string; gateway?: string }): Promise<string[]> {
      const pages: string[][] = [];
      for await (const { heads } of http.pages('/api/audit/heads', query, api.HeadPage)) pages.push(heads);
      return pages.flat();
    },

    /** The lines of an ended run's bundle, a page at a time. Nothing is verified. */
    async *runBundle(id: string, part: api.BundleQuery['part'] = 'whole'): AsyncGenerator<string[]> {
      const path = route`/api/campaigns/${id}/bundle`;
      for await (const { lines } of http.pages(path, { part }, api.BundlePage, VERIFYING)) yield lines;
    },

    async *periodBundle(period: api.PeriodRequest): AsyncGenerator<string[]> {
      const { lines, run_ids, first_seq, last_seq, stretches } = await http.post(
        '/api/audit/exports',
        period,
        api.PeriodExport,
        VERIFYING,
      );
      yield lines;

      for (const stretch of stretches ?? [{ first_seq, last_seq }])
        for await (const page of http.pages('/api/audit/stretch', stretch, api.BundlePage)) yield page.lines;
      for (const id of run_ids) yield* this.runBundle(id, 'run');
    },
  };
}

/** A browser has no Buffer. */
function fromBase64(text: string): Uint8Array {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}
