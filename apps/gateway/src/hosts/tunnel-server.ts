import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { AgentFrame, LIMITS, Link, messageOf, TUNNEL_PATH } from '@myrmex/protocol';
import { writeTogether } from '@myrmex/protocol/node';
import { type WebSocket, WebSocketServer } from 'ws';
import type { Strangers } from '../access/strangers.ts';
import type { GatewayPolicy } from '../base/settings.ts';
import type { AgentLink } from './connection.ts';
import { handshake } from './handshake.ts';
import { recordEnd, type SessionParts, takeIn } from './tunnel-session.ts';

type Parts = SessionParts & { policy: () => GatewayPolicy; strangers: Strangers; isDraining: () => boolean };

/** Takes agents' WebSockets. Until one has proved its key, it may cost only a little time and memory. */
export class TunnelServer {
  readonly #parts: Parts;
  readonly #sockets = new WebSocketServer({ noServer: true, clientTracking: false, maxPayload: LIMITS.frame_bytes });
  /** The tunnels that are not in the fleet yet. */
  readonly #opening = new Map<AgentLink, Promise<void>>();
  readonly #ending = new Set<Promise<void>>();
  #isClosing = false;

  constructor(parts: Parts) {
    this.#parts = parts;
    parts.fleet.on('closed', (connection) => {
      const recorded = recordEnd(connection, parts).then(() => void this.#ending.delete(recorded));
      this.#ending.add(recorded);
    });
  }

  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    const takesNone = this.#isClosing || this.#parts.isDraining();
    if (request.url !== TUNNEL_PATH || takesNone) {
      const status = takesNone ? '503 Service Unavailable' : '404 Not Found';
      socket.on('error', () => {}).end(`HTTP/1.1 ${status}\r\nConnection: close\r\n\r\n`, () => socket.destroy());
      return;
    }
    this.#sockets.handleUpgrade(request, socket, head, (webSocket: WebSocket) => {
      // Bound, since a function that was made here would keep the request for as long as the tunnel lasts.
      const link: AgentLink = new Link(webSocket, AgentFrame, writeTogether.bind(undefined, socket));
      this.#opening.set(
        link,
        this.#open(link, request.socket).then(() => void this.#opening.delete(link)),
      );
    });
  }

  async close(reason: string): Promise<void> {
    this.#isClosing = true;
    const closed = this.#parts.fleet.closeAll(reason);
    for (const link of this.#opening.keys()) link.cut(reason);
    await Promise.all([closed, ...this.#opening.values()]);
    await Promise.all(this.#ending);
  }

  async #open(link: AgentLink, socket: Socket): Promise<void> {
    const { remoteAddress: address } = socket;
    const tunnel = { address, heartbeatMs: this.#parts.policy().heartbeatMs };
    let budget: number = LIMITS.handshake_bytes;
    const weigh = (chunk: Buffer): void => {
      budget -= chunk.length;
      if (budget >= 0) return;
      link.cut(`more than ${LIMITS.handshake_bytes} bytes came before the handshake was done`);
      socket.destroy();
    };
    socket.on('data', weigh);
    try {
      const agent = await handshake(link, tunnel, this.#parts);
      this.#parts.strangers.trust(socket);
      socket.off('data', weigh).on('data', link.heard.bind(link));
      await takeIn(link, agent, tunnel, this.#parts);
    } catch (error) {
      link.cut(messageOf(error));
      this.#parts.logger.info({ address, reason: messageOf(error) }, 'a tunnel ended before it was in use');
    }
  }
}
