import { GatewayError } from '../../base/errors.ts';

export const WINDOW_MS = 60_000;

/** A limit of 0 is no limit. Both methods refuse a call past the limit, and only `take` counts. */
export interface Rates {
  take(caller: { token_id: string }, agentId: string, tool: string, perMinute: number): void | Promise<void>;
  check(caller: { token_id: string }, agentId: string, tool: string, perMinute: number): void | Promise<void>;
}

/** Counts calls over the last minute. A refused call is not counted, so a caller who keeps trying gets through again. */
export class RateLimiter implements Rates {
  readonly #monotonicMs: () => number;
  /** The times of each key's calls. Keys are in the order of their last use, so idle ones are at the front. */
  readonly #times = new Map<string, number[]>();

  constructor(monotonicMs: () => number) {
    this.#monotonicMs = monotonicMs;
  }

  take(caller: { token_id: string }, agentId: string, tool: string, perMinute: number): void {
    this.#admit(caller, agentId, tool, perMinute, true);
  }

  check(caller: { token_id: string }, agentId: string, tool: string, perMinute: number): void {
    this.#admit(caller, agentId, tool, perMinute, false);
  }

  #admit({ token_id }: { token_id: string }, agentId: string, tool: string, perMinute: number, counts: boolean): void {
    if (perMinute === 0) return;
    const key = `${token_id} ${agentId} ${tool}`;
    const now = this.#monotonicMs();
    const isRecent = (time: number): boolean => time > now - WINDOW_MS;
    for (const [idle, times] of this.#times) {
      if (isRecent(times.at(-1) ?? 0)) break;
      this.#times.delete(idle);
    }

    const times = this.#times.get(key) ?? [];
    times.splice(0, times.findIndex(isRecent));
    const blocking = times.at(-perMinute);
    if (blocking !== undefined) throw rateLimited(perMinute, blocking + WINDOW_MS - now);
    if (!counts) return;
    times.push(now);
    this.#times.delete(key);
    this.#times.set(key, times);
  }
}

export function rateLimited(perMinute: number, waitMs: number): GatewayError {
  const limit = `this caller may use this tool on this host ${perMinute} times a minute`;
  return new GatewayError('RATE_LIMITED', `${limit}; try again in ${Math.ceil(waitMs / 1000)} s`);
}
