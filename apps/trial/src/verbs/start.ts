import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync } from 'node:fs';
import { withoutVaultToken } from '@myrmex/config';
import { LIMITS } from '@myrmex/protocol';
import { TrialError } from '../base/trial-error.ts';
import { readHostConfig } from '../host/config.ts';
import { checked, type Invocation, leaseOf, readStdin, TRIAL_ID } from '../host/invocation.ts';
import { type Plan, planTrial } from '../sandbox/plan.ts';
import { identityOf } from '../state/processes.ts';
import { TreeCache } from '../state/tree-cache.ts';
import { TrialFolder } from '../state/trial-folder.ts';

/** This is the verb `record` too, whose last argument names the real hosts. */
export async function start(invocation: Invocation): Promise<undefined> {
  const [runtime = '', id, hosts = ''] = invocation.args;
  const trialId = checked(id, TRIAL_ID, 'a trial id');
  const lease = leaseOf(invocation);
  const config = readHostConfig(invocation);
  if ((invocation.env.MYRMEX_TRIAL_STATE_DIR || config.stateDir) !== config.stateDir) {
    throw new TrialError('state_dir has changed; replace the allowlist entry with what "allowlist-entry" prints now');
  }
  const plan = planTrial(invocation, config, runtime, trialId, await readStdin(invocation, LIMITS.stdin_bytes));
  // The allowlist and the approver see only the argv, so the spec on stdin can add no host to it.
  if ((plan.spec.reach ?? []).join(',') !== hosts) {
    throw new TrialError(
      'a trial reaches real hosts only by the verb "record", with the same hosts in its argv and spec',
    );
  }
  await startTrial(plan, new TrialFolder(plan.stateDir, lease), invocation);
  return undefined;
}

export async function startTrial(plan: Plan, folder: TrialFolder, invocation: Invocation): Promise<void> {
  const { source } = plan.spec;
  const snapshots = new TreeCache(plan.stateDir, 'snapshots');
  if (source && !snapshots.has(source)) throw new TrialError(`snapshot ${source} is not staged here; stage it first`);

  folder.create(plan.trialId, plan.bubblewrap !== undefined);
  if (source) snapshots.holdFor(folder, source);
  await detachSupervisor(plan, folder, invocation);
}

/** A supervisor does nothing without its plan, and gets that only once `stop` could find it. */
async function detachSupervisor(plan: Plan, folder: TrialFolder, { env }: Invocation): Promise<void> {
  const supervisor = spawn(process.execPath, [plan.program, 'supervise', folder.lease], {
    cwd: '/',
    env: withoutVaultToken(env),
    detached: true,
    stdio: ['pipe', 'ignore', openSync(folder.at('supervisor.log'), 'w', 0o600)],
  });
  await once(supervisor, 'spawn');
  const identity = supervisor.pid && identityOf(supervisor.pid);
  if (!identity || !supervisor.stdin) throw new TrialError("the trial's supervisor died as it started");
  folder.note('supervisor', identity);
  await once(supervisor.stdin.end(JSON.stringify(plan)), 'finish');
  supervisor.stdin.destroy();
  supervisor.unref();
}
