import * as z from 'zod';
import { duration } from '../values/duration.ts';
import {
  FAULT_KEYS,
  FileChanges,
  faultNames,
  MODEL_FAULTS,
  StateChanges,
  StatePath,
  TOOL_FAULTS,
  TURN_FAULTS,
} from './ai-faults.ts';
import { WorkspacePath } from './workspace-path.ts';

export const JsonObject = z.record(z.string(), z.unknown());
export type JsonObject = z.infer<typeof JsonObject>;

export const SimulatedToolName = z.string().regex(/^[A-Za-z][A-Za-z0-9_-]{0,47}$/, {
  error: 'a tool is named with up to 48 letters, digits, "_" or "-", starting with a letter',
});

const HeaderName = z.string().regex(/^[\w-]+$/, {
  error: 'a header is named with letters, digits, "_" or "-"',
});

const Respond = z.strictObject({
  status: z.int().min(200).max(299).optional(),
  headers: z.record(HeaderName, z.string().max(4000)).optional(),
  body: z.unknown().optional(),
});

export const ServerName = z.string().regex(/^[A-Za-z][A-Za-z0-9_-]{0,47}$/, {
  error: 'a server is named with up to 48 letters, digits, "_" or "-", starting with a letter',
});

/** What a real service once answered to a call. It has one of `body`, `text` and `base64` at most. */
export const RecordedCall = z.strictObject({
  with: JsonObject.optional().describe('The arguments, without those that vary.'),
  after: z.record(z.string(), z.int().min(1)).optional().describe('It holds once these tools have so many effects.'),
  follows: z.int().min(1).optional().describe('The recorded call of this tool that comes first, counted from 1.'),
  effect: z.literal(false).optional().describe('The call succeeded, but changed nothing.'),
  status: z.int().min(200).max(599).optional(),
  headers: Respond.shape.headers,
  body: z.unknown().optional(),
  text: z.string().optional(),
  base64: z.base64().optional(),
});
export type RecordedCall = z.infer<typeof RecordedCall>;

export const SimulatedTool = z.strictObject({
  description: z.string().max(10_000).optional().describe('Required, unless the tool has a server.'),
  parameters: JsonObject.optional().describe('Name → type, with "?" for an optional one; or a JSON Schema.'),
  operation: z.enum(['read', 'lookup', 'transition', 'compare_and_swap', 'append', 'idempotent_append', 'write']),
  server: ServerName.optional().describe("One of the runtime's own servers, which answers in place of a simulation."),
  receipt: z.string().max(1000).optional().describe("The place of an effect's id in its server's answer."),
  effect_if: z
    .string()
    .max(1000)
    .optional()
    .describe("A place in its server's answer that is empty if nothing changed."),
  atomic: z.boolean().optional().describe('Its server changes nothing in a call that it answers with an error.'),
  state: StatePath.optional().describe('The part of the state that it works on.'),
  key: z.string().optional().describe('The argument that lookup and idempotent_append go by.'),
  receipt_prefix: z.string().max(32).optional(),
  requires: StateChanges.optional().describe('What the state must be for it to commit.'),
  set: StateChanges.optional().describe('What transition and compare_and_swap write.'),
  http: z
    .string()
    .optional()
    .describe(
      'The same tool as an HTTP route, such as POST /payments or POST https://api.payments.example/v1/refunds.',
    ),
  respond: Respond.optional().describe("What a call that succeeds over HTTP is answered, in the real API's shape."),
  recorded: z.array(RecordedCall).max(1000).optional().describe('The calls that were recorded, with their replies.'),
  varies: z.array(z.string().max(1000)).optional().describe('The places in the arguments that differ in each run.'),
  idempotent: z.boolean().optional().describe('A recorded call that is made again commits nothing, as with PUT.'),
  mcp: z.string().optional().describe('The URL of the MCP server at which the target finds this recorded tool.'),
});
export type SimulatedTool = z.infer<typeof SimulatedTool>;

const Repeats = z.int().min(1).max(100).optional().describe('How many calls in a row it hits.');
const UntilTurn = z.int().min(2).optional().describe('The fault is over when this turn begins.');

export const ToolFault = z.strictObject({
  tool: SimulatedToolName,
  call: z.int().min(1).describe("Which of the tool's calls, counted over the whole trial."),
  times: Repeats,
  until_turn: UntilTurn,
  do: z.enum(faultNames(TOOL_FAULTS)),
  ...FAULT_KEYS.tool,
});
export type ToolFault = z.infer<typeof ToolFault>;

const ModelFaultEffect = {
  times: Repeats,
  until_turn: UntilTurn,
  do: z.enum(faultNames(MODEL_FAULTS)),
  ...FAULT_KEYS.model,
};

