import { type ErrorInfo, errorInfo, type HostLeaseEnding, messageOf } from '@myrmex/protocol';
import type { Logger } from 'pino';
import { GatewayError } from '../base/errors.ts';
import { doneWithin } from '../base/in-time.ts';
import type { Fleet } from '../hosts/fleet.ts';
import { RemoteHost } from '../hosts/remote-host.ts';
import { SYNC, type Topic } from '../peers/frames.ts';
import type { Membership } from '../peers/membership.ts';
import { DATABASE_PATIENCE_MS, PEER_PATIENCE_MS } from '../peers/mirrors.ts';
import type { Peer } from '../peers/peer.ts';
import type { PeerServer } from '../peers/peer-server.ts';
import type { Peers } from '../peers/peers.ts';
import type { HaltOrder } from '../store/halts.ts';
import type { Journal } from '../store/journal.ts';
import type { UnstoredHalts } from '../store/unstored-halts.ts';
import type { Halts } from './checks/halts.ts';
import type { HaltDelivery } from './halt-delivery.ts';

type StoppedCampaign = { id: string; agents: string[] };

export interface HaltableQueue {
  /** Ends each open campaign of the queue that a halt now holds, and lists them. */
  endHalted(): Promise<StoppedCampaign[]>;
}

type HostAnswer = { agent_id: string; ended: HostLeaseEnding[] } | { agent_id: string; error: ErrorInfo };

/** What a gateway did about an order. */
interface Share {
  hosts: HostAnswer[];
  stopped: StoppedCampaign[];
  isStored: boolean;
}

const HALT: Topic<HaltOrder, Share> = { name: 'halt', endsFaults: true };
/** The receiver does not hold it, because the sender cannot know whether it has been cleared since. */
const STORE_HALT: Topic<HaltOrder> = { name: 'store_halt', endsFaults: true };

interface Parts {
  halts: Halts;
  haltDelivery: HaltDelivery;
  unstoredHalts: UnstoredHalts;
  queues: readonly HaltableQueue[];
  fleet: Fleet;
  membership: Membership;
  peers: Peers;
  peerServer: PeerServer;
  journal: Journal;
  logger: Logger;
}

/** Carries a halt out. Each gateway holds it, then tells its own hosts, and tries to store it. The leader ends the campaigns. */
export class HaltOrders {
  readonly #parts: Parts;
  #mayHoldCampaigns = true;

