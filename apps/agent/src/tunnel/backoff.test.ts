import { expect, it } from 'vitest';
import { Backoff } from './backoff.ts';

function twoHundredAgents() {
  let state = 20_240_229;
  const random = () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
  const agents = Array.from({ length: 200 }, () => new Backoff(random));
  return (connectedMs, hasLease) => agents.map((agent) => agent.delayAfter(connectedMs, false, hasLease));
}

function mostIn100Ms(times) {
  return Math.max(...times.map((from) => times.filter((time) => time >= from && time < from + 100).length));
}

it('spreads a fleet out from the first retry, and further with each', () => {
  const retry = twoHundredAgents();
  const first = retry(3_600_000);
  expect(Math.min(...first)).toBeGreaterThanOrEqual(100);
  expect(mostIn100Ms(first)).toBeLessThan(45);
  for (let round = 0; round < 5; round++) retry(0);
  expect(mostIn100Ms(retry(0))).toBeLessThan(10);
});

it('never waits more than 20 s', () => {
  const retry = twoHundredAgents();
  const longest = Math.max(...Array.from({ length: 50 }, () => retry(0)).flat());
  expect(longest).toBeGreaterThan(19_000);
  expect(longest).toBeLessThanOrEqual(20_000);
});

it('starts afresh only after a connection that held', () => {
  const retry = twoHundredAgents();
  for (let round = 0; round < 6; round++) retry(0);
  expect(Math.min(...retry(29_999))).toBeGreaterThan(1000);
  expect(Math.max(...retry(30_000))).toBeLessThanOrEqual(1000);
});

it('waits at most 2 s while the host has a lease, however often it has failed', () => {
  const retry = twoHundredAgents();
  for (let round = 0; round < 6; round++) retry(0);
  expect(Math.max(...Array.from({ length: 10 }, () => retry(0, true)).flat())).toBeLessThanOrEqual(2000);
});
