import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { waitUntil } from '../base/wait-until.ts';
import type { Connection } from './connection.ts';
import type { Fleet } from './fleet.ts';

/** Few enough that the other gateways greet each at once, since a host's calls wait while it is on its way. */
const AT_ONCE = 32;
const IDLE_WAIT_MS = 1000;
const ROUND_MS = 100;

/**
 * Sends this gateway's hosts to the others, until none is left or the signal aborts. `inTrials` gives the hosts that
 * must stay for now, or undefined if that is not known.
 */
export async function moveHosts(
  fleet: Fleet,
  inTrials: () => Promise<readonly string[] | undefined>,
  signal: AbortSignal,
): Promise<void> {
  const paced = pLimit(AT_ONCE);
  const begun = new WeakSet<Connection>();

  async function move(connection: Connection): Promise<void> {
    await waitUntil(() => connection.isIdle, signal, IDLE_WAIT_MS);
    if (signal.aborted || !connection.isOpen) return;
    await fleet.move(connection);
    await fleet.arrival(connection.agent.id);
  }

  while (!signal.aborted && (fleet.allOwn().length > 0 || paced.activeCount > 0)) {
    const left = fleet.allOwn().filter((connection) => !begun.has(connection));
    const staying = left.length > 0 ? await inTrials() : undefined;
    for (const connection of left) {
      if (!staying || staying.includes(connection.agent.id)) continue;
      begun.add(connection);
      void paced(move, connection);
    }
    await sleep(ROUND_MS);
  }
}
