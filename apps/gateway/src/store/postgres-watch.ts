import { DatabaseUnreachable, type Trouble } from '../base/errors.ts';
import type { Database } from './database.ts';
import type { Postgres } from './postgres.ts';
import { probe, SERVER_FULL, SERVER_READ_ONLY } from './postgres-trouble.ts';

/** One dropped connection, or a restart of a second or two, is not worth a page. */
const FAILED_CHECKS_TO_LOSE = 3;

/** Tells whether PostgreSQL can be written. It asks only after a statement has failed, and the beats never stop. */
export class PostgresWatch {
  readonly #db: Database;
  readonly #postgres: Postgres;
  #failedChecks = 0;
  #wasFull = false;

  constructor(db: Database, postgres: Postgres) {
    this.#db = db;
    this.#postgres = postgres;
  }

  async check(isInOutage: boolean): Promise<(Trouble & { error: unknown }) | undefined> {
    const error = await this.#failure(isInOutage);
    this.#failedChecks = error ? this.#failedChecks + 1 : 0;
    this.#wasFull = error?.trouble === SERVER_FULL || (this.#wasFull && isInOutage);
    if (!error?.trouble) return undefined;
    const isCertain = isInOutage || error.trouble === SERVER_FULL || error.trouble === SERVER_READ_ONLY;
    return isCertain || this.#failedChecks >= FAILED_CHECKS_TO_LOSE ? { ...error.trouble, error } : undefined;
  }

  async #failure(isInOutage: boolean): Promise<DatabaseUnreachable | undefined> {
    const met = this.#postgres.takeFailure();
    if (met?.trouble === SERVER_FULL) return met;
    if (!met && !isInOutage && this.#failedChecks === 0) return undefined;
    return probe(this.#db, this.#wasFull).then(
      () => undefined,
      (error) => (error instanceof DatabaseUnreachable ? error : undefined),
    );
  }
}
