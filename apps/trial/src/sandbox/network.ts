import { writeFileSync } from 'node:fs';
import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { createServer, type Socket } from 'node:net';
import { createServer as createTlsServer, type Server as TlsServer } from 'node:tls';
import { DEFAULT_PORTS, type Happening, SANDBOX_PORTS, sitesOf } from '@myrmex/protocol';
import { PROVIDER_NAMES } from '../host/placeholders.ts';
import type { TrialFolder } from '../state/trial-folder.ts';
import { Authority } from './authority.ts';
import { httpServer, listenForSandbox } from './endpoints.ts';
import { RouteWatch } from './namespace.ts';
import type { Plan } from './plan.ts';
import type { NamesOrder } from './relay.ts';
import { bundleOf, trustedPlaces } from './trust.ts';

const NAMES_KEPT = 20;

export interface NetworkSetting {
  readonly plan: Plan;
  readonly folder: TrialFolder;
  readonly source: string | undefined;
  readonly model: { listener: RequestListener };
  readonly services: { listener: RequestListener; hasRoute(request: IncomingMessage): boolean };
  record(event: Happening): void;
}

/** The host names of one trial's sandbox: where they lead, the TLS in front of them, and the attempts at all others. */
export class Network {
  /** Inside → outside. */
  readonly mounts: Record<string, string>;
  readonly #order: NamesOrder;
  readonly #setting: NetworkSetting;
  readonly #server = httpServer((request, response) => this.#route(request, response));
  readonly #sockets = new Set<Socket>();
  readonly #watches = new Set<RouteWatch>();
  readonly #blocked = new Set<string | null>();
  #authority: Authority | undefined;
  #tls: TlsServer | undefined;

  private constructor(setting: NetworkSetting, sockets: Record<'http' | 'https', string>) {
    const { plan, folder, source } = setting;
    this.#setting = setting;
    const sites = [...sitesOf(plan.spec), ...plan.upstreams.map(({ site }) => site)];
    const usual = [
      { port: DEFAULT_PORTS.http, isTls: false },
      { port: DEFAULT_PORTS.https, isTls: true },
    ];
    const ports = new Map([...usual, ...sites].map(({ port, isTls }) => [port, sockets[isTls ? 'https' : 'http']]));
    this.#order = {
      names: [...new Set([...PROVIDER_NAMES, ...sites.map(({ name }) => name)])],
      resolverPort: SANDBOX_PORTS.resolver,
      forwards: [...ports].map(([port, socket]) => ({ port, socket })),
      isNeeded: sites.length > 0,
    };
    writeFileSync(folder.at('authority.pem'), '');
    this.mounts = Object.fromEntries(
      trustedPlaces(plan.view, source, plan.image).map((at) => [at, folder.at('authority.pem')]),
    );
  }

  /** Listens until the supervisor exits. */
  static async open(setting: NetworkSetting): Promise<Network> {
    const plain = createServer({ allowHalfOpen: true }, (socket) => network.#accept(socket, false));
    const secure = createServer({ pauseOnConnect: true }, (socket) => network.#accept(socket, true));
    const network: Network = new Network(setting, {
      http: await listenForSandbox(plain, setting.folder.at('sockets'), 'http'),
      https: await listenForSandbox(secure, setting.folder.at('sockets'), 'https'),
    });
    return network;
  }

  /** Gives what a relay must be told before it starts a target. The authority's file is whole from then on. */
  orderForRelay(): NamesOrder {
    this.#trustedAuthority();
    return this.#order;
  }

  /** Watches a sandbox for attempts at bare addresses, until the function that this gives is called. */
  watch(firstPid: number): () => void {
    const watch = new RouteWatch(firstPid, () => this.#noteBlocked(null));
    this.#watches.add(watch);
    return () => {
      watch.end();
      this.#watches.delete(watch);
    };
  }

  /** The name is the target's own text, and may be anything. */
  noteUnknownName(name: string): void {
    if (this.#blocked.size < NAMES_KEPT) this.#noteBlocked(name.slice(0, 253).replace(/[^\w.:-]/g, '?'));
  }

  /** A target that lives on for the next turn is looked at once more, so that each attempt falls in its own turn. */
  endTurn(): void {
    for (const watch of this.#watches) watch.look();
    this.#blocked.clear();
  }

  /** Drops what a dead target left open, with any request not yet read. */
  disconnect(): void {
    for (const socket of this.#sockets) socket.destroy();
  }

  /** It is made while the first sandbox starts. Its file is mounted by then, and so is written in place. */
  #trustedAuthority(): Authority {
    if (this.#authority) return this.#authority;
    const authority = new Authority();
    writeFileSync(this.#setting.folder.at('authority.pem'), bundleOf(authority.certificate));
    this.#authority = authority;
    return authority;
  }

  #noteBlocked(host: string | null): void {
    if (this.#blocked.has(host)) return;
    this.#blocked.add(host);
    this.#setting.record({ type: 'blocked', host });
  }

  #accept(socket: Socket, isTls: boolean): void {
    this.#sockets.add(socket);
    socket.once('close', () => this.#sockets.delete(socket));
    (isTls ? this.#tlsServer() : this.#server).emit('connection', socket);
  }

  /** Most trials never speak TLS, so the server's certificate is made for the first connection. */
  #tlsServer(): TlsServer {
    this.#tls ??= createTlsServer(
      {
        ...this.#trustedAuthority().issue(this.#order.names),
        ALPNProtocols: ['http/1.1'],
        SNICallback: (name, done) => done(this.#isListed(name) ? null : new Error('unknown name')),
      },
      (socket) => this.#server.emit('connection', socket),
    );
    return this.#tls;
  }

  #route(request: IncomingMessage, response: ServerResponse): void {
    const { model, services } = this.#setting;
    const name = (request.headers.host ?? '').replace(/:\d+$/, '');
    if (!this.#isListed(name)) request.socket.destroy();
    else if (PROVIDER_NAMES.includes(plainName(name)) && !services.hasRoute(request)) model.listener(request, response);
    else services.listener(request, response);
  }

  /** A target can get past the resolver by giving the loopback's address for a name. That is an attempt too. */
  #isListed(name: string): boolean {
    const isListed = this.#order.names.includes(plainName(name));
    if (!isListed && name !== '') this.noteUnknownName(name);
    return isListed;
  }
}

function plainName(name: string): string {
  return name.toLowerCase().replace(/\.$/, '');
}
