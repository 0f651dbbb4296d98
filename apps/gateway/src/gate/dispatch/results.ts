import { setTimeout as sleep } from 'node:timers/promises';
import { peekEntry } from '@myrmex/audit';
import { sha256 } from '@myrmex/audit/node';
import { CallResult, digestsOf, errorInfo, isUpstreamCall, LIMITS, messageOf, silentEnding } from '@myrmex/protocol';
import type { Logger } from 'pino';
import * as z from 'zod';
import type { Counters } from '../../base/counters.ts';
import type { Alarms } from '../../hosts/alarms.ts';
import type { Membership } from '../../peers/membership.ts';
import type { CallRow, CallStore } from '../../store/calls.ts';
import type { Journal } from '../../store/journal.ts';
import type { Reported } from './receipts.ts';
import { lostUpstream } from './upstream-answer.ts';

const POLL_MS = 50;
/** Longer than a call can take, from its claim to its result. */
const ELSEWHERE_MS = (LIMITS.queue_seconds + LIMITS.command_seconds + 40) * 1000;

const ApprovalOfCall = z.object({ approval_id: z.string().nullish(), context: z.unknown().optional() });

interface Parts {
  calls: CallStore;
  journal: Journal;
  alarms: Alarms;
  counters: Counters;
  membership: Pick<Membership, 'isLiveOther'>;
  logger: Logger;
}

/** Keeps the results of calls that were sent, in the audit log and in the store. */
export class Results {
  readonly #parts: Parts;
  readonly #inFlight = new Map<string, Promise<CallResult | undefined>>();
  /** Calls that have been answered, and whose result is on its way to the store. */
  readonly #storing = new Map<string, Promise<void>>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  track<T extends CallResult | undefined>(callId: string, result: Promise<T>): Promise<T> {
    this.#inFlight.set(callId, result);
    return result.finally(() => this.#inFlight.delete(callId));
  }

  isInFlight(callId: string): boolean {
    return this.#inFlight.has(callId) || this.#storing.has(callId);
  }

  async idle(): Promise<void> {
    await Promise.allSettled(this.#inFlight.values());
    await Promise.all(this.#storing.values());
  }

  /** What is known of a call now. It waits for one that is in flight. */
  async of(callId: string): Promise<CallResult | undefined> {
    const inFlight = this.#inFlight.get(callId);
    // One that fails was never sent, and leaves no row.
    if (inFlight) return inFlight.catch(() => undefined);
    return this.stored(callId);
  }

  /** What the store knows of a call. It waits for one that another gateway has in flight. */
  async stored(callId: string): Promise<CallResult | undefined> {
    const { calls, membership } = this.#parts;
    const deadline = performance.now() + ELSEWHERE_MS;
    await this.#storing.get(callId);
    let row = await calls.find(callId);
    while (row && !row.result_json && membership.isLiveOther(row.gateway_id) && performance.now() < deadline) {
      await sleep(POLL_MS);
      row = await calls.find(callId);
    }
    if (!row) return undefined;
    return row.result_json
      ? CallResult.parse(JSON.parse(row.result_json))
      : resultOf(row, lost(row, 'no result was stored'));
  }

  /** Stores a call whose ending is in the log already. Its host, if any, is asked for the result again. Never rejects. */
  async keepUnsettled(row: CallRow, reported: Reported): Promise<void> {
    await this.#store(resultOf(row, reported), isUpstreamCall(row));
  }

  /** Never rejects: the command has run, and its caller must hear so. A refusal may be a call's only entry, so it gets `origin`. */
  async record(
    event: 'call.finished' | 'call.settled',
    row: CallRow,
    reported: Reported,
    origin?: { via: string; ask_id: string | undefined },
  ): Promise<CallResult> {
    const { journal, alarms } = this.#parts;
    const result = resultOf(row, reported);
    const { stdout, stderr, data, receipts, ...ending } = result;
    if (event === 'call.finished') this.#parts.counters.countCall(result);
    if (result.error?.code === 'RECEIPT_INVALID') {
      await alarms.raise(row.agent_id, 'receipt_invalid', row.id, `call ${row.id}: ${result.error.message}`);
    }
    // Output can be large and private, so it is stored only where someone will come back for it.
    const isAwaited = event === 'call.settled' || row.idempotency_key !== null || wasHeld(row);
    const keepsOutput = isAwaited || !(stdout || stderr || data);
    const stored = keepsOutput
      ? result
      : { ...ending, stdout: '', stderr: '', output_missing: true as const, receipts };
    const isRefusal = event === 'call.finished' && result.status === 'denied';
    const isLogged = await journal.afterChecked(isRefusal ? 'call.denied' : event, {
      ...(isRefusal && { ...JSON.parse(row.expected_json), ...origin }),
      ...ending,
      ...(result.output_missing ? {} : digestsOf(result, sha256)),
      receipts: receipts.map((line) => ({ seq: peekEntry(line)?.seq, hash: sha256(line) })),
    });
    // Until its ending is in the log, a call stays unsettled, so that the next gateway asks the host for it again.
    const isSettled = isLogged && !canBeSettled(result);
    // So the answer of a host need not wait for the store, and among other calls this result can go with a commit of theirs.
    const mayWait = isSettled && !isAwaited && !isUpstreamCall(row) && this.#inFlight.size > 1;
    const storing = this.#store(stored, isSettled, mayWait);
    if (mayWait)
      this.#storing.set(
        row.id,
        storing.finally(() => this.#storing.delete(row.id)),
      );
    else await storing;
    return result;
  }

  #store(result: CallResult, isSettled: boolean, mayWait = false): Promise<void> {
    const { calls, logger } = this.#parts;
    return calls
      .finish(result, isSettled, mayWait)
      .catch((error) => logger.error(`call ${result.call_id}: ${messageOf(error)}`));
  }
}

export function canBeSettled({ status, error }: Reported): boolean {
  return status === 'unknown' && (error?.code === 'CONNECTION_LOST' || error?.code === 'RECEIPT_MISSING');
}

export function lost(row: CallRow, why: string): Reported {
  if (isUpstreamCall(row)) return lostUpstream(why);
  const advice = `Once the agent is back, "myrmex call --result ${row.id}" tells what became of it.`;
  return {
    ...silentEnding('unknown', errorInfo('CONNECTION_LOST', `the call may have run: ${why}`, advice)),
    receipts: [],
  };
}

/** A run's calls have a grant too, but their output is in its evidence. */
function wasHeld({ expected_json }: CallRow): boolean {
  const { approval_id, context } = ApprovalOfCall.parse(JSON.parse(expected_json));
  return Boolean(approval_id) && !context;
}

export function resultOf({ id, agent_id, tool, expected_json }: CallRow, reported: Reported): CallResult {
  const { approval_id } = ApprovalOfCall.parse(JSON.parse(expected_json));
  return { call_id: id, agent_id, tool, ...reported, ...(approval_id && { approval_id }) };
}
