import { type AuditRow, type LineReference, type ShownRow, shownRow } from '@myrmex/protocol';
import type { JSX } from 'preact';
import { useContext, useState } from 'preact/hooks';
import { useHasRole, useSession } from '../../api/session.ts';
import {
  Badge,
  Button,
  CodeBlock,
  type Column,
  Dialog,
  duration,
  Facts,
  StateBadge,
  Table,
  toneOf,
} from '../../ui/index.ts';
import { pageUrl } from '../../ui/router.ts';
import { Destination } from '../fleet/host-labels.tsx';
import { campaignUrl, trialUrl } from '../runs/addresses.ts';
import { entryUrl, ownerOf, whyUnreadable } from './addresses.ts';
import { Gateways } from './view.ts';

/** The cells are those that the CLI prints and that a search's text is looked for in. */
type Row = AuditRow & { shown: ShownRow };

const COLUMNS: Column<Row>[] = [
  { title: 'Time (UTC)', kind: 'tight', cell: ({ time, shown }) => <time dateTime={time}>{shown.time}</time> },
  { title: 'Caller', cell: ({ shown }) => <span class="caller">{shown.caller}</span> },
  { title: 'Host', cell: (row) => <Destination call={row} /> },
  {
    title: 'Command',
    kind: 'wide',
    cell: (row) => (
      <>
        <code class="clamped">{row.shown.command}</code>
        {row.campaign_id && (
          <small>
            <Campaign row={row} />
          </small>
        )}
      </>
    ),
  },
  { title: 'Tier', kind: 'tight', cell: ({ tier }) => tier && <StateBadge state={tier} /> },
  { title: 'Outcome', cell: (row) => <Outcome row={row} /> },
  { title: 'Approver', kind: 'tight', cell: (row) => <Approver row={row} /> },
];

const LINE_COLUMNS: Column<LineReference>[] = [
  { title: 'Log of', cell: ({ log }) => <Owner log={log} /> },
  { title: 'Entry', cell: (line) => <EntryLink line={line} /> },
  { title: 'Event', cell: ({ event }) => <code>{event}</code> },
];

export function CallTable({ rows, empty }: { rows: AuditRow[]; empty: JSX.Element }): JSX.Element {
  const [opened, open] = useState<Row>();
  const opener: Column<Row> = {
    title: 'Actions',
    kind: 'actions',
    cell: (row) => <Button onClick={() => open(row)}>Details</Button>,
  };
  return (
    <>
      <Table
        label="Calls"
        columns={[...COLUMNS, opener]}
        rows={rows.map((row) => ({ ...row, shown: shownRow(row) }))}
        rowKey={({ call_id, agent_id }) => `${call_id} ${agent_id}`}
        empty={empty}
      />
      {opened && <CallDialog row={opened} onClose={() => open(undefined)} />}
    </>
  );
}

function Campaign({ row: { campaign_id, shown } }: { row: Row }): JSX.Element | null {
  return campaign_id === null ? null : <a href={campaignUrl(campaign_id)}>{shown.campaign}</a>;
}

/** One who only audits cannot open a request, and finds its approval among the call's signed entries. */
function Approver({ row: { approval_id, caller, shown } }: { row: Row }): JSX.Element | null {
  const isOwn = useSession().caller.name === caller;
  const [seesAll, seesOwn] = [useHasRole('approve-only'), useHasRole('read-only')];
  const maySee = seesAll || (seesOwn && isOwn);
  if (!approval_id || !maySee) return shown.approver ? <span>{shown.approver}</span> : null;
  return <a href={pageUrl(['approvals'], { id: approval_id })}>{shown.approver || 'see the request'}</a>;
}

/** An outcome is green only where both logs vouch for it. */
function Outcome({ row: { status, agreement, shown } }: { row: Row }): JSX.Element {
  const isUnconfirmed = shown.note !== '' && toneOf(status) === 'good';
  return (
    <div class="outcome">
      <Badge tone={agreement === 'disagree' ? 'bad' : isUnconfirmed ? 'warn' : toneOf(status)}>{shown.outcome}</Badge>
      {shown.reason && <small class="clamped">{shown.reason}</small>}
      {shown.note && (
        <p>
          <strong>{shown.note}</strong>
        </p>
      )}
    </div>
  );
}

const hostOf = (log: string): string | undefined => /^agent\/(.*)/.exec(log)?.[1];

function useGatewayOf(log: string): string | undefined {
  return useContext(Gateways).find((id) => log === `gateway/${id}`);
}

function Owner({ log }: { log: string }): JSX.Element {
  return <>{ownerOf(hostOf(log), useGatewayOf(log))}</>;
}

function EntryLink({ line: { log, seq } }: { line: LineReference }): JSX.Element {
  const [agent, gateway] = [hostOf(log), useGatewayOf(log)];
  if (whyUnreadable(useSession().caller, agent)) return <span>{seq}</span>;
  return (
    <a href={entryUrl(agent, seq, gateway)} aria-label={`Entry ${seq} of ${ownerOf(agent, gateway)}`}>
      {seq}
    </a>
  );
}

function CallDialog({ row, onClose }: { row: Row; onClose(): void }): JSX.Element {
  const { shown, call_id, token_id, run_id, trial_id, duration_ms } = row;
  return (
    <Dialog title={`Call of ${shown.time} UTC`} onClose={onClose}>
      <CodeBlock label="Command">{shown.command}</CodeBlock>
      <Facts
        facts={{
          Caller: shown.caller,
          Token: token_id && <code>{token_id}</code>,
          Via: shown.via,
          Host: row.agent_id && <Destination call={row} />,
          Tier: shown.tier,
          Outcome: [shown.outcome, shown.note].filter(Boolean).join('; '),
          Reason: shown.reason,
          Took: duration_ms !== null && duration(duration_ms),
          Approver: (row.approver || row.approval_id) && <Approver row={row} />,
          Campaign: row.campaign_id && <Campaign row={row} />,
          Trial: run_id && trial_id && <a href={trialUrl(run_id, trial_id)}>{trial_id}</a>,
          Id: <code>{call_id}</code>,
        }}
      />
      <h3>The signed entries that it rests on</h3>
      <Table label="Signed entries" columns={LINE_COLUMNS} rows={row.lines} />
      <div class="row end">
        <Button onClick={onClose}>Close</Button>
      </div>
    </Dialog>
  );
}
