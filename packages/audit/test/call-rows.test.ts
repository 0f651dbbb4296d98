import { shownRow } from '@myrmex/protocol';
import { expect, it } from 'vitest';
import { auditRowsOf } from '../src/index.ts';

const ASKED = { caller: 'ci', token_id: 'tok_1', tool: 'run_command', argv: ['uptime'], tier: 'read' };
const ENDED = { status: 'success', exit_code: 0, stdout_sha256: 'a' };
const line = (log, seq, event, members) => ({
  hash: `${log} ${seq}`,
  entry: { log, seq, event, time: '2026-01-02T03:04:05.678Z', call_id: 'call_1', ...members },
});
const receipts = [1, 2].map((seq) => ({ seq, hash: `agent/web-1 ${seq}` }));
const gateways = [
  line('gateway/g', 8, 'call.started', { ...ASKED, agent_id: 'web-1' }),
  line('gateway/g', 9, 'call.finished', { ...ENDED, receipts }),
];
const hosts = (asked, ended, log = 'agent/web-1') => [
  line(log, 1, 'call.started', { ...ASKED, ...asked }),
  line(log, 2, 'call.finished', { ...ENDED, ...ended }),
];

it.each([
  ['both logs agree', [...hosts(), ...gateways], ''],
  ['the host has no line', gateways, "only in the gateway's log"],
  ['the host lacks the ending', [...gateways, hosts()[0]], "only in the gateway's log"],
  ['the gateway has no line', hosts(), "only in the host's log"],
  ['the host ran another command', [...gateways, ...hosts({ argv: ['reboot'] })], 'the logs disagree on argv'],
  [
    'the host ended otherwise',
    [...gateways, ...hosts({}, { status: 'failure', exit_code: 1 })],
    'the logs disagree on status, exit_code',
  ],
  [
    'a receipt was replaced',
    [...gateways, hosts()[0], { ...hosts()[1], hash: 'other' }],
    'the logs disagree on receipts',
  ],
  [
    'the host ran what the gateway refused',
    [line('gateway/g', 8, 'call.denied', { ...ASKED, agent_id: 'web-1' }), ...hosts()],
    'the logs disagree on whether it was sent',
  ],
])('says so where %s', (_, lines, note) => {
  expect(auditRowsOf(lines).map(shownRow)).toMatchObject([{ caller: 'ci', command: 'uptime', note }]);
});

it.each([
  ['OUT_OF_SCOPE', 'denied'],
  ['AGENT_OFFLINE', 'unreachable'],
  ['PROVIDER_UNREACHABLE', 'unreachable'],
])('shows a refusal with %s as its caller was told it', (code, status) => {
  const refusal = line('gateway/g', 8, 'call.denied', { agent_id: 'web-1', error: { code, message: 'nothing ran' } });

  expect(auditRowsOf([refusal])).toMatchObject([{ status }]);
});

it('takes a refusal that the host could write only later for what it is', () => {
  const error = { code: 'AUDIT_LOG_UNWRITABLE', message: 'nothing ran' };
  const told = [gateways[0], line('gateway/g', 9, 'call.denied', { ...ASKED, agent_id: 'web-1', error, receipts: [] })];
  const late = line('agent/web-1', 3, 'call.denied', { ...ASKED, error });

  expect(auditRowsOf(told)).toMatchObject([{ status: 'denied', refused_by: 'host', agreement: 'gateway_only' }]);
  expect(auditRowsOf([...told, late])).toMatchObject([{ status: 'denied', refused_by: 'host', agreement: 'both' }]);
  expect(auditRowsOf([...told, ...hosts(), late])).toMatchObject([{ agreement: 'disagree' }]);
});

it("keeps one host's lines out of another's row, whatever they hold", () => {
  const junk = hosts({ argv: 7, caller: {}, tier: 'x', context: [] }, { status: 9, error: 'x' }, 'agent/db-1');

  expect(auditRowsOf([...gateways, ...hosts(), ...junk])).toMatchObject([
    { agent_id: 'web-1', agreement: 'both', status: 'success' },
    { agent_id: 'db-1', agreement: 'host_only', status: 'unknown', argv: null, caller: null, tier: null },
  ]);
});
