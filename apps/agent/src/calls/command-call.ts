import { errorInfo, messageOf, silentEnding } from '@myrmex/protocol';
import { withEnv } from '../command/resolve-command.ts';
import {
  type CallEnding,
  type CommandTask,
  type PreparedCall,
  type PreparedCommand,
  prepareCommand,
  runCommand,
} from '../command/run-command.ts';
import { draftLease, type LeasePlan } from '../leases/draft-lease.ts';
import type { Leases, Reservation } from '../leases/leases.ts';
import type { FarEnds, PendingCall } from './pending-call.ts';

export interface CommandCall {
  pending: PendingCall;
  task: CommandTask;
  plan: LeasePlan | undefined;
  /** The folder that holds the agent's config file. */
  folder: string;
  /** How many calls the agent runs at once. A program that waits for something must leave room for the others. */
  slots: number;
  stop: AbortSignal;
}

/** Puts the call's lease on disk, so that whatever the command does can be undone even after a crash. */
export async function prepareCommandCall(given: CommandCall, leases: Leases): Promise<PreparedCall> {
  const { pending, task, plan, folder } = given;
  const prepared = task.command ? prepareCommand(task.command, folder) : { finished: silentEnding('success') };
  let reservation: Reservation | undefined;
  try {
    const own = 'command' in prepared ? prepared.command : undefined;
    reservation = plan && (await leases.reserve(draftLease(pending.call, plan, own, folder)));
  } catch (error) {
    const message = `the host cannot open a lease for the call, so nothing ran: ${messageOf(error)}`;
    return { refused: errorInfo('LEASE_REFUSED', message) };
  }

  return {
    discard: async () => reservation?.discard(),
    async run() {
      // Nothing may be awaited between this look and the spawn.
      const { obstacle } = pending;
      if (obstacle) {
        await reservation?.closeUnused(obstacle.cause);
        return silentEnding('unreachable', obstacle.error);
      }
      if (plan) reservation?.open(plan.seconds);
      return start(prepared, given, leases);
    },
  };
}

async function start(
  prepared: PreparedCommand,
  { pending, plan, slots, stop }: CommandCall,
  leases: Leases,
): Promise<CallEnding> {
  if ('finished' in prepared) return prepared.finished;
  const ofLease = plan && { MYRMEX_LEASE_ID: plan.id, ...toSpare(pending.farEnds) };
  const command = withEnv(prepared.command, { MYRMEX_CALL_SLOTS: String(slots), ...ofLease });
  const finished = await leases.commands.run({ own: plan?.id, within: pending.call.within_lease }, (control) =>
    runCommand(command, prepared.stdin, { ...control, stop }),
  );
  if (plan && finished.status === 'success') leases.noteSuccess(plan.id);
  return finished;
}

function toSpare({ tunnel, others }: FarEnds): Record<string, string> {
  return { MYRMEX_GATEWAY: tunnel, ...(others.length > 0 && { MYRMEX_OTHER_GATEWAYS: others.join(' ') }) };
}
