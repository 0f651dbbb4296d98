import { createPublicKey, hash, type KeyObject, verify } from 'node:crypto';
import { type Crypto, isPublicKey, type PublicKey } from '../crypto.ts';

/** Buffer.from stops without complaint at the first character that is not hex. */
const SIGNATURE = /^[0-9a-f]{128}$/;

/** Bounded, because untrusted lines name the keys. */
const MAX_CACHED_KEYS = 4096;
const keyObjects = new Map<PublicKey, KeyObject>();

function keyObject(key: PublicKey): KeyObject {
  let object = keyObjects.get(key);
  if (!object) {
    const x = Buffer.from(key, 'hex').toString('base64url');
    object = createPublicKey({ format: 'jwk', key: { kty: 'OKP', crv: 'Ed25519', x } });
    if (keyObjects.size >= MAX_CACHED_KEYS) keyObjects.clear();
    keyObjects.set(key, object);
  }
  return object;
}

export function sha256(data: string | Uint8Array): string {
  return hash('sha256', data);
}

export const nodeCrypto: Crypto = {
  sha256,
  verify: (message, signature, key) => isPublicKey(key) && verify(null, message, keyObject(key), signature),
};

/** The counterpart of `HostKey.sign`. */
export function verifyText(message: string, signatureHex: string, key: PublicKey): boolean {
  if (!SIGNATURE.test(signatureHex)) return false;
  return nodeCrypto.verify(Buffer.from(message), Buffer.from(signatureHex, 'hex'), key);
}

/** Verifies on another thread. Never rejects: a malformed key or signature is one that does not verify. */
export function verifyInPool(message: Uint8Array, signatureHex: string, key: PublicKey): Promise<boolean> {
  return new Promise((resolve) => {
    if (!SIGNATURE.test(signatureHex) || !isPublicKey(key)) return resolve(false);
    const signature = Buffer.from(signatureHex, 'hex');
    verify(null, message, keyObject(key), signature, (error, isValid) => resolve(!error && isValid));
  });
}
