import { generateKeyPairSync } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from '@modelcontextprotocol/client';
import { decodeJwt, SignJWT, UnsecuredJWT } from 'jose';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { shareFleet } from '../support/fleet.ts';
import { message, post } from '../support/mcp.ts';
import { ROLE_MAP, startProvider } from '../support/oidc.ts';

const provider = await startProvider({ defer: afterAll });
const fleet = shareFleet({
  allowed_commands: [{ name: 'true', tier: 'read' }],
  gateway: provider.config,
});

const whoIs = async (token, options) => (await fleet.api('/api/session', { token: await token, ...options })).body;
const now = () => Math.floor(Date.now() / 1000);
const strangersKey = generateKeyPairSync('rsa', { modulusLength: 2048 });

describe("a person's token", () => {
  it('makes a call under their name, in both logs', async () => {
    const token = await provider.tokenOf('alice');

    expect(await fleet.call(['true'], { token })).toMatchObject({ status: 'success' });

    for (const daemon of [fleet.gateway, fleet.agent]) {
      expect(JSON.stringify(daemon.entries('call.started').at(-1))).toContain('"alice@example.com"');
      expect(readFileSync(daemon.logPath, 'utf8')).not.toContain(token.split('.')[2]);
    }
  });

  const carol = async () => decodeJwt(await provider.tokenOf('carol'));
  const signed = async (alg, key) =>
    new SignJWT(await carol()).setProtectedHeader({ alg, kid: provider.keys[0].kid }).sign(key);
  const publicKey = (format) => Buffer.from(provider.keys[0].publicKey.export({ type: 'spki', format }));
  const claiming = (claims) => () => provider.tokenOf('carol', claims);
  const byStranger = (header) =>
    provider.tokenOf('carol', {}, { key: { ...provider.keys[0], ...strangersKey }, header });
  const REFUSED = [
    ['has expired', claiming({ exp: now() - 1 }), /expired/, 'TOKEN_EXPIRED'],
    ['never expires', claiming({ exp: undefined }), /"exp"/],
    ['is not valid yet', claiming({ nbf: now() + 3000, exp: now() + 6000 }), /"nbf"/],
    ['names nobody', claiming({ sub: undefined }), /"sub"/],
    ['is for another audience', claiming({ aud: 'wiki' }), /audience "wiki"/],
    ['is for no audience', claiming({ aud: undefined }), /audience ""/],
    ['is for another MCP server', claiming({ aud: 'http://127.0.0.1:1/mcp' }), /not for this gateway/],
    ['is unsigned', async () => new UnsecuredJWT(await carol()).encode(), /"alg"/],
    ['has the public key as its HS256 secret, in PEM', () => signed('HS256', publicKey('pem')), /"alg"/],
    ['has the public key as its HS256 secret, in DER', () => signed('HS256', publicKey('der')), /"alg"/],
    [
      'is signed with an EC key',
      () => signed('ES256', generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey),
      /no applicable key/,
    ],
    ["is signed with a stranger's key", () => byStranger(), /signature/],
    ['brings its own key', () => byStranger({ jwk: strangersKey.publicKey.export({ format: 'jwk' }) }), /signature/],
    ['tells of a logout', claiming({ events: { 'http://schemas.openid.net/event/backchannel-logout': {} } }), /logout/],
    ['is bound to a key', claiming({ cnf: { jkt: 'thumbprint' } }), /bound/],
    ['is in no mapped group', () => provider.tokenOf('dave'), /dave@example.com is in no group/],
    ['has no groups', claiming({ groups: undefined }), /in no group/],
    ['has groups that every object has', claiming({ groups: ['constructor', '__proto__'] }), /in no group/],
  ];

  it.each(REFUSED)('is refused if it %s', async (_what, make, why, code = 'TOKEN_INVALID') => {
    expect((await whoIs(provider.tokenOf('carol'))).caller.role).toBe('admin');

    const refused = await fleet.api('/api/session', { token: await make() });

    expect(refused).toMatchObject({ status: 401, body: { error: { code, message: expect.stringMatching(why) } } });
  });

  it('has the gateway fetch nothing from another issuer, nor from a jku', async () => {
    const other = await startProvider();
    const header = { jku: `${other.issuer}/jwks`, x5u: `${other.issuer}/jwks` };

    expect((await whoIs(other.tokenOf('carol'))).error.message).toContain("is not in the gateway's config");
    expect((await whoIs(other.tokenOf('carol', { iss: provider.issuer }, { header }))).error.code).toBe(
      'TOKEN_INVALID',
    );
    expect(other.requests).toEqual([]);
  });

  it('counts for the highest of their groups, and not under an address that the provider doubts', async () => {
    const token = provider.tokenOf('alice', {
      groups: ['sre', 'leads'],
      email: 'bob@example.com',
      email_verified: false,
    });

    expect((await whoIs(token)).caller).toMatchObject({ name: 'alice', role: 'approver' });
  });

  it('counts at once under a new key, and no longer under one that was withdrawn', async () => {
    const old = await provider.tokenOf('alice');
    provider.rotateKey();
    const second = await provider.tokenOf('alice');
    expect([await whoIs(second), await whoIs(old)]).toMatchObject([{ caller: {} }, { caller: {} }]);

    provider.rotateKey({ withdraw: true });

    expect((await whoIs(provider.tokenOf('alice'))).caller.role).toBe('operator');
    expect((await whoIs(second)).error.code).toBe('TOKEN_INVALID');
  });

  it('follows a changed map from the next request on', async () => {
    const token = await provider.tokenOf('alice');
    onTestFinished(() => fleet.gateway.reload(provider.config));

    await fleet.gateway.reload({ oidc_role_map: { ...ROLE_MAP, sre: { role: 'read-only', agents: ['db-1'] } } });
    expect((await whoIs(token)).caller).toMatchObject({ role: 'read-only', agents: ['db-1'] });
    await fleet.gateway.reload({ oidc_role_map: { admins: 'admin' } });
    expect((await whoIs(token)).error.code).toBe('TOKEN_INVALID');
  });
});

