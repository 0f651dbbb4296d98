import { DatabaseUnreachable } from '../base/errors.ts';
import type { Database } from './database.ts';
import { isPostgres } from './dialect.ts';

type Write = (db: Database) => Promise<unknown>;

interface Waiting {
  write: Write;
  resolve(): void;
  reject(error: unknown): void;
}

interface Group {
  writes: Waiting[];
  isDue: boolean;
  timer?: NodeJS.Timeout;
}

const LONGEST_WAIT_MS = 20;

const gathering = new WeakMap<Database, Group>();

/**
 * Resolves once the write is on disk. Writes that arrive in one turn of the event loop share a commit, and so its sync.
 * They are made in order, and one that fails does not fail the others. Not for a write that must be all or nothing
 * over several statements, nor for use within a transaction. A write that fails with `DatabaseUnreachable` may have been made.
 */
export function commitSoon(db: Database, write: Write): Promise<void> {
  const [group, written] = join(db, write);
  if (!group.isDue) setImmediate(end, db, group);
  group.isDue = true;
  clearTimeout(group.timer);
  return written;
}

/** The same for a write that nobody waits for. It goes with the next that somebody does, if that comes within a moment. */
export function commitWithNext(db: Database, write: Write): Promise<void> {
  const [group, written] = join(db, write);
  if (!group.isDue) group.timer ??= setTimeout(end, LONGEST_WAIT_MS, db, group);
  return written;
}

/** Call it before the database is closed. It never rejects. */
export async function commitWaiting(db: Database): Promise<void> {
  if (gathering.has(db)) await commitSoon(db, async () => {}).catch(() => {});
}

function join(db: Database, write: Write): [Group, Promise<void>] {
  const group = gathering.get(db) ?? { writes: [], isDue: false };
  gathering.set(db, group);
  return [group, new Promise((resolve, reject) => group.writes.push({ write, resolve, reject }))];
}

function end(db: Database, { writes }: Group): void {
  gathering.delete(db);
  void commit(db, writes);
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
