import { type Campaign, countTrials, sumCounts } from '@myrmex/protocol';
import { spanOf, traceIdOf } from '../../base/tracer.ts';
import type { Runs } from '../../runs/runs.ts';
import {
  agentsOfCampaign,
  type CampaignRow,
  type ExplorationRow,
  errorOf,
  type HuntRow,
  type RunRow,
} from '../../store/campaigns.ts';
import { type GrantStore, shownOf } from '../../store/grants.ts';
import { type RunStore, titleOf } from '../../store/runs.ts';
import type { BaselineStore } from '../benchmarks/store.ts';
import type { ExploreQueue } from '../explore/queue.ts';
import type { ExplorationStore } from '../explore/store.ts';
import type { HuntQueue } from '../hunts/queue.ts';
import type { HuntStore } from '../hunts/store.ts';

export interface DescribeParts {
  runStore: RunStore;
  explorationStore: ExplorationStore;
  baselines: BaselineStore;
  grantStore: GrantStore;
  runs: Runs;
  exploreQueue: ExploreQueue;
  huntStore: HuntStore;
  huntQueue: HuntQueue;
}

type JobKeys =
  (keyof Campaign & keyof ExplorationRow) | 'approval_id' | 'approval_note' | 'agents' | 'error' | 'trace_id';

export function describeCampaign(parts: DescribeParts, campaign: CampaignRow): Promise<Campaign> {
  if (campaign.mode === 'hunt') return describeHunt(parts, campaign);
  return campaign.mode === 'explore' ? describeExploration(parts, campaign) : describeRun(parts, campaign);
}

async function describeRun(parts: DescribeParts, run: RunRow): Promise<Campaign> {
  const { runStore, baselines, runs } = parts;
  const { preflights, ...summary } = await runStore.summary(run.id);
  const verdicts = (await runStore.verdicts(run.id)).filter((trial) => !preflights.includes(trial.trial_id));
  const live = runs.of(run.id);
  const planned = Math.max(run.planned_trials + (live?.extrasBegun ?? 0), verdicts.length);
  return {
    ...(await describeJob(parts, run)),
    ...summary,
    // Earlier releases stored no title. A damaged plan must not keep the list from being shown.
    title: summary.title ?? (await runStore.plan(run.id).then(titleOf, () => undefined)),
    run_id: run.run_id,
    is_baseline: (await baselines.find(run.id)) !== undefined,
    trials: { planned, ...countTrials(verdicts) },
    activity: live?.activity ?? null,
    reasons: live?.reasons,
  };
}

/** An exploration shows the trials of all its runs and tries, and what the open one does or waits for. */
async function describeExploration(parts: DescribeParts, exploration: ExplorationRow): Promise<Campaign> {
  const { id } = exploration;
  const { preflights: _none, ...summary } = await parts.explorationStore.summary(id);
  const children = await parts.explorationStore.children(id);
  const runs = await Promise.all(
    children.filter(({ lane }) => lane !== 'check').map((each) => describeRun(parts, each)),
  );
  const planned = runs.reduce((total, { trials }) => total + trials.planned, 0);
  const toFreeze = children.findLast(({ lane, state }) => lane === 'current' && state === 'finished');
  const held = children.find(({ state }) => state === 'pending_approval');
  const doing = `its run waits for a second person, who can run: myrmex approval approve ${held?.grant_id}`;
  return {
    ...(await describeJob(parts, exploration)),
    ...summary,
    run_id: id,
    is_baseline: toFreeze !== undefined && (await parts.baselines.find(toFreeze.id)) !== undefined,
    trials: { planned, ...sumCounts(runs.map(({ trials }) => trials)) },
    reasons: runs.find(({ reasons }) => reasons)?.reasons,
    activity: runs.find(({ activity }) => activity)?.activity ?? null,
    stage: held ? { stage: 'execute', round: held.round, doing } : parts.exploreQueue.of(id)?.activity,
    ...(held && { approval_id: held.grant_id }),
  };
}

/** A hunt shows the trials that it has asked for so far, and what its open run does. */
async function describeHunt(parts: DescribeParts, hunt: HuntRow): Promise<Campaign> {
  const { huntStore, runs } = parts;
  const { preflights: _none, ...summary } = await huntStore.summary(hunt.id);
  const verdicts = await huntStore.verdicts(hunt.id);
  const last = await huntStore.lastBatch(hunt.id);
  return {
    ...(await describeJob(parts, hunt)),
    ...summary,
    run_id: hunt.id,
    is_baseline: false,
    trials: { planned: last ? last.first + last.tries.length - 1 : 0, ...countTrials(verdicts) },
    activity: (last && runs.of(last.id)?.activity) ?? null,
  };
}

async function describeJob({ grantStore }: DescribeParts, campaign: CampaignRow): Promise<Pick<Campaign, JobKeys>> {
  const { id, mode, state, requester, grant_id, created_at, ended_at } = campaign;
  const awaited = grant_id && state === 'pending_approval' ? await grantStore.find('id', grant_id) : undefined;
  const approval = { approval_id: grant_id, approval_note: awaited && shownOf(awaited).note };
  const about = { id, mode, state, requester, created_at, ended_at, trace_id: traceIdOf(spanOf(campaign)) };
  return { ...about, ...approval, agents: agentsOfCampaign(campaign), error: errorOf(campaign) };
}
