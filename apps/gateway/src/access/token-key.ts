import { createHmac, createPrivateKey, createPublicKey, generateKeyPairSync, type KeyObject, sign } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { ConfigError, writeNewFile } from '@myrmex/config';
import { messageOf, type TokenSummary } from '@myrmex/protocol';
import { compactVerify, decodeJwt, SignJWT } from 'jose';

const VERIFIED_KEPT = 4096;

export function createTokenKey(path: string): void {
  const { privateKey } = generateKeyPairSync('ed25519');
  writeNewFile(path, privateKey.export({ type: 'pkcs8', format: 'pem' }).toString(), 0o600);
}

/** Signs tokens. A signature only says which stored token is meant: its rights and its end are in the store. */
export class TokenKey {
  readonly #privateKey: KeyObject;
  readonly #publicKey: KeyObject;
  readonly #digestKey: Buffer;
  readonly #verified = new Map<string, string>();

  constructor(path: string) {
    try {
      this.#privateKey = createPrivateKey({ key: readFileSync(path), passphrase: '' });
    } catch (cause) {
      const advice = 'restore it from a backup, or make a new gateway with "myrmex-gateway init"';
      throw new ConfigError(`cannot read the token key ${path} (${messageOf(cause)}); ${advice}`, { cause });
    }
    this.#publicKey = createPublicKey(this.#privateKey);
    this.#digestKey = this.#privateKey.export({ type: 'pkcs8', format: 'der' });
  }

  /** Only for a gateway that joins. */
  get pem(): string {
    return this.#privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();
  }

  sign({ token_id, name, role }: TokenSummary, issuedAt: Date, expiresAt: Date): Promise<string> {
    return new SignJWT({ role })
      .setProtectedHeader({ alg: 'EdDSA', typ: 'JWT' })
      .setJti(token_id)
      .setSubject(name)
      .setIssuedAt(issuedAt)
      .setExpirationTime(expiresAt)
      .sign(this.#privateKey);
  }

  /** Ed25519 always gives the same signature. Anyone may name the claims, so the result must never leave the gateway. */
  tokenWith(claims: string): string {
    return `${claims}.${sign(null, Buffer.from(claims), this.#privateKey).toString('base64url')}`;
  }

  /** The token's id, if this key signed it. */
  async verify(token: string): Promise<string | undefined> {
    const digest = this.digest(token);
    const known = this.#verified.get(digest);
    if (known) return known;
    try {
      await compactVerify(token, this.#publicKey, { algorithms: ['EdDSA'] });
    } catch {
      return undefined;
    }
    const { jti } = decodeJwt(token);
    if (this.#verified.size >= VERIFIED_KEPT) this.#verified.clear();
    if (jti) this.#verified.set(digest, jti);
    return jti;
  }

  /** Stands for a secret in look-ups and logs. It is keyed, so it is no help in guessing a weak one. */
  digest(secret: string): string {
    return createHmac('sha256', this.#digestKey).update(secret).digest('hex');
  }
}
