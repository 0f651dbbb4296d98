import type { GatewayRow } from '../store/gateways.ts';

/**
 * Finds the gateways whose beats have stopped. It compares no clocks, and counts only time in which it was itself
 * watching, so an outage of the database or a pause of this process is blamed on nobody.
 */
export class Silences {
  #since = new Map<string, number>();
  #lastLookMs = Number.NEGATIVE_INFINITY;

  /** Call it as soon as `rows` have been read. `askedMs` is a time before they were asked for. */
  tooLong(rows: readonly GatewayRow[], askedMs: number, nowMs = performance.now()): GatewayRow[] {
    const [before, gapMs] = [this.#since, nowMs - this.#lastLookMs];
    [this.#since, this.#lastLookMs] = [new Map(), nowMs];
    return rows.filter(({ id, epoch, beat, timeout_ms }) => {
      const sign = `${id} ${epoch} ${beat}`;
      const sinceMs = (gapMs < timeout_ms / 2 ? before.get(sign) : undefined) ?? nowMs;
      this.#since.set(sign, sinceMs);
      return askedMs - sinceMs > timeout_ms;
    });
  }

  forget(): void {
    this.#since.clear();
  }
}
