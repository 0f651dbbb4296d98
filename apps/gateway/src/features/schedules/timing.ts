import { Cron } from 'croner';
import { plainCronLine } from './cron-line.ts';

/** The zones that people most often mean by an abbreviation. */
const MEANT: readonly [RegExp, string][] = [
  [/^BST$/, 'Europe/London'],
  [/^(CEST|MEST)$/, 'Europe/Berlin'],
  [/^IST$/, 'Asia/Kolkata, Europe/Dublin or Asia/Jerusalem'],
  [/^E[SD]?T$/, 'America/New_York'],
  [/^C[SD]?T$/, 'America/Chicago or Asia/Shanghai'],
  [/^M[SD]?T$/, 'America/Denver or America/Phoenix'],
  [/^P[SD]?T$/, 'America/Los_Angeles'],
  [/^JST$/, 'Asia/Tokyo'],
  [/^AE[SD]?T$/, 'Australia/Sydney'],
];

/** Names in the time zone database that look like abbreviations, and whose clocks are those of the place. */
const REAL_NAMES = ['GMT', 'UCT', 'CET', 'EET', 'MET', 'WET', 'HST', 'EGYPT'];

export type Timing = { everyMs: number } | { cron: string; timezone: string };

/** A time of `cron` was chosen for a reason, so a run that is later than this is left out. */
const CRON_GRACE_MS = 300_000;
/** A larger step is taken for the correction of a wrong clock, and no time on either side of it is owed. */
const LARGEST_STEP_MS = 3 * 3_600_000;
const MOST_CRON_TIMES_COUNTED = 1000;

export interface Passed {
  /** How many of the task's times lie from `dueMs` to now. */
  count: number;
  /** Whether the last of them may still be run. */
  isFresh: boolean;
  nextMs: number;
}

/** Throws if the pattern or the zone is bad, or if no such time will ever come. */
export function nextAfter(timing: Timing, ms: number): number {
  if ('everyMs' in timing) return ms + timing.everyMs;
  const next = cronOf(timing).nextRun(new Date(ms));
  if (!next) throw new RangeError('no such time will ever come');
  return next.getTime();
}

/** For a `dueMs` that is not after `nowMs`. An interval keeps its beat, however late this is asked. */
export function timesPassed(timing: Timing, dueMs: number, nowMs: number): Passed {
  if ('everyMs' in timing) {
    const count = Math.floor((nowMs - dueMs) / timing.everyMs) + 1;
    return { count, isFresh: true, nextMs: dueMs + count * timing.everyMs };
  }
  let count = 1;
  for (let ms = nextAfter(timing, dueMs); ms <= nowMs && count <= MOST_CRON_TIMES_COUNTED; ms = nextAfter(timing, ms))
    count++;
  const graceFromMs = nowMs - CRON_GRACE_MS;
  const isFresh = dueMs >= graceFromMs || nextAfter(timing, graceFromMs) <= nowMs;
  return { count, isFresh, nextMs: nextAfter(timing, nowMs) };
}

/** When a task is due after the clock was set by `stepMs`, which is 0 where that is unknown, as at a start. */
export function afterClockStep(timing: Timing, dueMs: number, nowMs: number, stepMs: number): number {
  if ('everyMs' in timing) return Math.min(dueMs + stepMs, nowMs + timing.everyMs);
  if (dueMs <= nowMs) return stepMs > 0 && stepMs <= LARGEST_STEP_MS ? nowMs : dueMs;
  return dueMs > nextAfter(timing, nowMs + LARGEST_STEP_MS) ? nextAfter(timing, nowMs) : dueMs;
}

function cronOf({ cron, timezone }: { cron: string; timezone: string }): Cron {
  return new Cron(plainCronLine(cron), { timezone, mode: '5-part' });
}

/** Says what is wrong with the name of a time zone, if anything. */
export function timeZoneProblem(name: string): string | undefined {
  const upper = name.toUpperCase();
  // Intl takes many abbreviations, and not as people mean them: BST is Bangladesh, and EST has no summer time.
  if (/^[A-Z]{1,4}T$/.test(upper) && !REAL_NAMES.includes(upper)) {
    const meant = MEANT.find(([pattern]) => pattern.test(upper))?.[1] ?? 'Europe/Berlin';
    return `${upper} is an abbreviation, which does not settle the place or its summer time; name the zone, such as ${meant}`;
  }
  try {
    new Intl.DateTimeFormat('en', { timeZone: name });
    return undefined;
  } catch {
    return 'expected the name of a time zone, such as Europe/Berlin';
  }
}
