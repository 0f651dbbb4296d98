import { setTimeout as sleep } from 'node:timers/promises';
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

export interface SessionParts extends HandshakeParts {
  fleet: Fleet;
  policies: Policies;
  heads: HeadStore;
  calls: CallStore;
  alarms: Alarms;
  leaseBook: LeaseBook;
  /** Called as soon as the host is in the fleet, ahead of any call to it. */
  onConnected(agentId: string): void;
  /** Called once the host's log has been held against what the gateway had witnessed of it. */
  onLogChecked(agentId: string): void;
  logger: Logger;
  now: () => Date;
}

/** An honest host has one thing to say, and each alarm costs a row and a line of the log. */
const ALARMS_PER_CONNECTION = 8;
const GATHER_MS = 250;

type Hello = Extract<AgentFrame, { type: 'hello' }>;

interface Tunnel {
  address: string | undefined;
  heartbeatMs: number;
}

/** Serves an agent that has proved its key, from its hello to the end of the link. */
export async function serve(link: AgentLink, agent: AgentRecord, tunnel: Tunnel, parts: SessionParts): Promise<void> {
  const { agents, journal, logger, now } = parts;
  if (!(await takeIn(link, agent, tunnel, parts))) return;
  const reason = await link.closed;
  logger.info({ agent_id: agent.id, reason }, 'agent disconnected');
  await journal.after('agent.disconnected', { agent_id: agent.id, reason });
  await agents.recordSeen(agent, now()).catch((error) => logger.warn({ agent_id: agent.id }, messageOf(error)));
}

/**
 * Says whether the host has joined the fleet. It returns as soon as it has, since a function that waited for the link's
 * end would hold each host's own copy of the allowlist until then.
 */
async function takeIn(
  link: AgentLink,
  agent: AgentRecord,
  { address, heartbeatMs }: Tunnel,
  parts: SessionParts,
): Promise<boolean> {
  const { agents, fleet, policies, journal, alarms, logger, now } = parts;
  const hello = await link.next();
  if (hello.type !== 'hello') throw new Error(`"${hello.type}" came in place of "hello"`);
  const connection = new Connection(agent, link, await witnessFor(link, agent, parts), policies.learn(hello.policy));
  const warn = (error: unknown): void => logger.warn({ agent_id: agent.id }, messageOf(error));
  const trouble = new TroubleListener(connection, parts);
  let alarmsHeard = 0;

  function record(event: string, { host }: Hello, stored?: AgentRecord): void {
    void journal.after(event, {
      agent_id: agent.id,
      address,
      policy_hash: connection.policy.hash,
      version: host.version,
    });
    const isKnown = stored?.policy_hash === connection.policy.hash && isSameHost(stored, host);
    (isKnown ? recordReturn(connection, parts) : agents.recordHello(agent, host, connection.policy, now())).catch(warn);
  }

  function onFrame(frame: AgentFrame): void {
    if (frame.type === 'answer') connection.answered(frame);
    else if (frame.type === 'hello') onReload(frame);
    else if (frame.type === 'leases') parts.leaseBook.heard(agent.id, frame.leases);
    else if (frame.type === 'identify') link.cut('the agent repeated its handshake');
    else if (frame.type !== 'alarm') connection.witness.receive(frame);
    else if (++alarmsHeard <= ALARMS_PER_CONNECTION)
      void alarms.raise(
        agent.id,
        frame.restored ? 'gateway_log_restored' : 'gateway_log_tampered',
        journal.isCopied ? subjectInChain(parts.log.name, String(frame.seq)) : String(frame.seq),
        `"${agent.id}" says: ${frame.message}`,
      );
    if (frame.type === 'head') fleet.emit('head', connection);
  }

  function onReload(frame: Hello): void {
    const before = connection.policy.hash;
    connection.policy = policies.learn(frame.policy);
    if (connection.policy.hash !== before) record('agent.reloaded', frame);
    trouble.hear(frame.trouble);
    fleet.emit('changed', connection);
  }

  async function cutIfOutdated(): Promise<AgentRecord | undefined> {
    const current = await agents.find(agent.id);
    if (current?.key !== agent.key || current.revoked_at) link.cut('the agent was revoked, or has another key now');
    return current;
  }

  // A host may hold its hello back until it is revoked or replaced, and must not then push its successor out.
  const stored = await cutIfOutdated();
  if (!link.isOpen) return false;
  record('agent.connected', hello, stored);
  trouble.hear(hello.trouble);
  fleet.add(connection);
  parts.onConnected(agent.id);
  parts.roster.tell(link);
  logger.info({ agent_id: agent.id, address }, 'agent connected');
  void connection.witness.check().then(() => parts.onLogChecked(agent.id));
  connection.witness.offerHead();
  link.listen(heartbeatMs, onFrame, () => connection.beat());
  // A revocation since the first look found no tunnel to cut.
  await cutIfOutdated();
  return true;
}

function isSameHost(stored: AgentRecord, { hostname, os, version }: Hello['host']): boolean {
  return stored.hostname === hostname && stored.os === os && stored.version === version;
}

/** Only the time is new. All hosts that return within one period wake together at its end, and so share a commit. */
async function recordReturn(connection: Connection, { agents, now }: SessionParts): Promise<void> {
  await sleep(GATHER_MS - (performance.now() % GATHER_MS), undefined, { ref: false });
  // The end of a tunnel is recorded by itself.
  if (connection.isOpen) await agents.recordSeen(connection.agent, now());
}

async function witnessFor(link: AgentLink, agent: AgentRecord, parts: SessionParts): Promise<Witness> {
  const { heads, calls, alarms, logger } = parts;
  const warn = (error: unknown): void => logger.warn({ agent_id: agent.id }, messageOf(error));
  return new Witness({
    own: parts.journal.witnessed,
    peer: { log: `agent/${agent.id}`, key: agent.key, highest: peekHead((await heads.highest(agent)) ?? '') },
    crypto: nodeCrypto,
    send: (frame) => link.send(frame),
    keep: (line, { seq }) => void heads.keep(agent, seq, line).catch(warn),
    alarm: (seq, message) => {
      // "It is not in my log" no longer shows that a call did not run.
      calls.abandon(agent.id).catch(warn);
      void alarms.raise(agent.id, 'agent_log_tampered', `${agent.first_key}:${seq}`, message);
    },
    warn,
  });
}
