import { expect, it, onTestFinished } from 'vitest';
import { scratch } from '../support/processes.ts';
import { newDatabaseUrl } from '../support/store.ts';
import { ADMIN, openRig, task } from './rig.ts';

const OUTCOMES = {
  g: 'good',
  b: 'bad',
  u: 'unreachable',
  '?': 'invalid',
  r: 'refused',
  t: 'own_trial',
  i: 'interrupted',
};

/** One run a letter. No two of them give the same reason. */
async function play(letters, keys) {
  const place = { dir: scratch(), databaseUrl: await newDatabaseUrl() };
  const rig = await openRig(place, { scheduled_tasks: [task({ interval_seconds: 60, ...keys })] });
  onTestFinished(() => rig.close());
  for (const [index, letter] of [...letters].entries()) {
    rig.perform = async () => ({
      outcome: OUTCOMES[letter],
      reason: `${index} requests are waiting`,
      latencyMs: index,
    });
    await rig.pass(keys?.interval_seconds ?? 60);
  }
  return rig;
}

it.each([
  ['nothing for a task that is good', 'ggg', {}, 'good', []],
  ['once, however the output changes', 'gbbbb', {}, 'bad', ['up firing']],
  ['a task that was never good', 'b', {}, 'bad', ['up firing']],
  ['each outage', 'gbgbg', {}, 'good', ['up resolved', 'up resolved']],
  ['nothing for flapping', 'gbbgbgbbg', { for: '2m' }, 'good', []],
  ['what outlasts `for`', 'gbbb', { for: '2m' }, 'bad', ['up firing']],
  ['no recovery that does not last', 'gbbbggbgg', { for: '2m' }, 'bad', ['up firing']],
  ['a recovery that lasts', 'gbbbggg', { for: '2m' }, 'good', ['up resolved']],
  ['a task that fails in a new way each time', 'gu?b', { for: '2m' }, 'bad', ['up firing']],
  ['an unreachable host as such', 'guu', {}, 'unreachable', ['up:unreachable firing']],
  ['no recovery when a bad host is lost', 'gbu', {}, 'unreachable', ['up firing', 'up:unreachable firing']],
  ['once for runs that give no answer', 'g?r?', {}, 'invalid', ['up:blocked firing']],
  ['nothing for an outage of our own', 'gtttg', {}, 'good', []],
  ['an outage that outlasts our trial', 'gttb', {}, 'bad', ['up firing']],
  ['an outage that is blamed on us for hours', 'gtttt', { interval_seconds: 3600 }, 'invalid', ['up:blocked firing']],
  ['nothing for a run or two that were cut off', 'giigii', {}, 'good', []],
  ['runs that are always cut off', 'giii', {}, 'invalid', ['up:blocked firing']],
])('pages %s', async (_what, letters, keys, state, alerts) => {
  const rig = await play(letters, keys);

  expect((await rig.show()).state).toBe(state);
  expect(await rig.alerts()).toEqual(alerts.map((alert) => `scheduled:${alert}`));
});

it.each([
  ['is still bad', {}, ['up:paused firing', 'up firing']],
  ['pauses itself again', { hasLeftDamage: true }, ['up:paused resolved', 'up:paused firing']],
])('pages a task that was resumed and %s', async (_what, next, alerts) => {
  const rig = await play('g');
  rig.perform = async () => ({ outcome: 'bad', reason: 'it did not come back', hasLeftDamage: true });
  await rig.pass(60);
  await rig.schedules.resume(ADMIN, 'up');

  rig.perform = async () => ({ outcome: 'bad', reason: 'it is down', ...next });
  await rig.pass(180, 60);

  expect(await rig.alerts()).toEqual(alerts.map((alert) => `scheduled:${alert}`));
});

it('counts only good and bad runs towards availability and latency', async () => {
  const rig = await play('gggbut?');

  expect(await rig.show()).toMatchObject({ availability: 0.75, latency: { p50_ms: 1, p95_ms: 3, max_ms: 3 } });
});

it('keeps the labels of a task for the page about its removal', async () => {
  const rig = await play('g', { labels: { team: 'db' } });
  rig.perform = async () => {
    rig.reload({ scheduled_tasks: [] });
    return { outcome: 'bad', reason: 'it did not come back', hasLeftDamage: true };
  };
  await rig.pass(60);

  expect(await rig.services.alerts.firing('soak')).toMatchObject([{ labels_json: '{"team":"db"}' }]);
});

it('ends the page of a task that leaves the config', async () => {
  const rig = await play('b');
  rig.reload({ scheduled_tasks: [] });
  await rig.tick();

  expect(await rig.alerts()).toEqual(['scheduled:up resolved']);
});

it.each([
  ['for a day if its run left damage', true, ['scheduled:up:removed']],
  ['nothing if its run left none', false, []],
])('a task that is removed during a run pages %s', async (_what, hasLeftDamage, pages) => {
  const rig = await play('g');
  rig.perform = async () => {
    rig.reload({ scheduled_tasks: [] });
    return { outcome: 'bad', reason: 'it did not come back', hasLeftDamage };
  };
  await rig.pass(60);

  for (const state of ['firing', 'resolved']) {
    rig.wait(50_000);
    await rig.prune();
    expect(await rig.alerts()).toEqual(pages.map((page) => `${page} ${state}`));
  }
});
