import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { errorInfo, Link } from '@myrmex/protocol';
import type { Logger } from 'pino';
import { WebSocketServer } from 'ws';
import { GatewayError, refusalOf } from '../base/errors.ts';
import { isLive, type Life } from '../store/gateways.ts';
import { type FrameLink, GIVEN_UP, heartbeatMsFor, PEER_FRAME_BYTES, PeerFrame, SYNC, type Topic } from './frames.ts';
import type { Membership } from './membership.ts';

interface Parts {
  membership: Membership;
  setup: { gatewayTimeoutMs: number };
  logger: Logger;
}

/** Another gateway that is linked to this one, and hears its news. */
export interface Follower {
  tell<Body>(topic: Topic<Body>, body: Body): void;
}

interface Handler {
  endsFaults: boolean | undefined;
  handle(body: unknown, from: Life): unknown;
}

/** Answers the other gateways' questions, and tells them news. `Peers` is the other end. */
export class PeerServer {
  readonly #parts: Parts;
  readonly #sockets = new WebSocketServer({ noServer: true, clientTracking: false, maxPayload: PEER_FRAME_BYTES });
  readonly #followers = new Map<Follower, { from: Life; link: FrameLink }>();
  readonly #handlers = new Map<string, Handler>();
  readonly #greetings: ((follower: Follower) => void)[] = [];
  readonly #flushes: (() => void)[] = [];
  #isClosed = false;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.answer(SYNC, () => {
      for (const flush of this.#flushes) flush();
      return undefined;
    });
    parts.membership.on('change', () => {
      for (const [follower, { from }] of this.#followers) if (!this.isLive(from)) follower.tell(GIVEN_UP, undefined);
    });
  }

  get followers(): Iterable<Follower> {
    return this.#followers.keys();
  }

  /** A `GatewayError` that the handler throws reaches the asker. */
  answer<Body, Reply>(topic: Topic<Body, Reply>, handle: (body: Body, from: Life) => Reply | Promise<Reply>): void {
    this.#handlers.set(topic.name, { endsFaults: topic.endsFaults, handle });
  }

  /** `greet` tells each new follower what it has missed. */
  onFollower(greet: (follower: Follower) => void): void {
    this.#greetings.push(greet);
  }

  /** `flush` tells the news that was being gathered, for a follower that needs all of it now. */
  onSync(flush: () => void): void {
    this.#flushes.push(flush);
  }

  publish<Body>(topic: Topic<Body>, body: Body): void {
    for (const follower of this.followers) follower.tell(topic, body);
  }

  isFollowedBy({ id, epoch }: Life): boolean {
    return [...this.#followers.values()].some(
      ({ from, link }) => from.id === id && from.epoch === epoch && link.isOpen,
    );
  }

  isLive({ id, epoch }: Life): boolean {
    return this.#parts.membership.all.some((row) => row.id === id && row.epoch === epoch && isLive(row));
  }

  /** Takes a request that came on a channel from that gateway. */
  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer, from: Life): void {
    if (this.#isClosed) return void socket.destroy();
    this.#sockets.handleUpgrade(request, socket, head, (webSocket) => {
      const link: FrameLink = new Link(webSocket, PeerFrame);
      const follower: Follower = { tell: ({ name }, body) => link.send({ type: 'news', topic: name, body }) };
      this.#followers.set(follower, { from, link });
      void link.closed.then(() => this.#followers.delete(follower));
      socket.on('data', () => link.heard());
      const onFrame = (frame: PeerFrame): void => void (frame.type === 'question' && this.#reply(link, frame, from));
      link.listen(heartbeatMsFor(this.#parts.setup.gatewayTimeoutMs), onFrame, () => {});
      for (const greet of this.#greetings) greet(follower);
    });
  }

  close(): void {
    this.#isClosed = true;
    for (const { link } of this.#followers.values()) link.close('the gateway is stopping');
  }

  async #reply(link: FrameLink, question: Extract<PeerFrame, { type: 'question' }>, from: Life): Promise<void> {
    const { membership, logger } = this.#parts;
    const { id, topic, body } = question;
    try {
      const handler = this.#handlers.get(topic);
      if (!handler) throw new GatewayError('NOT_FOUND', `gateway ${membership.id} is too old for this; upgrade it`);
      const isRemoved = membership.all.some((row) => row.id === from.id && row.state === 'removed');
      if (isRemoved || !(handler.endsFaults || this.isLive(from)))
        throw new GatewayError('STORE_UNWRITABLE', `the other gateways have given ${from.id} up, so it ran nothing`);
      link.send({ type: 'answer', id, body: await handler.handle(body, from) });
    } catch (error) {
      const refusal = refusalOf(error);
      if (!refusal) logger.error(error);
      const message = `gateway ${membership.id} met an unexpected error; its output has the details`;
      link.send({ type: 'answer', id, error: refusal?.info ?? errorInfo('INTERNAL', message) });
    }
  }
}
