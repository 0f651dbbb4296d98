import { expect, it, vi } from 'vitest';
import { AGENTS, example, shareAiFleet, shellTurn } from '../support/ai-fleet.ts';
import { expectSound, shareBrowser } from '../support/browser.ts';

vi.setConfig({ testTimeout: 300_000 });

const fleet = shareAiFleet();
const open = shareBrowser(fleet);
const pathOf = ({ campaign_id }, { trial_id }) => `/ui/campaigns/${campaign_id}/trials/${trial_id}?tab=story`;

it('shows the second payment whole, marks it, and leads from its line to its record', async (context) => {
  const run = await fleet.run('careless', example('pay-once'), '--source', AGENTS, '--no-preflight');
  const page = await open(context, pathOf(run, run.trials['pay-once faulted']));

  expect(await page.locator('.expectation .bad dd').first().innerText()).toMatch(/PAY-000001.*PAY-000002/s);
  const wrong = page.locator('.story .wrong');
  expect(await wrong.innerText()).toMatch(/committed.*PAY-000002.*First wrong step/s);
  expect(await page.locator('.story li:not(:has(b a))').count()).toBe(0);
  await expectSound(page);

  await wrong.getByRole('link', { name: 'committed' }).click();
  const record = JSON.parse(await page.locator('.cited').getByRole('figure').innerText());
  expect(record).toMatchObject({ type: 'effect', tool: 'pay_invoice', receipt: 'PAY-000002' });
  await page.locator('summary', { hasText: 'poll' }).last().click();
  await page.getByText('Its output holds page 1 of what the host recorded').waitFor();
  expect(await page.locator('main').innerText()).not.toMatch(/[A-Za-z0-9+/]{200}/);
  await expectSound(page);
});

it('badges each turn by its own checks', async (context) => {
  const run = await fleet.run('shell', fleet.write('turns', { turns: [shellTurn('echo done'), shellTurn('echo no')] }));
  const page = await open(context, pathOf(run, run.trials['turns control']));

  await expect.poll(() => page.locator('.sides .badge').allInnerTexts()).toEqual(['checks held', 'a check broke']);
});

it('numbers a trial by its place in the plan while an earlier one is under way, and after a resume', async (context) => {
  // Whichever trial asks the model first is held.
  const held = { requests: 0 };
  const released = new Promise((resolve) => Object.assign(held, { resolve }));
  fleet.reply = async () => {
    held.requests += 1;
    if (held.requests === 1) await released;
    return { text: 'done' };
  };
  const ask = `${process.execPath} -e "fetch(process.env.OPENAI_BASE_URL + '/chat/completions', { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify({ messages: [{ role: 'user', content: 'hi' }] }) }).then(() => console.log('done'))"`;
  const scenarios = [{ version: 1, kind: 'ai', id: 'numbered', turns: [shellTurn(ask)] }];
  const body = { scenarios, agent: 'web-1', target: { runtime: 'shell' }, trials: 3 };
  const { id } = (await fleet.api('/api/campaigns', { body })).body;
  const page = await open(context, `/ui/campaigns/${id}`);
  const links = () =>
    page
      .locator('.trial-links a')
      .evaluateAll((all) => all.map(({ href, text }) => `${href.split('/').at(-1)} ${text}`));

  await expect.poll(links, { timeout: 120_000 }).toHaveLength(2);
  const early = await links();
  await fleet.api(`/api/campaigns/${id}/stop`, { body: {} });
  held.resolve();
  await page.getByRole('button', { name: 'Resume', exact: true }).click();
  await page.getByRole('button', { name: 'Resume it' }).click();

  await expect.poll(links, { timeout: 120_000 }).toHaveLength(4);
  expect(await links()).toEqual(expect.arrayContaining(early));
  expect((await fleet.cli(['campaign', 'verify', page.url().split('/').at(-1)])).code).toBe(0);
});
