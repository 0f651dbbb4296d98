import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../support/processes.ts';

const RETRY_MS = 100;

const isUnsettled = ({ status, error }) =>
  status === 'unknown' && ['CONNECTION_LOST', 'RECEIPT_MISSING', 'STORE_UNWRITABLE'].includes(error?.code);

/**
 * A caller that takes the gateway at its word. With no answer or an open one, it asks again under the same key. Told that
 * nothing ran, it sends the same argv as a new call, so a false "nothing ran" shows as a line that is written twice.
 */
export function trustingCaller(fleet) {
  const results = new Map();
  const met = { 'no answer': 0 };

  async function send(argv, idempotency_key) {
    const result = await fleet.call(argv, { idempotency_key }).catch(() => undefined);
    const kind = result?.status ? (result.error?.code ?? result.status) : 'no answer';
    met[kind] = (met[kind] ?? 0) + 1;
    if (result?.status && !isUnsettled(result)) return result;
    await sleep(RETRY_MS);
    return undefined;
  }

  return {
    /** The last word on each line. */
    results,
    /** How often each kind of answer came. */
    met,
    async call(argv) {
      const line = argv.at(-1);
      for (let attempt = 1; !results.has(line); attempt++) {
        const result = await until(
          () => send(argv, `${line} ${attempt}`),
          () =>
            `an answer for ${line}:\n${fleet.gateway.process.stderr.slice(-2000)}\n${fleet.agent.process.stderr.slice(-2000)}`,
        );
        if (result.status === 'denied' || result.status === 'unreachable') await sleep(RETRY_MS);
        else results.set(line, result);
      }
    },
  };
}
