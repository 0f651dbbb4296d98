import type { Crypto, PublicKey } from './crypto.ts';
import { CHAIN_START, type Entry, followRotations, isTornTail, type Link, readSelfSigned } from './entry.ts';
import { Gaps, type LogPruning, type Restore } from './gaps.ts';
import type { Removal } from './gateway-keys.ts';
import { LineSplitter } from './line-splitter.ts';
import { Lineages } from './lineages.ts';
import { AFTER_THE_LOG, type Place, type Problem, Problems } from './problems.ts';
import { VERSION } from './signed-line.ts';
import { WitnessedHeads } from './witnessed-heads.ts';

export interface VerifierOptions {
  /** Any key that signed a line of the log, known from somewhere other than the log. */
  key: PublicKey;
  /** Each string is one head. Blank ones are skipped, so the lines of a head file will do. */
  heads: readonly string[];
  /** The ids of restores that are known to have happened. Lines that any other has lost fail the log. */
  acceptedRestores?: readonly string[] | 'any';
  /** What other gateways have deleted of this log's start. The caller has checked who signed them. */
  prunings?: readonly LogPruning[] | undefined;
  /** Another gateway's line that ended this log. The caller has checked who signed it. */
  removal?: Removal | undefined;
  crypto: Crypto;
  /** The bytes go on from this line, which was verified before. `key` must sign the next, and no head may be lower. */
  after?: Link | undefined;
  /**
   * A line up to which this log passed before. The signatures up to it are not checked again, since its hash covers
   * them. The log fails unless it still has that line, and only a verifier without this says exactly where.
   */
  proven?: Link | undefined;
  /** Gets each entry whose own signature holds, or is left to `proven`. Its key may yet turn out to be a stranger's. */
  onEntry?(entry: Entry, bytes: Uint8Array, hash: string): void;
}

export interface Verification {
  outcome: 'passed' | 'failed' | 'unsupported';
  log?: string;
  total_entries: number;
  valid_entries: number;
  signature_failures: number;
  chain_breaks: number;
  heads_checked: number;
  /** The highest seq that a head covers. At 0, truncation was not checked. */
  witnessed_seq: number;
  last?: { seq: number; hash: string };
  torn_tail: boolean;
  /** The start of the log, which retention has deleted. */
  pruned?: Omit<LogPruning, 'rotations'>;
  restores?: Restore[];
  /** The first 20, first bad line first. */
  problems: Problem[];
}

/** Verifies a log from its bytes, in memory that does not grow with the log. */
export class LogVerifier {
  readonly #crypto: Crypto;
  readonly #splitter = new LineSplitter();
  readonly #problems = new Problems();
  readonly #heads: WitnessedHeads;
  readonly #lineages: Lineages;
  readonly #gaps: Gaps;
  readonly #options: VerifierOptions;
  #hasReachedProven = false;
  #total = 0;
  /** The hash is unknown after a line too long to hold. */
  #previous: { seq: number; hash: string | undefined };
  #last: Link | undefined;
  /** Where the line now being gathered began. */
  #position: { source: string | undefined; line: number } = { source: undefined, line: 1 };
  #result: Verification | undefined;

  constructor(options: VerifierOptions) {
    const { key, heads, acceptedRestores = [], crypto, after } = options;
    this.#options = options;
    this.#previous = after ?? CHAIN_START;
    this.#gaps = new Gaps(acceptedRestores, !after, options.prunings);
    this.#crypto = crypto;
    this.#heads = new WitnessedHeads(heads, crypto, this.#problems);
    this.#lineages = new Lineages(key, this.#heads.keys);
  }

