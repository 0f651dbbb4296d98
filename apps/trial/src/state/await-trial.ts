import { existsSync, type FSWatcher, watch } from 'node:fs';
import { join } from 'node:path';
import { namesIn } from './files.ts';
import { leaveSlot, takeSlot } from './slots.ts';
import { TrialFolder } from './trial-folder.ts';

/** This is well within the time that an agent gives a command, and lets a call stand in its queue. */
const WAIT_MS = 20_000;
/** Each poll that waits is a process beside the targets. */
const MOST_WAITING = 8;
const LOOK_MS = 50;

/**
 * Waits until the trial is over, but not for long, since a call that waits takes up one of the agent's slots.
 * Half of those stay free for other work. The time is shared with the trials that have no poll waiting, so that they
 * get their turn.
 */
export async function awaitTrial(folder: TrialFolder, agentSlots: number): Promise<void> {
  const waiting = join(folder.stateDir, 'slots', 'polls');
  const isRunning = (): boolean => folder.isSupervised() && !existsSync(folder.at('done.json'));
  const shareMs = (): number =>
    WAIT_MS / (1 + Math.max(0, TrialFolder.all(folder.stateDir).length - namesIn(waiting).length));
  if (!isRunning() || !mayWait(waiting, Math.min(MOST_WAITING, Math.floor(agentSlots / 2)))) return;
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

function mayWait(waiting: string, most: number): boolean {
  try {
    return most > 0 && takeSlot(waiting, most);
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
