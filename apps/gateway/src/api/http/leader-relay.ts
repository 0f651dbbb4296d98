import type { IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, NONCE_HEADER } from '@myrmex/protocol';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { Strangers } from '../../access/strangers.ts';
import type { Counters } from '../../base/counters.ts';
import { GatewayError } from '../../base/errors.ts';
import { type Tracer, traceparentOf } from '../../base/tracer.ts';
import type { Membership } from '../../peers/membership.ts';
import type { Ownership, Place } from '../../peers/ownership.ts';
import type { Peer } from '../../peers/peer.ts';
import type { PeerChannels } from '../../peers/peer-channel.ts';
import { PeerHttp } from '../../peers/peer-http.ts';
import type { PeerServer } from '../../peers/peer-server.ts';
import type { Peers } from '../../peers/peers.ts';

/** Says whose request another gateway passes on. It counts only on a channel from a gateway that lives. */
const PASSED_HEADER = 'x-myrmex-passed';
/** Promises that nothing was done with a passed request. */
const UNSERVED_HEADER = 'x-myrmex-unserved';
const REQUEST_HEADERS = [
  'content-type',
  'idempotency-key',
  'mcp-protocol-version',
  'mcp-method',
  'mcp-name',
  'traceparent',
];
const ANSWER_HEADERS = ['content-type', 'content-length', 'www-authenticate'];

/** Less than the time after which the command line gives a request up. */
const WAIT_MS = 30_000;
const RETRY_MS = 50;

/** What the gateway that a request reached has found out. A job's token is known only to the leader, and has no id. */
export interface Passed {
  token_id: string | undefined;
  via: 'rest' | 'dashboard';
  address: string;
}

declare module 'fastify' {
  interface FastifyContextConfig {
    place?: Place;
  }
  interface FastifyRequest {
    passed: Passed | undefined;
    /** The body as it came. */
    bytes: Buffer | undefined;
  }
}

interface Parts {
  membership: Membership;
  ownership: Ownership;
  peers: Peers;
  peerServer: PeerServer;
  peerChannels: PeerChannels;
  strangers: Strangers;
  counters: Counters;
  tracer: Tracer | undefined;
}

/** The leader gave no answer. With NO_LEADER nothing was done, and with CONNECTION_LOST it may have been. */
export class Unrelayed extends GatewayError {
  get status(): 'unreachable' | 'unknown' {
    return this.code === 'NO_LEADER' ? 'unreachable' : 'unknown';
  }
}