  /** Chunks may be cut anywhere. `source` names the file in problems and has no bearing on the outcome. */
  push(chunk: Uint8Array, source?: string): void {
    if (this.#result) throw new Error('push() after finish(): these bytes would go unverified');
    if (source !== this.#position.source && this.#splitter.rest.length === 0) this.#position = { source, line: 1 };
    for (const { bytes } of this.#splitter.push(chunk)) {
      this.#checkLine(bytes);
      this.#position = { source, line: source === this.#position.source ? this.#position.line + 1 : 2 };
    }
  }

  /**
   * For more heads than fit in memory, each of which was verified when it was kept. Give each ahead of its line.
   * Those that the log has matched by then are forgotten, and no longer count towards `witnessed_seq`.
   */
  addHeads(heads: readonly string[]): void {
    this.#heads.replenish(heads);
  }

  /** After `finish`: the first entry that is bad or missing, by the seq that it ought to have. */
  get firstBad(): { seq: number; reason: string } | undefined {
    const { first } = this.#problems;
    if (!first) return undefined;
    const { dueSeq, seq = Number.POSITIVE_INFINITY } = first.place;
    return { seq: dueSeq ?? Math.min(seq, this.#previous.seq + 1), reason: first.reason };
  }

  finish(): Verification {
    this.#result ??= this.#conclude();
    return this.#result;
  }

  #conclude(): Verification {
    const problems = this.#problems;
    const tornTail = this.#checkTail();
    const { key, after, proven } = this.#options;
    if (this.#total === 0 && !after) problems.chainBreak(AFTER_THE_LOG, 'the log holds no entries');
    if (proven && !this.#hasReachedProven) {
      problems.chainBreak(
        { ...AFTER_THE_LOG, seq: proven.seq },
        `seq ${proven.seq} is not the line that it was before`,
      );
    }
    if (this.#options.removal) this.#gaps.noteRemoval(this.#options.removal);
    const { pruning, restores } = this.#gaps;
    if (pruning) this.#lineages.trustHeirs(followRotations(key, pruning.rotations, this.#crypto));
    this.#lineages.failStrangers(problems);
    const { trusted, log } = this.#lineages;
    const witnessedSeq = this.#heads.judge(trusted, this.#previous.seq, this.#gaps);
    this.#gaps.judge(problems);
    return {
      outcome: problems.outcome,
      ...(log !== undefined && { log }),
      total_entries: this.#total,
      valid_entries: Math.max((trusted?.validLines ?? 0) - (this.#gaps.startsUnexplained ? 1 : 0), 0),
      signature_failures: problems.signatureFailures,
      chain_breaks: problems.chainBreaks,
      heads_checked: this.#heads.count,
      witnessed_seq: witnessedSeq,
      ...(this.#last && { last: this.#last }),
      torn_tail: tornTail,
      ...(pruning && { pruned: withoutRotations(pruning) }),
      ...(restores.length > 0 && { restores }),
      problems: problems.list(),
    };
  }

  #checkLine(bytes: Uint8Array | undefined): void {
    const place = this.#countLine();
    const { proven, onEntry } = this.#options;
    const entry = readSelfSigned(bytes, this.#crypto, proven?.seq);
    const hash = bytes && this.#crypto.sha256(bytes);
    if (typeof entry === 'string') {
      this.#problems.signatureFailure(place, entry);
      this.#lineages.noteDamage();
      this.#previous = { seq: this.#previous.seq + 1, hash };
    } else if (bytes && hash !== undefined) {
      const link = { seq: entry.seq, hash };
      const entryPlace = { ...place, seq: entry.seq };
      this.#checkEntry(entry, entryPlace);
      this.#gaps.note(entry, hash, entryPlace);
      this.#heads.compare(link, entryPlace);
      this.#previous = link;
      this.#last = link;
      this.#hasReachedProven ||= hash === proven?.hash;
      onEntry?.(entry, bytes, hash);
    }
  }

  #checkEntry(entry: Entry, place: Place): void {
    if (entry.seq > this.#previous.seq + 1) this.#lineages.noteDamage();
    const lineage = this.#lineages.add(entry, place);
    if (!lineage) {
      this.#problems.signatureFailure(place, `signed by key ${entry.key}, which is not tied to the trusted key`);
      return;
    }
    const broken = this.#findBreak(entry, lineage.log);
    if (broken) this.#problems.chainBreak(place, broken);
    else if (entry.v > VERSION) this.#problems.tooNew(place, entry.v);
    else lineage.validLines++;
  }

  #findBreak({ seq, prev, log }: Entry, expectedLog: string): string | undefined {
    const { seq: before, hash } = this.#previous;
    if (log !== expectedLog) return `the line is of the log "${log}", not "${expectedLog}"`;
    // Whether a late start is accounted for shows only further on.
    if (this.#total === 1 && seq !== 1 && !this.#options.after) return undefined;
    if (seq > before + 1) return `seq ${seq} follows seq ${before}: lines are missing or out of order`;
    if (seq <= before) return `seq ${seq} follows seq ${before}: lines are repeated or out of order`;
    return hash === undefined || prev === hash ? undefined : '"prev" is not the hash of the line before';
  }

  #checkTail(): boolean {
    const { bytes, length } = this.#splitter.rest;
    if (length === 0) return false;
    if (bytes && isTornTail(bytes, this.#crypto)) return true;
    const reason = 'the last line has no newline, and is not what an interrupted write leaves';
    this.#problems.signatureFailure(this.#countLine(), reason);
    return false;
  }

  #countLine(): Place {
    const { source, line } = this.#position;
    return { index: ++this.#total, dueSeq: this.#previous.seq + 1, ...(source !== undefined && { source }), line };
  }
}

function withoutRotations({ rotations: _, ...rest }: LogPruning): Omit<LogPruning, 'rotations'> {
  return rest;
}
