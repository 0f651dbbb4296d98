import { AlertKind, AlertTarget, type MetricSample, type Schedule, VERSION } from '@myrmex/protocol';
import { Gauge, Registry } from 'prom-client';
import type { Counters } from '../../base/counters.ts';
import type { Setup } from '../../base/settings.ts';
import type { Fleet } from '../../hosts/fleet.ts';
import type { Membership } from '../../peers/membership.ts';
import type { Ownership } from '../../peers/ownership.ts';
import type { AgentStore } from '../../store/agents.ts';
import type { Database } from '../../store/database.ts';
import { LIVE_STATES } from '../../store/gateways.ts';
import type { Upstreams } from '../../upstreams/upstreams.ts';
import type { Alerts } from '../alerts/alerts.ts';
import { Outbox } from '../alerts/outbox.ts';
import type { AlertSettings } from '../alerts/settings.ts';
import { THRESHOLDS, thresholdKey } from './findings.ts';
import type { History } from './history.ts';
import { type AddGauge, addSchedules, type Series } from './schedule-gauges.ts';

const GATEWAY_STATES = [...LIVE_STATES, 'stopped', 'lost'];

export interface PrometheusParts {
  setup: Setup;
  db: Database;
  spareDb: Database;
  agents: AgentStore;
  fleet: Fleet;
  upstreams: Upstreams;
  membership: Membership;
  ownership: Ownership;
  alerts: Alerts;
  history: History;
  counters: Counters;
  policy: () => { alerts: AlertSettings };
}

/**
 * The gauges are made anew for each scrape, so that a revoked host leaves no series behind. Only the gateway that leads
 * gives those of the whole fleet, so that a sum over all gateways counts nothing twice.
 */
export async function prometheusPage(parts: PrometheusParts, schedules: () => Promise<Schedule[]>): Promise<string> {
  const { setup, agents, fleet, history, ownership, membership, db, spareDb, counters } = parts;
  const registry = new Registry();
  const add: AddGauge = (name, help, series) => {
    const gauge = new Gauge({ name, help, labelNames: Object.keys(series[0]?.[0] ?? {}), registers: [registry] });
    if (series.every(([, value]) => value === null)) registry.removeSingleMetric(name);
    for (const [labels, value] of series) if (value !== null) gauge.set(labels, value);
  };
  const leads = ownership.isOwner && membership.isLeading;
  const ids = leads ? await agents.activeIds({ agents: [], tags: [] }) : [];
  add('myrmex_gateway_info', 'The release and id of this gateway.', [[{ version: VERSION, gateway_id: setup.id }, 1]]);
  add('myrmex_gateway_leads', '1 if this gateway owns the work, else 0.', [[{}, Number(leads)]]);
  add('myrmex_agents_connected', 'Agents that are connected to this gateway.', [[{}, fleet.allOwn().length]]);
  add(
    'myrmex_agent_online',
    '1 if the agent is connected, else 0.',
    ids.map((agent_id) => [{ agent_id }, fleet.get(agent_id) ? 1 : 0]),
  );
  add(
    'myrmex_upstream_up',
    '1 if this gateway is connected to the upstream server, else 0.',
    parts.upstreams.all().map(({ name, state }) => [{ server: name }, Number(state.status === 'connected')]),
  );
  const online = ids.filter((id) => fleet.get(id));
  addSamples(
    add,
    online.flatMap((agent_id) => history.current(agent_id).map((sample) => ({ ...sample, agent_id }))),
  );
  await addAlerts(add, parts, leads ? [db, spareDb] : [spareDb], ids);
  if (leads) addSchedules(add, await schedules());
  if (leads && membership.isShared) {
    const count = (state: string): number => membership.all.filter((row) => row.state === state).length;
    const series = GATEWAY_STATES.map((state): Series => [{ state }, count(state)]);
    add('myrmex_gateways', 'The gateways that share the database, by state.', series);
  }
  return Registry.merge([registry, counters.registry]).metrics();
}

function addSamples(add: AddGauge, samples: readonly (MetricSample & { agent_id: string })[]): void {
  for (const { figure, dimension } of THRESHOLDS) {
    const series = samples.map((sample): Series => [{ agent_id: sample.agent_id }, sample[figure]]);
    add(`myrmex_agent_${figure}`, `The host's ${dimension} usage at the last poll.`, series);
  }
  for (const figure of ['memory_bytes', 'open_files'] as const) {
    const series = samples.flatMap(({ agent_id, processes }) =>
      processes.map((each): Series => [{ agent_id, process: each.name }, each[figure]]),
    );
    add(`myrmex_process_${figure}`, `A watched process's ${figure} at the last poll.`, series);
  }
}

async function addAlerts(
  add: AddGauge,
  { alerts, policy }: PrometheusParts,
  stores: readonly Database[],
  ids: readonly string[],
): Promise<void> {
  const asked = AlertKind.options.flatMap((kind) => stores.map((db) => alerts.firing(kind, db)));
  const firing = (await Promise.all(asked)).flat();
  const keys = new Set(firing.map(({ key }) => key));
  const watched = THRESHOLDS.filter(({ setting }) => policy().alerts.thresholds[setting] > 0);
  add(
    'myrmex_agent_alert_breached',
    '1 while the host is over the threshold, else 0.',
    ids.flatMap((agent_id) =>
      watched.map(
        ({ dimension }): Series => [{ agent_id, dimension }, Number(keys.has(thresholdKey(agent_id, dimension)))],
      ),
    ),
  );
  const paged = firing.filter(({ during_trial }) => during_trial === 0);
  add(
    'myrmex_alerts_firing',
    'Alerts that are firing, apart from those put down to a trial.',
    AlertKind.options.map((kind) => [{ kind }, paged.filter((alert) => alert.kind === kind).length]),
  );
  const pending = AlertTarget.options.map(async (target): Promise<Series> => {
    const counts = await Promise.all(stores.map((db) => new Outbox(db).countPending(target)));
    return [{ target }, counts.reduce((sum, count) => sum + count)];
  });
  add('myrmex_alert_pages_pending', 'Pages that a receiver has yet to take.', await Promise.all(pending));
}
