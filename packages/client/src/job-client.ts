import {
  type AskEnding,
  type AskStep,
  AskStepAnswer,
  type AskStepRequest,
  Claim,
  Done,
  EvidencePage,
  type EvidenceRecord,
  type ExploreActivity,
  type ExploreEnding,
  type HuntEndRequest,
  HuntProgress,
  type Job,
  type JobKind,
  type KeyedRecord,
  ReadCall,
  type ReadCallRequest,
  RecordPage,
  RoundAnswer,
  type RoundRequest,
  SourcePage,
  type SourcePageQuery,
  StepAnswer,
  type StepRequest,
  type TrialEnd,
  TrialStart,
  type TriesRequest,
  type TryRequest,
} from '@myrmex/protocol';
import { type ClientOptions, Requests } from './http/requests.ts';

/** One request may wait for hosts several times over: for a guard, the step and an undo, or for a campaign's runs. */
const PATIENT = { deadlineMs: 300_000 };
/** An ask's step waits for one host, once. */
const ASK_PATIENCE = { deadlineMs: 120_000 };

/** An orchestrator's part of the REST API. `claim` needs its own token, and the rest the token of the job. */
export class JobClient {
  readonly #api: Requests;

  constructor(options: ClientOptions) {
    this.#api = new Requests(options);
  }

  async claim(kind: JobKind): Promise<Job | null> {
    return (await this.#api.post('/api/jobs/claim', { kind }, Claim)).job;
  }

  async heartbeat(): Promise<void> {
    await this.#api.post('/api/jobs/heartbeat', {}, Done);
  }

  startTrial(trialId: string): Promise<TrialStart> {
    return this.#api.post('/api/jobs/start-trial', { trial_id: trialId }, TrialStart);
  }

  step(request: StepRequest): Promise<StepAnswer> {
    return this.#api.post('/api/jobs/step', request, StepAnswer, PATIENT);
  }

  undo(trialId: string, fault?: number): Promise<StepAnswer> {
    return this.#api.post('/api/jobs/undo', { trial_id: trialId, fault }, StepAnswer, PATIENT);
  }

  async endTrial(ending: TrialEnd): Promise<void> {
    await this.#api.post('/api/jobs/end-trial', ending, Done, PATIENT);
  }

  // What follows is for the token of an explore job. Each request is safe to repeat.

  async records(): Promise<KeyedRecord[]> {
    const all: KeyedRecord[] = [];
    for await (const { records } of this.#api.pages('/api/jobs/records', {}, RecordPage))
      all.push(...records.map(({ key, record }) => ({ key, record })));
    return all;
  }

  async save(records: readonly KeyedRecord[]): Promise<void> {
    await this.#api.post('/api/jobs/records', { records }, Done);
  }

  async show(activity: ExploreActivity): Promise<void> {
    await this.#api.post('/api/jobs/activity', activity, Done);
  }

  /** Returns a page of the source in base64. Pages count from 1. */
  async sourcePage(page: number, of: SourcePageQuery['of'] = 'source'): Promise<string> {
    return (await this.#api.get('/api/jobs/source', { page: String(page), of }, SourcePage)).data;
  }

  readCall(request: ReadCallRequest): Promise<ReadCall> {
    return this.#api.post('/api/jobs/call', request, ReadCall, PATIENT);
  }

  round(request: RoundRequest): Promise<RoundAnswer> {
    return this.#api.post('/api/jobs/round', request, RoundAnswer, PATIENT);
  }

  tryTest(request: TryRequest): Promise<RoundAnswer> {
    return this.#api.post('/api/jobs/try', request, RoundAnswer, PATIENT);
  }

  async *evidence(run: string, trial?: string): AsyncGenerator<EvidenceRecord> {
    for await (const { records } of this.#api.pages('/api/jobs/evidence', { run, trial }, EvidencePage)) yield* records;
  }

  async endExploration(ending: ExploreEnding): Promise<void> {
    await this.#api.post('/api/jobs/ending', ending, Done, PATIENT);
  }

  // What follows is for the token of a hunt's job. Each request is safe to repeat.

  /** Gives no attempts while the tries are still running: ask again. */
  tries(request: TriesRequest): Promise<HuntProgress> {
    return this.#api.post('/api/jobs/tries', request, HuntProgress, PATIENT);
  }

  /** Without an error, this rejects with HTTP status 409 unless the gateway too finds that the search has ended. */
  async endHunt(request: HuntEndRequest): Promise<void> {
    await this.#api.post('/api/jobs/hunt-ending', request, Done, PATIENT);
  }

  // What follows is for the token of an ask's job.

  /** Returns null if the gateway has ended the ask. */
  async askStep(request: AskStepRequest): Promise<AskStep | null> {
    return (await this.#api.post('/api/jobs/ask-step', request, AskStepAnswer, ASK_PATIENCE)).step;
  }

  async endAsk(ending: AskEnding): Promise<void> {
    await this.#api.post('/api/jobs/ask-ending', ending, Done, ASK_PATIENCE);
  }
}
