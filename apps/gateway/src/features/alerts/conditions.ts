import { type AlertKind, GATEWAY } from '@myrmex/protocol';
import { TAMPERING_MS } from '../../hosts/alarms.ts';
import type { LeaseBook } from '../../hosts/lease-book.ts';
import type { Membership } from '../../peers/membership.ts';
import type { Database } from '../../store/database.ts';
import { callsOf, type GrantStore } from '../../store/grants.ts';
import type { AlertSpec, Alerts } from './alerts.ts';
import { agentsOfAlert } from './outbox.ts';
import type { AlertSettings } from './settings.ts';
import type { TrialWatch } from './trial-watch.ts';

interface Parts {
  db: Database;
  alerts: Alerts;
  fleet: { get(agentId: string): unknown };
  leaseBook: Pick<LeaseBook, 'of' | 'hostsWithLeases'>;
  grantStore: GrantStore;
  trialWatch: TrialWatch;
  membership: Pick<Membership, 'all'>;
  policy: () => { alerts: AlertSettings };
  now: () => Date;
}

/** Works alerts out from stored state, so that a crash loses none and each resolves by itself. */
export class Conditions {
  readonly #parts: Parts;
  readonly #monotonicMs: () => number;
  /** Counted by this process alone: the time for which the gateway was down is not held against a host. */
  #missingSince = new Map<string, number>();
  #lostGatewaysBefore: string[] = [];

  constructor(parts: Parts, monotonicMs: () => number) {
    this.#parts = parts;
    this.#monotonicMs = monotonicMs;
  }

  async sweep(): Promise<void> {
    const { db, trialWatch, policy } = this.#parts;
    trialWatch.sweep();
    const active = db.selectFrom('agents').select('id').where('revoked_at', 'is', null);
    const hosts = new Set((await active.where('last_seen', 'is not', null).execute()).map(({ id }) => id));
    await this.#failedUndos(hosts);
    await this.#tampering();
    await this.#pendingApprovals();
    await this.#lostHosts(hosts);
    // On SQLite too, where a restored backup may have brought such an alert.
    await this.#lostGateways();
    const { pollMs, growth } = policy().alerts;
    await this.#keepOnly('threshold', pollMs > 0 ? hosts : new Set());
    await this.#keepOnly('growth', pollMs > 0 && growth.window_seconds > 0 ? hosts : new Set());
  }

  #lostHosts(hosts: ReadonlySet<string>): Promise<void> {
    const { alerts, fleet, trialWatch, policy } = this.#parts;
    const [at, { lostAfterMs }] = [this.#monotonicMs(), policy().alerts];
    const missing = lostAfterMs === 0 ? [] : [...hosts].filter((id) => !fleet.get(id));
    this.#missingSince = new Map(missing.map((id) => [id, this.#missingSince.get(id) ?? at]));
    return alerts.reconcile('agent_lost', new Map(missing.map((id) => [`agent_lost:${id}`, id])), (id, key) => {
      if (at - (this.#missingSince.get(id) ?? at) < lostAfterMs) return undefined;
      const summary = `${id} has been out of reach for ${lostAfterMs / 1000} s or more`;
      const during_trial = trialWatch.explainsLoss(id);
      return { key, kind: 'agent_lost', agent_ids: [id], dimension: 'connection', summary, during_trial };
    });
  }

  /** A gateway that starts after a crash is `lost` for a moment, so it must have been so at the sweep before too. */
  #lostGateways(): Promise<void> {
    const { alerts, membership } = this.#parts;
    const before = this.#lostGatewaysBefore;
    const lost = membership.all.filter(({ state }) => state === 'lost').map(({ id }) => id);
    this.#lostGatewaysBefore = lost;
    return alerts.reconcile('gateway_lost', new Map(lost.map((id) => [`gateway_lost:${id}`, id])), (id, key) => {
      if (!before.includes(id)) return undefined;
      const summary = `gateway ${id} fell silent, and the others gave it up; start it again, or run "myrmex gateway remove ${id}"`;
      return { key, kind: 'gateway_lost', agent_ids: [], dimension: 'gateway', summary };
    });
  }

  async #pendingApprovals(): Promise<void> {
    const { db, alerts, grantStore } = this.#parts;
    const pending = await db.selectFrom('grants').select('id').where('state', '=', 'pending').execute();
    const present = new Map(pending.map(({ id }) => [`approval_pending:${id}`, id]));
    await alerts.reconcile('approval_pending', present, async (id, key): Promise<AlertSpec | undefined> => {
      const grant = await grantStore.find('id', id);
      if (grant?.state !== 'pending') return undefined;
      const agent_ids = [...new Set(callsOf(grant).map(({ agent_id }) => agent_id))].filter(Boolean);
      const summary =
        `${grant.requester} waits for approval ${id} (${grant.kind}) until ${grant.expires_at}; ` +
        `see "myrmex approval list". Hosts: ${agent_ids.join(', ') || 'none'}`;
      return { key, kind: 'approval_pending', agent_ids, dimension: 'approval', summary };
    });
  }

  /** It fires until the lease is gone, so that a retry of the undo is not taken for its success. */
  #failedUndos(hosts: ReadonlySet<string>): Promise<void> {
    const { alerts, leaseBook } = this.#parts;
    const leases = leaseBook.hostsWithLeases().flatMap((id) => (hosts.has(id) ? leaseBook.of(id) : []));
    const present = new Map(leases.map((lease) => [`undo_failed:${lease.agent_id}:${lease.lease_id}`, lease]));
    return alerts.reconcile('undo_failed', present, ({ state, agent_id, lease_id }, key) => {
      if (state !== 'failed') return undefined;
      const summary = `the undo of ${lease_id} failed on ${agent_id}, so a fault may still be in force; see "myrmex lease list"`;
      return { key, kind: 'undo_failed', agent_ids: [agent_id], dimension: 'undo', summary };
    });
  }

  async #tampering(): Promise<void> {
    const { db, alerts, now } = this.#parts;
    const recent = await db
      .selectFrom('alarms')
      .select(['agent_id', 'kind'])
      .distinct()
      .where('kind', '!=', 'undo_failed')
      .where('time', '>', new Date(now().getTime() - TAMPERING_MS).toISOString())
      .execute();
    const present = new Map(recent.map((alarm) => [`audit_tampering:${alarm.agent_id}:${alarm.kind}`, alarm]));
    await alerts.reconcile('audit_tampering', present, ({ agent_id, kind }, key) => {
      const summary = `an alarm of the kind ${kind} was raised about ${agent_id} within the last 24 hours; see "myrmex status"`;
      const agent_ids = agent_id === GATEWAY ? [] : [agent_id];
      return { key, kind: 'audit_tampering', agent_ids, dimension: kind, summary };
    });
  }

  /** Samples resolve these alerts, and a host that is no longer polled gives none. */
  async #keepOnly(kind: AlertKind, hosts: ReadonlySet<string>): Promise<void> {
    const { alerts } = this.#parts;
    for (const alert of await alerts.firing(kind)) {
      const agent_ids = agentsOfAlert(alert);
      if (agent_ids.every((id) => hosts.has(id))) continue;
      const summary = `no longer watched: ${alert.summary}`;
      await alerts.set({ key: alert.key, kind, agent_ids, dimension: alert.dimension, summary }, false);
    }
  }
}
