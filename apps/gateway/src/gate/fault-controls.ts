import {
  type ClearedHalts,
  type ClearHaltRequest,
  coversFleet,
  type HaltKind,
  type HaltReport,
  type HaltRequest,
  type HostLease,
  type HostLeaseEnding,
  type Principal,
  type ReleaseRequest,
} from '@myrmex/protocol';
import { isSameName } from '../access/people/person.ts';
import { coversHost, coversHosts, findInScope, type HostFinder, hasRole, mayUseTool } from '../access/rights.ts';
import { GatewayError } from '../base/errors.ts';
import { newId } from '../base/id.ts';
import type { GatewayPolicy } from '../base/settings.ts';
import type { Fleet } from '../hosts/fleet.ts';
import type { LeaseBook } from '../hosts/lease-book.ts';
import type { Mirrors } from '../peers/mirrors.ts';
import type { AgentRecord, AgentStore } from '../store/agents.ts';
import type { HaltOrder } from '../store/halts.ts';
import type { Journal } from '../store/journal.ts';
import { type Halts, type HeldHalt, haltsOf, isSameHalt } from './checks/halts.ts';
import type { HaltOrders } from './halt-orders.ts';

const REASONS = { release: 'released', abort: 'aborted', forget: 'forgotten' } as const;

type KnownHost = Pick<AgentRecord, 'id' | 'tags' | 'revoked_at'>;

interface Parts {
  agents: AgentStore;
  leaseBook: LeaseBook;
  halts: Halts;
  haltOrders: HaltOrders;
  fleet: Fleet;
  mirrors: Mirrors;
  policy: () => GatewayPolicy;
  journal: Journal;
  now: () => Date;
}

