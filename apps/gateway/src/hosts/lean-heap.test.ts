import { EventEmitter } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { expect, it, vi } from 'vitest';
import { keepHeapLean } from './lean-heap.ts';

vi.mock('node:v8');

it('leaves a small fleet alone, and lets the heap grow less and less as a large one returns', async () => {
  const fleet = new EventEmitter();
  keepHeapLean(fleet, { activeCount: async () => 10_000 });

  for (const size of [999, 1000, 2000, 5000, 4000, 8000, 10_000]) {
    fleet.size = size;
    fleet.emit('changed');
    await nextTurn();
  }

  expect(setFlagsFromString.mock.calls.flat()).toEqual([100, 50, 15].map((n) => `--heap-growing-percent=${n}`));
  expect(fleet.listenerCount('changed')).toBe(0);
});
