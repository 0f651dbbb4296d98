import { decodeProtectedHeader } from 'jose';
import { afterAll, beforeEach, expect, it } from 'vitest';
import { shareBrowser } from '../support/browser.ts';
import { shareFleet } from '../support/fleet.ts';
import { KEYCLOAK_NEEDS, PASSWORD, startKeycloak } from '../support/keycloak.ts';
import { needs } from '../support/needs.ts';
import { goToProvider } from '../support/oidc-login.ts';
import { person } from './cli-person.ts';

const fleet = shareFleet({ tls: true, allowed_commands: [{ name: 'true' }] });
const open = shareBrowser(fleet);

const user = (username, realmRoles) => ({
  ...{ username, realmRoles, enabled: true, firstName: username, lastName: 'Example' },
  ...{ email: `${username}@example.com`, emailVerified: true },
  credentials: [{ type: 'password', value: PASSWORD }],
});

/** The client is as the manual describes it, but for the password grant, by which these tests get tokens. */
const realm = () => ({
  realm: 'acme',
  enabled: true,
  roles: { realm: [{ name: 'sre' }, { name: 'staff' }] },
  users: [user('alice', ['sre', 'offline_access']), user('dave', ['staff'])],
  clients: [
    {
      ...{ clientId: 'myrmex', publicClient: true, standardFlowEnabled: true, directAccessGrantsEnabled: true },
      redirectUris: [`${fleet.url}/ui/callback`, 'http://127.0.0.1/callback'],
      attributes: { 'oauth2.device.authorization.grant.enabled': 'true', 'pkce.code.challenge.method': 'S256' },
      protocolMappers: [
        {
          ...{ name: 'audience', protocol: 'openid-connect', protocolMapper: 'oidc-audience-mapper' },
          config: { 'included.client.audience': 'myrmex', 'access.token.claim': 'true' },
        },
      ],
    },
    { clientId: 'wiki', publicClient: true, directAccessGrantsEnabled: true },
  ],
});

let [starting, stop, keycloak] = [];
beforeEach(async (context) => {
  needs(context, KEYCLOAK_NEEDS);
  starting ??= startKeycloak(realm(), (cleanUp) => {
    stop = cleanUp;
  });
  keycloak = await starting;
  const config = { oidc_audience: 'myrmex', oidc_role_claim: 'realm_access.roles', oidc_role_map: { sre: 'operator' } };
  await fleet.gateway.reload({ oidc_issuer: keycloak.issuer, ...config });
}, 600_000);
afterAll(() => stop?.());

const whoIs = async (token) => (await fleet.api('/api/session', { token })).body;
const accessTokenOf = async (name, client = 'myrmex') => (await keycloak.tokensOf(name, client)).access_token;

async function typePassword(page, name) {
  await page.locator('#username').fill(name);
  await page.locator('#password').fill(PASSWORD);
  await page.locator('#kc-login').click();
}

it('logs a browser in, with a realm role', async (context) => {
  const page = await open(context, '/', { token: null, ignoreHTTPSErrors: true });
  await goToProvider(page, keycloak);

  await typePassword(page, 'alice');

  await page.locator('.who').getByText('alice@example.com').waitFor();
  expect(await page.locator('.who').textContent()).toContain('operator');
});

it('takes an access token with a mapped role, and no other token of the realm', async () => {
  const { access_token: token, refresh_token } = await keycloak.tokensOf('alice', 'myrmex');

  expect(await fleet.call(['true'], { token })).toMatchObject({ status: 'success' });
  expect(fleet.agent.entries('call.started').at(-1).caller).toBe('alice@example.com');
  expect((await whoIs(refresh_token)).error.code).toBe('TOKEN_INVALID');
  expect((await whoIs(await accessTokenOf('dave'))).error.message).toContain('in no group');
  expect((await whoIs(await accessTokenOf('alice', 'wiki'))).error.message).toContain('not for this gateway');
});

it.for(['--browser', '--device'])('logs the CLI in with %s, and renews its token', async (flag, context) => {
  const alice = person(fleet);
  const { link, finished } = await alice.beginLogin([flag]);
  const page = await open(context, '/', { token: null, ignoreHTTPSErrors: true });
  await page.context().unrouteAll();

  await page.goto(link);
  await typePassword(page, 'alice');
  if (flag === '--device') await page.locator('[name=accept]').click();

  expect(await finished).toMatchObject({ code: 0, stdout: expect.stringContaining('alice@example.com (operator)') });
  const first = alice.saved().provider.token;
  alice.age();
  expect(await alice.run(['exec', 'web-1', '--', 'true'])).toMatchObject({ code: 0 });
  expect(alice.saved().provider.token).not.toBe(first);
});

it('follows a new key, and drops the one that was deleted', async () => {
  const old = await accessTokenOf('alice');
  expect((await whoIs(old)).caller.role).toBe('operator');
  const { providerId } = (await keycloak.admin('/keys')).keys.find(({ kid }) => kid === decodeProtectedHeader(old).kid);

  const key = { name: 'next', providerId: 'rsa-generated', providerType: 'org.keycloak.keys.KeyProvider' };
  await keycloak.admin('/components', { ...key, config: { priority: ['200'] } });
  await keycloak.admin(`/components/${providerId}`, undefined, 'DELETE');

  expect((await whoIs(await accessTokenOf('alice'))).caller.role).toBe('operator');
  expect((await whoIs(old)).error.code).toBe('TOKEN_INVALID');
});
