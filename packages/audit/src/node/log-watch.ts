import { randomUUID } from 'node:crypto';
import { type BigIntStats, constants, statSync } from 'node:fs';
import { type FileHandle, open, stat } from 'node:fs/promises';
import type { Link } from '../entry.ts';
import { LineSplitter } from '../line-splitter.ts';
import type { AuditLog } from './audit-log.ts';
import { type LiveState, stampOf } from './live-file.ts';
import { sha256 } from './node-crypto.ts';
import { prevOfLineAfter, seqOf } from './read-lines.ts';
import { isSameFile } from './snapshot.ts';
import { unlessMissing } from './system-error.ts';

/** Reading the live file again without a reason takes at most one part in this many of the time. */
const REST_FACTOR = 1000;

/** The same damage to a file's lines has the same `id`, whenever and under whichever name it is found. */
export interface Tampering {
  id: string;
  message: string;
}

type Seen = BigIntStats | 'missing';

/** Notices what anyone but the writer does to the files of a log. An idle look reads only their metadata. */
export class LogWatch {
  readonly #log: AuditLog;
  readonly #report: (tampering: Tampering) => void;
  /** The rotated files, as each was when it was last judged. */
  readonly #seen = new Map<string, Seen>();
  #meddling: LiveState['meddling'];
  #isWalkOwed = false;
  #walkedSeq = 0;
  #restUntilMs = 0;

  constructor(log: AuditLog, report: (tampering: Tampering) => void) {
    this.#log = log;
    this.#report = report;
    for (const path of log.rotatedFiles)
      this.#seen.set(path, statSync(path, { bigint: true, throwIfNoEntry: false }) ?? 'missing');
  }

  /** Calls must not overlap. What could not be read is looked at again the next time. */
  async look(): Promise<void> {
    const { live, last, present, own } = await this.#log.survey();
    const failures: unknown[] = [];
    await this.#lookAtLive(live, last).catch((error) => failures.push(error));
    await this.#lookAtRotated(present, own, last);
    if (failures.length > 0) throw failures[0];
  }

