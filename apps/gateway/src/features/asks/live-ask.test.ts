import { readFileSync } from 'node:fs';
import { LIMITS, silentEnding } from '@myrmex/protocol';
import { describe, expect, it, vi } from 'vitest';
import { openTestStore } from '../../../../../test/support/store.ts';
import { DatabaseUnreachable } from '../../base/errors.ts';
import { narrowedTo } from './admission.ts';
import { Asks } from './asks.ts';
import { LiveAsk } from './live-ask.ts';
import { AskStore } from './store.ts';

const KEPT = JSON.parse(readFileSync(new URL('../../../../../test/fixtures/ask-v1/ask.json', import.meta.url), 'utf8'));
const LOOK = { agent_id: 'web-1', tool: 'get_metrics', arguments: {} };
const NO_USAGE = { requests: 0, tokens: 0 };
const stored = (changes) => ({ ask: { ...KEPT, ...changes }, tokenId: 'tok_1', requestSha256: '' });

async function openStore() {
  return new AskStore(await openTestStore());
}

async function openAsk({ seconds = 600, status = 'success', error } = {}) {
  const sent = [];
  const gate = {
    async callStep(_tokenId, step) {
      sent.push(step);
      return { call_id: 'call_1', ...step, ...silentEnding(status, error), receipts: [] };
    },
  };
  const parts = { askStore: await openStore(), gate, journal: { async after() {} }, now: () => new Date() };
  const start = { caller: {}, job: { bounds: { steps: 2, tokens: 100, seconds } } };
  return { sent, live: new LiveAsk(parts, stored({ state: 'running', steps: [], usage: NO_USAGE }), start) };
}

describe('whatever its orchestrator does, an ask', () => {
  it('takes a step of one number once', async () => {
    const { live, sent } = await openAsk();
    await Promise.all([1, 1].map((n) => live.step({ n, step: LOOK, usage: NO_USAGE })));
    expect(sent).toHaveLength(1);
  });

  it.each([
    ['time', { seconds: 0 }, NO_USAGE],
    ['tokens', {}, { requests: 1, tokens: 101 }],
  ])('takes no step once its %s has run out', async (_what, bounds, usage) => {
    const { live, sent } = await openAsk(bounds);
    expect(await live.step({ n: 1, step: LOOK, usage })).toBeNull();
    expect({ code: (await live.ended).error.code, sent }).toEqual({ code: 'ASK_LIMIT_REACHED', sent: [] });
  });

  it.each([
    ['unreachable', 'AGENT_OFFLINE', 'ok'],
    ['unreachable', 'AGENT_OFFLINE', 'problem'],
    ['unknown', 'CONNECTION_LOST', 'ok'],
  ])('whose only step was %s (%s) is not %s', async (status, code, claim) => {
    const { live } = await openAsk({ status, error: { code, message: '' } });
    await live.step({ n: 1, step: LOOK, usage: NO_USAGE });
    const ended = await live.finish({ usage: NO_USAGE, outcome: { status: claim, answer: 'Trust me.' } });
    expect(ended).toMatchObject({ status: 'unknown', error: { code } });
  });
});

it('a standing grant covers only the argv and host that were granted', () => {
  const call = (...argv) => ({ agent_id: 'web-1', tool: 'run_command', arguments: {}, argv, tier: 'chaos' });
  const grant = { calls_json: JSON.stringify([call('mkdir', '/a'), call('mkdir', '/b')]) };
  const covers = (agent, given) =>
    narrowedTo(grant, agent, { tool: 'run_command', arguments: { name: 'mkdir', args: ['/b'], ...given } });

  expect(JSON.parse(covers('web-1').calls_json)).toEqual([call('mkdir', '/b')]);
  expect(covers('db-1')).toBeUndefined();
  for (const given of [{ args: ['/c'] }, { stdin: 'x' }, { on_abort: [['reboot']] }])
    expect(covers('web-1', given)).toBeUndefined();
});

describe('the store', () => {
  it('reads a kept ask, and refuses one of a later version', async () => {
    const store = await openStore();
    await store.save(stored({}));
    await store.save(stored({ id: 'ask_later', version: 2 }));
    expect((await store.find(KEPT.id)).ask).toEqual(KEPT);
    await expect(store.find('ask_later')).rejects.toThrow('a newer release wrote ask_later');
  });

  it('keeps the newest for a week, and any that is open', async () => {
    const store = await openStore();
    const has = (...ids) => Promise.all(ids.map(async (id) => Boolean(await store.find(`ask_${id}`))));
    await store.save(stored({ id: 'ask_open', created_at: new Date(0).toISOString(), ended_at: null }));
    for (let n = 0; n <= LIMITS.kept_asks; n++)
      await store.save(stored({ id: `ask_${n}`, created_at: new Date(n).toISOString() }));

    await store.forgetOld(new Date(86_400_000));
    expect(await has('open', 0, 1)).toEqual([true, false, true]);
    await store.forgetOld(new Date(8 * 86_400_000));
    expect(await has('open', LIMITS.kept_asks)).toEqual([true, false]);
  });
});

it('does not count as recovered while the database has not taken the ending of an ask that was left open', async () => {
  const askStore = await openStore();
  await askStore.save(stored({ state: 'running', ended_at: null, steps: [] }));
  const asks = new Asks({ askStore, journal: { after() {} }, logger: { warn() {} }, now: () => new Date() });
  vi.spyOn(askStore, 'save').mockRejectedValueOnce(new DatabaseUnreachable('it has restarted'));

  await expect(asks.recover()).rejects.toThrow('it has restarted');
  await asks.recover();

  expect(await askStore.open()).toEqual([]);
});
