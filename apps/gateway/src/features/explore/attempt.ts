import { digestOf, scenariosOf } from '@myrmex/evidence';
import {
  type EvidencePage,
  type ExploreActivity,
  type ExploreRecord,
  KeyedRecord,
  LIMITS,
  modelSecretsOf,
  type Principal,
  type RoundAnswer,
  type RoundRequest,
  type RunEvidenceQuery,
  type SourcePageQuery,
  type TryRequest,
} from '@myrmex/protocol';
import { Redactor } from '@myrmex/secrets';
import type { Callers } from '../../access/callers.ts';
import { GatewayError } from '../../base/errors.ts';
import { newId } from '../../base/id.ts';
import { requireWithinTier } from '../../gate/grants/execution-grants.ts';
import type { Grants } from '../../gate/grants/grants.ts';
import { type LaunchParts, launchRun } from '../../runs/launch.ts';
import { Patience } from '../../runs/parent-campaign.ts';
import { type Proposal, proposeWritten } from '../../runs/planner.ts';
import { runReportOf } from '../../runs/run-report.ts';
import type { ExplorationRow, RunRow } from '../../store/campaigns.ts';
import type { GrantStore } from '../../store/grants.ts';
import type { AdmissionParts } from './admission.ts';
import { cappedAt, requireExecutionEnabled } from './bounds.ts';
import { healthAfter } from './host-health.ts';
import { ReadCalls } from './read-calls.ts';
import { chooseTry, chooseVersions, isSameTry, proposeRound, proposeTry, type Round } from './round-plan.ts';
import type { ExplorePolicy } from './settings.ts';
import { type Child, ExplorationStore, isRoundRun, type StoredExploration } from './store.ts';
import { OWN_KEYS, recordsOf } from './tests.ts';

export interface AttemptParts extends LaunchParts, AdmissionParts {
  explorationStore: ExplorationStore;
  grantStore: GrantStore;
  grants: Grants;
  callers: Callers;
  policy: () => ExplorePolicy;
}

/** One orchestrator's attempt at an explore campaign: all that the job's token can do. */
export class ExploreAttempt {
  readonly campaign: ExplorationRow;
  activity: ExploreActivity | undefined;
  isOver = false;
  readonly readCalls: ReadCalls;
  readonly #parts: AttemptParts;
  readonly #stored: StoredExploration;
  /** The config's secrets as they were when the job was handed out. */
  readonly #secrets: string[];
  readonly #patience = new Patience();