  async #lookAtLive({ meddling, isTouched, stats, size }: LiveState, last: Link): Promise<void> {
    const { path } = this.#log;
    if (meddling && meddling !== this.#meddling) this.#reportAct(path, meddling);
    this.#meddling = meddling;
    this.#isWalkOwed ||= isTouched;
    // An edit during one of our own writes leaves no stamp of its own.
    const isDue = last.seq !== this.#walkedSeq && performance.now() >= this.#restUntilMs;
    if (meddling || !stats || !(this.#isWalkOwed || isDue)) return;

    const startMs = performance.now();
    const walk = await walkFile(path, stats, size);
    if (walk?.last && walk.last.hash !== last.hash) walk.loose.push(walk.last);
    if (walk) this.#reportLoose(path, walk);
    [this.#isWalkOwed, this.#walkedSeq] = [false, last.seq];
    this.#restUntilMs = startMs + (performance.now() - startMs) * REST_FACTOR;
  }

  async #lookAtRotated(present: string[], own: string[], last: Link): Promise<void> {
    for (const path of present) {
      if (own.includes(path) || this.#seen.has(path)) continue;
      this.#seen.set(path, 'missing');
      this.#reportAct(path, 'put there');
    }
    for (const path of this.#seen.keys()) if (!own.includes(path) && !present.includes(path)) this.#seen.delete(path);

    const changed: { path: string; stats: BigIntStats }[] = [];
    for (const path of own) {
      const [before, stats] = [this.#seen.get(path), await stat(path, { bigint: true }).catch(unlessMissing)];
      // Retention may have taken it since the survey.
      if (!this.#log.rotatedFiles.has(path)) continue;
      if (!stats) {
        if (before !== 'missing') this.#reportAct(path, 'removed');
        this.#seen.set(path, 'missing');
      } else if (typeof before !== 'object') changed.unshift({ path, stats });
      else if (!isSameFile(before, stats)) {
        this.#reportAct(path, 'replaced');
        this.#seen.set(path, stats);
      } else if (before.mtimeNs !== stats.mtimeNs) changed.unshift({ path, stats });
      else if (stampOf(before) !== stampOf(stats)) changed.push({ path, stats });
    }
    // A backup that makes hard links changes every stamp at once, so one file a look is read, the likeliest first.
    const [next] = changed;
    if (!next) return;
    await this.#walkRotated(next.path, next.stats, last).catch((error) => {
      // A file that retention deletes under a reader is no trouble.
      if (own.every((path) => this.#log.rotatedFiles.has(path))) throw error;
    });
  }

  async #walkRotated(path: string, stats: BigIntStats, newest: Link): Promise<void> {
    const walk = await walkFile(path, stats, Number(stats.size));
    if (!walk) return;
    const { first, last } = walk;
    const seq = last?.seq ?? 0;
    const expected = seq === newest.seq ? newest.hash : await prevOfLineAfter(this.#log.path, seq);
    if (!this.#log.rotatedFiles.has(path)) return;
    if (last && last.hash !== expected) walk.loose.push(last);
    if (!first || (first.seq ?? 0) > Number(path.slice(path.lastIndexOf('.') + 1))) this.#reportAct(path, 'truncated');
    else this.#reportLoose(path, walk);
    this.#seen.set(path, stats);
  }

  #reportAct(path: string, how: string): void {
    this.#report({ id: randomUUID(), message: `the audit log ${path} was ${how} by something other than its writer` });
  }

  #reportLoose(path: string, { loose }: Walk): void {
    if (loose.length === 0) return;
    const seq = loose[0]?.seq;
    const where = seq === undefined ? '' : ` at entry ${seq} or the next`;
    const id = sha256(loose.map(({ hash }) => hash).join());
    this.#report({ id, message: `the audit log ${path} was changed${where} by something other than its writer` });
  }
}

/** Undefined if the name has passed to another file meanwhile, which the next look judges. */
async function walkFile(path: string, stats: BigIntStats, size: number): Promise<Walk | undefined> {
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK).catch(unlessMissing);
  try {
    return file && isSameFile(await file.stat({ bigint: true }), stats) ? await walkChain(file, size) : undefined;
  } finally {
    await file?.close();
  }
}

const CHUNK_BYTES = 64 * 1024;
/** A line's `prev` ends within this many bytes. */
const PREV_WITHIN = 128;

interface WalkedLine {
  seq: number | undefined;
  hash: string;
}

interface Walk {
  first: WalkedLine | undefined;
  last: WalkedLine | undefined;
  /** The lines that the next one does not lead on from, and an unfinished last line. */
  loose: WalkedLine[];
}

/**
 * Follows the hashes through the first `size` bytes of one file. It checks no signature: whoever can write the file
 * may hold the key too, and what they cannot change is the last hash in the writer's memory.
 */
async function walkChain(file: FileHandle, size: number): Promise<Walk> {
  const walk: Walk = { first: undefined, last: undefined, loose: [] };
  const [splitter, buffer] = [new LineSplitter(), Buffer.allocUnsafe(CHUNK_BYTES)];
  const noteLoose = (line: WalkedLine): unknown => walk.loose.length < 1000 && walk.loose.push(line);
  for (let position = 0; position < size; ) {
    const { bytesRead } = await file.read(buffer, 0, Math.min(CHUNK_BYTES, size - position), position);
    if (bytesRead === 0) break;
    position += bytesRead;
    for (const { bytes = new Uint8Array() } of splitter.push(buffer.subarray(0, bytesRead))) {
      const start = Buffer.from(bytes.subarray(0, PREV_WITHIN));
      if (walk.last && !start.includes(`"prev":"${walk.last.hash}"`)) noteLoose(walk.last);
      walk.last = { seq: seqOf(start), hash: sha256(bytes) };
      walk.first ??= walk.last;
    }
  }
  const { bytes, length } = splitter.rest;
  if (length > 0) noteLoose({ seq: walk.last?.seq, hash: sha256(bytes ?? '') });
  return walk;
}
