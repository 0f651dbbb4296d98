import * as z from 'zod';
import { ExploreJob } from '../explore/job.ts';
import { RunPlan, StepRef } from '../runs/evidence.ts';
import { Id } from '../values/names.ts';
import { AskJob } from './asks.ts';
import { HuntJob } from './hunts.ts';

export const JobKind = z.enum(['run', 'explore', 'hunt', 'ask']);
export type JobKind = z.infer<typeof JobKind>;

/** What is to be done. */
export const Work = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('run'), campaign_id: Id, plan: RunPlan }),
  z.object({ kind: z.literal('explore'), campaign_id: Id, explore: ExploreJob }),
  z.object({ kind: z.literal('hunt'), campaign_id: Id, hunt: HuntJob }),
  z.object({ kind: z.literal('ask'), ask_id: Id, ask: AskJob }),
]);
export type Work = z.infer<typeof Work>;

export const Job = Work.and(
  z.object({
    token: z.string().describe('Good for this job alone, and only while heartbeats come.'),
    heartbeat_ms: z.int(),
  }),
);
export type Job = z.infer<typeof Job>;

export const ClaimRequest = z.strictObject({ kind: JobKind.default('run') });

export const Claim = z.object({ job: Job.nullable().describe('Null if none came up in 25 s.') });

export const TrialRef = z.strictObject({ trial_id: Id });

/**
 * `waiting`: another trial or a lease holds a host, so ask again. `blocked`: no step may be taken, so end it.
 * `skipped`: an extra trial that could change nothing, which needs no end.
 */
export const TrialStart = z.object({ state: z.enum(['started', 'waiting', 'blocked', 'skipped']) });
export type TrialStart = z.infer<typeof TrialStart>;

/** An orchestrator names a step, and the gateway builds its argv. So it can ask for nothing outside the plan. */
export const StepRequest = TrialRef.extend(StepRef.shape);
export type StepRequest = z.infer<typeof StepRequest>;

export const UndoRequest = TrialRef.extend({
  fault: z.int().min(0).optional().describe('The index of the one fault to end. Without it, all end.'),
});
export type UndoRequest = z.infer<typeof UndoRequest>;

/** `unknown`: the call was refused or unanswered, or its output cannot settle a check. */
export const StepAnswer = z.object({
  outcome: z.enum(['held', 'broke', 'unknown']),
  unreadable: z
    .literal(true)
    .optional()
    .describe('A guard, a query or a verify step broke because it could not read anything.'),
  started_ms: z.number().optional().describe("When a service's step began, by the monotonic clock of its host."),
  pages: z
    .int()
    .optional()
    .describe('From a poll: the trial, or the stage of a load, is done, with so many pages of evidence to collect.'),
});
export type StepAnswer = z.infer<typeof StepAnswer>;

export const TrialEnd = TrialRef.extend({
  abort: z.boolean().describe('Has the hosts run undo, recovery and teardown by themselves.'),
});
export type TrialEnd = z.infer<typeof TrialEnd>;

export const Done = z.object({});
