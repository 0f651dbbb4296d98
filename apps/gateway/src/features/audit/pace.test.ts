import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished, vi } from 'vitest';
import { Pace } from './pace.ts';

it.each([
  ['an idle', 0.1, 90],
  ['a busy', 0.9, 450],
])('rests on %s gateway after 10 ms of work', async (_how, utilization, restMs) => {
  const clock = vi.spyOn(performance, 'now').mockReturnValue(1000);
  vi.spyOn(performance, 'eventLoopUtilization').mockReturnValue({ utilization });
  onTestFinished(() => void vi.restoreAllMocks());
  const pace = new Pace();
  await pace.step(() => clock.mockReturnValue(1010));
  const work = vi.fn();

  clock.mockReturnValue(1010 + restMs - 1);
  const next = pace.step(work);
  await sleep(60);
  expect(work).not.toHaveBeenCalled();
  clock.mockReturnValue(1010 + restMs);
  await next;
  expect(work).toHaveBeenCalledOnce();
});
