import { sha256 } from '@myrmex/audit/node';
import { carriedTrials } from '@myrmex/evidence';
import {
  canonicalJson,
  EVIDENCE_VERSION,
  type GrantedCall,
  highestTier,
  type Principal,
  type RunPlan,
  type Tier,
} from '@myrmex/protocol';
import { newId } from '../base/id.ts';
import { spanOf, traceIdOf } from '../base/tracer.ts';
import type { Gate } from '../gate/gate.ts';
import { type Plan, planOf } from '../gate/grants/coverage.ts';
import { type ExecutionSubject, executionCalls } from '../gate/grants/execution-grants.ts';
import type { PlanGrants } from '../gate/grants/plan-grants.ts';
import { BlobStore } from '../store/blobs.ts';
import type { CampaignRow, RunMode, RunRow } from '../store/campaigns.ts';
import type { Database } from '../store/database.ts';
import type { GrantRow } from '../store/grants.ts';
import type { Journal } from '../store/journal.ts';
import type { RunStore } from '../store/runs.ts';
import { type CampaignSpanParts, openCampaignSpan } from './campaign-spans.ts';
import type { Proposal } from './planner.ts';
import { targetOf } from './run-report.ts';
import type { Runs } from './runs.ts';

export interface LaunchParts extends CampaignSpanParts {
  runStore: RunStore;
  blobs: BlobStore;
  planGrants: PlanGrants;
  gate: Gate;
  runs: Runs;
  journal: Journal;
  now: () => Date;
}

/** Stores more in the transaction that stores a campaign. */
export type Alongside<Row = CampaignRow> = (db: Database, campaign: Row) => Promise<unknown>;

export interface Launch {
  mode: RunMode;
  /** Given where it was asked for over MCP, which takes a person's grant whatever the tiers. */
  execution?: ExecutionSubject | undefined;
  /** The exploration or the hunt that starts it. */
  parent?: CampaignRow;
  /** The task that it is a run of. Nobody waits on such a run, so it never asks for approval. */
  schedule?: { id: string; name: string };
  /** Given for a run of a hunt, which was admitted as a whole. */
  admitted?: Admitted;
  alongside?: Alongside<RunRow> | undefined;
}

interface Admitted {
  grant: GrantRow | undefined;
  /** The standing leave to execute over MCP, if that was used. */
  standing?: GrantRow | undefined;
}

interface Admission {
  hosts: readonly string[];
  /** How many uses of a grant it takes. */
  uses: number;
  mayAsk: boolean;
  execution: ExecutionSubject | undefined;
  /** What the approver of an execution is shown besides its subject. */
  details?: object;
}

/** Refuses what the gate would refuse at once, and finds or asks for the grant that a plan needs. */
export async function admitPlan(
  { planGrants, gate }: Pick<LaunchParts, 'planGrants' | 'gate'>,
  caller: Principal,
  plan: Plan,
  { hosts: ids, uses, mayAsk, execution, details = {} }: Admission,
): Promise<Admitted> {
  const hosts = await foreseeHosts(gate, caller, ids, plan.calls);
  const asked = execution ? executionCalls(execution, details, hosts) : [];
  const standing = await planGrants.spendStandingGrant(caller, { ...plan, calls: asked });
  const calls = [...(standing ? [] : asked), ...plan.calls];
  const grant = await planGrants.forRun(caller, { ...plan, calls }, uses, { mayAsk });
  if (!grant) for (const id of ids) await gate.takeRate(caller, id, 'run_command');
  return { grant, standing };
}

async function foreseeHosts(
  gate: Gate,
  caller: Principal,
  ids: readonly string[],
  calls: readonly GrantedCall[],
): Promise<{ id: string; tier: Tier }[]> {
  const hosts = ids.map((id) => ({
    id,
    tier: highestTier(calls.filter((call) => call.agent_id === id).map((call) => call.tier)) ?? 'read',
  }));
  for (const { id, tier } of hosts) await gate.foresee(caller, { agentId: id, tier, startsNow: true });
  return hosts;
}

/** The one way to start a run. What the gate would refuse at once is refused here, and each call still passes it. */
export async function launchRun(
  parts: LaunchParts,
  caller: Principal,
  { draft, plan: proposed, stoppingRule }: Proposal,
  { mode, execution, parent, schedule, admitted, alongside }: Launch,
): Promise<RunRow> {
  const { runStore, blobs, gate, runs, journal, now } = parts;
  // Comparisons are worked out anew each time. Those of runs that were stored without this keep their verdicts.
  const plan: RunPlan = { ...proposed, compares_timings: true };
  const source = draft.target?.source;
  if (source) await blobs.check(source);
  if (admitted) await foreseeHosts(gate, caller, draft.hosts, draft.calls);
  const uses = Math.max(1, plan.trials.length - carriedTrials(plan).size);
  const admission = { hosts: draft.hosts, uses, mayAsk: !schedule, execution };
  const details = { benchmark_id: plan.regression?.benchmark_id };
  const { grant, standing } = admitted ?? (await admitPlan(parts, caller, planOf(draft), { ...admission, details }));

  const campaign: RunRow = {
    id: newId('cmp'),
    run_id: newId('run'),
    mode,
    state: grant?.state === 'pending' ? 'pending_approval' : 'queued',
    requester: caller.name,
    token_id: caller.token_id,
    grant_id: grant?.id ?? null,
    agents_json: JSON.stringify(draft.hosts.toSorted()),
    planned_trials: plan.trials.filter(({ preflight, extra }) => !preflight && !extra).length,
    attempt: 0,
    created_at: now().toISOString(),
    ended_at: null,
    error_json: null,
    seal: null,
    ...(await openCampaignSpan(parts, grant, parent)),
  };
  const line = await journal.before('run.planned', {
    campaign_id: campaign.id,
    run_id: campaign.run_id,
    caller: caller.name,
    token_id: caller.token_id,
    approval_id: grant?.id,
    execution_approval_id: standing?.id,
    parent_id: parent?.id,
    trace_id: traceIdOf(spanOf(campaign)),
    schedule_id: schedule?.id,
    scenarios: plan.scenarios.map(({ scenario, ...planned }) => ({ id: scenario.id, ...planned })),
    target: targetOf(plan),
    regression: plan.regression,
    resumes_run_id: plan.resumes?.at(-1)?.run_id,
    stopping_rule: stoppingRule,
    plan_sha256: sha256(canonicalJson(plan)),
  });
  await runStore.together(async (store, db) => {
    await store.insert(campaign, plan, { parent_id: parent?.id, schedule: schedule?.name });
    if (source) await new BlobStore(db).keepFor(campaign.id, source);
    await store.append(campaign.id, { type: 'run_planned', version: EVIDENCE_VERSION, plan, line });
    await alongside?.(db, campaign);
  });
  runs.wake();
  return campaign;
}
