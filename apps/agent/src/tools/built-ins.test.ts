import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { openListed } from '../files/open-listed.ts';
import { BuiltIns } from './built-ins.ts';

vi.mock('../files/open-listed.ts', () => ({ openListed: vi.fn(() => new Promise(() => {})) }));
beforeEach(() => {
  vi.useFakeTimers().clearAllMocks();
});
afterEach(() => vi.useRealTimers());

const config = { identity: { logPath: '/nonexistent/audit.log' }, privateFiles: [], vaultFiles: [] };
const read = (builtIns, stop = new AbortController()) =>
  builtIns.prepare({ tool: 'file_read', arguments: { path: '/hung' } }, config, stop.signal).then(({ run }) => run());

it('ends reads of a hung file system in time, and lets only two of them hold a thread', async () => {
  const builtIns = new BuiltIns();
  for (let round = 0; round < 2; round++) {
    const reads = [read(builtIns), read(builtIns), read(builtIns)];
    await vi.advanceTimersByTimeAsync(29_000);
    for (const result of await Promise.all(reads)) expect(result.status).toBe('timeout');
  }
  expect(openListed).toHaveBeenCalledTimes(2);
});

it('gives a hung read up when the agent stops', async () => {
  const stop = new AbortController();
  const reading = read(new BuiltIns(), stop);
  stop.abort();
  expect(await reading).toMatchObject({ status: 'unknown', error: { code: 'AGENT_STOPPED' } });
});
