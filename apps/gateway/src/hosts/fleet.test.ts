import { expect, it } from 'vitest';
import { Fleet } from './fleet.ts';

it('lists the hosts that cannot write their logs, and looks at no other', () => {
  const fleet = new Fleet();
  const [early, late, sound] = ['early', 'late', 'sound'].map((id) => ({ agent: { id }, isOpen: true, sinceMs: 0 }));
  early.unwritable = { agent_id: 'early' };
  for (const host of [early, late, sound]) fleet.add(host);
  Object.defineProperty(sound, 'unwritable', { get: expect.unreachable });
  late.unwritable = { agent_id: 'late' };
  fleet.noteTrouble(late);
  expect(fleet.unwritable()).toEqual([{ agent_id: 'early' }, { agent_id: 'late' }]);

  late.unwritable = undefined;
  fleet.remove(early);
  expect(fleet.unwritable()).toEqual([]);
});
