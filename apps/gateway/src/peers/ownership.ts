/**
 * Where a request is served, when there are several gateways.
 *
 * - `here`: at the gateway that it reached.
 * - `leader`: it changes work, or needs what only the leader knows.
 * - `ask`: as `leader`, and it starts an ask, which cannot be handed over.
 * - `leader_if_any`: it only reads. The leader knows what is going on now, and what is stored will do without one.
 */
export type Place = 'here' | 'leader' | 'ask' | 'leader_if_any';

/** Whether this gateway takes requests about work. Without that it passes them on, or lets them wait for a leader. */
export class Ownership {
  /** `finishing` is the last part of a handover, in which it waits for the open asks. */
  state: 'none' | 'owner' | 'finishing';
  readonly #changes = new Map<Promise<unknown>, Place>();

  constructor(isShared: boolean) {
    this.state = isShared ? 'none' : 'owner';
  }

  get isOwner(): boolean {
    return this.state !== 'none';
  }

  get isTakingAsk(): boolean {
    return [...this.#changes.values()].includes('ask');
  }

  serves(place: Place): boolean {
    return place === 'here' || (place === 'ask' ? this.state === 'owner' : this.isOwner);
  }

  /** For a request that may change work. The work is not given up before it has ended. */
  track<T>(change: Promise<T>, place: Place): Promise<T> {
    this.#changes.set(change, place);
    return change.finally(() => this.#changes.delete(change));
  }

  /** Takes no more requests. Resolves once those that may change work have ended. */
  async end(): Promise<void> {
    this.state = 'none';
    await Promise.allSettled(this.#changes.keys());
  }
}
