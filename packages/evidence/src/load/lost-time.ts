export type Interval = readonly [fromMs: number, toMs: number];

/** Returns how many of the sorted numbers are below the value. */
function countBelow(sorted: ArrayLike<number>, value: number): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] ?? 0) < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Holds times that were ours and not the target's, and says how much of any stretch they take up. */
export class LostTime {
  /** They are in order, and do not touch. */
  readonly intervals: Interval[] = [];
  readonly #starts: number[];
  readonly #totals = [0];

  constructor(intervals: readonly Interval[]) {
    for (const [fromMs, toMs] of intervals.filter(([from, to]) => to > from).sort(([a], [b]) => a - b)) {
      const last = this.intervals.at(-1);
      // Times are rounded to microseconds, so neighbours may be that far apart.
      if (last && fromMs <= last[1] + 0.01) this.intervals.splice(-1, 1, [last[0], Math.max(last[1], toMs)]);
      else this.intervals.push([fromMs, toMs]);
    }
    this.#starts = this.intervals.map(([fromMs]) => fromMs);
    for (const [fromMs, toMs] of this.intervals) this.#totals.push((this.#totals.at(-1) ?? 0) + toMs - fromMs);
  }

  between(fromMs: number, toMs: number): number {
    return toMs > fromMs ? this.#until(toMs) - this.#until(fromMs) : 0;
  }

  #until(ms: number): number {
    const count = countBelow(this.#starts, ms);
    return (this.#totals[count] ?? 0) - Math.max(0, (this.intervals[count - 1]?.[1] ?? -Infinity) - ms);
  }
}
