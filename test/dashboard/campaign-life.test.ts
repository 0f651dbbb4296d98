import { readFileSync } from 'node:fs';
import { describe, expect, it, vi } from 'vitest';
import { expectSound, MARKUP, shareBrowser } from '../support/browser.ts';
import { shareFleet } from '../support/fleet.ts';
import { newPlay, playerEntries } from '../support/scripted-trials.ts';
import { inStore } from '../support/store.ts';
import { endOf, newToy, runToEnd, startRun, toyEntries } from '../support/toy-service.ts';

vi.setConfig({ testTimeout: 300_000 });

const fleet = shareFleet({
  allowed_commands: (dir) => [...playerEntries(dir), ...toyEntries(dir)],
  gateway: { execution_enabled: true },
});
const open = shareBrowser(fleet);

const press = (within, name) => within.getByRole('button', { name, exact: true }).click();
const follow = (within, name) => within.getByRole('link', { name, exact: true }).click();
const see = (within, text) => within.getByText(text).first().waitFor();
const badge = (page, text) =>
  page.locator('.page-head .badge').getByText(text, { exact: true }).waitFor({ timeout: 200_000 });
const field = (page, label) => page.getByLabel(label, { exact: true });
const idOn = (page) => page.url().split('/').at(-1);

async function confirm(page, opener, verb) {
  await press(page, opener);
  await press(page.getByRole('dialog'), verb);
}

async function saved(page, name) {
  const [file] = await Promise.all([page.waitForEvent('download'), press(page, name)]);
  return readFileSync(await file.path(), 'utf8');
}

async function freeze(scenario, trials) {
  const { campaign } = await runToEnd(fleet, scenario, { trials });
  return (await fleet.api('/api/benchmarks', { body: { run_id: campaign.id } })).body;
}

it('stops a run, resumes it with its failed trial, runs it again, and gives its scenario back', async (context) => {
  const play = newPlay(fleet, 'orders', ['fail', 'hang', 'pass'], { title: MARKUP });
  const page = await open(context, '/ui/campaigns');
  const { id } = (await startRun(fleet, play.scenario, { trials: 3 })).body;
  await page.goto(`/ui/campaigns/${id}`);
  await press(page, 'Stop');
  await see(page.getByRole('dialog'), /stays invalid for good.*resume the rest/);
  await play.cutShort(id, () => press(page, 'Stop it'));

  await confirm(page, 'Resume', 'Resume it');
  await badge(page, 'finished');
  await badge(page, 'failed');
  expect(await page.locator('.tally .badge').allInnerTexts()).toEqual(['1 failed', '1 invalid', '2 passed']);
  await see(page, /resumes run_\w+, and keeps the 2 trials/);
  expect(await saved(page, 'Report')).toContain('1 was cut short');
  await expectSound(page);

  await follow(page, id);
  await see(page, 'It was resumed');
  expect(await page.getByRole('button', { name: 'Resume' }).count()).toBe(0);
  await confirm(page, 'Run again', 'Run it again');
  await badge(page, 'passed');
  await see(page, '3 passed');

  await page.getByText('Its scenarios, to save or change').click();
  expect(JSON.parse(await saved(page, 'Save orders.json'))).toEqual(play.scenario);
  await expectSound(page);
  await follow(page, 'Change and run');
  await expect.poll(() => field(page, 'Trials of each scenario').inputValue()).toBe('3');
  expect(JSON.parse(await field(page, 'Scenario').inputValue())).toEqual(play.scenario);
  expect(await field(page, 'Host').inputValue()).toBe('web-1');
});

describe('a regression started with the form’s defaults', () => {
  it.for([
    { id: 'collapses', before: Array(10).fill('pass'), now: ['fail'], answer: 'failed' },
    { id: 'thin', before: ['pass'], now: ['fail'], answer: 'failed' },
    { id: 'weak', before: ['pass', 'fail', 'fail'], now: ['fail'], answer: 'no answer' },
    { id: 'flaky', before: ['fail', ...Array(9).fill('pass')], now: ['fail', 'pass'], answer: 'passed' },
  ])(
    'of $id is $answer on its page, in its report, in the list and in Compare',
    async ({ id, before, now, answer }, context) => {
      const play = newPlay(fleet, id, before);
      const { benchmark_id } = await freeze(play.scenario, before.length);
      play.follow(now);
      const page = await open(context, `/ui/history/${benchmark_id.slice(0, 12)}`);
      await follow(page, 'Run a regression');
      await field(page, 'Execute on hosts').check();
      await press(page, 'Start campaign');

      await badge(page, answer);
      expect(await page.locator('.page-head .badge').allInnerTexts()).toEqual(['finished', answer]);
      expect(await saved(page, 'Report')).toContain(`<title>Myrmex: ${answer},`);
      await follow(page, 'Compare with the baseline');
      await page.getByRole('heading', { name: 'Compare two runs' }).waitFor();
      await see(page, `Comparison: ${answer}`);
      expect((await page.locator('main .good').count()) > 0).toBe(answer === 'passed');

      await page.goto('/ui/campaigns');
      const row = page.getByRole('row', { name: `Regression: ${id} on web-1` });
      await expect.poll(() => row.locator('.badge').allInnerTexts()).toEqual(['finished', answer]);
      await expectSound(page);
    },
  );
});

