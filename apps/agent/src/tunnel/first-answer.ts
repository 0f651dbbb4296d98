/**
 * Tries each way in turn, and gives the first success, or undefined if all fail. One that takes longer than `patienceMs`
 * goes on while the others are tried, and tried again. So neither a gateway that hangs nor one that is only slow costs much.
 * An attempt must clean up if its signal is aborted, which happens to all but the winner.
 */
export function firstAnswer<Way, Result>(
  ways: readonly Way[],
  attempt: (way: Way, signal: AbortSignal) => Promise<Result>,
  patienceMs: number,
  stop: AbortSignal,
): Promise<Result | undefined> {
  return new Promise((resolve) => {
    const [untried, failed] = [[...ways], [] as Way[]];
    const running = new Set<AbortController>();
    let firstTriesLeft = ways.length;
    let timer: NodeJS.Timeout | undefined;
    const giveUp = (): void => end(undefined);

    function end(result: Result | undefined): void {
      clearTimeout(timer);
      stop.removeEventListener('abort', giveUp);
      for (const each of running) each.abort();
      resolve(result);
    }

    function startNext(): void {
      clearTimeout(timer);
      timer = setTimeout(startNext, patienceMs);
      const isFirstTry = untried.length > 0;
      const way = untried.shift() ?? (firstTriesLeft > 0 ? failed.shift() : undefined);
      if (way === undefined) return;
      const own = new AbortController();
      running.add(own);
      const isStillWanted = (): boolean => running.delete(own) && !own.signal.aborted;
      attempt(way, own.signal).then(
        (result) => isStillWanted() && end(result),
        () => isStillWanted() && onFailure(way, isFirstTry),
      );
    }

    function onFailure(way: Way, isFirstTry: boolean): void {
      failed.push(way);
      if (isFirstTry) firstTriesLeft--;
      if (untried.length > 0) startNext();
      else if (running.size === 0) giveUp();
    }

    stop.addEventListener('abort', giveUp);
    if (stop.aborted || ways.length === 0) giveUp();
    else startNext();
  });
}
