import { setImmediate as nextTurn } from 'node:timers/promises';
import { Link } from '@myrmex/protocol';
import { expect, it, onTestFinished } from 'vitest';
import { Fleet } from './fleet.ts';
import { takeIn } from './tunnel-session.ts';

const nothing = async () => {};

it('leaves no tunnel open at a stop, though the database answered for two of one host out of order', async () => {
  const [agent, fleet, answers] = [{ id: 'web-1', key: 'k' }, new Fleet(), []];
  const find = async () => (answers.length < 2 ? new Promise((answer) => answers.push(answer)) : agent);
  const parts = {
    fleet,
    agents: { find, recordHello: nothing },
    heads: { highest: nothing },
    policies: { learn: () => ({ hash: 'h' }) },
    journal: { after: nothing, witnessed: { head: () => undefined } },
    roster: { tell: nothing },
    logger: { info: nothing },
    onConnected: nothing,
    onLogChecked: nothing,
    now: () => new Date(),
  };
  const links = [0, 1].map(() => new Link({ on: nothing, send: nothing, close: nothing, terminate: nothing }));
  for (const link of links) {
    onTestFinished(() => link.cut('the test is over'));
    link.next = async () => ({ type: 'hello', host: {} });
    void takeIn(link, agent, { heartbeatMs: 60_000 }, parts);
    await nextTurn();
  }

  for (const answer of answers.toReversed()) {
    answer(agent);
    await nextTurn();
  }
  expect(links.filter(({ isOpen }) => isOpen)).toHaveLength(1);
  await fleet.closeAll('the gateway is stopping');
  expect(links.map(({ isOpen }) => isOpen)).toEqual([false, false]);
});
