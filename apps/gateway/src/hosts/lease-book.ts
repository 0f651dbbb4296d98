import { EventEmitter } from 'node:events';
import { openEntry } from '@myrmex/audit';
import { nodeCrypto } from '@myrmex/audit/node';
import {
  type EndLeases,
  faultSecondsOf,
  type HostLease,
  type HostLeaseEnding,
  type Lease,
  LeaseEnding,
  LeaseEndings,
  Leases,
  messageOf,
} from '@myrmex/protocol';
import type { Logger } from 'pino';
import { GatewayError } from '../base/errors.ts';
import type { Membership } from '../peers/membership.ts';
import type { AgentRecord } from '../store/agents.ts';
import type { Database } from '../store/database.ts';
import type { Journal } from '../store/journal.ts';
import type { Alarms } from './alarms.ts';
import type { Fleet } from './fleet.ts';

interface Parts {
  db: Database;
  fleet: Fleet;
  membership: Pick<Membership, 'isLeading'>;
  alarms: Alarms;
  journal: Journal;
  logger: Logger;
  now: () => Date;
}

/** What each host last said of its leases. The hosts keep the leases themselves, and need nobody to end them. */
export class LeaseBook extends EventEmitter<{ heard: [agentId: string, leases: Lease[]] }> {
  readonly #parts: Parts;
  readonly #hosts = new Map<string, { leases: Lease[]; heardAt: number }>();
  readonly #liveTrials = new Set<string>();
  readonly #orphansBeingEnded = new Set<string>();
  /** The hosts whose last report the database did not take. */
  readonly #unstored = new Set<string>();
  /** While the table is being read, the hosts of which something has been heard since. */
  #heardMeanwhile: Set<string> | undefined;

  constructor(parts: Parts) {
    super();
    this.#parts = parts;
  }

