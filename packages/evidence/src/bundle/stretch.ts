import { type Entry, RESTORED_EVENT, type Removal } from '@myrmex/audit';
import { sha256 } from '@myrmex/audit/node';
import type { Problems } from '../verify/problems.ts';
import type { OtherRange } from './format.ts';

export interface Restore {
  time: string;
  lost_since: string;
}

export interface OtherChain extends OtherRange {
  /** It is set if the log's very first line is no earlier than the period. */
  log_begins_at: string | null;
  /** The time of its last line, if none follows the period. That it ends there is then the exporter's word. */
  log_ends_at: string | null;
}

interface Period {
  since: string;
  until: string;
  isOfSeveral: boolean;
}

/** Holds the lines of one gateway's log to the range that was signed for it. */
export class Stretch {
  readonly range: OtherRange;
  /** What problems call it. */
  readonly name: string;
  readonly restores: Restore[] = [];
  readonly #period: Period;
  readonly #problems: Problems;
  #last: { seq: number; hash?: string; time?: string };
  #beginsAt: string | null = null;

  constructor(range: OtherRange, period: Period, problems: Problems) {
    this.range = range;
    this.name = period.isOfSeveral ? range.log : 'the log';
    this.#period = period;
    this.#problems = problems;
    this.#last = { seq: range.first_seq - 1 };
  }

  /** `entry` is undefined for a line whose signature does not hold. Says whether the line is part of the period. */
  add(entry: Entry | undefined, line: string, where: string): boolean {
    const previous = this.#last;
    this.#last = { seq: entry?.seq ?? previous.seq + 1, hash: entry && sha256(line), time: entry?.time };
    const place = `${where}, seq ${this.#last.seq} of ${this.name}`;
    if (!entry) this.#problems.add(place, "it is not signed by the gateway's key");
    else if (entry.seq !== previous.seq + 1)
      this.#problems.add(place, `seq ${previous.seq + 1} belongs here: lines are missing, repeated or out of order`);
    else if (previous.hash !== undefined && entry.prev !== previous.hash)
      this.#problems.add(place, '"prev" is not the hash of the line before');
    if (entry?.event === RESTORED_EVENT && previous.time)
      this.restores.push({ time: entry.time, lost_since: previous.time });
    return entry !== undefined && this.#isInside(entry, place);
  }

  finish(removal: Removal | undefined): OtherChain {
    const { log, first_seq, last_seq, last_sha256, end_seq } = this.range;
    const { seq, hash, time = '' } = this.#last;
    const isShort = Date.parse(time) < Date.parse(this.#period.until);
    if (last_seq === 0) this.#problems.add(log, 'a signed line names this log, and it was missing at the export');
    else if (seq !== last_seq)
      this.#problems.add(this.name, `it ends at seq ${seq}, and was exported up to ${last_seq}`);
    else if (hash !== last_sha256 || (isShort && last_seq !== end_seq))
      this.#problems.add(`seq ${seq} of ${this.name}`, 'it is not the line that follows the period');
    else if (removal && (removal.last_seq < seq || (isShort && removal.last_hash !== hash)))
      this.#problems.add(
        log,
        `it ended at seq ${removal.last_seq} when its gateway was removed, and here at seq ${seq}`,
      );
    if (removal?.restore_id && isShort) this.restores.push({ time: removal.time, lost_since: time });
    const range = { log, first_seq, last_seq, last_sha256, end_seq };
    return { ...range, log_begins_at: this.#beginsAt, log_ends_at: isShort ? time : null };
  }

  #isInside({ seq, time }: Entry, place: string): boolean {
    const { first_seq, last_seq, end_seq } = this.range;
    const { since, until } = this.#period;
    const isBeforeEnd = seq < last_seq || (seq === end_seq && Date.parse(time) < Date.parse(until));
    if (seq !== first_seq) return isBeforeEnd;
    if (Date.parse(time) < Date.parse(since)) return false;
    if (seq === 1) this.#beginsAt = time;
    else this.#problems.add(place, 'it lies in the period, so earlier lines of the period may be missing');
    return isBeforeEnd;
  }
}
