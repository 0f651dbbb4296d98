import type { WitnessOptions } from '@myrmex/audit';
import type { AuditLog } from '@myrmex/audit/node';
import { messageOf } from '@myrmex/protocol';
import type { Logger } from 'pino';
import { DatabaseUnreachable, GatewayError } from '../base/errors.ts';
import { sharingReadings } from '../base/shared-readings.ts';
import { CopyDisagrees, type LogCopy } from './log-copy.ts';

const WINDOW_MS = 60_000;
const STRANGERS_PER_WINDOW = 120;

type Fields = Record<string, unknown>;

/** The gateway's ways of writing to its audit log. */
export class Journal {
  /**
   * The log as hosts get to see it. Where it has a copy, they get a head only once its line is there. So whatever becomes
   * of this gateway's disk, a copy that lacks a witnessed line was cut.
   */
  readonly witnessed: WitnessOptions['own'];
  readonly #log: AuditLog;
  readonly #copy: LogCopy | undefined;
  readonly #logger: Logger;
  readonly #strangers = new Map<string, number>();
  /** Each ends a wait for an entry about something that has happened. */
  readonly #waits = new Set<(isOnDisk: boolean) => void>();
  #window: NodeJS.Timeout | undefined;
  #isHanging = false;

  constructor(log: AuditLog, logger: Logger, copy?: LogCopy) {
    this.#log = log;
    this.#copy = copy;
    this.#logger = logger;
    this.witnessed = {
      head: () => (copy ? copy.head : log.head()),
      hashAt: sharingReadings((seq) => log.hashAt(seq)),
      pruningOf: (seq) => log.pruningOf(seq),
      restored: log.restored,
    };
  }

  get isCopied(): boolean {
    return this.#copy !== undefined;
  }

  /** While the log's disk does not answer, nothing new is begun, and nobody waits for what has happened to be written. */
  setHanging(isHanging: boolean): void {
    this.#isHanging = isHanging;
    if (isHanging) for (const end of this.#waits) end(false);
  }

  requireAnswering(): void {
    if (!this.#isHanging) return;
    throw new GatewayError('AUDIT_LOG_UNWRITABLE', "the gateway's disk does not answer, so nothing was done");
  }

  /**
   * Records what is about to be done, in the database's copy too if there is one. If it cannot be recorded, this throws
   * and it is not done. With AUDIT_LOG_UNWRITABLE there is no line, and with any other error only its copy failed.
   */
  async before(event: string, fields: Fields): Promise<string> {
    const line = await this.#append(event, fields);
    if (this.#copy?.isFollowing) await this.#copy.flush().catch((error) => Promise.reject(this.#notCopied(error)));
    return line;
  }

  #notCopied(cause: unknown): unknown {
    if (cause instanceof DatabaseUnreachable) return cause;
    this.#logger.error(messageOf(cause));
    const why = cause instanceof CopyDisagrees ? 'disagrees with its copy in' : 'cannot be copied to';
    const message = `the gateway's audit log ${why} the database, so nothing was done; its output says more`;
    return new GatewayError('STORE_UNWRITABLE', message, { cause });
  }

  async #append(event: string, fields: Fields): Promise<string> {
    this.requireAnswering();
    try {
      if (this.#copy?.disagreement) throw this.#copy.disagreement;
      return await this.#log.append(event, fields);
    } catch (cause) {
      this.#logger.error(messageOf(cause));
      const message = "the gateway's audit log cannot be written, so nothing was done; its output says why";
      throw new GatewayError('AUDIT_LOG_UNWRITABLE', message, { cause });
    }
  }

  /** Records what has happened, or must not wait for a disk. The entry is written as soon as it can be. */
  async after(event: string, fields: Fields): Promise<void> {
    await this.afterChecked(event, fields);
  }

  /** Like `after`, and says whether the entry is on disk already. One that is not is lost if the gateway dies. */
  afterChecked(event: string, fields: Fields): Promise<boolean> {
    return new Promise((resolve) => {
      const end = (isOnDisk: boolean): void => {
        this.#waits.delete(end);
        resolve(isOnDisk);
      };
      void this.#log.appendEventually(event, fields).then((line) => end(line !== undefined));
      if (this.#isHanging) resolve(false);
      else this.#waits.add(end);
    });
  }

  /** Records a refusal of someone without a valid credential, who must not be able to fill the disk. The excess is counted. */
  async stranger(source: string, event: string, fields: Fields): Promise<void> {
    this.#window ??= setTimeout(() => void this.flush(), WINDOW_MS).unref();
    const count = (this.#strangers.get(source) ?? 0) + 1;
    this.#strangers.set(source, count);
    if (count <= STRANGERS_PER_WINDOW) await this.after(event, fields);
  }

  async flush(): Promise<void> {
    clearTimeout(this.#window);
    this.#window = undefined;
    const excess = [...this.#strangers].filter(([, count]) => count > STRANGERS_PER_WINDOW);
    this.#strangers.clear();
    for (const [source, count] of excess) {
      await this.after('refusals.counted', { source, count: count - STRANGERS_PER_WINDOW });
    }
  }
}
