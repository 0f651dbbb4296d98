import { type BigIntStats, closeSync, constants, existsSync, fstatSync, openSync, readSync, statSync } from 'node:fs';
import { type FileHandle, open, rename, stat } from 'node:fs/promises';
import { AuditError } from '../errors.ts';
import { createFile, type Owner } from './durable-file.ts';
import { rotatedNumbers, rotatedPath, rotatedPaths } from './log-files.ts';
import { seqOf } from './read-lines.ts';
import { isSameFile } from './snapshot.ts';
import { isDiskFull, unlessMissing } from './system-error.ts';

/** With O_DSYNC a write returns once it is on disk, which spares a second trip to the thread pool. */
const FLAGS = constants.O_WRONLY | constants.O_APPEND | constants.O_NONBLOCK | constants.O_DSYNC;
/** Writes that follow each other closely share one opening. Any longer, and it could keep a disk from going read-only. */
const OPEN_MS = 25;

type Meddling = 'removed' | 'replaced' | 'truncated' | 'written to';

/** What others have done to the file since the last survey. */
export interface LiveState {
  meddling: Meddling | undefined;
  /** The file's stamp has moved between our writes. Only reading it can tell whether its bytes have. */
  isTouched: boolean;
  stats: BigIntStats | undefined;
  size: number;
}

/** The file that lines are appended to. Calls must not overlap. */
export class LiveFile {
  /** The rotated files that were there at the start, or that this has made. */
  readonly rotated: Set<string>;
  readonly #path: string;
  readonly #rotateBytes: number;
  readonly #owner: Owner | undefined;
  /** Held open so that no replacement can be given the same inode number. Undefined until the file is made. */
  #pinned: { descriptor: number; stats: BigIntStats } | undefined;
  /** The opening of the last write, while the next may still use it. */
  #spare: { handle: FileHandle; untilMs: number; timer: NodeJS.Timeout } | undefined;
  /** The bytes of whole, durable lines. */
  #size = 0;
  /** A torn tail stays on disk until the write that records it succeeds. */
  #torn: Buffer;
  /** How many bytes of a failed write may lie past `#size`, because cutting them back failed too. */
  #strayBytes = 0;
  #stamp: string | undefined;
  #isTouched = false;
  #meddling: Meddling | undefined;

  private constructor(path: string, rotateBytes: number, torn: Buffer, owner: Owner | undefined) {
    this.#path = path;
    this.#rotateBytes = rotateBytes;
    this.#torn = torn;
    this.#owner = owner;
    this.rotated = new Set(rotatedPaths(path));
  }

  static async open(path: string, rotateBytes: number, torn: Buffer, owner: Owner | undefined): Promise<LiveFile> {
    const file = new LiveFile(path, rotateBytes, torn, owner);
    try {
      if (existsSync(path)) file.#pin();
      await file.check();
    } catch (error) {
      if (isDiskFull(error)) return file;
      file.close();
      throw error;
    }
    return file;
  }

