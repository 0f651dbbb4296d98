import { afterAll, beforeAll, beforeEach, describe } from 'vitest';
import { makeAuthority, makeServerCertificate } from '../support/certificates.ts';
import { shareFleet } from '../support/fleet.ts';
import { logIn } from '../support/login.ts';
import { IS_LONG } from '../support/long.ts';
import { findProgram, needs } from '../support/needs.ts';
import { startNginx } from '../support/nginx.ts';
import { startProvider } from '../support/oidc.ts';
import { freePort, scratch } from '../support/processes.ts';
import { DASHBOARD, FLEET, fleetAs, testEveryWay, WAYS_IN } from './every-way.ts';

const SECRET = 'a-secret-of-the-proxy';
/** The others start a program for each try, and are left to the long suite. */
const WAYS = IS_LONG ? Object.keys(WAYS_IN) : ['REST', 'MCP over HTTP', DASHBOARD];

const dir = scratch(afterAll);
const [provider, platform] = [await startProvider({ defer: afterAll }), await startProvider({ defer: afterAll })];
const authority = await makeAuthority(dir);
const fleet = shareFleet({
  ...FLEET,
  gateway: {
    ...FLEET.gateway,
    ...provider.config,
    client_ca_cert_path: authority.certPath,
    trusted_proxy_secret: SECRET,
    trusted_proxy_secret_header: 'X-Secret',
    trusted_proxy_identity_header: 'X-User',
    trusted_proxy_groups_header: 'X-Groups',
    trusted_proxy_role_map: {},
  },
});

const unmapped = (key, empty = {}) => ({
  what: 'being in no map any more',
  code: 'TOKEN_INVALID',
  isNameless: true,
  prepare: () => fleet.gateway.reload({ [key]: empty }),
});
const EXPIRED = { what: 'an expired credential', code: 'TOKEN_EXPIRED', isNameless: true, rights: { hasEnded: true } };
const endOf = (hasEnded) => hasEnded && { exp: Math.floor(Date.now() / 1000) - 1 };

describe("a person with a provider's token", () => {
  const kind = {
    prefix: 'oidc',
    async make(name, { hasEnded, ...rights }, way) {
      await fleet.gateway.reload({ oidc_role_map: { team: rights } });
      const token = await provider.sign({ sub: `id of ${name}`, email: name, groups: ['team'], ...endOf(hasEnded) });
      return { as: fleetAs(fleet, { token }), cookie: way === DASHBOARD ? await logIn(fleet, token) : undefined };
    },
    // A browser's login has an end of its own.
    refusals: [unmapped('oidc_role_map'), { ...EXPIRED, notOn: DASHBOARD }],
  };
  testEveryWay(fleet, kind, WAYS);
});

describe("a CI job with its platform's token", () => {
  const kind = {
    prefix: 'job',
    async make(name, { hasEnded, ...rights }) {
      const claims = { repository: `example/${name}` };
      await fleet.gateway.reload({
        oidc_jobs: [{ name, issuer: platform.issuer, audience: 'myrmex', claims, ...rights }],
      });
      return {
        as: fleetAs(fleet, { token: await platform.sign({ sub: `repo:${name}`, ...claims, ...endOf(hasEnded) }) }),
      };
    },
    refusals: [unmapped('oidc_jobs', []), EXPIRED],
  };
  testEveryWay(
    fleet,
    kind,
    WAYS.filter((way) => way !== DASHBOARD),
  );
});

describe('the holder of a certificate', () => {
  const kind = {
    prefix: 'cert',
    async make(name, { hasEnded, ...rights }) {
      await fleet.gateway.reload({ mtls_cn_roles: { [name]: rights } });
      const { cert, key, certPath, keyPath } = await authority.issue(
        name,
        hasEnded && { notAfterDate: new Date(Date.now() - 1000) },
      );
      return { as: fleetAs(fleet, { tls: { cert, key }, env: { MYRMEX_CERT: certPath, MYRMEX_KEY: keyPath } }) };
    },
    refusals: [unmapped('mtls_cn_roles'), EXPIRED],
  };
  testEveryWay(fleet, kind, WAYS);
});

describe('someone behind nginx', async () => {
  const [port, { cert, certPath, keyPath }] = [await freePort(), await makeServerCertificate(dir)];
  const cleanUps = [];
  // How the proxy knows people is its own affair. This one takes their word for it.
  const site = () => `map $http_authorization $person { "~^Bearer (.+)$" $1; }
    server {
      listen 127.0.0.1:${port} ssl; ssl_certificate ${certPath}; ssl_certificate_key ${keyPath};
      location / {
        proxy_pass ${fleet.url};
        proxy_set_header Host $http_host;
        proxy_set_header Authorization "";
        proxy_set_header X-Secret ${SECRET};
        proxy_set_header X-User $person;
        proxy_set_header X-Groups "staff, team";
      }
    }`;
  beforeAll(() => findProgram('nginx') && startNginx(dir, port, site(), (cleanUp) => cleanUps.push(cleanUp)));
  afterAll(() => Promise.all(cleanUps.map((cleanUp) => cleanUp())));
  beforeEach((context) => needs(context, { programs: ['nginx'] }));

  const kind = {
    prefix: 'proxy',
    async make(name, rights) {
      await fleet.gateway.reload({ trusted_proxy_role_map: { team: rights } });
      const through = { url: `https://127.0.0.1:${port}`, tls: { port, ca: cert }, env: { MYRMEX_CA: certPath } };
      return { as: fleetAs(fleet, { token: name, ...through }) };
    },
    refusals: [unmapped('trusted_proxy_role_map')],
  };
  testEveryWay(fleet, kind, WAYS);
});
