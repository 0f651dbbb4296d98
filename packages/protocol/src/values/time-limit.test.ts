import { setImmediate as nextTurn } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, it } from 'vitest';
import { withTimeLimit } from './time-limit.ts';

it('aborts in time, though garbage is collected meanwhile', async () => {
  setFlagsFromString('--expose-gc');
  const signal = withTimeLimit(new AbortController().signal, 500);

  await nextTurn();
  runInNewContext('gc')();

  await expect.poll(() => signal.reason?.name, { timeout: 5000 }).toBe('TimeoutError');
});
