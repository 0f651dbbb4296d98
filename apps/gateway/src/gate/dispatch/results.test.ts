import { silentEnding } from '@myrmex/protocol';
import { expect, it, onTestFinished, vi } from 'vitest';
import { CallStore } from '../../store/calls.ts';
import { IN_MEMORY, openDatabase } from '../../store/database.ts';
import { commitWaiting } from '../../store/group-commit.ts';
import { Results } from './results.ts';

/** Ends a call while `others` are in flight. The clock stands still, so a write that may wait does. */
async function endCall({ others = 1, isLogged = true, idempotency_key = null, tool = 'run_command' }) {
  const db = await openDatabase(IN_MEMORY);
  onTestFinished(() => db.destroy());
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const calls = new CallStore(db);
  const journal = { afterChecked: async () => isLogged };
  const results = new Results({
    calls,
    journal,
    counters: { countCall() {} },
    membership: { isLiveOther: () => false },
  });
  const row = {
    ...{ id: 'c1', token_id: 't', idempotency_key, request_sha256: '', agent_id: 'web-1', tool },
    ...{ expected_json: '{}', from_seq: 1, created_at: '', result_json: null, settled: 0, gateway_id: null },
  };
  await calls.claim(row);
  for (let n = 0; n < others; n++) void results.track(`other-${n}`, new Promise(() => {}));
  await results.track('c1', results.record('call.finished', row, { ...silentEnding('success'), receipts: [] }));
  return { db, calls, results, isStored: (await calls.find('c1')).result_json !== null };
}

it('answers a call among others once its ending is logged, and lets nobody take it for lost meanwhile', async () => {
  const { db, results, isStored } = await endCall({});
  const asked = results.of('c1');

  expect({ isStored, isInFlight: results.isInFlight('c1') }).toEqual({ isStored: false, isInFlight: true });
  await commitWaiting(db);
  expect(await asked).toMatchObject({ call_id: 'c1', status: 'success' });
  expect(results.isInFlight('c1')).toBe(false);
});

it('forgets a call whose result still waits for a commit', async () => {
  const { db, calls } = await endCall({});

  await calls.forgetSettled(['c1']);
  await commitWaiting(db);

  expect(await calls.find('c1')).toBeUndefined();
});

it.each([
  ['is alone', { others: 0 }],
  ['has an idempotency key', { idempotency_key: 'k' }],
  ['has no ending in the log', { isLogged: false }],
  ['went to an upstream server, which cannot be asked again', { tool: 'web-1__search' }],
])('stores a call that %s before it is answered', async (_how, given) => {
  expect((await endCall(given)).isStored).toBe(true);
});
