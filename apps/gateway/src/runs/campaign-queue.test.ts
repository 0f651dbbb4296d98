import { errorInfo } from '@myrmex/protocol';
import { expect, it } from 'vitest';
import { openTestStore } from '../../../../test/support/store.ts';
import { RunStore } from '../store/runs.ts';
import { CampaignQueue } from './campaign-queue.ts';
import { Runs } from './runs.ts';

const [FIRST, SECOND] = ['first', 'second'].map((why) => errorInfo('CAMPAIGN_STOPPED', why));

/** A queue with one waiting job, whose ending cannot be stored until `hasRoom` is set. */
async function openQueue() {
  const db = await openTestStore();
  const row = { id: 'cmp_1', run_id: 'run_1', mode: 'written', state: 'queued', requester: 'ada', token_id: 'tok_1' };
  const rest = { agents_json: '[]', planned_trials: 1, attempt: 0, created_at: '2001' };
  await db
    .insertInto('campaigns')
    .values({ ...row, ...rest })
    .execute();
  const store = new RunStore(db);
  class Queue extends CampaignQueue {
    hasRoom = false;
    whileOffering() {}
    offer(queued) {
      this.whileOffering();
      return this.handOut(queued, {}, () => ({ isOver: false }));
    }
    async review() {}
    async close(id, error) {
      if (!this.hasRoom) throw new Error('the disk is full');
      await store.move(id, ['queued', 'running'], { state: 'stopped', error_json: JSON.stringify(error) });
    }
  }
  return { store, queue: new Queue(store, { logger: { error() {} } }) };
}

it('hands a job to only one of two claims', async () => {
  const { queue } = await openQueue();

  expect((await Promise.all([queue.take(), queue.take()])).filter(Boolean)).toHaveLength(1);
});

it('hands out no job whose ending came while it was being prepared', async () => {
  const { queue } = await openQueue();
  queue.whileOffering = () => queue.tryToEnd('cmp_1', FIRST);

  expect(await queue.take()).toBeUndefined();
  expect(queue.of('cmp_1')).toBeUndefined();
});

it('stores the first ending once there is room, and hands the job to nobody meanwhile', async () => {
  const { store, queue } = await openQueue();
  for (const error of [FIRST, SECOND]) await expect(queue.end('cmp_1', error)).rejects.toThrow('the disk is full');
  expect(await queue.take()).toBeUndefined();

  queue.hasRoom = true;
  await queue.sweep();
  await queue.settled();

  expect(await store.find('cmp_1')).toMatchObject({ state: 'stopped', attempt: 0, error_json: JSON.stringify(FIRST) });
});

it('queues a lost run without the locks that were stored for it, so that it does not wait for itself', async () => {
  const { store } = await openQueue();
  const campaign = await store.move('cmp_1', ['queued'], { state: 'running', attempt: 1 });
  await store.lock('cmp_1', ['host web-1']);

  await new Promise((wake) =>
    new Runs({ runStore: store, jobs: { wake } }).lose({ campaign, hasBegun: false, async cutShort() {} }, 'it left'),
  );

  expect(await store.find('cmp_1')).toMatchObject({ state: 'queued' });
  expect(await store.takenLock(['host web-1'])).toBeUndefined();
});
