import type { Socket } from 'node:net';
import type { Strangers } from './strangers.ts';

const AT_ONCE = 512;
/** An agent has proved its key well within this time, or given up. */
const PROOF_MS = 20_000;
/** One that never proves a key outweighs so many that do. */
const DOUBT_OF_A_FAILURE = 8;
const MOST_DOUBT = 4 * AT_ONCE;

/**
 * The agents that have left the queue and not yet proved their keys. While there are many, the next ones wait, or a slow
 * line would let them all run out of time. But anyone can claim to be an agent and then stall. So the bound is lifted once
 * more than a few have failed, and until enough others have proved their keys.
 */
export class UnprovedAgents {
  /** When each was let in, oldest first. */
  readonly #sinceMs = new Map<Socket, number>();
  #doubt = 0;

  constructor(strangers: Strangers) {
    strangers.on('left', (socket, isTrusted) => this.#settle(socket, isTrusted));
  }

  add(socket: Socket): void {
    this.#sinceMs.set(socket, performance.now());
  }

  hasRoom(): boolean {
    for (const [socket, sinceMs] of this.#sinceMs) {
      if (performance.now() - sinceMs < PROOF_MS) break;
      this.#settle(socket, false);
    }
    return this.#sinceMs.size < AT_ONCE || this.#doubt >= AT_ONCE;
  }

  #settle(socket: Socket, hasProved: boolean): void {
    if (!this.#sinceMs.delete(socket)) return;
    this.#doubt = hasProved ? Math.max(0, this.#doubt - 1) : Math.min(MOST_DOUBT, this.#doubt + DOUBT_OF_A_FAILURE);
  }
}
