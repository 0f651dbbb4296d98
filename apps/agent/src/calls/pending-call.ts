import { type Call, type EndLeases, type ErrorInfo, errorInfo, leaseIdOf, tierExceeds } from '@myrmex/protocol';
import { isTarget } from '../leases/lease-log.ts';
import type { EndCause } from '../leases/stored-lease.ts';

/** What a network fault must spare, each as `IP PORT`. */
export interface FarEnds {
  tunnel: string;
  /** Where the agent may move to while the fault lasts. */
  others: readonly string[];
}

export interface Obstacle {
  error: ErrorInfo;
  /** What the call's own lease closes with, if it has one already. */
  cause: EndCause;
}

/** A call from its arrival on. Until the moment that it starts, it can be dropped. */
export class PendingCall {
  readonly call: Call;
  /** `IP PORT` of the tunnel that it came through. */
  readonly farEnds: FarEnds;
  readonly #opensLease: boolean;
  readonly #isLeaseOpen: (id: string) => boolean;
  #droppedFor: EndCause | undefined;

  constructor(call: Call, farEnds: FarEnds, opensLease: boolean, isLeaseOpen: (id: string) => boolean) {
    this.call = call;
    this.farEnds = farEnds;
    this.#opensLease = opensLease;
    this.#isLeaseOpen = isLeaseOpen;
  }

  /** A lease that is not open yet must not open after the request to end it was answered. */
  dropFor(target: EndLeases['target'], cause: EndCause): void {
    const { call_id, context, tier } = this.call;
    const isHalted = target === 'all' && cause.reason !== 'agent_stopped' && tierExceeds(tier ?? 'read', 'read');
    const isEnded = this.#opensLease && isTarget(target, { lease_id: leaseIdOf(call_id), context });
    if (isHalted || isEnded) this.#droppedFor ??= cause;
  }

  /** Why the call may not start now. Ask again after every wait. */
  get obstacle(): Obstacle | undefined {
    const { within_lease: within } = this.call;
    if (within !== undefined && !this.#isLeaseOpen(within)) {
      const error = errorInfo('LEASE_ENDED', `the call was to run within ${within}, which is not open; nothing ran`);
      return { error, cause: this.#droppedFor ?? { reason: 'aborted' } };
    }
    if (!this.#droppedFor) return undefined;
    const message = `the call was dropped before it started (${this.#droppedFor.reason}); nothing ran`;
    return { error: errorInfo('CALL_DROPPED', message), cause: this.#droppedFor };
  }
}
