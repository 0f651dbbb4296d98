import { checked, type Invocation, leaseOf, TRIAL_ID } from '../host/invocation.ts';
import { withSupervisor } from '../state/supervisor.ts';

/** This is the verb `record` too. The supervisor is started first, so that it loads while the trial is planned. */
export async function start(invocation: Invocation): Promise<undefined> {
  const trialId = checked(invocation.args[1], TRIAL_ID, 'a trial id');
  await withSupervisor(invocation, leaseOf(invocation), async (supervisor) => {
    const { planAsked, startTrial } = await import('../trial/start-trial.ts');
    await startTrial(await planAsked(invocation, trialId), supervisor);
  });
  return undefined;
}
