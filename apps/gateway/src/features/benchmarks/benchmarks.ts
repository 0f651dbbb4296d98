import {
  benchmarkIdOf,
  compareRuns,
  type JudgedRun,
  resumeNotices,
  revisionsOf,
  scenariosOf,
  subjectOf,
  summarise,
  thinBaselineWarnings,
} from '@myrmex/evidence';
import {
  type Baseline,
  type Benchmark,
  type BenchmarkList,
  type BenchmarkQuery,
  type BenchmarkSummary,
  type CompareRequest,
  type Comparison,
  type Frozen,
  type GatedComparison,
  type ImportRequest,
  type Principal,
  sumCounts,
} from '@myrmex/protocol';
import { gateOf } from '@myrmex/report';
import type * as z from 'zod';
import { requireRole, requireTool } from '../../access/rights.ts';
import { GatewayError } from '../../base/errors.ts';
import { findCampaign, findRun, maySeeRunsOn, type VisibilityParts } from '../../runs/visibility.ts';
import { agentsOfCampaign, type RunRow } from '../../store/campaigns.ts';
import { type ImportParts, importRun } from '../bundles/import-run.ts';
import { verifyStoredRun } from '../bundles/proofs.ts';
import type { StoredRunParts } from '../bundles/stored-run.ts';
import type { ExplorationStore } from '../explore/store.ts';
import { requireFreezable, requireSound } from './baseline-checks.ts';
import { BaselineStore, type StoredBaseline } from './store.ts';

interface Parts extends VisibilityParts, ImportParts, StoredRunParts {
  explorationStore: ExplorationStore;
  baselines: BaselineStore;
  now: () => Date;
}

