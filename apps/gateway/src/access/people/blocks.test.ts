import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { Blocks } from './blocks.ts';
import { personNamed } from './person.ts';

it('keeps a block when a reading from before it comes back late', async () => {
  const answers = [nextTurn([]), [{ name: 'alice', names_json: '["alice"]', time: '2026-01-01T00:00:00.000Z' }]];
  const query = { selectAll: () => query, orderBy: () => query, execute: async () => answers.shift() };
  const blocks = new Blocks({
    db: { selectFrom: () => query },
    mirrors: { follow() {} },
    policy: () => ({ samePeople: [] }),
  });

  await Promise.all([blocks.load(), blocks.load()]);

  expect(blocks.of(personNamed('alice'))?.name).toBe('alice');
});
