import {
  type Entry,
  keyAfter,
  type Link,
  LogVerifier,
  openEntry,
  PRUNED_EVENT,
  type Verification,
} from '@myrmex/audit';
import { moveCursor, nodeCrypto, seqOf } from '@myrmex/audit/node';
import { LIMITS } from '@myrmex/protocol';
import { filingOf, type Line } from './call-index.ts';
import { type KeptHead, keptHead, type LogSource } from './log-source.ts';
import type { Pace } from './pace.ts';

/** Some 20 lines, which take a few milliseconds to verify and file. */
const SLICE_BYTES = 16 * 1024;
/** More lines than a slice can hold. */
const HEADS_AHEAD = 200;
/** So much with no entry of the log's own in it is no log, and a host could send it without end. */
const BARREN_BYTES = 64 * LIMITS.log_line_bytes;
const NEWLINE = 0x0a;

/** The last entry that was read, the key that must sign the next, and where that one starts. */
export interface Position extends Link {
  key: string;
  cursor: string;
}

export interface ReadOptions {
  /** Reads only what follows this. Otherwise the whole log is read. */
  after?: Position | undefined;
  proven?: Link | undefined;
  /** Heads that the log must hold, beside those that the source knows. */
  heads?: readonly KeptHead[];
  /** For a log that is known to lack heads, whose new entries are wanted all the same. */
  ignoresHeads?: boolean;
  file(lines: Line[], isGenuine: (line: Line) => boolean): void;
}

export interface Reading extends Pick<Verification, 'outcome' | 'pruned' | 'restores'> {
  problem: { seq: number; reason: string } | undefined;
  position: Position | undefined;
  witnessed: KeptHead | undefined;
  /** The gateway's own head as the reading began. */
  ownHead: string | undefined;
  announcesPruning: boolean;
  /** The event loop's time that it took. */
  workMs: number;
}

/** Puts a log through the verifier once, as far as it went at the start. Rejects if it could not be read that far. */
export async function readLog(source: LogSource, pace: Pace, options: ReadOptions): Promise<Reading> {
  const { after, proven, ignoresHeads } = options;
  const [witnessed, ownHead] = [await source.witnessed(), source.own?.head()];
  // Only a whole reading can tell that a restore accounts for a head that a host kept.
  const kept = [...(source.own && after ? [] : witnessed), ...keptHead(ownHead, 'gateway'), ...(options.heads ?? [])];
  const heads = kept.filter(({ head }) => !ignoresHeads && head.seq > (after?.seq ?? 0));
  const lastHeadSeq = Math.max(0, ...heads.map(({ head }) => head.seq));
  const endSeq = Math.max(source.latestSeq(), lastHeadSeq, proven?.seq ?? 0) || Number.POSITIVE_INFINITY;
  const seen = new OwnEntries(source, after, witnessed, endSeq);
  const verifier = new LogVerifier({
    key: after?.key ?? source.keys.at(-1) ?? '',
    heads: heads.map(({ line }) => line),
    // The verdict names every restore, so nothing is hidden by this. No host's log is ever restored.
    acceptedRestores: source.own ? 'any' : [],
    ...{ after, proven, prunings: source.copy?.prunings(), removal: source.copy?.removal(), crypto: nodeCrypto },
    onEntry: (entry, bytes, hash) => seen.add(entry, bytes, hash),
  });
  const isGenuine = ({ entry, line }: Line): boolean =>
    entry.seq > (proven?.seq ?? 0) || openEntry(line, [entry.key], nodeCrypto) !== undefined;
  let workMs = 0;
  const step = <T>(work: () => T): Promise<T> =>
    pace.step(() => {
      const startMs = performance.now();
      const result = work();
      workMs += performance.now() - startMs;
      return result;
    });

  let headsThrough = after?.seq;
  async function addHeadsAhead(seq: number): Promise<void> {
    // Of the heads below a pruned start, the last ones say most about whether it was old enough.
    headsThrough ??= Math.max(0, seq - LIMITS.page_lines);
    while (source.headsAfter && headsThrough < Math.min(lastHeadSeq, seq + HEADS_AHEAD)) {
      const page = await source.headsAfter(headsThrough);
      const isDue = (line: string): boolean => Number(/"seq":(\d+)/.exec(line)?.[1]) <= lastHeadSeq;
      await step(() => verifier.addHeads(page.heads.filter(isDue)));
      headsThrough = page.end ? lastHeadSeq : Number(page.next);
    }
  }

  let [cursor, unfinishedBytes, barrenBytes] = [after?.cursor, 0, 0];
  for (let isDone = false; !isDone; ) {
    const page = await source.page(cursor);
    if (!page) return { ...NOTHING, problem: { seq: 1, reason: 'the log has been removed' } };
    if (page.data.length === 0 && !page.end) throw new Error('a page of the log was empty');
    const seqBefore = seen.last?.seq ?? 0;
    for (let at = 0; at < page.data.length; at += SLICE_BYTES) {
      await addHeadsAhead(seen.last?.seq ?? seqOf(page.data) ?? 0);
      await step(() => {
        verifier.push(page.data.subarray(at, at + SLICE_BYTES));
        options.file(seen.takeLines(), isGenuine);
      });
    }
    const lastNewline = page.data.lastIndexOf(NEWLINE);
    unfinishedBytes = lastNewline < 0 ? unfinishedBytes + page.data.length : page.data.length - lastNewline - 1;
    barrenBytes = (seen.last?.seq ?? 0) > seqBefore ? 0 : barrenBytes + page.data.length;
    cursor = page.next;
    isDone = page.end || (seen.last?.seq ?? 0) >= endSeq || barrenBytes > BARREN_BYTES;
  }

  const { outcome, pruned, restores, log, last } = await step(() => verifier.finish());
  const misnamed = log !== undefined && log !== source.name;
  const lastSeq = (last ?? after)?.seq ?? 0;
  const flaw = source.copy?.flaw(last ?? after);
  const problem =
    (source.keys.length > 0 ? verifier.firstBad : undefined) ??
    (misnamed ? { seq: (after?.seq ?? 0) + 1, reason: `the entry is not of the log ${source.name}` } : undefined) ??
    (flaw ? { seq: source.keys.length > 0 ? lastSeq + 1 : 1, reason: flaw } : undefined);
  const untakenBytes = unfinishedBytes + seen.bytesPastEnd;
  const cursorAfter = (seq: number): string =>
    source.copy?.cursorAfter(seq) ?? moveCursor(cursor ?? '0', (offset) => offset - untakenBytes);
  return {
    ...{ outcome: problem ? 'failed' : outcome, problem, pruned, restores, ownHead, workMs },
    position: seen.last && { ...seen.last, cursor: cursorAfter(seen.last.seq) },
    witnessed: await seen.highestHeld(),
    announcesPruning: seen.announcesPruning,
  };
}

