import type { Problem, PublicKey, Restore, Verification } from '@myrmex/audit';
import { counted, EXIT, type ExitCode } from '@myrmex/protocol';
import type { Witnessed } from './log-source.ts';

export interface Report extends Verification {
  key: PublicKey;
  key_source: 'pinned' | 'gateway';
  unreachable_witnesses: Witnessed['unreachable'];
}

const ENDINGS = {
  passed: { word: 'PASSED', exitCode: EXIT.yes },
  failed: { word: 'FAILED', exitCode: EXIT.no },
  unsupported: { word: 'INCOMPLETE', exitCode: EXIT.noAnswer },
} as const;

/** The outcome of the worst. */
export function outcomeOf(reports: readonly Report[]): Report['outcome'] {
  const outcomes = reports.map(({ outcome }) => outcome);
  return outcomes.includes('failed') ? 'failed' : outcomes.includes('unsupported') ? 'unsupported' : 'passed';
}

export function exitCodeOf(reports: readonly Report[]): ExitCode {
  return ENDINGS[outcomeOf(reports)].exitCode;
}

/** What `-o json` prints. */
export function resultOf(reports: readonly Report[]): object {
  return reports.length === 1 ? { ...reports[0] } : { outcome: outcomeOf(reports), logs: reports };
}

export function verificationLines(reports: readonly Report[]): string[] {
  const result = `Result: AUDIT LOG VERIFICATION ${ENDINGS[outcomeOf(reports)].word}`;
  if (reports.length === 1) return [...reports.flatMap(linesOf), result];
  const outcomes = reports.map(({ log, outcome }) => `${log} ${ENDINGS[outcome].word.toLowerCase()}`);
  return [...reports.flatMap((report) => [...linesOf(report), '']), `Logs: ${outcomes.join(', ')}`, result];
}

function linesOf(report: Report): string[] {
  const { total_entries, valid_entries, signature_failures, chain_breaks } = report;
  const firstBad = report.problems.findIndex(({ line }) => line !== undefined);
  return [
    ...basisLines(report),
    ...(report.torn_tail ? ['Torn tail: the last line is unfinished, as after a crash, and was not counted.'] : []),
    ...report.problems.map((each, index) => `${index === firstBad ? 'First bad line' : 'Problem'}: ${located(each)}`),
    `Total entries: ${total_entries}, Valid: ${valid_entries}, Signature failures: ${signature_failures}, Chain breaks: ${chain_breaks}`,
  ];
}

/** What the verdict rests on. */
export function basisLines(report: Report): string[] {
  const { log, key, key_source, heads_checked, witnessed_seq } = report;
  const trust = key_source === 'pinned' ? 'pinned by --host-key' : "the gateway's word; pin it with --host-key";
  return [
    ...(log === undefined ? [] : [`Log: ${log}`]),
    `Key: ${key} (${trust})`,
    ...(report.pruned ? [prunedLine(report.pruned)] : []),
    ...(report.restores ?? []).map(restoreLine),
    ...report.unreachable_witnesses.map(({ agent_id, reason }) => `Witness not reached: ${agent_id} (${reason})`),
    witnessed_seq > 0
      ? `Truncation was checked up to seq ${witnessed_seq}, against ${counted(heads_checked, 'signed head')}.`
      : 'Truncation was not checked: that takes a signed head kept elsewhere (--head FILE).',
  ];
}

function prunedLine(pruned: NonNullable<Report['pruned']>): string {
  const { through_seq, through_time, time, retention_days, signed_by = 'the log' } = pruned;
  const signed = `as ${signed_by} signed at ${time}, with retention_days ${retention_days}`;
  return `Pruned: seq 1 to ${through_seq}, written up to ${through_time}, are deleted and were not checked (${signed}).`;
}

function restoreLine({ seq, time, lost, accepted }: Restore): string {
  const loss = lost
    ? `Seq ${seq} to at least ${lost.through_seq} (witnessed at ${lost.witnessed_at}) are lost${accepted ? ', as you accepted' : ''}.`
    : 'Whatever followed the backup is lost; no head shows how much.';
  return `Restored: at ${time}, from a backup that ends at seq ${seq - 1}. ${loss}`;
}

function located({ source, line, seq, reason }: Problem): string {
  const place = [source, line && `line ${line}`, seq && `seq ${seq}`].filter(Boolean).join(', ');
  return place ? `${place}: ${reason}` : reason;
}
