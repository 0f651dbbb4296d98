import { peekEntry } from '@myrmex/audit';
import { sha256 } from '@myrmex/audit/node';
import type { GatewayRemoval } from '@myrmex/protocol';
import { GatewayError } from '../../base/errors.ts';
import type { Roster } from '../../hosts/roster.ts';
import type { Topic } from '../../peers/frames.ts';
import type { Membership } from '../../peers/membership.ts';
import type { PeerServer } from '../../peers/peer-server.ts';
import type { Peers } from '../../peers/peers.ts';
import { ChainStore } from '../../store/chains.ts';
import type { Database } from '../../store/database.ts';
import { holdName } from '../../store/dialect.ts';
import { type GatewayRow, GatewayStore, isLive, newGateway } from '../../store/gateways.ts';
import type { Journal } from '../../store/journal.ts';
import { COPY_LOG } from '../audit/chains.ts';
import { MEMBERS } from './invitations.ts';

interface Parts {
  db: Database;
  journal: Journal;
  membership: Membership;
  peers: Peers;
  peerServer: PeerServer;
  roster: Roster;
}

interface Order {
  gateway_id: string;
  force: boolean;
  caller: string;
}

const REMOVE: Topic<Order, GatewayRemoval> = { name: 'remove_gateway' };

/** How a gateway gets out. Each request takes it one step further, so a removal that was cut short can be repeated. */
export class Removals {
  readonly #parts: Parts;
  #askedOfPeer: Promise<unknown> | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
    parts.peerServer.answer(REMOVE, (order) => this.#removeOther(order));
  }

  async advance(order: Order): Promise<GatewayRemoval> {
    const { membership, peers } = this.#parts;
    if (order.gateway_id !== membership.id) return this.#removeOther(order);
    // The line that ends a chain must lie in another.
    await membership.refresh();
    const others = membership.others.filter(({ state }) => state === 'running');
    if (others.length === 0) throw lastOne(membership.id);
    const peer = others.map(({ id }) => peers.get(id)).find(Boolean);
    if (!peer) {
      const advice = 'see "myrmex gateway list", and ask another gateway';
      throw new GatewayError('CONFLICT', `gateway ${membership.id} has no link to one that could remove it; ${advice}`);
    }
    const answer = peer.ask(REMOVE, order);
    this.#askedOfPeer = answer.catch(() => {});
    return answer;
  }

  /** A gateway that has asked for its own removal stays until it has the answer. */
  async answered(): Promise<void> {
    await this.#askedOfPeer;
  }

  async #removeOther(order: Order): Promise<GatewayRemoval> {
    const { db, membership, peers, roster } = this.#parts;
    const { gateway_id, force, caller } = order;
    // Its last lines are then in the copy, which is all that is left of its log.
    if (!force)
      await peers
        .get(gateway_id)
        ?.ask(COPY_LOG, undefined)
        .catch(() => {});
    const trusted = (await roster.keyring()).chains.find(({ log }) => log === `gateway/${gateway_id}`);
    const row = await db.transaction().execute((trx) => this.#moveOn(trx, order, trusted?.keys.at(-1)));
    if (row?.state === 'removed') {
      await new GatewayStore(db).fence(row);
      await endChain(this.#parts, row, { caller });
    }
    await membership.refresh();
    return { gateway_id, state: row && row.state !== 'removed' ? 'draining' : 'removed' };
  }

  /** Gives the row, which says `removed` once it is, or undefined for a gateway that was only invited. */
  async #moveOn(trx: Database, order: Order, trustedKey: string | undefined): Promise<GatewayRow | undefined> {
    const { gateway_id: id, force, caller } = order;
    const { journal, membership } = this.#parts;
    await holdName(trx, MEMBERS);
    const store = new GatewayStore(trx);
    // Agents go by the signed lines, so a key that those name must be removable whatever became of its row.
    if (trustedKey && !(await store.all()).some((each) => each.id === id))
      await store.insert(newGateway(id, trustedKey, new Date()));
    const all = await store.all();
    const row = all.find((each) => each.id === id);
    const invited = trx.deleteFrom('enrollments').where('agent_id', '=', `gateway/${id}`);
    const { numDeletedRows } = await invited.where('used_by_key', 'is', null).executeTakeFirst();
    if (!row && numDeletedRows === 0n)
      throw new GatewayError('NOT_FOUND', `no gateway "${id}" has joined; see "myrmex gateway list"`);
    if (!row) await journal.before('gateway.uninvited', { caller, gateway_id: id });
    if (!row || row.state === 'removed') return row;
    // Of two gateways that remove each other at once, the second finds that it is out.
    const isIn = all.some((each) => each.id === membership.id && isLive(each));
    if (!isIn || !all.some((each) => each !== row && each.state === 'running')) throw lastOne(id);
    if (force || (row.state !== 'running' && row.state !== 'draining'))
      return (await store.move(row, [row.state], { state: 'removed' })) ?? row;
    if (await store.beginDrain(row)) void journal.after('gateway.draining', { gateway_id: id, caller });
    return row;
  }
}

/** Signs where a removed gateway's log ends. Says false if that was signed before. */
export async function endChain(
  { db, roster }: Pick<Parts, 'db' | 'roster'>,
  row: GatewayRow,
  why: { caller: string; restore_id?: string },
): Promise<boolean> {
  const keyring = await roster.keyring();
  const chain = keyring.chains.find(({ log }) => log === `gateway/${row.id}`);
  if (chain?.removal) return false;
  const ends = await new ChainStore(db).ends();
  const end = ends.find(({ gateway_id }) => gateway_id === row.id);
  const inForce = [...keyring.lines, ...ends.flatMap(({ pruned_by }) => pruned_by ?? [])];
  const own = inForce.filter((line) => chain?.keys.includes(peekEntry(line)?.key ?? ''));
  await roster.sign('gateway.removed', {
    ...{ gateway_id: row.id, public_key: row.public_key, ...why },
    ...{ last_seq: end?.seq ?? 0, last_hash: end?.hash ?? null, key_lines: own.map((line) => sha256(line)) },
  });
  return true;
}

function lastOne(id: string): GatewayError {
  return new GatewayError('CONFLICT', `no gateway but ${id} is running, and the last is never removed; start another`);
}
