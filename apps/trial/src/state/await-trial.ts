import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { namesIn } from './files.ts';
import { leaveSlot, takeSlot } from './slots.ts';
import { TrialFolder } from './trial-folder.ts';

/** This is well within the time that an agent gives a command, and lets a call stand in its queue. */
const WAIT_MS = 20_000;
/** An agent runs 16 calls at once by default. The other half stays free for other work. */
const MOST_WAITING = 8;
const [SHORTEST_REST_MS, LONGEST_REST_MS] = [4, 50];

/**
 * Waits until the trial is over, but not for long, since a call that waits takes up one of the agent's slots.
 * The call of each trial that has none waiting may be in the agent's queue. The time is shared with those, so that
 * none stays there for too long, however few slots the agent has.
 */
export async function awaitTrial(folder: TrialFolder): Promise<void> {
  const waiting = join(folder.stateDir, 'slots', 'polls');
  const isRunning = (): boolean => folder.isSupervised() && !existsSync(folder.at('done.json'));
  const shareMs = (): number =>
    WAIT_MS / (1 + Math.max(0, TrialFolder.all(folder.stateDir).length - namesIn(waiting).length));
  if (!isRunning() || !mayWait(waiting)) return;
  const startMs = performance.now();
  for (let waitedMs = 0; isRunning() && waitedMs < shareMs(); waitedMs = performance.now() - startMs) {
    await sleep(Math.min(SHORTEST_REST_MS + waitedMs / 100, LONGEST_REST_MS));
  }
  leaveSlot(waiting);
}

function mayWait(waiting: string): boolean {
  try {
    return takeSlot(waiting, MOST_WAITING);
  } catch {
    // A poll must get its answer on a full disk too.
    return false;
  }
}
