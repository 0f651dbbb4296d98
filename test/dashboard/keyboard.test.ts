import { expect, it } from 'vitest';
import { addAbsentHosts } from '../support/absent-hosts.ts';
import { shareBrowser } from '../support/browser.ts';
import { shareFleet } from '../support/fleet.ts';
import { until } from '../support/processes.ts';
import { newToy, toyEntries } from '../support/toy-service.ts';

// Nothing here clicks, fills or focuses. Each control is reached with Tab, as a person without a mouse reaches it.

const ECHO = {
  name: 'echo',
  forms: [
    { args: ['read', { regex: '.+' }], tier: 'read' },
    { args: ['admin', { regex: '.+' }], tier: 'admin' },
  ],
};
const fleet = shareFleet({
  allowed_commands: (dir) => [ECHO, ...toyEntries(dir)],
  gateway: { require_approval_tiers: ['admin'] },
});
const open = shareBrowser(fleet);

const MOST_STOPS = 150;

const button = (within, name) => within.getByRole('button', { name, exact: true }).first();
const link = (within, name) => within.getByRole('link', { name }).first();
const see = (within, text) => within.getByText(text).first().waitFor();
const hasFocus = (target) => target.evaluate((element) => element === document.activeElement);

/** Runs in the page, and notes each stop of Tab that has no ring, or is hidden or out of sight. */
function watchFocus() {
  window.unseen = [];
  addEventListener('keyup', ({ key }) => {
    const element = document.activeElement;
    // Between the last control and the first, the focus is in the browser's own bars.
    if (key !== 'Tab' || element === document.body) return;
    const { outlineStyle, outlineWidth } = getComputedStyle(element);
    const isOnTop = ({ left, top, width, height }) =>
      [0.1, 0.5, 0.9].some((part) =>
        element.contains(document.elementFromPoint(left + width / 2, top + height * part)),
      );
    const hasRing = outlineStyle !== 'none' && Number.parseFloat(outlineWidth) >= 1;
    if (!hasRing || ![...element.getClientRects()].some(isOnTop)) window.unseen.push(element.outerHTML);
  });
}

async function tabTo(target) {
  const page = target.page();
  const element = await target.elementHandle();
  for (let stops = 0; !(await hasFocus(element)); stops++) {
    if (stops === MOST_STOPS) throw new Error(`Tab does not reach ${target}`);
    await page.keyboard.press('Tab');
  }
  expect(await page.evaluate(() => window.unseen)).toEqual([]);
}

async function press(target, key = 'Enter') {
  await tabTo(target);
  await target.page().keyboard.press(key);
}

async function type(target, text) {
  await press(target, 'ControlOrMeta+a');
  await target.page().keyboard.type(text);
}

async function go(page, section) {
  await press(link(page.getByRole('navigation', { name: 'Main' }), section));
  await page.getByRole('heading', { name: section, level: 1 }).waitFor();
}

/** Opens the dialog, goes round it in both directions, and leaves it with Escape. */
async function expectTrapAndReturn(opener) {
  const page = opener.page();
  await press(opener);
  await page.getByRole('dialog').waitFor();
  const place = () => (document.activeElement.closest('dialog') ? 'dialog' : document.activeElement.tagName);
  expect(await page.evaluate(place)).toBe('dialog');
  for (const key of ['Tab', 'Shift+Tab'].flatMap((each) => Array(8).fill(each))) {
    await page.keyboard.press(key);
    expect(['dialog', 'BODY']).toContain(await page.evaluate(place));
  }
  await page.keyboard.press('Escape');
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  expect(await hasFocus(opener)).toBe(true);
}

/** The control that had the focus has gone, and the focus must not have gone with it. */
async function expectFocusKept(page) {
  await expect.poll(() => page.evaluate(() => document.activeElement.closest('main') !== null)).toBe(true);
}

async function signIn(context) {
  const page = await open(context, (await fleet.cli(['dashboard'])).stdout.trim(), { token: null });
  await link(page, 'web-1').waitFor();
  await page.evaluate(watchFocus);
  context.onTestFinished(() => expect(page.problems).toEqual([]));
  return page;
}

it('signs in, skips to the content, visits each section and signs out', async (context) => {
  const page = await signIn(context);
  await page.keyboard.press('Tab');
  expect(await hasFocus(link(page, 'Skip to the content'))).toBe(true);
  await page.keyboard.press('Enter');
  await expectFocusKept(page);
  for (const section of ['Approvals', 'Campaigns', 'History', 'Schedules', 'Audit', 'Fleet']) {
    await go(page, section);
    await expectFocusKept(page);
  }
  await press(button(page, 'Sign out'));
  await see(page, 'Sign in to Myrmex');
});

