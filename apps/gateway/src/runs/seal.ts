import { carriedTrials, isDue, judgeTrial, type PlannedTrial, trialsOf } from '@myrmex/evidence';
import type { EvidenceRecord, TrialResult } from '@myrmex/protocol';
import type { Counters } from '../base/counters.ts';
import type { Tracer } from '../base/tracer.ts';
import { errorOf, type RunRow } from '../store/campaigns.ts';
import { GrantStore } from '../store/grants.ts';
import type { Journal } from '../store/journal.ts';
import type { RunStore } from '../store/runs.ts';
import { stateAfter } from './campaign-queue.ts';
import { endCampaignSpan, endTrialSpan } from './campaign-spans.ts';
import { withJudge } from './judge-thread.ts';

interface Ending {
  end_ms?: number;
  cut_short: string | undefined;
}

interface SealParts {
  runStore: RunStore;
  journal: Journal;
  counters: Counters;
  tracer: Tracer | undefined;
  now: () => Date;
}

type Ended = Extract<EvidenceRecord, { type: 'trial_ended' }>;

/** A verdict, and what it rests on. */
interface Judged {
  result: TrialResult;
  recordCount: number;
  ending: Ending;
}

/** Each trial of a hunt has a scenario of its own, so they would crowd all others out of the metrics. */
export function isCounted({ mode }: RunRow): boolean {
  return mode !== 'hunt_run';
}

/** Runs a trial's script checks. Call this outside a transaction, which would keep everyone else from the store meanwhile. */
export async function judgeAhead(
  store: RunStore,
  campaignId: string,
  planned: PlannedTrial,
  ending: Ending,
): Promise<Judged> {
  const records = await store.recordsOf(campaignId, planned.id);
  const result = await withJudge(async (judge) => judge(planned, [...records, endedRecord(planned, records, ending)]));
  return { result, recordCount: records.length, ending };
}

export async function concludeTrial(
  store: RunStore,
  campaignId: string,
  planned: PlannedTrial,
  ending: Ending,
  ahead?: Judged,
): Promise<TrialResult> {
  const records = await store.recordsOf(campaignId, planned.id);
  const ended = endedRecord(planned, records, ending);
  // The verdict must be that of the records which are sealed with it.
  const isSame = ahead?.recordCount === records.length && ahead.ending.cut_short === ending.cut_short;
  const result = isSame ? ahead.result : judgeTrial(planned, [...records, ended]);
  await store.append(campaignId, { ...ended, verdict: result.verdict });
  await store.keepResult(campaignId, result);
  return result;
}

function endedRecord({ id }: PlannedTrial, records: readonly EvidenceRecord[], ending: Ending): Ended {
  const end_ms =
    ending.end_ms ?? records.reduce((last, record) => Math.max(last, 'end_ms' in record ? record.end_ms : 0), 0);
  const steps = records.filter(({ type }) => type === 'step').length;
  return { type: 'trial_ended', trial_id: id, end_ms, cut_short: ending.cut_short, steps };
}

/**
 * Ends a run that is `stopping`, from the store alone, so that it works after a crash too. Every trial that
 * was due gets a verdict, and the gateway signs the digest of all the evidence.
 */
export async function sealRun(
  { runStore, journal, counters, tracer, now }: SealParts,
  campaignId: string,
): Promise<void> {
  const ahead = await judgeCutOff(runStore, campaignId);
  const concluded = new Map<PlannedTrial, TrialResult>();
  const sealed = await runStore.together(async (store, db) => {
    const campaign = await store.find(campaignId);
    if (campaign?.state !== 'stopping') return undefined;
    const { id, run_id, grant_id } = campaign;
    const error = errorOf(campaign);
    const [plan, results] = [await store.plan(id), await store.results(id)];
    const judged = new Set(results.map(({ trial_id }) => trial_id));
    for (const planned of trialsOf(plan)) {
      if (judged.has(planned.id) || isDue(plan, planned.id, results) !== 'due') continue;
      const result = await concludeTrial(store, id, planned, endingOf(campaign), ahead.get(planned.id));
      results.push(result);
      concluded.set(planned, result);
    }

    const state = stateAfter(error, { hadBegun: judged.size > carriedTrials(plan).size });
    const seal = await journal.before('run.sealed', { campaign_id: id, run_id, state, ...(await store.digest(id)) });
    await store.append(id, { type: 'run_sealed', line: seal });
    await store.move(id, ['stopping'], { state, seal, ended_at: now().toISOString() });
    await store.unlock(id);
    if (grant_id) await new GrantStore(db).closeAfterRun(grant_id);
    return { run: { ...campaign, state }, plan, results };
  });
  // Only now, because a commit that fails is tried again.
  if (!sealed) return;
  const { run, plan, results } = sealed;
  if (isCounted(run)) for (const [planned, result] of concluded) counters.trials.count(planned, result);
  if (!tracer) return;
  for (const [planned, result] of concluded) endTrialSpan(tracer, run, planned, result, { wasLeftOpen: true });
  const preflights = new Set(plan.trials.filter(({ preflight }) => preflight).map(({ id }) => id));
  endCampaignSpan(
    tracer,
    run,
    results.filter(({ trial_id }) => !preflights.has(trial_id)),
  );
}

function endingOf(campaign: RunRow): Ending {
  return { cut_short: errorOf(campaign)?.message ?? 'it was never run' };
}

/** Judges ahead each trial with script checks that has begun and has no verdict, as after a crash. */
async function judgeCutOff(store: RunStore, campaignId: string): Promise<Map<string, Judged>> {
  const ahead = new Map<string, Judged>();
  const campaign = await store.find(campaignId);
  if (campaign?.state !== 'stopping') return ahead;
  const judged = new Set((await store.results(campaignId)).map(({ trial_id }) => trial_id));
  for (const planned of trialsOf(await store.plan(campaignId))) {
    if (judged.has(planned.id) || !planned.scenario.script_checks?.length) continue;
    if ((await store.recordsOf(campaignId, planned.id)).length === 0) continue;
    ahead.set(planned.id, await judgeAhead(store, campaignId, planned, endingOf(campaign)));
  }
  return ahead;
}
