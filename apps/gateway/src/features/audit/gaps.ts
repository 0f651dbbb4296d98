import { type AuditGap, counted, type LogVerdict, shownTime } from '@myrmex/protocol';
import * as z from 'zod';
import type { CallIndex } from './call-index.ts';
import { END_OF_TIME } from './find-calls.ts';

/** Refusals are counted for a minute before their count is written. */
const COUNTING_MS = 60_000;
/** A host signs what it likes. */
const Count = z.int().min(1).catch(1);

export interface Period {
  since: string | null;
  until: string | null;
}

const at = (time: string): string => `${shownTime(time)} UTC`;

/** What a search of this period cannot see of one log. No sentence has a number that a scope would withhold. */
export function gapsOf(verdict: LogVerdict, { since }: Period): AuditGap[] {
  const { agent_id, gateway_id, state, offline, unread, pruned, restored, verified } = verdict;
  const owner = agent_id ?? (gateway_id && `gateway ${gateway_id}`);
  const log = owner ? `the log of ${owner}` : "the gateway's log";
  const gaps: AuditGap[] = [];
  const add = (kind: AuditGap['kind'], message: string): unknown => gaps.push({ kind, agent_id, message });
  if (state === 'failed' || state === 'alarmed') {
    const how = state === 'failed' ? 'fails verification' : 'has a tampering alarm';
    add('damaged', `Calls may be missing, because ${log} ${how}.`);
  }
  if (offline) {
    const away = offline.revoked ? 'was revoked' : `is offline${offline.since ? ` since ${at(offline.since)}` : ''}`;
    const readAt = verified?.at ?? verdict.checked_at;
    const read = readAt ? `was last read at ${at(readAt)}` : 'has never been read';
    add('offline', `${agent_id} ${away}, and its log ${read}. Later calls are shown as the gateway recorded them.`);
  }
  if (unread) add('unread', `Not all of ${log} has been read yet. Ask again in a moment.`);
  if (state === 'newer_format') add('unread', `Part of ${log} is in a newer format. Upgrade the gateway to search it.`);
  if (pruned && (since ?? '') <= pruned.through_time) {
    add('pruned', `Retention has deleted what ${log} held up to ${at(pruned.through_time)}.`);
  }
  if (restored && (since ?? '') <= restored.time) {
    add('restored', `At ${at(restored.time)} ${log} was restored from a backup, and lost what followed that backup.`);
  }
  return gaps;
}

/** What the logs themselves say that they left out. Counts are given only of logs that the caller may read whole. */
export function omissionsIn(index: CallIndex, logs: readonly LogVerdict[], { since, until }: Period): AuditGap[] {
  const countedUntil = until && new Date(Date.parse(until) + COUNTING_MS).toISOString();
  return logs.flatMap(({ log, agent_id, gateway_id, withheld }): AuditGap[] => {
    const sum = (event: string, end: string): number =>
      index.omissions(event, log, since ?? '', end).reduce((total, { count }) => total + Count.parse(count), 0);
    const uncounted = withheld || agent_id !== null ? 0 : sum('refusals.counted', countedUntil ?? END_OF_TIME);
    // The count of lost entries is written once the disk takes it, however much later that is.
    const lost = sum('log.dropped', END_OF_TIME);
    const owner = agent_id ?? (gateway_id ? `Gateway ${gateway_id}` : 'The gateway');
    const gaps: AuditGap[] = [];
    if (uncounted > 0) {
      const message = `${owner} only counted at least ${counted(uncounted, 'refusal')} of callers without a valid token.`;
      gaps.push({ kind: 'counted', agent_id, message });
    }
    if (lost > 0) {
      const some = withheld ? 'some' : `at least ${lost}`;
      gaps.push({ kind: 'dropped', agent_id, message: `${owner} could not write ${some} of its entries.` });
    }
    return gaps;
  });
}
