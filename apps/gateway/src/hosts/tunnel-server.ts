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
import { type SessionParts, serve } from './tunnel-session.ts';

type Parts = SessionParts & { policy: () => GatewayPolicy; strangers: Strangers; isDraining: () => boolean };

/** Takes agents' WebSockets. Until one has proved its key, it may cost only a little time and memory. */
export class TunnelServer {
  readonly #parts: Parts;
  readonly #sockets = new WebSocketServer({ noServer: true, clientTracking: false, maxPayload: LIMITS.frame_bytes });
  readonly #sessions = new Map<AgentLink, Promise<void>>();
  #isClosing = false;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    const takesNone = this.#isClosing || this.#parts.isDraining();
    if (request.url !== TUNNEL_PATH || takesNone) {
      const status = takesNone ? '503 Service Unavailable' : '404 Not Found';
      socket.on('error', () => {}).end(`HTTP/1.1 ${status}\r\nConnection: close\r\n\r\n`, () => socket.destroy());
      return;
    }
    // A function that named `request` would keep it, and all its headers, for as long as the tunnel lasts.
    const { socket: underlying } = request;
    this.#sockets.handleUpgrade(request, socket, head, (webSocket: WebSocket) => {
      const link: AgentLink = new Link(webSocket, AgentFrame, () => writeTogether(socket));
      const session = this.#run(link, underlying);
      this.#sessions.set(link, session);
      void session.then(() => this.#sessions.delete(link));
    });
  }

  async close(reason: string): Promise<void> {
    this.#isClosing = true;
    this.#parts.fleet.closeAll(reason);
    for (const link of this.#sessions.keys()) link.cut(reason);
    await Promise.all(this.#sessions.values());
  }

  async #run(link: AgentLink, socket: Socket): Promise<void> {
    const { remoteAddress: address } = socket;
    const tunnel = { address, heartbeatMs: this.#parts.policy().heartbeatMs };
    let budget: number = LIMITS.handshake_bytes;
    socket.on('data', (chunk: Buffer) => {
      link.heard();
      budget -= chunk.length;
      if (budget >= 0) return;
      link.cut(`more than ${LIMITS.handshake_bytes} bytes came before the handshake was done`);
      socket.destroy();
    });
    try {
      const agent = await handshake(link, tunnel, this.#parts);
      this.#parts.strangers.trust(socket);
      budget = Number.POSITIVE_INFINITY;
      await serve(link, agent, tunnel, this.#parts);
    } catch (error) {
      link.cut(messageOf(error));
      this.#parts.logger.info({ address, reason: messageOf(error) }, 'a tunnel ended before it was in use');
    }
  }
}