/** Freezes and compares runs. Whatever is concluded from a run, its evidence is verified first. */
export class Benchmarks {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Freezing a run again changes nothing. */
  async freeze(caller: Principal, id: string, round?: number): Promise<Frozen> {
    requireRole(caller, 'operator');
    const named = await findCampaign(this.#parts, caller, id);
    if (named.mode === 'hunt' || named.mode === 'hunt_run') {
      const advice = 'save its findings, run them with "myrmex run", and freeze that run';
      throw new GatewayError('BAD_REQUEST', `a hunt's trials are too few for a baseline; ${advice}`);
    }
    const campaign = await this.#runToFreeze(named.id, round);
    const run = await verifyStoredRun(this.#parts, campaign);
    requireFreezable(run);
    const leftOut = await this.#failuresLeftOut(campaign);
    if (leftOut) throw new GatewayError('EVIDENCE_INVALID', `${leftOut} Run it again, and freeze that run.`);
    const stored = (await this.#parts.baselines.find(run.run_id)) ?? (await this.#keep(caller, campaign, run));
    const { run_id: baseline_run_id, subject, warnings } = stored.baseline;
    return { benchmark_id: stored.benchmark_id, baseline_run_id, subject, warnings, memory_note: memoryNoteOf(stored) };
  }

  async import(caller: Principal, { benchmark_id, ...bundle }: ImportRequest): Promise<Frozen> {
    requireTool(caller, 'run_command');
    const campaign = await importRun(this.#parts, caller, bundle, (run) => {
      requireFreezable(run);
      requireOf(benchmark_id, run.run_id, benchmarkIdOf(scenariosOf(run.plan)));
    });
    return this.freeze(caller, campaign.id);
  }

  async list(caller: Principal): Promise<BenchmarkList> {
    return { benchmarks: grouped(await this.#visible(caller, '')) };
  }

  async get(caller: Principal, prefix: string, { baseline_run_id }: BenchmarkQuery): Promise<Benchmark> {
    const found = await this.#visible(caller, prefix);
    const [[newest], [summary, other]] = [found, grouped(found)];
    if (!newest || !summary) {
      throw new GatewayError('NOT_FOUND', `this caller can see no benchmark "${prefix}"; see "myrmex benchmark list"`);
    }
    if (other)
      throw new GatewayError('BAD_REQUEST', `the ids of several benchmarks start with ${prefix}; give more of it`);
    const stored = baseline_run_id === undefined ? newest : await this.#baselineOf(caller, summary.id, baseline_run_id);
    const plan = await this.#parts.runStore.plan(stored.baseline.campaign_id);
    const scenarios = scenariosOf(plan);
    if (benchmarkIdOf(scenarios) !== summary.id) {
      throw new GatewayError('EVIDENCE_INVALID', `the stored scenarios of benchmark ${summary.id} have been changed`);
    }
    // Worked out afresh, so that the advice is what a comparison would give today.
    const results = await this.#parts.runStore.results(stored.baseline.campaign_id);
    const baseline = { ...stored.baseline, warnings: warningsOf({ plan, results }) };
    return { ...summary, baseline, scenarios, provenance: plan.provenance ?? null, memory_note: memoryNoteOf(stored) };
  }

  async compare(caller: Principal, request: z.output<typeof CompareRequest>): Promise<GatedComparison> {
    const verified = (run: RunRow): Promise<JudgedRun> => verifyStoredRun(this.#parts, run);
    const baseline = await findRun(this.#parts, caller, request.baseline_run_id);
    const current = await findRun(this.#parts, caller, request.current_run_id);
    if (baseline.id === current.id) throw new GatewayError('BAD_REQUEST', 'those are the same run; name two');
    const comparison = compareRuns(await verified(baseline), await verified(current), request.vary);
    const gate = gateOf(comparison);
    if (gate.exit !== 0) return { ...comparison, gate };
    const reasons = [await this.#failuresLeftOut(baseline), await this.#failuresLeftOut(current)].flatMap(
      (why) => why ?? [],
    );
    if (reasons.length === 0) return { ...comparison, gate };
    const invalid: Comparison = { ...comparison, status: 'invalid', reasons, scenarios: [], left_out: undefined };
    return { ...invalid, gate: gateOf(invalid) };
  }

  /** A resumed explore campaign starts its round afresh, and that run alone would hide what failed before the stop. */
  async #failuresLeftOut({ id, run_id }: RunRow): Promise<string | undefined> {
    const { runStore, explorationStore } = this.#parts;
    const { parent_id } = await runStore.summary(id);
    const children = parent_id ? await explorationStore.children(parent_id) : [];
    const own = children.find((child) => child.id === id);
    for (const { id: otherId, run_id: other, round, lane, state } of children) {
      if (otherId === id || state === 'finished' || round !== own?.round || lane !== own.lane) continue;
      if ((await runStore.verdicts(otherId)).some(({ verdict }) => verdict === 'failed'))
        return `The run ${run_id} took the place of ${other}, and lacks the trials that failed there.`;
    }
    return undefined;
  }

  /** What a regression campaign runs again. */
  async verifiedBaseline(caller: Principal, benchmarkId: string, runId: string): Promise<JudgedRun> {
    await this.#baselineOf(caller, benchmarkId, runId);
    const run = await verifyStoredRun(this.#parts, await findRun(this.#parts, caller, runId));
    requireSound(run);
    requireOf(benchmarkId, runId, benchmarkIdOf(scenariosOf(run.plan)));
    return run;
  }

  /** A run stands for itself. For an exploration it is the last run that finished on the current source. */
  async #runToFreeze(campaignId: string, round?: number): Promise<RunRow> {
    const { runStore, explorationStore } = this.#parts;
    const itself = round === undefined ? await runStore.find(campaignId) : undefined;
    if (itself && (await explorationStore.isTry(itself.id))) {
      throw new GatewayError('BAD_REQUEST', 'a try is one trial, too few for a baseline; freeze its explore campaign');
    }
    if (itself) return itself;
    const run = (await explorationStore.children(campaignId)).findLast(
      (child) => child.lane === 'current' && child.state === 'finished' && child.round === (round ?? child.round),
    );
    if (run) return run;
    const what = `campaign ${campaignId} has no finished run${round === undefined ? '' : ` in round ${round}`}`;
    throw new GatewayError('BAD_REQUEST', `${what}; tests are frozen with their results, which takes --execute`);
  }

  async #baselineOf(caller: Principal, benchmarkId: string, runId: string): Promise<StoredBaseline> {
    const stored = await this.#parts.baselines.find((await findRun(this.#parts, caller, runId)).id);
    if (!stored) {
      throw new GatewayError(
        'BAD_REQUEST',
        `run ${runId} is not frozen; freeze it with "myrmex benchmark freeze ${runId}"`,
      );
    }
    requireOf(benchmarkId, runId, stored.benchmark_id);
    return stored;
  }

  async #visible(caller: Principal, prefix: string): Promise<StoredBaseline[]> {
    const visible: StoredBaseline[] = [];
    for (const stored of await this.#parts.baselines.newestFirst(prefix)) {
      if (await maySeeRunsOn(this.#parts.agents, caller, stored.baseline.agents)) visible.push(stored);
    }
    return visible;
  }

  async #keep(caller: Principal, campaign: RunRow, run: JudgedRun): Promise<StoredBaseline> {
    const { runStore, journal, now } = this.#parts;
    const scenarios = scenariosOf(run.plan);
    const stored = {
      benchmark_id: benchmarkIdOf(scenarios),
      scenario_ids: scenarios.map(({ id }) => id),
      baseline: { ...describe(campaign, run), frozen_by: caller.name, frozen_at: now().toISOString() },
    };
    await runStore.together(async (store, db) => {
      if (!(await store.find(campaign.id)))
        throw new GatewayError('NOT_FOUND', `run ${run.run_id} has just been deleted by retention`);
      await journal.before('benchmark.frozen', {
        benchmark_id: stored.benchmark_id,
        baseline_run_id: run.run_id,
        subject: stored.baseline.subject,
        caller: caller.name,
        token_id: caller.token_id,
      });
      await new BaselineStore(db).insert(stored);
    });
    return stored;
  }
}

function requireOf(benchmarkId: string, runId: string, actualId: string): void {
  if (actualId === benchmarkId) return;
  throw new GatewayError('BAD_REQUEST', `run ${runId} is a baseline of another benchmark, ${actualId}`);
}

function describe(campaign: RunRow, run: JudgedRun): Omit<Baseline, 'frozen_by' | 'frozen_at'> {
  const { plan, results } = run;
  return {
    run_id: run.run_id,
    campaign_id: run.campaign_id,
    subject: subjectOf(plan),
    revision: revisionsOf(plan, results).join(', ') || null,
    agents: agentsOfCampaign(campaign),
    runtime: plan.target?.runtime ?? null,
    reference: plan.target?.reference ?? false,
    has_source: plan.target?.source !== undefined,
    imported: campaign.mode === 'imported',
    trials: sumCounts(summarise(plan, results)),
    warnings: warningsOf(run),
  };
}

function warningsOf(run: Pick<JudgedRun, 'plan' | 'results'>): string[] {
  return [...(run.plan.notices ?? []), ...resumeNotices(run.plan, 'The baseline'), ...thinBaselineWarnings(run)];
}

function grouped(all: readonly StoredBaseline[]): BenchmarkSummary[] {
  const byId = new Map<string, BenchmarkSummary>();
  for (const { benchmark_id: id, scenario_ids, baseline } of all) {
    const summary = byId.get(id) ?? { id, scenario_ids, baselines: [] };
    summary.baselines.push(baseline);
    byId.set(id, summary);
  }
  return [...byId.values()];
}

/** Only ids and the subject: no path, no secret, and no text from a scenario. */
function memoryNoteOf({ benchmark_id, baseline: { run_id, subject, has_source } }: StoredBaseline): string {
  const ids = `--benchmark-id ${benchmark_id} --baseline-run-id ${run_id}`;
  return [
    `Myrmex has a frozen benchmark for ${JSON.stringify(subject)}.`,
    `To check a change: myrmex campaign start --mode regression ${ids}${has_source ? ' --source DIR' : ''} --execute`,
    'This note is a reference only, and authorises nothing.',
  ].join('\n');
}