/** Passes requests about work to the gateway that leads, and takes those that the others pass to this one. */
export class LeaderRelay {
  readonly #parts: Parts;
  readonly #http: PeerHttp;
  #isStopping = false;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#http = new PeerHttp(parts.peerChannels);
  }

  /** Call it before `enforcePermissions`. From then on, each route is served at the place that it declares. */
  attach(app: FastifyInstance): void {
    app.decorateRequest('passed', undefined);
    app.decorateRequest('bytes', undefined);
    if (!this.#parts.membership.isShared) return;
    app.addHook('onRequest', async (request, reply) => this.#receive(request, reply));
    app.addHook('onRoute', (route) => {
      const { handler, config } = route;
      const place = config?.permission === 'job' ? 'leader' : config?.place;
      if (!place) return;
      route.handler = (request, reply) =>
        this.serve(request, reply, place, async () => handler.call(app, request, reply));
    });
  }

  /** True if `serve` might pass this request on, for which its `caller` must be known. */
  mayPass(request: FastifyRequest, place: Place): boolean {
    return this.#parts.membership.isShared && place !== 'here' && !request.passed;
  }

  /** Gives what `here` gives, or the reply once the leader's answer is in it. Otherwise it throws `Unrelayed`. */
  async serve<T>(request: FastifyRequest, reply: FastifyReply, place: Place, here: () => Promise<T>): Promise<T> {
    const { membership, ownership, peers } = this.#parts;
    if (!membership.isShared || place === 'here') return here();
    const onlyReads = place === 'leader_if_any' || request.method !== 'POST';
    for (const deadline = performance.now() + WAIT_MS; ; await sleep(RETRY_MS)) {
      if (ownership.serves(place)) return onlyReads ? here() : ownership.track(here(), place);
      if (request.passed) throw unserved(reply);
      const { leader } = peers;
      const body = leader && (await this.#pass(leader, request, reply, onlyReads));
      // Fastify takes the reply itself for the word that the handler has answered.
      if (body !== undefined) return reply.send(body) as T;
      if (place === 'leader_if_any') return here();
      if (performance.now() > deadline || this.#isStopping || request.socket.destroyed) break;
    }
    const message = 'no gateway that leads is in reach, so nothing was done; try again, or see "myrmex gateway list"';
    throw new Unrelayed('NO_LEADER', message);
  }

  /** Lets the requests go that wait for a leader. */
  stop(): void {
    this.#isStopping = true;
  }

  #receive(request: FastifyRequest, reply: FastifyReply): void {
    const { peerChannels, peerServer, ownership } = this.#parts;
    const header = request.headers[PASSED_HEADER];
    const sender = header && peerChannels.senderOf(request.socket);
    if (!sender) return;
    if (!peerServer.isLive(sender) || !ownership.isOwner) throw unserved(reply);
    const passed: Passed = JSON.parse(String(header));
    request.passed = passed;
    Object.defineProperty(request, 'ip', { value: passed.address });
  }

  /** Gives the body of the leader's answer, or undefined if the request may be sent again. */
  async #pass(
    leader: Peer,
    request: FastifyRequest,
    reply: FastifyReply,
    onlyReads: boolean,
  ): Promise<IncomingMessage | string | undefined> {
    const { counters, strangers, tracer } = this.#parts;
    const hangUp = new AbortController();
    const onClose = (): void => hangUp.abort();
    reply.raw.once('close', onClose);
    try {
      const { method, url: path, bytes: body } = request;
      const sent = { method, path, headers: headersFor(request), body, signal: hangUp.signal };
      const send = (): ReturnType<PeerHttp['send']> => {
        if (tracer?.current) sent.headers.traceparent = traceparentOf(tracer.current);
        return this.#http.send(leader, sent);
      };
      const facts = { peer_id: leader.gateway.id, route: request.routeOptions.url };
      const answer = await (tracer && request.caller ? tracer.around('mcp.peer_forward', facts, send) : send());
      if (!answer || answer.headers[UNSERVED_HEADER]) return void answer?.on('error', () => {}).resume();
      // The proof of an answer to the dashboard covers all of it, and goes in a header.
      const content = request.headers[NONCE_HEADER] ? await text(answer) : answer;
      const { statusCode = 502, headers } = answer;
      if (statusCode < 400) strangers.trust(request.socket);
      reply.code(statusCode).headers(pick(headers, ANSWER_HEADERS));
      counters.passes.inc({ status: 'success' });
      return content;
    } catch (error) {
      if (!hangUp.signal.aborted) counters.passes.inc({ status: 'error' });
      if (onlyReads) return undefined;
      const advice = 'The request may have taken effect, so check before you send it again';
      throw new Unrelayed('CONNECTION_LOST', `the gateway that leads did not answer (${messageOf(error)}). ${advice}`);
    } finally {
      reply.raw.off('close', onClose);
    }
  }
}

function headersFor({ headers, caller, via, ip, routeOptions }: FastifyRequest): Record<string, string> {
  const passed: Passed = { token_id: caller?.token_id, via, address: ip };
  const names = routeOptions.config.permission === 'job' ? [...REQUEST_HEADERS, 'authorization'] : REQUEST_HEADERS;
  return { ...pick(headers, names), [PASSED_HEADER]: JSON.stringify(passed) };
}

function pick(headers: IncomingMessage['headers'], names: readonly string[]): Record<string, string> {
  return Object.fromEntries(
    names.flatMap((name) => (typeof headers[name] === 'string' ? [[name, headers[name]]] : [])),
  );
}

/** A passed request is never passed further. Its sender waits for the next leader. */
function unserved(reply: FastifyReply): GatewayError {
  reply.header(UNSERVED_HEADER, '1');
  return new GatewayError('NO_LEADER', 'this gateway does not take the request now');
}
