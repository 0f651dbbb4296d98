import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { until } from '../support/processes.ts';

const untilGivenUp = ({ database }, { id }) =>
  until(async () => (await database.query("select 1 from gateways where id = $1 and state = 'lost'", [id])).length > 0);

/** Each strikes and then mends. `victim` is a gateway, and `coin` picks between two ways. */
export const BLOWS = {
  async 'kill a gateway'(group, victim, coin) {
    await victim.gateway.stop('SIGKILL');
    if (coin) await untilGivenUp(group, victim);
    await victim.gateway.start();
  },

  async 'stop a gateway until it is given up'(group, victim, coin) {
    victim.gateway.process.signal('SIGSTOP');
    await untilGivenUp(group, victim);
    // It wakes either into the takeover, or after it.
    if (coin) await sleep(2000);
    victim.gateway.process.signal('SIGCONT');
  },

  async 'stop a gateway for a moment'(_group, victim, coin) {
    victim.gateway.process.signal('SIGSTOP');
    await sleep(coin ? 300 : 3000);
    victim.gateway.process.signal('SIGCONT');
  },

  async 'cut a gateway off from the database'(group, victim, coin) {
    victim.toDatabase.freeze();
    await untilGivenUp(group, victim);
    // Without the cut, the statements that were held back arrive late.
    if (coin) victim.toDatabase.cut();
    victim.toDatabase.thaw();
  },

  async 'lose the answers of the database'(_group, victim) {
    victim.toDatabase.cut();
  },

  async 'restart the database'({ postgres }, _victim, coin) {
    await postgres.stop(coin ? 'SIGQUIT' : 'SIGINT');
    await sleep(coin ? 200 : 6000);
    await postgres.start();
  },

  async 'drain and restart a gateway'(_group, victim) {
    await victim.gateway.stop('SIGTERM');
    await victim.gateway.start();
  },

  async 'kill an agent'({ agents }, _victim, coin) {
    const agent = agents[coin ? 0 : 2];
    await agent.stop('SIGKILL');
    await agent.start();
  },
};

/** Every kind of blow hits the leader and another gateway by turns, and each way by turns. The seed fixes the rest. */
export function planBlows(each, seed) {
  const blows = Object.keys(BLOWS).flatMap((kind, index) =>
    Array.from({ length: each }, (_, n) => ({ kind, hitsLeader: n % 2 === 0, coin: ((n >> 1) + index + n) % 2 === 0 })),
  );
  const all = { minLength: blows.length, maxLength: blows.length };
  const [order] = fc.sample(fc.noBias(fc.shuffledSubarray(blows, all)), { seed, numRuns: 1 });
  const delays = fc.sample(fc.noBias(fc.integer({ min: 500, max: 3000 })), { seed, numRuns: blows.length });
  return order.map((blow, n) => ({ ...blow, delayMs: delays[n] }));
}
