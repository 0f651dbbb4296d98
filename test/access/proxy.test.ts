import { randomBytes, randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { Agent } from 'node:https';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { launchChromium } from '../support/browser.ts';
import { makeAuthority, makeServerCertificate } from '../support/certificates.ts';
import { shareFleet, startFleet } from '../support/fleet.ts';
import { needs, skipOrFail } from '../support/needs.ts';
import { shippedSite, startNginx, untilListening } from '../support/nginx.ts';
import { startProvider } from '../support/oidc.ts';
import { freePort, scratch, start } from '../support/processes.ts';

const OAUTH2_PROXY = process.env.MYRMEX_TEST_OAUTH2_PROXY;
const SECRET = randomBytes(32).toString('hex');
const PROXY_KEYS = {
  trusted_proxy_secret: SECRET,
  trusted_proxy_secret_header: 'X-Myrmex-Proxy-Secret',
  trusted_proxy_identity_header: 'X-Myrmex-User',
  trusted_proxy_groups_header: 'X-Myrmex-Groups',
  trusted_proxy_role_map: { sre: 'operator', admins: 'admin' },
};
const AS_ADMIN = { 'x-myrmex-user': 'carol@example.com', 'x-myrmex-groups': 'admins' };
const WITH_SECRET = { ...AS_ADMIN, 'x-myrmex-proxy-secret': SECRET };
const TRUE = { name: 'web-1__run_command', arguments: { name: 'true' } };

async function whoIs(fleet, headers, options) {
  const { body } = await fleet.api('/api/status', { token: null, headers, ...options });
  return body.caller ?? body.error;
}

describe('straight at the gateway', () => {
  const fleet = shareFleet({ agent: false, gateway: PROXY_KEYS });

  it('the secret makes the headers count, and a name may be UTF-8', async () => {
    expect(await whoIs(fleet, WITH_SECRET)).toMatchObject({ name: 'carol@example.com', role: 'admin' });
    const user = Buffer.from('jürgen@example.com').toString('latin1');
    expect((await whoIs(fleet, { ...WITH_SECRET, 'x-myrmex-user': user })).name).toMatch(
      /^jurgen@example\.com [0-9a-f]{16}$/,
    );
  });

  it.for([
    ['no secret', AS_ADMIN, /no token was sent/],
    ['an empty secret', { ...AS_ADMIN, 'x-myrmex-proxy-secret': '' }, /secret is not/],
    ['most of the secret', { ...AS_ADMIN, 'x-myrmex-proxy-secret': SECRET.slice(0, -1) }, /secret is not/],
    ['nobody', { ...WITH_SECRET, 'x-myrmex-user': '' }, /named nobody/],
    ["a client's name beside the proxy's", { ...WITH_SECRET, 'x-myrmex-user': ['carol', 'dave'] }, /came twice/],
    ["a client's name joined to the proxy's", { ...WITH_SECRET, 'x-myrmex-user': 'carol, dave' }, /no comma/],
    ["a client's groups beside the proxy's", { ...WITH_SECRET, 'x-myrmex-groups': ['admins', 'staff'] }, /came twice/],
    ['groups that are in no map', { ...WITH_SECRET, 'x-myrmex-groups': 'staff,constructor' }, /in no group/],
  ])('headers with %s get nothing', async ([, headers, why]) => {
    expect(await whoIs(fleet, headers)).toEqual({ code: 'TOKEN_INVALID', message: expect.stringMatching(why) });
    expect(JSON.stringify(fleet.gateway.entries())).not.toContain(SECRET.slice(0, 32));
  });

  it("nobody gets a scheduled task's name, and with it the task's grants", async () => {
    const { name } = await whoIs(fleet, { ...WITH_SECRET, 'x-myrmex-user': 'schedule.nightly' });
    expect(name).toMatch(/^schedule_nightly [0-9a-f]{16}$/);
  });

  it.for([
    [{ trusted_proxy_secret: 'CHANGE-ME' }, /at least 16/],
    [{ trusted_proxy_secret: undefined }, /set all of/],
    [{ trusted_proxy_identity_header: 'x-myrmex-proxy-secret' }, /header of their own/],
    [{ trusted_proxy_identity_header: 'Authorization' }, /another use/],
    [{ trusted_proxy_role_map: undefined }, /set both/],
    [{ trusted_proxy_role_map: undefined, trusted_proxy_groups_header: undefined }, /set trusted_proxy_role /],
  ])('a config with %o is refused', async ([changes, why]) => {
    onTestFinished(() => fleet.gateway.configure(PROXY_KEYS));
    expect(await fleet.gateway.reload(changes)).toMatch(why);
  });
});

it("the proxy's own certificate does not stand in for someone whom it has not named", async () => {
  const authority = await makeAuthority(scratch());
  const gateway = { ...PROXY_KEYS, client_ca_cert_path: authority.certPath, mtls_role: 'admin' };
  const fleet = await startFleet({ agent: false, gateway });
  const { cert, key } = await authority.issue('nginx');

  expect(await whoIs(fleet, { 'x-myrmex-proxy-secret': SECRET }, { tls: { cert, key } })).toMatchObject({
    code: 'TOKEN_INVALID',
  });
});

// Entra ID names up to 200 groups, by their ids. They make a token, a proxy's cookie and its header long.
const MANY_GROUPS = [...Array.from({ length: 199 }, () => randomUUID()), 'sre'];

it('the plain nginx config passes the token of someone in many groups', async (context) => {
  needs(context, { programs: ['nginx'] });
  const [dir, port, provider] = [scratch(), await freePort(), await startProvider()];
  const [certificate, fleet] = [
    await makeServerCertificate(dir),
    await startFleet({ agent: false, gateway: provider.config }),
  ];
  await startNginx(dir, port, shippedSite('myrmex.conf', { port, ...certificate, fleet }));
  const MYRMEX_TOKEN = await provider.tokenOf('alice', { groups: MANY_GROUPS });

  const env = { MYRMEX_URL: `https://127.0.0.1:${port}`, MYRMEX_CA: certificate.certPath, MYRMEX_TOKEN };
  expect(await fleet.cli(['status'], { env })).toMatchObject({ code: 0, stdout: expect.stringContaining('alice@') });
});

async function startOauth2Proxy(url) {
  const [port, redirect] = [await freePort(), `${url}/oauth2/callback`];
  const client = { client_id: 'proxy', client_secret: 'secret-of-the-client', redirect_uris: [redirect] };
  const provider = await startProvider({ configuration: { clients: [client] } });
  provider.people.alice.groups = MANY_GROUPS;
  const proxy = start([
    ...[OAUTH2_PROXY, '--reverse-proxy', '--set-xauthrequest', '--redirect-url', redirect],
    ...['--http-address', `127.0.0.1:${port}`, '--provider', 'oidc', '--oidc-issuer-url', provider.issuer],
    ...['--client-id', client.client_id, '--client-secret', client.client_secret, '--code-challenge-method', 'S256'],
    ...['--scope', 'openid email groups', '--email-domain', '*', '--cookie-secret', randomBytes(16).toString('hex')],
  ]);
  onTestFinished(() => proxy.stop('SIGKILL'));
  await untilListening(port, () => `oauth2-proxy:\n${proxy.stdout}${proxy.stderr}`);
  return { ...proxy, port };
}

it('the shipped nginx config logs a browser in, and passes on no header that a client made up', async (context) => {
  needs(context, { programs: ['nginx', 'chromium'] });
  if (!OAUTH2_PROXY) skipOrFail(context, 'needs oauth2-proxy: set MYRMEX_TEST_OAUTH2_PROXY to its path');
  const [dir, port] = [scratch(), await freePort()];
  const [url, certificate] = [`https://127.0.0.1:${port}`, await makeServerCertificate(dir)];
  writeFileSync(join(dir, 'proxy.secret'), `${SECRET}\n`);
  const gateway = { ...PROXY_KEYS, trusted_proxy_secret: `file:${dir}/proxy.secret`, public_url: url };
  const [fleet, oauth2] = [await startFleet({ agent: false, gateway }), await startOauth2Proxy(url)];
  const site = shippedSite('myrmex-sso.conf', { port, ...certificate, fleet });
  await startNginx(dir, port, site.replace('CHANGE-ME', SECRET).replaceAll(':4180', `:${oauth2.port}`));
  const agent = await fleet.addAgent('web-1', {
    allowed_commands: [{ name: 'true' }],
    agentHost: { wrap: ['env', `NODE_EXTRA_CA_CERTS=${certificate.certPath}`] },
  });
  expect(agent.process.stderr).toContain(`:${port}`);
  const tls = { port, protocol: 'https:', agent: new Agent({ ca: certificate.cert }) };

  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ ignoreHTTPSErrors: true });
  await page.goto(`${url}/ui/fleet`);
  await page.getByLabel('Account').fill('alice');
  await page.getByRole('button', { name: 'Sign in' }).click();
  await page.getByRole('link', { name: 'web-1' }).first().waitFor();
  await page.getByText('alice@example.com').first().waitFor();
  expect(page.url()).toBe(`${url}/ui/fleet`);
  const cookie = (await page.context().cookies(url)).map(({ name, value }) => `${name}=${value}`).join('; ');

  const forged = { ...AS_ADMIN, 'x-auth-request-email': 'carol@example.com', 'x-auth-request-groups': 'admins' };
  expect(await whoIs(fleet, { ...forged, cookie }, { tls })).toMatchObject({
    name: 'alice@example.com',
    role: 'operator',
  });
  const call = async (headers) => (await fleet.api('/api/call', { token: null, tls, headers, body: TRUE })).body;
  expect(await call({ cookie })).toMatchObject({ status: 'success' });
  expect(await call({ cookie, origin: 'https://other.example' })).toMatchObject({
    error: { code: 'ORIGIN_NOT_ALLOWED' },
  });
  for (const headers of [forged, WITH_SECRET, { ...forged, authorization: 'Basic Y2Fyb2w6' }])
    expect(await call(headers)).toMatchObject({ status: 'denied', error: { code: 'TOKEN_INVALID' } });

  const env = { MYRMEX_URL: url, MYRMEX_CA: certificate.certPath };
  await page.goto((await fleet.cli(['dashboard'], { env })).stdout.trim());
  await page.getByRole('button', { name: 'Sign out' }).waitFor();
  await page.reload();
  await page.getByRole('button', { name: 'Sign out' }).waitFor();

  await oauth2.stop('SIGKILL');
  expect(await call({ ...forged, cookie })).toMatchObject({ status: 'denied', error: { code: 'TOKEN_INVALID' } });
  expect(await fleet.cli(['exec', 'web-1', '--', 'true'], { env })).toMatchObject({ code: 0 });
  expect(agent.entries('call.started').map(({ caller }) => caller)).toEqual(['alice@example.com', 'admin']);
});
