import { HUNT_ENDINGS, type HuntRequest, type Principal } from '@myrmex/protocol';
import { agentsOfCampaign, errorOf, type HuntRow } from '../../store/campaigns.ts';
import { doubtfulTrials } from '../hunts/aftermath.ts';
import type { Hunts } from '../hunts/hunts.ts';
import type { HuntQueue } from '../hunts/queue.ts';
import type { HuntStore } from '../hunts/store.ts';
import { type CampaignRunnerParts, follow, linkedTo } from './campaign-runner.ts';
import { damageIn, endingOfError, withDamage } from './judge-run.ts';
import type { TaskRunRow } from './store.ts';
import type { Task } from './task.ts';
import type { RunEnding } from './task-status.ts';

export interface HuntRunnerParts extends CampaignRunnerParts {
  hunts: Hunts;
  huntStore: HuntStore;
  huntQueue: HuntQueue;
}

/** It never asks anyone for approval. */
export function startHunt(
  { hunts }: HuntRunnerParts,
  caller: Principal,
  task: Task,
  request: HuntRequest,
  run: TaskRunRow,
): Promise<HuntRow> {
  return hunts.start(caller, request, { schedule: { id: task.id, name: task.name }, alongside: linkedTo(task, run) });
}

export function followHunt(parts: HuntRunnerParts, id: string, stopping: AbortSignal): Promise<HuntRow> {
  const { huntStore, huntQueue } = parts;
  // Once it has been claimed, its budget bounds every wait.
  const idleness = (): string | undefined => (huntQueue.openHunt(id) ? undefined : 'waiting for an orchestrator');
  return follow(parts, huntStore, id, idleness, stopping);
}

/** Findings make the task bad, however the hunt ended. */
export async function judgeHunt(parts: HuntRunnerParts, hunt: HuntRow, grantAdvice: string): Promise<RunEnding> {
  const { hunts, huntStore, runStore, fleet } = parts;
  const [{ conclusion, summary, ending, needs_attention }, error] = [await hunts.reportOf(hunt.id), errorOf(hunt)];
  const trials = await doubtfulTrials(runStore, await huntStore.attempts(hunt.id));

  function outcome(): RunEnding {
    if (conclusion === 'findings') return { outcome: 'bad', reason: summary };
    const broken =
      ending === 'control_failed' && trials.findLast(({ verdict, unsteady }) => verdict === 'failed' || unsteady);
    if (broken) return { outcome: 'bad', reason: `without any fault: ${broken.reasons.join('; ')}` };
    if (error) return endingOfError(error, grantAdvice);
    if (conclusion === 'none') return { outcome: 'good', reason: null };
    const isHostAbsent = agentsOfCampaign(hunt).some((id) => !fleet.get(id));
    return { outcome: isHostAbsent ? 'unreachable' : 'invalid', reason: summary };
  }
  const unrecovered = ending === 'not_recovered' ? HUNT_ENDINGS[ending] : undefined;
  return withDamage(outcome(), unrecovered ?? damageIn(trials, error) ?? needs_attention[0]);
}
