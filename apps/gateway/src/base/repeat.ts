import { messageOf } from '@myrmex/protocol';
import type { Logger } from 'pino';
import { refusalOf } from './errors.ts';

/** Runs a chore now and then at this interval. An outage of the database is reported once, by whatever watches it. */
export function repeat(everyMs: number, chore: () => Promise<void>, logger: Logger): NodeJS.Timeout {
  const warn = (error: unknown): void => {
    if (refusalOf(error)?.code !== 'STORE_UNWRITABLE') logger.warn(`housekeeping failed: ${messageOf(error)}`);
  };
  const run = (): void => void chore().catch(warn);
  run();
  return setInterval(run, everyMs);
}
