import * as z from 'zod';
import { HuntRequest } from '../hunt/request.ts';
import { LIMITS } from '../values/limits.ts';
import { Id, Timestamp } from '../values/names.ts';
import { AlertContext, ShownAlertContext } from './alert-context.ts';
import { StandingGrantRequest, WrittenRequest } from './campaigns.ts';

const LONGEST_SCHEDULE_SECONDS = 366 * 86_400;

export const TaskName = z.string().regex(/^[a-z0-9]([a-z0-9._-]{0,48}[a-z0-9])?$/, {
  error: 'a task is named with 1 to 50 lower-case letters, digits or "._-", and starts and ends with a letter or digit',
});

/** Who paused a task that paused itself. No person can have this name. */
export const PAUSED_BY_ITSELF = '(itself)';

export const ScheduleSeconds = z.int().min(1).max(LONGEST_SCHEDULE_SECONDS);

/** What a run can say of its task. Only `good` and `bad` are about the target. */
const ANSWERS = ['good', 'bad', 'unreachable', 'invalid', 'refused', 'needs_grant'] as const;
export type Answer = (typeof ANSWERS)[number];

/** A task is `new` until its runs have given it another state. */
export const TaskState = z.enum(['new', ...ANSWERS]);
export type TaskState = z.infer<typeof TaskState>;

/** The last three leave a task's state as it is. */
export const RunOutcome = z.enum([...ANSWERS, 'own_trial', 'interrupted', 'missed']);
export type RunOutcome = z.infer<typeof RunOutcome>;

/** A run, or with the outcome `missed` a gap, from the first time that was missed to the moment that this was seen. */
export const ScheduledRun = z.object({
  n: z.int().describe('Counts from 1 in each task.'),
  started_at: Timestamp,
  ended_at: Timestamp.nullable(),
  outcome: RunOutcome.nullable().describe('Null while it runs.'),
  reason: z.string().nullable(),
  latency_ms: z.number().nullable(),
  missed: z.int().describe('How many runs a gap stands for.'),
  asked_by: z.string().nullable().describe('Who ran it out of turn.'),
  campaign_id: Id.nullable(),
  ask_id: Id.nullable(),
});
export type ScheduledRun = z.infer<typeof ScheduledRun>;

export const Schedule = z.object({
  id: Id,
  name: z.string(),
  source: z.enum(['config', 'added']),
  kind: z.enum(['argv', 'scenario', 'benchmark', 'hunt', 'prompt']),
  what: z.string().describe('The argv, the ids of the scenarios, the benchmark or the prompt.'),
  agents: z.array(z.string()),
  runs_as: z.string(),
  interval_seconds: z.int().nullable(),
  cron: z.string().nullable(),
  timezone: z.string().nullable(),
  for_seconds: z.number().describe('How long another answer must last to change the state.'),
  ...ShownAlertContext.shape,
  state: TaskState,
  reason: z.string().nullable(),
  since: Timestamp,
  changing: z
    .object({ to: z.enum(ANSWERS), since: Timestamp })
    .nullable()
    .default(null)
    .describe('Its newest runs say otherwise than `state`, but have not done so for `for_seconds` yet.'),
  activity: z.enum(['waiting', 'running', 'paused', 'ended']),
  paused: z.object({ by: z.string(), reason: z.string().nullable() }).nullable(),
  next_at: Timestamp.nullable(),
  ends_at: Timestamp.nullable(),
  last_run: ScheduledRun.nullable().describe('The newest that has ended.'),
});
export type Schedule = z.infer<typeof Schedule>;

export const ScheduleList = z.object({ schedules: z.array(Schedule).describe('By name.') });
export type ScheduleList = z.infer<typeof ScheduleList>;

export const ScheduleQuery = z.strictObject({
  limit: z.coerce.number().int().min(1).max(LIMITS.page_lines).default(60),
  before: z.coerce.number().int().min(1).optional().describe('The `next` of the page before.'),
});
export type ScheduleQuery = z.infer<typeof ScheduleQuery>;

/** The figures are of all the history that is kept, and not only of this page. */
export const ScheduleDetail = Schedule.extend({
  counts: z.partialRecord(RunOutcome, z.int()),
  availability: z.number().nullable().describe('Good runs, as a share of those that were good or bad.'),
  latency: z.object({ p50_ms: z.number(), p95_ms: z.number(), max_ms: z.number() }).nullable(),
  history: z.array(ScheduledRun).describe('Newest first.'),
  next: z.int().nullable(),
});
export type ScheduleDetail = z.infer<typeof ScheduleDetail>;

export const ScheduleRequest = z.strictObject({
  name: TaskName,
  run: z.discriminatedUnion('mode', [WrittenRequest, HuntRequest], { error: 'expected a mode of "written" or "hunt"' }),
  interval_seconds: ScheduleSeconds,
  duration_seconds: ScheduleSeconds.describe('No run starts later than this from now.'),
  for_seconds: z.number().min(0).max(86_400).default(0),
  ...AlertContext.shape,
});
export type ScheduleRequest = z.input<typeof ScheduleRequest>;

export const PauseRequest = z.strictObject({ reason: z.string().min(1).max(1000).optional() });
export type PauseRequest = z.infer<typeof PauseRequest>;

export const ScheduleGrantRequest = StandingGrantRequest.pick({ ttl_seconds: true, max_uses: true });
export type ScheduleGrantRequest = z.input<typeof ScheduleGrantRequest>;
