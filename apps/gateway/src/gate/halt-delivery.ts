import { type HostLeaseEnding, messageOf } from '@myrmex/protocol';
import type { Logger } from 'pino';
import type { Fleet } from '../hosts/fleet.ts';
import type { LeaseBook } from '../hosts/lease-book.ts';
import type { Changes } from '../store/changes.ts';
import type { Database } from '../store/database.ts';
import { HaltStore, type OwedHalt } from '../store/halts.ts';
import type { Halts } from './checks/halts.ts';

interface Parts {
  db: Database;
  changes: Changes;
  halts: Halts;
  fleet: Fleet;
  leaseBook: LeaseBook;
  membership: { isShared: boolean };
  logger: Logger;
}

interface Delivery {
  debt: OwedHalt;
  endings: Promise<HostLeaseEnding[]>;
  isDone: boolean;
}

/**
 * Tells this gateway's own hosts of the halts that they are owed. A debt outlasts its halt, since the leases from before
 * it must still end.
 */
export class HaltDelivery {
  readonly #parts: Parts;
  readonly #deliveries = new Map<string, Delivery>();
  /** The stored debts, by agent. */
  #owed = new Map<string, OwedHalt>();

  constructor(parts: Parts) {
    this.#parts = parts;
    parts.halts.afterReading((owed) => {
      this.#owed = new Map(owed.map((debt) => [debt.agent_id, debt]));
      const unstored = new Set(parts.halts.unstored.map(({ id }) => id));
      for (const [key, { debt, isDone }] of this.#deliveries)
        if (isDone && !this.#isStored(debt) && !unstored.has(debt.order_id)) this.#deliveries.delete(key);
      this.deliverAll();
    });
  }

  /** The question leaves before this returns. Whoever names the same debt again shares its answer. */
  deliver(debt: OwedHalt): Promise<HostLeaseEnding[]> {
    const key = keyOf(debt);
    const known = this.#deliveries.get(key);
    if (known) return known.endings;
    const endings = this.#parts.leaseBook.end(debt.agent_id, { target: 'all', reason: 'halt', caller: debt.halted_by });
    const delivery = { debt, endings, isDone: false };
    this.#deliveries.set(key, delivery);
    endings.then(
      () => Object.assign(delivery, { isDone: true }),
      () => this.#deliveries.delete(key),
    );
    return endings;
  }

  /** Call as soon as a host connects, ahead of any call. */
  deliverOwed(agent_id: string): void {
    const stored = this.#owed.get(agent_id);
    if (stored) this.#deliverOnArrival(stored);
    for (const { id, by, target, agent_ids } of this.#parts.halts.unstored)
      if (target === 'fleet' || agent_ids.includes(agent_id))
        this.#deliverOnArrival({ agent_id, halted_by: by, order_id: id });
  }

  deliverAll(): void {
    for (const debt of this.#owed.values()) if (this.#parts.fleet.own(debt.agent_id)) this.#deliverUnasked(debt);
  }

  /** Strikes off the debts of the hosts that have answered. If that is lost, they only hear of the halt once more. */
  async settle(debts: readonly OwedHalt[] = [...this.#owed.values()]): Promise<void> {
    const { db, changes } = this.#parts;
    const paid = debts.filter((debt) => this.#isStored(debt) && this.#deliveries.get(keyOf(debt))?.isDone);
    if (paid.length === 0) return;
    await db.transaction().execute(async (trx) => {
      await changes.announce(trx, 'halts');
      await new HaltStore(trx).settle(paid);
    });
    for (const debt of paid) if (this.#isStored(debt)) this.#owed.delete(debt.agent_id);
  }

  /** A question that is still open may have gone into the host's last tunnel, and then fails with it. */
  #deliverOnArrival(debt: OwedHalt): void {
    const known = this.#deliveries.get(keyOf(debt));
    if (known) known.endings.catch(() => this.#deliverUnasked(debt));
    else this.#deliverUnasked(debt);
  }

  #deliverUnasked(debt: OwedHalt): void {
    const { membership, logger } = this.#parts;
    if (this.#deliveries.has(keyOf(debt))) return;
    // Each settling has every gateway read all the debts again, so there they are gathered for the sweep.
    void this.deliver(debt)
      .then(() => (membership.isShared ? undefined : this.settle([debt])))
      .catch((error) => logger.warn(`could not pass the halt on: ${messageOf(error)}`));
  }

  #isStored({ agent_id, order_id }: OwedHalt): boolean {
    return this.#owed.get(agent_id)?.order_id === order_id;
  }
}

function keyOf({ agent_id, order_id }: OwedHalt): string {
  return `${agent_id} ${order_id}`;
}
