import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { script, startFleet } from '../support/fleet.ts';
import { must, run, scratch, until } from '../support/processes.ts';
import { filesWithSecrets, shareVault, startStandIn } from './vault.ts';

const vault = shareVault();
const [FIRST, SECOND] = ['hunter2-the-first-admin-token', 'hunter2-the-second-admin-token'];

const childrenOf = (pid) => readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean);

it('a gateway takes its secrets from Vault, keeps them while Vault is sealed, and writes them nowhere', async () => {
  await vault.put('secret/data/myrmex/gateway', { admin: FIRST });
  const gatewayKeys = { auth_token: 'vault:secret/myrmex/gateway#admin' };
  const { gateway, api, dir } = await startFleet({
    agent: false,
    gateway: gatewayKeys,
    gatewayEnv: vault.env,
    sqlite: true,
  });
  const statuses = () =>
    Promise.all([FIRST, SECOND].map(async (token) => (await api('/api/status', { token })).status));
  expect(await statuses()).toEqual([200, 401]);
  const orchestrator = await until(() => childrenOf(gateway.process.pid)[0]);
  await expect.poll(() => readFileSync(`/proc/${orchestrator}/environ`, 'utf8')).not.toContain('VAULT_');

  await vault.put('secret/data/myrmex/gateway', { admin: SECOND });
  expect(await gateway.reload()).toContain('reloaded the policy');
  expect(await statuses()).toEqual([401, 200]);

  await vault.seal();
  expect(await gateway.reload()).toMatch(/kept the last good policy.*auth_token: Vault at \S+ is sealed/);
  expect(await statuses()).toEqual([401, 200]);
  const { stderr } = await gateway.stop();

  const refused = await run(gateway.argv(), { env: vault.env });
  expect(refused.code).toBe(2);
  expect(refused.stderr).toMatch(/gateway_config\.json:\d+:\d+: auth_token: Vault at \S+ is sealed/);
  await must(gateway.argv('backup', '--out', join(dir, 'backup')));
  await must(gateway.argv('admin-token'));
  await must(gateway.argv('rotate-key'));
  expect(filesWithSecrets(dir)).toEqual([]);
  expect(stderr + refused.stderr).not.toMatch(/hunter2|hvs\./);
});

it('a Vault that hangs holds up no call, no later reload and no stop', async () => {
  const hung = await startStandIn(() => {});
  const env = { VAULT_ADDR: hung.url, VAULT_CLIENT_TIMEOUT: '10m' };
  const fleet = await startFleet({ allowed_commands: [{ name: 'true' }], gatewayEnv: env, agentEnv: env });
  const hang = async (daemon, changes) => {
    const before = hung.requests.length;
    daemon.configure(changes);
    daemon.process.signal('SIGHUP');
    await until(() => hung.requests.length > before);
  };

  await hang(fleet.gateway, { auth_token: 'vault:secret/a#b' });
  await hang(fleet.agent, { allowed_commands: [{ name: 'true', env: { A: 'vault:secret/a#b' } }] });
  expect(await fleet.call(['true'])).toMatchObject({ status: 'success' });

  expect(await fleet.gateway.reload({ auth_token: FIRST })).toContain('reloaded the policy');
  expect((await fleet.api('/api/status', { token: FIRST })).status).toBe(200);
  await hang(fleet.gateway, { auth_token: 'vault:secret/a#b' });
  expect(await fleet.agent.stop()).toMatchObject({ code: 0 });
  expect(await fleet.gateway.stop()).toMatchObject({ code: 0 });
});

it("an agent gives a command its secret, and neither Vault's token nor the token's file", async () => {
  await vault.api('old/myrmex/host', { password: 'from-vault' });
  const dir = scratch();
  const sink = join(dir, 'sink');
  const name = script(dir, 'show', 'env');
  const fleet = await startFleet({
    allowed_commands: [{ name, env: { PASSWORD: 'vault:old/myrmex/host#password' } }],
    config: { readable_paths: [dir] },
    agentEnv: { ...vault.env, VAULT_TOKEN_PATH: sink },
  });

  // A Vault Agent may log in only after this agent has started. This is the mode that it gives a sink.
  writeFileSync(sink, vault.env.VAULT_TOKEN);
  chmodSync(sink, 0o640);

  const { stdout } = await fleet.call([name]);
  const read = await fleet.api('/api/call', { body: { name: 'web-1__file_read', arguments: { path: sink } } });

  expect(stdout).toContain('PASSWORD=from-vault\n');
  expect(stdout).not.toContain('VAULT_');
  expect(read.body).toMatchObject({ status: 'denied', error: { code: 'PATH_NOT_ALLOWED' } });
  expect(await must(fleet.agent.argv('checkup'), { env: { ...vault.env, VAULT_TOKEN_PATH: sink } })).not.toContain(
    sink,
  );
  await fleet.agent.stop();
  const refused = await run(fleet.agent.argv());
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringMatching(/\]\.env\.PASSWORD: VAULT_ADDR is not set/) });
  await must(fleet.agent.argv('rotate-key'));
});