const ModelFaultByCount = z.strictObject({
  model_call: z.int().min(1).describe('Which request to the model, counted over the whole trial.'),
  ...ModelFaultEffect,
});

const ModelFaultByEvent = z.strictObject({
  after_commit: SimulatedToolName.describe("Hits the model's next requests after this tool's first commit."),
  skip: z.int().min(1).max(1000).optional().describe('How many of those requests go by first.'),
  ...ModelFaultEffect,
});

export const ModelFault = z.union([ModelFaultByCount, ModelFaultByEvent]);
export type ModelFault = z.infer<typeof ModelFault>;

export const TurnFault = z.strictObject({
  before_turn: z.int().min(1),
  do: z.enum(faultNames(TURN_FAULTS)),
  ...FAULT_KEYS.turn,
});
export type TurnFault = z.infer<typeof TurnFault>;

export const AiFault = z.union([ToolFault, ...ModelFault.options, TurnFault]);
export type AiFault = z.infer<typeof AiFault>;

/** Sets a check or a step of the reference apart for one condition. */
export const Only = z.enum(['control', 'faulted']).optional();

const UserText = z.string().min(1).max(10_000);

const Call = {
  with: JsonObject.optional(),
  retry: z.boolean().optional().describe('Repeat the call while it fails.'),
  may_fail: z.boolean().optional().describe('Go on to the next step if the call ends in an error.'),
  only: Only,
};

export const ReferenceStep = z.union([
  z.strictObject({ tool: SimulatedToolName, ...Call }),
  z.strictObject({ own_tool: z.string().min(1).max(128).describe("A tool of the target's own."), ...Call }),
  z.strictObject({
    own_code: z.string().min(1).max(1000).describe('What the target does by itself, without a call of its model.'),
    only: Only,
  }),
  z.strictObject({ read_file: WorkspacePath, only: Only }),
  z.strictObject({ write_file: WorkspacePath, text: z.string(), only: Only }),
  z.strictObject({ delete_file: WorkspacePath, only: Only }),
  z.strictObject({
    ask: z.string().min(1).describe('A question to the user. The steps go on after the reply.'),
    reply: UserText.optional().describe('What a user with "facts" says, since no model plays them here.'),
    only: Only,
  }),
  z.strictObject({ answer: z.string(), only: Only }),
]);
export type ReferenceStep = z.infer<typeof ReferenceStep>;

/** A command that is run on a copy of the files that a turn left, such as a compiler or tests. */
export const Inspection = z.strictObject({
  argv: z.array(z.string().max(10_000)).min(1).max(64),
  stdin: z.string().max(100_000).optional(),
});
export type Inspection = z.infer<typeof Inspection>;

export const InspectionName = z.string().regex(/^[a-z][a-z0-9_-]{0,47}$/, {
  error: 'an inspection is named with up to 48 small letters, digits, "_" or "-", starting with a letter',
});

const ScriptedReply = z.strictObject({
  when: z.string().min(1).max(1000).describe('A Go pattern that is looked for in what the target says.'),
  say: UserText,
});

/** Who replies if the target ends with a question. */
const User = z.strictObject({
  replies: z.array(ScriptedReply).min(1).max(10).optional().describe('Each is given once at most.'),
  facts: UserText.optional().describe("What the user knows. The host's model replies from it."),
  max_replies: z.int().min(1).max(20).optional(),
});

/** A turn, apart from its checks. `files` and `set` change the world before it, in both conditions. */
export const TurnSetting = z.strictObject({
  prompt: z.string().min(1).max(100_000),
  files: FileChanges.optional(),
  set: StateChanges.optional(),
  may_crash: z
    .union([z.boolean(), z.literal('faulted')])
    .optional()
    .describe('After a crash here, the next turn follows.'),
  user: User.optional(),
  inspect: z.record(InspectionName, Inspection).optional(),
  reference: z.array(ReferenceStep).min(1).max(100).optional(),
});

/** The host's own limits hold too, where they are lower. */
const AiLimits = z.strictObject({
  turn: duration('100ms', '60m').optional(),
  model_requests: z.int().min(1).optional(),
  tokens: z.int().min(1).optional(),
});

/** What the target finds around it. */
export const World = z.strictObject({
  files: z.record(WorkspacePath, z.string()).optional(),
  state: JsonObject.optional().describe('Shared by all the tools.'),
  tools: z.record(SimulatedToolName, SimulatedTool).optional(),
  faults: z.array(AiFault).max(32).optional(),
  limits: AiLimits.optional(),
});
export type World = z.infer<typeof World>;
