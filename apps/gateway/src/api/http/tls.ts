import { constants, createPrivateKey, X509Certificate } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { hostname } from 'node:os';
import { join } from 'node:path';
import type { TlsOptions } from 'node:tls';
import { sha256 } from '@myrmex/audit/node';
import { ConfigError, writeNewFile } from '@myrmex/config';
import { messageOf } from '@myrmex/protocol';
import type { Setup } from '../../base/settings.ts';

const DAY_MS = 86_400_000;

export interface Certificate {
  cert: string;
  key: string;
  certPath: string;
  /** What agents pin: the SHA-256 of the public key. */
  pin: string;
}

/** Makes the gateway's own certificate the first time that it is needed. */
export async function loadCertificate(setup: Setup): Promise<Certificate | undefined> {
  const paths = certificatePaths(setup);
  if (!paths) return undefined;
  const { certPath, keyPath } = paths;
  if (setup.tls === 'self-made' && !existsSync(certPath) && !existsSync(keyPath)) {
    const made = await makeCertificate(setup);
    // With a final line end, the two can be joined into the one file that a balancer wants.
    writeNewFile(keyPath, `${made.private.trimEnd()}\n`, 0o600);
    writeNewFile(certPath, `${made.cert.trimEnd()}\n`, 0o644);
  }
  return readCertificate(certPath, keyPath);
}

/** A client certificate is asked for and never demanded, since agents and holders of tokens share the port. */
export function tlsOptionsOf({ cert, key }: Certificate, authorities: string[] | undefined): TlsOptions {
  if (!authorities) return { cert, key };
  // Node.js calls a connection authorized once any of its handshakes was, whichever certificate the others showed.
  const secureOptions = constants.SSL_OP_NO_RENEGOTIATION;
  return { cert, key, ca: authorities, requestCert: true, rejectUnauthorized: false, secureOptions };
}

export function certificatePaths({ tls, folder }: Setup): { certPath: string; keyPath: string } | undefined {
  if (tls === 'self-made') return { certPath: join(folder, 'tls_cert.pem'), keyPath: join(folder, 'tls_key.pem') };
  return tls === 'off' ? undefined : tls;
}

export function readCertificate(certPath: string, keyPath: string): Certificate {
  try {
    const [cert, key] = [readFileSync(certPath, 'utf8'), readFileSync(keyPath, 'utf8')];
    const parsed = new X509Certificate(cert);
    if (!parsed.checkPrivateKey(createPrivateKey({ key, passphrase: '' })))
      throw new Error('they do not belong together');
    return { cert, key, certPath, pin: sha256(parsed.publicKey.export({ type: 'spki', format: 'der' })) };
  } catch (cause) {
    const message = `cannot use the certificate ${certPath} with the key ${keyPath}: ${messageOf(cause)}`;
    throw new ConfigError(`${message}. Both must be PEM files, the key without a passphrase`, { cause });
  }
}

async function makeCertificate({ id, address, publicUrl }: Setup): Promise<{ private: string; cert: string }> {
  const { generate } = await import('selfsigned');
  const publicHost = publicUrl ? [new URL(publicUrl).hostname.replace(/^\[|\]$/g, '')] : [];
  const names = new Set([...publicHost, address.host, hostname(), 'localhost', '127.0.0.1', '::1']);
  for (const wildcard of ['0.0.0.0', '::']) names.delete(wildcard);
  return generate([{ name: 'commonName', value: `myrmex gateway ${id}`.slice(0, 64) }], {
    keyType: 'ec',
    algorithm: 'sha256',
    // Dated back, for clients whose clocks run behind.
    notBeforeDate: new Date(Date.now() - 30 * DAY_MS),
    notAfterDate: new Date(Date.now() + 3650 * DAY_MS),
    extensions: [
      { name: 'basicConstraints', cA: false },
      { name: 'extKeyUsage', serverAuth: true },
      {
        name: 'subjectAltName',
        altNames: [...names].map((name) => (isIP(name) ? { type: 7, ip: name } : { type: 2, value: name })),
      },
    ],
  });
}
