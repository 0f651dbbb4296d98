import { setTimeout as sleep } from 'node:timers/promises';

const POLL_MS = 50;

/**
 * Resolves once the condition holds, the signal has aborted or `ms` have passed. A timeout that only `AbortSignal.any`
 * holds will not do for that, since Node.js 20 may collect it before it fires.
 */
export async function waitUntil(condition: () => boolean, signal: AbortSignal, ms = Infinity): Promise<void> {
  const deadline = performance.now() + ms;
  while (!signal.aborted && !condition() && performance.now() < deadline) await sleep(POLL_MS);
}
