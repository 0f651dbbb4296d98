import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { withoutVaultToken } from '@myrmex/config';
import { TrialError } from '../base/trial-error.ts';
import type { Invocation } from '../host/invocation.ts';
import { identityOf } from './processes.ts';
import type { TrialFolder } from './trial-folder.ts';

/** A detached process that does nothing without its plan. */
export interface Supervisor {
  readonly lease: string;
  /** It gets the plan only once `stop` could find it in the folder. */
  entrust(plan: object, folder: TrialFolder): Promise<void>;
}

/** The supervisor is killed if `use` fails. */
export async function withSupervisor(
  { program, env }: Invocation,
  lease: string,
  use: (supervisor: Supervisor) => Promise<void>,
): Promise<void> {
  const child = spawn(process.execPath, [program, 'supervise', lease], {
    cwd: '/',
    env: withoutVaultToken(env),
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  await once(child, 'spawn');

  async function entrust(plan: object, folder: TrialFolder): Promise<void> {
    const identity = child.exitCode === null && child.signalCode === null && child.pid && identityOf(child.pid);
    if (!identity) throw new TrialError("the trial's supervisor died as it started");
    folder.note('supervisor', identity);
    await once(child.stdin.end(JSON.stringify(plan)), 'finish');
  }
  try {
    await use({ lease, entrust });
    child.unref();
  } catch (error) {
    child.kill('SIGKILL');
    throw error;
  } finally {
    child.stdin.destroy();
  }
}
