import { Hex32, Timestamp } from '@myrmex/protocol';
import * as z from 'zod';
import type { Entry } from './entry.ts';
import type { Removal } from './gateway-keys.ts';
import type { Head } from './head.ts';
import { AFTER_THE_LOG, type Place, type Problems } from './problems.ts';

export const PRUNED_EVENT = 'log.pruned';
export const DAY_MS = 86_400_000;

/** The line in which a log says, before it does so, that it deletes its lines up to `through_seq`. */
export const LogPruning = z.object({
  time: Timestamp,
  through_seq: z.int().min(1),
  through_hash: Hex32,
  through_time: Timestamp,
  retention_days: z.int().min(1),
  /** The `key.rotated` lines among the deleted ones, so that an old key still leads to the rest. */
  rotations: z.array(z.string()),
});
export type LogPruning = z.infer<typeof LogPruning> & {
  /** The log of the gateway that signed it, where that is not the pruned one. */
  signed_by?: string;
};

export function pruningIn(entry: Entry | undefined): LogPruning | undefined {
  return entry?.event === PRUNED_EVENT ? LogPruning.safeParse(entry).data : undefined;
}

/** A pruning accounts only for exactly what is missing before `first`. */
function accountsFor(first: Entry, pruning: LogPruning | undefined): boolean {
  return pruning?.through_seq === first.seq - 1 && pruning.through_hash === first.prev;
}

/** A head shows when its line was the newest, so it can give the lie to a claim that the line was old. */
export function agreesWith({ time, through_seq, through_hash, retention_days }: LogPruning, head: Head): boolean {
  if (head.seq === through_seq) return head.hash === through_hash;
  return Date.parse(head.time) <= Date.parse(time) - retention_days * DAY_MS;
}

export const RESTORED_EVENT = 'log.restored';

/** A place at which the log says that it went on from a backup. */
export interface Restore {
  /** The SHA-256 of its line. */
  id: string;
  seq: number;
  time: string;
  /** The furthest that a head shows the log to have gone before the restore. */
  lost?: { through_seq: number; witnessed_at: string };
  accepted: boolean;
}

/** A restore loses only what came after its backup and before itself. */
export function canHaveLost(restore: Pick<Entry, 'seq' | 'time'>, head: Head): boolean {
  return head.seq >= restore.seq && Date.parse(head.time) < Date.parse(restore.time);
}

/** Past this many, a restore accounts for nothing, so that memory stays bounded. */
const MAX_RESTORES = 1000;

/** What a log says that it lacks: a start that retention deleted, and stretches that were lost in a restore. */
export class Gaps {
  pruning: LogPruning | undefined;
  readonly #accepted: readonly string[] | 'any';
  readonly #isFromStart: boolean;
  readonly #byOthers: readonly LogPruning[];
  readonly #restores: { restore: Restore; place: Place }[] = [];
  #lateStart: { entry: Entry; place: Place } | undefined;

  constructor(acceptedRestores: readonly string[] | 'any', isFromStart: boolean, byOthers: readonly LogPruning[] = []) {
    this.#byOthers = byOthers;
    this.#isFromStart = isFromStart;
    this.#accepted = acceptedRestores;
  }

  get restores(): Restore[] {
    return this.#restores.map(({ restore }) => restore);
  }

  get startsUnexplained(): boolean {
    return this.#lateStart !== undefined && !this.pruning;
  }

  /** Takes each line that is sound in itself. One that a stranger signed fails the log whatever it says. */
  note(entry: Entry, hash: string, place: Place): void {
    if (this.#isFromStart && place.index === 1 && entry.seq > 1) this.#lateStart = { entry, place };
    const first = this.#lateStart?.entry;
    if (first) this.pruning ??= [pruningIn(entry), ...this.#byOthers].find((each) => accountsFor(first, each));
    if (entry.event !== RESTORED_EVENT || this.#restores.length >= MAX_RESTORES) return;
    const restore = { id: hash, seq: entry.seq, time: entry.time, accepted: this.#accepts(hash) };
    this.#restores.push({ restore, place });
  }

  /** Call it after the last line, for a log whose gateway was removed. A restore that did so has lost its end. */
  noteRemoval({ restore_id: id, last_seq, time }: Removal): void {
    if (id)
      this.#restores.push({
        restore: { id, seq: last_seq + 1, time, accepted: this.#accepts(id) },
        place: AFTER_THE_LOG,
      });
  }

  #accepts(id: string): boolean {
    return this.#accepted === 'any' || this.#accepted.includes(id);
  }

  /** Returns undefined if the head's line is not among the pruned ones. */
  agreesWithPruning(head: Head): boolean | undefined {
    return this.pruning && head.seq <= this.pruning.through_seq ? agreesWith(this.pruning, head) : undefined;
  }

  /** Charges a head that the log does not hold to a restore, if one accounts for it. Call in the order of `seq`. */
  chargeToRestore(head: Head): boolean {
    const restore = this.restores.find((each) => canHaveLost(each, head));
    if (restore) restore.lost = { through_seq: head.seq, witnessed_at: head.time };
    return restore !== undefined;
  }

  /** Whoever holds the key could cut the log and call it a restore, so only the one who verifies can accept a loss. */
  judge(problems: Problems): void {
    if (this.#lateStart && !this.pruning) {
      const { entry, place } = this.#lateStart;
      problems.chainBreak(place, `the log starts at seq ${entry.seq}, not 1: earlier lines or files are missing`);
    }
    for (const { restore, place } of this.#restores) {
      if (!restore.lost || restore.accepted) continue;
      const what = place === AFTER_THE_LOG ? 'a restore ended the log' : 'the log says that it was restored here';
      const loss = `${what}, and witnessed lines up to seq ${restore.lost.through_seq} are lost`;
      problems.chainBreak(place, `${loss}; if you know of this restore, pass --accept-restore ${restore.id}`);
    }
  }
}
