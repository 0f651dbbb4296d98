import { DatabaseUnreachable } from '../base/errors.ts';
import type { Database } from './database.ts';
import { isPostgres } from './dialect.ts';

type Write = (db: Database) => Promise<unknown>;

interface Waiting {
  write: Write;
  resolve(): void;
  reject(error: unknown): void;
}

const gathering = new WeakMap<Database, Waiting[]>();

/**
 * Resolves once the write is on disk. Writes that arrive in one turn of the event loop share a commit, and so its sync.
 * They are made in order, and one that fails does not fail the others. Not for a write that must be all or nothing
 * over several statements, nor for use within a transaction. A write that fails with `DatabaseUnreachable` may have been made.
 */
export function commitSoon(db: Database, write: Write): Promise<void> {
  return new Promise((resolve, reject) => {
    const group = gathering.get(db) ?? [];
    if (group.push({ write, resolve, reject }) > 1) return;
    gathering.set(db, group);
    setImmediate(() => {
      gathering.delete(db);
      void commit(db, group);
    });
  });
}

async function commit(db: Database, group: readonly Waiting[]): Promise<void> {
  // After this, PostgreSQL may or may not have committed. A claim that was made again would take its own row for a rival's.
  let outage: DatabaseUnreachable | undefined;
  // A transaction around one write would only cost two more trips to the server.
  if (group.length > 1 || !isPostgres(db)) {
    try {
      await db.transaction().execute(async (trx) => {
        for (const { write } of group) await write(trx);
      });
      for (const { resolve } of group) resolve();
      return;
    } catch (error) {
      if (error instanceof DatabaseUnreachable) outage = error;
    }
  }
  // Alone, each gets its own error. That of the group may only be of a rollback that SQLite had made already.
  for (const { write, resolve, reject } of group) {
    await (outage ? Promise.reject(outage) : write(db)).then(resolve, (error) => {
      if (error instanceof DatabaseUnreachable) outage = error;
      reject(error);
    });
  }
}
