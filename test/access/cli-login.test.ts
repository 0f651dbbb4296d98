import { mkdirSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { makeAuthority } from '../support/certificates.ts';
import { shareFleet } from '../support/fleet.ts';
import { message } from '../support/mcp.ts';
import { startProvider } from '../support/oidc.ts';
import { scratch, until } from '../support/processes.ts';
import { ended, person } from './cli-person.ts';

const provider = await startProvider({ defer: afterAll });
const fleet = shareFleet({ tls: true, allowed_commands: [{ name: 'true' }], gateway: provider.config });
const renewals = () => provider.requests.filter((path) => path === '/token').length;
const runs = () => fleet.agent.entries('call.started').length;
const EXEC = ['exec', 'web-1', '--', 'true'];

async function loggedIn(account = 'alice') {
  const someone = person(fleet);
  expect(await someone.logIn(provider, account)).toMatchObject({ code: 0 });
  return someone;
}

describe('myrmex login', () => {
  it('goes to the provider with PKCE, waits out strays, and saves a login for its owner alone', async () => {
    const alice = person(fleet);
    const { link, finished } = await alice.beginLogin();
    const asked = Object.fromEntries(new URL(link).searchParams);
    expect(asked).toMatchObject({ code_challenge_method: 'S256', redirect_uri: expect.stringContaining('127.0.0.1') });
    expect((await fetch(`${asked.redirect_uri}?error=access_denied&state=other`)).status).toBe(404);
    await fetch(await provider.visit(link, 'alice'));

    const { code, stdout, stderr } = await finished;
    expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringContaining('as alice@example.com (operator)') });
    expect(stderr.split('\n')[0]).toContain(`Logging in at ${provider.issuer}`);
    expect(statSync(alice.path).mode & 0o777).toBe(0o600);
    // This provider's access token is opaque.
    const { version, provider: saved } = alice.saved();
    expect({ version, ...saved }).toMatchObject({ version: 2, sends: 'id_token', refresh_token: expect.any(String) });
    for (const secret of [saved.token, saved.refresh_token]) expect(stdout + stderr).not.toContain(secret);

    const before = provider.requests.length;
    expect(await alice.run(EXEC)).toMatchObject({ code: 0 });
    expect(fleet.agent.entries('call.started').at(-1).caller).toBe('alice@example.com');
    expect(provider.requests.slice(before)).toEqual([]);
  });

  it('still takes a piped token, and keeps that in version 1', async () => {
    const admin = person(fleet);
    expect(await admin.run(['login', ...admin.address], { input: fleet.adminToken })).toMatchObject({ code: 0 });
    expect(admin.saved()).toEqual({ version: 1, url: fleet.url, token: fleet.adminToken, ca: expect.any(String) });
    expect(await admin.run(['logout'])).toMatchObject({ code: 0, stdout: expect.stringContaining('token revoke') });
    expect(admin.saved()).toBeUndefined();
  });

  it.each([
    ['is cancelled', 'alice', true, /cancelled/],
    ['is of someone without a role', 'dave', false, /dave@example.com[\s\S]*does not let you in/],
  ])('exits 3 and saves nothing if the login %s', async (_, account, cancel, says) => {
    const someone = person(fleet);
    expect(await someone.logIn(provider, account, { cancel })).toMatchObject(ended(3, says));
    expect(someone.saved()).toBeUndefined();
  });
});

