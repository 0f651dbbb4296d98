import type { Principal } from '@myrmex/protocol';
import type { Callers } from '../../access/callers.ts';
import { GatewayError, isOutage } from '../../base/errors.ts';
import { recordRefusal } from '../../gate/checks/refusal.ts';
import type { AgentStore } from '../../store/agents.ts';
import { agentsOfCampaign, type CampaignRow } from '../../store/campaigns.ts';
import type { TrialWatch } from '../alerts/trial-watch.ts';
import type { BaselineStore } from '../benchmarks/store.ts';
import { followRun, judgeCampaign, startCampaign, stopCampaign } from './campaign-runner.ts';
import { followHunt, type HuntRunnerParts, judgeHunt, startHunt } from './hunt-runner.ts';
import { endingOfError } from './judge-run.ts';
import { judgeAsk, type PromptRunnerParts, runPrompt } from './prompt-runner.ts';
import type { Worker } from './scheduler.ts';
import type { TaskRunRow } from './store.ts';
import { handleOf, hostsOf, type Task } from './task.ts';
import type { RunEnding } from './task-status.ts';

/** An agent waits at most 20 s between its attempts to connect. */
const RECONNECT_MS = 30_000;
const CUT_OFF = 'the gateway stopped during the run';

interface Parts extends HuntRunnerParts, PromptRunnerParts {
  callers: Callers;
  agents: AgentStore;
  baselines: BaselineStore;
  trialWatch: TrialWatch;
}

