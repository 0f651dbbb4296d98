import { expect, it, onTestFinished, vi } from 'vitest';
import { Dispatcher } from './dispatcher.ts';

it.each([
  [19_000, 1],
  [21_000, 0],
])('after the disk held it up for %i ms, a call is sent %i times', async (heldMs, times) => {
  const clock = vi.spyOn(performance, 'now').mockReturnValue(0);
  onTestFinished(() => clock.mockRestore());
  const dispatcher = new Dispatcher({
    calls: { claim: async () => true, unclaim: async () => {} },
    results: { track: (_id, result) => result, record: async (_event, _row, reported) => reported },
    settler: { settleSoon() {} },
    journal: { requireAnswering() {}, before: async () => clock.mockReturnValue(heldMs) },
    membership: { requireInTouch() {} },
    now: () => new Date(),
  });
  const ask = vi.fn().mockRejectedValue(new Error('no host is behind this connection'));

  const { status } = await dispatcher.send(
    {
      call: { call_id: 'c1', tier: 'chaos', request: { tool: 'run_command', arguments: { name: 'kill', args: [] } } },
      agent: { id: 'web-1' },
      requireNotStopped() {},
    },
    { agent: { id: 'web-1' }, latestSeq: 0, ask },
  );

  expect(ask.mock.calls.length).toEqual(times);
  expect(status).toEqual(times ? 'unknown' : 'denied');
});
