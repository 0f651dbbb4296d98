import { sha256 } from '@myrmex/audit/node';
import {
  type Call,
  CallReport,
  type CallResult,
  canonicalJson,
  messageOf,
  recordOf,
  silentEnding,
  statusOfRefusal,
  type Tier,
} from '@myrmex/protocol';
import { GatewayError, refusalOf } from '../../base/errors.ts';
import { type Tracer, traceIdOf } from '../../base/tracer.ts';
import type { Connection } from '../../hosts/connection.ts';
import type { Membership } from '../../peers/membership.ts';
import type { AgentRecord } from '../../store/agents.ts';
import type { CallRow, CallStore } from '../../store/calls.ts';
import type { Journal } from '../../store/journal.ts';
import type { Upstream } from '../../upstreams/upstream.ts';
import { endRoundTrip } from './host-spans.ts';
import { type Expected, type Reported, readAnswer } from './receipts.ts';
import { canBeSettled, lost, type Results } from './results.ts';
import type { Settler } from './settler.ts';
import { readUpstreamAnswer } from './upstream-answer.ts';

/** After this long the caller may have given up, and a fault must not land when nobody is watching any more. */
const RECORDING_MS = 20_000;

interface Parts {
  calls: CallStore;
  results: Results;
  settler: Settler;
  journal: Journal;
  tracer: Tracer | undefined;
  membership: Pick<Membership, 'id' | 'requireInTouch'>;
  now: () => Date;
}

/** What goes with a call that has passed every check of the gate. */
export interface Terms {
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

export interface Cleared extends Terms {
  call: Call;
  agent: AgentRecord;
}

/** What the log and the store say of a call. */
type Recorded = Expected & { token_id: string; tool: string; tier: Tier | null };

/** One call, in the form in which it is recorded, and the way to its host or server. */
interface Sending {
  record: Recorded;
  expected: Expected;
  to: string;
  fromSeq: number;
  isUpstream?: true;
  /** Rejects with a `GatewayError` other than CONNECTION_LOST only if nothing was sent. */
  ask(): Promise<Reported>;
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
    const { call } = cleared;
    const sending = sendingOf(cleared, connection.latestSeq + 1);
    const ask = async (): Promise<Reported> =>
      readAnswer(await connection.ask({ method: 'call', call }, CallReport), sending.expected, connection.agent);
    connection.callsUnderWay++;
    try {
      const result = await results.track(call.call_id, this.#recordAndSend({ ...sending, ask }, cleared));
      if (canBeSettled(result)) settler.settleSoon(result.agent_id);
      return result;
    } finally {
      connection.callsUnderWay--;
    }
  }

  /** The same steps for an upstream server, which gives no receipts. */
  sendUpstream(
    record: Recorded & { arguments: Record<string, unknown>; definition_sha256: string },
    upstream: Upstream,
    terms: Terms,
  ): Promise<CallResult> {
    const ask = async (): Promise<Reported> => {
      const startMs = performance.now();
      const answer = await upstream.call(record.tool, record.definition_sha256, record.arguments);
      return readUpstreamAnswer(answer, Math.round(performance.now() - startMs));
    };
    const sending = { record, expected: record, to: upstream.name, fromSeq: 0, isUpstream: true as const, ask };
    return this.#parts.results.track(record.call_id, this.#recordAndSend(sending, terms));
  }

  async #recordAndSend(sending: Sending, terms: Terms): Promise<CallResult> {
    const { calls, results, journal, membership, tracer, now } = this.#parts;
    const { record } = sending;
    const origin = { via: terms.via, ask_id: terms.askId };
    const span = tracer?.current;
    const trace_id = traceIdOf(span);
    const row = rowFor(sending, terms, membership.id, now());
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
    if (record.tier !== null) {
      const started = { ...record, agent_id: row.agent_id, ...origin, trace_id };
      await journal.before('call.started', started).catch(async (error) => {
        notCopied = refusalOf(error);
        // Its line is in the log's files, so it needs an ending there.
        if (notCopied?.code === 'STORE_UNWRITABLE') return;
        await calls.unclaim(row.id).catch(() => {});
        throw error;
      });
    }

    const trip = trace_id && tracer?.open(span);
    const { reported, wasSent } = notCopied ? notSent(notCopied) : await this.#ask(sending, terms, { row, sendBy });
    if (tracer && trip && wasSent) endRoundTrip(tracer, trip, row, reported, sending);
    const result = await results.record('call.finished', row, trace_id ? { ...reported, trace_id } : reported, origin);
    // It was not sent after all, so its idempotency key is free again.
    if (!wasSent) await calls.unclaim(row.id).catch(() => {});
    return result;
  }

  async #ask(
    { ask }: Sending,
    { confirm, requireNotStopped }: Terms,
    { row, sendBy }: { row: CallRow; sendBy: number },
  ): Promise<{ reported: Reported; wasSent: boolean }> {
    try {
      if (confirm) await confirm();
      this.#parts.membership.requireInTouch();
      requireNotStopped();
      if (performance.now() > sendBy) {
        const message = `the gateway took over ${RECORDING_MS / 1000} s to record the call, so it was not sent; check its disk`;
        throw new GatewayError('STORE_UNWRITABLE', message);
      }
      return { reported: await ask(), wasSent: true };
    } catch (error) {
      if (!(error instanceof GatewayError) || error.code === 'CONNECTION_LOST') {
        return { reported: lost(row, messageOf(error)), wasSent: true };
      }
      return notSent(error);
    }
  }
}

function notSent({ code, info }: GatewayError): { reported: Reported; wasSent: false } {
  const status = statusOfRefusal(code);
  return { reported: { ...silentEnding(status, info), receipts: [] }, wasSent: false };
}

export function sendingOf({ call, agent }: Cleared, fromSeq: number): Omit<Sending, 'ask'> {
  const { request, ...about } = call;
  const record = { ...about, ...recordOf(request, sha256) };
  return { record, expected: expectedOf(record), to: agent.id, fromSeq };
}

export function rowFor(
  { record, expected, to, fromSeq }: Omit<Sending, 'ask'>,
  { idempotencyKey, requestSha256 }: Terms,
  gatewayId: string,
  now: Date,
): CallRow {
  return {
    id: record.call_id,
    token_id: record.token_id,
    idempotency_key: idempotencyKey ?? null,
    request_sha256: requestSha256,
    agent_id: to,
    tool: record.tool,
    expected_json: canonicalJson(expected),
    from_seq: fromSeq,
    created_at: now.toISOString(),
    result_json: null,
    settled: 0,
    gateway_id: gatewayId,
  };
}

function expectedOf(record: Expected): Expected {
  const members = Object.entries(record).map(([name, value]) => [name, value ?? null]);
  return { ...Object.fromEntries(members), call_id: record.call_id };
}
