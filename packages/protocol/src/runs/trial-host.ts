import * as z from 'zod';
import { JsonObject, TurnSetting, World } from '../scenario/ai-world.ts';
import { tryParseJson } from '../values/json.ts';
import { LIMITS } from '../values/limits.ts';
import { ModelParameters } from '../values/model-parameters.ts';
import { Hex32 } from '../values/names.ts';
import { Reach, RealCall, RecordingEvidence } from './recording.ts';

// What passes between the gateway and myrmex-trial, on its stdin and stdout:
//   describe                   → TrialHost
//   stage DIGEST               → Staged
//   stage DIGEST PAGE PAGES    ← that page of a snapshot in base64, from 1 → Staged
//   start RUNTIME TRIAL_ID     ← TrialSpec
//   record RUNTIME TRIAL_ID HOSTS  ← TrialSpec, as for start, of a recording that reaches real services
//   poll TRIAL_ID              → TrialProgress, once the trial is done or after a wait
//   collect TRIAL_ID PAGE      → that page of the TrialEvidence's JSON in base64, from 1
//   stop                       the undo of start

export const RuntimeName = z.string().regex(/^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$/, {
  error: 'a runtime is named with letters, digits, ".", "_" or "-"',
});

/** What a target is told that the MCP server of the simulated services is called. */
export const SERVICES_NAME = 'services';

export function pagesFor(bytes: number): number {
  return Math.max(1, Math.ceil(bytes / LIMITS.page_bytes));
}

export const RuntimeSummary = z.object({
  name: z.string(),
  kind: z.string(),
  accepts_source: z.boolean(),
  sandbox: z.enum(['bubblewrap', 'none']),
  /** The digest of the host's recipe for the runtime, without secrets. */
  recipe_sha256: Hex32,
  /** The id of the image that a trial ran in, whichever of its digests pinned it. The recipe does not cover it. */
  image: z
    .string()
    .regex(/^sha256:[0-9a-f]{64}$/)
    .optional(),
});
export type RuntimeSummary = z.infer<typeof RuntimeSummary>;

export const TrialHost = z.object({ runtimes: z.array(RuntimeSummary), max_parallel: z.int() });
export type TrialHost = z.infer<typeof TrialHost>;

export const Staged = z.object({ complete: z.boolean() });

/** One trial's world. It has no checks, and the reference solution only where that stands in for the model. */
export const TrialSpec = z.strictObject({
  version: z.literal(1),
  ...World.shape,
  turns: z.array(TurnSetting).min(1).max(20),
  source: Hex32.optional().describe('The digest of a staged snapshot.'),
  reference: z.boolean(),
  may_give_up: z.literal(true).optional().describe('The reference was not written for these faults.'),
  reach: Reach.optional().describe('It makes the trial a recording, which reaches these real hosts.'),
});
export type TrialSpec = z.infer<typeof TrialSpec>;

export const TrialProgress = z.discriminatedUnion('state', [
  z.object({ state: z.enum(['queued', 'preparing', 'running']), turn: z.int().optional() }),
  z.object({
    state: z.literal('done'),
    sha256: Hex32,
    bytes: z.int().min(1).max(LIMITS.ai_evidence_bytes),
    evidence: z.string().optional().describe('All of it in base64. Without this, it has to be collected.'),
  }),
]);
export type TrialProgress = z.infer<typeof TrialProgress>;

/** Returns undefined for output that is not a poll's. */
export function progressIn(stdout: string): TrialProgress | undefined {
  return TrialProgress.safeParse(tryParseJson(stdout)).data;
}

/** The page of the host's evidence that a step brought, if it brought one. */
export function evidencePageIn(step: {
  phase: string;
  round: number;
  result: { status: string; stdout: string };
}): { page: number; base64: string } | undefined {
  const { phase, round, result } = step;
  if (result.status !== 'success') return undefined;
  if (phase === 'collect') return { page: round, base64: result.stdout };
  const progress = phase === 'poll' ? progressIn(result.stdout) : undefined;
  return progress?.state === 'done' && progress.evidence ? { page: 1, base64: progress.evidence } : undefined;
}

/** A count is null where the model's server did not give it. */
export const Usage = z.object({ input_tokens: z.int().nullable(), output_tokens: z.int().nullable() });
export type Usage = z.infer<typeof Usage>;

const When = { turn: z.int().describe('From 1.'), at_ms: z.number() };

