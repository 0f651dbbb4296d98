import { expect, it } from 'vitest';
import { expectSound, MARKUP, shareBrowser } from '../support/browser.ts';
import { shareFleet } from '../support/fleet.ts';
import { approve, call, connected, oddServer } from './servers.ts';

const fleet = shareFleet({ gateway: { require_approval_tiers: ['admin'] } });
const open = shareBrowser(fleet);

it("shows upstream servers, and their calls' whole arguments and output as text", async (context) => {
  const servers = [oddServer('odd'), oddServer('down', { start: 'crash' })];
  await fleet.gateway.reload({ external_mcp_servers: servers.map(({ entry }) => entry) });
  await connected(fleet, 'odd');
  const { token } = await fleet.issue({ name: 'alice' });
  const given = { say: MARKUP, only: [], dry_run: false };
  const pending = await call(fleet, 'odd__act', given, { token });
  async function expectPage(path, texts, options) {
    const page = await open(context, path, options);
    for (const text of texts) await expect.poll(() => page.locator('main').innerText()).toContain(text);
    await expectSound(page);
    return page;
  }

  await expectPage('/ui/fleet', ['Upstream servers', 'its program exited with code 3']);
  const asking = await expectPage('/ui/approvals', ['odd (upstream)', 'odd__act', JSON.stringify(given)]);
  await approve(fleet, pending, token);
  await expectPage(`/ui/approvals?id=${pending.approval_id}`, [`stdout\n${MARKUP}`], { token });
  await expectPage(`/ui/audit?agent=odd&call_id=${pending.call_id}`, [
    'odd (upstream)',
    'an upstream server signs no receipt',
  ]);
  expect(await asking.locator('a[href$="/fleet/odd"]').count()).toBe(0);
});
