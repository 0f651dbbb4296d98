import { peekHead, Witness } from '@myrmex/audit';
import { nodeCrypto } from '@myrmex/audit/node';
import { type AgentFrame, messageOf } from '@myrmex/protocol';
import type { Logger } from 'pino';
import type { AgentRecord } from '../store/agents.ts';
import type { CallStore } from '../store/calls.ts';
import type { HeadStore } from '../store/heads.ts';
import { type Alarms, subjectInChain } from './alarms.ts';
import { type AgentLink, Connection } from './connection.ts';
import type { Fleet } from './fleet.ts';
import type { HandshakeParts } from './handshake.ts';
import { TroubleListener } from './host-trouble.ts';
import type { LeaseBook } from './lease-book.ts';
import type { Policies } from './policies.ts';
import type { Returns } from './returns.ts';

export interface SessionParts extends HandshakeParts {
  fleet: Fleet;
  policies: Policies;
  heads: HeadStore;
  calls: CallStore;
  alarms: Alarms;
  leaseBook: LeaseBook;
  returns: Returns;
  /** Called as soon as the host is in the fleet, ahead of any call to it. */
  onConnected(agentId: string): void;
  /** Called once the host's log has been held against what the gateway had witnessed of it. */
  onLogChecked(agentId: string): void;
  logger: Logger;
  now: () => Date;
}

/** An honest host has one thing to say, and each alarm costs a row and a line of the log. */
const ALARMS_PER_CONNECTION = 8;

type Hello = Extract<AgentFrame, { type: 'hello' }>;

interface Tunnel {
  address: string | undefined;
  heartbeatMs: number;
}

/**
 * Takes an agent that has proved its key into the fleet. Nothing here waits for the link's end, since all that a waiting
 * function names, such as the hello, would be kept for each host.
 */
export async function takeIn(link: AgentLink, agent: AgentRecord, tunnel: Tunnel, parts: SessionParts): Promise<void> {
  const hello = await link.next();
  if (hello.type !== 'hello') throw new Error(`"${hello.type}" came in place of "hello"`);
  const witness = witnessFor(link, agent, await parts.heads.highest(agent), parts);
  // A host may hold its hello back until it is revoked or replaced, and must not then push its successor out.
  const stored = await cutIfOutdated(link, agent, parts);
  if (!link.isOpen) return;
  // Nothing may be awaited until it is in the fleet, which must get a host's tunnels in the order of their age.
  const connection = new Connection(agent, link, witness, parts.policies.learn(hello.policy));
  new Session(connection, tunnel.address, parts).begin(hello, stored, tunnel.heartbeatMs);
  // A revocation since the first look found no tunnel to cut.
  await cutIfOutdated(link, agent, parts);
}

/** Waits for the end of a tunnel that was in the fleet, and records it. Never rejects. */
export async function recordEnd({ agent, link }: Connection, parts: SessionParts): Promise<void> {
  const { agents, journal, logger, now } = parts;
  const reason = await link.closed;
  logger.info({ agent_id: agent.id, reason }, 'agent disconnected');
  await journal.after('agent.disconnected', { agent_id: agent.id, reason });
  await agents.recordSeen(agent, now()).catch((error) => logger.warn({ agent_id: agent.id }, messageOf(error)));
}

/** Hears what one host says, from its first hello on. */
class Session {
  readonly #connection: Connection;
  readonly #address: string | undefined;
  readonly #parts: SessionParts;
  readonly #trouble: TroubleListener;
  #alarmsHeard = 0;

  constructor(connection: Connection, address: string | undefined, parts: SessionParts) {
    this.#connection = connection;
    this.#address = address;
    this.#parts = parts;
    this.#trouble = new TroubleListener(connection, parts);
  }