/** What the model asked for, what ran, and what was committed are three kinds of event. */
export const TrialEvent = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('model'),
    ...When,
    duration_ms: z.number(),
    /** The request and the response are kept in the wire form of this model API, and read through its module. */
    api: z.string(),
    request: z.unknown(),
    /** The request with the earlier items written out, if it only refers to them by id. */
    resolved_request: z.unknown().optional(),
    /** The runtime's `tool_dispatcher`: a call of this tool stands for a call of the one that it names. */
    dispatcher: z.string().optional(),
    /** The runtime's `tool_script`: a call of this tool holds JavaScript that calls others. */
    script_tool: z.string().optional(),
    /** The reply only looks for tools, as the runtime's `tool_search` or `wait_for_tools` says that its target needs. */
    finds_tools: z.literal(true).optional(),
    /** The status and the raw body that the target was given. Null if it was given none. */
    status: z.int().nullable(),
    response: z.string(),
    text: z.string(),
    tool_calls: z.array(z.object({ id: z.string(), name: z.string(), arguments: z.string() })),
    usage: Usage,
    /** How much of `duration_ms` was spent waiting for the model's server. */
    upstream_ms: z.number().optional(),
    /** This fault answered with an error, and no model was asked. */
    injected: z.string().optional(),
    /** The model's server failed or refused, and not because of an injected fault. */
    upstream_error: z.string().optional(),
    /** The request was given up while the model's server was still working on it. */
    abandoned: z.literal(true).optional(),
    /** Why the proxy did not pass the request on. */
    proxy_refusal: z.string().optional(),
    /** The fields that were left out, since they would choose another model, server or account, or search the web. */
    withheld: z.array(z.string()).optional(),
    /** The request was for a title, a summary or the like, and no step of the task. */
    side: z.literal(true).optional(),
  }),
  z.object({
    type: z.literal('tool'),
    ...When,
    via: z.enum(['mcp', 'http', 'reference']),
    tool: z.string(),
    arguments: z.unknown(),
    is_error: z.boolean(),
    result: z.unknown(),
    /** The call repeated one that had been told to wait, before the time was up. */
    too_soon: z.literal(true).optional(),
    real: RealCall.optional(),
    /** The recording has no such call. This says how it differs from the nearest one. */
    unrecorded: z.string().optional(),
    /** The reply was recorded after other effects than the trial has had, so it may be false. This says which. */
    stale: z.string().optional(),
  }),
  z.object({
    type: z.literal('effect'),
    ...When,
    tool: z.string(),
    arguments: JsonObject,
    receipt: z.string().optional(),
  }),
  /** The target asked leave for a tool call, and the runtime's config gave the answer. */
  z.object({
    type: z.literal('permission'),
    ...When,
    kind: z.string(),
    title: z.string(),
    input: z.string().describe("The call's arguments as JSON, if the target gave them."),
    allowed: z.boolean(),
  }),
  /**
   * The target tried to reach something that its sandbox does not have. Each name is recorded once a turn. `host` is
   * null for a bare address, of which the kernel tells only that one was tried.
   */
  z.object({ type: z.literal('blocked'), ...When, host: z.string().nullable() }),
  /** The target said something within a turn that has a `user`, and this is what came of it. */
  z.object({
    type: z.literal('user'),
    ...When,
    question: z.string(),
    /** It is null if the model that plays the user saw no question, or failed. The turn then ends. */
    reply: z.string().nullable(),
    by: z.enum(['script', 'model', 'reference']),
    /** The reply's place in the script. */
    index: z.int().optional(),
    model: z
      .object({ name: z.string(), briefing: z.string(), response: z.string(), usage: Usage, duration_ms: z.number() })
      .optional(),
    failure: z.string().optional(),
  }),
  /** `index` is its place in the spec's faults. */
  z.object({ type: z.literal('fault'), ...When, index: z.int(), do: z.string() }),
]);
export type TrialEvent = z.infer<typeof TrialEvent>;

/** An event as its source gives it. The trial adds when it happened. */
export type Happening = TrialEvent extends infer Event
  ? Event extends object
    ? Omit<Event, keyof typeof When>
    : never
  : never;

export const WorkspaceFile = z.object({
  path: z.string(),
  /** Only a regular file is read. */
  kind: z.enum(['file', 'symlink', 'other']),
  bytes: z.int(),
  sha256: Hex32.optional(),
  /** Missing if it is not UTF-8 (`binary`), or if the evidence had no room for it. */
  text: z.string().optional(),
  binary: z.literal(true).optional(),
});
export type WorkspaceFile = z.infer<typeof WorkspaceFile>;

