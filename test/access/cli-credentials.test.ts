import { createPrivateKey } from 'node:crypto';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { basename, join } from 'node:path';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { makeAuthority, makeServerCertificate } from '../support/certificates.ts';
import { shareFleet } from '../support/fleet.ts';
import { message } from '../support/mcp.ts';
import { startProvider } from '../support/oidc.ts';
import { freePort, scratch, until } from '../support/processes.ts';
import { ended, person } from './cli-person.ts';

const dir = scratch(afterAll);
const [provider, root, front] = await Promise.all([
  startProvider({ defer: afterAll }),
  makeAuthority(dir),
  makeServerCertificate(dir),
]);
const [alice, bob] = await Promise.all(['alice', 'bob'].map((name) => root.issue(name)));
const DOWN = `http://127.0.0.1:${await freePort()}`;
const job = (audience, issuer = provider.issuer) => ({
  name: 'deploys',
  issuer,
  audience,
  claims: { repository: 'acme/shop' },
  role: 'operator',
});
const fleet = shareFleet(
  {
    allowed_commands: [{ name: 'true' }],
    gateway: { ...provider.config, client_ca_cert_path: root.certPath, mtls_role: 'operator' },
  },
  ({ gateway, url }) => gateway.reload({ oidc_jobs: [job(url), job('other'), job('down', DOWN)] }),
);

const flagsOf = ({ certPath, keyPath }) => ['--cert', certPath, '--key', keyPath];
const CALL = ['call', 'web-1__run_command', '--arguments', '{"name":"true"}'];
const MCP_CALL = `${JSON.stringify(message('tools/call', { name: 'web-1__run_command', arguments: { name: 'true' } }))}\n`;
const atGateway = (variables) => person(fleet, { MYRMEX_URL: fleet.url, MYRMEX_CA: fleet.env.MYRMEX_CA, ...variables });

function file(name, text) {
  writeFileSync(join(dir, name), text);
  return join(dir, name);
}

async function serve(server, scheme = 'http') {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `${scheme}://127.0.0.1:${server.address().port}`;
}

/** Stands for a proxy or another gateway, which asks for a certificate and notes what it is given. */
async function otherServer(answer) {
  const seen = [];
  const tls = { cert: front.cert, key: front.key, requestCert: true, rejectUnauthorized: false };
  const server = createTlsServer(tls, ({ socket, headers }, response) => {
    seen.push({ name: socket.getPeerCertificate().subject?.CN, authorization: headers.authorization });
    answer(response);
  });
  return { seen, address: ['--url', await serve(server, 'https'), '--ca', front.certPath] };
}

