import { createPrivateKey, type KeyObject } from 'node:crypto';
import { createSecureContext } from 'node:tls';
import { type ClientCertificate, parseCertificates } from '@myrmex/client/node';
import { LIMITS, messageOf } from '@myrmex/protocol';
import { CliError } from '../base/cli-error.ts';
import { readFlagFile } from '../base/files.ts';
import type { CertificatePaths } from './login-format.ts';

const RENEW_MS = 60_000;
const CONVERT = 'A .p12 or .pfx file can be converted with: openssl pkcs12 -in FILE -nodes -out client.pem';

/** Reads the files now, and again once the certificate is about to expire, since a long command may outlive it. */
export function certificateSource(paths: CertificatePaths): () => ClientCertificate {
  let held = readCertificate(paths);
  return () => {
    try {
      if (Date.now() > held.expiresAtMs - RENEW_MS) held = readCertificate(paths);
    } catch {
      // The two files may be halfway replaced. If the old certificate no longer counts, the gateway says so.
    }
    return held.pair;
  };
}

function readCertificate(paths: CertificatePaths): { pair: ClientCertificate; expiresAtMs: number } {
  const read = (what: string, path: string): string => readFlagFile(what, path, LIMITS.config_bytes).toString();
  const text = read('the client certificate', paths.cert);
  const chain = parseCertificates(text);
  if (chain.length === 0) throw new CliError('BAD_FILE', `${paths.cert} holds no sound PEM certificate`, CONVERT);
  const key = parseKey(paths.key === undefined ? text : read("the client certificate's key", paths.key), paths);
  const own = chain.find((each) => each.checkPrivateKey(key));
  if (!own) {
    const message = `the key in ${paths.key ?? paths.cert} does not belong to the certificate in ${paths.cert}`;
    throw new CliError('BAD_FILE', message, 'Name the key for which that certificate was issued, with --key.');
  }
  const pair = {
    cert: [own, ...chain.filter((each) => each !== own)].join(''),
    key: key.export({ type: 'pkcs8', format: 'pem' }).toString(),
  };
  try {
    createSecureContext(pair);
  } catch (cause) {
    throw new CliError('BAD_FILE', `TLS cannot use the client certificate ${paths.cert}: ${messageOf(cause)}`);
  }
  return { pair, expiresAtMs: Date.parse(own.validTo) };
}

function parseKey(text: string, { cert, key }: CertificatePaths): KeyObject {
  const path = key ?? cert;
  try {
    // Without a passphrase, OpenSSL would ask for one on the terminal.
    return createPrivateKey({ key: text, passphrase: '' });
  } catch {
    if (/BEGIN ENCRYPTED|Proc-Type: 4,ENCRYPTED/.test(text)) {
      const advice = 'Decrypt it for one command with --key <(openssl pkey -in FILE), or into a file of mode 0600.';
      throw new CliError('BAD_FILE', `the key in ${path} is encrypted, and myrmex asks for no passphrase`, advice);
    }
    const advice = key === undefined ? 'Name the file of its key with --key or MYRMEX_KEY.' : CONVERT;
    throw new CliError('BAD_FILE', `${path} holds no sound PEM private key`, advice);
  }
}
