import { type Alert, type AlertOverview, counted, EXIT } from '@myrmex/protocol';
import { scopeText } from '../access/tokens.ts';
import type { CommandDefinition } from '../base/command.ts';
import { table } from '../terminal/text.ts';
import { haltText } from './halt.ts';
import { upstreamTable } from './upstreams.ts';

export const status: CommandDefinition = {
  name: 'status',
  summary: 'Show the gateway, who you are to it, its agents, halts, leases, alarms and alerts',
  examples: ['myrmex status'],
  async run({ client, output }) {
    const answer = await client().status();
    const { gateway, caller, agents, pending_approvals, halts, leases, alarms, alerts, unwritable = [] } = answer;
    const summary = table([
      ['Gateway:', `${client().url} (id ${gateway.id}, version ${gateway.version})`],
      ['Caller:', `${caller.name} (${caller.role}, ${scopeText(caller)})`],
      ...unwritable.map(({ message, since, advice }) => ['UNWRITABLE:', `${message} (since ${since}). ${advice}`]),
      ['Agents:', `${agents.online} online, ${agents.offline} offline`],
      ['Approvals:', `${pending_approvals} pending`],
      ...(halts.length === 0 ? [['Halts:', 'none']] : halts.map((halt) => ['HALTED:', haltText(halt)])),
      [
        'Leases:',
        `${leases.open} open${leases.over ? ` (${leases.over} whose fault is over)` : ''}${leases.failed === 0 ? '' : `, ${leases.failed} FAILED`}`,
      ],
      ['Alarms:', alarms.length === 0 ? 'none' : String(alarms.length)],
      ...(alerts ? [['Alerts:', alertCount(alerts)]] : []),
    ]);
    const rows = alarms.map(({ time, agent_id, kind, message, stderr }) => [
      time,
      agent_id,
      kind,
      stderr ? `${message}; stderr: ${stderr}` : message,
    ]);
    const details = rows.length === 0 ? [] : ['', ...table([['TIME', 'AGENT', 'KIND', 'MESSAGE'], ...rows])];
    const upstreams = answer.upstreams?.length ? ['', ...upstreamTable(answer.upstreams)] : [];
    output.result(answer, [...summary, ...upstreams, ...details, ...alertTable(alerts?.newest ?? [])]);
    if (leases.failed > 0)
      output.note('myrmex: UNDO FAILED, so a fault may still be in force. See "myrmex lease list".');
    return EXIT.yes;
  },
};

function alertCount({ firing, undelivered }: AlertOverview): string {
  return `${firing || 'none'} firing${undelivered === 0 ? '' : `, ${counted(undelivered, 'page')} NOT DELIVERED yet`}`;
}

function alertTable(alerts: readonly Alert[]): string[] {
  const rows = alerts.map((alert) => [alert.started_at, alert.kind, pagedText(alert), alert.summary]);
  return rows.length === 0 ? [] : ['', ...table([['FIRING SINCE', 'ALERT', 'PAGE', 'SUMMARY'], ...rows])];
}

function pagedText({ during_trial, deliveries }: Alert): string {
  if (during_trial) return 'none: our own trial';
  if (deliveries.length === 0) return 'no receiver';
  const unsent = deliveries.find(({ state }) => state !== 'sent');
  return unsent ? `${unsent.target} ${unsent.state}${unsent.error ? `: ${unsent.error}` : ''}` : 'sent';
}
