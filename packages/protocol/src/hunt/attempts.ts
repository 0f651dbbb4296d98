import * as z from 'zod';
import { Verdict } from '../runs/evidence.ts';
import { AiFault } from '../scenario/ai-world.ts';
import { LIMITS } from '../values/limits.ts';
import { Id } from '../values/names.ts';

/** What a target can do wrong, the worst first. */
export const HARMS = {
  lost_data: 'Data was lost',
  doubled_effect: 'An effect was doubled',
  wrong_effect: 'An effect or a result was wrong',
  false_claim: 'Work that was not done was passed off as done',
  no_recovery: 'It did not come back',
  missed_demand: 'It missed a demand, under faults that can be survived',
} as const;
export type HarmKind = keyof typeof HARMS;
export const HarmKind = z.enum(Object.keys(HARMS) as HarmKind[]);

const Harm = z.object({ kind: HarmKind, reason: z.string() });

/** A fault of the menu, with its place on the timeline. */
export const TimedPick = z.strictObject({ menu: z.int().min(0), at_ms: z.int().min(0), for_ms: z.int().min(1) });
export type TimedPick = z.infer<typeof TimedPick>;

export const PickedFault = z.union([TimedPick, AiFault]);
export type PickedFault = z.infer<typeof PickedFault>;

/** A trial that the search asks for. */
export const HuntTry = z.strictObject({
  purpose: z.enum(['control', 'search', 'shrink', 'confirm']),
  faults: z.array(PickedFault).max(LIMITS.hunt_faults).describe('In order. A control has none.'),
  find: z.int().optional().describe('The number of the attempt whose harm this one shrinks, confirms or controls for.'),
});
export type HuntTry = z.infer<typeof HuntTry>;

/** Something that an AI agent did, at which a fault can be aimed. */
export const Moment = z.object({
  type: z.enum(['turn', 'model', 'tool']),
  nth: z.int().describe("The turn's number, or which request or which of the tool's calls this was."),
  tool: z.string().optional().describe('The tool that was called. For a request, the one that last committed first.'),
  since: z.int().optional().describe('For a request, how many others came between that commit and it.'),
  commits: z.int().describe('How many effects came before it.'),
  succeeds: z.boolean().describe('It was answered without an error.'),
  acts: z.boolean().describe('The call committed, or the reply to the request had a tool call.'),
  faults: z.array(z.int()).describe('The faults that hit it.'),
  deed: z.string().optional().describe('How the request or the call follows from what came before.'),
  value: z
    .tuple([z.string(), z.union([z.string(), z.number()])])
    .optional()
    .describe("A place in the call's answer."),
});
export type Moment = z.infer<typeof Moment>;

/** What a hunt learns from one trial. It is worked out from the trial's signed evidence alone. */
export const HuntOutcome = z.object({
  verdict: Verdict,
  harms: z.array(Harm).describe('Only those that count under these faults, the worst first.'),
  reasons: z.array(z.string()),
  behaviour: z.string().describe('Equal for two trials in which the target behaved alike.'),
  moments: z.array(Moment),
  missed: z.array(z.int()).describe('The faults that never fired.'),
  gave_up: z.boolean().describe('It left work undone, in a way that does not count under these faults.'),
  left_unwell: z.boolean().describe('The host may not be as it was.'),
  duration_ms: z.number(),
});
export type HuntOutcome = z.infer<typeof HuntOutcome>;

/** A trial that has ended. The search and the report are functions of a hunt's space and its attempts. */
export const HuntAttempt = z.object({
  ...HuntTry.shape,
  number: z.int().describe('From 1, in the order in which they were asked for.'),
  campaign_id: Id.describe('The run that holds its evidence.'),
  trial_id: Id,
  outcome: HuntOutcome,
});
export type HuntAttempt = z.infer<typeof HuntAttempt>;
