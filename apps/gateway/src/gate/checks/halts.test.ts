import { expect, it, onTestFinished, vi } from 'vitest';
import { IN_MEMORY, openDatabase } from '../../store/database.ts';
import { HaltStore } from '../../store/halts.ts';
import { Halts } from './halts.ts';

it('tells no host of a halt that is not in force here, though another gateway stores it during a reading', async () => {
  const db = await openDatabase(IN_MEMORY);
  onTestFinished(() => db.destroy());
  const parts = { db, changes: { follow() {}, announce() {} }, unstoredHalts: { read: () => [] } };
  const [here, other] = [new Halts(parts), new Halts(parts)];
  const order = { id: 'halt_1', kind: 'all', by: 'alice', time: 'now', reason: null, target: 'fleet' };
  let isStored = false;
  for (const name of ['inForce', 'owed']) {
    const read = HaltStore.prototype[name];
    const spy = vi.spyOn(HaltStore.prototype, name).mockImplementation(async function () {
      const rows = await read.call(this);
      if (isStored) return rows;
      isStored = true;
      await other.store({ ...order, agent_ids: ['web-1'] });
      return rows;
    });
    onTestFinished(() => spy.mockRestore());
  }
  const told = [];
  here.afterReading((owed) => told.push(...owed.map(({ agent_id }) => here.on(agent_id)?.by)));

  await here.load();
  await here.load();

  expect(told).toEqual(['alice']);
});
