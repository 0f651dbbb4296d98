import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { Agent } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { connect as connectTls } from 'node:tls';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { expectSound, shareBrowser } from '../support/browser.ts';
import { makeAuthority } from '../support/certificates.ts';
import { shareFleet } from '../support/fleet.ts';
import { CSRF } from '../support/login.ts';
import { run, scratch, until } from '../support/processes.ts';

const dir = scratch(afterAll);
const [root, second, stranger] = await Promise.all(
  ['Example Root', 'Second Root', 'Example Root'].map((name) => makeAuthority(dir, name)),
);
const bundle = join(dir, 'authorities.pem');
const trust = (...authorities) => writeFileSync(bundle, authorities.map(({ own }) => own).join(''));
trust(root, second);

const ROLES = { alice: 'operator', 'Zoë O’Neill': 'read-only', staging: { role: 'operator', tags: ['staging'] } };
const fleet = shareFleet({
  allowed_commands: [{ name: 'true' }],
  gateway: { client_ca_cert_path: bundle, mtls_cn_roles: ROLES },
});
const open = shareBrowser(fleet);
const alice = await root.issue('alice');

const TRUE = { name: 'web-1__run_command', arguments: { name: 'true' } };
const send = (path, { cert, key, agent = false }, options) =>
  fleet.api(path, { token: null, tls: { cert, key, agent }, ...options });
const whoIs = async (...given) => {
  const { body } = await send('/api/status', ...given);
  return body.caller ?? body.error;
};

/** Keeps its connection if asked to, and otherwise resumes its TLS session. */
function client(options) {
  const agent = new Agent(options);
  onTestFinished(() => agent.destroy());
  return agent;
}

it('names the holder in both logs, and logs their rights once', async () => {
  for (const _ of [1, 2]) expect((await send('/api/call', alice, { body: TRUE })).body.status).toBe('success');

  const caller = { caller: 'alice', token_id: expect.stringMatching(/^cert_/) };
  for (const daemon of [fleet.gateway, fleet.agent])
    expect(daemon.entries('call.started')).toMatchObject([caller, caller]);
  expect(fleet.gateway.entries('caller.admitted')).toMatchObject([
    { ...caller, way: 'cert', rights: { role: 'operator' } },
  ]);
});

it('takes curl, a certificate from an intermediate, and a name that is not ASCII', async () => {
  const issuing = await makeAuthority(dir, 'Example Issuing', root);
  const { certPath, keyPath } = await issuing.issue('Zoë O’Neill');
  const curl = ['curl', '-sS', '--cacert', fleet.env.MYRMEX_CA, '--cert', certPath, '--key', keyPath];

  expect(JSON.parse((await run([...curl, `${fleet.url}/api/status`])).stdout).caller).toMatchObject({
    name: expect.stringMatching(/^Zoe O_Neill [0-9a-f]{16}$/),
    role: 'read-only',
  });
});

