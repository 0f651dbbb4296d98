import { setTimeout as sleep } from 'node:timers/promises';
import type { JobClient } from '@myrmex/client';
import type { PlannedTrial } from '@myrmex/evidence';
import { type AiTarget, LIMITS, messageOf } from '@myrmex/protocol';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Logger } from 'pino';
import { sleepUntil } from './repeat.ts';
import { playServiceTrial } from './service-trial.ts';
import { Stepper, Unanswered } from './stepper.ts';

const WAIT_MS = 100;

/** Trials of AI agents run side by side, and the host queues what is too many for it. One of a service runs alone. */
export async function runTrials(client: JobClient, trials: readonly PlannedTrial[], logger: Logger): Promise<void> {
  const running = new Set<Promise<void>>();
  // The trials of a run stage their source one after another, so that only the first sends it to a host.
  const inTurn = pLimit(1);
  for (const trial of trials) {
    const runsAlone = trial.scenario.kind === 'service';
    while (running.size >= (runsAlone ? 1 : LIMITS.parallel_ai_trials)) await Promise.race(running);
    // One that fails stays in the set, for the next wait to throw its error.
    const ended: Promise<void> = runTrial(client, trial, inTurn, logger).then(() => void running.delete(ended));
    ended.catch(() => {});
    running.add(ended);
    if (runsAlone) await ended;
  }
  await Promise.all(running);
}

async function runTrial(client: JobClient, trial: PlannedTrial, inTurn: LimitFunction, logger: Logger): Promise<void> {
  let { state } = await client.startTrial(trial.id);
  while (state === 'waiting') {
    await sleep(WAIT_MS);
    ({ state } = await client.startTrial(trial.id));
  }
  if (state === 'skipped') return;
  let abort = false;
  try {
    const [stepper, { scenario, target = {} }] = [new Stepper(client, trial), trial];
    if (state === 'started')
      await (scenario.kind === 'ai' ? playAiTrial(stepper, target, inTurn) : playServiceTrial(stepper, scenario));
  } catch (error) {
    abort = true;
    if (!(error instanceof Unanswered)) logger.info({ trial_id: trial.id }, `aborting the trial: ${messageOf(error)}`);
  }
  await client.endTrial({ trial_id: trial.id, abort });
}

// A poll waits on the host for the trial's end. These space out the polls that come back early, as on a crowded host,
// since each starts a process that takes its CPU from the target.
const FIRST_POLL_MS = 300;
const LONGEST_POLL_MS = 2000;

/** The host runs the trial by itself. This starts it, waits, fetches what it recorded, and has it removed. */
async function playAiTrial(stepper: Stepper, { source }: Partial<AiTarget>, inTurn: LimitFunction): Promise<void> {
  if (source) await inTurn(() => stage(stepper, source.pages.length));
  await stepper.verb('start');
  const pages = await pollUntilDone(stepper);
  for (let page = 1; page <= pages; page++) await stepper.verb('collect', page);
  await stepper.undo();
}

/** Gives the number of pages that are left to collect. */
async function pollUntilDone(stepper: Stepper): Promise<number> {
  for (let round = 1; ; round++) {
    const nextAtMs = performance.now() + Math.min(FIRST_POLL_MS * 1.4 ** (round - 1), LONGEST_POLL_MS);
    const { pages } = await stepper.verb('poll', round);
    if (pages !== undefined) return pages;
    await sleepUntil(nextAtMs);
  }
}

async function stage(stepper: Stepper, pages: number): Promise<void> {
  if ((await stepper.verb('staged')).outcome === 'held') return;
  for (let page = 1; page <= pages; page++) await stepper.verb('stage', page);
}