  begin(hello: Hello, stored: AgentRecord | undefined, heartbeatMs: number): void {
    const [connection, parts] = [this.#connection, this.#parts];
    const { agent, link, witness } = connection;
    this.#record('agent.connected', hello, stored);
    this.#trouble.hear(hello.trouble);
    parts.fleet.add(connection);
    parts.onConnected(agent.id);
    parts.roster.tell(link);
    parts.logger.info({ agent_id: agent.id, address: this.#address }, 'agent connected');
    void witness.check().then(() => parts.onLogChecked(agent.id));
    witness.offerHead();
    link.listen(heartbeatMs, this.#hear.bind(this), connection.beat.bind(connection));
  }

  #hear(frame: AgentFrame): void {
    const connection = this.#connection;
    if (frame.type === 'answer') connection.answered(frame);
    else if (frame.type === 'hello') this.#hearReload(frame);
    else if (frame.type === 'leases') this.#parts.leaseBook.heard(connection.agent.id, frame.leases);
    else if (frame.type === 'identify') connection.link.cut('the agent repeated its handshake');
    else if (frame.type === 'alarm') this.#hearAlarm(frame);
    else connection.witness.receive(frame);
    if (frame.type === 'head') this.#parts.fleet.emit('head', connection);
  }

  #hearReload(hello: Hello): void {
    const connection = this.#connection;
    const before = connection.policy.hash;
    connection.policy = this.#parts.policies.learn(hello.policy);
    if (connection.policy.hash !== before) this.#record('agent.reloaded', hello);
    this.#trouble.hear(hello.trouble);
    this.#parts.fleet.noteTrouble(connection);
    this.#parts.fleet.emit('changed', connection);
  }

  #hearAlarm({ restored, seq, message }: Extract<AgentFrame, { type: 'alarm' }>): void {
    if (++this.#alarmsHeard > ALARMS_PER_CONNECTION) return;
    const { alarms, journal, log } = this.#parts;
    const { id } = this.#connection.agent;
    const subject = journal.isCopied ? subjectInChain(log.name, String(seq)) : String(seq);
    void alarms.raise(
      id,
      restored ? 'gateway_log_restored' : 'gateway_log_tampered',
      subject,
      `"${id}" says: ${message}`,
    );
  }

  #record(event: string, { host }: Hello, stored?: AgentRecord): void {
    const { agents, journal, returns, logger, now } = this.#parts;
    const { agent, policy } = this.#connection;
    const agent_id = agent.id;
    void journal.after(event, { agent_id, address: this.#address, policy_hash: policy.hash, version: host.version });
    if (stored?.policy_hash === policy.hash && isSameHost(stored, host)) returns.note(this.#connection);
    else agents.recordHello(agent, host, policy, now()).catch((error) => logger.warn({ agent_id }, messageOf(error)));
  }
}

async function cutIfOutdated(
  link: AgentLink,
  agent: AgentRecord,
  { agents }: SessionParts,
): Promise<AgentRecord | undefined> {
  const current = await agents.find(agent.id);
  if (current?.key !== agent.key || current.revoked_at) link.cut('the agent was revoked, or has another key now');
  return current;
}

function isSameHost(stored: AgentRecord, { hostname, os, version }: Hello['host']): boolean {
  return stored.hostname === hostname && stored.os === os && stored.version === version;
}

function witnessFor(link: AgentLink, agent: AgentRecord, highest: string | undefined, parts: SessionParts): Witness {
  const warn = (error: unknown): void => parts.logger.warn({ agent_id: agent.id }, messageOf(error));
  return new Witness({
    own: parts.journal.witnessed,
    peer: { log: `agent/${agent.id}`, key: agent.key, highest: peekHead(highest ?? '') },
    crypto: nodeCrypto,
    send: (frame) => link.send(frame),
    keep: (line, { seq }) => void parts.heads.keep(agent, seq, line).catch(warn),
    alarm: (seq, message) => {
      // "It is not in my log" no longer shows that a call did not run.
      parts.calls.abandon(agent.id).catch(warn);
      void parts.alarms.raise(agent.id, 'agent_log_tampered', `${agent.first_key}:${seq}`, message);
    },
    warn,
  });
}
