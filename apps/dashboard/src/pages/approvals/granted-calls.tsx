import { type Approval, type GrantedCall, isUpstreamCall } from '@myrmex/protocol';
import { distinctCalls, grantFacts, scenarioFacts } from '@myrmex/report';
import type { JSX } from 'preact';
import { Argv, type Column, StateBadge, Table, Terms, Visible } from '../../ui/index.ts';
import { Destination } from '../fleet/host-labels.tsx';

const KINDS = { call: 'One call', run: 'One run', standing: 'A standing grant', execution: 'Execution over MCP' };

export function titleOf({ kind, requester, hunt }: Approval): string {
  return `${hunt && kind === 'run' ? 'One hunt' : KINDS[kind]} for ${requester}`;
}

const COLUMNS: Column<GrantedCall>[] = [
  { title: 'Host', kind: 'tight', cell: (call) => <Destination call={call} /> },
  { title: 'Stage', kind: 'tight', cell: ({ stage }) => stage },
  { title: 'Tier', kind: 'tight', cell: ({ tier }) => <StateBadge state={tier} /> },
  { title: 'Runs', cell: (call) => <ExactCall call={call} /> },
];

/** All that an approver vouches for. Nothing is shortened or folded away. */
export function Granted({ approval }: { approval: Approval }): JSX.Element {
  const columns = COLUMNS.filter(({ title }) => title !== 'Stage' || approval.calls.some(({ stage }) => stage));
  return (
    <>
      <Terms facts={grantFacts(approval)} />
      {approval.scenarios?.map((scenario) => (
        <div class="card granted" key={scenario.id}>
          <strong>Scenario {scenario.id}</strong>
          <Terms facts={scenarioFacts(scenario, approval)} />
        </div>
      ))}
      <div class="card">
        <Table label="Calls" columns={columns} rows={distinctCalls(approval.calls)} />
      </div>
    </>
  );
}

function ExactCall({ call }: { call: GrantedCall }): JSX.Element {
  const { tool, argv, arguments: given } = call;
  // To an upstream server, even an empty argument may mean something.
  if (isUpstreamCall(call))
    return (
      <>
        <code>{tool}</code>
        <p>
          <Visible as="code" class="argv">
            {JSON.stringify(given)}
          </Visible>
        </p>
      </>
    );
  const isInArgv = (name: string): boolean => argv !== undefined && (name === 'name' || name === 'args');
  const isUnset = (value: unknown): boolean => value === '' || (Array.isArray(value) && value.length === 0);
  const others = Object.entries(given).filter(
    ([name, value]) => !isInArgv(name) && !isUnset(value) && !(name === 'dry_run' && value === false),
  );
  return (
    <>
      {argv ? <Argv argv={argv} /> : <code>{tool}</code>}
      {others.map(([name, value]) => (
        <p key={name}>
          <small>{name}:</small>{' '}
          <Visible as="code" class="argv">
            {JSON.stringify(value)}
          </Visible>
        </p>
      ))}
    </>
  );
}
