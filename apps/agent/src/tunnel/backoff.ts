const FIRST_CEILING_MS = 1000;
const LAST_CEILING_MS = 20_000;
const ELSEWHERE_CEILING_MS = 2000;
const LEASED_CEILING_MS = 2000;
const STABLE_MS = 30_000;

/** Spreads reconnections out from the very first, so that a fleet does not return to a gateway all at once. */
export class Backoff {
  readonly #random: () => number;
  #ceilingMs = FIRST_CEILING_MS;

  constructor(random: () => number) {
    this.#random = random;
  }

  /**
   * How long to wait after a connection that lasted this long. One that fell at once counts as a failure, but not
   * against another gateway that is open. A host with an open lease tries often, since its deadman is running.
   */
  delayAfter(connectedMs: number, hasElsewhere = false, hasLease = false): number {
    if (hasLease) this.#ceilingMs = Math.min(this.#ceilingMs, LEASED_CEILING_MS);
    if (connectedMs > 0 && hasElsewhere) this.#ceilingMs = Math.min(this.#ceilingMs, ELSEWHERE_CEILING_MS);
    if (connectedMs >= STABLE_MS) this.#ceilingMs = FIRST_CEILING_MS;
    const delayMs = this.#ceilingMs * (0.1 + 0.9 * this.#random());
    this.#ceilingMs = Math.min(2 * this.#ceilingMs, LAST_CEILING_MS);
    return delayMs;
  }
}
