import type { Database } from './database.ts';

/** What gateways mirror in memory, because every call needs it. */
export type Mirrored =
  'halts' | 'policy' | 'tokens' | 'sessions' | 'identities' | 'blocks' | 'keys' | 'agents' | 'upstreams';

/** Keeps those mirrors current where gateways share a database. With one gateway, nobody else can change anything. */
export class Changes {
  readonly #db: Database;
  readonly #isShared: boolean;
  readonly #mirrors = new Map<Mirrored, { reload(): Promise<void>; seen?: number }>();
  #running: Promise<void> = Promise.resolve();
  #next: Promise<void> | undefined;

  constructor(db: Database, isShared: boolean) {
    this.#db = db;
    this.#isShared = isShared;
  }

  /** `reload` is called at the next `catchUp`, and again after each change that is announced. */
  follow(topic: Mirrored, reload: () => Promise<void>): void {
    this.#mirrors.set(topic, { reload });
  }

  /** Call it in the transaction that makes the change. */
  async announce(trx: Database, topic: Mirrored): Promise<void> {
    if (!this.#isShared) return;
    await trx
      .insertInto('changes')
      .values({ topic, n: 1 })
      .onConflict((on) => on.column('topic').doUpdateSet((eb) => ({ n: eb('changes.n', '+', 1) })))
      .execute();
  }

  /** Resolves once the mirrors hold all that was committed before this was called. Callers share one query. */
  async catchUp(): Promise<void> {
    if (!this.#isShared) return;
    const look = (): Promise<void> => {
      this.#next = undefined;
      this.#running = this.#look();
      return this.#running;
    };
    this.#next ??= this.#running.then(look, look);
    await this.#next;
  }

  async #look(): Promise<void> {
    const rows = await this.#db.selectFrom('changes').selectAll().execute();
    for (const [topic, mirror] of this.#mirrors) {
      const n = rows.find((row) => row.topic === topic)?.n ?? 0;
      if (n === mirror.seen) continue;
      await mirror.reload();
      mirror.seen = n;
    }
  }
}