/** Runs a task with the rights that its token has at that moment, and says what came of it. */
export class TaskWorker implements Worker {
  readonly #parts: Parts;
  /** The ids of the tasks whose runs only wait for their campaigns. */
  readonly #following = new Set<string>();
  #startedAt = '';
  #startedMs = 0;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.awaitHosts();
  }

  /** Gives the hosts time to connect from now on, as those of a gateway that was lost need. */
  awaitHosts(): void {
    this.#startedAt = this.#parts.now().toISOString();
    this.#startedMs = this.#parts.monotonicMs();
  }

  isFollowing(taskId: string): boolean {
    return this.#following.has(taskId);
  }

  async isReadyFor({ work }: Task): Promise<boolean> {
    const { agents, fleet, monotonicMs } = this.#parts;
    if (monotonicMs() - this.#startedMs >= RECONNECT_MS) return true;
    for (const id of await hostsOf(this.#parts, work)) {
      const lastSeen = fleet.get(id) ? undefined : (await agents.find(id))?.last_seen;
      if (lastSeen && lastSeen < this.#startedAt) return false;
    }
    return true;
  }

  async perform(task: Task, run: TaskRunRow, stopping: AbortSignal): Promise<RunEnding> {
    const { tracer } = this.#parts;
    if (!tracer) return this.#perform(task, run, stopping);
    const span = run.asked_by ? tracer.openWork() : tracer.open(undefined);
    const performed = tracer.under(span, () => this.#perform(task, run, stopping));
    const outcome = await performed.then(
      (ending) => ending.outcome,
      () => 'interrupted',
    );
    tracer.end(span, 'myrmex.scheduled_run', { schedule_id: task.id, schedule: task.name, outcome });
    return performed;
  }

  async #perform(task: Task, run: TaskRunRow, stopping: AbortSignal): Promise<RunEnding> {
    const { callers, journal } = this.#parts;
    let caller: Principal | undefined;
    try {
      caller = await callers.holderOf(task.runsAs.tokenId);
      return await this.#performAs(caller, task, run, stopping);
    } catch (error) {
      if (!(error instanceof GatewayError) || isOutage(error)) throw error;
      await recordRefusal(journal, 'schedule.denied', caller, error, { schedule_id: task.id, schedule: task.name });
      const ending = endingOfError(error.info, grantAdviceFor(task));
      if (ending.outcome !== 'unreachable') return ending;
      return this.#excused(ending, await hostsOf(this.#parts, task.work), run);
    }
  }

  async resume(task: Task, run: TaskRunRow, stopping: AbortSignal): Promise<RunEnding> {
    const { campaignStore, callers } = this.#parts;
    const campaign = run.campaign_id === null ? undefined : await campaignStore.find(run.campaign_id);
    if (campaign?.ended_at !== null) return this.conclude(task, run);
    return this.#follow(campaign, () => callers.holderOf(task.runsAs.tokenId), task, run, stopping);
  }

  async conclude(task: Task | undefined, run: TaskRunRow): Promise<RunEnding> {
    const { campaignStore, callers } = this.#parts;
    if (run.campaign_id !== null) await stopCampaign(this.#parts, run.campaign_id, CUT_OFF);
    const campaign = run.campaign_id !== null && (await campaignStore.find(run.campaign_id));
    if (!campaign || campaign.mode === 'explore') return { outcome: 'interrupted', reason: CUT_OFF };
    const grantAdvice = task ? grantAdviceFor(task) : 'Its task was removed.';
    if (campaign.mode === 'hunt') return judgeHunt(this.#parts, campaign, grantAdvice);
    const ending = await judgeCampaign(
      this.#parts,
      campaign,
      () => callers.holderOf(task?.runsAs.tokenId ?? campaign.token_id),
      grantAdvice,
    );
    // Whether one of our trials was at work at the time was known only to the process that is gone.
    const isInDoubt = campaign.mode === 'probe' && ending.outcome !== 'good' && !ending.hasLeftDamage;
    return isInDoubt ? { outcome: 'interrupted', reason: CUT_OFF } : ending;
  }

  async cancel(run: TaskRunRow, why: string): Promise<void> {
    if (run.campaign_id !== null) await stopCampaign(this.#parts, run.campaign_id, why);
    if (run.ask_id !== null) await this.#parts.asks.cancel(run.ask_id, why);
  }

  async #performAs(caller: Principal, task: Task, run: TaskRunRow, stopping: AbortSignal): Promise<RunEnding> {
    const { work } = task;
    if (work.kind === 'prompt') {
      const ask = await runPrompt(this.#parts, caller, work, run, stopping);
      return this.#excused(judgeAsk(ask, grantAdviceFor(task)), work.agents, run);
    }
    stopping.throwIfAborted();
    const campaign = await (work.kind === 'hunt'
      ? startHunt(this.#parts, caller, task, work.request, run)
      : startCampaign(this.#parts, caller, task, work, run, stopping));
    return this.#follow(campaign, async () => caller, task, run, stopping);
  }

  async #follow(
    { id, mode }: CampaignRow,
    compareAs: () => Promise<Principal>,
    task: Task,
    run: TaskRunRow,
    stopping: AbortSignal,
  ): Promise<RunEnding> {
    const waitFor = <T>(ended: Promise<T>): Promise<T> => {
      this.#following.add(task.id);
      return ended.finally(() => this.#following.delete(task.id));
    };
    if (mode === 'hunt')
      return judgeHunt(this.#parts, await waitFor(followHunt(this.#parts, id, stopping)), grantAdviceFor(task));
    const campaign = await waitFor(followRun(this.#parts, id, stopping));
    const ending = await judgeCampaign(this.#parts, campaign, compareAs, grantAdviceFor(task));
    // Any other run had its hosts to itself.
    return campaign.mode === 'probe' ? this.#excused(ending, agentsOfCampaign(campaign), run, campaign.id) : ending;
  }

  #excused(ending: RunEnding, hosts: readonly string[], run: TaskRunRow, exceptCampaign?: string): RunEnding {
    if (!['bad', 'unreachable', 'invalid'].includes(ending.outcome) || ending.hasLeftDamage) return ending;
    const during = { since: new Date(run.started_at), exceptCampaign };
    const host = hosts.find((id) => this.#parts.trialWatch.isAtWork(id, during));
    if (host === undefined) return ending;
    return { ...ending, outcome: 'own_trial', reason: `one of our trials was at work on ${host}: ${ending.reason}` };
  }
}

function grantAdviceFor(task: Task): string {
  const who = task.source === 'added' ? `An approver other than ${task.runsAs.name}` : 'An approver';
  const first = task.work.kind === 'prompt' ? 'What the model may run must be listed in "grantable". ' : '';
  return `${first}${who} can run: myrmex approval grant --schedule ${handleOf(task)} --ttl 30d`;
}
