import { closeSync, openSync, readFileSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { addAbsentHosts } from '../support/absent-hosts.ts';
import { expectSound, MARKUP, shareBrowser } from '../support/browser.ts';
import { shareFleet } from '../support/fleet.ts';
import { until } from '../support/processes.ts';
import { newToy, runToEnd, toyEntries } from '../support/toy-service.ts';

const ECHO = {
  name: 'echo',
  forms: [
    { args: ['admin', { regex: '.+' }], tier: 'admin' },
    { args: [{ regex: '.+' }, { regex: '.+' }], tier: 'read' },
  ],
};
const tokens = {};
const fleet = shareFleet(
  {
    allowed_commands: (dir) => [ECHO, ...toyEntries(dir)],
    gateway: { require_approval_tiers: ['admin'], rate_limit_per_minute: 10_000 },
  },
  async ({ issue }) => {
    for (const name of ['ci', 'ci-deploy']) tokens[name] = await issue({ name });
    tokens.reader = await issue({ name: 'reader', role: 'read-only' });
  },
);
const open = shareBrowser(fleet);

const button = (within, name) => within.getByRole('button', { name, exact: true });
const link = (within, name) => within.getByRole('link', { name, exact: true });
const see = (within, text) => within.getByText(text).first().waitFor();
const rowsOf = (page, name) => page.getByRole('table', { name, exact: true }).locator('tbody tr');
const column = (page, title) => rowsOf(page, 'Calls').locator(`[data-title="${title}"]`).allTextContents();
const verdictOf = (page) => page.getByRole('region', { name: 'Verdict' });
const toneIs = (page, tone) => verdictOf(page).locator(`.notice.${tone}`).waitFor();
const say = (caller, words, more) => fleet.call(['echo', ...words], { token: tokens[caller].token, ...more });

async function save(page) {
  const saving = page.waitForEvent('download');
  await button(page.getByRole('dialog'), 'Download').click();
  return readFileSync(await (await saving).path(), 'utf8');
}

async function untilVerified(agent, daemon) {
  await until(async () => {
    const { logs } = (await fleet.api(`/api/audit/verdicts?agent=${agent}`)).body;
    return logs.find(({ agent_id }) => agent_id === agent).verified?.seq === daemon.entries().length;
  });
}

describe('the calls', () => {
  it('answer what one token did on one host in a period, refusals included', async (context) => {
    await say('ci', ['too', 'early']);
    const since = new Date().toISOString();
    await say('ci', ['hello', 'world']);
    await say('ci-deploy', ['hello', MARKUP]);
    await fleet.call(['whoami'], { token: tokens.ci.token });
    await say('reader', ['admin', 'beyond me']);
    const { approval_id } = await say('ci', ['admin', 'please']);
    await fleet.cli(['approval', 'approve', approval_id]);
    await until(() => fleet.agent.entries('call.finished').length === 4);
    await untilVerified('web-1', fleet.agent);

    const page = await open(context, '/ui/audit', { timezoneId: 'Asia/Kolkata' });
    await see(page, 'To give a time by your own clock, end it with +05:30.');
    await see(page, 'denied by the gateway');
    await expectSound(page);
    await button(page, 'Host: Any host').click();
    await button(page.getByRole('dialog'), 'web-1 online').click();
    await page.getByLabel('Caller').fill('ci');
    await page.getByLabel('From (UTC)').fill('last night');
    await see(page, 'From (UTC) cannot be read');
    expect(await rowsOf(page, 'Calls').count()).toBe(0);
    await page.getByLabel('From (UTC)').fill(since);
    await page.waitForURL((url) => url.searchParams.get('since') === since);
    await page.reload();
    await expect.poll(() => column(page, 'Command')).toEqual(['echo admin please', 'whoami', 'echo hello world']);
    expect(await column(page, 'Outcome')).toEqual(['success', expect.stringMatching(/^denied by/), 'success']);
    expect(await column(page, 'Approver')).toEqual(['admin', '', '']);
    await toneIs(page, 'good');
    await see(verdictOf(page), `The log of web-1 is verified up to entry ${fleet.agent.entries().length}.`);
    await see(verdictOf(page), /last checked at .* UTC\. It holds the head that the gateway witnessed at entry \d+/);
    await expectSound(page);

    const time = (await column(page, 'Time (UTC)')).at(-1);
    for (const [query, commands] of [
      [{ caller: tokens['ci-deploy'].token_id }, [expect.stringContaining(MARKUP)]],
      [{ text: 'echo hello world' }, ['echo hello world']],
      [{ text: time }, expect.arrayContaining(['echo hello world'])],
      [{ agent: 'web-1', caller: 'reader', status: 'denied' }, ["echo admin 'beyond me'"]],
      [{ until: since }, ['echo too early']],
    ]) {
      await page.goto(`/ui/audit?${new URLSearchParams(query)}`);
      await expect.poll(() => column(page, 'Command')).toEqual(commands);
    }
  });

  it('link to their host, approval, campaign and signed entries', async (context) => {
    const { campaign } = await runToEnd(fleet, newToy(fleet).probe());
    const page = await open(context, '/ui/audit?text=toy');
    await link(page, campaign.id).first().click();
    await see(page, '1 passed');

    await page.goto('/ui/audit?tier=admin&status=success');
    await link(rowsOf(page, 'Calls'), 'admin').click();
    await see(page, 'One call for ci');
    await page.goBack();
    await link(rowsOf(page, 'Calls'), 'web-1').click();
    await page.getByRole('heading', { name: 'web-1' }).waitFor();
    await page.goBack();
    for (const [owner, daemon] of Object.entries({ 'web-1': fleet.agent, 'the gateway': fleet.gateway })) {
      await button(page, 'Details').click();
      await expectSound(page);
      const { seq } = daemon.entries('call.started').find(({ argv }) => argv.includes('please'));
      await link(page, `Entry ${seq} of ${owner}`).click();
      await see(page.locator('tr:has(.sought)'), 'please');
      await page.goBack();
    }
  });

  it('offer an auditor no link that would be refused, and one with a scope only their hosts', async (context) => {
    const { token } = await fleet.issue({ name: 'audrey', role: 'auditor', agents: ['web-1'] });
    const page = await open(context, '/ui/audit?tier=admin&status=success', { token });
    await expect.poll(() => column(page, 'Approver')).toEqual(['admin']);
    expect(await rowsOf(page, 'Calls').getByRole('link').allTextContents()).toEqual(['web-1']);
    await link(page, 'Signed entries').click();
    await see(page, "The gateway's own log needs a token without a scope.");
    await button(page, 'Log of: The gateway').click();
    await button(page.getByRole('dialog'), 'web-1 online').click();
    await see(page, 'This browser checked the');
    await toneIs(page, 'good');
    await expectSound(page);
  });
});

describe('an extract', () => {
  it('holds the calls of every page, and none that came after the page loaded', async (context) => {
    for (let n = 0; n < 55; n++) await say('ci', ['batch', `n${n}`]);
    await say('ci-deploy', ['batch', 'secret']);
    await untilVerified('web-1', fleet.agent);
    const page = await open(context, '/ui/audit?caller=ci&text=batch');
    await expect.poll(() => rowsOf(page, 'Calls').count()).toBe(50);
    await say('ci', ['batch', 'late']);
    const shown = await column(page, 'Command');
    await link(page, 'Next page').click();
    await expect.poll(() => rowsOf(page, 'Calls').count()).toBe(5);
    shown.push(...(await column(page, 'Command')));

    await button(page, 'Extract').click();
    await see(page, 'It holds 55 calls');
    await see(page, 'It cannot prove that the gateway left no call out');
    await expectSound(page);
    const command = (await page.getByRole('dialog').locator('code').textContent()).split(' ').slice(1);
    const [signed, path] = [await save(page), join(fleet.dir, 'saved-extract')];
    writeFileSync(path, signed);
    const given = { FILE: path, 'KEY.pub': fleet.gateway.keyPath };
    const verified = await fleet.cli(command.map((word) => given[word] ?? word));
    expect(verified).toMatchObject({ code: 0, stdout: expect.stringContaining('55 calls') });
    expect(signed).not.toMatch(/\b(secret|late)\b/);

    await button(page, 'Extract').click();
    await page.getByLabel('Format').selectOption('csv');
    await see(page, 'CSV has no signatures');
    await see(page, 'It holds 55 calls');
    expect((await save(page)).match(/echo batch \w+/g).sort()).toEqual(shown.sort());

    await button(page, 'Refresh').click();
    await see(rowsOf(page, 'Calls').first(), 'echo batch late');
  });

  it('says that it is empty', async (context) => {
    const page = await open(context, '/ui/audit?caller=c');
    await see(page, 'No call matches');
    await button(page, 'Extract').click();
    await see(page, 'This extract is empty');
  });
});

describe('the signed entries', () => {
  it('are paged and filtered, and saved whole or as they were shown', async (context) => {
    const newest = fleet.agent.entries().length;
    const page = await open(context, '/ui/audit?agent=web-1');
    await link(page, 'Signed entries').click();
    await see(page, 'This browser checked the 50 entries on this page');
    await expectSound(page);
    await button(page, 'Save the whole log').click();
    expect(await save(page)).toBe(readFileSync(fleet.agent.logPath, 'utf8'));
    await link(page, 'Next page').click();
    await expect.poll(() => rowsOf(page, 'Entries').locator('td').first().textContent()).toBe(String(newest - 50));

    await page.goto('/ui/audit?agent=web-1&event=call.started&text=batch');
    await see(page, 'This browser checked the 50 entries on this page');
    const matches = fleet.agent.entries('call.started').filter(({ argv }) => argv.includes('batch'));
    await say('ci', ['batch', 'later still']);
    await button(page, 'Save the matches').click();
    await see(page, `It holds ${matches.length} entries`);
    expect(
      (await save(page))
        .trimEnd()
        .split('\n')
        .map((line) => JSON.parse(line)),
    ).toEqual(matches);

    await page.getByLabel('Signed line contains').fill('in no line');
    await button(page, 'Save the matches').click();
    await see(page.getByRole('dialog'), 'there is nothing to save');
  });
});

describe('the verdict', () => {
  /** A host with a sound log of over 60 entries, so that its start is off the first page. */
  async function busyHost(id) {
    const host = await fleet.addAgent(id, { allowed_commands: [ECHO] });
    for (let n = 0; n < 30; n++) await say('ci', ['step', `n${n}`], { agent: id });
    await untilVerified(id, host);
    return host;
  }

  function rewrite({ logPath }, change) {
    const lines = readFileSync(logPath, 'utf8').split('\n').slice(0, -1);
    writeFileSync(logPath, `${change(lines).join('\n')}\n`);
  }

  const editEntry = (seq, from, to) => (lines) => lines.with(seq - 1, lines[seq - 1].replace(from, to));
  const seqOf = (daemon, word) => daemon.entries('call.started').find(({ argv }) => argv.includes(word)).seq;

  /** The open page turns red unasked. So is each other view, and the entry is a link. */
  async function expectRed(page, headline) {
    await link(verdictOf(page), headline).waitFor({ timeout: 60_000 });
    for (const tab of ['Calls', 'Signed entries']) {
      await link(page, tab).click();
      await link(verdictOf(page).getByRole('alert'), headline).waitFor();
      expect(await page.locator('.notice.good').count()).toBe(0);
    }
    await link(verdictOf(page), headline).click();
  }

  it('is not green for a host that is offline, whose calls are still found', async (context) => {
    const host = await busyHost('away');
    const page = await open(context, '/ui/audit?agent=away&text=n29');
    await toneIs(page, 'good');
    await host.stop();
    await toneIs(page, 'warn');
    await button(page, 'Refresh').click();
    await see(page.locator('.notice', { hasText: 'What this search could not see' }), /away.*offline/);
    expect(await column(page, 'Command')).toEqual(['echo step n29']);
    await expectSound(page);
    await button(page, 'Extract').click();
    await see(page, 'It may be incomplete');
  });

  it('is not green while the gateway does not answer, nor before it has', async (context) => {
    const page = await open(context, '/ui/audit?agent=web-1');
    await toneIs(page, 'good');
    fleet.gateway.process.signal('SIGSTOP');
    context.onTestFinished(() => fleet.gateway.process.signal('SIGCONT'));
    await see(verdictOf(page), 'This verdict is out of date');
    await toneIs(page, 'warn');
    fleet.gateway.process.signal('SIGCONT');
    await toneIs(page, 'good');

    await page.route('**/api/audit/verdicts*', (route) => route.abort());
    await page.reload();
    await see(verdictOf(page), 'There is no verdict');
    expect(await page.locator('.notice.good').count()).toBe(0);
  });

  it.for([
    ['end', (lines) => lines.slice(0, 20), 21],
    ['start', (lines) => lines.slice(10), 1],
  ])('is red for a log that was cut at its %s', async ([where, cut, seq], context) => {
    const id = `cut-${where}`;
    const host = await busyHost(id);
    const page = await open(context, `/ui/audit?tab=entries&agent=${id}`);
    await toneIs(page, 'good');
    await see(page, 'This browser checked the');
    await host.stop();
    rewrite(host, cut);
    await host.start();
    await expectRed(page, `The log of ${id} fails at entry ${seq}`);
    await (where === 'end' ? page.locator('.sought').waitFor() : see(page, 'Entry 1 is not in this log'));
    await expectSound(page);
  });

  it('is red for an edit off screen, and the browser names each entry that it finds wrong', async (context) => {
    const host = await busyHost('edited');
    const seq = seqOf(host, 'n2');
    const page = await open(context, '/ui/audit?tab=entries&agent=edited');
    await toneIs(page, 'good');
    await see(page, 'This browser checked the 50 entries on this page');
    expect(await page.getByText('echo step n2', { exact: true }).count()).toBe(0);
    rewrite(host, editEntry(seq, '"n2"', '"xx"'));
    await expectRed(page, `The log of edited fails at entry ${seq}`);

    await see(page.locator('tr:has(.sought)'), 'tampered');
    await expect
      .poll(() => page.getByRole('list', { name: 'Entries that failed' }).getByRole('listitem').allTextContents())
      .toEqual([
        `Entry ${seq}: The signature does not match this entry.`,
        expect.stringMatching(`^Entry ${seq + 1}: This entry is genuine, but`),
      ]);
    await expectSound(page);
  });

  it('is red for an entry that was edited out of the filter', async (context) => {
    const host = await busyHost('hidden');
    const seq = seqOf(host, 'n29');
    rewrite(host, editEntry(seq, '"caller":"ci"', '"caller":"xx"'));
    const page = await open(context, `/ui/audit?tab=entries&agent=hidden&text=${encodeURIComponent('"ci"')}`);
    await see(page, 'This browser checked the 29 entries on this page');
    await expectRed(page, `The log of hidden fails at entry ${seq}`);

    await page.goto('/ui/audit?agent=hidden&caller=ci');
    await toneIs(page, 'bad');
    await see(rowsOf(page, 'Calls').first(), 'echo step n29');
    await button(page, 'Extract').click();
    await see(page, 'It comes from logs that cannot be trusted');
  });

  it("is red above a sound host's calls if the gateway's own log was edited", async (context) => {
    const seq = seqOf(fleet.gateway, 'early');
    const page = await open(context, '/ui/audit?agent=web-1');
    await toneIs(page, 'good');
    // In place, since the gateway is still writing to the end of the file.
    const at = readFileSync(fleet.gateway.logPath).indexOf('"early"');
    const file = openSync(fleet.gateway.logPath, 'r+');
    writeSync(file, '"later"', at);
    closeSync(file);
    await expectRed(page, `The gateway's log fails at entry ${seq}`);
    await see(page.locator('tr:has(.sought)'), 'tampered');

    await page.goto('/ui/audit');
    await see(verdictOf(page), '5 logs cannot be trusted');
    await expectSound(page);
  });
});

it('finds one host among 10,000, and takes none that does not exist', async (context) => {
  await addAbsentHosts(fleet, 'db-', 4, 9999);
  const page = await open(context, '/ui/audit');
  await button(page, 'Host: Any host').click();
  await see(page, 'These are the first 20.');
  await expectSound(page);
  await page.getByLabel('Find').fill('db-77777');
  await page.keyboard.press('Enter');
  await see(page, 'No host matches "db-77777"');
  expect(page.url()).not.toContain('agent');

  await page.getByLabel('Find').fill('db-777');
  await button(page, 'db-7777 offline').click();
  await page.waitForURL(/agent=db-7777$/);
  await see(verdictOf(page), 'The log of db-7777 has not been checked yet');
});
