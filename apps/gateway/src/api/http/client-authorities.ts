import { X509Certificate } from 'node:crypto';
import type { Socket } from 'node:net';
import type { Server } from 'node:tls';
import { ConfigError, readTextFile } from '@myrmex/config';
import { certificateBlocksIn, messageOf } from '@myrmex/protocol';
import { certificateOn } from '../../access/outside/certificates.ts';
import { endsOf } from '../../access/strangers.ts';
import type { Setup } from '../../base/settings.ts';

/** OpenSSL's trust setting for the use "TLS client", in DER. */
const FOR_CLIENTS = Buffer.from('300c300a06082b06010505070302', 'hex');

/** The authorities whose client certificates count, each as PEM. */
export function loadAuthorities({ clientCaPath: path }: Setup): string[] | undefined {
  if (path === undefined) return undefined;
  const blocks = certificateBlocksIn(readTextFile(path, path));
  try {
    if (blocks.length === 0) throw new Error('it holds no PEM certificate');
    return blocks.map((block) => trustedForClients(new X509Certificate(block)));
  } catch (cause) {
    throw new ConfigError(`cannot use client_ca_cert_path, ${path}: ${messageOf(cause)}`, { cause });
  }
}

/** Without the setting, a chain must end at a root, and whoever trusts one team's authority would trust all beside it. */
function trustedForClients({ raw }: X509Certificate): string {
  const lines = Buffer.concat([raw, FOR_CLIENTS])
    .toString('base64')
    .replace(/.{1,64}/g, '$&\n');
  return `-----BEGIN TRUSTED CERTIFICATE-----\n${lines}-----END TRUSTED CERTIFICATE-----\n`;
}

/**
 * A certificate is checked once, against the authorities of the moment when its connection was accepted. So this gives a
 * function to call after each reload. If an authority has gone, it ends the connections that have one or may yet show one.
 */
export function followAuthorities(server: Server, first: string[]): (next: string[]) => void {
  const open = new Map<string, Socket>();
  let trusted = first;
  server.on('connection', (socket: Socket) => {
    const ends = endsOf(socket);
    open.set(ends, socket);
    socket.once('close', () => open.get(ends) === socket && open.delete(ends));
  });
  server.on('secureConnection', (socket) => {
    if (!certificateOn(socket)) open.delete(endsOf(socket));
  });
  return (next) => {
    if (trusted.some((authority) => !next.includes(authority))) for (const socket of open.values()) socket.destroy();
    trusted = next;
  };
}
