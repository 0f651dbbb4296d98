import type { TLSSocket } from 'node:tls';
import { type ErrorCode, Link } from '@myrmex/protocol';
import { WebSocket } from 'ws';
import { GatewayError } from '../base/errors.ts';
import type { GatewayRow } from '../store/gateways.ts';
import { type FrameLink, PEER_FRAME_BYTES, PEER_PATH, PeerFrame, type Topic } from './frames.ts';

type Answer = Extract<PeerFrame, { type: 'answer' }>;

/** The link to another gateway ended before its answer came, so it may have acted on the question. */
export class PeerLost extends GatewayError {
  constructor(id: string, reason: string) {
    super('CONNECTION_LOST', `the link to gateway ${id} ended: ${reason}`);
  }
}

/** A link that this gateway has dialled. Questions go out on it, and answers and news come back in the order of their sending. */
export class Peer {
  readonly gateway: GatewayRow;
  readonly link: FrameLink;
  readonly #waiting = new Map<number, (answer: Answer | PeerLost) => void>();
  #lastId = 0;

  /** `onOpen` is called when the link may be used. */
  constructor(
    gateway: GatewayRow,
    channel: TLSSocket,
    heartbeatMs: number,
    { onOpen, onNews }: { onOpen(): void; onNews(topic: string, body: unknown): void },
  ) {
    const options = { createConnection: () => channel, maxPayload: PEER_FRAME_BYTES, perMessageDeflate: false };
    const webSocket = new WebSocket(`ws://localhost${PEER_PATH}`, options);
    this.gateway = gateway;
    this.link = new Link(webSocket, PeerFrame);
    const onFrame = (frame: PeerFrame): void => {
      if (frame.type === 'answer') this.#waiting.get(frame.id)?.(frame);
      else if (frame.type === 'news') onNews(frame.topic, frame.body);
    };
    webSocket.once('open', () => {
      channel.on('data', () => this.link.heard());
      this.link.listen(heartbeatMs, onFrame, () => {});
      onOpen();
    });
    void this.link.closed.then((reason) => {
      for (const settle of this.#waiting.values()) settle(new PeerLost(gateway.id, reason));
    });
  }

  /** Rejects with the `GatewayError` that the other gateway threw, or with `PeerLost`. */
  async ask<Body, Reply>({ name }: Topic<Body, Reply>, body: Body): Promise<Reply> {
    if (!this.link.isOpen) throw new PeerLost(this.gateway.id, await this.link.closed);
    const id = ++this.#lastId;
    const answer = await new Promise<Answer | PeerLost>((resolve) => {
      this.#waiting.set(id, resolve);
      this.link.send({ type: 'question', id, topic: name, body });
    });
    this.#waiting.delete(id);
    if (answer instanceof PeerLost) throw answer;
    if (answer.error) throw new GatewayError(answer.error.code as ErrorCode, answer.error.message);
    return answer.body as Reply;
  }
}
