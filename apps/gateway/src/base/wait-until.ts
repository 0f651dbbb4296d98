import { setTimeout as sleep } from 'node:timers/promises';

const POLL_MS = 50;

/** Resolves once the condition holds or the signal has aborted. */
export async function waitUntil(condition: () => boolean, signal: AbortSignal): Promise<void> {
  while (!signal.aborted && !condition()) await sleep(POLL_MS);
}
