import { statSync } from 'node:fs';
import { join } from 'node:path';
import { sha256 } from '@myrmex/audit/node';
import { parseBoundedJson } from '@myrmex/protocol';
import { expect, it, onTestFinished } from 'vitest';
import { scratch } from '../../../../../test/support/processes.ts';
import { CallIndex, OWN_SOURCE } from './call-index.ts';
import { omissionsIn } from './gaps.ts';
import { IndexFile } from './index-file.ts';

const MIB = 2 ** 20;

function open() {
  const parts = { tokenKey: { digest: sha256 }, storage: { unwritable: [] }, logger: {} };
  const file = new IndexFile({ ...parts, logPath: join(scratch(), 'audit.log') });
  onTestFinished(() => file.close());
  const index = new CallIndex(file);
  let seq = 0;
  function write(source, event, members, count = 1) {
    const log = source === OWN_SOURCE ? 'gateway/g' : source.includes('/') ? source : `agent/${source}`;
    const lines = Array.from({ length: count }, () => {
      const entry = { v: 1, seq: ++seq, time: '2026-01-02T03:04:05.678Z', log, event, ...members };
      const line = JSON.stringify(entry);
      return { entry, line, hash: sha256(line) };
    });
    index.file(source, lines, () => true);
  }
  function sizeOnDisk() {
    file.close();
    return statSync(file.path).size;
  }
  return { index, write, sizeOnDisk, rowsOf: (id) => index.rowsOf(id, seq).map(({ row }) => row) };
}

it("bounds what a host adds to the gateway's own calls, and still takes its ordinary lines", () => {
  const { index, write, rowsOf, sizeOnDisk } = open();
  const padding = 'x'.repeat(MIB - 1000);
  for (let n = 0; n < 12; n++) {
    write(OWN_SOURCE, 'call.started', { call_id: `call_${n}`, agent_id: 'web-1' });
    write('web-1', 'call.finished', { call_id: `call_${n}`, padding }, 8);
  }
  write('web-1', 'call.started', { call_id: 'call_11' });

  expect(index.isFull('web-1')).toBe(true);
  expect(rowsOf('call_11')).toMatchObject([{ agreement: 'both' }]);
  expect(sizeOnDisk()).toBeLessThan(70 * MIB);
});

it('does not copy a long command for each state of its call', () => {
  const { write, sizeOnDisk } = open();
  write('web-1', 'call.started', { call_id: 'call_1', argv: ['x'.repeat(MIB / 2)], caller: 'y'.repeat(MIB / 4) });
  for (let n = 0; n < 7; n++) write('web-1', 'call.finished', { call_id: 'call_1' });

  expect(sizeOnDisk()).toBeLessThan(MIB);
});

it('makes no row that a client would refuse as too deep', () => {
  const { write, rowsOf } = open();
  const depths = [28, 29, 30, 31, 1000];
  for (const depth of depths) {
    const nested = JSON.parse('['.repeat(depth) + ']'.repeat(depth));
    write('web-1', 'call.started', { call_id: `call_${depth}`, arguments: { nested } });
  }

  const answer = JSON.stringify({ rows: depths.flatMap((depth) => rowsOf(`call_${depth}`)) });
  expect(parseBoundedJson(answer).rows).toMatchObject([{ call_id: 'call_28' }]);
});

it("tells what each log dropped, whatever another host's counts hold and however many they are", () => {
  const { index, write } = open();
  write(OWN_SOURCE, 'log.dropped', { count: 7 });
  write('web-1', 'log.dropped', { count: { toString: 0 } }, 300);
  const logs = [
    { log: 'gateway/g', agent_id: null },
    { log: 'agent/web-1', agent_id: 'web-1' },
  ];

  expect(omissionsIn(index, logs, { since: null, until: null }).map(({ message }) => message)).toEqual([
    'The gateway could not write at least 7 of its entries.',
    'web-1 could not write at least 200 of its entries.',
  ]);
});

it("makes one row of a call whose lines lie in three gateways' logs, in whichever order they are read", () => {
  const [call, at] = [{ call_id: 'call_1', agent_id: 'web-1' }, (second) => `2026-01-02T03:04:0${second}.000Z`];
  const lines = [
    [OWN_SOURCE, 'approval.requested', { ...call, time: at(1), caller: 'ci', via: 'mcp' }],
    ['gateway/b', 'call.started', { ...call, time: at(2), caller: 'ci' }],
    ['web-1', 'call.started', { call_id: 'call_1', time: at(3), caller: 'ci' }],
    ['gateway/c', 'call.settled', { ...call, time: at(4), status: 'success' }],
  ];

  for (const order of ['0123', '3210', '2301', '1032']) {
    const { write, rowsOf } = open();
    for (const n of order) write(...lines[n]);

    const rows = rowsOf('call_1');
    expect(rows).toMatchObject([{ time: at(2), via: 'mcp', status: 'success', agreement: 'both' }]);
    expect(rows[0].lines.map(({ log }) => log)).toEqual(['gateway/g', 'gateway/b', 'gateway/c', 'agent/web-1']);
  }
});