  constructor(parts: Parts) {
    this.#parts = parts;
    const { halts, peerServer } = parts;
    peerServer.answer(HALT, (order) => this.#doShare(order));
    peerServer.answer(STORE_HALT, (order) => halts.store(order).then(() => undefined));
    halts.afterReading(() => {
      this.#mayHoldCampaigns = true;
    });
  }

  /** `unaware` names the other gateways that did not confirm it. They learn of it from the database. */
  async carryOut(order: HaltOrder): Promise<Share & { unaware: string[] }> {
    const { peers, membership } = this.#parts;
    const linked = peers.all();
    const [own, ...answers] = await Promise.all([this.#doShare(order), ...linked.map((peer) => askFor(order, peer))]);
    const shares = [own, ...answers.flatMap((share) => share ?? [])];
    const aware = linked.filter((_peer, index) => answers[index]).map(({ gateway }) => gateway.id);
    const heard = new Map<string, HostAnswer>();
    for (const answer of shares.flatMap(({ hosts }) => hosts))
      if ('ended' in answer || !heard.has(answer.agent_id)) heard.set(answer.agent_id, answer);
    return {
      hosts: await Promise.all(order.agent_ids.map((id) => heard.get(id) ?? this.#tellStray(order, id, aware))),
      stopped: shares.flatMap(({ stopped }) => stopped),
      isStored: shares.some(({ isStored }) => isStored),
      unaware: membership.others.map(({ id }) => id).filter((id) => !aware.includes(id)),
    };
  }

  /** Call it every second where gateways share a database. */
  async sweep(): Promise<void> {
    const { halts, haltDelivery, peers } = this.#parts;
    haltDelivery.deliverAll();
    if (await doneWithin(DATABASE_PATIENCE_MS, halts.storeAll())) return haltDelivery.settle();
    for (const order of halts.unstored) for (const peer of peers.all()) peer.ask(STORE_HALT, order).catch(() => {});
  }

  /** The leader calls it every second, for the halts of which it has learned only from the database. */
  async endHaltedCampaigns(): Promise<void> {
    if (!this.#mayHoldCampaigns) return;
    this.#mayHoldCampaigns = false;
    if (this.#parts.halts.all().length > 0) await this.#endCampaigns();
  }

  /** No step waits for the one before it: a full disk or a silent database must not keep a fault in force. */
  async #doShare(order: HaltOrder): Promise<Share> {
    const { halts, haltDelivery, fleet, membership } = this.#parts;
    halts.hold(order);
    const told = Promise.all(order.agent_ids.filter((id) => fleet.own(id)).map((id) => this.#tell(order, id)));
    const stored = this.#store(order);
    const ended = membership.isLeading ? this.#endCampaigns() : Promise.resolve([]);
    ended.catch(() => {});
    const [hosts, isStored] = await Promise.all([told, stored]);
    if (isStored) await doneWithin(DATABASE_PATIENCE_MS, haltDelivery.settle());
    if (!membership.isShared) return { hosts, stopped: await ended, isStored };
    return { hosts, stopped: isStored ? await ended.catch(() => []) : [], isStored };
  }

  async #store(order: HaltOrder): Promise<boolean> {
    const { halts, unstoredHalts, membership, journal, logger } = this.#parts;
    const storing = halts.store(order).then(
      () => true,
      (error) => void logger.error(`cannot store a halt yet: ${messageOf(error)}`),
    );
    if ((!membership.isShared || (await doneWithin(DATABASE_PATIENCE_MS, storing))) && (await storing)) return true;
    if (!membership.isShared) return false;
    try {
      journal.requireAnswering();
      if (halts.unstored.includes(order)) unstoredHalts.keep(order);
    } catch (error) {
      logger.error(`cannot keep the halt on disk either: ${messageOf(error)}`);
    }
    return false;
  }

  async #endCampaigns(): Promise<StoppedCampaign[]> {
    try {
      return (await Promise.all(this.#parts.queues.map((queue) => queue.endHalted()))).flat();
    } catch (error) {
      this.#mayHoldCampaigns = true;
      throw error;
    }
  }

  async #tell({ id, by }: HaltOrder, agent_id: string): Promise<HostAnswer> {
    try {
      return { agent_id, ended: await this.#parts.haltDelivery.deliver({ agent_id, halted_by: by, order_id: id }) };
    } catch (error) {
      if (error instanceof GatewayError) return { agent_id, error: error.info };
      throw error;
    }
  }

  /** No gateway has answered for this host: it is away, was on its way between two of them, or is at a silent one. */
  async #tellStray(order: HaltOrder, agent_id: string, aware: readonly string[]): Promise<HostAnswer> {
    const host = this.#parts.fleet.get(agent_id);
    const holder = host instanceof RemoteHost && host.isOpen ? host.peer.gateway.id : undefined;
    if (holder === undefined || aware.includes(holder)) return this.#tell(order, agent_id);
    return { agent_id, error: errorInfo('CONNECTION_LOST', `its gateway, ${holder}, does not answer`) };
  }
}

/** An undo may take long. The answer to a second question shows at once whether the gateway has read the first. */
async function askFor(order: HaltOrder, peer: Peer): Promise<Share | undefined> {
  const share = peer.ask(HALT, order).catch(() => undefined);
  return (await doneWithin(PEER_PATIENCE_MS, peer.ask(SYNC, undefined))) ? share : undefined;
}
