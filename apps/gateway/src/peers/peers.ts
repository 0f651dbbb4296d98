import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '@myrmex/protocol';
import type { Logger } from 'pino';
import type { GatewayRow } from '../store/gateways.ts';
import { heartbeatMsFor, SYNC, type Topic } from './frames.ts';
import type { Membership } from './membership.ts';
import { Peer } from './peer.ts';
import type { PeerChannels } from './peer-channel.ts';

const REDIAL_MS = 250;
const SYNC_MS = 1000;
const FIRST_TRY_MS = 3000;

interface Parts {
  membership: Membership;
  peerChannels: PeerChannels;
  logger: Logger;
}

/** Keeps a link to every other gateway that lives, to ask it and to hear its news. `PeerServer` is the other end. */
export class Peers {
  readonly #parts: Parts;
  readonly #linked = new Map<string, Peer>();
  /** The gateways that are linked or being dialled, each with the end of its first try. */
  readonly #followed = new Map<string, Promise<void>>();
  readonly #listeners = new Map<string, (body: unknown, from: Peer) => void>();
  #isStopping = false;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  all(): Peer[] {
    return [...this.#linked.values()].filter(({ link }) => link.isOpen);
  }

  get(id: string | undefined): Peer | undefined {
    return this.all().find(({ gateway }) => gateway.id === id);
  }

  /** Undefined if this gateway leads, if none does, or if the one that does is out of reach. */
  get leader(): Peer | undefined {
    return this.get(this.#parts.membership.leader?.id);
  }

  /** Each topic has one listener. */
  hear<Body>({ name }: Topic<Body>, listener: (body: Body, from: Peer) => void): void {
    this.#listeners.set(name, listener as (body: unknown, from: Peer) => void);
  }

  /** Resolves once all news up to now is in, or a second has passed. */
  async sync(): Promise<void> {
    const answers = this.all().map((peer) => peer.ask(SYNC, undefined));
    if (answers.length > 0)
      await Promise.race([Promise.allSettled(answers), sleep(SYNC_MS, undefined, { ref: false })]);
  }

  /** Resolves once each other gateway has been tried, and has told what it knows. */
  async start(): Promise<void> {
    this.#parts.membership.on('change', () => this.#followMembers());
    this.#followMembers();
    await Promise.race([Promise.all(this.#followed.values()), sleep(FIRST_TRY_MS, undefined, { ref: false })]);
    await this.sync();
  }

  stop(): void {
    this.#isStopping = true;
    for (const { link } of this.#linked.values()) link.cut('this gateway is stopping');
  }

  #followMembers(): void {
    const { others } = this.#parts.membership;
    for (const { gateway, link } of this.#linked.values()) {
      const row = others.find(({ id, epoch }) => id === gateway.id && epoch === gateway.epoch);
      if (!row) link.cut('its life is over');
      // As it starts, its row still has the address of its last life.
      else if (row.peer_url !== gateway.peer_url) link.cut('it has another address now');
    }
    // One that starts for the first time has yet to say where it listens.
    for (const { id, peer_url } of others)
      if (peer_url && !this.#followed.has(id))
        this.#followed.set(id, new Promise((tried) => void this.#follow(id, tried)));
  }

  async #follow(id: string, tried: () => void): Promise<void> {
    const { membership, logger } = this.#parts;
    let lastProblem = '';
    do {
      const gateway = membership.others.find((row) => row.id === id);
      if (!gateway || this.#isStopping) break;
      const problem = await this.#link(gateway, tried).catch(messageOf);
      tried();
      if (problem !== lastProblem && !this.#isStopping) logger.warn(`no link to gateway ${id}: ${problem}`);
      lastProblem = problem;
    } while (await sleep(REDIAL_MS, true, { ref: false }));
    tried();
    if (!this.#isStopping) this.#followed.delete(id);
  }

  /** Gives the reason for the link's end. */
  async #link(gateway: GatewayRow, linked: () => void): Promise<string> {
    const { peerChannels, logger } = this.#parts;
    const channel = await peerChannels.open(gateway);
    const peer: Peer = new Peer(gateway, channel, heartbeatMsFor(gateway.timeout_ms), {
      onNews: (topic, body) => this.#listeners.get(topic)?.(body, peer),
      onOpen: () => {
        if (this.#isStopping) return peer.link.cut('this gateway is stopping');
        this.#linked.set(gateway.id, peer);
        logger.info(`linked to gateway ${gateway.id}`);
        linked();
      },
    });
    return peer.link.closed.finally(() => this.#linked.delete(gateway.id));
  }
}