/** What people do to end faults: release a lease, or halt. Neither waits for a second person, or needs the database. */
export class FaultControls {
  readonly #parts: Parts;
  readonly #hosts: HostFinder<KnownHost> = {
    find: (id) =>
      this.#parts.mirrors.orLastKnown<KnownHost | undefined>(
        () => this.#parts.agents.find(id),
        () => this.#lastKnown(id),
      ),
  };

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async leases(caller: Principal, agentId?: string): Promise<HostLease[]> {
    const { leaseBook } = this.#parts;
    if (agentId !== undefined) await findInScope(this.#hosts, caller, agentId);
    const leases: HostLease[] = [];
    for (const id of agentId === undefined ? leaseBook.hostsWithLeases() : [agentId])
      if (await coversHosts(this.#hosts, caller, [id])) leases.push(...(await this.#leasesOf(id)));
    return leases.map((lease) => (lease.stderr ? { ...lease, stderr: this.#stderrFor(caller, lease) } : lease));
  }

  /** A revoked host has lost its tunnel, and so ends its leases, but never says so. Only a failed undo stays in doubt. */
  async #leasesOf(agentId: string): Promise<HostLease[]> {
    const leases = this.#parts.leaseBook.of(agentId);
    if (leases.every(({ online }) => online) || !(await this.#hosts.find(agentId))?.revoked_at) return leases;
    return leases.filter(({ state }) => state === 'failed').map((lease) => ({ ...lease, revoked: true }));
  }

  /** An undo's stderr is a command's output, so it is only for those who could run that undo. */
  #stderrFor(caller: Principal, { agent_id, lease_id }: Pick<HostLease, 'agent_id' | 'lease_id'>): string | undefined {
    if (!hasRole(caller, 'operator') || !mayUseTool(caller, 'run_command') || caller.max_tier === 'read')
      return undefined;
    return this.#parts.leaseBook.of(agent_id).find((lease) => lease.lease_id === lease_id)?.stderr;
  }

  async release(caller: Principal, { lease_id, how = 'release' }: ReleaseRequest): Promise<HostLeaseEnding> {
    const [lease, twin] = (await this.leases(caller)).filter((each) => each.lease_id === lease_id);
    const gone = new GatewayError(
      'NOT_FOUND',
      `no host in scope has a lease "${lease_id}"; it may have ended. See "myrmex lease list"`,
    );
    if (!lease) throw gone;
    if (twin)
      throw new GatewayError(
        'CONFLICT',
        `${lease.agent_id} and ${twin.agent_id} both claim that lease; use "myrmex halt --agent"`,
      );
    if (how === 'forget' && lease.state !== 'failed') {
      throw new GatewayError('CONFLICT', 'only a lease whose undo has failed can be forgotten; release this one');
    }
    if (lease.revoked) {
      if (how === 'forget') return this.#parts.leaseBook.forget(lease.agent_id, lease_id, caller.name);
      const advice = `check on the host that the fault is gone, and run "myrmex lease release ${lease_id} --forget"`;
      throw new GatewayError('AGENT_OFFLINE', `agent "${lease.agent_id}" was revoked; ${advice}`);
    }
    const [ending] = await this.#parts.leaseBook.end(lease.agent_id, {
      target: { lease_id },
      reason: REASONS[how],
      caller: caller.name,
    });
    if (!ending) throw gone;
    return { ...ending, stderr: this.#stderrFor(caller, ending) };
  }

  async halt(caller: Principal, { agent, kind: asked, reason }: HaltRequest): Promise<HaltReport> {
    const { haltOrders, leaseBook, mirrors, journal, now } = this.#parts;
    const kind = kindFor(caller, asked);
    const order: HaltOrder = {
      ...(await this.#hostsToHalt(caller, agent)),
      version: 1,
      id: newId('halt'),
      target: agent !== undefined ? 'host' : coversFleet(caller) ? 'fleet' : 'scope',
      ...{ kind, by: caller.name, time: now().toISOString(), reason: reason ?? null },
    };
    const imposed = haltsOf(order);
    const logged = imposed.map(({ agent_id }) =>
      journal.after('halt.imposed', { caller: caller.name, agent_id, kind, reason }),
    );
    const [{ hosts, stopped, isStored, unaware }] = await Promise.all([
      haltOrders.carryOut(order),
      Promise.all(logged),
    ]);
    if (!isStored && !mirrors.isShared) {
      const message = 'the halt is in force, but could not be stored: it will not outlast a restart of the gateway';
      throw new GatewayError('STORE_UNWRITABLE', message);
    }
    const visible = await Promise.all(
      stopped.map(async ({ id, agents: on }) => ((await coversHosts(this.#hosts, caller, on)) ? [id] : [])),
    );
    const ended = hosts.flatMap((host) => ('ended' in host ? host.ended : []));
    return {
      halts: imposed,
      stopped_campaigns: visible.flat(),
      ended: ended.map((ending) => ({ ...ending, stderr: this.#stderrFor(caller, ending) })),
      unreached: hosts.flatMap((host) =>
        'error' in host ? { ...host, leases: leaseBook.of(host.agent_id).length } : [],
      ),
      ...(!isStored && { unstored: { unaware_gateways: unaware } }),
    };
  }

  #hostsToHalt(caller: Principal, agent: string | undefined): Promise<Pick<HaltOrder, 'agent_ids' | 'scope'>> {
    const { agents, fleet, leaseBook, mirrors } = this.#parts;
    const idsIn = async (hosts: HostFinder<KnownHost>, all: () => Promise<string[]>): Promise<string[]> =>
      agent === undefined ? all() : [(await findInScope(hosts, caller, agent)).id];
    const lastKnown = { find: async (id: string) => this.#lastKnown(id) };
    const knownInScope = async (): Promise<string[]> => {
      const connected = [...fleet.all()].map((host) => host.agent.id);
      const known = [...new Set([...connected, ...leaseBook.hostsWithLeases(), ...caller.agents])];
      const ids = known.filter((id) => coversHost(caller, id, this.#lastKnown(id).tags));
      if (ids.length > 0 || coversFleet(caller)) return ids;
      const cause = "the gateway cannot reach its database, and no host in this caller's scope is connected";
      throw new GatewayError('STORE_UNWRITABLE', `${cause}; nothing was halted`);
    };
    const scope = agent === undefined ? { agents: caller.agents, tags: caller.tags } : { agents: [agent], tags: [] };
    return mirrors.orLastKnown<Pick<HaltOrder, 'agent_ids' | 'scope'>>(
      async () => ({ agent_ids: await idsIn(agents, () => agents.activeIds(caller)) }),
      async () => ({ agent_ids: await idsIn(lastKnown, knownInScope), scope }),
    );
  }

  /** A host that is away is taken to exist, with only the tags that the config gives it. */
  #lastKnown(id: string): KnownHost {
    const { fleet, policy } = this.#parts;
    const tags = [...(fleet.get(id)?.agent.tags ?? []), ...(policy().agentTags.get(id) ?? [])];
    return { id, tags, revoked_at: null };
  }

  /** Anyone who can make calls can halt. So that they cannot undo each other's, another person's halt needs an approver. */
  async clear(caller: Principal, request: ClearHaltRequest): Promise<ClearedHalts> {
    const { agents, halts, journal } = this.#parts;
    const { agent } = request;
    if (agent !== undefined) await findInScope(agents, caller, agent);
    // One that was stored after its clearing would come back.
    await halts.storeAll();
    const relevant = (await this.halts(caller)).filter(
      ({ agent_id }) => agent === undefined || agent_id === agent || !agent_id,
    );
    const cleared = haltToClear(relevant, caller, request);
    for (const { agent_id, kind, by } of cleared)
      await journal.before('halt.cleared', { caller: caller.name, agent_id, kind, halted_by: by });
    if (cleared.length > 0) await halts.lift(cleared);
    return { cleared, remaining: relevant.filter((halt) => !cleared.includes(halt)) };
  }

  async halts(caller: Principal): Promise<HeldHalt[]> {
    const { agents, halts } = this.#parts;
    const visible: HeldHalt[] = [];
    for (const halt of halts.all())
      if (await coversHosts(agents, caller, halt.agent_id ? [halt.agent_id] : [])) visible.push(halt);
    return visible;
  }
}

/** A pipeline's token is an operator's, and no operator can clear another's halt, so none may keep the others from repairing. */
function kindFor(caller: Principal, asked: HaltKind | undefined): HaltKind {
  if (hasRole(caller, 'approver')) return asked ?? 'all';
  if (asked !== 'all') return 'faults';
  const cause = `a halt of all calls needs the role approver, and this caller has the role ${caller.role}`;
  throw new GatewayError('ROLE_FORBIDS', `${cause}; nothing was halted. Leave the kind out to halt faults`);
}

/** The halt must be in the caller's view. */
export function mayClear(caller: Principal, { agent_id, by }: HeldHalt): boolean {
  const needed = isSameName(by, caller.name) ? 'operator' : 'approver';
  return hasRole(caller, needed) && (agent_id !== null || coversFleet(caller));
}

/**
 * The one halt that a request means, of those in the caller's view. A halt of a token's whole scope is one entry for each
 * host. Where the request fits several halts, it means none: a guess could let faults loose.
 */
function haltToClear(visible: readonly HeldHalt[], caller: Principal, request: ClearHaltRequest): HeldHalt[] {
  const { agent, by, kind } = request;
  const isOwn = (halt: HeldHalt): boolean => isSameName(halt.by, caller.name);
  const candidates = visible
    .filter((halt) => mayClear(caller, halt))
    .filter((halt) => (by === undefined || isSameName(halt.by, by)) && (kind === undefined || halt.kind === kind));
  const placed =
    agent === undefined ? widest(candidates, caller, by) : candidates.filter((halt) => halt.agent_id === agent);
  const own = (placed.length > 0 ? placed : candidates).filter(isOwn);
  // Whoever has halted just one host need not name it again. A request with a name in it is taken at its word.
  if (placed.length === 0) return agent === undefined && by === undefined && own.length === 1 ? own : [];
  const meant = own.length > 0 ? own : placed;
  const [first] = meant;
  return first && meant.every((halt) => isSameHalt(halt, first)) ? meant : [];
}

/** A caller who covers the fleet means the fleet, and gets at the halt of a narrower scope only by naming its owner. */
function widest(halts: readonly HeldHalt[], caller: Principal, by: string | undefined): HeldHalt[] {
  const ofFleet = halts.filter(({ agent_id }) => agent_id === null);
  if (ofFleet.length > 0 || (coversFleet(caller) && by === undefined)) return ofFleet;
  return halts.filter(({ isHostNamed }) => !isHostNamed);
}
