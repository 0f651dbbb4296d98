import { expect, it } from 'vitest';
import { needs } from '../support/needs.ts';
import { startGameDay } from './game-day.ts';

it('loses no call and runs none twice, whatever befalls a gateway or its database', async (context) => {
  needs(context, { programs: ['/usr/lib/postgresql', 'haproxy', 'curl', 'nft', 'ip'] });
  const day = startGameDay(['gateways']);

  const { code, stdout, stderr } = await day.done;

  expect(code, stdout + stderr).toBe(0);
  const rows = day.results().map(({ id, trials: [{ metrics }] }) => {
    const { lost, duplicates, phantoms } = { ...metrics, ...metrics.load };
    return { id, acked: metrics.acked, lost, duplicates, phantoms };
  });
  console.table(rows);
  expect(rows).toMatchObject(Array(5).fill({ lost: 0, duplicates: 0, phantoms: 0 }));
});