describe('a client certificate', () => {
  it('comes from flags or variables, in two files or one, and yields to a token', async () => {
    const someone = atGateway({ MYRMEX_CERT: alice.certPath, MYRMEX_KEY: alice.keyPath });
    expect(await someone.name()).toBe('alice');
    expect(await someone.name(['--cert', file('both.pem', bob.key + root.own + bob.cert)])).toBe('bob');
    expect(await someone.name(['--token', fleet.adminToken])).toBe('admin');
    expect(await someone.run(['status', '--token', ''])).toMatchObject(ended(2, /empty/));
  });

  it('is saved by its paths, serves every command, and goes to no other URL', async () => {
    const someone = person(fleet);
    const relative = flagsOf({ certPath: basename(alice.certPath), keyPath: basename(alice.keyPath) });
    expect(await someone.run(['login', ...someone.address, ...relative], { cwd: dir, input: null })).toMatchObject({
      code: 0,
    });
    expect(someone.saved().certificate).toEqual({ cert: alice.certPath, key: alice.keyPath });

    const [mcp, dashboard, doctor] = await Promise.all([
      someone.run(['mcp'], { input: MCP_CALL }),
      someone.run(['dashboard']),
      someone.run(['doctor', '--agent', 'web-1']),
    ]);
    expect(JSON.parse(mcp.stdout).result.structuredContent.status).toBe('success');
    expect(fleet.agent.entries('call.started').at(-1).caller).toBe('alice');
    expect(dashboard.stdout).toContain('/ui/login#');
    expect(doctor.stdout).toContain('Examined the gateway and 1 host');

    const other = await otherServer((response) => response.end());
    expect(await someone.run(['status', ...other.address])).toMatchObject(ended(2, /there is no token/));
    await someone.run(['status', ...other.address, '--token', 'theirs']);
    expect(other.seen).toEqual([{ name: undefined, authorization: 'Bearer theirs' }]);
  });

  it('is not overridden by a saved token', async () => {
    const admin = person(fleet);
    await admin.run(['login', ...admin.address], { input: fleet.adminToken });
    expect([await admin.name(), await admin.name(flagsOf(bob))]).toEqual(['admin', 'bob']);
  });

  it('that was saved beside a token is kept by the next login, and is no obstacle once it is gone', async () => {
    const [admin, path] = [person(fleet), file('for-proxy.pem', bob.cert + bob.key)];
    await admin.run(['login', ...admin.address, '--cert', path, '--token', fleet.adminToken]);
    await admin.run(['login'], { input: fleet.adminToken });
    expect(admin.saved()).toMatchObject({ token: fleet.adminToken, certificate: { cert: path } });
    rmSync(path);
    expect(await admin.name(['--token', fleet.adminToken])).toBe('admin');
  });

  const encrypted = { type: 'pkcs8', format: 'pem', cipher: 'aes-256-cbc', passphrase: 'secret' };
  it.each([
    [/does not belong to the certificate/, flagsOf({ ...alice, keyPath: bob.keyPath })],
    [/is encrypted/, flagsOf({ ...alice, keyPath: file('locked.key', createPrivateKey(alice.key).export(encrypted)) })],
    [/cannot read the client certificate's key .*no such file/, flagsOf({ ...alice, keyPath: join(dir, 'gone') })],
    [/holds no sound PEM private key\n.*--key/, ['--cert', alice.certPath]],
    [/holds no sound PEM certificate/, ['--cert', alice.keyPath]],
    [/neither --cert nor/, ['--key', alice.keyPath]],
    [/needs TLS[\s\S]*"tls": true/, [...flagsOf(alice), '--url', 'http://127.0.0.1:1']],
  ])('that cannot be used exits 2 with %s', async (says, flags) => {
    expect(await atGateway().run(['status', ...flags])).toMatchObject(ended(2, says));
  });
});

describe("a provider's token", () => {
  it('counts in MYRMEX_TOKEN, and in a file that is read for each request', async () => {
    expect(await atGateway({ MYRMEX_TOKEN: await provider.tokenOf('bob') }).name()).toBe('bob@example.com');

    const { child, printed } = atGateway({ MYRMEX_TOKEN_FILE: file('projected', 'unused') }).start(['mcp'], {
      input: null,
    });
    for (const [index, account] of ['alice', 'carol'].entries()) {
      file('projected', `${await provider.tokenOf(account)}\n`);
      child.stdin.write(MCP_CALL);
      await until(() => printed.stdout.split('\n').length > index + 1);
      expect(fleet.agent.entries('call.started').at(-1).caller).toBe(`${account}@example.com`);
    }
  });

  it('is never handed to a plain port', async () => {
    const heard = [];
    const listener = createServer((request, response) => {
      heard.push(request.rawHeaders);
      response.writeHead(401).end();
    });
    const [url, token] = [await serve(listener), await provider.tokenOf('alice')];
    const someone = person(fleet, { MYRMEX_URL: url });

    expect(await someone.run(['status', '--token', token])).toMatchObject(ended(3, /a provider's[\s\S]*"tls": true/));
    expect(await someone.run(['login', '--sso'])).toMatchObject(ended(2, /plain port[\s\S]*"tls": true/));
    expect(heard).toHaveLength(1);
    for (const part of token.split('.')) expect(String(heard)).not.toContain(part);
  });

  it('that the gateway cannot check exits 4, with a call that is known not to have run', async () => {
    const token = await provider.sign({ iss: DOWN, sub: 'job' });
    const { code, stdout } = await atGateway({ MYRMEX_TOKEN: token }).run([...CALL, '-o', 'json']);
    expect([code, JSON.parse(stdout)]).toMatchObject([
      4,
      { status: 'unreachable', error: { code: 'PROVIDER_UNREACHABLE' } },
    ]);
  });
});

describe('a job on GitHub Actions', () => {
  /** Answers as the runner's token service does. Each of `troubles` is the status of one answer before that. */
  async function runner({ troubles = [], claims = () => ({}) } = {}) {
    const asked = [];
    const server = createServer(async ({ url, headers }, response) => {
      const query = Object.fromEntries(new URL(url, 'http://runner').searchParams);
      asked.push(query);
      const status = headers.authorization === 'Bearer of-the-runner' ? (troubles.shift() ?? 200) : 401;
      const own = { sub: 'repo:acme/shop:ref:refs/heads/main', repository: 'acme/shop', aud: query.audience };
      const value = await provider.sign({ ...own, ...claims() });
      response.writeHead(status).end(JSON.stringify(status === 200 ? { value } : {}));
    });
    const ACTIONS_ID_TOKEN_REQUEST_URL = `${await serve(server)}/idtoken?api-version=2.0`;
    return {
      asked,
      shell: atGateway({ ACTIONS_ID_TOKEN_REQUEST_URL, ACTIONS_ID_TOKEN_REQUEST_TOKEN: 'of-the-runner' }),
    };
  }

  it("asks for a token for the gateway's URL, or for the audience that the job names", async () => {
    const { asked, shell } = await runner({ troubles: [503] });
    expect(await shell.name()).toBe('deploys');
    expect(await shell.name([], { env: { MYRMEX_OIDC_AUDIENCE: 'other' } })).toBe('deploys');
    expect(await shell.name(['--token', fleet.adminToken])).toBe('admin');
    expect(asked).toEqual([fleet.url, fleet.url, 'other'].map((audience) => ({ 'api-version': '2.0', audience })));
  });

  it('asks again as its token expires', async () => {
    // The CLI goes by the time between iat and exp, so these fall due at once.
    const { asked, shell } = await runner({ claims: () => ({ iat: 4e9 - 1, exp: 4e9 }) });
    expect(await shell.run(['doctor', '--agent', 'web-1'])).toMatchObject({
      stdout: expect.stringContaining('1 host'),
    });
    expect(asked.length).toBeGreaterThan(1);
  });

  it('is told what it lacks', async () => {
    const { shell } = await runner();
    const refused = await shell.run(CALL, { env: { ACTIONS_ID_TOKEN_REQUEST_TOKEN: 'stale' } });
    expect(refused).toMatchObject(ended(3, /gives this job no token[\s\S]*id-token: write/));
    expect(await atGateway({ GITHUB_ACTIONS: 'true' }).run(CALL)).toMatchObject(ended(2, /id-token: write/));
    expect(await shell.run(['login'])).toMatchObject(ended(2, /needs no login/));
  });
});

describe('behind a proxy', () => {
  const page = (status) => (response) => response.writeHead(status).end('<html><title>Sign\n In</title></html>');
  it.each([
    ['its demand for a login', page(401), 3, /not a gateway's: it is a web page, titled "Sign In"[\s\S]*--cert/],
    ['its login page', page(200), 4, /it is a web page, titled "Sign In"[\s\S]*--cert/],
    [
      'its redirect',
      (response) => response.writeHead(302, { location: '/in' }).end(),
      4,
      /a redirect, as to a proxy's/,
    ],
  ])('both credentials pass as they are, and %s is named', async (_, answer, code, says) => {
    const { seen, address } = await otherServer(answer);
    const token = 'v1/opaque+token==';
    const result = await person(fleet).run(['status', ...address, ...flagsOf(alice), '--token', token]);
    expect(result).toMatchObject(ended(code, says));
    expect(seen).toEqual([{ name: 'alice', authorization: `Bearer ${token}` }]);
  });
});
