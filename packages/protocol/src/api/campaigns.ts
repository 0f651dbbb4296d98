import * as z from 'zod';
import { ExploreActivity } from '../explore/job.ts';
import { ExploreRequest } from '../explore/request.ts';
import { HuntRequest } from '../hunt/request.ts';
import { Aspect, EvidenceRecord, Regression, Verdict } from '../runs/evidence.ts';
import { Reach } from '../runs/recording.ts';
import { TrialCounts } from '../runs/run-report.ts';
import { CAMPAIGN_TRIALS } from '../runs/trial-counts.ts';
import { AiTarget, RuntimeName, Snapshot } from '../runs/trial-host.ts';
import { Scenario } from '../scenario/ai.ts';
import { TurnSetting, World } from '../scenario/ai-world.ts';
import { Binding } from '../scenario/roles.ts';
import { HostRole } from '../scenario/steps.ts';
import { ErrorInfo } from '../values/error-code.ts';
import { LIMITS } from '../values/limits.ts';
import { AgentId, Hex32, Id, Label, PersonName, Timestamp } from '../values/names.ts';

/** Scenarios, and where they are to run. */
export const PlanRequest = z.strictObject({
  scenarios: z.array(Scenario).min(1).max(LIMITS.scenarios_per_run),
  agent: AgentId.optional().describe('The host of scenarios with one host, and of steps that name none.'),
  target: AiTarget.optional().describe('For scenarios of the kind ai.'),
  hosts: z.record(HostRole, Binding).default({}).describe('Rebinds roles.'),
});
export type PlanRequest = z.output<typeof PlanRequest>;

const Trials = z.int().min(1).max(LIMITS.trials_per_scenario);

const Labels = {
  subject: Label.optional().describe('A name for what is tested. By default the runtime, or the hosts of a service.'),
  revision: Label.optional().describe("By default the source's digest, or what a step captures as `revision`."),
};

export const WrittenRequest = PlanRequest.extend({
  mode: z.literal('written').optional(),
  trials: Trials.default(1),
  preflight: z.boolean().default(true).describe('Plays the reference solutions before a real model is paid for.'),
  ...Labels,
});
export type WrittenRequest = z.output<typeof WrittenRequest>;

/** Hosts and runtime are the baseline's, unless they are named. */
export const RegressionRequest = PlanRequest.pick({ agent: true, hosts: true }).extend({
  mode: z.literal('regression'),
  benchmark_id: Hex32,
  baseline_run_id: Id,
  execute: z.literal(true, { error: 'a regression campaign runs trials on hosts, so it needs execute: true' }),
  target: z.strictObject({ runtime: RuntimeName.optional(), source: Snapshot.optional() }).optional(),
  trials: Trials.default(CAMPAIGN_TRIALS).describe('The fewest for each scenario.'),
  vary: z.array(Aspect.exclude(['benchmark'])).default([]),
  ...Labels,
});
export type RegressionRequest = z.output<typeof RegressionRequest>;

/** One run of an AI agent, with its real model and with these real services. */
export const RecordRequest = z.strictObject({
  mode: z.literal('record'),
  agent: AgentId,
  target: AiTarget.omit({ reference: true }),
  prompt: TurnSetting.shape.prompt,
  files: World.shape.files,
  reach: Reach.default([]).describe('The real hosts that the target may call. Their effects are real.'),
});
export type RecordRequest = z.output<typeof RecordRequest>;

export const CampaignRequest = z.discriminatedUnion(
  'mode',
  [WrittenRequest, RegressionRequest, ExploreRequest, HuntRequest, RecordRequest],
  {
    error: 'expected a mode of "written", "regression", "explore", "hunt" or "record"',
  },
);
export type CampaignRequest = z.input<typeof CampaignRequest>;

export const StandingGrantRequest = PlanRequest.extend({
  to: PersonName,
  ttl_seconds: z
    .int()
    .min(1)
    .max(366 * 86_400),
  max_uses: z.int().min(1).max(10_000_000).default(10_000).describe('How many trials it covers.'),
});
export type StandingGrantRequest = z.input<typeof StandingGrantRequest>;