describe('an MCP client', () => {
  const WELL_KNOWN = '/.well-known/oauth-protected-resource';

  it('is told where tokens come from', async () => {
    const metadata = `resource_metadata="${fleet.url}${WELL_KNOWN}/mcp"`;
    const challenge = async (token) =>
      (await post(fleet, message('tools/list'), { token })).headers['www-authenticate'];

    expect(await challenge(null)).toBe(`Bearer ${metadata}`);
    expect(await challenge(await provider.tokenOf('alice', { exp: 1 }))).toBe(
      `Bearer error="invalid_token", ${metadata}`,
    );
    for (const path of ['', '/mcp']) {
      expect((await fleet.api(WELL_KNOWN + path, { token: null })).body).toMatchObject({
        resource: fleet.url + path,
        authorization_servers: [provider.issuer],
        scopes_supported: ['email', 'profile', 'groups'],
      });
    }
  });

  it("cannot make another server's token count by naming that server as the Host", async () => {
    const token = provider.tokenOf('carol', { aud: 'http://localhost:1/mcp' });

    expect((await whoIs(token, { headers: { host: 'localhost:1' } })).error.code).toBe('TOKEN_INVALID');
  });

  it('logs in from the bare URL, and makes a call', async () => {
    const kept = {};
    const stores = ['ClientInformation', 'Tokens', 'CodeVerifier', 'DiscoveryState'].flatMap((name) => [
      [name[0].toLowerCase() + name.slice(1), () => kept[name]],
      [`save${name}`, (value) => void Object.assign(kept, { [name]: value })],
    ]);
    const redirectUrl = 'http://127.0.0.1/callback';
    const authProvider = {
      ...Object.fromEntries(stores),
      redirectUrl,
      clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: 'none' },
      async redirectToAuthorization(url) {
        kept.answer = new URL(await provider.visit(url, 'alice')).searchParams;
      },
    };
    const transport = () => new StreamableHTTPClientTransport(new URL(`${fleet.url}/mcp`), { authProvider });
    const [client, first] = [new Client({ name: 'test', version: '1' }), transport()];
    onTestFinished(() => client.close());

    await expect(client.connect(first)).rejects.toThrow(UnauthorizedError);
    await first.finishAuth(kept.answer);
    await client.connect(transport());
    const result = await client.callTool({ name: 'run_command', arguments: { agent: 'web-1', name: 'true' } });

    expect(result.structuredContent).toMatchObject({ status: 'success' });
    expect(decodeJwt(kept.Tokens.access_token).aud).toBe(`${fleet.url}/mcp`);
    expect(fleet.gateway.entries('call.started').at(-1)).toMatchObject({ caller: 'alice@example.com', via: 'mcp' });
  });
});

it('starts while the provider is down, gives its people 503, and takes them once it is back', async () => {
  const token = await provider.tokenOf('alice');
  await provider.stop();
  await fleet.gateway.stop();
  await fleet.gateway.start();

  const refused = [await fleet.api('/api/status', { token }), await post(fleet, message('tools/list'), { token })];

  expect(refused).toMatchObject(Array(2).fill({ status: 503, body: { error: { code: 'PROVIDER_UNREACHABLE' } } }));
  expect((await whoIs(fleet.adminToken)).caller.role).toBe('admin');
  await provider.start();
  await expect.poll(async () => (await whoIs(token)).caller?.role).toBe('operator');
});
