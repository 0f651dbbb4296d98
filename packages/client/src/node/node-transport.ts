import type { X509Certificate } from 'node:crypto';
import * as http from 'node:http';
import { Agent, type AgentOptions, type ClientRequestArgs } from 'node:http';
import * as https from 'node:https';
import type { Duplex } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { codeOf, errorInfo } from '@myrmex/protocol';
import { type ChannelOffer, openChannel, tokenOffer, UnprovedError } from '@myrmex/protocol/node';
import { type HttpRequest, type HttpResponse, type Transport, TransportError } from '../http/transport.ts';
import { providerClaimsOf, TLS_ADVICE } from './claims.ts';
import { exchange } from './exchange.ts';
import { type ClientCertificate, Trust } from './trust.ts';

export interface NodeTransportOptions {
  /** At an `http://` URL, nothing is sent until the other end has shown that it knows this token. */
  token: string | null;
  /** The gateway's own certificate, or its authority's. With none, Node.js's list of authorities is used. */
  ca?: readonly X509Certificate[];
  /** Is asked for each request, so that a renewed certificate is used. */
  certificate?: (() => ClientCertificate) | undefined;
}

/** Below the idle limit of common servers and proxies, so that it is we who close an idle socket. */
const IDLE_MS = 2000;

/** Has connection pools of its own, so proxy variables and settings of the global agent do not apply. */
export class NodeTransport implements Transport {
  readonly #trust: Trust;
  readonly #certificate: NodeTransportOptions['certificate'];
  readonly #plain: ChannelPool;
  readonly #secure: https.Agent;
  /**
   * Each request in flight has a controller. Aborting it ends a channel that is still being opened for that request.
   */
  readonly #openings = new Set<AbortController>();
  #closed = false;

  constructor({ token, ca = [], certificate }: NodeTransportOptions) {
    this.#plain = new ChannelPool(token, { keepAlive: true, timeout: IDLE_MS });
    this.#trust = new Trust(ca);
    this.#certificate = certificate;
    this.#secure = new https.Agent({
      keepAlive: true,
      timeout: IDLE_MS,
      // `exchange` judges the certificate before it writes, since a pin must hold where the chain does not.
      rejectUnauthorized: false,
      // A resumed session shows no certificate to compare with a pin.
      maxCachedSessions: 0,
    });
  }

  async send(request: HttpRequest): Promise<HttpResponse> {
    for (;;) {
      // Two turns span one poll for I/O, in which an idle socket learns that its peer has closed it.
      await nextTurn();
      await nextTurn();
      if (this.#closed) throw new TransportError('unsent', 'the client is closed');
      if (request.signal?.aborted) throw new TransportError('unsent', 'the request was cut off');
      const opening = new AbortController();
      const abandon = (): void => opening.abort();
      const { onlyPins } = this.#trust;
      const outgoing = this.#open(request, opening.signal);
      this.#openings.add(opening);
      request.signal?.addEventListener('abort', abandon);
      try {
        return await exchange(outgoing, request, this.#trust);
      } catch (error) {
        abandon();
        if (!this.#plain.wasProved && disownsToken(error)) return unknownToken(request.url, this.#plain.token);
        // Each further pass uses up one idle socket, or the one try with pins alone, so this ends.
        if (onlyPins && isUntrusted(error)) this.#trust.addAuthorities();
        else if (!outgoing.reusedSocket || !maySendAgain(request, error)) throw error;
      } finally {
        this.#openings.delete(opening);
        request.signal?.removeEventListener('abort', abandon);
      }
    }
  }

  /** Cuts off requests in flight. Idle sockets never keep a process alive, with or without this. */
  close(): void {
    this.#closed = true;
    for (const opening of this.#openings) opening.abort();
    this.#plain.destroy();
    this.#secure.destroy();
  }

  #open({ url, method, headers, signal }: HttpRequest, opening: AbortSignal): http.ClientRequest {
    if (url.protocol === 'https:') {
      const tls = this.#trust.optionsFor(this.#certificate?.());
      return https.request(url, { ...tls, method, headers, signal, agent: this.#secure });
    }
    if (this.#plain.token === null)
      throw new TransportError('unsent', "a plain port takes only a token of the gateway's own");
    const args: ChannelArgs = { method, headers, signal, agent: this.#plain, channel: { url, signal: opening } };
    return http.request(url, args);
  }
}

function isUntrusted(error: unknown): boolean {
  return error instanceof TransportError && error.failure === 'untrusted';
}

function disownsToken(error: unknown): boolean {
  return error instanceof TransportError && error.cause instanceof UnprovedError && error.cause.httpStatus === 401;
}

/** A gateway cannot prove itself with a token that it does not know, so this refusal is worded here and not by it. */
function unknownToken({ origin }: URL, token: string | null): HttpResponse {
  const message = `what listens at ${origin} does not know the token, so nothing was sent: the token is wrong, or that is not your gateway`;
  const ofProvider = `the token is a provider's, so it was not sent: on a plain port, only a token of the gateway's own can show that ${origin} is the gateway`;
  const error = providerClaimsOf(token ?? '')
    ? errorInfo('TOKEN_INVALID', ofProvider, TLS_ADVICE)
    : errorInfo('TOKEN_INVALID', message);
  return { status: 401, body: JSON.stringify({ error }) };
}

/** A reset on an old socket does not show whether the request was read, so a POST that was written stays lost. */
function maySendAgain({ method }: HttpRequest, error: unknown): boolean {
  if (!(error instanceof TransportError)) return false;
  if (error.failure !== 'unanswered') return true;
  return method === 'GET' && ['ECONNRESET', 'EPIPE'].includes(String(codeOf(error.cause)));
}

/** What a request passes on to the pool. Node.js does not pass its own `signal` on. */
interface ChannelArgs extends ClientRequestArgs {
  channel?: { url: URL; signal: AbortSignal };
}

/** The connections for `http://` URLs. Each is a channel, so one that replaces another is proved afresh. */
class ChannelPool extends Agent {
  /** Whether the gateway has ever shown that it knows the token. */
  wasProved = false;
  readonly token: string | null;
  #offer: ChannelOffer | undefined;

  constructor(token: string | null, options: AgentOptions) {
    super(options);
    this.token = token;
  }

  override createConnection({ channel }: ChannelArgs, done?: (error: Error | null, socket: Duplex) => void): undefined {
    if (!channel || !done || this.token === null)
      throw new Error('a request came to the pool without the terms of its channel');
    this.#offer ??= tokenOffer(this.token);
    const opened = (socket: Duplex): void => {
      this.wasProved = true;
      done(null, socket);
    };
    // Node.js looks for no socket beside an error, though its types ask for one.
    openChannel(channel.url, this.#offer, channel.signal).then(opened, (error) => Reflect.apply(done, this, [error]));
  }
}
