import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { BUNDLE } from '../cli/myrmex.ts';
import { launchChromium } from '../support/browser.ts';
import { makeAuthority } from '../support/certificates.ts';
import { script, shareFleet, startFleet } from '../support/fleet.ts';
import { message } from '../support/mcp.ts';
import { findProgram, needs } from '../support/needs.ts';
import { startProvider } from '../support/oidc.ts';
import { freePort, scratch, until } from '../support/processes.ts';
import { ended, person } from './cli-person.ts';

const provider = await startProvider({ defer: afterAll });
const fleet = shareFleet({
  tls: true,
  allowed_commands: [{ name: 'true' }],
  gateway: { ...provider.config, require_approval_tiers: ['write'] },
});
const LOGGED_IN = { code: 0, stdout: expect.stringContaining('as alice@example.com (operator)') };

async function pageAt(context, url) {
  needs(context, { programs: ['chromium'] });
  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  await page.goto(url);
  return page;
}

async function signInAs(page, account) {
  await page.getByLabel('Account').fill(account);
  await page.getByRole('button', { name: 'Sign in' }).click();
}

async function withOwnProvider(options, gateway = {}) {
  const own = await startProvider(options);
  return [own, person(await startFleet({ tls: true, agent: false, gateway: { ...own.config, ...gateway } }))];
}

/** `myrmex ARGS` on a terminal. */
const onTerminal = (args) => ({
  command: [findProgram('script'), '-qec', `"$NODE" "$BUNDLE" ${args.join(' ')}`, '/dev/null'],
  env: { NODE: process.execPath, BUNDLE },
  input: null,
});

describe('in a real browser', () => {
  it('a plain "myrmex login" on a desktop opens the login page', async (context) => {
    needs(context, { programs: ['script'] });
    const dir = scratch();
    script(dir, 'xdg-open', `printf %s "$1" > ${dir}/draft && /bin/mv ${dir}/draft ${dir}/opened`);
    const alice = person(fleet, { PATH: dir, DISPLAY: ':0' });
    const { finished, printed } = alice.start([], onTerminal(['login', ...alice.address]));
    await until(() => existsSync(join(dir, 'opened')));
    const link = readFileSync(join(dir, 'opened'), 'utf8');

    const page = await pageAt(context, link);
    await signInAs(page, 'alice');
    await page.getByText('You can close this tab').waitFor();
    expect(await finished).toMatchObject(LOGGED_IN);
    expect(printed.stdout).toContain(link);
    expect(await alice.name()).toBe('alice@example.com');
  });

  it('a machine without a desktop is logged in with a code', async (context) => {
    const alice = person(fleet);
    const { link, finished, printed } = await alice.beginLogin([]);
    expect(printed.stderr).toContain(`check the code ${new URL(link).searchParams.get('user_code')}`);

    const page = await pageAt(context, link);
    // The provider's page of confirmation has no button.
    await page.locator('[name=confirm]').evaluate((field) => field.form.submit());
    await signInAs(page, 'alice');
    expect(await finished).toMatchObject(LOGGED_IN);
    alice.age();
    expect(await alice.name()).toBe('alice@example.com');
  });
});

