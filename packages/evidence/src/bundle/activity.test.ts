import { leaseIdOf } from '@myrmex/protocol';
import { expect, it } from 'vitest';
import { Activity } from './activity.ts';

it("makes one fault of lines in three gateways' logs, in whichever order the logs are read", () => {
  const call_id = 'call_0123456789abcdef0123';
  const [lease_id, at] = [leaseIdOf(call_id), (second) => `2026-01-01T00:00:0${second}.000Z`];
  const logs = [
    [
      { event: 'call.started', time: at(2), call_id, agent_id: 'web-1', caller: 'ci', tier: 'chaos', argv: ['burn'] },
      { event: 'call.finished', time: at(3), call_id, status: 'unknown' },
    ],
    // This gateway's clock is behind.
    [{ event: 'call.settled', time: at(1), call_id, status: 'success', lease_id }],
    [{ event: 'lease.ended', time: at(5), lease_id, caller: 'alice', reason: 'reverted', ok: true }],
  ];

  for (const order of ['012', '021', '102', '120', '201', '210']) {
    const activity = new Activity(true);
    for (const entry of [...order].flatMap((n) => logs[n])) activity.add(entry);
    expect(activity.finish().faults).toMatchObject([
      { time: at(2), caller: 'ci', argv: ['burn'], status: 'success', lease_id, ending: { reason: 'reverted' } },
    ]);
  }
});
