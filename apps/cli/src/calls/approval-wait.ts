import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, ClientError } from '@myrmex/client';
import { type CallResult, EXIT, errorInfo } from '@myrmex/protocol';
import type { Context, Environment } from '../base/command.ts';
import { type CallEnd, callEndOf, unansweredCall } from './call-end.ts';

export const NO_WAIT_HELP = 'if the call needs approval, leave the request open and exit 5';

/** Takes the gateway's first answer to a call, and waits for approval if it needs that. */
export async function follow(
  first: CallResult,
  context: Context,
  wait: boolean,
  { asked }: Interrupt,
): Promise<CallEnd> {
  if (first.status !== 'pending_approval') return callEndOf(first);
  const note = (line: string): void => context.output.note(`myrmex: ${line}`);
  note(approvalNotice(first));
  if (!wait && !asked.aborted) return callEndOf(first);
  return waitForApproval(first, { client: context.client(), note, signal: asked });
}

const GRACE_MS = 3000;

interface Interrupt {
  /** Aborts on a signal. */
  asked: AbortSignal;
  /** Aborts a little later. An answer on its way may name a request for approval, which then can be withdrawn. */
  overdue: AbortSignal;
}

export function catchInterrupt(environment: Environment): Interrupt {
  const asked = environment.catchSignals();
  const overdue = new AbortController();
  // Each host's request listens.
  setMaxListeners(0, asked, overdue.signal);
  asked.addEventListener('abort', () => setTimeout(() => overdue.abort(), GRACE_MS).unref());
  return { asked, overdue: overdue.signal };
}

interface Waiter {
  client: Pick<Client, 'callResult' | 'decideApproval'>;
  note(line: string): void;
  /** Aborting it withdraws the request. */
  signal: AbortSignal;
}

const POLL_SECONDS = 25;
const WITHDRAWAL_MS = 10_000;
const PACE = { pauseMs: 500, outageMs: 120_000 };

export function approvalNotice({ agent_id, call_id, approval_id }: CallResult): string {
  return `${agent_id}: call ${call_id} waits for a second person, who can run: myrmex approval approve ${approval_id}`;
}

/** Follows a call that is `pending_approval` to its end. */
export async function waitForApproval(pending: CallResult, waiter: Waiter, pace = PACE): Promise<CallEnd> {
  const { client, note, signal } = waiter;
  let silentSince: number | undefined;
  while (!signal.aborted) {
    try {
      const result = await client.callResult(pending.call_id, { wait: POLL_SECONDS, signal });
      if (result.status !== 'pending_approval') return callEndOf(result);
      silentSince = undefined;
    } catch (error) {
      if (!(error instanceof ClientError)) throw error;
      if (signal.aborted) break;
      if (error.httpStatus === 401 || error.httpStatus === 403) return shutOut(pending, error);
      if (error.fate === 'rejected' && error.httpStatus !== 429) return lostTrack(pending, error);
      if (silentSince === undefined) note(`${pending.agent_id}: ${error.message}; trying again`);
      silentSince ??= performance.now();
      if (performance.now() - silentSince >= pace.outageMs) return lostTrack(pending, error);
    }
    await sleep(pace.pauseMs, undefined, { signal }).catch(() => undefined);
  }
  return withdraw(pending, waiter);
}

/** Left open, a request could be approved and run with nobody watching. */
async function withdraw(pending: CallResult, { client, note }: Waiter): Promise<CallEnd> {
  const { agent_id, call_id, approval_id: id = '' } = pending;
  const signal = AbortSignal.timeout(WITHDRAWAL_MS);
  try {
    const reason = 'the requester stopped waiting';
    const { uses } = await client.decideApproval({ id, decision: 'revoke', reason }, { signal });
    if (uses === 0) {
      const message = `interrupted, so request ${id} was withdrawn; the call did not run, and never will`;
      return unansweredCall(pending, 'denied', errorInfo('APPROVAL_REVOKED', message));
    }
  } catch (error) {
    if (!(error instanceof ClientError)) throw error;
    if (error.httpStatus !== 409)
      return lostTrack(pending, error, 'interrupted, but the request was not seen to be withdrawn');
  }

  note(`${agent_id}: interrupted too late to withdraw request ${id}; asking what became of the call`);
  const result = await client.callResult(call_id, { wait: POLL_SECONDS, signal }).catch(() => pending);
  if (result.status !== 'pending_approval') return callEndOf(result);
  const message = `request ${id} was already decided, and the call may be running`;
  return unansweredCall(pending, 'unknown', errorInfo('CONNECTION_LOST', message));
}

function lostTrack(pending: CallResult, { info }: ClientError, what = 'stopped waiting'): CallEnd {
  const advice = `The call may have run, or may still. To withdraw it: myrmex approval revoke ${pending.approval_id}`;
  return unansweredCall(pending, 'unknown', { code: info.code, message: `${what}: ${info.message}`, detail: advice });
}

/** The status is not `denied`, since the call may have been approved and sent just before the token was refused. */
function shutOut(pending: CallResult, error: ClientError): CallEnd {
  const { info } = error;
  // A request outlives the provider's token or the certificate with which it was made.
  if (info.code !== 'TOKEN_REVOKED') return { ...lostTrack(pending, error), exitCode: EXIT.refused };
  const detail = `The call will not be sent for this token. To see whether it already was, an approver can look for ${pending.approval_id} in: myrmex approval list --all`;
  return { ...unansweredCall(pending, 'unknown', { ...info, detail }), exitCode: EXIT.refused };
}
