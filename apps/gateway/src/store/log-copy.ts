import { EventEmitter } from 'node:events';
import { type Link, peekHead } from '@myrmex/audit';
import { type AuditLog, readLines, sha256 } from '@myrmex/audit/node';
import { ConfigError } from '@myrmex/config';
import { ChainStore, type CopiedLine } from './chains.ts';
import type { Database } from './database.ts';
import { seqAndTimeOf } from './key-lines.ts';

/** A line that nobody waits for is left this long, so that it can share a commit. */
const GATHER_MS = 20;
const RETRY_MS = 1000;
const BATCH_CHARACTERS = 1024 * 1024;

/** The log's files and their copy are not the same chain. Neither is changed to match the other. */
export class CopyDisagrees extends ConfigError {}

/**
 * Keeps a copy of this gateway's log in PostgreSQL, so that the log outlives its disk. `db` must be a connection of
 * its own, because transactions wait for the copy.
 *
 * It emits `tampered` when the copy is not as it was left. `subject` is the same for each sign of one act.
 */
export class LogCopy extends EventEmitter<{ tampered: [subject: string, message: string]; stopped: [] }> {
  /** Of the last line that is known to be in the database. */
  head: string | undefined;
  /** Set while the two disagree, during which nothing is copied. */
  disagreement: CopyDisagrees | undefined;
  readonly #log: AuditLog;
  readonly #id: string;
  readonly #chains: ChainStore;
  /** Where the copy ends. Null if there is none yet, and undefined if that must be read again. */
  #end: Link | null | undefined;
  #reachedSeq = 0;
  /** The newest lines, which spare most batches a search of the files. */
  #recent: CopiedLine[] = [];
  #recentCharacters = 0;
  #running: Promise<void> = Promise.resolve();
  #next: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #isFollowing = false;

  constructor(log: AuditLog, db: Database) {
    super();
    this.#log = log;
    this.#id = log.name.slice('gateway/'.length);
    this.#chains = new ChainStore(db);
  }

  get isFollowing(): boolean {
    return this.#isFollowing;
  }

