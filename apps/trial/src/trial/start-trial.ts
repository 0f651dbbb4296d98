import { LIMITS } from '@myrmex/protocol';
import { TrialError } from '../base/trial-error.ts';
import { readHostConfig } from '../host/config.ts';
import { type Invocation, readStdin } from '../host/invocation.ts';
import { type Plan, planTrial } from '../sandbox/plan.ts';
import type { Supervisor } from '../state/supervisor.ts';
import { TreeCache } from '../state/tree-cache.ts';
import { TrialFolder } from '../state/trial-folder.ts';

/** Plans what `start` or `record` asks for. The last argument of `record` names the real hosts. */
export async function planAsked(invocation: Invocation, trialId: string): Promise<Plan> {
  const [runtime = '', , hosts = ''] = invocation.args;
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
  return plan;
}

export async function startTrial(plan: Plan, supervisor: Supervisor): Promise<void> {
  const { source } = plan.spec;
  const snapshots = new TreeCache(plan.stateDir, 'snapshots');
  if (source && !snapshots.has(source)) throw new TrialError(`snapshot ${source} is not staged here; stage it first`);

  const folder = new TrialFolder(plan.stateDir, supervisor.lease);
  folder.create(plan.trialId, plan.bubblewrap !== undefined);
  if (source) snapshots.holdFor(folder, source);
  await supervisor.entrust(plan, folder);
}
