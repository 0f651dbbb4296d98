import { afterAll, expect, it, onTestFinished } from 'vitest';
import { axeFindings, MARKUP, shareBrowser } from '../support/browser.ts';
import { shareFleet, startFleet } from '../support/fleet.ts';
import { asPage } from '../support/login.ts';
import { ROLE_MAP, startProvider, WEB_CLIENT } from '../support/oidc.ts';
import { finishSignIn, goToProvider, signInAtProvider, signInWithBrowser } from '../support/oidc-login.ts';

const provider = await startProvider({ defer: afterAll });
const fleet = shareFleet({ agent: false, gateway: provider.config });
const open = shareBrowser(fleet);

const stranger = (context, path = '/') => open(context, path, { token: null });
const button = (page) => page.getByRole('button', { name: 'Use single sign-on' });
const alerts = (page, text) => page.getByRole('alert').filter({ hasText: text }).waitFor();
const isIn = (page, name) => page.locator('.who').getByText(name).first().waitFor();

function reload(changes) {
  const undone = Object.fromEntries(Object.keys(changes).map((key) => [key, provider.config[key]]));
  onTestFinished(() => fleet.gateway.reload(undone));
  return fleet.gateway.reload(changes);
}

it('tells someone with no role so, on an accessible page', async (context) => {
  const page = await stranger(context);

  await signInWithBrowser(page, provider, 'dave');

  await alerts(page, 'dave@example.com is in no group of oidc_role_map');
  await button(page).waitFor();
  expect(await axeFindings(page)).toEqual([]);
  expect(page.url()).toBe(`${fleet.url}/ui/`);
});

it('ends the login of someone who is blocked, and tells them so when they come again', async (context) => {
  const page = await stranger(context);
  await signInWithBrowser(page, provider, 'bob');
  await isIn(page, 'bob@example.com');

  expect(await fleet.cli(['caller', 'block', 'bob@example.com'])).toMatchObject({ code: 0 });

  await alerts(page, 'Your session has ended');
  await button(page).click();
  await alerts(page, 'bob@example.com is blocked');
});

it('follows a changed map while the page is open', async (context) => {
  const page = await stranger(context);
  await signInWithBrowser(page, provider, 'alice');
  await isIn(page, 'operator');

  await reload({ oidc_role_map: { ...ROLE_MAP, sre: 'auditor' } });
  await isIn(page, 'auditor');
  await fleet.gateway.reload({ oidc_role_map: { admins: 'admin' } });
  await alerts(page, 'Your session has ended');
});

it('says that a sign-in was cancelled, and lets it be tried again', async (context) => {
  const page = await stranger(context);
  await goToProvider(page, provider);

  await page.getByRole('button', { name: 'Cancel' }).click();

  await alerts(page, 'The sign-in was cancelled');
  await signInWithBrowser(page, provider, 'alice');
  await isIn(page, 'alice@example.com');
});

it("signs nobody in by a link that holds someone else's answer, and shows none of its text", async (context) => {
  const { answer } = await signInAtProvider(fleet, provider, 'carol');

  for (const link of [`#${answer}`, `?${answer}`, `?error=x&error_description=${encodeURIComponent(MARKUP)}`]) {
    const page = await stranger(context, `/ui/callback${link}`);
    await alerts(page, 'not begun in this tab');
    expect(await page.content()).not.toContain('injected');
    expect(await page.context().cookies()).toEqual([]);
  }
});

it('says that the provider is down, where a login link still works', async (context) => {
  const page = await stranger(context);
  await button(page).waitFor();
  await provider.stop();
  onTestFinished(provider.start);

  await button(page).click();

  await alerts(page, `cannot use the provider ${provider.issuer}`);
  await page.goto((await fleet.cli(['dashboard'])).stdout.trim());
  await isIn(page, 'admin');
});

it("names the keys to check when the provider refuses the gateway's secret", async (context) => {
  await reload({ ...WEB_CLIENT, oidc_client_secret: 'mistyped' });
  const page = await stranger(context);

  await signInWithBrowser(page, provider, 'alice');

  await alerts(page, 'check oidc_client_id and oidc_client_secret');
});

it('offers no button without a provider', async (context) => {
  await reload(Object.fromEntries(Object.keys(provider.config).map((key) => [key, undefined])));
  const page = await stranger(context);

  const hasOptions = () =>
    page.evaluate(() => performance.getEntriesByName(`${location.origin}/api/sign-in`).length > 0);
  await expect.poll(hasOptions).toBe(true);

  await page.getByText('Run this where').waitFor();
  expect(await page.getByText(/single sign-on/i).count()).toBe(0);
});

it('sends a browser to the public_url, since the provider leads back only there', async (context) => {
  const behind = await startFleet({
    agent: false,
    gateway: { ...provider.config, public_url: 'https://myrmex.example' },
  });
  const page = await stranger(context);
  await page.context().unrouteAll();

  await page.goto(`${behind.url}/ui/audit`);

  expect(await page.getByRole('link', { name: 'Single sign-on' }).getAttribute('href')).toBe(
    'https://myrmex.example/ui/audit',
  );
  expect(await button(page).count()).toBe(0);
  const { url } = (await asPage(behind, null, '/api/sign-in', { body: {} })).body;
  expect(new URL(url).searchParams.get('redirect_uri')).toBe('https://myrmex.example/ui/callback');
});

it('lets someone in behind the proxy, with the keys of an old login and with no button to sign out', async (context) => {
  const secret = 's'.repeat(32);
  await reload({
    ...{ trusted_proxy_secret: secret, trusted_proxy_secret_header: 'X-Secret' },
    ...{ trusted_proxy_identity_header: 'X-User', trusted_proxy_groups_header: 'X-Groups' },
    trusted_proxy_role_map: ROLE_MAP,
  });
  const page = await stranger(context);
  await button(page).waitFor();
  await page.evaluate(() => localStorage.setItem('myrmex-page-key', 'old keys'));
  const reloadAs = async (groups) => {
    await page.setExtraHTTPHeaders({ 'x-secret': secret, 'x-user': 'erin', 'x-groups': groups });
    await page.reload();
  };

  await reloadAs('staff');
  await alerts(page, 'in no group of trusted_proxy_role_map');
  await reloadAs('sre');

  await isIn(page, 'erin');
  await page.getByText(/^Gateway \d/).waitFor();
  expect(await page.getByRole('button', { name: 'Sign out' }).count()).toBe(0);
});

it('voids a sign-in on the plain port at a restart, since a stranger may have served the page meanwhile', async () => {
  const returned = await signInAtProvider(fleet, provider, 'alice');
  await fleet.gateway.stop();
  await fleet.gateway.start();

  expect((await finishSignIn(fleet, returned)).body.error.message).toContain('has restarted');
});
