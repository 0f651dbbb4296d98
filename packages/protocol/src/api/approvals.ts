import * as z from 'zod';
import { CallStatus } from '../calls/call.ts';
import { Tier } from '../calls/tier.ts';
import { ErrorInfo } from '../values/error-code.ts';
import { LIMITS } from '../values/limits.ts';
import { Hex32, Id, Timestamp } from '../values/names.ts';
import { GrantedScenario } from './granted-scenario.ts';
import { HuntBounds } from './hunts.ts';

/** One thing that a grant allows, exactly as it will be sent, but for the `${variables}` of a scenario. */
export const GrantedCall = z.object({
  agent_id: z.string(),
  tool: z.string(),
  arguments: z.record(z.string(), z.unknown()),
  argv: z.array(z.string()).optional().describe('What the host will run. A built-in tool has none.'),
  definition_sha256: Hex32.optional().describe("Of an upstream server's tool, as it was when this was asked for."),
  tier: Tier,
  stage: z.string().optional().describe('Where a scenario has it. Some stages repeat their steps, and some do not.'),
});
export type GrantedCall = z.infer<typeof GrantedCall>;

/** The `tool` of the granted call that stands for execution asked for over MCP. Its arguments are the terms. */
export const EXECUTION_TOOL = 'reliability_start';

export const APPROVAL_STATES = ['pending', 'approved', 'used', 'rejected', 'expired', 'revoked'] as const;
export const ApprovalState = z.enum(APPROVAL_STATES);
export type ApprovalState = z.infer<typeof ApprovalState>;

/** What an AI agent is told in a recording that reaches real services. Credentials of known shapes are hidden. */
export const GrantedRecording = z.object({
  prompt: z.string(),
  prompt_left_out: z.int().describe('How many more characters the prompt has.'),
  files: z.array(z.string()).describe("The paths of the workspace's files."),
  source: Hex32.optional().describe("The digest of the agent's source, if the requester sent one."),
  sha256: Hex32.describe('Of the whole prompt, the files, the runtime, its source and the real hosts.'),
});
export type GrantedRecording = z.infer<typeof GrantedRecording>;

/** What the approver is shown besides the calls, and the grant is bound by. */
export const Shown = z.object({
  scenarios: z.array(GrantedScenario).optional().describe('The service scenarios. Each is covered only as a whole.'),
  hunt: HuntBounds.optional().describe('Set for a hunt. Then `scenarios` has its scenario without any faults.'),
  recording: GrantedRecording.optional(),
  beside: z
    .array(z.object({ lease_id: Id, agent_id: z.string(), argv: z.array(z.string()) }))
    .optional()
    .describe('Set for one call that is a fault: the others, in force or asked for, that it may act together with.'),
  note: z.string().optional().describe("Why the requester's standing grant does not cover this."),
});
export type Shown = z.infer<typeof Shown>;

/** A grant, asked for or given: for whom, which calls on which hosts, how many, and until when. */
export const Approval = z.object({
  id: Id,
  kind: z
    .enum(['call', 'run', 'standing', 'execution'])
    .describe(
      'For a run and a standing grant, a use is one trial. For a hunt, and for execution asked for over MCP, it is one campaign.',
    ),
  state: ApprovalState,
  requester: z.string(),
  requester_owner: z.string().optional().describe('Who made the token that asked, and chose its name.'),
  calls: z.array(GrantedCall),
  ...Shown.shape,
  max_uses: z.int(),
  uses: z.int(),
  created_at: Timestamp,
  expires_at: Timestamp,
  approver: z.string().nullable(),
  ended_by: z.string().nullable().describe('Who rejected or revoked it.'),
  reason: z.string().nullable(),
  call_id: Id.nullable().describe('The call that waits for it.'),
  is_yours: z.boolean().optional().describe("The caller's token asked for it, and so gets its call's output."),
  obstacle: ErrorInfo.optional().describe('Why its call, not sent yet, would be refused now.'),
  outcome: z
    .object({
      status: z.enum([...CallStatus.options, 'running']),
      error: ErrorInfo.optional().describe('Why it did not run.'),
    })
    .optional()
    .describe('What became of its call, once approved.'),
});
export type Approval = z.infer<typeof Approval>;

export const ApprovalQuery = z.strictObject({
  state: z
    .enum([...APPROVAL_STATES, 'open', 'all'])
    .default('open')
    .describe('Open is pending or approved.'),
  whose: z.literal('mine').optional().describe("Only those that the caller's token asked for."),
  limit: z.coerce.number().int().min(1).max(LIMITS.page_lines).default(200),
});
export type ApprovalQuery = z.infer<typeof ApprovalQuery>;

export const ApprovalList = z.object({
  approvals: z.array(Approval).describe('Newest first.'),
  truncated: z.boolean().describe('There are older ones past the limit.'),
});
export type ApprovalList = z.infer<typeof ApprovalList>;

export const ApprovalDecision = z.strictObject({
  id: Id,
  decision: z.enum(['approve', 'reject', 'revoke']),
  reason: z.string().min(1).max(1000).optional().describe('Logged, and told to the requester of a refused call.'),
  stand_seconds: z
    .int()
    .min(1)
    .max(366 * 86_400)
    .optional()
    .describe('In approving execution asked for over MCP: also allow the same terms for this long.'),
});
export type ApprovalDecision = z.infer<typeof ApprovalDecision>;
