import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { SignJWT } from 'jose';
import Provider from 'oidc-provider';
import { onTestFinished } from 'vitest';
import { freePort } from './processes.ts';

export const ROLE_MAP = { admins: 'admin', sre: 'operator', leads: 'approver' };
export const WEB_CLIENT = { oidc_client_id: 'myrmex-web', oidc_client_secret: 'secret-of-the-web-client' };

const GROUPS = { alice: ['sre', 'staff'], bob: ['leads'], carol: ['admins'], dave: ['staff'] };
const DEVICE_GRANT = 'urn:ietf:params:oauth:grant-type:device_code';

/**
 * Starts a real oidc-provider on loopback. It knows alice (operator under `ROLE_MAP`), bob (approver), carol (admin) and
 * dave (no role). The clients `myrmex` and `myrmex-cli` are public, `myrmex-web` has a secret, and others may register.
 * An access token is a JWT if a `resource` was asked for, and opaque otherwise.
 *
 * With `onlyUserinfo`, ID tokens hold neither groups nor address. `configuration` and `features` go to oidc-provider.
 */
export async function startProvider(options = {}) {
  const { defer = onTestFinished } = options;
  const port = await freePort();
  const issuer = `http://127.0.0.1:${port}`;
  const stored = new Map();
  const server = createServer((request, response) => {
    self.requests.push(new URL(request.url, issuer).pathname);
    if (!self.hangs) serve(request, response);
  });
  let serve = null;

  const self = {
    issuer,
    /** The four keys of a gateway's config. */
    config: { oidc_issuer: issuer, oidc_audience: 'myrmex', oidc_role_claim: 'groups', oidc_role_map: ROLE_MAP },
    /** The claims of each account. A test may change or delete them. */
    people: Object.fromEntries(
      Object.entries(GROUPS).map(([name, groups]) => [
        name,
        { email: `${name}@example.com`, email_verified: true, preferred_username: name, groups },
      ]),
    ),
    /** How long the next ID tokens and access tokens last. */
    tokenSeconds: options.tokenSeconds ?? 600,
    /** While true, requests get no answer. */
    hangs: false,
    /** The path of each request so far. */
    requests: [],
    /** `{ kid, privateKey, publicKey }`, with the one that signs first. */
    keys: [],

    /** Signs with a new key from now on. With `withdraw`, the old ones are no longer published. */
    rotateKey({ withdraw = false } = {}) {
      const key = { kid: randomUUID(), ...generateKeyPairSync('rsa', { modulusLength: 2048 }) };
      self.keys = [key, ...(withdraw ? [] : self.keys)];
      serve = handlerOf(self, stored, options);
    },
    /** Signs any claims. `iss`, `aud`, `iat` and `exp` are filled in, and undefined leaves one out. */
    sign(claims, { key = self.keys[0], header } = {}) {
      const iat = Math.floor(Date.now() / 1000);
      return new SignJWT({ iss: issuer, aud: 'myrmex', iat, exp: iat + 600, ...claims })
        .setProtectedHeader({ alg: 'RS256', kid: key.kid, ...header })
        .sign(key.privateKey);
    },
    tokenOf: (name, claims, how) => self.sign({ sub: name, ...self.people[name], ...claims }, how),
    /** Ends every login, and with it every refresh token. */
    forgetLogins() {
      for (const key of stored.keys()) if (!key.startsWith('Client ')) stored.delete(key);
    },
    visit: (url, name, how) => visit(issuer, url, name, how),
    start: () => once(server.listen(port, '127.0.0.1'), 'listening'),
    stop: () => new Promise((resolve) => server.close(resolve).closeAllConnections()),
  };
  self.rotateKey();
  await self.start();
  defer(self.stop);
  return self;
}

function handlerOf(self, stored, { onlyUserinfo = false, configuration, features }) {
  // A native client may come back to any port of loopback.
  const client = {
    application_type: 'native',
    token_endpoint_auth_method: 'none',
    grant_types: [
      'authorization_code',
      'refresh_token',
      ...(features?.deviceFlow?.enabled === false ? [] : [DEVICE_GRANT]),
    ],
    redirect_uris: ['127.0.0.1', 'localhost'].flatMap((host) =>
      ['/', '/callback', '/ui/callback'].map((path) => `http://${host}${path}`),
    ),
  };
  const secret = { client_secret: WEB_CLIENT.oidc_client_secret, token_endpoint_auth_method: 'client_secret_basic' };
  const show = (ctx, body) => Object.assign(ctx, { type: 'html', body: page(body) });
  const lasting = ['Grant', 'Interaction', 'Session', 'RefreshToken', 'DeviceCode'].map((kind) => [kind, 3600]);
  const provider = new Provider(self.issuer, {
    adapter: (kind) => adapterOf(kind, stored),
    jwks: { keys: self.keys.map(({ kid, privateKey }) => ({ kid, ...privateKey.export({ format: 'jwk' }) })) },
    cookies: { keys: ['key-of-the-cookies'] },
    clients: [
      { ...client, client_id: 'myrmex' },
      { ...client, client_id: 'myrmex-cli' },
      { ...client, client_id: WEB_CLIENT.oidc_client_id, ...secret },
    ],
    claims: {
      openid: ['sub'],
      email: ['email', 'email_verified'],
      profile: ['preferred_username'],
      groups: ['groups'],
    },
    conformIdTokenClaims: onlyUserinfo,
    findAccount: (_ctx, sub) => self.people[sub] && { accountId: sub, claims: () => ({ sub, ...self.people[sub] }) },
    extraTokenClaims: (_ctx, token) => self.people[token.accountId],
    ttl: { ...Object.fromEntries(lasting), AccessToken: () => self.tokenSeconds, IdToken: () => self.tokenSeconds },
    // The library's own pages load a font from the internet.
    renderError: (ctx, out) => show(ctx, `<h1>${out.error}</h1><p>${out.error_description}</p>`),
    features: {
      devInteractions: { enabled: false },
      rpInitiatedLogout: { enabled: false },
      registration: { enabled: true },
      revocation: { enabled: true, allowedPolicy: () => true },
      deviceFlow: {
        enabled: true,
        userCodeInputSource: (ctx, form, _out, error) => show(ctx, error ? `<h1>${error.name}</h1>` : form),
        userCodeConfirmSource: (ctx, form) => show(ctx, form),
        successSource: (ctx) => show(ctx, '<h1>Done</h1>'),
      },
      resourceIndicators: {
        useGrantedResource: () => true,
        getResourceServerInfo: (_ctx, audience) => ({ audience, scope: 'email groups', accessTokenFormat: 'jwt' }),
      },
      ...features,
    },
    ...configuration,
  });
  const serve = provider.callback();
  return (request, response) =>
    request.url.startsWith('/interaction/')
      ? interact(provider, request, response).catch((error) => response.writeHead(400).end(String(error)))
      : serve(request, response);
}

