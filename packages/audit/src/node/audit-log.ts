import { resolve } from 'node:path';
import { setImmediate as endOfTurn } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { PublicKey } from '../crypto.ts';
import { type Link, peekEntry } from '../entry.ts';
import { AuditError } from '../errors.ts';
import { LogName } from '../signed-line.ts';
import { ChainWriter } from './chain-writer.ts';
import { Backlog, type Draft, draftCallersEntry } from './draft.ts';
import { ownerToKeep } from './durable-file.ts';
import { type HostKey, loadHostKey } from './host-key.ts';
import type { LiveState } from './live-file.ts';
import { rotatedPaths } from './log-files.ts';
import { findPruning, ROTATIONS_KEPT } from './prune-log.ts';
import { hashOnDisk } from './read-lines.ts';
import { lastRestoreOf } from './restored-log.ts';
import { unwritable } from './system-error.ts';
import { takeWriterLock, type WriterLock } from './writer-lock.ts';

export interface AuditLogOptions {
  path: string;
  /** The `log` member of every line, such as `agent/web-1`. */
  name: string;
  keyPath: string;
  /** A file that has reached this size is rotated before the next write. */
  rotateBytes: number;
  now?: () => Date;
}

interface Waiting {
  draft: Draft;
  written(line: string): void;
  failed(error: AuditError): void;
}

const RETRY_MS = 1000;

/** The one writer of a log. Entries that arrive during a write share the next write and its sync. */
export class AuditLog {
  readonly name: string;
  readonly path: string;
  /** The `log.restored` line with which this copy of the log began, if it came from a backup. */
  readonly restored: string | undefined;
  /** Gets each batch of appended lines once it is on disk, ahead of those who wait for it. It must not throw. */
  onWrite: ((lines: readonly string[]) => void) | undefined;
  readonly #now: () => Date;
  readonly #chain: ChainWriter;
  readonly #lock: WriterLock;
  readonly #backlog = new Backlog();
  /** All work on the chain passes through here, one task at a time. */
  readonly #queue = pLimit(1);
  /** The batch that has not started yet and may still be joined. */
  #gathering: Waiting[] | undefined;
  #retry: NodeJS.Timeout | undefined;
  #failureSinceCheck: AuditError | undefined;
  #closing: Promise<void> | undefined;

  private constructor(path: string, name: string, now: () => Date, chain: ChainWriter, lock: WriterLock) {
    this.path = path;
    this.name = name;
    this.restored = lastRestoreOf(path);
    this.#now = now;
    this.#chain = chain;
    this.#lock = lock;
  }

  static async open(options: AuditLogOptions): Promise<AuditLog> {
    const { name, rotateBytes, now = () => new Date() } = options;
    const [path, keyPath] = [resolve(options.path), resolve(options.keyPath)];
    if (!LogName.safeParse(name).success) {
      throw new AuditError('BAD_ENTRY', 'the name of an audit log must be 1 to 256 printable ASCII characters');
    }
    // Only to report a bad key before anything is created. The key that counts is read under the lock.
    loadHostKey(keyPath);
    let lock: WriterLock | undefined;
    try {
      const owner = ownerToKeep(keyPath);
      lock = await takeWriterLock(path, owner);
      const chain = await ChainWriter.open({ path, name, keyPath, rotateBytes, now }, owner);
      const log = new AuditLog(path, name, now, chain, lock);
      await log.#writeBatch([]);
      return log;
    } catch (error) {
      lock?.release();
      throw unwritable(path, error);
    }
  }

  /** The key in force. It changes with `rotateKey`. */
  get key(): HostKey {
    return this.#chain.key;
  }

  /** Every public key that the log has had, oldest first. */
  get keys(): PublicKey[] {
    return [...this.key.rotations.flatMap((line) => peekEntry(line)?.key ?? []), this.key.publicKey];
  }

  /** The seq of the last durable line. */
  get seq(): number {
    return this.#chain.last.seq;
  }

  /** The rotated files that should exist. Retention takes one out before it deletes it. */
  get rotatedFiles(): Set<string> {
    return this.#chain.file.rotated;
  }