describe('myrmex login', () => {
  it('asks for a token with --token-file -, though there is a provider', async (context) => {
    needs(context, { programs: ['script'] });
    const admin = person(fleet);
    const { child, printed, finished } = admin.start([], onTerminal(['login', ...admin.address, '--token-file', '-']));
    await until(() => printed.stdout.includes('Token: '));
    child.stdin.write(`${fleet.adminToken}\r`);
    expect(await finished).toMatchObject({ code: 0, stdout: expect.stringContaining('as admin') });
  });

  it.each(['--browser', '--device'])('%s exits 4 if nobody comes', async (flag) => {
    const alice = person(fleet, { MYRMEX_TOKEN: fleet.adminToken });
    expect(await alice.run(['login', ...alice.address, flag, '--timeout', '1'])).toMatchObject(
      ended(4, /not finished/),
    );
    expect(alice.saved()).toBeUndefined();
  });

  it('--device exits 3 if the login is cancelled', async () => {
    const { link, finished } = await person(fleet).beginLogin(['--device']);
    await provider.visit(link, 'alice', { cancel: true }).catch(() => {});
    expect(await finished).toMatchObject(ended(3, /cancelled/));
  });

  it('--no-offline leaves that scope out', async () => {
    const { link, finished } = await person(fleet).beginLogin(['--browser', '--no-offline']);
    expect(link).not.toContain('offline_access');
    await fetch(await provider.visit(link, 'alice'));
    expect(await finished).toMatchObject(LOGGED_IN);
  });

  it('comes back to --redirect-port, and says if that is taken', async () => {
    const [alice, args] = [person(fleet), ['--redirect-port', String(await freePort())]];
    const { link, finished } = await alice.beginLogin(args);
    expect(await alice.run(['login', ...alice.address, ...args])).toMatchObject(ended(2, /EADDRINUSE/));
    const callback = await provider.visit(link, 'alice');
    expect(new URL(callback).port).toBe(args[1]);
    await fetch(callback);
    expect(await finished).toMatchObject(LOGGED_IN);
  });

  it.each([
    ['the gateway', 'https://myrmex.example', 'access_token'],
    ['another service', 'https://mail.example', 'id_token'],
  ])('with an access token for %s, sends the right token', async (_, resource, sends) => {
    const resourceIndicators = {
      defaultResource: () => resource,
      useGrantedResource: () => true,
      getResourceServerInfo: (_ctx, audience) => ({ audience, scope: 'email groups', accessTokenFormat: 'jwt' }),
    };
    const keys = { oidc_audience: 'https://myrmex.example', oidc_client_id: 'myrmex' };
    const [own, alice] = await withOwnProvider({ features: { resourceIndicators } }, keys);
    expect(await alice.logIn(own, 'alice')).toMatchObject(LOGGED_IN);
    alice.age();
    expect([await alice.name(), alice.saved().provider.sends]).toEqual(['alice@example.com', sends]);
  });

  it('makes do with a provider that has neither device login, refresh tokens nor revocation', async () => {
    const features = { deviceFlow: { enabled: false }, revocation: { enabled: false } };
    const [own, alice] = await withOwnProvider({ features, configuration: { issueRefreshToken: () => false } });
    expect(await alice.run(['login', ...alice.address, '--device'])).toMatchObject(ended(2, /no device login/));
    expect(await alice.logIn(own, 'alice', { args: [] })).toMatchObject(ended(0, /no refresh token, so this login/));
    alice.age({ renew_at_ms: 0 });
    expect(await alice.name()).toBe('alice@example.com');
    alice.age();
    expect(await alice.run(['status'])).toMatchObject(ended(3, /has ended: its token expired/));
    expect(await alice.run(['logout'])).toMatchObject({ code: 0, stdout: expect.stringContaining('not revoked') });
  });

  it('exits 3 for someone who is blocked, as does their saved login', async () => {
    const bob = person(fleet);
    await bob.logIn(provider, 'bob');
    expect(await fleet.cli(['caller', 'block', 'bob@example.com'])).toMatchObject({ code: 0 });
    expect(await bob.run(['status'])).toMatchObject(ended(3, /bob@example.com is blocked/));
    expect(await person(fleet).logIn(provider, 'bob')).toMatchObject(ended(3, /bob@example.com is blocked/));
  });

  it('opens no login page that is not at an https:// URL', async () => {
    const [own, alice] = await withOwnProvider();
    const metadata = await (await fetch(`${own.issuer}/.well-known/openid-configuration`)).json();
    await own.stop();
    const odd = JSON.stringify({ ...metadata, authorization_endpoint: 'file:///etc/passwd' });
    const server = createServer((_, response) => response.setHeader('content-type', 'application/json').end(odd));
    await once(server.listen(new URL(own.issuer).port, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close().closeAllConnections());

    const result = await alice.run(['login', ...alice.address, '--browser']);
    expect(result).toMatchObject(ended(4, /cannot use the provider.*HTTPS/));
    expect(result.stderr).not.toContain('file:');
  });

  it('says that a gateway has no provider', async () => {
    const someone = person(await startFleet({ tls: true, agent: false }));
    expect(await someone.run(['login', ...someone.address, '--sso'])).toMatchObject(ended(2, /has no provider/));
    expect(await someone.run(['login', ...someone.address])).toMatchObject(ended(2, /the token is empty/));
  });
});

describe('a long command', () => {
  async function loggedInFor(seconds, account) {
    provider.tokenSeconds = seconds;
    onTestFinished(() => {
      provider.tokenSeconds = 600;
    });
    const someone = person(fleet);
    expect(await someone.logIn(provider, account)).toMatchObject({ code: 0 });
    const token = someone.saved().provider.token;
    return [someone, () => until(async () => (await fleet.api('/api/status', { token })).status === 401)];
  }

  it('waits for approval and watches the log for longer than its token lasts, and the call runs once', async () => {
    const [carol, firstTokenExpired] = await loggedInFor(8, 'carol');
    const { token } = await fleet.issue({ name: 'lead', role: 'approver' });
    const exec = carol.start(['exec', 'web-1', '--', 'true']);
    const watch = carol.start(['audit', 'watch', '--agent', 'web-1', '--interval', '1']);
    const id = await until(() => /approval approve (\S+)\n/.exec(exec.printed.stderr)?.[1]);
    await firstTokenExpired();
    const rounds = () => watch.printed.stdout.split(' OK: ').length;
    const before = rounds();

    expect(await fleet.cli(['approval', 'approve', id], { env: { MYRMEX_TOKEN: token } })).toMatchObject({ code: 0 });
    expect(await exec.finished).toMatchObject({ code: 0 });
    expect(fleet.agent.entries('call.started').filter(({ tool }) => tool === 'run_command')).toHaveLength(1);
    await until(() => rounds() > before + 1);
    expect(watch.printed.stdout).not.toContain('NOT CHECKED');

    provider.forgetLogins();
    expect(await watch.finished).toMatchObject(ended(3, /has ended/));
  });

  it('does not say that a request is void because the login has ended, since it can still be approved', async () => {
    const [carol] = await loggedInFor(6, 'carol');
    const { token } = await fleet.issue({ name: 'second-lead', role: 'approver' });
    const { printed, finished } = carol.start(['exec', 'web-1', '--', 'true']);
    const id = await until(() => /approval approve (\S+)\n/.exec(printed.stderr)?.[1]);
    provider.forgetLogins();
    expect(await finished).toMatchObject(ended(3, new RegExp(`has ended.*\\n.*may still.*approval revoke ${id}`)));

    const before = fleet.agent.entries('call.started').length;
    await fleet.cli(['approval', 'approve', id], { env: { MYRMEX_TOKEN: token } });
    await until(() => fleet.agent.entries('call.started').length > before);
  });

  function bridge(someone) {
    const { child, printed } = someone.start(['mcp'], { input: null });
    const answers = () => printed.stdout.split('\n').slice(0, -1);
    return async () => {
      const id = answers().length;
      child.stdin.write(`${JSON.stringify(message('tools/list', {}, id))}\n`);
      const { result, error } = JSON.parse(await until(() => answers()[id]));
      return result ? 'listed' : error.message;
    };
  }

  it('takes up a new login of the same person, and never that of another', async () => {
    const [someone] = await loggedInFor(6, 'alice');
    const ask = bridge(someone);
    expect(await ask()).toBe('listed');
    provider.tokenSeconds = 600;
    await someone.logIn(provider, 'carol');
    await until(async () => (await ask()).includes('another was saved in its place'));
    await someone.logIn(provider, 'alice');
    expect(await ask()).toBe('listed');
  });

  it('reads a client certificate again as it expires', async () => {
    const dir = scratch();
    const root = await makeAuthority(dir);
    const gateway = { client_ca_cert_path: root.certPath, mtls_cn_roles: { renewed: 'operator' } };
    const { env } = await startFleet({ agent: false, gateway });
    const first = await root.issue('unmapped', { notAfterDate: new Date(Date.now() + 50_000) });
    const variables = { ...env, MYRMEX_TOKEN: '', MYRMEX_CERT: first.certPath, MYRMEX_KEY: first.keyPath };
    const ask = bridge(person(fleet, variables));
    expect(await ask()).toContain('unmapped');

    const { cert, key } = await root.issue('renewed');
    writeFileSync(first.certPath, cert);
    writeFileSync(first.keyPath, key);
    expect(await ask()).toBe('listed');
  });
});