  /** Throws unless the file is as we left it and may be written. */
  async check(): Promise<void> {
    await (await this.#openChecked()).close();
  }

  async survey(): Promise<LiveState> {
    const ours = this.#pinned?.stats;
    if (ours) this.#compare(await stat(this.#path, { bigint: true }).catch(unlessMissing), ours);
    const state = { meddling: this.#meddling, isTouched: this.#isTouched, stats: ours, size: this.#size };
    [this.#meddling, this.#isTouched] = [undefined, false];
    return state;
  }

  /** Resolves when all of `data` is on disk. If it rejects, none of it stays. */
  async append(data: Buffer): Promise<void> {
    if (this.#size > 0 && this.#size >= this.#rotateBytes && this.#torn.length === 0) await this.#rotate();
    const untilMs = this.#spare?.untilMs ?? performance.now() + OPEN_MS;
    const handle = this.#takeSpare() ?? (await this.#openChecked());
    try {
      if (this.#torn.length > 0) await handle.truncate(this.#size);
      await handle.appendFile(data);
      this.#stamp = stampOf(fstatSync(handle.fd, { bigint: true }));
      this.#size += data.length;
      this.#torn = Buffer.alloc(0);
    } catch (error) {
      this.#strayBytes = Math.max(data.length, this.#torn.length);
      await this.#cutBack(handle).catch(() => undefined);
      await handle.close().catch(() => undefined);
      throw error;
    }
    const timer = setTimeout(() => this.#closeSpare(), Math.max(0, untilMs - performance.now())).unref();
    this.#spare = { handle, untilMs, timer };
  }

  close(): void {
    this.#closeSpare();
    if (this.#pinned) closeSync(this.#pinned.descriptor);
    this.#pinned = undefined;
  }

  /** Only if the path still leads to the very file that the last write left. Otherwise a new opening finds out what is wrong. */
  #takeSpare(): FileHandle | undefined {
    const spare = this.#spare;
    if (!spare) return undefined;
    if (performance.now() > spare.untilMs || !this.#isAsLeft()) return void this.#closeSpare();
    clearTimeout(spare.timer);
    this.#spare = undefined;
    return spare.handle;
  }

  #isAsLeft(): boolean {
    try {
      const [now, ours] = [statSync(this.#path, { bigint: true }), this.#pinned?.stats];
      return ours !== undefined && !this.#compare(now, ours) && !isReadOnly(now);
    } catch {
      return false;
    }
  }

  /** After a sync, closing says nothing about the data, so nobody waits for it. */
  #closeSpare(): void {
    clearTimeout(this.#spare?.timer);
    this.#spare?.handle.close().catch(() => undefined);
    this.#spare = undefined;
  }

  #pin(): BigIntStats {
    const descriptor = openSync(this.#path, 'r');
    const stats = fstatSync(descriptor, { bigint: true });
    this.#pinned = { descriptor, stats };
    this.#stamp = stampOf(stats);
    this.#size = Number(stats.size) - this.#torn.length;
    return stats;
  }

  /** Opens by path: a descriptor that was kept would go on writing to a file that was removed or made read-only. */
  async #openChecked(): Promise<FileHandle> {
    if (!this.#pinned) createFile(this.#path, '', 0o600, this.#owner);
    const ours = this.#pinned?.stats ?? this.#pin();
    const handle = await open(this.#path, FLAGS).catch(unlessMissing);
    if (!handle) throw this.#meddledWith('removed');
    try {
      this.#checkUntouched(fstatSync(handle.fd, { bigint: true }), ours);
      if (this.#strayBytes > 0) await this.#cutBack(handle);
      return handle;
    } catch (error) {
      await handle.close();
      throw error;
    }
  }

  #compare(now: BigIntStats | undefined, ours: BigIntStats): Meddling | undefined {
    const meddling = now ? this.#meddlingIn(now, ours) : 'removed';
    this.#meddling = meddling ?? this.#meddling;
    const stamp = now && stampOf(now);
    this.#isTouched ||= stamp !== this.#stamp;
    this.#stamp = stamp;
    return meddling;
  }

  #meddlingIn(now: BigIntStats, ours: BigIntStats): Meddling | undefined {
    if (!isSameFile(now, ours)) return 'replaced';
    const extra = Number(now.size) - this.#size;
    if (extra < 0) return 'truncated';
    return extra > Math.max(this.#torn.length, this.#strayBytes) ? 'written to' : undefined;
  }

  #checkUntouched(now: BigIntStats, ours: BigIntStats): void {
    const meddling = this.#compare(now, ours);
    if (meddling) throw this.#meddledWith(meddling);
    if (isReadOnly(now)) {
      throw new AuditError('LOG_UNWRITABLE', `the audit log ${this.#path} is read-only; run chmod 600 on it`);
    }
  }

  async #cutBack(handle: FileHandle): Promise<void> {
    await handle.truncate(this.#size);
    await handle.datasync();
    this.#strayBytes = 0;
    await handle.appendFile(this.#torn);
    this.#stamp = stampOf(fstatSync(handle.fd, { bigint: true }));
  }

  async #rotate(): Promise<void> {
    await this.check();
    try {
      // Past every other number even if the first line is damaged, so that no file is overwritten or sorts wrongly.
      const number = Math.max(this.#firstSeq() ?? 0, (rotatedNumbers(this.#path).at(-1) ?? 0) + 1);
      await rename(this.#path, rotatedPath(this.#path, number));
      this.rotated.add(rotatedPath(this.#path, number));
    } catch {
      // A file that cannot be renamed, such as an append-only one, can still take entries.
      return;
    }
    this.close();
    this.#size = 0;
  }

  #firstSeq(): number | undefined {
    const start = Buffer.alloc(64);
    if (this.#pinned) readSync(this.#pinned.descriptor, start, 0, start.length, 0);
    return seqOf(start);
  }

  #meddledWith(how: Meddling): AuditError {
    const advice = 'Find out by what (logrotate must leave it alone), then put it back as it was or restart';
    return new AuditError('LOG_UNWRITABLE', `the audit log ${this.#path} was ${how} by something else. ${advice}`);
  }
}

/** The kernel lets root write whatever the mode says. */
function isReadOnly({ mode }: BigIntStats): boolean {
  return (mode & 0o222n) === 0n;
}

/** Any write changes it, and `touch` cannot put it back. So do a new mode or hard link, and it is only a reason to look. */
export function stampOf({ dev, ino, size, mtimeNs, ctimeNs }: BigIntStats): string {
  return `${dev} ${ino} ${size} ${mtimeNs} ${ctimeNs}`;
}
