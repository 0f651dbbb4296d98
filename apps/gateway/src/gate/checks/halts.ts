import type { Halt, Tier } from '@myrmex/protocol';
import pLimit from 'p-limit';
import { isSameName } from '../../access/people/person.ts';
import { GatewayError } from '../../base/errors.ts';
import type { AgentStore } from '../../store/agents.ts';
import type { Changes } from '../../store/changes.ts';
import type { Database } from '../../store/database.ts';
import { FLEET, type HaltOrder, type HaltRow, HaltStore, type OwedHalt } from '../../store/halts.ts';
import type { Journal } from '../../store/journal.ts';
import type { UnstoredHalts } from '../../store/unstored-halts.ts';

interface Parts {
  db: Database;
  agents: AgentStore;
  changes: Changes;
  unstoredHalts: UnstoredHalts;
  journal: Journal;
}

/** A person has at most one of each kind on a host, and on the fleet. */
export interface HeldHalt extends Halt {
  /** False for a halt of the fleet, and for a host's share in the halt of a token's whole scope. */
  isHostNamed: boolean;
}

/** Agent, or the fleet → its halts. */
type HaltsByHost = Map<string, HeldHalt[]>;

/** The halts in force, whether or not they are stored yet. They are mirrored in memory, so that a check cannot race. */
export class Halts {
  readonly #parts: Parts;
  readonly #unstored = new Map<string, HaltOrder>();
  readonly #storing = new Map<string, Promise<void>>();
  readonly #reading = pLimit(1);
  readonly #listeners: ((owed: OwedHalt[]) => void)[] = [];
  #inForce: HaltsByHost = new Map();

