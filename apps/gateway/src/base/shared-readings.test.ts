import { expect, it } from 'vitest';
import { sharingReadings } from './shared-readings.ts';

it('reads twice for a crowd, and gives nobody what was read before the question', async () => {
  const disk = { text: 'before', readings: [] };
  const read = sharingReadings(async (key) => {
    disk.readings.push(key);
    return `${key} ${disk.text}`;
  });

  const first = await read(1);
  disk.text = 'after';
  const crowd = await Promise.all([1, 1, 2, 1].map(read));

  expect([first, ...crowd]).toEqual(['1 before', '1 after', '1 after', '2 after', '1 after']);
  expect(disk.readings).toEqual([1, 2, 1]);
});