describe('a saved login', () => {
  it('is renewed once when several commands find it due, though a dead one left its lock', async () => {
    const alice = await loggedIn();
    const [first, before] = [alice.saved().provider.refresh_token, renewals()];
    alice.age();
    mkdirSync(`${alice.path}.lock`);
    utimesSync(`${alice.path}.lock`, 1, 1);

    expect(await Promise.all([1, 2, 3, 4].map(() => alice.name()))).toEqual(Array(4).fill('alice@example.com'));
    expect(renewals() - before).toBe(1);
    expect(alice.saved().provider.refresh_token).not.toBe(first);
    expect(readdirSync(dirname(alice.path))).toEqual(['login.json']);
  });

  it('is renewed under a running "myrmex mcp"', async () => {
    const alice = await loggedIn();
    alice.age({ renew_at_ms: Date.now() + 1500 });
    const [before, { child, printed }] = [renewals(), alice.start(['mcp'], { input: null })];
    const answers = () => printed.stdout.split('\n').slice(0, -1);
    async function ask() {
      const id = answers().length;
      child.stdin.write(`${JSON.stringify(message('tools/list', {}, id))}\n`);
      expect(JSON.parse(await until(() => answers()[id])).result.tools).not.toEqual([]);
    }
    await until(() => ask().then(() => renewals() > before));
    await ask();
    expect(renewals() - before).toBe(1);
  });

  it('has a read sent again if the gateway finds its token expired, but never a call', async () => {
    const alice = await loggedIn();
    const expired = { token: await provider.tokenOf('alice', { exp: Math.floor(Date.now() / 1000) - 5 }) };
    alice.age(expired);
    const [sent, ran] = [renewals(), runs()];
    expect(await alice.run(['call', 'web-1__run_command', '--arguments', '{"name":"true"}'])).toMatchObject(
      ended(3, /expired/),
    );
    expect([renewals(), runs()]).toEqual([sent + 1, ran]);
    expect(await alice.run(['call', 'web-1__run_command', '--arguments', '{"name":"true"}'])).toMatchObject({
      code: 0,
    });
    alice.age(expired);
    expect(await alice.name()).toBe('alice@example.com');
  });

  it('outlasts a provider that is down, and says so once its token has expired', async () => {
    const alice = await loggedIn();
    await provider.stop();
    try {
      alice.age({ renew_at_ms: 0 });
      expect(await alice.name()).toBe('alice@example.com');
      alice.age();
      const { code, stdout } = await alice.run(['exec', 'web-1', '-o', 'json', '--', 'true']);
      expect([code, JSON.parse(stdout).results]).toMatchObject([
        4,
        [{ status: 'unreachable', error: { code: 'PROVIDER_UNREACHABLE' } }],
      ]);
      expect(await alice.run(['logout'])).toMatchObject(ended(4, /was kept.*--no-revoke/));
      expect(await alice.run(['login', '--sso'])).toMatchObject(ended(4, /cannot use the provider.*ECONNREFUSED/));
    } finally {
      await provider.start();
    }
    expect(await alice.name()).toBe('alice@example.com');
  });

  it('is revoked by "myrmex logout", so that a copy of it has ended too', async () => {
    const alice = await loggedIn();
    alice.age();
    const copy = readFileSync(alice.path);
    expect(await alice.run(['logout', '--url', 'https://127.0.0.1:1'])).toMatchObject(ended(2, /was kept/));
    expect(await alice.run(['logout'])).toMatchObject({ code: 0, stdout: expect.stringContaining('was revoked') });
    expect(await alice.run(['logout'])).toMatchObject({ code: 0, stdout: 'There is no saved login.\n' });

    writeFileSync(alice.path, copy);
    expect(await alice.run(EXEC)).toMatchObject(ended(3, /login .* has ended.*invalid_grant[\s\S]*myrmex login/));
  });

  it('of version 2 is read', async () => {
    const [alice, dir] = [await loggedIn(), scratch(onTestFinished)];
    const { cert, key } = await (await makeAuthority(dir)).issue('alice');
    writeFileSync(join(dir, 'client.pem'), cert);
    writeFileSync(join(dir, 'client.key'), key);
    const fixture = readFileSync(new URL('../cli/fixtures/login-v2.json', import.meta.url), 'utf8')
      .replace('PORT', fleet.port)
      .replace('ISSUER', new URL(provider.issuer).port)
      .replaceAll('/FOLDER', dir)
      .replace('REFRESH', alice.saved().provider.refresh_token);
    writeFileSync(alice.path, fixture);

    expect(await alice.name(alice.address.slice(2))).toBe('alice@example.com');
    expect(alice.saved().certificate).toEqual(JSON.parse(fixture).certificate);
  });
});
