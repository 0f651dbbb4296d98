import type { Lease, Policy, Unwritable } from '@myrmex/protocol';
import * as z from 'zod';
import { GatewayError } from '../base/errors.ts';
import { GIVEN_UP, type Topic } from '../peers/frames.ts';
import type { Peer } from '../peers/peer.ts';
import type { Follower, PeerServer } from '../peers/peer-server.ts';
import type { Peers } from '../peers/peers.ts';
import type { AgentRecord } from '../store/agents.ts';
import type { Connection } from './connection.ts';
import type { Fleet } from './fleet.ts';
import type { LeaseBook } from './lease-book.ts';
import { type KnownPolicy, offline, type Policies } from './policies.ts';
import { ASK_HOST, END_LEASES, RemoteHost } from './remote-host.ts';

const HEADS_MS = 1000;

interface HostState {
  agent: AgentRecord;
  /** Tells one tunnel of a host from its next. It is a time by the sender's clock, of which `nowMs` is another. */
  sinceMs: number;
  nowMs: number;
  policyHash: string;
  /** Given the first time that a follower hears of it. */
  policy: Policy | undefined;
  unwritable: Unwritable | undefined;
  latestSeq: number;
  isMoving: boolean;
}

const HOST: Topic<HostState> = { name: 'host' };
const HOST_LEFT: Topic<{ id: string; sinceMs: number }> = { name: 'host_left' };
const HEADS: Topic<[id: string, seq: number][]> = { name: 'heads' };
const LEASES: Topic<{ id: string; leases: Lease[] }> = { name: 'leases' };

interface Parts {
  fleet: Fleet;
  policies: Policies;
  leaseBook: LeaseBook;
  peers: Peers;
  peerServer: PeerServer;
}

/**
 * Each gateway tells the others of its own hosts and their leases, on the link that carries its answers. So whoever gets
 * a host's answer has heard all that the host said before it, and none of this needs the database.
 */
export function shareHosts(parts: Parts, onGivenUp: () => void): void {
  tellOfOwnHosts(parts);
  hearOfOtherHosts(parts);
  parts.peers.hear(GIVEN_UP, onGivenUp);
  for (const topic of [ASK_HOST, END_LEASES]) {
    parts.peerServer.answer(topic, ({ agent, question }) => {
      const connection = parts.fleet.own(agent.id);
      if (connection?.agent.first_key !== agent.first_key) throw offline({ ...agent, revoked_at: null });
      const isForTopic = topic === END_LEASES ? question.method === 'end_leases' : question.method !== 'call';
      if (!isForTopic) throw new GatewayError('BAD_REQUEST', `"${question.method}" does not go to a host this way`);
      return connection.ask(question, z.unknown());
    });
  }
}

function tellOfOwnHosts({ fleet, leaseBook, peerServer }: Parts): void {
  const toldPolicies = new WeakMap<Follower, Set<string>>();
  const withNewHeads = new Set<Connection>();

  function tell(follower: Follower, connection: Connection): void {
    const { agent, sinceMs, policy, unwritable, latestSeq, isMoving } = connection;
    const told = toldPolicies.get(follower) ?? new Set();
    const about = { policyHash: policy.hash, policy: told.has(policy.hash) ? undefined : JSON.parse(policy.json) };
    toldPolicies.set(follower, told.add(policy.hash));
    follower.tell(HOST, { agent, sinceMs, nowMs: performance.now(), ...about, unwritable, latestSeq, isMoving });
  }

  function tellHeads(): void {
    const heads = [...withNewHeads].map(({ agent, latestSeq }): [string, number] => [agent.id, latestSeq]);
    withNewHeads.clear();
    if (heads.length > 0) peerServer.publish(HEADS, heads);
  }

  peerServer.onFollower((follower) => {
    for (const connection of fleet.allOwn()) {
      tell(follower, connection);
      follower.tell(LEASES, { id: connection.agent.id, leases: leaseBook.of(connection.agent.id) });
    }
  });
  peerServer.onSync(tellHeads);
  fleet.on('changed', (connection) => {
    for (const follower of peerServer.followers) tell(follower, connection);
  });
  fleet.on('closed', ({ agent, sinceMs }) => peerServer.publish(HOST_LEFT, { id: agent.id, sinceMs }));
  fleet.on('head', (connection) => {
    if (withNewHeads.size === 0) setTimeout(tellHeads, HEADS_MS).unref();
    withNewHeads.add(connection);
  });
  leaseBook.on('heard', (id, leases) => peerServer.publish(LEASES, { id, leases }));
}

interface Heard {
  hosts: Map<string, { host: RemoteHost; sinceMs: number }>;
  policies: Map<string, KnownPolicy>;
}

function hearOfOtherHosts({ fleet, policies, leaseBook, peers }: Parts): void {
  const heard = new WeakMap<Peer, Heard>();

  function heardFrom(peer: Peer): Heard {
    const known = heard.get(peer);
    if (known) return known;
    const fresh: Heard = { hosts: new Map(), policies: new Map() };
    heard.set(peer, fresh);
    void peer.link.closed.then(() => {
      for (const id of fresh.hosts.keys()) leave(peer, id);
    });
    return fresh;
  }

  function leave(peer: Peer, id: string): void {
    const { hosts } = heardFrom(peer);
    const host = hosts.get(id)?.host;
    if (!host) return;
    hosts.delete(id);
    host.hasLeft = true;
    fleet.remove(host);
  }

  peers.hear(HOST, ({ agent, sinceMs, nowMs, policyHash, policy: given, ...state }, peer) => {
    const { hosts, policies: told } = heardFrom(peer);
    const policy = given ? policies.learn(given) : told.get(policyHash);
    if (!policy) throw new Error(`the allowlist of ${agent.id} was never told`);
    told.set(policyHash, policy);
    const known = hosts.get(agent.id);
    const { unwritable } = state;
    if (known?.sinceMs === sinceMs) return fleet.noteTrouble(Object.assign(known.host, state, { policy, unwritable }));
    leave(peer, agent.id);
    const host = Object.assign(new RemoteHost(peer, agent, policy, performance.now() - (nowMs - sinceMs)), state);
    hosts.set(agent.id, { host, sinceMs });
    fleet.add(host);
  });
  peers.hear(HOST_LEFT, ({ id, sinceMs }, peer) => {
    if (heardFrom(peer).hosts.get(id)?.sinceMs === sinceMs) leave(peer, id);
  });
  peers.hear(HEADS, (heads, peer) => {
    for (const [id, latestSeq] of heads) Object.assign(heardFrom(peer).hosts.get(id)?.host ?? {}, { latestSeq });
  });
  peers.hear(LEASES, ({ id, leases }, peer) => {
    // What a host's last gateway says late must not replace what its present one has said.
    const host = fleet.get(id);
    if (!host || (host instanceof RemoteHost && host.peer === peer)) leaseBook.heardSecondHand(id, leases);
  });
}
