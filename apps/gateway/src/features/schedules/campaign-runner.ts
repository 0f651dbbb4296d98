import { setTimeout as sleep } from 'node:timers/promises';
import { type Comparison, errorInfo, type Principal, tierExceeds } from '@myrmex/protocol';
import { stepsOf } from '@myrmex/scenario';
import { GatewayError } from '../../base/errors.ts';
import type { Fleet } from '../../hosts/fleet.ts';
import { type Alongside, type LaunchParts, launchRun } from '../../runs/launch.ts';
import type { Proposal } from '../../runs/planner.ts';
import { interruption } from '../../runs/runs.ts';
import { agentsOfCampaign, type CampaignRow, type CampaignStore, errorOf, type RunRow } from '../../store/campaigns.ts';
import type { Benchmarks } from '../benchmarks/benchmarks.ts';
import type { Campaigns } from '../campaigns/campaigns.ts';
import { judgeRun } from './judge-run.ts';
import { ScheduleStore, type TaskRunRow } from './store.ts';
import type { CampaignWork, Task } from './task.ts';
import type { RunEnding } from './task-status.ts';

/** How long a run may wait for an orchestrator, or for its hosts to be free, without beginning a trial. */
export const PATIENCE_MS = 300_000;
const [FIRST_LOOK_MS, LAST_LOOK_MS] = [20, 1000];

export interface CampaignRunnerParts extends LaunchParts {
  fleet: Fleet;
  membership: { isDraining: boolean };
  campaignStore: CampaignStore;
  campaigns: Campaigns;
  benchmarks: Benchmarks;
  monotonicMs: () => number;
}

/** Throws unless this caller could run all of it. */
export async function proposeWork(campaigns: Campaigns, caller: Principal, work: CampaignWork): Promise<Proposal> {
  const proposal = await campaigns.propose(caller, work.request);
  const [refusal] = proposal.draft.refusals;
  if (refusal) throw new GatewayError('ARGS_NOT_ALLOWED', refusal);
  return proposal;
}

/** It is an ordinary one, but for this: it never asks anyone for approval. */
export async function startCampaign(
  parts: CampaignRunnerParts,
  caller: Principal,
  task: Task,
  work: CampaignWork,
  run: TaskRunRow,
  stopping: AbortSignal,
): Promise<RunRow> {
  const proposal = await proposeWork(parts.campaigns, caller, work);
  stopping.throwIfAborted();
  return launchRun(parts, caller, proposal, {
    mode: work.request.mode ?? (isProbe(proposal) ? 'probe' : 'written'),
    schedule: task,
    alongside: linkedTo(task, run),
  });
}

export function followRun(parts: CampaignRunnerParts, id: string, stopping: AbortSignal): Promise<RunRow> {
  const idleness = (): string | undefined => {
    const live = parts.runs.of(id);
    return live?.hasTrial ? undefined : (live?.activity?.doing ?? 'waiting for an orchestrator');
  };
  return follow(parts, parts.runStore, id, idleness, stopping);
}

/** Stores with a campaign that it is this run of the task. */
export function linkedTo(task: Task, run: TaskRunRow): Alongside {
  return async (db, campaign) => {
    const store = new ScheduleStore(db);
    if ((await store.find(task.id))?.removed_at !== null)
      throw new GatewayError('CAMPAIGN_STOPPED', 'its task was removed');
    await store.changeRun(run, { campaign_id: campaign.id });
  };
}

/** Ends the campaign if it is still open. */
export async function stopCampaign(parts: CampaignRunnerParts, campaignId: string, why: string): Promise<void> {
  const campaign = await parts.campaignStore.find(campaignId);
  if (campaign) await parts.campaigns.end(campaign, errorInfo('CAMPAIGN_STOPPED', `the run was stopped: ${why}`));
}

export async function judgeCampaign(
  parts: CampaignRunnerParts,
  campaign: RunRow,
  compareAs: () => Promise<Principal>,
  grantAdvice: string,
): Promise<RunEnding> {
  const { runStore, fleet, benchmarks } = parts;
  const { preflights, regression } = await runStore.summary(campaign.id);
  const trials = (await runStore.results(campaign.id)).filter(({ trial_id }) => !preflights.includes(trial_id));
  const error = errorOf(campaign);
  const compare = async (baseline_run_id: string): Promise<Comparison> =>
    benchmarks.compare(await compareAs(), { baseline_run_id, current_run_id: campaign.run_id, vary: [] });
  const comparison = regression && !error ? await compare(regression.baseline_run_id) : undefined;
  const isHostAbsent = agentsOfCampaign(campaign).some((id) => !fleet.get(id));
  return judgeRun({ error, trials, isBenchmark: regression !== null, comparison, isHostAbsent }, grantAdvice);
}

/** Gives the campaign once it has ended. `idleness` says what it waits for, while it is not at work. */
export async function follow<Row extends CampaignRow>(
  { campaigns, membership, monotonicMs }: CampaignRunnerParts,
  store: CampaignStore<Row>,
  id: string,
  idleness: () => string | undefined,
  stopping: AbortSignal,
): Promise<Row> {
  const startMs = monotonicMs();
  for (let busyMs = startMs; ; ) {
    const waitMs = Math.min(LAST_LOOK_MS, Math.max(FIRST_LOOK_MS, (monotonicMs() - startMs) / 10));
    await sleep(waitMs, undefined, { signal: stopping });
    const campaign = await store.find(id);
    if (!campaign) throw new Error(`the campaign ${id} is gone`);
    if (campaign.ended_at !== null) return campaign;
    const doing = idleness();
    if (doing === undefined || membership.isDraining) busyMs = monotonicMs();
    if (monotonicMs() - busyMs < PATIENCE_MS) continue;
    await campaigns.end(campaign, interruption(`it was ${doing} for ${PATIENCE_MS / 60_000} minutes`));
  }
}

/** A probe only looks, so it can run beside a trial without spoiling it. */
function isProbe({ draft, plan }: Proposal): boolean {
  const onlyLooks = plan.scenarios.every(
    ({ scenario }) =>
      scenario.kind === 'service' &&
      scenario.lock === undefined &&
      stepsOf(scenario).every(({ stage }) => stage === 'steady' || stage === 'probes'),
  );
  return onlyLooks && draft.calls.every(({ tier }) => !tierExceeds(tier, 'write'));
}
