import { once } from 'node:events';
import { Agent, get, type IncomingHttpHeaders } from 'node:http';
import { get as getSecurely, Agent as SecureAgent } from 'node:https';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { connect, createServer, type TLSSocket } from 'node:tls';

/*
 * Any local user can listen on a loopback port while the gateway does not. So our own programs use a plain connection
 * only to upgrade it to a channel: TLS under a key that a stranger cannot have. A proof alone would not do, since a
 * stranger could fetch it from the gateway and then read or change all that follows.
 */

export const CHANNEL_PATH = '/channel';
export const CHANNEL_PROTOCOL = 'myrmex-channel/1';

/** TLS 1.3 would let a server ignore the key and show a certificate. With this one cipher there is no other way. */
const TLS = { ciphers: 'ECDHE-PSK-CHACHA20-POLY1305', minVersion: 'TLSv1.2', maxVersion: 'TLSv1.2' } as const;
/** The gateway's answer to an agent holds up to 100 rotations of its key, and the key lines of other gateways. */
const ANSWER_BYTES = 256 * 1024;
const HANDSHAKE_MS = 15_000;

export type ChannelHeaders = Record<string, string>;

/** A client's half of agreeing on the key. Its headers are sent to whoever listens. */
export interface ChannelOffer {
  headers: ChannelHeaders;
  keyFrom(answer: IncomingHttpHeaders): Buffer;
}

/** The gateway's half. */
export interface ChannelAnswer {
  headers: ChannelHeaders;
  key: Buffer;
}

/** Something listens, and has not shown that it is the gateway. The message holds none of its words. */
export class UnprovedError extends Error {
  override readonly name = 'UnprovedError';
  readonly httpStatus: number | undefined;

  constructor(reason: string, httpStatus?: number) {
    super(`what listens there did not prove that it is your gateway (${reason})`);
    this.httpStatus = httpStatus;
  }
}

/** Resolves once the other end has shown that it holds the key. */
export async function openChannel(url: URL, offer: ChannelOffer, signal: AbortSignal): Promise<TLSSocket> {
  const { socket, headers } = await upgrade(url, offer.headers, signal);
  try {
    const psk = offer.keyFrom(headers);
    const channel = connect({
      ...TLS,
      socket,
      pskCallback: () => ({ identity: 'myrmex', psk }),
      // There is no certificate, and loading Node.js's list of authorities would take longer than all the rest.
      ca: [],
      checkServerIdentity: () => undefined,
    });
    await once(channel.on('error', ignore), 'secureConnect', { signal });
    return channel;
  } catch (error) {
    socket.destroy();
    throw signal.aborted ? error : new UnprovedError('it does not hold the key');
  }
}

function upgrade(
  url: URL,
  offered: ChannelHeaders,
  signal: AbortSignal,
): Promise<{ socket: Socket; headers: IncomingHttpHeaders }> {
  const headers = { ...offered, connection: 'Upgrade', upgrade: CHANNEL_PROTOCOL };
  // Gateways open channels to each other inside TLS too. The channel's key is the proof, so no certificate is checked.
  const isSecure = url.protocol === 'https:';
  const agent = isSecure ? new SecureAgent({ rejectUnauthorized: false, ca: [] }) : new Agent();
  return new Promise((resolve, reject) => {
    (isSecure ? getSecurely : get)(new URL(CHANNEL_PATH, url), { headers, signal, agent, maxHeaderSize: ANSWER_BYTES })
      .on('upgrade', (answer, socket) => resolve({ socket: socket.on('error', ignore), headers: answer.headers }))
      .on('response', (answer) => {
        reject(new UnprovedError(`it answered HTTP ${answer.statusCode}`, answer.statusCode));
        answer.destroy();
      })
      .on('error', (error) => reject('rawPacket' in error ? new UnprovedError('it does not speak HTTP') : error));
  });
}

/** Answers a request for an upgrade. `serve` is called only if the client holds the key too. */
export function acceptChannel(
  socket: Duplex,
  { headers, key }: ChannelAnswer,
  serve: (channel: TLSSocket) => void,
): void {
  const all = { ...headers, connection: 'Upgrade', upgrade: CHANNEL_PROTOCOL };
  const lines = Object.entries(all).map(([name, value]) => `${name}: ${value}\r\n`);
  socket.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join('')}\r\n`);
  createServer({ ...TLS, ca: [], pskCallback: () => key, handshakeTimeout: HANDSHAKE_MS }, serve)
    .on('tlsClientError', () => socket.destroy())
    .emit('connection', socket);
}

/** Whoever waits on the socket has a listener of its own. Without this one, a late error would end the process. */
function ignore(): void {}
