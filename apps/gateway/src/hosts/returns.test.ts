import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it, onTestFinished, vi } from 'vitest';
import { AgentStore } from '../store/agents.ts';
import { IN_MEMORY, openDatabase } from '../store/database.ts';
import { Returns } from './returns.ts';

const TIME = '2027-01-02T03:04:05.678Z';

it('stores the time of hosts that return one after another in one commit, and leaves out one that has gone again', async () => {
  const db = await openDatabase(IN_MEMORY);
  onTestFinished(() => db.destroy());
  const ids = ['a', 'b', 'c', 'd'];
  const rows = ids.map((id) => ({ id, first_key: id, keys_json: `["${id}"]`, enrolled_at: TIME }));
  await db.insertInto('agents').values(rows).execute();
  const agents = new AgentStore(db, () => ({ agentTags: new Map() }));
  const hosts = (await agents.findAll(ids)).map((agent) => ({ agent, isOpen: true }));
  const returns = new Returns({ agents, logger: { warn: expect.unreachable }, now: () => new Date(TIME) });
  const commits = vi.spyOn(db, 'transaction');
  vi.useFakeTimers({ toFake: ['setTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  async function seenAfter(ms) {
    vi.advanceTimersByTime(ms);
    await nextTurn();
    await nextTurn();
    return (await agents.findAll(ids)).map(({ last_seen }) => last_seen);
  }

  for (const host of hosts.slice(0, 3)) {
    returns.note(host);
    await seenAfter(80);
  }
  hosts[1].isOpen = false;

  expect(await seenAfter(10)).toEqual([TIME, null, TIME, null]);
  expect(commits).toHaveBeenCalledTimes(1);
  returns.note(hosts[3]);
  expect(await seenAfter(250)).toEqual([TIME, null, TIME, TIME]);
});
