import { setTimeout as sleep } from 'node:timers/promises';
import { moveCursor, offsetAfter } from '@myrmex/audit/node';
import { LogVerdict, messageOf } from '@myrmex/protocol';
import type { Logger } from 'pino';
import * as z from 'zod';
import type { CallIndex } from './call-index.ts';
import type { IndexFile } from './index-file.ts';
import { keptHead, type LogSource } from './log-source.ts';
import { Lane, type Pace } from './pace.ts';
import { type Position, type Reading, type ReadOptions, readLog } from './read-log.ts';

/** However often it is asked for, a whole check is followed by a pause of this many times its work, or the least pause. */
const PAUSE_FACTOR = 10;
const LEAST_PAUSE_MS = 500;
/** With nobody asking and no sign of trouble, the pause is this many times its work, or the least period. */
const ROUTINE_FACTOR = 200;
/** A log that cannot be read is tried again after this long, and after twice as long each further time. */
const RETRY_MS = 5000;
const LONGEST_RETRY_MS = 600_000;

/** What is known of one log. It is kept in the index, so that it outlasts a restart. */
const Known = z.object({
  ...LogVerdict.pick({ checked_at: true, verified: true, witnessed: true, problem: true, pruned: true, restored: true })
    .shape,
  isNewerFormat: z.boolean(),
  /** How far the index has it. */
  position: z.object({ seq: z.int(), hash: z.string(), key: z.string(), cursor: z.string() }).optional(),
  /** The gateway's head when its log was last sound, which shows a cut that no host witnessed. */
  ownHead: z.string().optional(),
});
export type Known = z.infer<typeof Known>;

const UNKNOWN: Known = {
  ...{ checked_at: null, verified: null, witnessed: null, problem: null, pruned: null, restored: null },
  isNewerFormat: false,
};

/** The position in a log that has no entry of its own. Only a check of the whole log gets on from here. */
const NOWHERE: Position = { seq: 0, hash: '', key: '', cursor: '0' };

type Filed = Reading & { isFiled: boolean };

export interface CheckParts {
  indexFile: IndexFile;
  callIndex: CallIndex;
  pace: Pace;
  leastPeriodMs(): number;
  logger: Logger;
  now: () => Date;
}

/** Gets a problem that is new, and the time at which the check before this one began. */
export type Report = (problem: NonNullable<Known['problem']>, checkedBefore: string | null) => Promise<void>;

/** Keeps the verdict on one log up to date. New entries are read beside a check of the whole, which may take long. */
export class LogCheck {
  readonly id: string;
  known: Known;
  /** Whether this gateway has been through the whole log, and so through its part of the index, since it started. */
  hasCheckedWhole = false;
  readonly #parts: CheckParts;
  readonly #report: Report;
  readonly #whole = new Lane();
  readonly #newEntries = new Lane();
  #owed: 'no' | 'yes' | 'urgently' = 'yes';
  #losses: number;
  #failures = 0;
  #retryAtMs = 0;
  #pauseUntilMs = 0;
  #routineAtMs = 0;

  constructor(id: string, parts: CheckParts, report: Report) {
    this.id = id;
    this.#parts = parts;
    this.#report = report;
    this.known = this.#attempt(() => parts.indexFile.note(`log ${id}`, Known)) ?? UNKNOWN;
    this.#losses = parts.indexFile.losses;
  }

  get isChecking(): boolean {
    return this.#owed !== 'no' || this.#whole.isBusy;
  }

  /** Whether the last reading failed for a reason that says nothing about the log. */
  get isStuck(): boolean {
    return this.#failures > 0;
  }

  /** Whether it is too soon to try such a log again. */
  get isResting(): boolean {
    return this.isStuck && performance.now() < this.#retryAtMs;
  }

  get position(): Position | undefined {
    return this.#losses === this.#parts.indexFile.losses ? this.known.position : undefined;
  }

