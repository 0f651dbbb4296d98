import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { ROOT, scratch } from '../support/processes.ts';
import { newDatabaseUrl } from '../support/store.ts';
import { ADMIN, GOOD, openRig, task } from './rig.ts';

const [MINUTE, HOUR, DAY] = [60, 3600, 86_400];

async function rigFor(keys, start, more) {
  const place = { dir: scratch(), databaseUrl: await newDatabaseUrl() };
  const rig = await openRig(place, { scheduled_tasks: keys ? [task(keys)] : [], ...more }, start);
  onTestFinished(() => rig.close());
  return rig;
}

/** Each run as the day and the time at which it began, and each gap with its size. */
async function story(rig, name) {
  const history = await rig.history(name);
  return history.map(({ started_at, missed }) => started_at.slice(8, 16) + (missed ? ` missed ${missed}` : ''));
}

async function restart(rig, meanwhile) {
  await rig.close();
  meanwhile?.();
  await rig.open();
}

function holdRuns(rig) {
  let release = null;
  const held = new Promise((resolve) => {
    release = () => resolve(GOOD);
  });
  rig.perform = (_task, _run, stopping) => {
    stopping.addEventListener('abort', release);
    return held;
  };
  return release;
}

describe('after downtime', () => {
  it('an interval runs once, records the gap, and keeps its beat', async () => {
    const rig = await rigFor({ interval_seconds: 10 * MINUTE });
    await rig.pass(10 * MINUTE);
    await restart(rig, () => rig.wait(DAY + 3 * MINUTE));
    await rig.pass(7 * MINUTE, MINUTE);

    expect(await story(rig)).toEqual(['04T00:10', '04T00:20 missed 143', '05T00:13', '05T00:20']);
    expect((await rig.show()).counts).toEqual({ good: 3, missed: 143 });
  });

  it('a nightly task is not run at noon', async () => {
    const rig = await rigFor({ cron: '0 2 * * *' });
    await restart(rig, () => rig.wait(2 * DAY + 12 * HOUR));
    await rig.pass(14 * HOUR, HOUR);

    expect(await story(rig)).toEqual(['04T02:00 missed 3', '07T02:00']);
  });

  it('a nightly task that is a minute late still runs', async () => {
    const rig = await rigFor({ cron: '0 2 * * *' });
    await restart(rig, () => rig.wait(2 * HOUR + MINUTE));

    expect(await story(rig)).toEqual(['04T02:01']);
  });

  it('a run that was cut off is recorded as such, and not repeated', async () => {
    const rig = await rigFor({ interval_seconds: MINUTE });
    holdRuns(rig);
    rig.wait(MINUTE);
    await rig.scheduler.tick();
    await restart(rig);

    expect(await rig.show()).toMatchObject({
      state: 'new',
      activity: 'waiting',
      history: [{ outcome: 'interrupted' }],
    });
  });
});

describe('when the clocks change', () => {
  const berlin = (cron) => ({ cron, timezone: 'Europe/Berlin' });

  it.each([
    ['a time that spring skips', '30 2 * * *', '2027-03-27T00:00:00Z', 72, ['27T01:30', '28T01:00', '29T00:30']],
    ['a time that autumn repeats', '30 2 * * *', '2027-10-30T00:00:00Z', 72, ['30T00:30', '31T00:30', '01T01:30']],
    ['an hourly task in spring', '0 * * * *', '2027-03-27T23:30:00Z', 3, ['28T00:00', '28T01:00', '28T02:00']],
    ['an hourly task in autumn', '0 * * * *', '2027-10-30T23:30:00Z', 3, ['31T00:00', '31T01:00', '31T02:00']],
  ])('%s runs once each time', async (_what, cron, start, hours, expected) => {
    const rig = await rigFor(berlin(cron), start);
    await rig.pass(hours * HOUR, 30 * MINUTE);

    expect(await story(rig)).toEqual(expected);
  });

  it.each([HOUR, -HOUR, 400 * DAY, -400 * DAY])(
    'an interval goes by time that has passed, across a step of %i s',
    async (step) => {
      const rig = await rigFor({ interval_seconds: 10 * MINUTE });
      await rig.pass(15 * MINUTE, MINUTE);
      rig.setClock(step);
      await rig.pass(4 * MINUTE, MINUTE);
      expect((await rig.show()).counts).toEqual({ good: 1 });

      await rig.pass(11 * MINUTE, MINUTE);
      expect((await rig.show()).counts).toEqual({ good: 3 });
    },
  );

  it('a time of cron that the clock is set back over does not come twice, even after a restart', async () => {
    const rig = await rigFor({ cron: '0 2 * * *' });
    await rig.pass(2 * HOUR, HOUR);
    rig.setClock(-HOUR);
    await rig.pass(30 * MINUTE);
    await restart(rig);
    await rig.pass(2 * HOUR, 30 * MINUTE);

    expect(await story(rig)).toEqual(['04T02:00']);
  });

  it('a time of cron that the clock is set forward over is run', async () => {
    const rig = await rigFor({ cron: '0 2 * * *' });
    await rig.pass(90 * MINUTE);
    rig.setClock(HOUR);
    await rig.pass(2 * MINUTE, MINUTE);

    expect(await story(rig)).toEqual(['04T02:31']);
  });

  it.each([{ cron: '0 * * * *' }, { interval_seconds: HOUR }])(
    '%o goes on once a clock that was years ahead is put right',
    async (keys) => {
      const rig = await rigFor(keys, '2099-01-04T00:00:00Z');
      await restart(rig, () => rig.setClock(-72 * 365 * DAY));
      await rig.pass(HOUR);

      expect((await rig.show()).counts).toEqual({ good: 1 });
    },
  );
});