export const HuntGrantRequest = StandingGrantRequest.pick({ to: true, ttl_seconds: true }).extend({
  hunt: HuntRequest,
  max_uses: StandingGrantRequest.shape.max_uses.describe('How many hunts it covers.'),
});
export type HuntGrantRequest = z.input<typeof HuntGrantRequest>;

export const OPEN_CAMPAIGN_STATES = ['pending_approval', 'queued', 'running', 'stopping'] as const;

/** `finished` says that every trial was tried, not that any passed. `refused` is a campaign whose approval failed. */
export const CampaignState = z.enum([...OPEN_CAMPAIGN_STATES, 'finished', 'stopped', 'interrupted', 'refused']);
export type CampaignState = z.infer<typeof CampaignState>;

export const Campaign = z.object({
  id: Id,
  mode: z.string().describe('The runs that a hunt starts have the mode hunt_run.'),
  state: CampaignState,
  requester: z.string(),
  run_id: Id.describe('An explore campaign or a hunt has no run of its own, and repeats its id here.'),
  parent_id: Id.optional().describe('The explore campaign or the hunt that started it.'),
  schedule: z.string().optional().describe('The name of the scheduled task that started it.'),
  title: z.string().optional().describe('What it tries: its scenarios, or the scope of an explore campaign.'),
  resumed_from: Id.optional().describe('The campaign that it resumes, whose trials it holds too.'),
  resumed_as: Id.optional().describe('The campaign that resumes it.'),
  rerun_of: Id.optional().describe('The campaign that it runs again. They share no trial.'),
  trace_id: z.string().optional().describe('Its OpenTelemetry trace, if one is sent.'),
  approval_id: Id.nullable(),
  approval_note: z
    .string()
    .optional()
    .describe("While it waits: why the requester's standing grant does not cover it."),
  agents: z.array(z.string()),
  created_at: Timestamp,
  ended_at: Timestamp.nullable(),
  error: ErrorInfo.nullable().describe('Why it ended before its last trial.'),
  subject: z.string(),
  revision: z.string().nullable(),
  benchmark_id: Hex32.nullable().describe('What its scenarios come to, whether or not they were frozen.'),
  is_baseline: z.boolean(),
  regression: Regression.nullable(),
  trials: z
    .object({ planned: z.int(), ...TrialCounts.shape })
    .describe('`planned` grows as a regression campaign adds trials.'),
  activity: z.object({ scenario: z.string(), trial_id: Id, doing: z.string() }).nullable(),
  reasons: z
    .array(z.object({ scenario: z.string(), verdict: Verdict, reason: z.string() }))
    .optional()
    .describe('While it runs: why trials did not pass, each reason once, in the order in which they came.'),
  stage: ExploreActivity.optional().describe('Of an explore campaign that is running.'),
});
export type Campaign = z.infer<typeof Campaign>;

/** A run whose resume was not approved must not be stuck, so the refused one can be resumed in its turn. */
export function isResumable({ state, resumed_from }: Pick<Campaign, 'state' | 'resumed_from'>): boolean {
  return state === 'stopped' || state === 'interrupted' || (state === 'refused' && resumed_from !== undefined);
}

export const CampaignQuery = z.strictObject({
  before: Id.optional().describe('The `next` of the page before.'),
  benchmark_id: Hex32.optional().describe('Only the runs of these scenarios.'),
  parent_id: Id.optional().describe("Only the runs of this campaign. Otherwise a hunt's runs are left out."),
  scheduled: z.enum(['hide', 'show']).optional().describe('The runs of scheduled tasks are hidden by default.'),
  limit: z.coerce.number().int().min(1).max(LIMITS.page_lines).default(50),
});
export type CampaignQuery = z.infer<typeof CampaignQuery>;

export const CampaignPage = z.object({ campaigns: z.array(Campaign).describe('Newest first.'), next: Id.nullable() });
export type CampaignPage = z.infer<typeof CampaignPage>;

export const EvidenceQuery = z.strictObject({
  cursor: z
    .string()
    .regex(/^\d{1,15}$/)
    .optional()
    .describe('The `next` of the page before.'),
  trial: Id.optional(),
});
export type EvidenceQuery = z.infer<typeof EvidenceQuery>;

export const EvidencePage = z.object({ records: z.array(EvidenceRecord), next: z.string(), end: z.boolean() });
export type EvidencePage = z.infer<typeof EvidencePage>;
