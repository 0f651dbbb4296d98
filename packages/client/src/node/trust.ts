import { X509Certificate } from 'node:crypto';
import { createSecureContext, type SecureContext, type TLSSocket } from 'node:tls';
import { certificateBlocksIn } from '@myrmex/protocol';

/** Both are PEM. `cert` is the holder's own certificate, followed by any that lead to its authority. */
export interface ClientCertificate {
  cert: string;
  key: string;
}

/** The certificates in a PEM text. Empty if one is damaged. */
export function parseCertificates(pem: string): X509Certificate[] {
  try {
    return certificateBlocksIn(pem).map((block) => new X509Certificate(block));
  } catch {
    return [];
  }
}

/** Which servers a client believes. With no certificates, Node.js's list of authorities is used. */
export class Trust {
  readonly #trusted: readonly X509Certificate[];
  readonly #believed = new WeakSet<TLSSocket>();
  #onlyPins: boolean;
  #context: SecureContext | undefined;

  constructor(trusted: readonly X509Certificate[]) {
    this.#trusted = trusted;
    this.#onlyPins = trusted.some(looksLikeServer);
  }

  /**
   * Given any authority, Node.js parses its own whole list too, which takes longer than a call. So it is given none
   * for as long as a pin may do.
   */
  get onlyPins(): boolean {
    return this.#onlyPins;
  }

  /** New connections are judged by authorities too. */
  addAuthorities(): void {
    if (this.#onlyPins) this.#context = undefined;
    this.#onlyPins = false;
  }

  /** The options of a new connection. OpenSSL completes a client certificate's chain from the authorities. */
  optionsFor(own: ClientCertificate | undefined): { ca?: string[]; secureContext?: SecureContext } {
    const authorities = this.#trusted.length > 0 ? { ca: this.#trusted.map(String) } : {};
    if (own) return { ...authorities, ...own };
    this.#context ??= createSecureContext(this.#onlyPins ? { ca: [] } : authorities);
    return { secureContext: this.#context };
  }

  /** A server that presents one of the certificates itself is pinned, so its name and its issuer do not matter. */
  whyNot(socket: TLSSocket): string | undefined {
    if (socket.authorized || this.#believed.has(socket)) return undefined;
    const presented: Buffer | undefined = socket.getPeerCertificate().raw;
    if (!presented || !this.#trusted.some(({ raw }) => raw.equals(presented)))
      return `its TLS certificate is not trusted (${String(socket.authorizationError)})`;
    this.#believed.add(socket);
    return undefined;
  }
}

/** A wrong guess costs only time. */
function looksLikeServer({ ca, subjectAltName = '' }: X509Certificate): boolean {
  return !ca || /DNS:|IP Address:/.test(subjectAltName);
}