it.for([
  ['of another authority of the same name', () => stranger.issue('alice'), /is refused \(/],
  ['that signed itself', () => makeAuthority(dir, 'alice'), /is refused \(/],
  ['for a server', () => root.issue('alice', { use: 'serverAuth' }), /INVALID_PURPOSE/],
  [
    'that is not valid yet',
    () => root.issue('alice', { notBeforeDate: new Date(Date.now() + 3_600_000) }),
    /NOT_YET_VALID/,
  ],
  ['that has expired', () => root.issue('alice', { notAfterDate: new Date(Date.now() - 1000) }), /expired at/],
  ['with two names', () => root.issue(['mallory', 'alice']), /one common name/],
  ['whose name is in no map', () => root.issue('Alice'), /not in mtls_cn_roles/],
  ['named as a member of every object', () => root.issue('constructor'), /not in mtls_cn_roles/],
])('refuses a certificate %s, also on a resumed session', async ([, make, why]) => {
  const bad = { ...(await make()), agent: client() };

  for (const _ of ['new', 'resumed']) {
    const { status, body } = await send('/api/call', bad, { body: TRUE });
    expect({ status, body }).toMatchObject({ status: 401, body: { status: 'denied' } });
    expect(body.error.message).toMatch(why);
  }
});

it('gives a resumed session what it had: a name, or nothing', async () => {
  await fleet.gateway.reload({ mtls_role: 'auditor' });
  onTestFinished(() => fleet.gateway.reload({ mtls_role: undefined }));
  const [bob, nobody] = [{ ...(await root.issue('bob')), agent: client() }, { agent: client() }];

  for (const _ of ['new', 'resumed']) {
    expect(await whoIs(bob)).toMatchObject({ name: 'bob', role: 'auditor' });
    expect(await whoIs(nobody)).toMatchObject({ code: 'TOKEN_INVALID' });
  }
});

it('goes by a token where there is one, be it weaker or wrong', async () => {
  const { token } = await fleet.issue({ name: 'viewer', role: 'read-only' });

  expect(await whoIs(alice, { token })).toMatchObject({ name: 'viewer', role: 'read-only' });
  expect(await whoIs(alice, { token: 'wrong' })).toMatchObject({ code: 'TOKEN_INVALID' });
  for (const authorization of ['Bearer', `Bearer Bearer ${token}`])
    expect(await whoIs(alice, { headers: { authorization } })).toMatchObject({ code: 'TOKEN_INVALID' });
  expect(await whoIs(await stranger.issue('alice'), { token })).toMatchObject({ name: 'viewer' });
});

it('can trust one intermediate, and then trusts neither its root nor those beside it', async () => {
  const [ours, theirs] = await Promise.all(['Ours', 'Theirs'].map((name) => makeAuthority(dir, name, root)));
  onTestFinished(() => fleet.gateway.reload(trust(root, second)));
  trust(ours);
  await fleet.gateway.reload();

  expect(await whoIs(await ours.issue('alice'))).toMatchObject({ name: 'alice' });
  for (const other of [alice, await theirs.issue('alice'), await ours.issue('alice', { use: 'serverAuth' })])
    expect(await whoIs(other)).toMatchObject({ code: 'TOKEN_INVALID' });
});

it('takes no certificate that a holder has signed with their own', async () => {
  const forged = await (await makeAuthority(dir, 'staging', root, { isAuthority: false })).issue('alice');

  expect((await whoIs(forged)).message).toMatch(/is refused \(/);
});

describe('a connection that is kept open', () => {
  const shake = ({ cert, key }, options) => connectTls({ cert, key, rejectUnauthorized: false, ...options });

  it('gets no second handshake, in which a sound certificate could vouch for a forged one', async () => {
    const socket = shake(await stranger.issue('alice'), { host: '127.0.0.1', port: fleet.port, maxVersion: 'TLSv1.2' });
    onTestFinished(() => socket.destroy());
    await once(socket, 'secureConnect');

    const refusal = await new Promise((resolve) => socket.resume().on('error', resolve).renegotiate({}, resolve));

    expect(refusal?.code).toBe('ERR_SSL_NO_RENEGOTIATION');
  });

  it('cannot save its handshake until its authority has gone', async () => {
    onTestFinished(() => fleet.gateway.reload(trust(root, second)));
    const holder = await second.issue('alice');
    const [early, late] = [1, 2].map(() => connect(fleet.port, '127.0.0.1').pause());
    const ask = (socket) => {
      const secure = shake(holder, { socket });
      secure.write('GET /api/session HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n');
      return text(secure).catch(String);
    };
    await Promise.all([once(early, 'connect'), once(late, 'connect')]);
    expect(await ask(early)).toContain('"alice"');

    trust(root);
    await fleet.gateway.reload();

    expect(await ask(late)).not.toContain('"alice"');
  });

  it('ends with its certificate', async () => {
    const notAfterDate = new Date(Date.now() + 4000);
    const brief = { ...(await root.issue('alice', { notAfterDate })), agent: client({ keepAlive: true }) };
    expect(await whoIs(brief)).toMatchObject({ name: 'alice' });

    await until(() => Date.now() > notAfterDate);

    expect(await whoIs(brief)).toMatchObject({ code: 'TOKEN_EXPIRED' });
  });

  it('ends with its authority', async () => {
    const kept = { ...(await second.issue('alice')), agent: client({ keepAlive: true }) };
    expect(await whoIs(kept)).toMatchObject({ name: 'alice' });

    trust(root);
    await fleet.gateway.reload();

    expect(await whoIs(kept)).toMatchObject({ code: 'TOKEN_INVALID' });
    expect(await whoIs(alice)).toMatchObject({ name: 'alice' });
    expect(await fleet.stateOf('web-1')).toBe('online');
  });
});

it.for([
  ['is empty', () => '', /holds no PEM certificate/],
  ['is cut', (pem) => pem.replace(/\n.*\n/, '\n'), /cannot use client_ca_cert_path/],
])('keeps the last good authorities if their file %s', async ([, spoil, why]) => {
  const good = readFileSync(bundle, 'utf8');
  onTestFinished(() => writeFileSync(bundle, good));
  writeFileSync(bundle, spoil(good));

  expect(await fleet.gateway.reload()).toMatch(why);
  expect(await whoIs(alice)).toMatchObject({ name: 'alice' });
});

it.for([
  { origin: 'https://other.example', 'sec-fetch-site': 'cross-site' },
  { origin: 'https://127.0.0.1:1', 'sec-fetch-site': 'same-site', ...CSRF },
  { origin: 'null' },
])('gives nothing to another page for which a browser shows the certificate: %j', async (headers) => {
  const before = fleet.agent.entries('call.started').length;

  const { status, body } = await send('/api/call', alice, {
    body: TRUE,
    headers: { ...headers, 'content-type': 'text/plain' },
  });

  expect({ status, code: body.error.code }).toEqual({ status: 403, code: 'ORIGIN_NOT_ALLOWED' });
  expect(fleet.agent.entries('call.started')).toHaveLength(before);
});

it('opens the dashboard in a browser that has one, with no login', async (context) => {
  const clientCertificates = [{ origin: fleet.url, certPath: alice.certPath, keyPath: alice.keyPath }];
  const page = await open(context, '/ui/fleet', { token: null, ignoreHTTPSErrors: true, clientCertificates });

  await page.getByRole('link', { name: 'web-1' }).first().waitFor();
  await page.getByText('alice').first().waitFor();
  await expectSound(page);
});
