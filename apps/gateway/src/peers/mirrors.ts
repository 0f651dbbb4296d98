import { refusalOf } from '../base/errors.ts';
import { doneWithin } from '../base/in-time.ts';
import type { Changes, Mirrored } from '../store/changes.ts';
import type { Database } from '../store/database.ts';
import type { Topic } from './frames.ts';
import type { PeerServer } from './peer-server.ts';
import type { Peers } from './peers.ts';

/** How long the ending of a fault waits for the database, and for another gateway. */
export const DATABASE_PATIENCE_MS = 1000;
export const PEER_PATIENCE_MS = 2000;

const CATCH_UP: Topic<undefined> = { name: 'catch_up' };

interface Parts {
  db: Database;
  changes: Changes;
  membership: { isShared: boolean };
  peers: Peers;
  peerServer: PeerServer;
}

/** Changes what every gateway mirrors, and falls back on those mirrors while the database is out of reach. */
export class Mirrors {
  readonly isShared: boolean;
  readonly #parts: Parts;
  #overdue = 0;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.isShared = parts.membership.isShared;
    parts.peerServer.answer(CATCH_UP, () => parts.changes.catchUp().then(() => undefined));
  }

  follow(topic: Mirrored, reload: () => Promise<void>): void {
    this.#parts.changes.follow(topic, reload);
  }

  async change<T>(topic: Mirrored, write: (db: Database) => Promise<T>): Promise<T> {
    const { db, changes } = this.#parts;
    if (!this.isShared) return write(db);
    const result = await db.transaction().execute(async (trx) => {
      const written = await write(trx);
      await changes.announce(trx, topic);
      return written;
    });
    await this.spread();
    return result;
  }

  /**
   * Has every gateway catch up now, so that an outage just afterwards finds the change in all the mirrors. Gives the ids
   * of the others that did.
   */
  async spread(): Promise<string[]> {
    const { changes, peers } = this.#parts;
    const caughtUp: string[] = [];
    const asked = peers.all().map((peer) => peer.ask(CATCH_UP, undefined).then(() => caughtUp.push(peer.gateway.id)));
    await doneWithin(PEER_PATIENCE_MS, Promise.allSettled([changes.catchUp(), ...asked]));
    return caughtUp;
  }

  /** This is only for what ends faults. While one reading hangs, no other is tried. */
  async orLastKnown<T>(read: () => Promise<T>, lastKnown: () => T | Promise<T>): Promise<T> {
    if (!this.isShared) return read();
    if (this.#overdue > 0) return lastKnown();
    const reading = read();
    const over = Promise.allSettled([reading]);
    if (await doneWithin(DATABASE_PATIENCE_MS, over))
      return reading.catch((error) => (refusalOf(error)?.code === 'STORE_UNWRITABLE' ? lastKnown() : reading));
    this.#overdue++;
    void over.then(() => this.#overdue--);
    return lastKnown();
  }
}
