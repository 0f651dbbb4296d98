import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { isIP, type Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { sha256 } from '@myrmex/audit/node';
import { type AgentFrame, GatewayFrame, LIMITS, Link, TUNNEL_PATH, UNPROVED_ADVICE } from '@myrmex/protocol';
import { AgentOffer, type Attestation, openChannel, UnprovedError, writeTogether } from '@myrmex/protocol/node';
import { WebSocket } from 'ws';
import type { CertificateTrust } from '../base/config.ts';
import { CONNECT_MS, connectTls, noAnswer } from './connect-tls.ts';

export class GatewayLink extends Link<GatewayFrame, AgentFrame> {
  /** Where no certificate vouches for the other end. The handshake verifies it before it sends anything. */
  readonly attestation: Attestation | undefined;

  constructor(webSocket: WebSocket, socket: Socket, attestation: Attestation | undefined) {
    super(webSocket, GatewayFrame, () => writeTogether(socket));
    this.attestation = attestation;
  }
}

export interface Connection {
  link: GatewayLink;
  /** The far end, as `IP PORT`. */
  address: string;
  /** Makes the far end send a few bytes. Call it only after the handshake. */
  ping(): void;
  onBytes(listener: () => void): void;
}

/** Connects to a gateway. Nothing is sent before its certificate has been accepted, or a channel is open. */
export async function dial(
  gatewayUrl: string,
  trust: CertificateTrust,
  stop: AbortSignal,
  { canWait = false } = {},
): Promise<Connection> {
  const url = new URL(gatewayUrl.replace(/\/*$/, TUNNEL_PATH));
  let socket = url.protocol === 'https:' ? await connectSecure(url, trust, stop, canWait) : undefined;
  let offer: AgentOffer | undefined;
  if (!socket) {
    offer = new AgentOffer();
    socket = await connectInChannel(url, offer, stop);
  }
  const webSocket = new WebSocket(url, {
    createConnection: () => socket,
    maxPayload: LIMITS.frame_bytes,
    perMessageDeflate: false,
  });
  const link = new GatewayLink(webSocket, socket, offer?.attestation);
  webSocket.once('open', () => socket.on('data', () => link.heard()));
  return {
    link,
    address: `${socket.remoteAddress?.replace(/^::ffff:(?=\d+\.)/, '')} ${socket.remotePort}`,
    ping: () => webSocket.ping(),
    onBytes: (listener) => socket.on('data', listener),
  };
}

async function connectInChannel(url: URL, offer: AgentOffer, stop: AbortSignal): Promise<Socket> {
  const opening = new AbortController();
  const abandon = (): void => opening.abort();
  const timer = setTimeout(abandon, CONNECT_MS);
  stop.addEventListener('abort', abandon);
  try {
    return await openChannel(url, offer, opening.signal);
  } catch (cause) {
    if (cause instanceof UnprovedError) throw new Error(`${cause.message}. ${UNPROVED_ADVICE.slice(0, -1)}`, { cause });
    throw opening.signal.aborted && !stop.aborted ? noAnswer() : cause;
  } finally {
    clearTimeout(timer);
    stop.removeEventListener('abort', abandon);
  }
}

/** Undefined if only a channel can show that the gateway is at the other end. */
async function connectSecure(
  url: URL,
  trust: CertificateTrust,
  stop: AbortSignal,
  canWait: boolean,
): Promise<Socket | undefined> {
  const host = url.hostname.replace(/^\[|\]$/g, '');
  const options = {
    host,
    port: Number(url.port || 443),
    servername: isIP(host) ? undefined : host,
    ca: trust.caPath ? readFileSync(trust.caPath) : undefined,
    // Checked below, where a pin can stand in for an authority.
    rejectUnauthorized: false,
  };
  const socket = connectTls(options, canWait);
  try {
    await once(socket, 'secureConnect', { signal: stop });
    const doubt = doubtAbout(socket, trust);
    if (doubt === undefined) return socket;
    if (!trust.isLearned) throw new Error(`the gateway's certificate is not trusted: ${doubt}`);
    socket.on('error', () => {}).destroy();
    return undefined;
  } catch (error) {
    socket.on('error', () => {}).destroy();
    throw error;
  }
}

function doubtAbout(socket: TLSSocket, { pin, trustCa }: CertificateTrust): string | undefined {
  if (trustCa && socket.authorized) return undefined;
  const { publicKey } = new X509Certificate(socket.getPeerCertificate().raw);
  const presented = sha256(publicKey.export({ type: 'spki', format: 'der' }));
  if (presented === pin) return undefined;
  const reasons = [
    ...(pin ? [`its pin is ${presented}, not that of gateway_cert_pin`] : []),
    ...(trustCa ? [`no trusted authority vouches for it (${socket.authorizationError}); see gateway_ca_path`] : []),
  ];
  return reasons.join(', and ');
}
