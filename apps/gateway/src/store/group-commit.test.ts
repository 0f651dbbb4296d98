import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it, onTestFinished, vi } from 'vitest';
import { scratch } from '../../../../test/support/processes.ts';
import { openDatabase } from './database.ts';
import { commitSoon, commitWaiting, commitWithNext } from './group-commit.ts';

it('commits the writes of one turn in order, and fails only the one that is wrong', async () => {
  const db = await openDatabase(`${scratch()}/gateway.db`);
  onTestFinished(() => db.destroy());
  const lock = (name, campaign_id) =>
    commitSoon(db, (trx) => trx.insertInto('locks').values({ name, campaign_id }).execute());

  const outcomes = await Promise.allSettled([lock('a', 'first'), lock('a', 'second'), lock('b', 'third')]);

  expect(outcomes).toMatchObject([
    { status: 'fulfilled' },
    { status: 'rejected', reason: { code: 'SQLITE_CONSTRAINT_PRIMARYKEY' } },
    { status: 'fulfilled' },
  ]);
  expect(await db.selectFrom('locks').select('campaign_id').orderBy('name').execute()).toEqual([
    { campaign_id: 'first' },
    { campaign_id: 'third' },
  ]);
});

it('lets a write that can wait go with the next, or alone after a moment, or before the database closes', async () => {
  const db = await openDatabase(`${scratch()}/gateway.db`);
  onTestFinished(() => db.destroy());
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const lock = (name) => (trx) => trx.insertInto('locks').values({ name, campaign_id: 'c' }).execute();
  const stored = async () => (await db.selectFrom('locks').select('name').execute()).map(({ name }) => name).join('');

  void commitWithNext(db, lock('a'));
  await nextTurn();
  expect(await stored()).toBe('');
  await commitSoon(db, lock('b'));
  expect(await stored()).toBe('ab');

  const alone = commitWithNext(db, lock('c'));
  vi.advanceTimersByTime(20);
  await alone;
  expect(await stored()).toBe('abc');

  void commitWithNext(db, lock('d'));
  await commitWaiting(db);
  expect(await stored()).toBe('abcd');
});