it('runs a command, finds it in the audit log, opens its signed entry and saves an extract', async (context) => {
  await fleet.call(['echo', 'read', 'something else']);
  const page = await signIn(context);
  await press(link(page, 'web-1'));
  await press(link(page, 'Run a command'));
  await type(page.getByRole('main').getByRole('textbox').first(), 'by keyboard');
  await page.keyboard.press('Enter');
  await see(page.getByRole('figure', { name: 'stdout' }), 'read by keyboard');

  await go(page, 'Audit');
  await expectTrapAndReturn(button(page, 'Host: Any host'));
  await page.keyboard.press('Enter');
  await type(page.getByLabel('Find'), 'web');
  await page.keyboard.press('Enter');
  await expect.poll(() => hasFocus(button(page, 'Host: web-1'))).toBe(true);
  await type(page.getByLabel('Caller'), 'admin');
  await type(page.getByLabel('From (UTC)'), '1h');
  await press(page.getByLabel('Tier'), 'ArrowDown');
  await type(page.getByLabel('Text'), 'by keyboard');
  await page.waitForURL(/text=by\+keyboard/);
  const asked = { agent: 'web-1', caller: 'admin', since: '1h', tier: 'read', text: 'by keyboard' };
  expect(Object.fromEntries(new URL(page.url()).searchParams)).toEqual(asked);
  const rows = page.getByRole('table', { name: 'Calls' }).locator('tbody tr');
  await expect.poll(() => rows.allTextContents()).toEqual([expect.stringContaining('by keyboard')]);

  await press(button(page, 'Extract'));
  await see(page, 'It holds 1 call');
  const saving = page.waitForEvent('download');
  await press(button(page, 'Download'));
  await saving;
  await expect.poll(() => hasFocus(button(page, 'Extract'))).toBe(true);

  await expectTrapAndReturn(button(page, 'Details'));
  await page.keyboard.press('Enter');
  await press(link(page, /^Entry \d+ of web-1/));
  await expect
    .poll(() => page.evaluate(() => document.activeElement.closest('tr')?.textContent))
    .toContain('by keyboard');
});

it('approves a call', async (context) => {
  await fleet.call(['echo', 'admin', 'please'], { token: (await fleet.issue({ name: 'alice' })).token });
  const page = await signIn(context);
  await go(page, 'Approvals');
  await expectTrapAndReturn(button(page, 'Approve'));
  await page.keyboard.press('Enter');
  await press(button(page.getByRole('dialog'), 'Approve'));
  await until(() => fleet.agent.entries('call.started').some(({ approver }) => approver === 'admin'));
  await button(page, 'Approve').waitFor({ state: 'detached' });
  await expectFocusKept(page);
});

it('halts, and clears the halt', async (context) => {
  const toy = newToy(fleet);
  await fleet.call(toy.step('freeze').argv);
  const page = await signIn(context);
  await expectTrapAndReturn(button(page, 'Halt'));
  await page.keyboard.press('Enter');
  await type(page.getByLabel('Reason'), 'a drill');
  await press(button(page, 'Halt now'));
  await see(page, 'ended 1 lease');
  expect(toy.has('frozen')).toBe(false);
  await press(button(page, 'Close'));
  await expect.poll(() => hasFocus(button(page, 'Halt'))).toBe(true);

  await press(button(page, 'Clear halt'));
  await button(page, 'Clear halt').waitFor({ state: 'detached' });
  expect((await fleet.api('/api/status')).body.halts).toEqual([]);
  await expectFocusKept(page);
});

it('starts a campaign, and reads its verdict', async (context) => {
  const page = await signIn(context);
  await go(page, 'Campaigns');
  await press(link(page, 'New campaign'));
  await press(link(page, 'Written'));
  await type(page.getByLabel('Scenario', { exact: true }), JSON.stringify(newToy(fleet).probe()));
  await type(page.getByLabel('Host', { exact: true }), 'web-1');
  await press(page.getByLabel('Execute on hosts'), 'Space');
  await type(page.getByLabel('Trials of each scenario'), '1');
  await press(button(page, 'Start campaign'));
  await see(page, '1 passed');
  await expectFocusKept(page);
  await press(link(page, /^Trial 1 /));
  await link(page, 'Evidence').waitFor();
});

it('pages past 50 hosts', async (context) => {
  await addAbsentHosts(fleet, 'www-', 2, 60);
  const page = await signIn(context);
  await press(link(page, 'Next page'));
  await link(page, 'www-60').waitFor();
  await expectFocusKept(page);
  await press(link(page, 'www-60'));
  await page.getByRole('heading', { name: 'www-60' }).waitFor();
});
