import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { VaultRefusal } from '@myrmex/config';
import { messageOf } from '@myrmex/protocol';
import type { Logger } from 'pino';
import { isOutage } from '../base/errors.ts';
import type { Gateway } from './gateway.ts';

const RETRY_MS = 1000;

/**
 * Runs a gateway until it is told to stop. One that the others have given up starts afresh, as after a crash: nothing
 * that it held in memory is used again, and what is left of its last life can reach neither the database nor a host.
 */
export class Lives {
  readonly #start: () => Promise<Gateway>;
  readonly #logger: Logger;
  readonly #stopping = new AbortController();
  readonly #hurrying = new AbortController();
  #current: Promise<Gateway> | undefined;

  constructor(start: () => Promise<Gateway>, logger: Logger) {
    this.#start = start;
    this.#logger = logger;
  }

  async run(): Promise<void> {
    const [stopRequested, hurried] = [once(this.#stopping.signal, 'abort'), once(this.#hurrying.signal, 'abort')];
    this.#current = this.#start();
    for (let gateway: Gateway | undefined = await this.#current; gateway; gateway = await this.#startAgain()) {
      try {
        await Promise.race([stopRequested, gateway.ousted]);
        if (this.#stopping.signal.aborted) await Promise.race([gateway.drain(), hurried, gateway.ousted]);
      } finally {
        await gateway.stop();
      }
    }
  }

  async reload(): Promise<void> {
    await (await this.#current?.catch(() => undefined))?.reload();
  }

  /** The gateway is drained first, unless this is called a second time. */
  stop(): void {
    if (this.#stopping.signal.aborted) this.#hurrying.abort();
    this.#stopping.abort();
  }

  async #startAgain(): Promise<Gateway | undefined> {
    while (!this.#stopping.signal.aborted) {
      try {
        this.#current = this.#start();
        return await this.#current;
      } catch (error) {
        // What cut this gateway off from its database may have cut it off from Vault too.
        if (!isOutage(error) && !(error instanceof VaultRefusal)) throw error;
        this.#logger.error(messageOf(error));
        await sleep(RETRY_MS);
      }
    }
    return undefined;
  }
}
