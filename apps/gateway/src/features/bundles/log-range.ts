import { type Link, peekEntry } from '@myrmex/audit';
import { sha256 } from '@myrmex/audit/node';
import { PRUNING_EVENT, Pruning, runIdOf } from '@myrmex/evidence';
import { GatewayError } from '../../base/errors.ts';
import { seqAndTimeOf } from '../../store/key-lines.ts';
import type { Chain } from '../audit/chains.ts';

export interface LogRange {
  first_seq: number;
  last_seq: number;
  last_sha256: string;
}

/** The lines from `first` to `last`. A damaged one is passed on with the seq (`n`) before it, for a verifier to find. */
export async function* linesBetween(
  chain: Chain,
  first: number,
  last: number,
): AsyncGenerator<{ line: string; n: number; timeMs: number }> {
  let seq = first - 1;
  for await (const line of chain.reader.lines(first)) {
    const place = seqAndTimeOf(line);
    seq = place?.seq ?? seq;
    if (seq <= last) yield { line, n: seq, timeMs: place?.timeMs ?? Number.NaN };
    if (seq >= last && place && (seq === last || chain.copy)) return;
  }
}

/**
 * From the line before the first of the period to the line after its last. A clock may step back, so the whole log is
 * read, up to `end`. That is a line that was written when the period was over, or else the last that a gateway wrote
 * which is gone. A stretch then reaches to it even if the copy does not, so that the bundle of a cut copy fails.
 */
export async function findRange(
  chain: Chain,
  { sinceMs, untilMs }: { sinceMs: number; untilMs: number },
  end: Link,
): Promise<LogRange> {
  let first: number | undefined;
  let lastSeq: number | undefined;
  let after: { seq: number; line: string } | undefined;
  for await (const { line, n: seq, timeMs } of linesBetween(chain, 1, end.seq)) {
    if (lastSeq === undefined && seq > 1 && timeMs >= sinceMs) throw beginsTooLate(chain, timeMs);
    lastSeq = seq;
    if (timeMs >= sinceMs) first ??= Math.max(1, seq - 1);
    if (timeMs < untilMs) after = undefined;
    else if (timeMs >= untilMs) after ??= { seq, line };
  }
  if (first !== undefined && after) return { first_seq: first, last_seq: after.seq, last_sha256: sha256(after.line) };
  if (!chain.isOwn) return { first_seq: first ?? lastSeq ?? 1, last_seq: end.seq, last_sha256: end.hash };
  throw new GatewayError(
    'CONFLICT',
    'the gateway\'s log has lost its newest line; run "myrmex audit verify --gateway"',
  );
}

function beginsTooLate({ log, copy }: Chain, timeMs: number): GatewayError {
  const start = `${copy ? `the log ${log}` : "the gateway's log"} now begins at ${new Date(timeMs).toISOString()}`;
  return new GatewayError(
    'CONFLICT',
    `${start}: earlier lines were pruned or removed, so since must be later than that`,
  );
}

/** Each line between these two that is part of a run. */
export async function* runEvents(
  chain: Chain,
  first: number,
  last: number,
): AsyncGenerator<{ runId: string; event: string; seq: number; timeMs: number }> {
  for await (const { line, n: seq, timeMs } of linesBetween(chain, first, last)) {
    const entry = line.includes('"run') ? peekEntry(line) : undefined;
    const runId = entry && runIdOf(entry);
    if (entry && runId) yield { runId, event: entry.event, seq, timeMs };
  }
}

/** The lines between these two that account for any of the runs that are `gone`, and the runs that they account for. */
export async function findPrunings(
  chain: Chain,
  first: number,
  last: number,
  gone: ReadonlySet<string>,
): Promise<{ lines: string[]; runIds: Set<string> }> {
  const [lines, runIds]: [string[], Set<string>] = [[], new Set()];
  if (gone.size === 0) return { lines, runIds };
  for await (const { line } of linesBetween(chain, first, last)) {
    const named = line.includes(PRUNING_EVENT) ? Pruning.safeParse(peekEntry(line)).data?.run_ids : undefined;
    const wanted = named?.filter((id) => gone.has(id)) ?? [];
    if (wanted.length > 0) lines.push(line);
    for (const id of wanted) runIds.add(id);
  }
  return { lines, runIds };
}
