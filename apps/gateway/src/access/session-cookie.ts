import { createHmac, randomBytes } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { LIMITS, PAGE_KEY_HEADER } from '@myrmex/protocol';
import type { Setup } from '../base/settings.ts';
import type { TokenKey } from './token-key.ts';

/**
 * Reads and writes the cookie that holds a session's secret. A browser sends it to every port of the host, so it
 * counts only together with its page key, which the page keeps where no other origin can read it.
 */
export class SessionCookie {
  readonly #name: string;
  readonly #attributes: string;
  readonly #tokenKey: TokenKey;
  /** On a plain port, a stranger who listens between two runs gets what open pages send. So their keys end with the run. */
  readonly #run: string;
  readonly #isPlain: boolean;

  constructor({ tls, publicUrl, address, databaseUrl }: Setup, tokenKey: TokenKey) {
    this.#tokenKey = tokenKey;
    this.#isPlain = tls === 'off';
    // A balancer sends a page's requests to any of the gateways, so these must agree on the name and on the keys.
    const mayBeBalanced = databaseUrl !== undefined && (publicUrl !== undefined || !this.#isPlain);
    this.#run = this.#isPlain && !mayBeBalanced ? randomBytes(32).toString('hex') : '';
    const isSecure = tls !== 'off' || publicUrl?.startsWith('https:') === true;
    // A browser keeps one jar for all the ports of a host, so each gateway needs a name of its own.
    const own = tokenKey.digest(`cookie ${mayBeBalanced ? 'shared' : address.port}`).slice(0, 12);
    this.#name = `${isSecure ? '__Host-' : ''}myrmex_${own}`;
    // The prefix demands the path "/". Without it, a narrower one keeps the cookie from most pages on other ports.
    this.#attributes = `HttpOnly; SameSite=Strict; ${isSecure ? 'Secure; Path=/' : 'Path=/api'}`;
  }

  /** Two of the name count as none: a page on another port planted one, and which cannot be told. */
  secretIn(header = ''): string | undefined {
    const pairs = header.split(';').map((pair) => pair.trim());
    const [own, twin] = pairs.filter((pair) => pair.startsWith(`${this.#name}=`));
    return twin === undefined ? own?.slice(this.#name.length + 1) : undefined;
  }

  /** It is keyed, so whoever has the cookie cannot work it out. */
  pageKeyOf(secret: string): string {
    return this.derive('page keys', secret);
  }

  /** With this, a page tells the gateway's answers from a stranger's. Under TLS the browser does that. */
  answerKeyOf(secret: string): string | undefined {
    return this.#isPlain ? this.derive('answer keys', secret) : undefined;
  }

  /** Digests are compared, so that the time taken tells nothing of the key. */
  hasPageKey(secret: string, headers: IncomingHttpHeaders): boolean {
    const given = String(headers[PAGE_KEY_HEADER]);
    return this.#tokenKey.digest(given) === this.#tokenKey.digest(this.pageKeyOf(secret));
  }

  set(secret: string): string {
    return `${this.#name}=${secret}; Max-Age=${LIMITS.session_seconds}; ${this.#attributes}`;
  }

  clear(): string {
    return `${this.#name}=; Max-Age=0; ${this.#attributes}`;
  }

  /** All gateways behind one balancer give the same, and on a plain port it ends with the run. */
  derive(use: string, secret: string): string {
    return createHmac('sha256', this.#tokenKey.digest(use + this.#run))
      .update(secret)
      .digest('base64url');
  }
}
