import { X509Certificate } from 'node:crypto';
import type { Server, TLSSocket } from 'node:tls';
import { ConfigError, readTextFile } from '@myrmex/config';
import { messageOf } from '@myrmex/protocol';
import { certificateOn } from '../../access/outside/certificates.ts';
import type { Setup } from '../../base/settings.ts';

/** OpenSSL's trust setting for the use "TLS client", in DER. */
const FOR_CLIENTS = Buffer.from('300c300a06082b06010505070302', 'hex');

/** The authorities whose client certificates count, each as PEM. */
export function loadAuthorities({ clientCaPath: path }: Setup): string[] | undefined {
  if (path === undefined) return undefined;
  const blocks = readTextFile(path, path).match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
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
 * A certificate is checked only as its connection opens. So this gives a function to call with the authorities after
 * each reload, which ends the connections that have one if an authority has gone.
 */
export function followAuthorities(server: Server, first: string[]): (next: string[]) => void {
  const open = new Set<TLSSocket>();
  let trusted = first;
  server.on('secureConnection', (socket) => {
    if (certificateOn(socket)) open.add(socket.once('close', () => open.delete(socket)));
  });
  return (next) => {
    if (trusted.some((authority) => !next.includes(authority))) for (const socket of open) socket.destroy();
    trusted = next;
  };
}