describe('a reload', () => {
  it.each([{ cron: '* * * * *' }, { interval_seconds: MINUTE }])(
    'on either side of a time neither doubles nor delays %o',
    async (keys) => {
      const rig = await rigFor(keys);
      for (const seconds of [59, 1, 0.001, 59.999]) {
        rig.reload({ scheduled_tasks: [task({ ...keys, argv: ['echo', String(seconds)] })] });
        await rig.pass(seconds);
      }

      expect(await story(rig)).toEqual(['04T00:01', '04T00:02']);
    },
  );

  it('takes up a new interval, and keeps the history', async () => {
    const rig = await rigFor({ interval_seconds: HOUR });
    await rig.pass(HOUR);
    rig.reload({ scheduled_tasks: [task({ interval_seconds: MINUTE })] });
    await rig.tick();
    await rig.pass(MINUTE);

    expect(await story(rig)).toEqual(['04T01:00', '04T01:01']);
  });

  it("does not show one host's history under a task that has moved to another", async () => {
    const rig = await rigFor({ interval_seconds: MINUTE });
    await rig.pass(MINUTE);
    rig.reload({ scheduled_tasks: [task({ interval_seconds: MINUTE, agent_id: 'web-2' })] });
    expect(await story(rig)).toEqual([]);

    rig.reload({ scheduled_tasks: [task({ interval_seconds: MINUTE })] });
    expect(await story(rig)).toEqual(['04T00:01']);
  });
});

describe('runs of one task', () => {
  it('never overlap, and the times that a slow one covers are a gap', async () => {
    const rig = await rigFor({ interval_seconds: MINUTE });
    const release = holdRuns(rig);
    for (const _ of [1, 2, 3]) {
      rig.wait(MINUTE);
      await rig.scheduler.tick();
    }
    await expect(rig.schedules.run(ADMIN, 'up')).rejects.toMatchObject({ code: 'CONFLICT' });
    release();
    await rig.scheduler.idle();
    await rig.pass(MINUTE, 30);

    expect(await story(rig)).toEqual(['04T00:01', '04T00:02 missed 2', '04T00:04']);
  });

  it('are claimed in the database, so two schedulers start one', async () => {
    const rig = await rigFor({ interval_seconds: MINUTE });
    const twin = rig.twin();
    await twin.tick();
    rig.wait(MINUTE);
    await Promise.all([twin.tick(), rig.tick()]);
    await twin.idle();

    expect(await story(rig)).toEqual(['04T00:01']);
  });

  it('stop for a pause, which outlasts a restart and leaves no gap', async () => {
    const rig = await rigFor({ interval_seconds: HOUR });
    await rig.schedules.pause(ADMIN, 'up', {});
    await restart(rig);
    await rig.pass(150 * MINUTE, 30 * MINUTE);
    await rig.schedules.resume(ADMIN, 'up');
    await rig.pass(30 * MINUTE, 10 * MINUTE);

    expect(await story(rig)).toEqual(['04T03:00']);
  });
});

describe('an added task', () => {
  const kept = JSON.parse(readFileSync(join(ROOT, 'test/fixtures/schedules-v1/rows.json'), 'utf8'));
  const { request } = JSON.parse(kept.schedules[0].added_json);

  it('runs at once, and not after its time is up, even if runs were missed', async () => {
    const rig = await rigFor();
    await rig.schedules.add(ADMIN, { ...request, name: 'up', interval_seconds: HOUR, duration_seconds: 4 * HOUR });
    await rig.tick();
    await rig.pass(HOUR);
    await restart(rig, () => rig.wait(DAY));
    await rig.pass(HOUR);

    expect(await story(rig)).toEqual(['04T00:00', '04T01:00', '04T02:00 missed 2']);
    expect(await rig.show()).toMatchObject({ activity: 'ended', next_at: null });
    await expect(rig.schedules.run(ADMIN, 'up')).rejects.toMatchObject({ code: 'CONFLICT' });
  });

  it('that was stored in format 1 goes on', async () => {
    const rig = await rigFor();
    for (const [table, rows] of Object.entries(kept)) await rig.services.db.insertInto(table).values(rows).execute();
    await rig.pass(10 * MINUTE);

    expect(await rig.show('answers')).toMatchObject({ state: 'good', runs_as: 'alice', counts: { bad: 1, good: 1 } });
  });
});

it('history is cut to its newest runs, and to its days', async () => {
  const limits = { schedule_history_runs: 5, schedule_history_days: 1 };
  const rig = await rigFor({ interval_seconds: HOUR }, undefined, limits);
  const numbers = async () => (await rig.history()).map(({ n }) => n);
  await rig.pass(8 * HOUR, HOUR);
  await rig.prune();
  expect(await numbers()).toEqual([4, 5, 6, 7, 8]);

  rig.wait(22.5 * HOUR);
  await rig.prune();
  expect(await numbers()).toEqual([7, 8]);

  rig.reload({ scheduled_tasks: [] });
  await rig.pass(DAY);
  await rig.prune();
  expect(await rig.services.db.selectFrom('schedules').selectAll().execute()).toEqual([]);
});