/** Asks for a name, and consents to whatever the client wants. */
async function interact(provider, request, response) {
  const { prompt, params, session, grantId } = await provider.interactionDetails(request, response);
  const finish = (result) => provider.interactionFinished(request, response, result);
  if (prompt.name === 'consent') {
    const { missingOIDCScope = [], missingResourceScopes = {} } = prompt.details;
    const fresh = () => new provider.Grant({ accountId: session.accountId, clientId: params.client_id });
    const grant = grantId ? await provider.Grant.find(grantId) : fresh();
    grant.addOIDCScope(missingOIDCScope.join(' '));
    for (const [resource, scopes] of Object.entries(missingResourceScopes))
      grant.addResourceScope(resource, scopes.join(' '));
    return finish({ consent: { grantId: await grant.save() } });
  }
  if (request.method === 'GET') {
    const fields = '<label>Account <input name="account"></label><button>Sign in</button>';
    const form = `<form method="post" action="${request.url}">${fields}<button name="cancel" value="1">Cancel</button></form>`;
    return response.writeHead(200, { 'content-type': 'text/html' }).end(page(form));
  }
  const given = new URLSearchParams(await text(request));
  return finish(
    given.has('cancel')
      ? { error: 'access_denied', error_description: 'cancelled' }
      : { login: { accountId: given.get('account') } },
  );
}

const page = (body) => `<!doctype html><link rel="icon" href="data:,"><title>Provider</title>${body}`;

/** What is stored outlasts a new key, for which the provider is built again. */
function adapterOf(kind, stored) {
  const own = () => [...stored].filter(([key]) => key.startsWith(`${kind} `));
  const findBy = (member) => async (value) => own().find(([, each]) => each[member] === value)?.[1];
  return {
    upsert: async (id, payload) => void stored.set(`${kind} ${id}`, payload),
    find: async (id) => stored.get(`${kind} ${id}`),
    findByUid: findBy('uid'),
    findByUserCode: findBy('userCode'),
    consume: async (id) => void Object.assign(stored.get(`${kind} ${id}`), { consumed: Math.floor(Date.now() / 1000) }),
    destroy: async (id) => void stored.delete(`${kind} ${id}`),
    async revokeByGrantId(grantId) {
      for (const [key, each] of own()) if (each.grantId === grantId) stored.delete(key);
    },
  };
}

/**
 * Does what a person does with an authorization URL or a `verification_uri_complete`, with no browser. Gives the URL
 * that the provider sends them on to, without opening it, or undefined at the end of a device login.
 */
async function visit(issuer, start, account, { cancel = false } = {}) {
  const jar = new Map();
  let [url, body] = [new URL(start), undefined];
  for (let step = 0; url.origin === issuer; step++) {
    const headers = { cookie: [...jar.values()].join('; '), accept: 'text/html' };
    const answer = await fetch(url, { method: body ? 'POST' : 'GET', body, headers, redirect: 'manual' });
    for (const cookie of answer.headers.getSetCookie()) jar.set(cookie.split('=')[0], cookie.split(';')[0]);
    const [html, location] = [await answer.text(), answer.headers.get('location')];
    if (answer.status >= 400 || step > 20) throw new Error(`the provider answered ${answer.status}: ${html}`);
    const next = location ?? /<form[^>]* action="([^"]+)"/.exec(html)?.[1];
    if (!next) return undefined;
    const hidden = [...html.matchAll(/type="hidden" name="([^"]+)" value="([^"]*)"/g)].map((match) => match.slice(1));
    const typed = html.includes('name="account"') ? [cancel ? ['cancel', '1'] : ['account', account]] : [];
    [url, body] = [new URL(next, url), location ? undefined : new URLSearchParams([...hidden, ...typed])];
  }
  return url.href;
}