it('keeps each form over a change of tab, and names fields in its errors', async (context) => {
  const { scenario } = newPlay(fleet, 'kept', ['pass']);
  const page = await open(context, '/ui/campaigns/new');
  await field(page, 'Scope').fill('my concern');
  await press(page, 'Start campaign');
  await see(page, 'the host of a service under "Host", or an AI agent under "Runtime"');
  await follow(page, 'Written');
  await field(page, 'Scenario files').setInputFiles({
    name: 'kept.json',
    mimeType: 'application/json',
    buffer: Buffer.from(JSON.stringify(scenario)),
  });
  await field(page, 'Trials of each scenario').fill('1');
  await field(page, 'Execute on hosts').check();
  await follow(page, 'Explore');
  await expect.poll(() => field(page, 'Scope').inputValue()).toBe('my concern');
  expect(await field(page, 'Execute on hosts').isChecked()).toBe(false);
  await follow(page, 'Written');
  await see(page, 'kept.json');
  // The browser logs each refusal.
  expect(page.problems.splice(0)).toEqual([expect.stringContaining('400')]);
  await expectSound(page);

  await press(page, 'Start campaign');
  await see(page, 'no host is named for this step; fill in "Host"');
  await field(page, 'Host').fill('web-1');
  await press(page, 'Start campaign');
  await see(page, '1 passed');
});

it('takes the start of an id, and says when that is unknown or fits several', async (context) => {
  const { scenario } = newPlay(fleet, 'short', ['pass']);
  const { campaign, trial } = await runToEnd(fleet, scenario);
  const page = await open(context, `/ui/history/${campaign.benchmark_id.slice(0, 12)}`);
  await see(page, 'No baseline yet');
  await page.goto(`/ui/campaigns/${campaign.run_id.slice(0, 12)}/trials/${trial.trial_id.slice(0, 6)}`);
  await badge(page, 'passed');

  await fleet.api('/api/benchmarks', { body: { run_id: campaign.id } });
  await page.goto(`/ui/campaigns/new?tab=regression&benchmark=${campaign.benchmark_id.slice(0, 8)}`);
  expect(await field(page, 'Benchmark').inputValue()).toBe(campaign.benchmark_id);
  await page.goto('/ui/campaigns/new?tab=regression&benchmark=0123456789ab');
  await see(page, 'You can see no benchmark with the id 0123456789ab');
  expect(await page.getByRole('button', { name: 'Start campaign' }).count()).toBe(0);
  await expectSound(page);

  // Ids are random, so a second one with the same start has to be made.
  const start = campaign.run_id.slice(0, 12);
  const other = (await runToEnd(fleet, scenario)).campaign;
  await inStore(fleet, 'update campaigns set run_id = ? where id = ?', `${start}000000000000`, other.id);
  await page.goto(`/ui/campaigns/${start}`);
  await see(page, `The ids of several campaigns start with ${start}`);
});

it('words its progress, and what it waits for, with no phase’s name and no lease’s id', async (context) => {
  const [toy, other] = [newToy(fleet, 'idle-restart'), newToy(fleet)];
  const { lease_id } = await fleet.call(other.step('freeze').argv);
  const started = await startRun(
    fleet,
    toy.killed({ id: 'comes-back', recover: { steps: [toy.step('restart')], within: '5m' } }),
  );
  const page = await open(context, `/ui/campaigns/${started.body.id}`);
  await page.getByRole('heading', { name: 'comes-back on web-1' }).waitFor();
  await see(page, 'comes-back: waiting for another fault or clean-up on web-1 to end');
  await fleet.cli(['lease', 'release', lease_id]);
  await see(page, 'comes-back: waiting for the steady state');
  toy.unset('idle-restart');
  toy.unset('down');
  await endOf(fleet, started);
});

it('saves the report of an explore campaign, and offers Freeze only until it is frozen', async (context) => {
  const { scenario } = newPlay(fleet, 'explored', ['pass'], { title: MARKUP });
  const body = { mode: 'explore', agent: 'web-1', scope: 'lost orders', seeds: [scenario], execute: true, trials: 2 };
  const page = await open(context, `/ui/campaigns/${(await fleet.api('/api/campaigns', { body })).body.id}`);
  const path = page.url();
  await page.getByRole('heading', { name: 'Exploration: lost orders on web-1' }).waitFor();
  await badge(page, 'finished');
  await confirm(page, 'Freeze', 'Freeze it');
  await see(page, 'Memory note');

  await page.goto(path);
  await badge(page, 'baseline');
  expect(await page.getByRole('button', { name: 'Freeze' }).count()).toBe(0);
  const report = await page.context().newPage();
  await report.setContent(await saved(page, 'Report'));
  await see(report, `explored ${MARKUP}`);
  await expectSound(Object.assign(report, { problems: [] }));
});

it('runs a hunt again with its bounds and its seed', async (context) => {
  const body = { mode: 'hunt', agent: 'web-1', scenario: newToy(fleet).frozen(), budget: '5m' };
  const { id } = (await fleet.api('/api/campaigns', { body })).body;
  const page = await open(context, `/ui/campaigns/${id}`);
  await fleet.api(`/api/campaigns/${id}/stop`, { body: {} });

  await confirm(page, 'Run again', 'Run it again');
  await page.locator('dt:text-is("Repeats")').waitFor();

  const boundsOf = async (each) => (await fleet.api(`/api/campaigns/${each}/hunt`)).body.bounds;
  expect(idOn(page)).not.toBe(id);
  expect(await boundsOf(idOn(page))).toEqual(await boundsOf(id));
  await fleet.api(`/api/campaigns/${idOn(page)}/stop`, { body: {} });
});
