import { Agent, type IncomingMessage, type OutgoingHttpHeaders, request } from 'node:http';
import type { Duplex } from 'node:stream';
import { messageOf } from '@myrmex/protocol';
import { type Peer, PeerLost } from './peer.ts';
import type { PeerChannels } from './peer-channel.ts';

/** Well below the time after which the other end closes an idle connection, so that no request meets that. */
const IDLE_MS = 30_000;

export interface PeerRequest {
  method: string;
  path: string;
  headers: OutgoingHttpHeaders;
  body: Buffer | undefined;
  signal: AbortSignal;
}

/** Sends HTTP requests to other gateways, on channels that stay open for as long as the link to each. */
export class PeerHttp {
  readonly #channels: Pick<PeerChannels, 'open'>;
  readonly #agents = new WeakMap<Peer, Agent>();

  constructor(channels: Pick<PeerChannels, 'open'>) {
    this.#channels = channels;
  }

  /** Gives undefined if none of the request left. Rejects with `PeerLost` if it may have arrived. */
  send(peer: Peer, { body, ...options }: PeerRequest): Promise<IncomingMessage | undefined> {
    return new Promise((resolve, reject) => {
      let hasLeft = false;
      request({ ...options, agent: this.#agentFor(peer) }, resolve)
        .once('socket', () => {
          hasLeft = true;
        })
        .on('error', (error) =>
          hasLeft ? reject(new PeerLost(peer.gateway.id, messageOf(error))) : resolve(undefined),
        )
        .end(body);
    });
  }

  #agentFor(peer: Peer): Agent {
    const known = this.#agents.get(peer);
    if (known) return known;
    const createConnection = (_options: unknown, done: (error: unknown, channel?: Duplex) => void): undefined => {
      this.#channels.open(peer.gateway).then((channel) => {
        if (peer.link.isOpen) return done(null, channel);
        channel.destroy();
        done(new Error('its link has ended'));
      }, done);
    };
    const agent = Object.assign(new Agent({ keepAlive: true, timeout: IDLE_MS }), { createConnection });
    // A gateway that is stopped or cut off closes nothing, and only its link notices that.
    void peer.link.closed.then(() => agent.destroy());
    this.#agents.set(peer, agent);
    return agent;
  }
}