  /** Rejects with `CopyDisagrees` unless the files hold the copy's last line. It writes nothing. */
  async check(): Promise<void> {
    const end = await this.#chains.endOf(this.#id);
    const signer = peekHead(end?.head ?? '')?.key;
    // Such a folder is another gateway's, which says nothing about tampering.
    if (signer === undefined || this.#log.keys.includes(signer)) await this.#agreeOn(end);
  }

  /** Copies what is owed, and from then on each line soon after it is written. */
  async follow(): Promise<void> {
    this.#log.onWrite = (lines) => this.#remember(lines);
    this.#isFollowing = true;
    await this.flush();
  }

  /** Resolves once all that the log held when this was called is in the database. Callers share one commit. */
  flush(): Promise<void> {
    const copy = (): Promise<void> => {
      this.#next = undefined;
      this.#running = this.#copy().catch((error) => {
        this.#end = undefined;
        this.#flushIn(RETRY_MS);
        throw error;
      });
      return this.#running;
    };
    this.#next ??= this.#running.then(copy, copy);
    return this.#next;
  }

  /** Call it once the log is closed. What cannot be copied now is copied at the next start. */
  async stop(): Promise<void> {
    if (!this.#isFollowing) return;
    this.#isFollowing = false;
    this.emit('stopped');
    clearTimeout(this.#timer);
    await this.flush().catch(() => {});
  }

  #remember(lines: readonly string[]): void {
    if (this.#recentCharacters > BATCH_CHARACTERS) [this.#recent, this.#recentCharacters] = [[], 0];
    for (const line of lines) {
      this.#recent.push({ seq: seqAndTimeOf(line)?.seq ?? 0, line });
      this.#recentCharacters += line.length;
    }
    this.#flushIn(GATHER_MS);
  }

  #flushIn(ms: number): void {
    if (!this.#isFollowing) return;
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.flush().catch(() => {});
    }, ms).unref();
  }

  async #copy(): Promise<void> {
    const [lastSeq, head] = [this.#log.seq, this.#log.head()];
    for (;;) {
      this.#end = this.#end === undefined ? await this.#agreeOn(await this.#chains.endOf(this.#id)) : this.#end;
      const after = this.#end ?? undefined;
      if ((after?.seq ?? 0) >= lastSeq) break;
      const lines = await this.#linesAfter(after?.seq ?? 0, lastSeq);
      const last = lines.at(-1);
      if (!last) throw this.#disagree(lastSeq, `its files no longer hold entry ${lastSeq}`);
      const end = { seq: last.seq, hash: sha256(last.line.slice(last.line.lastIndexOf('\n') + 1)) };
      const isLast = end.seq === lastSeq;
      if (isLast && end.hash !== peekHead(head ?? '')?.hash)
        throw this.#disagree(lastSeq, `its files no longer hold entry ${lastSeq} as it was written`);
      const isAdded = await this.#chains.extend(this.#id, after, lines, { ...end, head: isLast ? head : undefined });
      this.#end = isAdded ? end : undefined;
      if (isAdded) this.#reachedSeq = end.seq;
    }
    this.head = head;
    this.disagreement = undefined;
    this.#recent = this.#recent.filter(({ seq }) => seq > lastSeq);
    this.#recentCharacters = this.#recent.reduce((sum, { line }) => sum + line.length, 0);
  }

  /** A copy that is only shorter than the files is filled up again. */
  async #agreeOn(end: Link | undefined): Promise<Link | null> {
    const seq = end?.seq ?? 0;
    if (seq > this.#log.seq)
      throw this.#disagree(seq, `its files end at entry ${this.#log.seq}, and the copy at ${seq}`);
    if (end && (await this.#log.hashAt(seq)) !== end.hash)
      throw this.#disagree(seq, `its files do not hold the copy's entry ${seq}`);
    if (seq < this.#reachedSeq) {
      const loss = `has lost entries ${seq + 1} to ${this.#reachedSeq}, which are copied again from its files`;
      this.emit('tampered', `cut:${seq}:${this.#reachedSeq}`, `the database's copy of ${this.#log.name} ${loss}`);
    }
    this.#reachedSeq = seq;
    return end ?? null;
  }

  #disagree(seq: number, how: string): CopyDisagrees {
    const finding = `the audit log of gateway ${this.#id} disagrees with its copy in the database: ${how}`;
    if (!this.disagreement) this.emit('tampered', `differs:${seq}`, finding);
    const advice = 'put the right files back, or stop this gateway and run "myrmex-gateway recover-log"';
    this.disagreement = new CopyDisagrees(`${finding}; ${advice}`);
    return this.disagreement;
  }

  /** A damaged line goes into the row of the next sound one, so that the copy keeps the damage for a verifier to see. */
  async #linesAfter(afterSeq: number, lastSeq: number): Promise<CopiedLine[]> {
    const recent = this.#recent.filter(({ seq }) => seq > afterSeq && seq <= lastSeq);
    if (recent.length === lastSeq - afterSeq) return recent;
    const lines: CopiedLine[] = [];
    let [damage, characters] = ['', 0];
    for await (const line of readLines(this.#log.path, { fromSeq: afterSeq + 1 })) {
      const seq = seqAndTimeOf(line)?.seq ?? 0;
      // PostgreSQL's text holds no NUL, and no sound line does either.
      const text = line.replaceAll('\0', '\ufffd');
      if (seq <= (lines.at(-1)?.seq ?? afterSeq) || seq > lastSeq) {
        damage += `${text}\n`;
        continue;
      }
      lines.push({ seq, line: damage + text });
      [damage, characters] = ['', characters + line.length];
      if (seq === lastSeq || characters >= BATCH_CHARACTERS) break;
    }
    return lines;
  }
}

/** Copies all of a log that the database lacks, for a gateway that is not running. Not for use within a transaction. */
export function copyWholeLog(log: AuditLog, db: Database): Promise<void> {
  return new LogCopy(log, db).flush();
}