const NOTHING = {
  outcome: 'failed',
  position: undefined,
  witnessed: undefined,
  ownHead: undefined,
  announcesPruning: false,
  workMs: 0,
} as const;

/** Follows the entries that the log's own keys signed, as the verifier meets them. */
class OwnEntries {
  last: Omit<Position, 'cursor'> | undefined;
  announcesPruning = false;
  bytesPastEnd = 0;
  readonly #source: LogSource;
  readonly #endSeq: number;
  readonly #keys: Set<string>;
  readonly #witnessed: readonly KeptHead[];
  readonly #held = new Set<KeptHead>();
  #lines: Line[] = [];

  constructor(source: LogSource, after: Position | undefined, witnessed: readonly KeptHead[], endSeq: number) {
    this.#source = source;
    this.#endSeq = endSeq;
    this.#keys = new Set([...source.keys, ...(after ? [after.key] : [])]);
    this.#witnessed = witnessed;
    if (after) this.#reach(after);
  }

  add(entry: Entry, bytes: Uint8Array, hash: string): void {
    if (!this.#keys.has(entry.key) || entry.log !== this.#source.name) return;
    // Such a line may be of a write that is still to fail, and that its writer then cuts back.
    if (entry.seq > this.#endSeq) {
      this.bytesPastEnd += bytes.length + 1;
      return;
    }
    this.#reach({ seq: entry.seq, hash, key: keyAfter(entry) });
    this.announcesPruning ||= entry.event === PRUNED_EVENT;
    this.#source.copy?.learn(entry, () => Buffer.from(bytes).toString());
    if (entry.v === 1 && filingOf(entry)) this.#lines.push({ entry, hash, line: Buffer.from(bytes).toString() });
  }

  takeLines(): Line[] {
    return this.#lines.splice(0);
  }

  async highestHeld(): Promise<KeptHead | undefined> {
    for (const kept of this.#witnessed) {
      const { seq, hash } = kept.head;
      if (seq > (this.last?.seq ?? 0)) continue;
      if (this.#held.has(kept) || (await this.#source.own?.hashAt(seq)) === hash) return kept;
    }
    return undefined;
  }

  #reach({ seq, hash, key }: Omit<Position, 'cursor'>): void {
    this.last = { seq, hash, key };
    for (const kept of this.#witnessed) if (kept.head.hash === hash) this.#held.add(kept);
  }
}
