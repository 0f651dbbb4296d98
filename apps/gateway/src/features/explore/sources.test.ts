import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, vi } from 'vitest';
import { scratch } from '../../../../../test/support/processes.ts';
import { answerPackOrder } from './pack-worker.ts';
import { Sources } from './sources.ts';

vi.mock('../../base/thread.ts', () => ({ inThread: (_task, order) => answerPackOrder(order) }));

it('leaves the SQLite file of a gateway that has moved to PostgreSQL out of a source', async () => {
  const [path, other] = [scratch(), join(scratch(), 'other')];
  for (const name of ['app.js', 'state.db.moved']) writeFileSync(join(path, name), 'text');
  const sources = new Sources({
    blobs: { requireRoom() {}, put() {} },
    setup: { databasePath: join(path, 'state.db'), hostKeyPath: other, tokenKeyPath: other, logPath: other },
    policy: () => ({ explore: { sourceRoots: { folders: [path] } } }),
    now: () => new Date(),
  });

  expect((await sources.resolve({ path })).left_out).toMatchObject([{ path: 'state.db.moved' }]);
});
