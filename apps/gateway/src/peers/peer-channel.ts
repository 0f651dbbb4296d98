import type { IncomingHttpHeaders } from 'node:http';
import type { TLSSocket } from 'node:tls';
import { openChannel } from '@myrmex/protocol/node';
import { GatewayError } from '../base/errors.ts';
import type { GatewayRow, Life } from '../store/gateways.ts';
import type { Membership } from './membership.ts';

const PEER_HEADER = 'x-myrmex-peer';
const REFRESH_MS = 250;

interface Parts {
  membership: Membership;
  tokenKey: { digest(text: string): string };
  setup: { gatewayTimeoutMs: number };
}

/**
 * Opens and admits channels between gateways. Their key needs both the token key, which is not in the database, and a
 * secret of each life, which is only there.
 */
export class PeerChannels {
  readonly #parts: Parts;
  readonly #senders = new WeakMap<object, Life>();
  #refreshing: Promise<void> | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async open(to: GatewayRow): Promise<TLSSocket> {
    const { membership, setup } = this.#parts;
    const { self } = membership;
    if (!self || !to.peer_url) throw new Error('it has not said where it listens');
    const offer = { headers: { [PEER_HEADER]: `${self.id} ${self.epoch}` }, keyFrom: () => this.#keyFor(self, to) };
    const channel = await openChannel(new URL(to.peer_url), offer, AbortSignal.timeout(setup.gatewayTimeoutMs));
    return channel.setNoDelay();
  }

  isOffer(headers: IncomingHttpHeaders): boolean {
    return headers[PEER_HEADER] !== undefined;
  }

  /** Gives the key for an offer. Call `opened` once the other end has shown that it holds it. */
  async admit(headers: IncomingHttpHeaders): Promise<{ key: Buffer; opened(channel: TLSSocket): void }> {
    const { membership } = this.#parts;
    const find = (): GatewayRow | undefined =>
      membership.all.find(({ id, epoch, state }) => `${id} ${epoch}` === headers[PEER_HEADER] && state !== 'removed');
    // One that was reading already may be too early, so it may take two.
    if (!find()) await this.#refresh();
    if (!find()) await this.#refresh();
    const [from, self] = [find(), membership.self];
    if (!from?.link_secret || !self) throw new GatewayError('TOKEN_INVALID', 'no such gateway shares this database');
    const opened = (channel: TLSSocket): void => void this.#senders.set(channel.setNoDelay(), from);
    return { key: this.#keyFor(from, self), opened };
  }

  /** The gateway at the other end of a connection, if it is a channel between gateways. */
  senderOf(socket: object): Life | undefined {
    return this.#senders.get(socket);
  }

  /** Anyone can make an offer, so the readings that offers cause are shared and spaced out. */
  #refresh(): Promise<void> {
    if (this.#refreshing) return this.#refreshing;
    const reading = this.#parts.membership.refresh().catch(() => {});
    this.#refreshing = reading
      .then(() => new Promise((resolve) => setTimeout(resolve, REFRESH_MS)))
      .then(() => {
        this.#refreshing = undefined;
      });
    return reading;
  }

  #keyFor(from: GatewayRow, to: GatewayRow): Buffer {
    return Buffer.from(this.#parts.tokenKey.digest(`peer channel ${from.link_secret} ${to.link_secret}`), 'hex');
  }
}
