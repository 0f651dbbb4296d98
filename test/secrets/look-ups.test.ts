import { copyFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { resolveSecretReference, withVault } from '@myrmex/config';
import { beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { freePort, scratch, start, until } from '../support/processes.ts';
import { shareVault, startStandIn, VAULT } from './vault.ts';

const vault = shareVault();
const KEY = 'vault:secret/myrmex/app#key';

function read(text, changes = {}) {
  const env = { ...vault.env, ...changes };
  return withVault(env, (lookUp) => resolveSecretReference(text, '.', { env, vault: lookUp }));
}

/** Every secret, and every path and field that is refused, has "hunter2" in it. */
async function whyNot(text, changes) {
  const { name, message } = await read(text, changes).catch((error) => error);
  expect(name).toBe('ConfigError');
  expect(message).not.toMatch(/hunter2|hvs\./);
  return message;
}

beforeAll(async () => {
  if (!VAULT) return;
  await vault.api('sys/mounts/team/kv', { type: 'kv', options: { version: '2' } });
  await vault.put('secret/data/myrmex/app', { key: 'hunter2-first' });
  const odd = { number: 7, map: { a: 'hunter2' }, nul: 'hunter2\0', blank: ' ' };
  await vault.put('secret/data/myrmex/app', { key: ' hunter2-v2\n', 'a#b': 'hunter2-hash', ...odd });
  await vault.put('secret/data/myrmex/caf%C3%A9%20100%25', { key: 'hunter2-escaped' });
  await vault.put('secret/data/myrmex/gone', { key: 'hunter2' });
  await vault.api('secret/data/myrmex/gone', undefined, 'DELETE');
  await vault.put('secret/data/hunter2', { key: 'hunter2' });
  await vault.put('team/kv/data/data', { key: 'hunter2-deep' });
  await vault.api('old/myrmex/app', { key: 'hunter2-v1', data: { key: 'inner' }, metadata: { version: 1 } });
});

describe('a reference to Vault', () => {
  it.each([
    ['vault:secret/data/myrmex/app#key', 'hunter2-v2'],
    ['vault:secret/myrmex/app#key', 'hunter2-v2'],
    [' vault: /secret/myrmex/app#a#b ', 'hunter2-hash'],
    ['vault:secret/myrmex/app?version=1#key', 'hunter2-first'],
    ['vault:secret/myrmex/café 100%#key', 'hunter2-escaped'],
    ['vault:team/kv/data#key', 'hunter2-deep'],
    ['vault:team/kv/data/data#key', 'hunter2-deep'],
    ['vault:old/myrmex/app#key', 'hunter2-v1'],
  ])('%s gives its field, under a narrow policy', async (text, secret) => {
    expect(await read(text)).toBe(secret);
  });

  it.each([
    ['vault:secret/hunter2#key', 'denied access to this path'],
    ['vault:hunter2/app#key', 'check its mount'],
    ['vault:secret/myrmex/hunter2#key', 'has no secret at this path'],
    ['vault:old/myrmex/hunter2#key', 'has no secret at this path'],
    ['vault:secret/myrmex/gone#key', 'was deleted'],
    ['vault:secret/myrmex/app#hunter2', 'no such field'],
    ['vault:secret/myrmex/app#constructor', 'no such field'],
    ['vault:secret/myrmex/app#number', 'is not text'],
    ['vault:secret/myrmex/app#map', 'is not text'],
    ['vault:secret/myrmex/app#nul', 'is not text'],
    ['vault:secret/myrmex/app#blank', 'is empty'],
    ['vault:old/myrmex/app?version=1#key', 'keeps no versions'],
    ['vault:hunter2', 'PATH#FIELD'],
    ['vault:secret/hunter2#', 'PATH#FIELD'],
    ['vault:secret/myrmex/../hunter2#key', 'PATH#FIELD'],
  ])('%s is refused with its cause', async (text, cause) => {
    expect(await whyNot(text)).toContain(cause);
  });

  it.each([
    [{ VAULT_ADDR: '' }, 'VAULT_ADDR is not set'],
    [{ VAULT_ADDR: 'https://me:hunter2@127.0.0.1' }, 'with no password'],
    [{ VAULT_TOKEN: '' }, 'there is no token'],
    [{ VAULT_TOKEN: 'hvs.hunter2' }, 'the token has expired, or is not one of its own'],
    [{ VAULT_TOKEN: 'hunter2\nx: y' }, 'VAULT_TOKEN holds no token'],
    [{ VAULT_TOKEN: '', VAULT_TOKEN_PATH: '/dev/null/sink' }, 'the file in VAULT_TOKEN_PATH: cannot be read'],
    [{ VAULT_CACERT: '', VAULT_SKIP_VERIFY: 'true' }, 'certificate that is not trusted'],
    [{ VAULT_CACERT: '', VAULT_CACERT_BYTES: 'none' }, 'holds no certificate'],
    [{ VAULT_TLS_SERVER_NAME: 'other.invalid' }, 'certificate for another name'],
    [{ VAULT_CLIENT_TIMEOUT: 'soon' }, 'VAULT_CLIENT_TIMEOUT must be a time'],
  ])('is refused under %j', async (changes, cause) => {
    expect(await whyNot(KEY, changes)).toContain(cause);
  });

  it('says that Vault is sealed', async () => {
    await vault.seal();
    expect(await whyNot(KEY)).toContain('is sealed');
  });

  it('says that Vault is not running, or does not answer in time', async () => {
    expect(await whyNot(KEY, { VAULT_ADDR: `http://127.0.0.1:${await freePort()}` })).toContain('ECONNREFUSED');
    vault.freeze();
    expect(await whyNot(KEY, { VAULT_CLIENT_TIMEOUT: '200ms' })).toContain('within the time limit of 0.2 s');
  });
});

describe('a config with many references', () => {
  const names = Array.from({ length: 300 }, (_, n) => `token-${n}`);

  it('is read twice, and not once for each, which would hold up calls', async () => {
    await vault.put('secret/data/myrmex/many', Object.fromEntries(names.map((name) => [name, `hunter2-${name}`])));
    const readAll = vi.fn((lookUp) => names.map((name) => lookUp(`secret/myrmex/many#${name}`)));

    expect(await withVault(vault.env, readAll)).toEqual(names.map((name) => `hunter2-${name}`));
    expect(readAll).toHaveBeenCalledTimes(2);
  });

  it('is given up at the first that Vault refuses', async () => {
    const sealed = await startStandIn((_request, response) => response.writeHead(503).end('{"errors":["sealed"]}'));

    const reading = withVault({ VAULT_ADDR: sealed.url }, (lookUp) => names.map((name) => lookUp(`kv/${name}#key`)));

    await expect(reading).rejects.toThrow('is sealed');
    expect(sealed.requests).toHaveLength(1);
  });

  it('never gets a stand-in once it has been read', async () => {
    const lookUp = await withVault(vault.env, (given) => given);
    expect(() => lookUp('secret/myrmex/app#key')).toThrow('was not fetched');
  });
});

describe("Vault's variables", () => {
  it('take the token of "vault login", and authorities as text or in a folder', async () => {
    const [HOME, folder] = [scratch(), scratch()];
    writeFileSync(join(HOME, '.vault-token'), `${vault.env.VAULT_TOKEN}\n`);
    copyFileSync(vault.env.VAULT_CACERT, join(folder, 'ca.pem'));
    const pem = readFileSync(vault.env.VAULT_CACERT, 'utf8');

    expect(await read(KEY, { VAULT_TOKEN: '', HOME })).toBe('hunter2-v2');
    expect(await read(KEY, { VAULT_CACERT: '', VAULT_CACERT_BYTES: pem })).toBe('hunter2-v2');
    expect(await read(KEY, { VAULT_CACERT: '', VAULT_CAPATH: folder })).toBe('hunter2-v2');
  });

  it("work under OpenBao's names, and never send one server the other's token", async () => {
    const { VAULT_ADDR: BAO_ADDR, VAULT_TOKEN: BAO_TOKEN, VAULT_CACERT: BAO_CACERT } = vault.env;
    const asBao = { VAULT_ADDR: '', VAULT_CACERT: '', VAULT_TOKEN: 'outranked', BAO_ADDR, BAO_TOKEN, BAO_CACERT };
    expect(await read(KEY, asBao)).toBe('hunter2-v2');

    const other = await startStandIn((_request, response) => response.end());
    expect(await read(KEY, { BAO_ADDR: other.url, BAO_TOKEN: 'for-the-other' })).toBe('hunter2-v2');
    expect(other.requests).toEqual([]);
  });

  it("take a real Vault Agent's sink, or its socket with no token at all", async () => {
    const dir = scratch();
    const [login, sink, socket, config] = ['login', 'sink', 'socket', 'agent.json'].map((name) => join(dir, name));
    writeFileSync(login, vault.env.VAULT_TOKEN);
    const settings = {
      vault: { address: vault.env.VAULT_ADDR, ca_cert: vault.env.VAULT_CACERT },
      auto_auth: {
        method: [{ type: 'token_file', config: { token_file_path: login } }],
        sinks: [{ sink: { type: 'file', config: { path: sink } } }],
      },
      api_proxy: { use_auto_auth_token: true },
      listener: [{ type: 'unix', address: socket, tls_disable: true, require_request_header: true }],
    };
    writeFileSync(config, JSON.stringify(settings));
    const agent = start([VAULT, 'agent', `-config=${config}`], { env: { HOME: dir } });
    onTestFinished(() => agent.stop('SIGKILL'));
    await until(
      () => existsSync(sink) && existsSync(socket),
      () => agent.stdout + agent.stderr,
    );

    expect(await read(KEY, { VAULT_TOKEN: '', VAULT_TOKEN_PATH: sink })).toBe('hunter2-v2');
    await expect.poll(() => read(KEY, { VAULT_TOKEN: '', VAULT_AGENT_ADDR: `unix://${socket}` })).toBe('hunter2-v2');
  });

  it.each([
    ['kv/', 'kv/app'],
    ['team/kv/', 'kv/app'],
    ['kv/', 'child/kv/app'],
  ])('send the namespace, whose mount %s holds %s', async (path, written) => {
    const data = (url) =>
      url.includes('/sys/') ? { path, options: { version: '2' } } : { data: { key: url }, metadata: { version: 1 } };
    const standIn = await startStandIn(({ url }, response) => response.end(JSON.stringify({ data: data(url) })));

    const asked = await read(`vault:${written}#key`, { VAULT_ADDR: standIn.url, VAULT_NAMESPACE: 'team' });

    expect(asked).toBe(`/v1/${written.replace('kv/', 'kv/data/')}`);
    expect(standIn.requests.map(({ headers }) => headers['x-vault-namespace'])).toEqual(['team', 'team']);
  });
});

describe('the token', () => {
  it('follows no redirect, and goes over no plain HTTP off loopback', async () => {
    const stranger = await startStandIn((_request, response) => response.end());
    const standby = await startStandIn(({ url }, response) =>
      response.writeHead(307, { location: stranger.url + url }).end(),
    );

    expect(await whyNot(KEY, { VAULT_ADDR: standby.url })).toContain('answers with a redirect');
    // On Linux this address leads to the stand-in too.
    expect(await whyNot(KEY, { VAULT_ADDR: `http://0.0.0.0:${stranger.port}` })).toContain('plain HTTP off loopback');
    expect(stranger.requests).toEqual([]);
  });

  it.each([
    [200, '<html>hunter2', 'does not answer as Vault does'],
    [500, '{"errors":["hunter2"]}', 'failed with status 500'],
    [200, '{"lease_id":"hunter2","data":{"key":"hunter2"}}', 'under a lease'],
    [200, 'hunter2'.repeat(1_000_000), 'more than the limit'],
  ])('is not echoed from an answer with status %i (%#)', async (status, body, cause) => {
    const { url } = await startStandIn(({ url }, response) =>
      response.writeHead(url.includes('/sys/') ? 404 : status).end(body),
    );
    expect(await whyNot(KEY, { VAULT_ADDR: url })).toContain(cause);
  });
});
