import { setTimeout as sleep } from 'node:timers/promises';

/**
 * Tries each in turn, and gives the first success, or undefined if all fail. One that takes longer than `patienceMs`
 * goes on while the next is tried, so neither a gateway that hangs nor one that is only slow costs much.
 * An attempt must clean up if its signal is aborted, which happens to all but the winner.
 */
export async function firstAnswer<Way, Result>(
  ways: readonly Way[],
  attempt: (way: Way, signal: AbortSignal) => Promise<Result>,
  patienceMs: number,
  stop: AbortSignal,
): Promise<Result | undefined> {
  const running = new Map<AbortController, Promise<void>>();
  const won = new AbortController();
  let winner: Result | undefined;
  const abandon = (): void => {
    for (const each of running.keys()) each.abort();
  };
  stop.addEventListener('abort', abandon);
  for (const way of ways) {
    if (won.signal.aborted || stop.aborted) break;
    const own = new AbortController();
    const succeed = (result: Result): void => {
      if (own.signal.aborted) return;
      winner = result;
      running.delete(own);
      won.abort();
      abandon();
    };
    const ended = attempt(way, own.signal).then(succeed, () => {});
    running.set(own, ended);
    await Promise.race([ended, sleep(patienceMs, undefined, { signal: won.signal, ref: false }).catch(() => {})]);
  }
  if (!won.signal.aborted) await Promise.all(running.values());
  stop.removeEventListener('abort', abandon);
  return winner;
}
