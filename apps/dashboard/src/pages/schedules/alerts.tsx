import { type Alert, type AlertDelivery, AlertKind, AlertStatus } from '@myrmex/protocol';
import type { JSX } from 'preact';
import { useData } from '../../api/hooks.ts';
import { Badge, type Column, Empty, Filters, Loaded, Pager, StateBadge, Table, Time, Visible } from '../../ui/index.ts';
import { pageUrl, useQuery } from '../../ui/router.ts';
import { HostLinks } from '../fleet/host-labels.tsx';
import { campaignUrl } from '../runs/addresses.ts';
import { words } from '../runs/parts.tsx';
import { OutsideLink, taskUrl } from './parts.tsx';

const KINDS: Record<string, string> = {
  soak: 'Scheduled task',
  threshold: 'Over a threshold',
  growth: 'Steady growth',
  agent_lost: 'Host lost',
  approval_pending: 'Approval wanted',
  undo_failed: 'Undo failed',
  audit_tampering: 'Tampering',
  storage_unwritable: 'Cannot write',
  gateway_lost: 'Gateway lost',
} satisfies Record<AlertKind, string>;

const kindOf = (kind: string): string => KINDS[kind] ?? words(kind);

/** A summary is written for a pager, and sends its reader to a command. Here a link takes that place. */
const COMMAND_HINT = /; see "myrmex [^"]*"/;

const ANY = { value: '', label: 'Any' };
const FILTERS = [
  { param: 'status', label: 'Status', options: [ANY, ...AlertStatus.options] },
  {
    param: 'kind',
    label: 'Kind',
    options: [ANY, ...AlertKind.options.map((value) => ({ value, label: kindOf(value) }))],
  },
];

const COLUMNS: Column<Alert>[] = [
  // An alert also ends when its task is removed or a day has passed, so an end is not green.
  {
    title: 'Status',
    kind: 'tight',
    cell: ({ status }) => <Badge tone={status === 'firing' ? 'bad' : 'neutral'}>{status}</Badge>,
  },
  { title: 'Kind', kind: 'tight', cell: ({ kind }) => kindOf(kind) },
  { title: 'What', kind: 'wide', cell: (alert) => <What alert={alert} /> },
  { title: 'Hosts', cell: ({ agent_ids }) => <HostLinks ids={agent_ids} /> },
  { title: 'Paged', cell: (alert) => <Deliveries alert={alert} /> },
  { title: 'Began', kind: 'number', cell: ({ started_at }) => <Time value={started_at} /> },
  { title: 'Ended', kind: 'number', cell: ({ resolved_at }) => resolved_at && <Time value={resolved_at} /> },
];

export function Alerts(): JSX.Element {
  const [query] = useQuery();
  const asked = {
    status: AlertStatus.safeParse(query.status).data,
    kind: AlertKind.safeParse(query.kind).data,
    before: Number(query.before) || undefined,
  };
  const page = useData((client) => client.listAlerts({ ...asked, limit: 50 }), Object.values(asked), { pollMs: 5000 });
  const empty = (
    <Empty title={Object.values(asked).some(Boolean) ? 'No alert matches' : 'No alerts'}>
      One fires when a task goes bad, a figure passes its threshold, a host is lost or an undo fails.
    </Empty>
  );
  return (
    <>
      <Filters filters={FILTERS} cursor="before" />
      <Loaded from={page}>
        {({ alerts, next }) => (
          <>
            <Table label="Alerts" columns={COLUMNS} rows={alerts} rowKey={({ id }) => id} empty={empty} />
            <Pager param="before" next={next} />
          </>
        )}
      </Loaded>
    </>
  );
}

/** The page where one can look into an alert. The second part of its key is the id of what it is about. */
function placeOf({
  kind,
  key,
  dimension,
  summary,
  agent_ids: [host],
}: Alert): [label: string, href: string] | undefined {
  const [, id = '', page] = key.split(':');
  if (kind === 'soak' && page !== 'removed') return ['Open the task', taskUrl(id)];
  if (kind === 'soak') {
    const campaign = /campaign status (\w+)/.exec(summary)?.[1];
    return campaign ? ['Open its last run', campaignUrl(campaign)] : undefined;
  }
  if (kind === 'approval_pending') return ['Open the request', pageUrl(['approvals'], { id })];
  if (kind === 'audit_tampering') {
    // The host of an alarm about the gateway's log is only its witness.
    const agent = dimension === 'gateway_log_tampered' ? undefined : host;
    return ['Open the log', pageUrl(['audit'], { tab: 'entries', agent })];
  }
  return host ? [kind === 'undo_failed' ? 'Open its faults' : 'Open the host', pageUrl(['fleet', host])] : undefined;
}

function What({ alert }: { alert: Alert }): JSX.Element {
  const place = placeOf(alert);
  return (
    <>
      <Visible as="p">{alert.summary.replace(COMMAND_HINT, '')}</Visible>
      <p class="row">
        {place && <a href={place[1]}>{place[0]}</a>}
        {alert.runbook && <OutsideLink url={alert.runbook} />}
        {alert.link && <OutsideLink url={alert.link} />}
      </p>
    </>
  );
}

function Deliveries({ alert: { deliveries, during_trial } }: { alert: Alert }): JSX.Element {
  if (deliveries.length === 0) return <span class="muted">{during_trial ? 'nobody: our own trial' : 'nobody'}</span>;
  return <>{deliveries.map(deliveryLine)}</>;
}

function deliveryLine({ target, status, state, error }: AlertDelivery): JSX.Element {
  return (
    <p key={`${target} ${status}`}>
      <StateBadge state={state} /> {target}, {status} {state !== 'sent' && error && <small>{error}</small>}
    </p>
  );
}
