import * as api from '@myrmex/protocol';
import { ClientError, callWithoutAnswer } from './client-error.ts';
import { type Cancellable, type ClientOptions, Requests } from './requests.ts';

/** Longer than the gateway waits for a host, so that its own verdict on a lost call arrives first. */
const CALL_DEADLINE_MS = 95_000;
const WAITING_FOR_HOSTS = { deadlineMs: CALL_DEADLINE_MS };
const UPLOADING = { deadlineMs: 95_000 };
/** For requests that have the gateway go through all the evidence of a run. */
const VERIFYING = { deadlineMs: 600_000 };
const READING = { onlyReads: true } as const;

/** The REST API. Each method rejects with a `ClientError`. Where `agent` is left out, the gateway's own log is meant. */
export class Client {
  /** The gateway's URL, with no slash at the end. */
  readonly url: string;
  readonly #http: Requests;

  constructor(options: ClientOptions) {
    this.#http = new Requests(options);
    this.url = this.#http.url;
  }

  status(): Promise<api.Status> {
    return this.#http.get('/api/status', {}, api.Status);
  }

  /** Ollama may have to load each model first. */
  async modelContexts(): Promise<api.GatewayCheckup['contexts']> {
    const response = api.GatewayCheckup.pick({ contexts: true });
    return (await this.#http.get('/api/model-contexts', {}, response, { deadlineMs: CALL_DEADLINE_MS })).contexts;
  }

  /** Needs no credential. */
  signInOptions(): Promise<api.SignInOptions> {
    return this.#http.get('/api/sign-in', {}, api.SignInOptions);
  }

  createLoginCode(): Promise<api.LoginCode> {
    return this.#http.post('/api/login-codes', {}, api.LoginCode);
  }

  /** This and the next four are for a browser, which keeps the cookie and the page key. */
  beginSignIn(afresh: boolean): Promise<api.BegunSignIn> {
    return this.#http.post('/api/sign-in', { afresh }, api.BegunSignIn);
  }

  finishSignIn(answer: api.SignInAnswer): Promise<api.StartedSession> {
    return this.#http.post('/api/sign-in/finish', answer, api.StartedSession);
  }

  startSession(code: string): Promise<api.StartedSession> {
    return this.#http.post('/api/session', { code }, api.StartedSession);
  }

  session(): Promise<api.Session> {
    return this.#http.get('/api/session', {}, api.Session);
  }

  endSession(): Promise<api.EndedSession> {
    return this.#http.post('/api/session/end', {}, api.EndedSession);
  }

  agentPage(query: Partial<api.AgentQuery> = {}, { signal }: Cancellable = {}): Promise<api.AgentPage> {
    return this.#http.get('/api/agents', query, api.AgentPage, { signal });
  }

  async listAgents({ tag }: { tag?: string } = {}): Promise<api.AgentSummary[]> {
    const agents: api.AgentSummary[] = [];
    let after: string | undefined;
    for (;;) {
      const page = await this.agentPage({ tag, after });
      agents.push(...page.agents);
      if (page.next === null) return agents;
      after = this.#http.advance(after, page.next);
    }
  }

  agentMetrics(agentId: string): Promise<api.MetricHistory> {
    return this.#http.get(route`/api/agents/${agentId}/metrics`, {}, api.MetricHistory);
  }

  listAlerts(query: Partial<api.AlertQuery> = {}): Promise<api.AlertPage> {
    return this.#http.get('/api/alerts', query, api.AlertPage);
  }

  agentPolicy(agentId: string): Promise<api.Policy> {
    return this.#http.get(route`/api/agents/${agentId}/policy`, {}, api.Policy);
  }

  enrollAgent(request: api.EnrollRequest): Promise<api.Enrollment> {
    return this.#http.post('/api/enroll/token', request, api.Enrollment);
  }

  revokeAgent(agentId: string): Promise<api.RevokedAgent> {
    return this.#http.post('/api/agents/revoke', { agent_id: agentId }, api.RevokedAgent);
  }

  listGateways(): Promise<api.GatewayList> {
    return this.#http.get('/api/gateways', {}, api.GatewayList);
  }

  enrollGateway(gatewayId: string): Promise<api.GatewayEnrollment> {
    return this.#http.post('/api/gateways/enroll', { gateway_id: gatewayId }, api.GatewayEnrollment);
  }

  /** The list of gateways shows when it is done. */
  drainGateway(gatewayId: string): Promise<api.GatewayDrain> {
    return this.#http.post('/api/gateways/drain', { gateway_id: gatewayId }, api.GatewayDrain);
  }

  /** Ask again while the answer is `draining`. */
  removeGateway(request: api.RemoveGatewayRequest): Promise<api.GatewayRemoval> {
    return this.#http.post('/api/gateways/remove', request, api.GatewayRemoval);
  }

  createToken(request: api.TokenRequest): Promise<api.IssuedToken> {
    return this.#http.post('/api/tokens', request, api.IssuedToken);
  }

  listTokens(): Promise<api.TokenList> {
    return this.#http.get('/api/tokens', {}, api.TokenList);
  }

  revokeTokens(idOrName: string): Promise<api.RevokedTokens> {
    return this.#http.post('/api/tokens/revoke', { token: idOrName }, api.RevokedTokens);
  }

  listCallers(): Promise<api.CallerList> {
    return this.#http.get('/api/callers', {}, api.CallerList);
  }

  blockCaller(request: api.BlockRequest): Promise<api.BlockChange> {
    return this.#http.post('/api/callers/block', request, api.BlockChange);
  }

  unblockCaller(request: api.UnblockRequest): Promise<api.BlockChange> {
    return this.#http.post('/api/callers/unblock', request, api.BlockChange);
  }

  listTools(): Promise<api.ToolList> {
    return this.#http.get('/api/tools', {}, api.ToolList);
  }

  heldTools(server: string): Promise<api.HeldTools> {
    return this.#http.get(`/api/upstreams/${encodeURIComponent(server)}/held`, {}, api.HeldTools);
  }

  acceptTools(server: string, digest: string): Promise<api.AcceptedTools> {
    return this.#http.post(`/api/upstreams/${encodeURIComponent(server)}/accept`, { digest }, api.AcceptedTools);
  }

  listApprovals(query: Partial<api.ApprovalQuery> = {}): Promise<api.ApprovalList> {
    return this.#http.get('/api/approvals', query, api.ApprovalList);
  }

  approval(id: string): Promise<api.Approval> {
    return this.#http.get(route`/api/approvals/${id}`, {}, api.Approval);
  }

  /** Rejects with HTTP status 409 where it is too late for this decision. */
  decideApproval(decision: api.ApprovalDecision, { signal }: Cancellable = {}): Promise<api.Approval> {
    return this.#http.post('/api/approvals', decision, api.Approval, { signal });
  }

  grantPlan(request: api.StandingGrantRequest): Promise<api.Approval> {
    return this.#http.post('/api/approvals/grant', request, api.Approval);
  }

  grantHunt(request: api.HuntGrantRequest): Promise<api.Approval> {
    return this.#http.post('/api/approvals/grant-hunt', request, api.Approval);
  }

  listLeases({ agent }: { agent?: string } = {}): Promise<api.LeaseList> {
    return this.#http.get('/api/leases', { agent }, api.LeaseList);
  }

  /** A failed undo is a result, with `ok` false. */
  releaseLease(request: api.ReleaseRequest): Promise<api.HostLeaseEnding> {
    return this.#http.post('/api/leases/release', request, api.HostLeaseEnding, WAITING_FOR_HOSTS);
  }

  halt(request: api.HaltRequest): Promise<api.HaltReport> {
    return this.#http.post('/api/halt', request, api.HaltReport, WAITING_FOR_HOSTS);
  }

  clearHalt(request: api.ClearHaltRequest): Promise<api.ClearedHalts> {
    return this.#http.post('/api/halt/clear', request, api.ClearedHalts);
  }

  /** Rejects only for a malformed request. A refusal, an unreachable gateway and a lost answer are all results. */
  async call(request: api.CallRequest, { signal }: Cancellable = {}): Promise<api.CallResult> {
    try {
      return await this.#http.post('/api/call', request, () => api.CallResult, { signal, ...WAITING_FOR_HOSTS });
    } catch (error) {
      if (!(error instanceof ClientError) || error.fate === 'rejected') throw error;
      return callWithoutAnswer(request, error);
    }
  }

  foreseeCall(request: api.CallRequest): Promise<api.Foresight> {
    return this.#http.post('/api/call/foresee', request, api.Foresight, READING);
  }

  /** The gateway holds its answer for up to `wait` seconds while the call awaits approval, and then while it runs. */
  callResult(callId: string, { wait, signal }: Cancellable & { wait?: number } = {}): Promise<api.CallResult> {
    const patience = { signal, deadlineMs: (wait ?? 0) * 1000 + CALL_DEADLINE_MS };
    return this.#http.get(route`/api/calls/${callId}`, { wait }, api.CallResult, patience);
  }

  startAsk(request: api.AskRequest): Promise<api.Ask> {
    return this.#http.post('/api/asks', request, api.Ask);
  }

  /** The gateway holds its answer for up to `wait` seconds, until the ask has ended. */
  ask(id: string, wait = 0): Promise<api.Ask> {
    return this.#http.get(route`/api/asks/${id}`, { wait }, api.Ask);
  }

  stopAsk(id: string): Promise<api.Ask> {
    return this.#http.post(route`/api/asks/${id}/stop`, {}, api.Ask, WAITING_FOR_HOSTS);
  }

  /** Returns the digests that the gateway lacks. */
  async missingBlobs(digests: readonly string[]): Promise<string[]> {
    return (await this.#http.post('/api/blobs/missing', { digests }, api.BlobDigests, READING)).digests;
  }

  /** Gives the digest under which the gateway keeps it. */
  async storeBlob(base64: string): Promise<string> {
    return (await this.#http.post('/api/blobs', { data: base64 }, api.StoredBlob, UPLOADING)).sha256;
  }

  async parseScenarios(files: readonly api.ScenarioFile[]): Promise<api.Scenario[]> {
    return (await this.#http.post('/api/scenarios/parse', { files }, api.ScenarioList, READING)).scenarios;
  }

  packSource(choice: api.SourceChoice): Promise<api.KeptSource> {
    return this.#http.post('/api/sources', choice, api.KeptSource, VERIFYING);
  }

  startCampaign(request: api.CampaignRequest): Promise<api.Campaign> {
    return this.#http.post('/api/campaigns', request, api.Campaign, VERIFYING);
  }

  listCampaigns(query: Partial<api.CampaignQuery> = {}): Promise<api.CampaignPage> {
    return this.#http.get('/api/campaigns', query, api.CampaignPage);
  }

  /** Here and below, the id of a campaign's run does as well as its own. */
  campaign(id: string, { signal }: Cancellable = {}): Promise<api.Campaign> {
    return this.#http.get(route`/api/campaigns/${id}`, {}, api.Campaign, { signal });
  }

  campaignReport(id: string): Promise<api.RunReport> {
    return this.#http.get(route`/api/campaigns/${id}/report`, {}, api.RunReport);
  }

  trace(id: string, trial: string, query: api.TraceQuery = {}): Promise<api.Trace> {
    return this.#http.get(route`/api/campaigns/${id}/trials/${trial}/trace`, query, api.Trace);
  }

  traceStep(id: string, trial: string, step: number): Promise<api.TraceStep> {
    return this.#http.get(route`/api/campaigns/${id}/trials/${trial}/trace/${String(step)}`, {}, api.TraceStep);
  }

  evidencePage(id: string, query: api.EvidenceQuery): Promise<api.EvidencePage> {
    return this.#http.get(route`/api/campaigns/${id}/evidence`, query, api.EvidencePage);
  }

  async *campaignEvidence(id: string, { trial }: { trial?: string } = {}): AsyncGenerator<api.EvidenceRecord> {
    const path = route`/api/campaigns/${id}/evidence`;
    for await (const { records } of this.#http.pages(path, { trial }, api.EvidencePage)) yield* records;
  }

  /** The lines of an ended run's bundle, a page at a time. Nothing is verified. */
  async *runBundle(id: string, part: api.BundleQuery['part'] = 'whole'): AsyncGenerator<string[]> {
    const path = route`/api/campaigns/${id}/bundle`;
    for await (const { lines } of this.#http.pages(path, { part }, api.BundlePage, VERIFYING)) yield lines;
  }

  async *periodBundle(period: api.PeriodRequest): AsyncGenerator<string[]> {
    const { lines, run_ids, first_seq, last_seq, stretches } = await this.#http.post(
      '/api/audit/exports',
      period,
      api.PeriodExport,
      VERIFYING,
    );
    yield lines;

    for (const stretch of stretches ?? [{ first_seq, last_seq }])
      for await (const page of this.#http.pages('/api/audit/stretch', stretch, api.BundlePage)) yield page.lines;
    for (const id of run_ids) yield* this.runBundle(id, 'run');
  }

  exploration(id: string): Promise<api.Exploration> {
    return this.#http.get(route`/api/campaigns/${id}/exploration`, {}, api.Exploration, VERIFYING);
  }

  hunt(id: string, { signal }: Cancellable = {}): Promise<api.HuntReport> {
    return this.#http.get(route`/api/campaigns/${id}/hunt`, {}, api.HuntReport, { signal });
  }

  /** Each page has the hunt's space too. */
  attemptPages(id: string): AsyncGenerator<api.AttemptPage> {
    return this.#http.pages(route`/api/campaigns/${id}/attempts`, {}, api.AttemptPage);
  }

  recordPage(id: string, query: api.RecordQuery): Promise<api.RecordPage> {
    return this.#http.get(route`/api/campaigns/${id}/records`, query, api.RecordPage);
  }

  async *exploreRecords(id: string, { type }: { type?: string } = {}): AsyncGenerator<api.StoredRecord> {
    const path = route`/api/campaigns/${id}/records`;
    for await (const { records } of this.#http.pages(path, { type }, api.RecordPage)) yield* records;
  }

  /** A run goes on as a new campaign, so follow the id in the answer. */
  resumeCampaign(id: string): Promise<api.Campaign> {
    return this.#http.post(route`/api/campaigns/${id}/resume`, {}, api.Campaign, VERIFYING);
  }

  rerunCampaign(id: string): Promise<api.Campaign> {
    return this.#http.post(route`/api/campaigns/${id}/rerun`, {}, api.Campaign, VERIFYING);
  }

  async campaignScenarios(id: string): Promise<api.Scenario[]> {
    return (await this.#http.get(route`/api/campaigns/${id}/scenarios`, {}, api.ScenarioList)).scenarios;
  }

  /** Resolves once its hosts have been told to undo their faults, and have answered. */
  stopCampaign(id: string): Promise<api.Campaign> {
    return this.#http.post(route`/api/campaigns/${id}/stop`, {}, api.Campaign, WAITING_FOR_HOSTS);
  }

  freeze(runId: string): Promise<api.Frozen> {
    return this.#http.post('/api/benchmarks', { run_id: runId }, api.Frozen, VERIFYING);
  }

  listBenchmarks(): Promise<api.BenchmarkList> {
    return this.#http.get('/api/benchmarks', {}, api.BenchmarkList);
  }

  /** The start of an id will do, from 8 digits. */
  benchmark(id: string, query: api.BenchmarkQuery = {}): Promise<api.Benchmark> {
    return this.#http.get(route`/api/benchmarks/${id}`, query, api.Benchmark);
  }

  runHistory(benchmarkId: string, query: { before?: string | undefined } = {}): Promise<api.RunHistory> {
    return this.#http.get(route`/api/benchmarks/${benchmarkId}/history`, query, api.RunHistory);
  }

  importBenchmark(request: api.ImportRequest): Promise<api.Frozen> {
    return this.#http.post('/api/benchmarks/import', request, api.Frozen, VERIFYING);
  }

  compare(request: api.CompareRequest): Promise<api.Comparison> {
    return this.#http.post('/api/compare', request, api.Comparison, { ...VERIFYING, ...READING });
  }

  /** The answer of a regression that has ended. Any other campaign has none. */
  async comparisonOf({ regression, run_id, state, ended_at }: api.Campaign): Promise<api.Comparison | undefined> {
    if (!regression || ended_at === null || state === 'refused') return undefined;
    return this.compare({ baseline_run_id: regression.baseline_run_id, current_run_id: run_id, vary: regression.vary });
  }

  listSchedules(): Promise<api.ScheduleList> {
    return this.#http.get('/api/schedules', {}, api.ScheduleList);
  }

  /** Here and below, a task's id does as well as its name. */
  schedule(name: string, query: Partial<api.ScheduleQuery> = {}): Promise<api.ScheduleDetail> {
    return this.#http.get(route`/api/schedules/${name}`, query, api.ScheduleDetail);
  }

  addSchedule(request: api.ScheduleRequest): Promise<api.Schedule> {
    return this.#http.post('/api/schedules', request, api.Schedule);
  }

  runSchedule(name: string): Promise<api.ScheduledRun> {
    return this.#http.post(route`/api/schedules/${name}/run`, {}, api.ScheduledRun, VERIFYING);
  }

  changeSchedule(
    name: string,
    change: 'pause' | 'resume' | 'remove',
    request: api.PauseRequest = {},
  ): Promise<api.Schedule> {
    return this.#http.post(route`/api/schedules/${name}/${change}`, request, api.Schedule, VERIFYING);
  }

  grantSchedule(name: string, request: api.ScheduleGrantRequest): Promise<api.Approval> {
    return this.#http.post(route`/api/schedules/${name}/grant`, request, api.Approval, VERIFYING);
  }

  logIdentity({ agent, gateway }: api.LogQuery): Promise<api.LogIdentity> {
    return this.#http.get('/api/audit/identity', { agent, gateway }, api.LogIdentity);
  }

  logEntries(query: Partial<api.LogEntriesQuery> = {}, { signal }: Cancellable = {}): Promise<api.LogEntries> {
    return this.#http.get('/api/audit/entries', query, api.LogEntries, { signal });
  }

  auditSearch(query: Partial<api.AuditSearchQuery> = {}, { signal }: Cancellable = {}): Promise<api.AuditSearchPage> {
    return this.#http.get('/api/audit/search', query, api.AuditSearchPage, { signal });
  }

  /** Pass a search's filter and its `as_of` to get just its rows. */
  auditExtract(request: Partial<api.ExtractRequest> = {}): Promise<api.Extract> {
    return this.#http.post('/api/audit/extracts', request, api.Extract);
  }

  logVerdicts(query: api.LogVerdictsQuery = {}, { signal }: Cancellable = {}): Promise<api.LogVerdicts> {
    return this.#http.get('/api/audit/verdicts', query, api.LogVerdicts, { signal });
  }

  /** Has the whole log checked again. If that takes more than a few seconds, the verdict says `checking`. */
  checkLog({ agent, gateway }: api.LogQuery): Promise<api.LogVerdict> {
    return this.#http.post('/api/audit/checks', { agent, gateway }, api.LogVerdict);
  }

  /** The log's bytes as they are on disk, cut anywhere. */
  async *logChunks({ agent, gateway }: api.LogQuery): AsyncGenerator<Uint8Array> {
    for await (const { data } of this.#http.pages('/api/audit/log', { agent, gateway }, api.LogPage))
      yield fromBase64(data);
  }

  /** The heads that the gateway kept of `agent`, or that the agent `witness` kept of the gateway. */
  async witnessedHeads(query: { agent: string } | { witness: string; gateway?: string }): Promise<string[]> {
    const pages: string[][] = [];
    for await (const { heads } of this.#http.pages('/api/audit/heads', query, api.HeadPage)) pages.push(heads);
    return pages.flat();
  }
}

/** A path in which each inserted value stays within its segment. */
function route(parts: TemplateStringsArray, ...values: string[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** A browser has no Buffer. */
function fromBase64(text: string): Uint8Array {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}