  /** The files as they are between two writes, beside what the writer knows of them. */
  async survey(): Promise<{ live: LiveState; last: Link; present: string[]; own: string[] }> {
    this.#checkOpen();
    return this.#inTurn(async () => {
      const live = await this.#chain.file.survey();
      return { live, last: this.#chain.last, present: rotatedPaths(this.path), own: [...this.rotatedFiles] };
    });
  }

  /** Resolves with the line once it is on disk. If it rejects, the entry is not in the log. */
  append(event: string, fields: Record<string, unknown>): Promise<string> {
    return new Promise((written, failed) => {
      this.#checkOpen();
      this.#join({ draft: draftCallersEntry(this.name, event, fields), written, failed });
    });
  }

  /**
   * Logs what has already happened, and never rejects. Undefined means that the entry is kept for later, or counted.
   */
  appendEventually(event: string, fields: Record<string, unknown>): Promise<string | undefined> {
    return new Promise((settle) => {
      try {
        this.#checkOpen();
        const draft = draftCallersEntry(this.name, event, fields);
        const when = fields.happened_at === undefined ? `,"happened_at":${JSON.stringify(this.#now())}` : '';
        const failed = (): void => {
          this.#backlog.keep({ ...draft, members: draft.members + when });
          settle(undefined);
        };
        this.#join({ draft, written: settle, failed });
      } catch {
        if (!this.#closing) void this.#inTurn(() => this.#recordDropped());
        settle(undefined);
      }
    });
  }

  /** A signed head for the last durable line; undefined while the log is empty. */
  head(): string | undefined {
    return this.#chain.head();
  }

  /** The hash of a line as it is on disk now, to compare with a head that a peer kept. */
  hashAt(seq: number): Promise<string | undefined> {
    return hashOnDisk(this.path, seq);
  }

  /** What shows a witness that retention deleted this line, if it did. */
  async pruningOf(seq: number): Promise<{ line: string; rotations: string[] } | undefined> {
    const line = await findPruning(this.path, seq);
    return line === undefined ? undefined : { line, rotations: this.key.rotations.slice(-ROTATIONS_KEPT) };
  }

  /** Gives why a write has failed since the last check, or why the next one would. It adds no entry of its own. */
  async check(): Promise<AuditError | undefined> {
    this.#checkOpen();
    return this.#inTurn(async () => {
      await this.#writeBatch([]);
      const failure = this.#failureSinceCheck;
      this.#failureSinceCheck = undefined;
      if (failure) return failure;
      return this.#chain.check().then(
        () => undefined,
        (error) => unwritable(this.path, error),
      );
    });
  }

  async rotateKey(): Promise<void> {
    this.#checkOpen();
    await this.#inTurn(async () => {
      const failure = await this.#writeBatch([]);
      if (failure) throw failure;
      await this.#chain.rotateKey().catch((error) => Promise.reject(unwritable(this.path, error)));
    });
  }

  /** Finishes the writes under way, tries the kept entries a last time, and lets go of the log. */
  close(): Promise<void> {
    this.#closing ??= this.#inTurn(async () => {
      clearTimeout(this.#retry);
      await this.#writeBatch([]);
      this.#chain.close();
      this.#lock.release();
    });
    return this.#closing;
  }

  #checkOpen(): void {
    if (this.#closing) throw new AuditError('LOG_CLOSED', `the audit log ${this.path} is closed; open it again`);
  }

  #inTurn<T>(task: () => Promise<T>): Promise<T> {
    this.#gathering = undefined;
    return this.#queue(task);
  }

  #join(waiting: Waiting): void {
    if (this.#gathering) {
      this.#gathering.push(waiting);
      return;
    }
    const batch = [waiting];
    void this.#inTurn(async () => {
      // Whatever else this turn of the event loop has read then shares the sync, and goes on together afterwards.
      await endOfTurn();
      if (this.#gathering === batch) this.#gathering = undefined;
      return this.#writeBatch(batch);
    });
    this.#gathering = batch;
  }

  async #recordDropped(): Promise<void> {
    this.#backlog.countDropped();
    await this.#writeBatch([]);
  }

  /** Writes what is owed and then `batch`, all or nothing. Gives the failure, having told those who wait. */
  async #writeBatch(batch: readonly Waiting[]): Promise<AuditError | undefined> {
    const owed = this.#backlog.drafts();
    try {
      const lines = await this.#chain.write([...owed, ...batch.map(({ draft }) => draft)]);
      this.#backlog.clear();
      if (lines.length > 0) this.onWrite?.(lines);
      for (const [index, line] of lines.slice(owed.length).entries()) batch[index]?.written(line);
      return undefined;
    } catch (error) {
      const failure = unwritable(this.path, error);
      this.#failureSinceCheck = failure;
      for (const { failed } of batch) failed(failure);
      if (!this.#backlog.isEmpty || this.#chain.needsRepair) this.#retryLater();
      return failure;
    }
  }

  #retryLater(): void {
    if (this.#closing) return;
    this.#retry ??= setTimeout(() => {
      this.#retry = undefined;
      if (!this.#closing) void this.#inTurn(() => this.#writeBatch([]));
    }, RETRY_MS).unref();
  }
}