  constructor(parts: Parts) {
    this.#parts = parts;
    parts.changes.follow('halts', () => this.#read());
  }

  async load(): Promise<void> {
    for (const order of this.#parts.unstoredHalts.read()) this.hold(order);
    await this.#read();
  }

  /** After each reading of the store, the listener is given the hosts that have yet to hear of a halt. */
  afterReading(listener: (owed: OwedHalt[]) => void): void {
    this.#listeners.push(listener);
  }

  get unstored(): HaltOrder[] {
    return [...this.#unstored.values()];
  }

  all(): HeldHalt[] {
    return [...this.#inForce.values()].flat();
  }

  /** The strictest halt that holds this host. */
  on(agentId: string): Halt | undefined {
    const halts = [...(this.#inForce.get(FLEET) ?? []), ...(this.#inForce.get(agentId) ?? [])];
    return halts.find(({ kind }) => kind === 'all') ?? halts[0];
  }

  /** Reads pass every halt, and repairs pass a halt of faults. */
  requireNone(agentId: string, tier: Tier, { isRepair = false } = {}): void {
    const halt = this.on(agentId);
    if (!halt || tier === 'read' || (isRepair && halt.kind === 'faults')) return;
    throw haltedError(halt);
  }

  /** Puts the order in force at this gateway, until a reading finds it stored. */
  hold(order: HaltOrder): void {
    this.#unstored.set(order.id, order);
    for (const halt of haltsOf(order)) add(this.#inForce, halt);
  }

  /** It does nothing to an order that any gateway has stored before. */
  store(order: HaltOrder): Promise<void> {
    const storing = this.#storing.get(order.id) ?? this.#store(order).finally(() => this.#storing.delete(order.id));
    this.#storing.set(order.id, storing);
    return storing;
  }

  async storeAll(): Promise<void> {
    for (const order of this.unstored) await this.store(order);
  }

  /** A halt that is imposed anew while it is being lifted stays in force. */
  async lift(halts: readonly HeldHalt[]): Promise<void> {
    const { db, changes } = this.#parts;
    await db.transaction().execute(async (trx) => {
      await changes.announce(trx, 'halts');
      for (const halt of halts) await new HaltStore(trx).lift(rowOf(halt));
    });
    await this.#read();
  }

  async #store(given: HaltOrder): Promise<void> {
    const { db, agents, changes, journal } = this.#parts;
    const order = given.scope ? { ...given, agent_ids: await agents.activeIds(given.scope) } : given;
    const isNew = await db.transaction().execute(async (trx) => {
      // This comes first, since its lock makes the gateways take turns.
      await changes.announce(trx, 'halts');
      const store = new HaltStore(trx);
      if (!(await store.claim(order))) return false;
      const present = byHost(await store.inForce());
      await store.put(haltsOf(order).map((halt) => rowOf(add(present, halt))));
      await store.owe(order);
      return true;
    });
    if (isNew && order.scope && order.target === 'scope') {
      const [{ by: caller, kind, reason }, logged] = [order, new Set(given.agent_ids)];
      for (const agent_id of order.agent_ids.filter((id) => !logged.has(id)))
        void journal.after('halt.imposed', { caller, agent_id, kind, reason: reason ?? undefined });
    }
    await this.#read();
  }

  /** An order is let go only if it was stored before the halts were read, so none falls between the two. */
  #read(): Promise<void> {
    return this.#reading(async () => {
      const store = new HaltStore(this.#parts.db);
      const stored = await store.storedAmong([...this.#unstored.keys()]);
      // In this order: a host hears of a halt once, so no call may pass here after that.
      const owed = await store.owed();
      const rows = await store.inForce();
      for (const id of stored) this.#unstored.delete(id);
      this.#inForce = byHost(rows);
      for (const order of this.unstored) this.hold(order);
      for (const listener of this.#listeners) listener(owed);
      for (const id of stored) this.#parts.unstoredHalts.drop(id);
    });
  }
}

export function haltsOf({ kind, by, time, reason, target, agent_ids }: HaltOrder): HeldHalt[] {
  const terms = { isHostNamed: target === 'host', kind, by, time, reason };
  return (target === 'fleet' ? [null] : agent_ids).map((agent_id) => ({ agent_id, ...terms }));
}

/** Takes the place of its twin. One that named its host keeps its terms, so that no wider clearing takes it along. */
function add(halts: HaltsByHost, halt: HeldHalt): HeldHalt {
  const present = halts.get(halt.agent_id ?? FLEET) ?? [];
  const twin = present.find((each) => isSameHalt(each, halt));
  const terms = twin?.isHostNamed && !halt.isHostNamed ? twin : halt;
  const held = { ...terms, by: twin?.by ?? halt.by };
  halts.set(halt.agent_id ?? FLEET, [...present.filter((each) => each !== twin), held]);
  return held;
}

function byHost(rows: readonly HaltRow[]): HaltsByHost {
  const halts: HaltsByHost = new Map();
  for (const { agent_id, halted_by: by, host_named, ...terms } of rows)
    add(halts, { agent_id: agent_id === FLEET ? null : agent_id, by, isHostNamed: host_named === 1, ...terms });
  return halts;
}

function rowOf({ agent_id, by, isHostNamed, kind, time, reason }: HeldHalt): HaltRow {
  return { agent_id: agent_id ?? FLEET, halted_by: by, host_named: isHostNamed ? 1 : 0, kind, time, reason };
}

/** True for two halts of one kind by one person, whatever their hosts. */
export function isSameHalt(one: Halt, other: Halt): boolean {
  return one.kind === other.kind && isSameName(one.by, other.by);
}

export function haltedError({ agent_id, kind, by, time, reason }: Halt): GatewayError {
  const what = `${kind === 'faults' ? 'faults on ' : ''}${agent_id ?? 'the fleet'}`;
  const left =
    kind === 'faults'
      ? 'reads, and calls of tier write that a person sends and that open no lease,'
      : 'calls of tier read';
  const cause = `${by} halted ${what} at ${time}${reason ? ` (${reason})` : ''}`;
  return new GatewayError('HALTED', `${cause}; only ${left} run until "myrmex halt --clear"`);
}
