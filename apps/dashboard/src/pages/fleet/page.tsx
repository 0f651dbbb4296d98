import { AgentSummary, type Alarm, GATEWAY, type Status, type UpstreamSummary } from '@myrmex/protocol';
import type { JSX } from 'preact';
import { useData } from '../../api/hooks.ts';
import { useSession } from '../../api/session.ts';
import {
  Card,
  type Column,
  Empty,
  Filters,
  Loaded,
  Page,
  Pager,
  Stat,
  StateBadge,
  Table,
  Time,
  Visible,
} from '../../ui/index.ts';
import { pageUrl, useQuery } from '../../ui/router.ts';
import { FirstSteps } from '../campaigns/first-steps.tsx';
import { Captioned } from '../runs/parts.tsx';
import { ActiveFaults } from './active-faults.tsx';
import { HaltBadge } from './halts-in-force.tsx';
import { HostLinks, Tags } from './host-labels.tsx';

const PAGE_HOSTS = 50;
const HostState = AgentSummary.shape.state;

const FILTERS = [
  { param: 'q', label: 'Search', placeholder: 'Id, host name or tag' },
  { param: 'state', label: 'State', options: [{ value: '', label: 'Any' }, ...HostState.options] },
];

const HOST_COLUMNS: Column<AgentSummary>[] = [
  { title: 'Host', cell: ({ id }) => <HostLinks ids={[id]} /> },
  {
    title: 'State',
    kind: 'tight',
    cell: ({ id, state }) => (
      <>
        <StateBadge state={state} /> {state !== 'revoked' && <HaltBadge agent={id} />}
      </>
    ),
  },
  { title: 'Tags', cell: ({ tags }) => <Tags tags={tags} /> },
  { title: 'Host name', cell: ({ hostname }) => hostname && <Visible>{hostname}</Visible> },
  { title: 'System', cell: ({ os }) => os && <Visible>{os}</Visible> },
  { title: 'Version', cell: ({ version }) => version },
  {
    title: 'Last seen',
    kind: 'number',
    cell: ({ state, last_seen }) => (state === 'online' ? 'now' : last_seen ? <Time value={last_seen} /> : 'never'),
  },
];

const ALARM_COLUMNS: Column<Alarm>[] = [
  { title: 'When', kind: 'tight', cell: ({ time }) => <Time value={time} /> },
  {
    title: 'Host',
    // No host may have this name. It marks an alarm about the gateway's own log.
    cell: ({ agent_id }) =>
      agent_id === GATEWAY ? <a href={pageUrl(['audit'])}>gateway</a> : <HostLinks ids={[agent_id]} />,
  },
  {
    title: 'What',
    cell: ({ message, stderr = '' }) => (
      <>
        <Visible>{message}</Visible>
        <Captioned label="stderr">{stderr}</Captioned>
      </>
    ),
  },
];

const UPSTREAM_COLUMNS: Column<UpstreamSummary>[] = [
  { title: 'Server', cell: ({ name }) => name },
  {
    title: 'State',
    cell: ({ status, reason }) => (
      <>
        <StateBadge state={status === 'connected' ? 'online' : status} /> {reason && <small>{reason}</small>}
      </>
    ),
  },
  { title: 'Transport', cell: ({ transport, url }) => `${transport} ${url}` },
  { title: 'Tools', kind: 'number', cell: ({ tools }) => tools },
  { title: 'Held', kind: 'number', cell: ({ held }) => held },
];

export function FleetPage(): JSX.Element {
  const { status } = useSession();
  return (
    <Page title="Fleet" summary="The hosts in your scope, and what is being done to them.">
      <Figures status={status} />
      {status && status.alarms.length > 0 && (
        <Card title="Alarms" flush>
          <Table label="Alarms" columns={ALARM_COLUMNS} rows={status.alarms} />
        </Card>
      )}
      <ActiveFaults />
      <FirstSteps />
      <Hosts />
      {status?.upstreams && status.upstreams.length > 0 && (
        <Card title="Upstream servers" flush>
          <Table label="Upstream servers" columns={UPSTREAM_COLUMNS} rows={status.upstreams} />
        </Card>
      )}
    </Page>
  );
}

function Figures({ status }: { status: Status | undefined }): JSX.Element {
  const leases = status?.leases;
  const figures = [
    ['Online', status?.agents.online, undefined],
    ['Offline', status?.agents.offline, 'warn'],
    ['Faults and guards', leases && leases.open - (leases.over ?? 0) + leases.failed, leases?.failed ? 'bad' : 'warn'],
    ['Firing alerts', status?.alerts?.firing, 'bad'],
  ] as const;
  return (
    <div class="stats">
      {figures.map(([label, n, tone]) => (
        <Stat key={label} label={label} tone={n ? tone : undefined}>
          {n?.toLocaleString('en') ?? '–'}
        </Stat>
      ))}
    </div>
  );
}

function Hosts(): JSX.Element {
  const [query] = useQuery();
  const asked = { q: query.q?.trim(), state: HostState.safeParse(query.state).data, after: query.after };
  const hosts = useData((client) => client.agentPage({ ...asked, limit: PAGE_HOSTS }), Object.values(asked), {
    pollMs: 5000,
  });
  const empty = Object.values(asked).some(Boolean) ? (
    <Empty title="No host matches">Try other words, or any state.</Empty>
  ) : (
    <Empty title="No hosts yet">
      Get a join token with <code>myrmex agent enroll NAME</code>, and pipe it to <code>myrmex-agent join -</code> on
      the host.
    </Empty>
  );
  return (
    <Card title="Hosts" flush>
      <Filters filters={FILTERS} cursor="after" />
      <Loaded from={hosts}>
        {({ agents, next }) => (
          <>
            <Table label="Hosts" columns={HOST_COLUMNS} rows={agents} rowKey={({ id }) => id} empty={empty} />
            <Pager param="after" next={next} />
          </>
        )}
      </Loaded>
    </Card>
  );
}
