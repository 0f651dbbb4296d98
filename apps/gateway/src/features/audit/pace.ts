import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';

/** With nobody waiting, all checks together rest this many times as long as they work. */
const REST_FACTOR = 9;
/** Calls go first. While other work takes more than this share of the event loop, a rest is this many times as long. */
const [BUSY_SHARE, BUSY_FACTOR] = [0.5, 5];
/** A rest is taken in steps, so that it ends soon after someone starts to wait. */
const NAP_MS = 20;

/** Shares out the event loop's time among all that read logs in the background. */
export class Pace {
  readonly #stopping = new AbortController();
  #rest = { fromMs: 0, ms: 0, loop: performance.eventLoopUtilization() };
  #waiting = 0;

  get signal(): AbortSignal {
    return this.#stopping.signal;
  }

  stop(): void {
    this.#stopping.abort();
  }

  /** Does a few milliseconds of work when its turn comes. Rejects once the gateway is stopping. */
  async step<T>(work: () => T, extraMs = 0): Promise<T> {
    await nextTurn();
    while (this.#waiting === 0 && this.#isResting && !this.signal.aborted) await sleep(NAP_MS);
    this.signal.throwIfAborted();
    const startMs = performance.now();
    try {
      return work();
    } finally {
      const endMs = performance.now();
      // A step during which the whole machine stood still must not earn minutes of rest.
      const ms = Math.min(endMs - startMs + extraMs, 100) * REST_FACTOR;
      this.#rest = { fromMs: endMs, ms, loop: performance.eventLoopUtilization() };
    }
  }

  get #isResting(): boolean {
    const { fromMs, ms, loop } = this.#rest;
    const isBusy = performance.eventLoopUtilization(loop).utilization > BUSY_SHARE;
    return performance.now() - fromMs < ms * (isBusy ? BUSY_FACTOR : 1);
  }

  /** Nothing rests until `work` is done. Each step still gives the event loop back. */
  async hurry<T>(work: () => Promise<T>): Promise<T> {
    this.#waiting++;
    try {
      return await work();
    } finally {
      this.#waiting--;
    }
  }
}

/** Runs a task that never rejects, one run at a time. All who ask during a run share the next one. */
export class Lane {
  #running: Promise<void> | undefined;
  #next: Promise<void> | undefined;

  get isBusy(): boolean {
    return this.#running !== undefined;
  }

  run(task: () => Promise<void>): Promise<void> {
    if (this.#running) {
      this.#next ??= this.#running.then(() => {
        this.#next = undefined;
        return this.run(task);
      });
      return this.#next;
    }
    this.#running = task().finally(() => {
      this.#running = undefined;
    });
    return this.#running;
  }

  async idle(): Promise<void> {
    await (this.#next ?? this.#running);
  }
}
