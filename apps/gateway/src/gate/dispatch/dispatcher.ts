import { sha256 } from '@myrmex/audit/node';
import {
  type Call,
  CallReport,
  type CallResult,
  canonicalJson,
  messageOf,
  recordOf,
  silentEnding,
  type Tier,
} from '@myrmex/protocol';
import { GatewayError, refusalOf } from '../../base/errors.ts';
import type { Connection } from '../../hosts/connection.ts';
import type { Membership } from '../../peers/membership.ts';
import type { AgentRecord } from '../../store/agents.ts';
import type { CallRow, CallStore } from '../../store/calls.ts';
import type { Journal } from '../../store/journal.ts';
import { type Expected, type Reported, readAnswer } from './receipts.ts';
import { canBeSettled, lost, type Results } from './results.ts';
import type { Settler } from './settler.ts';

/** After this long the caller may have given up, and a fault must not land when nobody is watching any more. */
const RECORDING_MS = 20_000;

interface Parts {
  calls: CallStore;
  results: Results;
  settler: Settler;
  journal: Journal;
  membership: Pick<Membership, 'id' | 'requireInTouch'>;
  now: () => Date;
}

/** A call that has passed every check of the gate. */
export interface Cleared {
  call: Call;
  agent: AgentRecord;
  /** What decides whether a halt holds it. */
  haltsAs: { tier: Tier; isRepair: boolean };
  /** True for a step of a job and for an approved call, which only the gateway that leads may send. */
  isOfWork: boolean;
  via: string;
  askId: string | undefined;
  idempotencyKey: string | undefined;
  requestSha256: string;
  /** Asked once more at the last moment, since recording takes time in which a halt may come. */
  requireNotStopped(): void;
  /** Asked just before that, where the call came from another gateway. */
  confirm?(): Promise<void>;
}

/** The gate's last steps: record, send, check the receipts, record. Only the gate holds one. */
export class Dispatcher {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Rejects only if the call was not sent. CONFLICT means that its key or its id was claimed after the gate had looked. */
  async send(cleared: Cleared, connection: Connection): Promise<CallResult> {
    const { results, settler } = this.#parts;
    connection.callsUnderWay++;
    try {
      const result = await results.track(cleared.call.call_id, this.#recordAndSend(cleared, connection));
      if (canBeSettled(result)) settler.settleSoon(result.agent_id);
      return result;
    } finally {
      connection.callsUnderWay--;
    }
  }

  async #recordAndSend(cleared: Cleared, connection: Connection): Promise<CallResult> {
    const { calls, results, journal, membership, now } = this.#parts;
    const { call, via, askId } = cleared;
    const origin = { via, ask_id: askId };
    const record = recordOfCall(call);
    const expected = expectedOf(record);
    const row = rowFor(cleared, { gatewayId: membership.id, fromSeq: connection.latestSeq + 1 }, now(), expected);
    const sendBy = performance.now() + RECORDING_MS;
    // The database may be on the same disk, and a write to it would then stop the whole process.
    journal.requireAnswering();
    const isClaimed = await calls.claim(row).catch((cause) => {
      const message = "the gateway's database cannot be written, so nothing ran; its output says why";
      throw new GatewayError('STORE_UNWRITABLE', message, { cause });
    });
    if (!isClaimed) throw new GatewayError('CONFLICT', 'another gateway took this very call at the same moment');
    let notCopied: GatewayError | undefined;
    // A call that is cleared for no tier cannot start, and is recorded as the refusal that it is.
    if (call.tier !== null) {
      const started = { ...record, agent_id: row.agent_id, ...origin };
      await journal.before('call.started', started).catch(async (error) => {
        notCopied = refusalOf(error);
        // Its line is in the log's files, so it needs an ending there.
        if (notCopied?.code === 'STORE_UNWRITABLE') return;
        await calls.unclaim(row.id).catch(() => {});
        throw error;
      });
    }

    const { reported, wasSent } = notCopied
      ? notSent(notCopied)
      : await this.#ask(cleared, connection, { row, expected, sendBy });
    const result = await results.record('call.finished', row, reported, origin);
    // It was not sent after all, so its idempotency key is free again.
    if (!wasSent) await calls.unclaim(row.id).catch(() => {});
    return result;
  }

  async #ask(
    { call, confirm, requireNotStopped }: Cleared,
    connection: Connection,
    { row, expected, sendBy }: { row: CallRow; expected: Expected; sendBy: number },
  ): Promise<{ reported: Reported; wasSent: boolean }> {
    try {
      if (confirm) await confirm();
      this.#parts.membership.requireInTouch();
      requireNotStopped();
      if (performance.now() > sendBy) {
        const message = `the gateway took over ${RECORDING_MS / 1000} s to record the call, so it was not sent; check its disk`;
        throw new GatewayError('STORE_UNWRITABLE', message);
      }
      const report = await connection.ask({ method: 'call', call }, CallReport);
      return { reported: readAnswer(report, expected, connection.agent), wasSent: true };
    } catch (error) {
      if (!(error instanceof GatewayError) || error.code === 'CONNECTION_LOST') {
        return { reported: lost(row, messageOf(error)), wasSent: true };
      }
      return notSent(error);
    }
  }
}

function notSent({ code, info }: GatewayError): { reported: Reported; wasSent: false } {
  const status = code === 'AGENT_OFFLINE' || code === 'CALL_DROPPED' ? 'unreachable' : 'denied';
  return { reported: { ...silentEnding(status, info), receipts: [] }, wasSent: false };
}

export function rowFor(
  { call, agent, idempotencyKey, requestSha256 }: Cleared,
  { gatewayId, fromSeq }: { gatewayId: string; fromSeq: number },
  now: Date,
  expected = expectedOf(recordOfCall(call)),
): CallRow {
  return {
    id: call.call_id,
    token_id: call.token_id,
    idempotency_key: idempotencyKey ?? null,
    request_sha256: requestSha256,
    agent_id: agent.id,
    tool: call.request.tool,
    expected_json: canonicalJson(expected),
    from_seq: fromSeq,
    created_at: now.toISOString(),
    result_json: null,
    settled: 0,
    gateway_id: gatewayId,
  };
}

function recordOfCall({ request, ...about }: Call): Expected {
  return { ...about, ...recordOf(request, sha256) };
}

function expectedOf(record: Expected): Expected {
  const members = Object.entries(record).map(([name, value]) => [name, value ?? null]);
  return { ...Object.fromEntries(members), call_id: record.call_id };
}