  constructor(parts: AttemptParts, campaign: ExplorationRow, stored: StoredExploration) {
    this.#parts = parts;
    this.campaign = campaign;
    this.#stored = stored;
    this.#secrets = modelSecretsOf(parts.policy().explore);
    this.readCalls = new ReadCalls(parts, campaign, stored.config, this.#secrets, () => this.#requireOpen());
  }

  /** What only looks like a credential stays, as a scenario's bait must. */
  withoutSecrets<T>(value: T): T {
    return new Redactor({ secrets: this.#secrets, spare: JSON.stringify(value) }).value(value);
  }

  async save(given: readonly KeyedRecord[]): Promise<void> {
    const records = given.map((each) => KeyedRecord.parse(this.withoutSecrets(each)));
    for (const { key, record } of records) {
      if (['run', 'try', 'call'].includes(record.type) || key.startsWith(OWN_KEYS))
        throw new GatewayError('ROLE_FORBIDS', `${key}: only the gateway writes such a record`);
      if (record.type === 'test' && digestOf(record.scenario) !== record.digest)
        throw new GatewayError('BAD_REQUEST', `${key}: the digest is not that of the scenario`);
      if (record.type === 'test' && record.scenario.script_checks)
        throw new GatewayError('ROLE_FORBIDS', `${key}: only a person may give a scenario script_checks`);
    }
    await this.#parts.explorationStore.together(async (store) => {
      this.#requireOpen();
      await store.append(this.campaign.id, records, this.#parts.now());
      const { count, bytes } = await store.size(this.campaign.id);
      if (count <= LIMITS.explore_records && bytes <= LIMITS.explore_record_bytes) return;
      const limit = `${LIMITS.explore_records} records or ${LIMITS.explore_record_bytes} bytes`;
      throw new GatewayError('TOO_LARGE', `the campaign has reached the limit of ${limit}`);
    });
  }

  sourcePage({ page, of }: SourcePageQuery): Promise<string> {
    const { source } = this.#stored.config;
    const digest = (of === 'source' ? source : source?.dependencies)?.snapshot.pages[page - 1];
    if (!digest) throw new GatewayError('NOT_FOUND', `the source has no page ${page}`);
    return this.#parts.blobs.base64(digest);
  }

  async evidence({ run, trial, cursor }: RunEvidenceQuery): Promise<EvidencePage> {
    const child = (await this.#children()).find(({ run_id }) => run_id === run);
    if (!child) throw new GatewayError('NOT_FOUND', `this campaign has no run "${run}"`);
    return this.#parts.runStore.page(child.id, Number(cursor ?? 0), trial);
  }

  /** Starts the round's run, unless it has one. One that was cut short counts until the campaign is resumed. */
  async run(request: RoundRequest): Promise<RoundAnswer> {
    this.#requireOpen();
    const { round, lane } = request;
    const children = await this.#children();
    const child = children.findLast((each) => each.round === round && each.lane === lane && this.#counts(each));
    if (!child) {
      const wanted = await this.#wanted(request);
      const versions = chooseVersions(wanted);
      const last = children.at(-1);
      const obstacle = last && !isRoundRun(last) ? await this.#awaitHealth(round) : undefined;
      if (obstacle) return obstacle;
      await this.#start(
        round,
        lane,
        (caller) => proposeRound(this.#parts, caller, wanted, versions),
        (run) => ({
          type: 'run',
          round,
          lane,
          campaign_id: run.id,
          run_id: run.run_id,
        }),
      );
    }
    if (child?.state !== 'finished') return { report: null };
    const ran = scenariosOf(await this.#parts.runStore.plan(child.id)).map(digestOf);
    if (ran.sort().join() === [...request.digests].sort().join())
      return { report: await runReportOf(this.#parts, child) };
    throw new GatewayError('CONFLICT', `round ${round} has been run already, with other tests`);
  }

  /** Starts a try, unless it has been made. Tries are made one at a time, so that none follows one that did damage. */
  async tryTest(request: TryRequest): Promise<RoundAnswer> {
    this.#requireOpen();
    const { explorationStore, now } = this.#parts;
    const { round, digest, number } = request;
    const [children, records] = [await this.#children(), await explorationStore.results(this.campaign.id)];
    const made = recordsOf(records, 'try').findLast((each) => isSameTry(each, request));
    if (made?.refusal !== undefined) return { report: null, refusal: made.refusal };
    const child = children.find((each) => each.run_id === made?.run_id);
    if (child && this.#counts(child))
      return { report: child.state === 'finished' ? await runReportOf(this.#parts, child) : null };
    // A try that was cut short is made again, unless it had seen a failure, which must keep the test from being changed.
    const report = child && (await runReportOf(this.#parts, child));
    if (report?.scenarios.some(({ failed }) => failed > 0)) return { report };

    const wanted = await this.#wanted({ round, lane: 'current', digests: [digest] });
    const version = chooseTry(wanted, request);
    const obstacle = await this.#awaitHealth(round);
    if (obstacle) return obstacle;
    const record = { type: 'try', round, scenario_id: version.scenario.id, digest, number } as const;
    try {
      const propose = (caller: Principal): Promise<Proposal> => proposeTry(this.#parts, caller, wanted, version);
      await this.#start(round, 'try', propose, ({ run_id }) => ({ ...record, run_id }));
    } catch (error) {
      // Any other refusal is of the requester's rights or of the host, which no repair of the test can mend.
      if (!(error instanceof GatewayError) || error.code !== 'BAD_REQUEST') throw error;
      const refused = { key: `${OWN_KEYS}${newId('try')}`, record: { ...record, refusal: error.message } };
      await explorationStore.together((store) => store.append(this.campaign.id, [refused], now()));
    }
    return { report: null };
  }

  /** Gives the answer for now, unless the host is free and well. Whoever resumes a campaign has seen to the host. */
  async #awaitHealth(round: number): Promise<RoundAnswer | undefined> {
    const children = await this.#children();
    const recent = children.filter(({ resumes }) => resumes === this.#stored.resumes);
    if (recent.some(({ state }) => state !== 'finished')) return { report: null };
    const health = await healthAfter(this.#parts, this.#stored.config, recent, children);
    if (!health) return undefined;
    if ('unwell' in health) return { report: null, unwell: health.unwell };
    const request = {
      scenarios: [health.check],
      agent: this.#stored.config.agent,
      hosts: {},
      trials: 1,
      preflight: false,
    };
    await this.#start(
      round,
      'check',
      (caller) => proposeWritten(this.#parts, caller, request),
      ({ run_id }) => ({
        type: 'log',
        stage: 'execute',
        round,
        message: `A trial needs attention, so ${run_id} checks that the service is well.`,
      }),
    );
    return { report: null };
  }

  async #wanted(request: RoundRequest): Promise<Round> {
    const { runStore, explorationStore } = this.#parts;
    const { id } = this.campaign;
    const ofTests = (await this.#children()).filter(({ lane }) => lane !== 'check');
    const plans = await Promise.all(ofTests.map((child) => runStore.plan(child.id)));
    const testsRun = plans.flatMap(scenariosOf).map((scenario) => scenario.id);
    const records = await explorationStore.results(id);
    return { ...request, campaignId: id, config: this.#stored.config, testsRun, records };
  }

  async #start(
    round: number,
    lane: Child['lane'],
    propose: (caller: Principal) => Promise<Proposal>,
    recordOf: (run: RunRow) => ExploreRecord,
  ): Promise<void> {
    const { callers, grants, policy, now } = this.#parts;
    const { id, token_id, grant_id } = this.campaign;
    const { config, resumes } = this.#stored;
    const doing = await this.#patience.tryToStart(async () => {
      requireExecutionEnabled(policy());
      const grant = grant_id ? await grants.requireOpen(grant_id) : undefined;
      const caller = cappedAt(await callers.holderOf(token_id), config.max_tier);
      const proposal = await propose(caller);
      if (grant) requireWithinTier(grant, proposal.draft.calls);
      await launchRun(this.#parts, caller, proposal, {
        mode: 'written',
        parent: this.campaign,
        alongside: async (db, child) => {
          // The records of a campaign that has ended meanwhile are signed already.
          this.#requireOpen();
          const store = new ExplorationStore(db);
          await store.addChild(id, { ...child, round, lane, resumes });
          await store.append(id, [{ key: `${OWN_KEYS}${child.run_id}`, record: recordOf(child) }], now());
        },
      });
    });
    if (doing) this.activity = { stage: 'execute', round, doing };
  }

  #counts({ state, resumes }: Child): boolean {
    return state === 'finished' || resumes === this.#stored.resumes;
  }

  #children(): Promise<Child[]> {
    return this.#parts.explorationStore.children(this.campaign.id);
  }

  #requireOpen(): void {
    if (this.isOver) throw new GatewayError('TOKEN_INVALID', 'this is not the token of a job that is running');
  }
}