  /** A check that is owed for a sign of tampering takes no rests. */
  owe(how: 'yes' | 'urgently'): void {
    if (this.#owed === 'urgently') return;
    this.#owed = how;
    if (how === 'yes' || this.known.problem) return;
    this.#pauseUntilMs = Math.min(this.#pauseUntilMs, performance.now() + LEAST_PAUSE_MS);
    // A routine check that is under way may have passed the place already, and stands in the way of the next.
    void this.#parts.pace.hurry(() => this.#whole.idle());
  }

  /** Whatever kept the log from being read was a matter of the connection before. */
  reconnected(): void {
    [this.#failures, this.#retryAtMs] = [0, 0];
    this.owe('yes');
  }

  isBehind(latestSeq: number): boolean {
    return !this.position || this.position.seq < latestSeq;
  }

  isWholeDue(): boolean {
    const nowMs = performance.now();
    if (this.#whole.isBusy || nowMs < this.#pauseUntilMs || nowMs < this.#retryAtMs) return false;
    return this.#owed !== 'no' || !this.position || nowMs >= this.#routineAtMs;
  }

  areNewEntriesDue(latestSeq: number): boolean {
    const isFree = !this.#newEntries.isBusy && performance.now() >= this.#retryAtMs;
    return isFree && Boolean(this.position?.seq) && this.isBehind(latestSeq);
  }

  /** Resolves once no check of the whole log is under way or owed, or one has failed to read it. Never rejects. */
  checkWhole(source: LogSource): Promise<void> {
    return this.#whole.run(async () => {
      if (this.#owed === 'no' && this.position) return;
      const { pace } = this.#parts;
      await this.#guarded(source, async () => {
        while (performance.now() < this.#pauseUntilMs)
          await sleep(LEAST_PAUSE_MS / 5, undefined, { signal: pace.signal });
        const isUrgent = this.#owed === 'urgently' && !this.known.problem;
        this.#owed = 'no';
        await (isUrgent ? pace.hurry(() => this.#checkWhole(source)) : this.#checkWhole(source));
      });
    });
  }

  /** Resolves once all that the log holds now has been read, unless it has never been read whole. Never rejects. */
  readNewEntries(source: LogSource): Promise<void> {
    return this.#newEntries.run(() => this.#guarded(source, () => this.#readNewEntries(source)));
  }

  async idle(): Promise<void> {
    await Promise.all([this.#whole.idle(), this.#newEntries.idle()]);
  }

  async #checkWhole(source: LogSource): Promise<void> {
    const { pace, callIndex, leastPeriodMs, logger, now } = this.#parts;
    const [before, checked_at] = [this.known, now().toISOString()];
    const heads = keptHead(before.ownHead, 'gateway');
    let reading = await this.#read(source, { heads, proven: before.verified ?? undefined });
    let { workMs } = reading;
    // A line may have been half written, and only the signatures tell exactly which one is bad.
    if (reading.problem && this.#seqOf(reading.problem) !== before.problem?.seq) {
      reading = await pace.hurry(() => this.#read(source, { heads }));
      workMs += reading.workMs;
    }
    this.#pauseUntilMs = performance.now() + Math.max(LEAST_PAUSE_MS, workMs * PAUSE_FACTOR);
    this.#routineAtMs = performance.now() + Math.max(leastPeriodMs(), workMs * ROUTINE_FACTOR);

    const problem = reading.problem ? { ...reading.problem, seq: this.#seqOf(reading.problem) } : undefined;
    const isKnown = problem && before.problem && problem.seq >= before.problem.seq;
    const found = problem
      ? { ...problem, found_at: (isKnown && before.problem?.found_at) || now().toISOString() }
      : null;
    if (found && !isKnown) {
      // A database that cannot be written must not leave the log verified.
      await this.#report(found, before.checked_at).catch((error) =>
        logger.warn(`cannot record that ${source.name} fails at entry ${found.seq}: ${messageOf(error)}`),
      );
    }
    const restore = reading.restores?.at(-1);
    const { through_seq = 0, through_time = '' } = reading.pruned ?? {};
    const pruned = reading.pruned && !problem ? { through_seq, through_time } : problem ? before.pruned : null;
    this.known = {
      ...{ ...UNKNOWN, checked_at, problem: found, pruned, ownHead: before.ownHead, position: this.position },
      restored: restore ? { seq: restore.seq, time: restore.time } : null,
    };
    this.#advance(reading, checked_at);
    this.#losses = this.#parts.indexFile.losses;
    this.hasCheckedWhole = true;
    while (pruned && (await pace.step(() => callIndex.forgetSome(this.id, pruned))));
  }

  async #readNewEntries(source: LogSource): Promise<void> {
    const [before, { position }, at] = [this.known, this, this.#parts.now().toISOString()];
    if (!position?.seq) return;
    const readFrom = (cursor: string): Promise<Filed> =>
      this.#read(source, { after: { ...position, cursor }, ignoresHeads: before.problem !== null });
    let reading = await readFrom(position.cursor).catch(() => undefined);
    if (!reading || reading.problem) {
      // Retention has moved every offset, or someone else has.
      this.owe('yes');
      reading = await readFrom(await cursorAfter(source, position.seq));
    }
    if (reading.announcesPruning) this.owe('yes');
    if (reading.problem) {
      this.owe(before.problem ? 'yes' : 'urgently');
      this.#retryAtMs = performance.now() + LEAST_PAUSE_MS;
    } else if (this.known === before) this.#advance(reading, at);
  }

  /** Takes over how far a reading got. Nothing of a log with a problem counts as verified. */
  #advance({ position, witnessed, ownHead, outcome, isFiled }: Filed, at: string): void {
    const known = { ...this.known, isNewerFormat: this.known.isNewerFormat || outcome === 'unsupported' };
    if (isFiled) known.position = position ?? NOWHERE;
    if (position && !known.problem && !known.isNewerFormat) {
      known.verified = { seq: position.seq, hash: position.hash, at };
      known.ownHead = ownHead;
      if (witnessed) known.witnessed = { seq: witnessed.head.seq, time: witnessed.head.time, by: witnessed.by };
    }
    this.known = known;
    const { indexFile } = this.#parts;
    this.#attempt(() => indexFile.transaction(() => indexFile.keepNote(`log ${this.id}`, known)));
  }

  /** The verdict does not depend on the index, so a reading goes on if that cannot be written. */
  async #read(source: LogSource, options: Omit<ReadOptions, 'file'>): Promise<Filed> {
    const { pace, callIndex, indexFile, logger } = this.#parts;
    const [filedSeq, losses] = [this.known.problem ? 0 : (this.position?.seq ?? 0), indexFile.losses];
    let [isFiled, lowestMended] = [true, Number.POSITIVE_INFINITY];
    const reading = await readLog(source, pace, {
      ...options,
      file: (lines, isGenuine) => {
        const lowest = isFiled ? this.#attempt(() => callIndex.file(this.id, lines, isGenuine)) : undefined;
        isFiled = lowest !== undefined;
        lowestMended = Math.min(lowestMended, lowest ?? lowestMended);
      },
    });
    if (lowestMended <= filedSeq && !reading.problem) {
      logger.warn(
        `the audit index differed from ${source.name} at entry ${lowestMended}, and was mended from that log`,
      );
      this.#attempt(() => callIndex.newEdition());
    }
    if (!isFiled) this.#retryAtMs = performance.now() + RETRY_MS;
    return { ...reading, isFiled: isFiled && losses === indexFile.losses };
  }

  /** What retention has deleted is not missing. */
  #seqOf({ seq }: { seq: number }): number {
    return Math.max(seq, (this.known.pruned?.through_seq ?? 0) + 1);
  }

  async #guarded(source: LogSource, work: () => Promise<void>): Promise<void> {
    try {
      await work();
      this.#failures = 0;
    } catch (error) {
      const { pace, logger } = this.#parts;
      if (source.own && !this.isStuck && !pace.signal.aborted) {
        logger.warn(
          `cannot check the audit log${source.copy ? ` ${source.name}` : ''} now, and will try again: ${messageOf(error)}`,
        );
      }
      this.owe('yes');
      this.#retryAtMs = performance.now() + Math.min(RETRY_MS * 2 ** this.#failures++, LONGEST_RETRY_MS);
    }
  }

  #attempt<T>(work: () => T): T | undefined {
    try {
      return work();
    } catch {
      // The position stays where it was, so each search says that the log has entries that were not read.
      return undefined;
    }
  }
}

async function cursorAfter(source: LogSource, seq: number): Promise<string> {
  if (source.copy) return source.copy.cursorAfter(seq);
  const [first, offset] = [await source.page(undefined), await offsetAfter(source.newest, seq)];
  return moveCursor(first?.next ?? '0', () => offset);
}
