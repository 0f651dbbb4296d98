import { printable } from '../values/printable.ts';
import { shellWord } from '../values/shell-word.ts';
import type { AuditRow } from './audit-search.ts';
import type { LogVerdict } from './audit-verdicts.ts';

/** The cells of a row, each one printable line, and empty where there is nothing to say. */
export type ShownRow = Record<
  'time' | 'caller' | 'host' | 'command' | 'tier' | 'outcome' | 'reason' | 'approver' | 'via' | 'campaign' | 'note',
  string
>;

/** In UTC, to the second. */
export function shownTime(timestamp: string): string {
  return timestamp.slice(0, 19).replace('T', ' ');
}

export function shownRow(row: AuditRow): ShownRow {
  return {
    time: shownTime(row.time),
    caller: printable(row.caller ?? '(no valid token)'),
    host: printable(row.agent_id ?? ''),
    command: printable(commandText(row)),
    tier: row.tier ?? '',
    outcome: outcomeText(row),
    reason: printable(row.error?.message ?? ''),
    approver: printable(row.approver ?? ''),
    via: printable(row.via ?? ''),
    campaign: printable(row.campaign_id ?? ''),
    note: noteText(row),
  };
}

/** What a search's `text` is looked for in, in lower case: each cell, the ids, and the command without its quotes. */
export function searchedText(row: AuditRow): string {
  const more = [row.call_id, row.token_id ?? '', row.argv?.join(' ') ?? ''].map(printable);
  return [...new Set([...Object.values(shownRow(row)), ...more])].join('\n').toLowerCase();
}

function commandText({ argv, tool, arguments: given, dry_run }: AuditRow): string {
  if (argv) return argv.map(shellWord).join(' ') + (dry_run ? ' (dry run)' : '');
  const pairs = Object.entries(given ?? {}).map(
    ([name, value]) => `${name}=${typeof value === 'string' ? shellWord(value) : JSON.stringify(value)}`,
  );
  return [tool ?? '(not a valid call)', ...pairs].join(' ');
}

function outcomeText({ status, exit_code, refused_by, settled }: AuditRow): string {
  if (status === 'pending_approval') return 'pending approval';
  const by = refused_by ? ` by ${refused_by === 'approver' ? 'an' : 'the'} ${refused_by}` : '';
  return `${status}${by}${exit_code ? ` (exit ${exit_code})` : ''}${settled ? ', settled later' : ''}`;
}

function noteText({ agreement, differences }: AuditRow): string {
  if (agreement === 'disagree') return `the logs disagree on ${differences.join(', ')}`;
  if (agreement === 'gateway_only') return "only in the gateway's log";
  if (agreement === 'no_host') return 'an upstream server signs no receipt';
  return agreement === 'host_only' ? "only in the host's log" : '';
}

export interface ShownVerdict {
  tone: 'good' | 'warn' | 'bad';
  /** Names the log, and the first bad entry if there is one. */
  headline: string;
  /** Whole sentences. */
  details: string[];
}

export function shownVerdict(verdict: LogVerdict): ShownVerdict {
  const { state, agent_id, gateway_id, offline, unread } = verdict;
  const owner = agent_id ?? (gateway_id && `gateway ${gateway_id}`);
  const isGood = state === 'verified' && !offline && !unread;
  return {
    tone: state === 'failed' || state === 'alarmed' ? 'bad' : isGood ? 'good' : 'warn',
    headline: `${owner ? `The log of ${owner}` : "The gateway's log"} ${findingOf(verdict)}`,
    details: detailsOf(verdict).map(printable),
  };
}

function findingOf({ state, problem, verified }: LogVerdict): string {
  const upTo = verified ? ` up to entry ${verified.seq}` : '';
  switch (state) {
    case 'failed':
      return problem ? `fails at entry ${problem.seq}` : 'fails verification';
    case 'alarmed':
      return 'has a tampering alarm';
    case 'newer_format':
      return 'is in a newer format, which this gateway cannot verify';
    case 'unchecked':
      return 'has not been checked yet';
    case 'restored':
      return `was restored from a backup, and what it holds is verified${upTo}`;
    case 'verified':
      return `is verified${upTo}`;
  }
}

function detailsOf(verdict: LogVerdict): string[] {
  const { checked_at, verified, witnessed, problem, alarm, pruned, restored, offline, unread, withheld } = verdict;
  const at = (time: string): string => `${shownTime(time)} UTC`;
  const witness = witnessed?.by === 'gateway' ? 'the gateway' : witnessed?.by;
  return [
    problem && `Found at ${at(problem.found_at)}: ${problem.reason}.`,
    alarm && `Alarm of ${at(alarm.time)}: ${alarm.message}.`,
    checked_at && `The whole log was last checked at ${at(checked_at)}.`,
    witnessed && `It holds the head that ${witness} witnessed at entry ${witnessed.seq}, of ${at(witnessed.time)}.`,
    verified && !witnessed && 'No head of it was witnessed, so a cut at its end might not show.',
    pruned && `Retention has deleted entries 1 to ${pruned.through_seq}, up to ${at(pruned.through_time)}.`,
    restored && `It was restored at entry ${restored.seq}, at ${at(restored.time)}. What followed the backup is lost.`,
    offline?.revoked && 'The host was revoked, so its log can no longer be read.',
    offline?.revoked === false && `The host ${offline.since ? `is offline since ${at(offline.since)}` : 'is offline'}.`,
    unread && !offline && 'Its newest entries have not been read yet.',
    withheld && 'A token without a scope is told more.',
  ].filter((sentence) => typeof sentence === 'string');
}
