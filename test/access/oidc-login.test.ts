import { readFileSync } from 'node:fs';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { shareBrowser } from '../support/browser.ts';
import { shareFleet } from '../support/fleet.ts';
import { asPage } from '../support/login.ts';
import { startProvider, WEB_CLIENT } from '../support/oidc.ts';
import { finishSignIn, logInAs, signInAtProvider, signInWithBrowser } from '../support/oidc-login.ts';

const provider = await startProvider({ defer: afterAll });
const fleet = shareFleet({ agent: false, gateway: provider.config });
// To a browser, localhost and the provider's 127.0.0.1 are two sites, as in a company.
const asLocalhost = {
  get url() {
    return fleet.url.replace('127.0.0.1', 'localhost');
  },
};
const open = shareBrowser(asLocalhost);

const refusal = (why) => ({ status: 401, body: { error: { message: expect.stringMatching(why) } } });
const options = async () => (await fleet.api('/api/sign-in', { token: null })).body;

function reload(changes) {
  const undone = Object.fromEntries(Object.keys(changes).map((key) => [key, provider.config[key]]));
  onTestFinished(() => fleet.gateway.reload(undone));
  return fleet.gateway.reload(changes);
}

it('takes a browser through the provider to the page that it wanted, and out again', async (context) => {
  const page = await open(context, '/ui/approvals', { token: null });
  const requested = [];
  page.on('request', (request) => requested.push(request.url().split('#')[0]));

  await signInWithBrowser(page, provider, 'alice');

  await page.locator('.who').getByText('alice@example.com').waitFor();
  expect(page.url()).toBe(`${asLocalhost.url}/ui/approvals`);
  expect(requested.filter((url) => url.includes('/ui/callback') && !url.startsWith(provider.issuer))).toEqual([
    `${asLocalhost.url}/ui/callback`,
  ]);
  expect(await page.context().cookies(`${asLocalhost.url}/api/`)).toMatchObject([
    { httpOnly: true, sameSite: 'Strict' },
  ]);
  expect(fleet.gateway.entries('session.started').at(-1).caller).toBe('alice@example.com');
  await page.reload();
  await page.getByRole('button', { name: 'Sign out' }).click();
  // The provider asks again, although it still knows alice.
  await page.getByRole('button', { name: 'Use single sign-on' }).click();
  await page.getByLabel('Account').waitFor();
  expect(fleet.gateway.entries('session.ended').at(-1).caller).toBe('alice@example.com');
});

describe("the provider's answer", () => {
  it('counts only with the ticket of the tab that asked, and only once', async () => {
    const [own, other] = await Promise.all(['alice', 'carol'].map((name) => signInAtProvider(fleet, provider, name)));
    const withOwnState = new URLSearchParams(other.answer);
    withOwnState.set('state', new URLSearchParams(own.answer).get('state'));

    expect(await finishSignIn(fleet, { ...other, ticket: own.ticket })).toMatchObject(refusal(/not begun in this tab/));
    expect(await finishSignIn(fleet, { ...other, ticket: '' })).toMatchObject(refusal(/not begun in this tab/));
    expect(await finishSignIn(fleet, { ...own, answer: `${withOwnState}` })).toMatchObject(refusal(/invalid_grant/));
    expect((await finishSignIn(fleet, own, { headers: { origin: 'https://other.example' } })).status).toBe(403);
    expect((await finishSignIn(fleet, own)).body.caller.name).toBe('alice@example.com');
    expect(await finishSignIn(fleet, own)).toMatchObject(refusal(/invalid_grant/));

    const written = readFileSync(fleet.gateway.logPath, 'utf8') + fleet.gateway.process.stderr;
    for (const secret of [own.ticket, new URLSearchParams(own.answer).get('code')])
      expect(written).not.toContain(secret);
  });

  it('leads back to no name that the gateway does not have', async () => {
    const headers = { host: 'other.example', origin: 'http://other.example' };

    expect((await asPage(fleet, null, '/api/sign-in', { body: {}, headers })).status).toBe(403);
  });
});

it('logs in with a secret, and with groups and address from userinfo', async () => {
  const sparing = await startProvider({ onlyUserinfo: true });
  await reload({ ...sparing.config, ...WEB_CLIENT });

  const login = await logInAs(fleet, sparing, 'bob');

  const { body } = await asPage(fleet, login, '/api/session');
  expect(body).toEqual({ caller: expect.objectContaining({ name: 'bob@example.com', role: 'approver' }) });
  expect(sparing.requests).toContain('/me');
  expect((await options()).oidc.client_id).toBe(null);
});

it('offers no login where the config names only an API', async () => {
  expect(await options()).toMatchObject({ dashboard: {}, oidc: { client_id: 'myrmex' } });

  await reload({ oidc_audience: 'api://myrmex' });

  expect(await options()).not.toHaveProperty('dashboard');
});