  /**
   * Takes from the table what is known of the hosts that are not connected. Where gateways share it, call this every few
   * seconds: a host may have reported to another gateway while the link to that one was down, and then have left.
   */
  async load(): Promise<void> {
    const { db, fleet } = this.#parts;
    if (this.#heardMeanwhile) return;
    const fresh = new Set<string>();
    this.#heardMeanwhile = fresh;
    try {
      for (const id of [...this.#unstored]) {
        this.#unstored.delete(id);
        if (fleet.own(id) || !fleet.get(id)) await this.#store(id, this.of(id));
      }
      const rows = await db.selectFrom('host_leases').selectAll().execute();
      const isAway = (id: string): boolean => !fleet.get(id) && !fresh.has(id) && !this.#unstored.has(id);
      for (const id of this.hostsWithLeases().filter(isAway)) this.#hosts.delete(id);
      for (const { agent_id, leases_json, time } of rows) {
        if (isAway(agent_id))
          this.#hosts.set(agent_id, { leases: Leases.parse(JSON.parse(leases_json)), heardAt: Date.parse(time) });
        // A gateway that the host has left may have stored its last report late.
        else if (fleet.own(agent_id) && !fresh.has(agent_id) && !this.#hosts.has(agent_id))
          await this.#store(agent_id, []);
      }
    } finally {
      this.#heardMeanwhile = undefined;
    }
  }

  hostsWithLeases(): string[] {
    return [...this.#hosts.keys()].sort();
  }

  of(agentId: string): HostLease[] {
    const { leases = [], heardAt = 0 } = this.#hosts.get(agentId) ?? {};
    const [age, online] = [this.#parts.now().getTime() - heardAt, this.#parts.fleet.get(agentId) !== undefined];
    return leases.map((lease) => {
      const remaining_ms = Math.max(0, lease.remaining_ms - age);
      const since_command_ms =
        lease.since_command_ms === undefined ? undefined : lease.since_command_ms + Math.max(0, age);
      const current = { ...lease, remaining_ms, since_command_ms };
      return { ...current, fault_remaining_ms: faultRemainingMs(current), agent_id: agentId, online };
    });
  }

  /** Drops a lease of a host that will never report again. */
  async forget(agentId: string, lease_id: string, caller: string): Promise<HostLeaseEnding> {
    const ending = { agent_id: agentId, lease_id, reason: 'forgotten', ok: true } as const;
    await this.#parts.journal.before('lease.ended', { ...ending, caller });
    this.heard(
      agentId,
      this.of(agentId).filter((lease) => lease.lease_id !== lease_id),
    );
    return ending;
  }

  heard(agentId: string, leases: Lease[]): void {
    const { alarms, logger } = this.#parts;
    this.emit('heard', agentId, leases);
    if (leases.length === 0 && !this.#hosts.has(agentId)) return;
    this.heardSecondHand(agentId, leases);
    this.#store(agentId, leases).catch((error) =>
      logger.warn(`could not store the leases of ${agentId}: ${messageOf(error)}`),
    );
    for (const { lease_id, error } of leases.filter(({ state }) => state === 'failed')) {
      void alarms.raise(agentId, 'undo_failed', lease_id, `the undo of ${lease_id} failed: ${error}`);
    }
  }

  /** For what another gateway has heard, and has stored. */
  heardSecondHand(agentId: string, leases: Lease[]): void {
    this.#heardMeanwhile?.add(agentId);
    if (leases.length === 0) this.#hosts.delete(agentId);
    else this.#hosts.set(agentId, { leases, heardAt: this.#parts.now().getTime() });
    this.#endOrphans(agentId);
  }

  /** Call it when this gateway takes the work over, since the trials of the last owner are then over. */
  endAllOrphans(): void {
    for (const agentId of this.hostsWithLeases()) this.#endOrphans(agentId);
  }

  /** From here to `trialEnded`, the trial's leases have a holder. No trial outlives the gateway's process. */
  trialStarted(trialId: string): void {
    this.#liveTrials.add(trialId);
  }

  trialEnded(trialId: string, agentIds: readonly string[]): void {
    this.#liveTrials.delete(trialId);
    for (const agentId of agentIds) this.#endOrphans(agentId);
  }

  /** Has a host end leases. This waits for no approval, rate limit or disk. */
  async end(agentId: string, request: EndLeases): Promise<HostLeaseEnding[]> {
    const { fleet, journal } = this.#parts;
    const agent = fleet.get(agentId)?.agent;
    if (!agent)
      throw new GatewayError('AGENT_OFFLINE', `agent "${agentId}" is not connected; it ends its leases by itself`);
    const { ended } = await fleet.ask(agent, { method: 'end_leases', request }, LeaseEndings);
    const endings = ended.map((ending) => ({ ...signedPartOf(ending, agent), agent_id: agentId }));
    await Promise.all(
      endings.map(({ receipt: _receipt, ...ending }) =>
        journal.after('lease.ended', { ...ending, caller: request.caller }),
      ),
    );
    return endings;
  }

  /** Only the gateway that leads knows which trials are running. */
  #endOrphans(agentId: string): void {
    if (this.#parts.membership.isLeading) this.endTrialsOn(agentId);
  }

  /** Aborts the host's leases of every trial that this gateway is not running. */
  endTrialsOn(agentId: string): void {
    const known = this.of(agentId);
    for (const { state, context, online } of known) {
      if (!online || state !== 'open' || !context || this.#liveTrials.has(context.trial)) continue;
      const key = `${agentId} ${context.trial}`;
      if (this.#orphansBeingEnded.has(key)) continue;
      this.#orphansBeingEnded.add(key);
      void this.end(agentId, { target: { trial: context.trial }, reason: 'campaign_ended', caller: 'gateway' })
        .catch((error) => this.#parts.logger.warn(messageOf(error)))
        .finally(() => {
          this.#orphansBeingEnded.delete(key);
          // A step that was still on its way may have opened another lease meanwhile.
          const isNew = ({ lease_id }: Lease): boolean => known.every((each) => each.lease_id !== lease_id);
          if (this.of(agentId).some(isNew)) this.#endOrphans(agentId);
        });
    }
  }

  async #store(agent_id: string, leases: readonly Lease[]): Promise<void> {
    const { db, now } = this.#parts;
    const known = { leases_json: JSON.stringify(leases), time: now().toISOString() };
    const upsert = db.insertInto('host_leases').values({ agent_id, ...known });
    try {
      await (leases.length === 0
        ? db.deleteFrom('host_leases').where('agent_id', '=', agent_id).execute()
        : upsert.onConflict((conflict) => conflict.column('agent_id').doUpdateSet(known)).execute());
    } catch (error) {
      this.#unstored.add(agent_id);
      throw error;
    }
  }
}

/** A shipped fault's command returns as the fault takes effect, which is when its own timer starts. */
function faultRemainingMs({ argv, since_command_ms, remaining_ms }: Lease): number | undefined {
  const seconds = argv && faultSecondsOf(argv);
  if (seconds === undefined || since_command_ms === undefined) return undefined;
  const leftMs = Math.max(0, seconds * 1000 - since_command_ms);
  // Where the lease is the shorter, its undo is what ends the fault.
  return leftMs <= remaining_ms ? leftMs : undefined;
}

/** What the receipt says, if the host's key signed it. Otherwise the host's bare word, without a receipt. */
function signedPartOf({ receipt, ...word }: LeaseEnding, agent: AgentRecord): LeaseEnding {
  const entry = receipt === undefined ? undefined : openEntry(receipt, agent.keys, nodeCrypto);
  const isEnding = entry?.log === `agent/${agent.id}` && entry.event === (entry.ok ? 'lease.closed' : 'lease.failed');
  const signed = isEnding ? LeaseEnding.safeParse(entry).data : undefined;
  return signed?.lease_id === word.lease_id ? { ...signed, receipt } : word;
}
