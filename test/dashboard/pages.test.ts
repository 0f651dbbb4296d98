import { describe, expect, it } from 'vitest';
import { addAbsentHosts } from '../support/absent-hosts.ts';
import { expectSound, MARKUP, shareBrowser } from '../support/browser.ts';
import { shareFleet } from '../support/fleet.ts';
import { until } from '../support/processes.ts';
import { newToy, toyEntries } from '../support/toy-service.ts';

// A kernel takes any text for a host name, but only from root. So the agent's `os.hostname` gives this one.
const RENAME = `import os from 'node:os'; os.hostname = () => ${JSON.stringify(MARKUP)};`;
const ECHO = { name: 'echo', description: MARKUP, stdin_max_bytes: 100 };
const ECHO_FORMS = [
  { args: ['read', { regex: '.+' }], tier: 'read' },
  { args: ['admin', { regex: '.+' }], tier: 'admin' },
];

const fleet = shareFleet({
  allowed_commands: (dir) => [{ ...ECHO, forms: ECHO_FORMS }, ...toyEntries(dir), { name: 'echo', args_regex: 'dead' }],
  agentEnv: { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(RENAME)}` },
  tags: ['staging'],
  gateway: { require_approval_tiers: ['admin'], trial_settle_seconds: 0 },
});
const open = shareBrowser(fleet);

const button = (within, name) => within.getByRole('button', { name, exact: true });
const follow = (page, name) => page.getByRole('link', { name }).first().click();
const see = (within, text) => within.getByText(text).first().waitFor();
const rowsOf = (page, name) => page.getByRole('table', { name, exact: true }).locator('tbody tr');
const tokenOf = async (name, more) => (await fleet.issue({ name, ...more })).token;

async function confirm(page, opener, verb = opener) {
  await button(page, opener).first().click();
  await button(page.getByRole('dialog'), verb).click();
}

describe('the shell', () => {
  it('signs in once with a link, keeps the cookie out of the reach of scripts, and signs out', async (context) => {
    const link = (await fleet.cli(['dashboard'])).stdout.trim();
    const page = await open(context, link, { token: null });
    await see(page, 'web-1');
    await button(page, 'Switch between light and dark').click();
    await page.reload();
    await see(page, 'web-1');

    const kept = () => [
      document.cookie,
      { ...localStorage },
      { ...sessionStorage },
      document.documentElement.dataset.theme,
    ];
    const stored = { 'myrmex-theme': 'dark', 'myrmex-page-key': expect.any(String) };
    expect(await page.evaluate(kept)).toEqual(['', stored, {}, 'dark']);
    const addresses = await page.evaluate(() => navigation.entries().map(({ url }) => url));
    expect(addresses).toEqual([`${fleet.url}/ui/fleet`]);
    expect(page.problems).toEqual([]);

    await button(page, 'Sign out').click();
    await see(page, 'Sign in to Myrmex');
    expect(await page.context().cookies()).toEqual([]);
    await page.goto(link);
    await see(page, 'login link was used already');
  });

  it('has a loading, an error and an empty state on each page', async (context) => {
    const page = await open(context, '/ui/nowhere/%E2%82%AC');
    await see(page, 'Nothing lives at this address');
    for (const [section, path, ending] of [
      ['Approvals', '/api/approvals', 'Nothing waits for approval'],
      ['Schedules', '/api/schedules', 'Nothing is scheduled'],
      ['Audit', '/api/audit/search', 'No call matches'],
      ['Fleet', '/api/agents', 'web-1'],
      ['web-1', '/api/agents/web-1/metrics', 'Metrics are not polled'],
    ]) {
      let fail = null;
      const failing = new Promise((resolve) => {
        fail = resolve;
      });
      const isHeld = (url) => url.pathname === path;
      await page.route(isHeld, (route) => failing.then(() => route.abort()));
      await follow(page, section);
      await see(page, 'Loading…');
      fail();
      await see(page, 'the connection failed');
      await page.unroute(isHeld);
      // A poll may have mended it first, and taken the button away.
      await button(page, 'Try again').evaluateAll((all) => all[0]?.click());
      await see(page, ending);
    }
  });

  it('halts by keyboard after asking, undoes the fault, and says so until the halt is cleared', async (context) => {
    const toy = newToy(fleet);
    await fleet.call(toy.step('freeze').argv);
    const page = await open(context, '/ui/fleet');
    await button(page, 'Halt').press('Enter');
    await page.getByLabel('Reason').press('Escape');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    expect(toy.has('frozen')).toBe(true);

    await page.keyboard.press('Enter');
    await page.getByLabel('Reason').fill(MARKUP);
    await page.keyboard.press('Enter');
    await see(page, 'Stopped 0 campaigns and ended 1 lease.');
    expect(toy.has('frozen')).toBe(false);
    await button(page, 'Close').click();
    await see(page.getByRole('alert').filter({ hasText: 'The fleet is halted' }), MARKUP);
    await expectSound(page);

    await button(page, 'Clear halt').click();
    await page.getByText('The fleet is halted').waitFor({ state: 'detached' });
    expect((await fleet.api('/api/status')).body.halts).toEqual([]);
  });

  it('halts faults alone if asked to, and clears only the halt whose button is pressed', async (context) => {
    await fleet.api('/api/halt', { body: { kind: 'all' } });
    context.onTestFinished(() => fleet.api('/api/halt/clear', { body: {} }));
    const page = await open(context, '/ui/fleet');
    await button(page, 'Halt').click();
    await page.getByLabel('Halt faults alone').check();
    await button(page, 'Halt now').click();
    await button(page, 'Close').click();

    const banner = page.getByRole('alert').filter({ hasText: 'Faults are halted on the fleet' });
    await button(banner, 'Clear halt').click();
    await banner.waitFor({ state: 'detached' });
    expect((await fleet.api('/api/status')).body.halts).toMatchObject([{ agent_id: null, kind: 'all' }]);
  });

  it('offers a reader no Halt, and shows them the door once their token is revoked', async (context) => {
    const token = await tokenOf('rita', { role: 'read-only', tags: ['staging'] });
    const page = await open(context, '/ui/audit', { token });
    await see(page, 'newest first, as known at');
    expect(await button(page, 'Halt').isDisabled()).toBe(true);
    expect(page.problems).toEqual([]);

    await fleet.api('/api/tokens/revoke', { body: { token: 'rita' } });
    await page.evaluate(() => document.dispatchEvent(new Event('visibilitychange')));
    await see(page, 'Your session has ended.');
  });
});

describe('a host', () => {
  it('shows its allowlist, and builds from it only calls that it permits', async (context) => {
    const page = await open(context, '/ui/fleet/web-1?tab=allowlist');
    await see(page, 'echo read <.+>');
    expect(await page.getByText('dead').count()).toBe(0);
    await expectSound(page);

    await follow(page, 'Use');
    await page.getByLabel('Text after read').fill('--help');
    await see(page, 'This would be refused');
    expect(await button(page, 'Run').isDisabled()).toBe(true);
    await page.getByLabel('Text after read').fill(MARKUP);
    await button(page, 'Run').click();

    expect(await page.getByRole('figure', { name: 'stdout' }).textContent()).toBe(`read ${MARKUP}\n`);
    expect(fleet.agent.entries('call.started').at(-1)).toMatchObject({
      caller: 'admin',
      argv: ['echo', 'read', MARKUP],
    });
    await expectSound(page);
  });

  it('counts a fault down, owns up to an undo that fails, and undoes it', async (context) => {
    const toy = newToy(fleet, 'broken-thaw');
    await fleet.call(toy.step('freeze').argv);
    const page = await open(context, '/ui/fleet/web-1');
    await see(page, MARKUP);
    const first = await page.getByRole('timer').textContent();
    await expect.poll(() => page.getByRole('timer').textContent()).not.toBe(first);

    await confirm(page, 'Undo now', 'Undo');
    await see(page.getByRole('dialog'), 'the fault may still be in force');
    await see(page, /^undo failed$/);
    toy.unset('broken-thaw');
    await button(page.getByRole('dialog'), 'Undo').click();
    await page.getByText('Active faults').waitFor({ state: 'detached' });
    expect(toy.has('frozen')).toBe(false);
  });

  it('charts what is polled', async (context) => {
    await fleet.gateway.reload({ metrics_poll_seconds: 1 });
    await until(async () => (await fleet.api('/api/agents/web-1/metrics')).body.samples.length > 0);
    const page = await open(context, '/ui/fleet/web-1');
    await page
      .getByRole('img', { name: /^Memory over time: between [\d.]+% and/ })
      .locator('canvas')
      .waitFor();
    await expectSound(page);
    await fleet.gateway.reload({ metrics_poll_seconds: 0 });
  });
});

describe('approvals', () => {
  it('show a second person the exact call, and the first its result', async (context) => {
    const alice = await open(context, '/ui/fleet/web-1?tab=call&command=echo admin <.%2B>', {
      token: await tokenOf('alice'),
    });
    await alice.getByLabel('Text after admin').fill(`${MARKUP}\u202e`);
    await alice.getByLabel('Stdin').fill('a\nb');
    await button(alice, 'Run').click();
    await see(alice, 'Waiting for a second person');

    const bob = await open(context, '/ui/approvals', { token: await tokenOf('bob', { role: 'approver' }) });
    await see(bob, 'One call for alice');
    const cells = await rowsOf(bob, 'Calls').locator('td').allTextContents();
    expect(cells).toEqual(['web-1', 'admin', `echo admin "${MARKUP}\\u{202e}"stdin: "a\\nb"`]);
    await button(bob, 'Approve').click();
    await expectSound(bob);
    await button(bob.getByRole('dialog'), 'Approve').click();

    await see(alice.getByRole('figure', { name: 'stdout' }), MARKUP);
    expect(fleet.agent.entries('call.started').at(-1)).toMatchObject({ caller: 'alice', approver: 'bob' });
  });

  it("show a plan's faults together, with their length and guard", async (context) => {
    const [a, b] = [newToy(fleet), newToy(fleet)];
    const scenario = a.frozen({ faults: [...a.frozen().faults, ...b.frozen().faults], during: { for: '10s' } });
    const guarded = a.killed({ id: 'guarded', during: { for: '1s', abort_if: a.status(MARKUP) } });
    const body = { scenarios: [scenario, guarded], agent: 'web-1', to: 'ci', ttl_seconds: 600 };
    await fleet.api('/api/approvals/grant', { body });
    const page = await open(context, '/ui/approvals?tab=approved');
    for (const text of ['2 faults together', '10 s once landed', 'NONE. Samples', 'Ends when this holds'])
      await see(page, text);
    await expectSound(page);
    await confirm(page, 'Revoke');
  });

  it("can be rejected with a reason, and one's own only withdrawn", async (context) => {
    const theirs = await fleet.call(['echo', 'admin', 'theirs'], { token: await tokenOf('carol') });
    await fleet.call(['echo', 'admin', 'mine']);
    const page = await open(context, '/ui/approvals');
    await see(page, 'Somebody else must approve yours.');
    expect(await button(page, 'Approve').count()).toBe(1);

    await confirm(page, 'Withdraw');
    await page.getByText('echo admin mine').first().waitFor({ state: 'detached' });
    await button(page, 'Reject').click();
    await page.getByLabel('Reason').fill('not today');
    await page.keyboard.press('Enter');
    await see(page, 'Nothing waits for approval');

    const [own, other] = (await fleet.api('/api/approvals?state=all')).body.approvals;
    expect(own.state).toBe('revoked');
    expect(other).toMatchObject({ id: theirs.approval_id, state: 'rejected', reason: 'not today' });
  });
});

describe('schedules', () => {
  it('run, pause, show their status over time, and list the alert', async (context) => {
    const toy = newToy(fleet);
    const task = { name: 'ping', agent_id: 'web-1', interval_seconds: 86_400, ...toy.step('ping') };
    const runbook = 'https://wiki.example/ping';
    await fleet.gateway.reload({ scheduled_tasks: [{ ...task, labels: { team: 'db' }, runbook }] });
    const page = await open(context, '/ui/schedules');
    await follow(page, 'ping');
    await see(page, 'team=db');
    expect(await page.getByRole('link', { name: runbook }).getAttribute('href')).toBe(runbook);
    await button(page, 'Run now').click();
    await until(async () => (await fleet.api('/api/schedules/ping')).body.state === 'good');
    toy.set('down');
    await page.locator('[aria-busy=true]').waitFor({ state: 'detached' });
    await button(page, 'Run now').click();
    await until(async () => (await fleet.api('/api/schedules/ping')).body.state === 'bad');
    await confirm(page, 'Pause');
    await see(page, 'Paused by admin');
    await see(page, '50%');
    await expectSound(page);

    await follow(page, 'Schedules');
    await page.getByRole('img', { name: 'The last 2 runs, 1 bad, 1 good' }).waitFor();
    await expectSound(page);
    await follow(page, 'Alerts');
    await page.getByLabel('Kind').selectOption('soak');
    await expect.poll(() => rowsOf(page, 'Alerts').allTextContents()).toEqual([expect.stringContaining('task ping')]);
    await expectSound(page);
  });
});

describe('a fleet of 10,000 hosts', () => {
  it('is paged and searched by the gateway', async (context) => {
    await addAbsentHosts(fleet, 'db-', 4, 9999);
    const page = await open(context, '/ui/fleet');
    const hosts = () => rowsOf(page, 'Hosts').getByRole('link').allTextContents();
    await see(page, '9,999');
    await follow(page, 'Next page');
    await see(page, 'db-0100');
    expect(await hosts()).toHaveLength(50);

    await page.getByLabel('Search').fill('db-777');
    await expect.poll(hosts).toHaveLength(10);
    await page.getByLabel('State').selectOption('online');
    await see(page, 'No host matches');
    await page.getByLabel('Search').fill('');
    await expect.poll(hosts).toEqual(['web-1']);
    await see(rowsOf(page, 'Hosts'), MARKUP);

    await page.goto('/ui/fleet/db');
    await see(page, 'No such host');
    expect(page.problems).toEqual([]);
  });
});
