import { LIMITS } from '@myrmex/protocol';

/** A server has broken a bound. The message is the gateway's own, so anyone may read it. */
export class UpstreamFault extends Error {
  override readonly name = 'UpstreamFault';
}

export function tooLarge(): UpstreamFault {
  return new UpstreamFault(`it sent a message over the limit of ${LIMITS.upstream_message_bytes} bytes`);
}

const MOST = { bytes: (LIMITS.upstream_parallel_calls + 2) * LIMITS.upstream_message_bytes, messages: 5000 };
const AT_FIRST = { bytes: LIMITS.upstream_message_bytes, messages: 1000 };
const PER_REQUEST = { bytes: LIMITS.upstream_message_bytes, messages: 200 };
const PER_SECOND = { bytes: 65_536, messages: 100 };

/** How much a server may still send. Each request earns it room for an answer, and time earns it a little more. */
export class Allowance {
  #left = { ...AT_FIRST };
  #sinceMs = performance.now();

  expectAnswer(): void {
    this.#earn(PER_REQUEST, 1);
  }

  /** Call it before the work of reading, which is what a flood costs. */
  spend(bytes: number, messages: number): void {
    const nowMs = performance.now();
    this.#earn(PER_SECOND, (nowMs - this.#sinceMs) / 1000);
    this.#sinceMs = nowMs;
    this.#left.bytes -= bytes;
    this.#left.messages -= messages;
    if (this.#left.bytes < 0 || this.#left.messages < 0)
      throw new UpstreamFault('it sent far more than it was asked for');
  }

  #earn({ bytes, messages }: typeof MOST, times: number): void {
    this.#left = {
      bytes: Math.min(MOST.bytes, this.#left.bytes + bytes * times),
      messages: Math.min(MOST.messages, this.#left.messages + messages * times),
    };
  }
}

/** What a transport reports to. */
export interface Wire {
  allowance: Allowance;
  /** Ends the connection. `detail` is for the gateway's output alone. */
  fail(error: unknown, detail?: string): void;
}
