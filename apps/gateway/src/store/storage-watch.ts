import { statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { type AuditLog, isOnFullDisk } from '@myrmex/audit/node';
import { codeOf, messageOf, type StoragePart, type Unwritable } from '@myrmex/protocol';
import type { Logger } from 'pino';
import type { Trouble as PlainTrouble } from '../base/errors.ts';
import { type Database, takeFailure, tryWrite } from './database.ts';
import type { Journal } from './journal.ts';
import type { Postgres } from './postgres.ts';
import { PostgresWatch } from './postgres-watch.ts';

/** On a disk that is nearly full, writes fail and succeed by turns. That is one outage, and not many. */
const GOOD_CHECKS_TO_RECOVER = 3;
/** Checks are counted and not seconds, so that a gateway that was itself held up does not blame its disk. */
const SILENT_CHECKS_TO_HANG = 5;
const ANSWER_MS = 1000;
const NAMES: Record<StoragePart, string> = { database: 'database', audit_log: 'audit log' };
const DISK_FULL: Trouble = { cause: 'its disk is full', advice: 'Free some space on that disk.' };
const DISK_HANGS: Trouble = { cause: 'its disk does not answer', advice: 'Check the device, or the server behind it.' };

interface Parts {
  db: Database;
  postgres: Postgres | undefined;
  log: AuditLog;
  journal: Journal;
  setup: { id: string; databasePath: string };
  logger: Logger;
  now: () => Date;
}

type Trouble = PlainTrouble & { error?: unknown };

/** Knows whether the gateway can write its database and its audit log, without which it refuses every call. */
export class StorageWatch {
  readonly #parts: Parts;
  readonly #outages = new Map<StoragePart, { shown: Unwritable; trouble: Trouble; goodChecks: number }>();
  readonly #isOneDisk: boolean;
  readonly #postgresWatch: PostgresWatch | undefined;
  /** A check that hangs is waited for again, and no other is queued behind it. */
  #checkOfLog: Promise<Trouble | undefined> | undefined;
  #silentChecks = 0;

  constructor(parts: Parts) {
    this.#parts = parts;
    const diskOf = (path: string): number | undefined => statSync(path, { throwIfNoEntry: false })?.dev;
    this.#isOneDisk = !parts.postgres && diskOf(parts.setup.databasePath) === diskOf(parts.log.path);
    this.#postgresWatch = parts.postgres && new PostgresWatch(parts.db, parts.postgres);
  }

  /** Where there may be several gateways, it says whose. */
  nameOf(part: StoragePart): string {
    const { postgres, setup } = this.#parts;
    return postgres ? `the ${NAMES[part]} of gateway ${setup.id}` : `the gateway's ${NAMES[part]}`;
  }

  /** What could not be written at the last check. */
  get unwritable(): Unwritable[] {
    return [...this.#outages.values()].map(({ shown }) => shown);
  }

  /** Calls must not overlap. */
  async check(): Promise<void> {
    this.#checkOfLog ??= this.#troubleOfLog();
    const ofLog = await Promise.race([this.#checkOfLog, sleep(ANSWER_MS, DISK_HANGS, { ref: false })]);
    const isSilent = ofLog === DISK_HANGS;
    if (!isSilent) this.#checkOfLog = undefined;
    this.#silentChecks = isSilent ? this.#silentChecks + 1 : 0;
    if (isSilent && this.#silentChecks < SILENT_CHECKS_TO_HANG) return;
    this.#parts.journal.setHanging(isSilent);
    // SQLite waits for its disk with the whole process, so it is not asked about one that hangs.
    this.#note('database', isSilent && this.#isOneDisk ? DISK_HANGS : await this.#troubleOfDatabase());
    this.#note('audit_log', ofLog);
    // The log may see the end of one disk's trouble a check later. Outlasting the database's, it would page by itself.
    const [database, log] = [this.#outages.get('database'), this.#outages.get('audit_log')];
    if (database && log && database.trouble === log.trouble)
      database.goodChecks = Math.min(database.goodChecks, log.goodChecks);
  }

  async #troubleOfDatabase(): Promise<Trouble | undefined> {
    if (this.#postgresWatch) return this.#postgresWatch.check(this.#outages.has('database'));
    const { db, setup } = this.#parts;
    const isFull = isOnFullDisk(setup.databasePath);
    // An idle gateway writes nothing that would show a recovery. A failure of this write is taken below.
    if (!isFull && this.#outages.has('database')) await tryWrite(db).catch(() => {});
    const error = takeFailure(db);
    if (isFull || codeOf(error) === 'SQLITE_FULL') return DISK_FULL;
    if (!error) return undefined;
    const advice = 'Check its disk and permissions, and that no other program holds it open.';
    return { cause: messageOf(error), advice, error };
  }

  async #troubleOfLog(): Promise<Trouble | undefined> {
    const { log } = this.#parts;
    const error = await log.check();
    if (isOnFullDisk(log.path) || codeOf(error?.cause) === 'ENOSPC') return DISK_FULL;
    if (!error) return undefined;
    const code = codeOf(error.cause);
    const cause = code ? `the system answers ${code}` : 'something else changed the file or its mode';
    return { cause, advice: "The gateway's output says what to do.", error };
  }

  #note(part: StoragePart, trouble: Trouble | undefined): void {
    const { journal, logger, now } = this.#parts;
    const outage = this.#outages.get(part);
    if (trouble) {
      const { cause, advice, error } = trouble;
      const message = `${this.nameOf(part)} cannot be written: ${cause}`;
      const since = outage?.shown.since ?? now().toISOString();
      this.#outages.set(part, { shown: { part, since, message, advice }, trouble, goodChecks: 0 });
      if (outage) return;
      logger.error(error ? `${message} (${messageOf(error)})` : message);
      // The log keeps trying this entry, so its outage lasts until a real write has succeeded.
      void journal.after('storage.failed', { part, reason: cause });
    } else if (outage && ++outage.goodChecks >= GOOD_CHECKS_TO_RECOVER) {
      this.#outages.delete(part);
      logger.info(`${this.nameOf(part)} can be written again`);
      void journal.after('storage.recovered', { part, since: outage.shown.since });
    }
  }
}
