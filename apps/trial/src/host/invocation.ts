import type { Readable } from 'node:stream';
import { TrialError } from '../base/trial-error.ts';

export const TRIAL_ID = 't[0-9a-f]{12}';
export const DIGEST = '[0-9a-f]{64}';

/** What main.ts hands to a verb. */
export interface Invocation {
  readonly args: readonly string[];
  /** What `--config` names. */
  readonly configPath: string | undefined;
  readonly source: string | undefined;
  readonly env: Readonly<Record<string, string | undefined>>;
  /** The real path of this program. */
  readonly program: string;
  stdin(): Readable;
  /** Prints a line, for a verb that has more to say than its result. */
  print(line: string): void;
}

/** Arguments become file names, so they are checked here even though the allowlist has done so. */
export function checked(text: string | undefined, pattern: string, what: string): string {
  if (text !== undefined && new RegExp(`^(?:${pattern})$`).test(text)) return text;
  throw new TrialError(`expected ${what} that matches ${pattern}, but got ${JSON.stringify(text ?? '')}`);
}

export function pageNumber(text: string | undefined): number {
  return Number(checked(text, '[1-9][0-9]{0,3}', 'a page number'));
}

export function leaseOf({ env }: Invocation): string {
  if (env.MYRMEX_LEASE_ID) return checked(env.MYRMEX_LEASE_ID, '[A-Za-z0-9_-]{1,128}', 'a MYRMEX_LEASE_ID');
  throw new TrialError('MYRMEX_LEASE_ID is not set; the allowlist\'s form for "start" needs "undo": ["stop"]');
}

/** The allowlist entry names it, so that a trial can be stopped even after its config has been broken. */
export async function stateDirOf(invocation: Invocation): Promise<string> {
  if (invocation.env.MYRMEX_TRIAL_STATE_DIR) return invocation.env.MYRMEX_TRIAL_STATE_DIR;
  const { readHostConfig } = await import('./config.ts');
  return readHostConfig(invocation).stateDir;
}

export async function readStdin(invocation: Invocation, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of invocation.stdin()) {
    bytes += chunk.length;
    if (bytes > maxBytes) throw new TrialError(`stdin is longer than ${maxBytes} bytes; send less`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
