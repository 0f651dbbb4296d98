import { arch, hostname, release, type } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { type GatewayAddress, messageOf, shorten, VERSION } from '@myrmex/protocol';
import type { AgentConfig } from '../base/config.ts';
import { Deadman } from '../leases/deadman.ts';
import { Backoff } from './backoff.ts';
import { type Connection, dial } from './dial.ts';
import { firstAnswer } from './first-answer.ts';
import { handshake, type Welcome } from './handshake.ts';
import { type Route, Routes } from './routes.ts';
import { SENT_AWAY, type SessionParts, serve } from './session.ts';

/** How long one address may keep the agent waiting before it dials the next as well. */
const PATIENCE_MS = 2500;
/** Behind one address, a second try only adds to the rush that made the first one slow. */
const BALANCER_PATIENCE_MS = 8000;
/** An agent that is sent away again within this time has found no gateway that will keep it. */
const BOUNCE_MS = 1000;

interface Opened extends Connection {
  route: Route;
  welcome: Welcome;
}

/** Keeps one connection to a gateway, for as long as the agent runs. */
export class Tunnel {
  readonly #config: () => AgentConfig;
  readonly #parts: SessionParts;
  readonly #stop = new AbortController();
  readonly #running: Promise<void>;
  readonly #deadman: Deadman;
  readonly #routes = new Routes(Math.random);
  /** Set only while a gateway that has proved its key is at the other end. */
  #connection: Connection | undefined;

  constructor(config: () => AgentConfig, parts: SessionParts) {
    this.#config = config;
    this.#parts = parts;
    const { leases, logger } = parts;
    this.#deadman = new Deadman({
      limitMs: () => config().deadmanMs,
      ping: () => this.#connection?.ping(),
      fire: (silentMs) => {
        logger.warn(`nothing was heard from the gateway for ${(silentMs / 1000).toFixed(1)} s; aborting all leases`);
        parts.executor.dropUnstarted('all', { reason: 'deadman' });
        void leases.abortOpen('all', 'deadman');
      },
    });
    leases.onChange(() => {
      this.#deadman.setArmed(leases.hasOpen);
      this.#sendLeases();
    });
    parts.watch.onChange(() => this.sayHello());
    this.#running = this.#run();
  }

  /** Tells the gateway the policy in force, and any trouble. A gateway that has not proved its key is told nothing. */
  sayHello(): void {
    if (!this.#connection) return;
    const host = { version: VERSION, hostname: hostname(), os: shorten(`${type()} ${release()} ${arch()}`, 256) };
    const [policy, { trouble }] = [this.#config().policy.published, this.#parts.watch];
    this.#connection.link.send({ type: 'hello', host, policy, trouble });
    this.#sendLeases();
  }

  async close(): Promise<void> {
    this.#stop.abort();
    const head = this.#parts.log.head();
    if (head) this.#connection?.link.send({ type: 'head', head });
    this.#connection?.link.close('the agent is stopping');
    await this.#running;
  }

  #sendLeases(): void {
    this.#connection?.link.send({ type: 'leases', leases: this.#parts.leases.describe() });
  }

  async #run(): Promise<void> {
    const { memory, leases, logger } = this.#parts;
    const backoff = new Backoff(Math.random);
    const { signal } = this.#stop;
    let left: Pick<Route, 'name' | 'url'> | undefined;
    for (let wasSentAway = false; !signal.aborted; ) {
      const problems = new Map<string, string>();
      const routes = this.#routes.inOrder(this.#config(), memory.gateways.addresses, left);
      const patienceMs = routes.every(({ url }) => url === routes[0]?.url) ? BALANCER_PATIENCE_MS : PATIENCE_MS;
      const opened = await firstAnswer(routes, (route, own) => this.#open(route, own, problems), patienceMs, signal);
      let connectedMs = 0;
      if (opened) {
        for (const [url, reason] of problems) logger.warn(`no tunnel to ${url}: ${reason}`);
        problems.clear();
        const connectedAt = performance.now();
        problems.set(opened.route.url, await this.#use(opened));
        connectedMs = performance.now() - connectedAt;
        left = { name: opened.welcome.log, url: opened.route.url };
      }
      if (signal.aborted) return;
      const isBouncing: boolean = wasSentAway && connectedMs < BOUNCE_MS;
      wasSentAway = [...problems.values()].includes(SENT_AWAY);
      const hasElsewhere = memory.gateways.addresses.some(
        ({ id, is_open }) => is_open && `gateway/${id}` !== left?.name,
      );
      const delayMs = wasSentAway && !isBouncing ? 0 : backoff.delayAfter(connectedMs, hasElsewhere, leases.hasOpen);
      const lines = [...problems].map(([url, reason]) => `no tunnel to ${url}: ${reason}`);
      logger.warn(`${lines.join('; ')}; trying again in ${(delayMs / 1000).toFixed(1)} s`);
      await sleep(delayMs, undefined, { signal }).catch(() => {});
    }
  }

  /** A gateway counts a host as connected only from its hello, so several handshakes may run at once. */
  async #open(route: Route, signal: AbortSignal, problems: Map<string, string>): Promise<Opened> {
    const { log, memory, leases } = this.#parts;
    let connection: Connection | undefined;
    signal.addEventListener('abort', () => connection?.link.cut('no answer came in time'));
    try {
      // A host with a fault in force goes ahead of the fleet, since its deadman is running.
      connection = await dial(route.url, route.trust, signal, { canWait: !leases.hasOpen });
      signal.throwIfAborted();
      const introduction = { agentId: this.#config().identity.agentId, key: log.key, gateways: memory.gateways };
      return { ...connection, route, welcome: await handshake(connection.link, introduction) };
    } catch (error) {
      connection?.link.cut(messageOf(error));
      this.#routes.note(route.name, true);
      if (!signal.aborted) problems.set(route.url, messageOf(error));
      throw error;
    }
  }

  /** Gives the reason for the link's end. */
  async #use(opened: Opened): Promise<string> {
    const { memory, executor, logger } = this.#parts;
    const { link, address, route, welcome } = opened;
    try {
      this.#stop.signal.throwIfAborted();
      this.#deadman.heard();
      opened.onBytes(() => this.#deadman.heard());
      this.#routes.note(route.name, false);
      this.#learn(opened, welcome.keyLines, welcome.addresses);
      this.#connection = opened;
      this.sayHello();
      logger.info(`connected to ${route.url} as ${this.#config().identity.agentId}`);
      return await serve(
        {
          ...{ link, welcome },
          farEnds: () => ({ tunnel: address, others: this.#routes.farEnds.filter((each) => each !== address) }),
          onNews: (news) => this.#learn(opened, news.key_lines, news.addresses),
          onCheck: () => this.#routes.lookUp(this.#config(), memory.gateways.addresses),
        },
        this.#parts,
      );
    } catch (error) {
      link.cut(messageOf(error));
      return messageOf(error);
    } finally {
      this.#connection = undefined;
      executor.dropQueued();
    }
  }

  #learn({ link, route, welcome }: Opened, keyLines: readonly string[], addresses: readonly GatewayAddress[]): void {
    const { gateways } = this.#parts.memory;
    for (const { id, is_open } of addresses) if (!is_open) this.#routes.note(`gateway/${id}`, false);
    try {
      gateways.learn(keyLines, addresses, route.url);
    } catch (error) {
      this.#parts.logger.warn(`could not store the gateways' keys and addresses: ${messageOf(error)}`);
    }
    this.#routes.lookUp(this.#config(), gateways.addresses);
    if (!gateways.trusts(welcome.signer.key)) link.cut("the gateway's key is no longer in force");
  }
}