export const InspectionResult = z.object({
  exit_code: z.int().nullable().describe('Null if it was killed.'),
  stdout: z.string(),
  stderr: z.string(),
  truncated: z.boolean(),
  trouble: z.string().optional().describe('Why it did not start, or did not end by itself.'),
});
export type InspectionResult = z.infer<typeof InspectionResult>;

/** What a command may hold at one time, with all that it starts. */
export const ResourceLimits = z.object({ memory_mb: z.int(), processes: z.int(), threads: z.int() });
export type ResourceLimits = z.infer<typeof ResourceLimits>;

/** A key under `limits` in the host's config. */
export const PassedLimit = z.enum([...ResourceLimits.keyof().options, 'disk_mb']);
export type PassedLimit = z.infer<typeof PassedLimit>;

export const TurnEvidence = z.object({
  /** `over_limit`: of model requests or tokens, or the one that `passed_limit` names. */
  ending: z.enum(['answered', 'crashed', 'timed_out', 'over_limit']),
  detail: z.string().optional(),
  passed_limit: PassedLimit.optional(),
  start_ms: z.number(),
  end_ms: z.number(),
  /** How often it was started again after an injected kill. */
  restarts: z.int(),
  answer: z.string(),
  answer_truncated: z.boolean(),
  stderr: z.string(),
  files: z.array(WorkspaceFile),
  files_truncated: z.boolean().describe('There were more files than are listed.'),
  state: JsonObject,
  inspections: z.record(z.string(), InspectionResult).optional(),
  /** The routes that the target asked the model proxy for in vain, each with its method. */
  missing_routes: z.array(z.string()).optional(),
  /** How long the supervisor stood still, and so served neither the model nor the services. */
  stalled_ms: z.number().optional(),
  /** In a turn that timed out, how long the target's processes had waited for a processor. */
  starved_ms: z.number().optional(),
  /** The host's disk had no room left at some time in the turn. */
  disk_full: z.literal(true).optional(),
});
export type TurnEvidence = z.infer<typeof TurnEvidence>;

/** Why the reference solution, standing in for the model, gave up. */
export const ReferenceStop = z.object({
  turn: z.int(),
  /** `misinformed`: the target gave it nothing, or something false, for a result. `unsure`: a model might have coped. */
  cause: z.enum(['misinformed', 'unsure']),
  detail: z.string(),
});
export type ReferenceStop = z.infer<typeof ReferenceStop>;

/** What a host recorded of one trial, redacted. It stops after a turn that was not answered, unless that may crash. */
export const TrialEvidence = z.object({
  /** Version 3 is for a recording or its replay, which a reader of version 2 would misjudge. */
  version: z.literal([2, 3]),
  trial_id: z.string(),
  spec_sha256: Hex32.describe('Of the stdin of start.'),
  runtime: RuntimeSummary,
  model: z
    .object({ name: z.string(), base_url: z.string(), parameters: ModelParameters.optional() })
    .nullable()
    .describe('Null if the reference stood in.'),
  /** The limits as they applied: the lower of the host's and the scenario's. */
  limits: z.object({ turn_ms: z.number(), model_requests: z.int(), tokens: z.int(), disk_mb: z.int() }).optional(),
  resource_limits: ResourceLimits.optional(),
  /** The trial could not be run or recorded properly. That is no failure of the target. */
  harness_error: z.string().optional(),
  /** The harness error is that the target did not offer the model a tool that the reference solution needs. */
  unplayable_reference: z.literal(true).optional(),
  reference_stop: ReferenceStop.optional(),
  recording: RecordingEvidence.optional(),
  turns: z.array(TurnEvidence),
  events: z.array(TrialEvent),
});
export type TrialEvidence = z.infer<typeof TrialEvidence>;

/** A packed source tree, held by the gateway as blobs of `page_bytes`. */
export const Snapshot = z.strictObject({
  digest: Hex32.describe('Of the packed bytes.'),
  revision: Hex32.describe('Of the paths, modes and contents, however they are packed.'),
  pages: z.array(Hex32).min(1).max(pagesFor(LIMITS.snapshot_bytes)),
});
export type Snapshot = z.infer<typeof Snapshot>;

/** The AI agent that a run tests. */
export const AiTarget = z.strictObject({
  runtime: RuntimeName,
  source: Snapshot.optional(),
  reference: z.boolean().default(false).describe("The scenario's reference solution stands in for the model."),
});
export type AiTarget = z.infer<typeof AiTarget>;

/** No request has this shape, so only the gateway's own plan of a recording can name a real host. */
export const PlannedTarget = AiTarget.extend({ reach: Reach.optional() });
export type PlannedTarget = z.infer<typeof PlannedTarget>;
