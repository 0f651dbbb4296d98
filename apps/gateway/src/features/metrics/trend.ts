const TREND_POINTS = 30;

/** One-sided, about 1 in 4,000 for independent noise. */
const LEAST_Z = 3.5;

/** Growth over the window must reach both to be reported. */
export interface LeastEffect {
  amount: number;
  percent: number;
}

export interface TrendVerdict {
  /** `unsure` lies between the two, and changes no alert, so that a borderline series does not flap. */
  shape: 'growing' | 'steady' | 'unsure';
  /** The Theil-Sen estimate, over `spanMs`. */
  growth: number;
  least: number;
  spanMs: number;
}

/** Cuts a window into 30 slices and keeps the lowest value of each, which leaves out spikes and garbage. */
export class Trend {
  readonly #sliceMs: number;
  readonly #slices: number[] = [];
  readonly #lows: number[] = [];

  constructor(windowMs: number) {
    this.#sliceMs = windowMs / TREND_POINTS;
  }

  /** Gives a verdict each time that a slice is complete, once there are 30. */
  add(atMs: number, value: number, effect: LeastEffect): TrendVerdict | undefined {
    const slice = Math.floor(atMs / this.#sliceMs);
    if (slice === this.#slices.at(-1)) {
      this.#lows.push(Math.min(value, this.#lows.pop() ?? value));
      return undefined;
    }
    const isFull = this.#lows.length === TREND_POINTS;
    const times = this.#slices.map((each) => each * this.#sliceMs);
    const verdict = isFull ? judge(times, this.#lows, effect) : undefined;
    if (isFull) for (const kept of [this.#slices, this.#lows]) kept.shift();
    this.#slices.push(slice);
    this.#lows.push(value);
    return verdict;
  }
}

function judge(times: readonly number[], values: readonly number[], effect: LeastEffect): TrendVerdict {
  const slopes = pairwiseSlopes(times, values);
  const spanMs = (times.at(-1) ?? 0) - (times[0] ?? 0);
  const growth = median(slopes) * spanMs;
  const least = Math.max(effect.amount, (effect.percent / 100) * median(values));
  const isGrowing =
    growth >= least && mannKendallZ(slopes, values.length) >= LEAST_Z && risesThroughout(values, growth);
  return { shape: isGrowing ? 'growing' : growth <= least / 2 ? 'steady' : 'unsure', growth, least, spanMs };
}

function pairwiseSlopes(times: readonly number[], values: readonly number[]): number[] {
  const slopes: number[] = [];
  for (let i = 1; i < values.length; i++) {
    for (let j = 0; j < i; j++)
      slopes.push(((values[i] ?? 0) - (values[j] ?? 0)) / ((times[i] ?? 0) - (times[j] ?? 0)));
  }
  return slopes;
}

/** The Mann-Kendall statistic, with no correction for ties, which errs towards silence. */
function mannKendallZ(slopes: readonly number[], n: number): number {
  const s = slopes.reduce((sum, slope) => sum + Math.sign(slope), 0);
  return (s - 1) / Math.sqrt((n * (n - 1) * (2 * n + 5)) / 18);
}

/**
 * A step, a slow sawtooth and a warm-up all pass the rank test. In the first two, floor and ceiling do not both rise
 * from each third to the next by half of what a straight line would give. A warm-up slows down.
 */
function risesThroughout(values: readonly number[], growth: number): boolean {
  const size = values.length / 3;
  const thirds = [0, 1, 2].map((index) => values.slice(index * size, (index + 1) * size));
  const risesOf = (level: (part: number[]) => number): [number, number] => {
    const [first = 0, second = 0, third = 0] = thirds.map(level);
    return [second - first, third - second];
  };
  const edges = [...risesOf((part) => Math.min(...part)), ...risesOf((part) => Math.max(...part))];
  const [early, late] = risesOf(median);
  return Math.min(...edges) >= growth / 6 && late >= 0.7 * early;
}

function median(values: readonly number[]): number {
  const sorted = new Float64Array(values).sort();
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? 0) + (sorted[Math.ceil(middle)] ?? 0)) / 2;
}
