import * as api from '@myrmex/protocol';
import { type Cancellable, type Requests, route } from '../http/requests.ts';
import { READING, UPLOADING, VERIFYING, WAITING_FOR_HOSTS } from './patience.ts';

/** Campaigns of every kind, with what they are made from and what they leave. */
export function campaignRoutes(http: Requests) {
  return {
    /** Returns the digests that the gateway lacks. */
    async missingBlobs(digests: readonly string[]): Promise<string[]> {
      return (await http.post('/api/blobs/missing', { digests }, api.BlobDigests, READING)).digests;
    },

    /** Gives the digest under which the gateway keeps it. */
    async storeBlob(base64: string): Promise<string> {
      return (await http.post('/api/blobs', { data: base64 }, api.StoredBlob, UPLOADING)).sha256;
    },

    async parseScenarios(files: readonly api.ScenarioFile[]): Promise<api.Scenario[]> {
      return (await http.post('/api/scenarios/parse', { files }, api.ScenarioList, READING)).scenarios;
    },

    packSource(choice: api.SourceChoice): Promise<api.KeptSource> {
      return http.post('/api/sources', choice, api.KeptSource, VERIFYING);
    },

    startCampaign(request: api.CampaignRequest): Promise<api.Campaign> {
      return http.post('/api/campaigns', request, api.Campaign, VERIFYING);
    },

    listCampaigns(query: Partial<api.CampaignQuery> = {}): Promise<api.CampaignPage> {
      return http.get('/api/campaigns', query, api.CampaignPage);
    },

    /** Here and below, the id of a campaign's run does as well as its own. */
    campaign(id: string, { signal }: Cancellable = {}): Promise<api.Campaign> {
      return http.get(route`/api/campaigns/${id}`, {}, api.Campaign, { signal });
    },

    campaignReport(id: string): Promise<api.RunReport> {
      return http.get(route`/api/campaigns/${id}/report`, {}, api.RunReport);
    },

    trace(id: string, trial: string, query: api.TraceQuery = {}): Promise<api.Trace> {
      return http.get(route`/api/campaigns/${id}/trials/${trial}/trace`, query, api.Trace);
    },

    traceStep(id: string, trial: string, step: number): Promise<api.TraceStep> {
      return http.get(route`/api/campaigns/${id}/trials/${trial}/trace/${String(step)}`, {}, api.TraceStep);
    },

    evidencePage(id: string, query: api.EvidenceQuery): Promise<api.EvidencePage> {
      return http.get(route`/api/campaigns/${id}/evidence`, query, api.EvidencePage);
    },

    async *campaignEvidence(id: string, { trial }: { trial?: string } = {}): AsyncGenerator<api.EvidenceRecord> {
      const path = route`/api/campaigns/${id}/evidence`;
      for await (const { records } of http.pages(path, { trial }, api.EvidencePage)) yield* records;
    },

    exploration(id: string): Promise<api.Exploration> {
      return http.get(route`/api/campaigns/${id}/exploration`, {}, api.Exploration, VERIFYING);
    },

    hunt(id: string, { signal }: Cancellable = {}): Promise<api.HuntReport> {
      return http.get(route`/api/campaigns/${id}/hunt`, {}, api.HuntReport, { signal });
    },

    /** Each page has the hunt's space too. */
    attemptPages(id: string): AsyncGenerator<api.AttemptPage> {
      return http.pages(route`/api/campaigns/${id}/attempts`, {}, api.AttemptPage);
    },

    recordPage(id: string, query: api.RecordQuery): Promise<api.RecordPage> {
      return http.get(route`/api/campaigns/${id}/records`, query, api.RecordPage);
    },

    async *exploreRecords(id: string, { type }: { type?: string } = {}): AsyncGenerator<api.StoredRecord> {
      const path = route`/api/campaigns/${id}/records`;
      for await (const { records } of http.pages(path, { type }, api.RecordPage)) yield* records;
    },

    /** A run goes on as a new campaign, so follow the id in the answer. */
    resumeCampaign(id: string): Promise<api.Campaign> {
      return http.post(route`/api/campaigns/${id}/resume`, {}, api.Campaign, VERIFYING);
    },

    rerunCampaign(id: string): Promise<api.Campaign> {
      return http.post(route`/api/campaigns/${id}/rerun`, {}, api.Campaign, VERIFYING);
    },

    async campaignScenarios(id: string): Promise<api.Scenario[]> {
      return (await http.get(route`/api/campaigns/${id}/scenarios`, {}, api.ScenarioList)).scenarios;
    },

    /** Resolves once its hosts have been told to undo their faults, and have answered. */
    stopCampaign(id: string): Promise<api.Campaign> {
      return http.post(route`/api/campaigns/${id}/stop`, {}, api.Campaign, WAITING_FOR_HOSTS);
    },
  };
}
