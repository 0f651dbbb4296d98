import type { IncomingMessage, Server } from 'node:http';
import type { Duplex } from 'node:stream';
import { TLSSocket, Server as TlsServer } from 'node:tls';
import type { AuditLog } from '@myrmex/audit/node';
import { acceptChannel, answerAgent, type ChannelAnswer, readTokenOffer } from '@myrmex/protocol/node';
import type { Strangers } from '../../access/strangers.ts';
import type { Tokens } from '../../access/tokens.ts';
import { GatewayError, httpStatusOf } from '../../base/errors.ts';
import type { Invitations } from '../../features/gateways/invitations.ts';
import { recordRefusal } from '../../gate/checks/refusal.ts';
import type { Roster } from '../../hosts/roster.ts';
import type { PeerChannels } from '../../peers/peer-channel.ts';
import type { Journal } from '../../store/journal.ts';

interface Parts {
  tokens: Tokens;
  strangers: Strangers;
  peerChannels: PeerChannels;
  invitations: Invitations;
  roster: Roster;
  log: AuditLog;
  journal: Journal;
}

/**
 * Upgrades plain connections to channels, and hands those back to the server. A channel proves the gateway to the
 * client and gives no rights: each request in it carries its credential as usual.
 */
export class Channels {
  readonly #server: Server;
  readonly #parts: Parts;
  readonly #opening = new Set<Duplex>();
  readonly #opened = new WeakSet<Duplex>();

  constructor(server: Server, parts: Parts) {
    this.#server = server;
    this.#parts = parts;
  }

  async upgrade(request: IncomingMessage, socket: Duplex): Promise<void> {
    const { peerChannels, invitations, strangers } = this.#parts;
    socket.on('error', () => {});
    try {
      const peer = peerChannels.isOffer(request.headers) ? await peerChannels.admit(request.headers) : undefined;
      const gateway = peer ?? invitations.admit(request.headers);
      const answer = gateway ? { headers: {}, key: gateway.key } : this.#answer(request);
      this.#opening.add(socket.once('close', () => this.#opening.delete(socket)));
      acceptChannel(socket, answer, (channel) => {
        this.#opening.delete(socket);
        this.#opened.add(channel);
        gateway?.opened(channel);
        if (peer) strangers.trust(request.socket);
        // A server with TLS would begin another handshake on a new connection.
        this.#server.emit(this.#server instanceof TlsServer ? 'secureConnection' : 'connection', channel);
      });
    } catch (error) {
      const refusal = error instanceof GatewayError ? error : new GatewayError('BAD_REQUEST', 'the offer is malformed');
      void this.#refuse(request, socket, refusal);
    }
  }

  /** The server waits for every connection as it closes, and does not know how to end these. */
  close(): void {
    for (const socket of this.#opening) socket.destroy();
  }

  #answer({ headers, socket }: IncomingMessage): ChannelAnswer {
    const { tokens, log, roster } = this.#parts;
    const offer = readTokenOffer(headers);
    // An agent opens one inside TLS too, where its config does not vouch for the certificate.
    if (offer ? socket instanceof TLSSocket : this.#opened.has(socket))
      throw new GatewayError('BAD_REQUEST', 'this connection has TLS already');
    if (offer) return { headers: {}, key: tokens.channelKey(offer.name, offer.claims) };
    return answerAgent(headers, log.key, roster.news?.key_lines);
  }

  async #refuse(request: IncomingMessage, socket: Duplex, error: GatewayError): Promise<void> {
    const fields = { route: 'GET /channel', address: request.socket.remoteAddress };
    await recordRefusal(this.#parts.journal, 'request.denied', undefined, error, fields);
    const head = `HTTP/1.1 ${httpStatusOf(error.code)} Refused\r\nConnection: close\r\nContent-Type: application/json`;
    socket.end(`${head}\r\n\r\n${JSON.stringify({ error: error.info })}`, () => socket.destroy());
  }
}
