import { setTimeout as sleep } from 'node:timers/promises';
import { ClientError } from '@myrmex/client';

const RETRY_MS = 500;
const RETRIES = 20;
/** With these the gateway is there, and says that it waits for its database or for a leader. */
const PASSING = ['STORE_UNWRITABLE', 'NO_LEADER'];
const PASSING_RETRIES = 600;

/** Sends a request that is safe to repeat until the gateway answers it, or has been silent for a while. */
export async function persist<T>(request: () => Promise<T>, signal: AbortSignal): Promise<T> {
  for (let [failures, waits] = [0, 0]; ; ) {
    signal.throwIfAborted();
    try {
      return await request();
    } catch (error) {
      if (!(error instanceof ClientError) || error.fate === 'rejected') throw error;
      if (PASSING.includes(error.info.code) ? waits++ === PASSING_RETRIES : failures++ === RETRIES) throw error;
    }
    await sleep(RETRY_MS, undefined, { signal });
  }
}
