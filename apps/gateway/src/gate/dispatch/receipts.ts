import { type Entry, openEntry } from '@myrmex/audit';
import { nodeCrypto, sha256 } from '@myrmex/audit/node';
import {
  type CallReport,
  CallResult,
  canonicalJson,
  digestsOf,
  ErrorInfo,
  errorInfo,
  Outcome,
  silentEnding,
} from '@myrmex/protocol';
import type { AgentRecord } from '../../store/agents.ts';

const LeaseOfCall = CallResult.pick({ lease_id: true, undo: true });

/** A call's result, apart from which call it is. */
export type Reported = Omit<CallResult, 'call_id' | 'agent_id' | 'tool'>;

/** What the host must have signed as the request. A null stands for a member that must be absent. */
export type Expected = Record<string, unknown> & { call_id: string };

/** Reads the answer to the call itself. Only a settlement, which comes later, may have lost the output. */
export function readAnswer(report: CallReport, expected: Expected, agent: AgentRecord): Reported {
  const reported = readReport(report, expected, agent);
  return reported.output_missing ? invalid('the output was left out') : reported;
}

/** Reads a call's ending from its receipts alone. Whatever they do not prove is `unknown`. */
export function readReport(report: CallReport, expected: Expected, agent: AgentRecord): Reported {
  const { receipts, output } = report;
  const entries = receipts.flatMap((line) => openEntry(line, agent.keys, nodeCrypto) ?? []);
  if (entries.length < receipts.length) return invalid("a receipt is not signed by the host's key");
  if (entries.some(({ log, call_id }) => log !== `agent/${agent.id}` || call_id !== expected.call_id)) {
    return invalid('a receipt is of another call');
  }

  const [first, second] = entries;
  if (!first) return report.unrecorded ? refused(report.unrecorded, []) : invalid('there is no receipt');
  if (first.event === 'call.denied' && !second) return readDenial(first, expected, receipts);
  if (first.event !== 'call.started' || !describes(first, expected)) return invalid('the host signed another request');
  if (expected.tier === null) return invalid('the host started a call that was cleared for no tier');
  const lease = LeaseOfCall.safeParse(first).data;
  if (!second) {
    const message = 'the command ran, but the host could not write its ending to the audit log; see that host';
    return { ...silentEnding('unknown', errorInfo('RECEIPT_MISSING', message)), ...output, ...lease, receipts };
  }

  const outcome = Outcome.safeParse(second).data;
  if (second.event !== 'call.finished' || second.seq <= first.seq || !outcome) return invalid('no ending is signed');
  const { stdout_sha256, stderr_sha256, data_sha256, ...ending } = outcome;
  if (!output) return { ...ending, stdout: '', stderr: '', output_missing: true, ...lease, receipts };
  const got = digestsOf(output, sha256);
  if (got.stdout_sha256 !== stdout_sha256 || got.stderr_sha256 !== stderr_sha256 || got.data_sha256 !== data_sha256) {
    return invalid('the output is not what the host signed');
  }
  return { ...ending, ...output, ...lease, receipts };
}

function readDenial(entry: Entry, expected: Expected, receipts: string[]): Reported {
  const error = ErrorInfo.safeParse(entry.error).data;
  // A host that never got the call can name only its id.
  if (error?.code === 'CALL_DROPPED' || (error && describes(entry, expected))) return refused(error, receipts);
  return invalid('the host signed the refusal of another request');
}

function refused(error: ErrorInfo, receipts: string[]): Reported {
  return { ...silentEnding(error.code === 'CALL_DROPPED' ? 'unreachable' : 'denied', error), receipts };
}

function describes(entry: Entry, expected: Expected): boolean {
  return Object.entries(expected).every(([name, value]) => canonicalJson(entry[name] ?? null) === canonicalJson(value));
}

function invalid(why: string): Reported {
  const error = errorInfo('RECEIPT_INVALID', `the host's answer cannot be trusted: ${why}`);
  return { ...silentEnding('unknown', error), receipts: [] };
}
