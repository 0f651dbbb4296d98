import { existsSync, type FSWatcher, watch } from 'node:fs';
import { join } from 'node:path';
import { namesIn } from './files.ts';
import { leaveSlot, takeSlot } from './slots.ts';
import { TrialFolder } from './trial-folder.ts';

/** This is well within the time that an agent gives a command, and lets a call stand in its queue. */
const WAIT_MS = 20_000;
/** An agent runs 16 calls at once by default. The other half stays free for other work. */
const MOST_WAITING = 8;
const LOOK_MS = 50;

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
  let wake = (): void => {};
  const watcher = watchForEnd(folder, () => wake());
  while (isRunning() && performance.now() - startMs < shareMs()) {
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      [wake, timer] = [resolve, setTimeout(resolve, LOOK_MS)];
    });
    clearTimeout(timer);
  }
  watcher?.close();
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

function watchForEnd(folder: TrialFolder, onEnd: () => void): FSWatcher | undefined {
  try {
    return watch(folder.path, (_, name) => name === 'done.json' && onEnd()).on('error', () => {});
  } catch {
    // The user may have no watches left. The next look then finds the end.
    return undefined;
  }
}
