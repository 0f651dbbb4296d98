import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Question, Unwritable } from '@myrmex/protocol';
import type * as z from 'zod';
import { GatewayError } from '../base/errors.ts';
import type { AgentRecord } from '../store/agents.ts';
import { Connection } from './connection.ts';
import type { Host } from './host.ts';
import { offline } from './policies.ts';

/** How long a host that was sent to another gateway still counts as online. */
const MOVE_MS = 15_000;
const POLL_MS = 10;

/** Each is about one of this gateway's own tunnels. */
interface Events {
  changed: [Connection];
  head: [Connection];
  closed: [Connection];
}

/** The agents that are connected now, to any gateway. */
export class Fleet extends EventEmitter<Events> {
  /** Oldest first. Two gateways may each think that they hold a host, and only the newer tunnel can be alive. */
  readonly #hosts = new Map<string, Host[]>();
  readonly #own = new Map<string, Connection>();
  /** The ids of hosts that have told of a log that they cannot write, so that nobody has to go through all. */
  readonly #troubled = new Set<string>();

  /** The newer tunnel wins: the older is most often the dead half of one that the agent gave up. */
  add(host: Host): void {
    const { id } = host.agent;
    const own = this.#own.get(id);
    if (own && own.sinceMs <= host.sinceMs) own.link.cut('the agent connected again');
    const others = (this.#hosts.get(id) ?? []).filter(({ isOpen }) => isOpen);
    this.#hosts.set(
      id,
      others.concat(host).sort((a, b) => a.sinceMs - b.sinceMs),
    );
    this.noteTrouble(host);
    if (!(host instanceof Connection)) return;
    this.#own.set(id, host);
    this.emit('changed', host);
    void host.link.closed.then(this.#removeOwn.bind(this, host));
  }

  #removeOwn(connection: Connection): void {
    const { id } = connection.agent;
    if (this.#own.get(id) === connection) this.#own.delete(id);
    this.remove(connection);
    this.emit('closed', connection);
  }

  /** Call it once the host's tunnel has closed. */
  remove(host: Host): void {
    const { id } = host.agent;
    const forget = (): void => {
      const others = (this.#hosts.get(id) ?? []).filter((each) => each !== host);
      if (others.length > 0) this.#hosts.set(id, others);
      else this.#hosts.delete(id);
    };
    if (host.isMoving && this.#hosts.get(id)?.at(-1) === host) setTimeout(forget, MOVE_MS).unref();
    else forget();
  }

  get size(): number {
    return this.#hosts.size;
  }

  *all(): Generator<Host> {
    for (const id of this.#hosts.keys()) {
      const host = this.get(id);
      if (host) yield host;
    }
  }

  get(id: string): Host | undefined {
    return this.#hosts.get(id)?.findLast(({ isOpen, isMoving }) => isOpen || isMoving);
  }

  /** The tunnel of this very enrolment, which a revoked host or an earlier one of that id does not have. */
  of(agent: AgentRecord): Host | undefined {
    const host = this.get(agent.id);
    return !agent.revoked_at && host?.agent.first_key === agent.first_key ? host : undefined;
  }

  require(agent: AgentRecord): Host {
    const host = this.of(agent);
    if (!host) throw offline(agent);
    return host;
  }

  /** The tunnels that this gateway holds. */
  allOwn(): Connection[] {
    return [...this.#own.values()].filter(({ isOpen }) => isOpen);
  }

  own(id: string): Connection | undefined {
    const connection = this.#own.get(id);
    return connection?.isOpen ? connection : undefined;
  }

  /** Resolves once the host is not on its way from one gateway to another. */
  async arrival(id: string): Promise<void> {
    while (this.get(id)?.isMoving) await sleep(POLL_MS);
  }

  /** As `Host.ask`, and it follows a host that moves. To one that is here, the question leaves before this returns. */
  async ask<T>(agent: AgentRecord, question: Question, schema: z.ZodType<T>): Promise<T> {
    for (;;) {
      const host = this.require(agent);
      try {
        return await host.ask(question, schema);
      } catch (error) {
        if (!host.isMoving || !(error instanceof GatewayError) || error.code !== 'AGENT_OFFLINE') throw error;
      }
      await sleep(POLL_MS);
    }
  }

  /** Sends a host to another gateway, as soon as it has answered all that it was asked. New calls wait meanwhile. */
  async move(connection: Connection): Promise<void> {
    connection.isMoving = true;
    this.emit('changed', connection);
    while (connection.isOpen && !connection.isIdle) await sleep(POLL_MS);
    connection.witness.offerHead();
    connection.link.send({ type: 'move' });
    connection.link.close('it was sent to another gateway');
  }

  /** Call it whenever the host's `unwritable` may have been set. */
  noteTrouble({ agent, unwritable }: Host): void {
    if (unwritable) this.#troubled.add(agent.id);
  }

  unwritable(): Unwritable[] {
    for (const id of this.#troubled) {
      if (!this.#hosts.get(id)?.some(({ unwritable }) => unwritable)) this.#troubled.delete(id);
    }
    return [...this.#troubled].flatMap((id) => this.get(id)?.unwritable ?? []);
  }

  expel(id: string, reason: string): void {
    const link = this.own(id)?.link;
    link?.send({ type: 'refused', reason });
    link?.close(reason);
  }

  /** Resolves once `closed` has been emitted for each. */
  async closeAll(reason: string): Promise<void> {
    for (const { link, witness } of this.allOwn()) {
      witness.offerHead();
      link.close(reason);
    }
    await Promise.all([...this.#own.values()].map(({ link }) => link.closed));
  }
}
