import {
  type Alert,
  type AlertDelivery,
  AlertKind,
  type AlertOverview,
  type AlertPage,
  type AlertQuery,
  coversFleet,
  type Principal,
} from '@myrmex/protocol';
import type { SelectQueryBuilder } from 'kysely';
import { hasRole, mayUseTool } from '../../access/rights.ts';
import type { AgentStore } from '../../store/agents.ts';
import type { Database } from '../../store/database.ts';
import type { PageRow, Schema } from '../../store/schema.ts';
import { agentsOfAlert, labelsOfAlert, PENDING } from './outbox.ts';

interface Parts {
  db: Database;
  agents: AgentStore;
}

export type AlertListParts = Parts & { spareDb: Database };

/** Cursors above this point into the spare database, whose alerts come first. */
const SPARE_CURSORS = 2 ** 40;

export async function listAlerts(parts: AlertListParts, caller: Principal, asked: AlertQuery): Promise<AlertPage> {
  const { before = Number.MAX_SAFE_INTEGER, limit } = asked;
  if (before <= SPARE_CURSORS) return listStored(parts, caller, asked);
  const spare = await listStored({ ...parts, db: parts.spareDb }, caller, { ...asked, before: before - SPARE_CURSORS });
  if (spare.alerts.length === limit) return { alerts: spare.alerts, next: SPARE_CURSORS + (spare.next ?? 0) };
  const rest = await listStored(parts, caller, { ...asked, limit: limit - spare.alerts.length });
  return { alerts: [...spare.alerts, ...rest.alerts], next: rest.next };
}

async function listStored(parts: Parts, caller: Principal, asked: AlertQuery): Promise<AlertPage> {
  const { db } = parts;
  const { status, kind, agent, before, limit } = asked;
  let query = visibleTo(parts, caller);
  if (status !== 'all') query = query.where('resolved_at', status === 'firing' ? 'is' : 'is not', null);
  if (kind) query = query.where('kind', '=', kind);
  if (before) query = query.where('n', '<', before);
  if (agent)
    query = query.where('id', 'in', db.selectFrom('alert_agents').select('alert_id').where('agent_id', '=', agent));
  const found = await query
    .selectAll()
    .orderBy('n', 'desc')
    .limit(limit + 1)
    .execute();
  const rows = found.slice(0, limit);
  if (rows.length === 0) return { alerts: [], next: null };

  const ids = rows.map(({ id }) => id);
  const stored = db.selectFrom('alert_pages').selectAll().where('alert_id', 'in', ids);
  const pages = await stored.orderBy('place').orderBy('target').execute();
  const alerts = rows.map((row): Alert => {
    const { n: _n, agents_json: _agents, labels_json: _labels, gateway_id: _gateway, ...shown } = row;
    return {
      ...shown,
      status: row.resolved_at ? 'resolved' : 'firing',
      agent_ids: agentsOfAlert(row),
      labels: labelsOfAlert(row),
      during_trial: row.during_trial === 1,
      deliveries: pages.filter(({ alert_id }) => alert_id === row.id).map(deliveryOf),
    };
  });
  return { alerts, next: found.length > limit ? (rows.at(-1)?.n ?? null) : null };
}

export async function alertOverview(parts: AlertListParts, caller: Principal): Promise<AlertOverview> {
  let [firing, undelivered] = [0, 0];
  for (const db of [parts.db, parts.spareDb]) {
    const counted = visibleTo({ ...parts, db }, caller).select((eb) => eb.fn.countAll().as('count'));
    const pages = counted.innerJoin('alert_pages', 'alert_pages.alert_id', 'alerts.id');
    firing += Number((await counted.where('resolved_at', 'is', null).executeTakeFirstOrThrow()).count);
    undelivered += Number((await pages.where('state', '=', PENDING).executeTakeFirstOrThrow()).count);
  }
  const { alerts } = await listAlerts(parts, caller, { status: 'firing', limit: 20 });
  return { firing, undelivered, newest: alerts };
}

/** An alert with no host concerns the whole fleet. */
function visibleTo({ db, agents }: Parts, caller: Principal): SelectQueryBuilder<Schema, 'alerts', object> {
  const kinds = AlertKind.options.filter((kind) => maySeeKind(caller, kind));
  const query = db.selectFrom('alerts').where('kind', 'in', kinds);
  if (coversFleet(caller)) return query;
  return query.where(({ and, not, exists, selectFrom }) => {
    const hosts = selectFrom('alert_agents').select('agent_id').whereRef('alert_agents.alert_id', '=', 'alerts.id');
    return and([exists(hosts), not(exists(hosts.where(not(agents.inScope('agent_id', caller)))))]);
  });
}

/** An alert tells no token what it could not have asked for itself. */
function maySeeKind(caller: Principal, kind: AlertKind): boolean {
  if (kind === 'approval_pending') return hasRole(caller, 'approve-only') && caller.tools.length === 0;
  if (kind === 'threshold' || kind === 'growth') return mayUseTool(caller, 'get_metrics');
  return kind !== 'soak' || mayUseTool(caller, 'run_command');
}

function deliveryOf({ target, status, state, attempts, next_at, sent_at, error }: PageRow): AlertDelivery {
  return { target, status, state, attempts, next_attempt_at: state === 'pending' ? next_at : null, sent_at, error };
}
