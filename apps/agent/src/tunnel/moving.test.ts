import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { Backoff } from './backoff.ts';
import { firstAnswer } from './first-answer.ts';
import { Routes } from './routes.ts';

let state = 20_270_102;
function random() {
  state = (state * 48_271) % 2_147_483_647;
  return state / 2_147_483_647;
}

describe('dialling several addresses', () => {
  beforeEach(() => void vi.useFakeTimers());
  afterEach(() => void vi.useRealTimers());

  const answersAfter = (ms) => () => new Promise((resolve) => setTimeout(resolve, ms, `after ${ms}`));
  const hangs = () => new Promise((_resolve, reject) => setTimeout(reject, 15_000));
  const refuses = () => Promise.reject(new Error('refused'));

  async function dial(...ways) {
    const [start, signals] = [Date.now(), []];
    const attempt = (way, signal) => signals.push(signal) && way(Date.now() - start);
    const ending = firstAnswer(ways, attempt, 2500, new AbortController().signal).then((result) => {
      return { result, ms: Date.now() - start, abandoned: signals.map(({ aborted }) => aborted) };
    });
    await vi.runAllTimersAsync();
    return ending;
  }

  it('passes over one that refuses at once, and one that hangs soon', async () => {
    const ending = await dial(refuses, hangs, answersAfter(10), refuses);
    expect(ending).toEqual({ result: 'after 10', ms: 2510, abandoned: [false, true, false] });
  });

  it('keeps one that is only slow', async () => {
    expect(await dial(answersAfter(9000), hangs)).toEqual({ result: 'after 9000', ms: 9000, abandoned: [false, true] });
  });

  it('finds one that comes back while another hangs', async () => {
    const restarting = (ms) => (ms < 4000 ? refuses() : answersAfter(10)());
    expect(await dial(restarting, hangs)).toMatchObject({ result: 'after 10', ms: 5010 });
  });

  it('dials a lone address once, and gives up when all have failed', async () => {
    expect(await dial(hangs)).toEqual({ result: undefined, ms: 15_000, abandoned: [false] });
    expect(await dial(refuses, refuses)).toEqual({ result: undefined, ms: 0, abandoned: [false, false] });
  });
});

describe('the order of addresses', () => {
  const learned = [1, 2, 3, 4].map((n) => ({ id: `gw-${n}`, url: `https://gw-${n}`, is_open: n < 4 }));
  const settings = { gatewayUrls: ['https://gw-1'], prefersOwnUrls: false, trust: { pin: 'a', trustCa: false } };

  it('spreads the hosts of a lost gateway over the open ones', () => {
    const left = { name: 'gateway/gw-1', url: 'https://gw-1' };
    const orders = Array.from({ length: 330 }, () => new Routes(random).inOrder(settings, learned, left));
    const counts = [2, 3].map((n) => orders.filter(([first]) => first.url === `https://gw-${n}`).length);
    expect(counts[0] + counts[1]).toBe(330);
    expect(Math.min(...counts)).toBeGreaterThan(130);
    expect(orders[0].slice(2).map(({ url }) => url)).toEqual(['https://gw-4', 'https://gw-1']);
  });

  it('takes configured addresses in turn, where no gateway has told of others', () => {
    const [routes, own] = [new Routes(random), { ...settings, gatewayUrls: ['https://a', 'https://b', 'https://c'] }];
    routes.note('https://a', true);
    expect(routes.inOrder(own, []).map(({ url }) => url)).toEqual(['https://b', 'https://c', 'https://a']);
  });

  it('trusts an authority only for a configured address, and only if the config does', () => {
    const trusting = (trustCa) =>
      new Routes(random).inOrder({ ...settings, trust: { trustCa } }, learned).filter(({ trust }) => trust.trustCa);
    expect([trusting(false), trusting(true)]).toMatchObject([[], [{ url: 'https://gw-1' }]]);
  });
});

it('holds the failures of a lost gateway against no other, but does against a lone one', () => {
  const longestWait = (hasElsewhere) => {
    const waits = Array.from({ length: 330 }, () => {
      const backoff = new Backoff(random);
      for (let failures = 0; failures < 6; failures++) backoff.delayAfter(0);
      return backoff.delayAfter(500, hasElsewhere);
    });
    return Math.max(...waits);
  };
  expect(longestWait(true)).toBeLessThanOrEqual(2000);
  expect(longestWait(false)).toBeGreaterThan(15_000);
});
