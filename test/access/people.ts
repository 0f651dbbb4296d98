// One company's gateway, at which the same people can come in every way.
import { afterAll } from 'vitest';
import { makeAuthority } from '../support/certificates.ts';
import { shareFleet } from '../support/fleet.ts';
import { CSRF, logIn } from '../support/login.ts';
import { startProvider } from '../support/oidc.ts';
import { scratch } from '../support/processes.ts';
import { toyEntries } from '../support/toy-service.ts';

const SECRET = 'the-secret-of-the-proxy';

/** Everyone who comes through this proxy is an admin. */
export const PROXY = {
  trusted_proxy_secret: SECRET,
  trusted_proxy_secret_header: 'X-Proxy-Secret',
  trusted_proxy_identity_header: 'X-User',
  trusted_proxy_role: 'admin',
};
export const viaProxy = (name) => ({ token: null, headers: { 'x-proxy-secret': SECRET, 'x-user': name } });

/** Each of `as` gives the options of `fleet.api` for an admin of that name. Only alice has a token in the config. */
export async function shareCompany(gateway = {}) {
  const authority = await makeAuthority(scratch(afterAll));
  const provider = await startProvider({ defer: afterAll });
  const fleet = shareFleet({
    allowed_commands: (dir) => [...toyEntries(dir), { name: 'true', tier: 'read' }, { name: 'false', tier: 'chaos' }],
    issuer: false,
    gateway: {
      ...{ ...PROXY, ...provider.config, client_ca_cert_path: authority.certPath, mtls_role: 'admin' },
      ...{ require_approval_tiers: ['chaos'], rate_limit_per_minute: 10_000, trial_settle_seconds: 0 },
      scoped_tokens: [{ token: 'the-config-token-of-alice', name: 'alice', role: 'admin' }],
      ...gateway,
    },
  });
  const make = async (maker, name) => {
    const made = await fleet.api('/api/tokens', { ...maker, body: { name, role: 'admin' } });
    if (made.status !== 200) throw new Error(made.text);
    return { token: made.body.token };
  };
  const as = {
    token: (name) => make({}, name),
    config: (name) => ({ token: `the-config-token-of-${name}` }),
    async browser(name) {
      const login = await logIn(fleet, (await as.oidc(name)).token);
      return { token: null, headers: { ...CSRF, ...login } };
    },
    async oidc(name, claims) {
      const own = { sub: name, email: `${name}@example.com`, preferred_username: name, groups: ['admins'] };
      return { token: await provider.sign({ ...own, ...claims }) };
    },
    async cert(name, options) {
      const { cert, key } = await authority.issue(name, options);
      return { token: null, tls: { cert, key } };
    },
    proxy: (name) => viaProxy(`${name}@example.com`),
    made: (name) => make(as.proxy(name), `helper-of-${name}`),
  };
  const post = async (who, path, body) => (await fleet.api(`/api/${path}`, { ...who, body })).body;
  const call = (who, name) => post(who, 'call', { name: 'web-1__run_command', arguments: { name } });
  const approve = (who, { approval_id: id }, more) => post(who, 'approvals', { id, decision: 'approve', ...more });
  return { fleet, as, make, post, call, approve };
}
