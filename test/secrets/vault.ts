import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { request } from 'node:https';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, onTestFinished } from 'vitest';
import { findProgram, skipOrFail } from '../support/needs.ts';
import { freePort, scratch, start, until } from '../support/processes.ts';

const CACHED = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'myrmex/vault/bin/vault');
export const VAULT = process.env.MYRMEX_TEST_VAULT ?? (existsSync(CACHED) ? CACHED : findProgram('vault'));
const ROOT_TOKEN = 'the-root-token-of-a-test';

/**
 * One real Vault for the tests of a file, over TLS on loopback. `secret/` is a KV mount of version 2, and `old/` of
 * version 1. `env` has a token that may read only below `myrmex/` in each.
 */
export function shareVault() {
  const cleanUps = [];
  const defer = (cleanUp) => cleanUps.unshift(cleanUp);
  const vault = {};
  beforeAll(async () => VAULT && void Object.assign(vault, await startVault(defer)));
  beforeEach((context) => VAULT || skipOrFail(context, 'needs Vault; set MYRMEX_TEST_VAULT to its program'));
  afterAll(async () => {
    for (const cleanUp of cleanUps) await cleanUp();
  });
  return vault;
}

async function startVault(defer) {
  const [dir, address] = [scratch(defer), `127.0.0.1:${await freePort()}`];
  const flags = ['-dev-tls', `-dev-tls-cert-dir=${dir}`, '-dev-no-store-token', `-dev-listen-address=${address}`];
  const server = start([VAULT, 'server', ...flags, `-dev-root-token-id=${ROOT_TOKEN}`], { env: { HOME: dir } });
  defer(() => server.stop('SIGKILL'));
  const [, unsealKey] = await until(
    () => /Unseal Key: (\S+)\s+Root Token/.exec(server.stdout),
    () => `Vault:\n${server.stdout}${server.stderr}`,
  );
  const caPath = join(dir, 'vault-ca.pem');

  async function api(path, body, method = 'POST') {
    const options = { method, ca: readFileSync(caPath), headers: { 'x-vault-token': ROOT_TOKEN }, agent: false };
    const [response] = await once(
      request(`https://${address}/v1/${path}`, options).end(JSON.stringify(body)),
      'response',
    );
    const text = Buffer.concat(await response.toArray()).toString();
    if (response.statusCode >= 300) throw new Error(`${path}: ${text}`);
    return text && JSON.parse(text);
  }

  await api('sys/mounts/old', { type: 'kv', options: { version: '1' } });
  const rules = ['secret/data/myrmex/*', 'old/myrmex/*', 'team/kv/data/*'];
  await api('sys/policies/acl/narrow', {
    policy: rules.map((path) => `path "${path}" { capabilities = ["read"] }`).join('\n'),
  });
  const token = (await api('auth/token/create', { policies: ['narrow'] })).auth.client_token;
  // A new versioned mount refuses writes for a moment.
  const put = (path, data) => until(() => api(path, { data }).catch(() => undefined));
  return {
    env: { VAULT_ADDR: `https://${address}`, VAULT_CACERT: caPath, VAULT_TOKEN: token },
    api,
    put,
    /** Stops it from answering, until what this gives is called. */
    freeze() {
      const thaw = () => void server.signal('SIGCONT');
      server.signal('SIGSTOP');
      onTestFinished(thaw);
      return thaw;
    },
    async seal() {
      const unseal = async () => void (await api('sys/unseal', { key: unsealKey }));
      await api('sys/seal');
      onTestFinished(unseal);
      return unseal;
    },
  };
}

/** A server on loopback, for answers that the real Vault cannot be made to give. */
export async function startStandIn(answer) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request);
    answer(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address();
  return { port, url: `http://127.0.0.1:${port}`, requests };
}

/** The tests' secrets hold "hunter2", and Vault's tokens start with "hvs.". */
export const filesWithSecrets = (dir) =>
  readdirSync(dir, { recursive: true }).filter(
    (name) => statSync(join(dir, name)).isFile() && /hunter2|hvs\./.test(readFileSync(join(dir, name), 'latin1')),
  );
