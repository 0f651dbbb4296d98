import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { script, startFleet } from '../support/fleet.ts';
import { bin, must, run, scratch, until } from '../support/processes.ts';
import { shareVault, startStandIn } from './vault.ts';

const vault = shareVault();
const [FIRST, SECOND] = ['hunter2-the-first-admin-token', 'hunter2-the-second-admin-token'];

const filesWithSecrets = (dir) =>
  readdirSync(dir, { recursive: true }).filter(
    (name) => statSync(join(dir, name)).isFile() && /hunter2|hvs\./.test(readFileSync(join(dir, name), 'latin1')),
  );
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
  writeFileSync(sink, vault.env.VAULT_TOKEN);
  const name = script(dir, 'show', 'env');
  const fleet = await startFleet({
    allowed_commands: [{ name, env: { PASSWORD: 'vault:old/myrmex/host#password' } }],
    config: { readable_paths: [dir] },
    agentEnv: { ...vault.env, VAULT_TOKEN_PATH: sink },
  });

  const { stdout } = await fleet.call([name]);
  const read = await fleet.api('/api/call', { body: { name: 'web-1__file_read', arguments: { path: sink } } });

  expect(stdout).toContain('PASSWORD=from-vault\n');
  expect(stdout).not.toContain('VAULT_');
  expect(read.body).toMatchObject({ status: 'denied', error: { code: 'PATH_NOT_ALLOWED' } });
  await fleet.agent.stop();
  const refused = await run(fleet.agent.argv());
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringMatching(/\]\.env\.PASSWORD: VAULT_ADDR is not set/) });
  await must(fleet.agent.argv('rotate-key'));
});

it('a load sends a header from Vault, which the agent has fetched for it', async () => {
  await vault.put('secret/data/myrmex/load', { header: 'Bearer hunter2-for-the-service' });
  const service = await startStandIn((_request, response) => response.end());
  const dir = scratch();
  const [config, scenario] = [join(dir, 'load_config.json'), join(dir, 'scenario.json')];
  const place = { url: service.url, headers: { Authorization: 'vault:secret/myrmex/load#header' } };
  writeFileSync(config, JSON.stringify({ http: [place] }));
  const load = { http: { method: 'GET', url: service.url }, rate: '20/s' };
  const step = { argv: ['true'] };
  const faults = [{ argv: ['touch', join(dir, 'hit')], landed: { argv: ['test', '-e', join(dir, 'hit')] } }];
  writeFileSync(
    scenario,
    JSON.stringify({ version: 1, kind: 'service', id: 'a', steady: [step], load, faults, recover: { steps: [step] } }),
  );
  const entry = await must(bin('myrmex-load', 'allowlist-entry', '--config', config));
  const others = ['true', 'touch', 'test'].map((name) => ({ name, args_regex: '.*' }));
  const fleet = await startFleet({ allowed_commands: [JSON.parse(entry), ...others], agentEnv: vault.env });

  const { stdout, stderr } = await fleet.cli(['run', scenario, '--agent', 'web-1']);

  expect(service.requests[0]?.headers.authorization, stdout + stderr).toBe('Bearer hunter2-for-the-service');
  expect(entry).not.toContain('VAULT_TOKEN');
  expect(filesWithSecrets(fleet.gateway.dir)).toEqual([]);
});

it("a trial host's entry has the agent fetch the model's key, and its doctor asks Vault itself", async () => {
  await vault.put('secret/data/myrmex/model', { key: 'hunter2-for-the-model' });
  const model = await startStandIn((_request, response) => response.writeHead(401).end('{}'));
  const config = join(scratch(), 'trial_config.json');
  const api_key = 'vault:secret/myrmex/model#key';
  const runtimes = { none: { kind: 'command', argv: ['/nonexistent'] } };
  writeFileSync(config, JSON.stringify({ model: { base_url: model.url, model: 'm', api_key }, runtimes }));

  const { forms } = JSON.parse(await must(bin('myrmex-trial', 'allowlist-entry', '--config', config)));
  const { stdout } = await run(bin('myrmex-trial', 'doctor', '--config', config), { env: vault.env });

  expect(Object.values(forms.at(-1).env)).toEqual([api_key]);
  expect(model.requests[0]?.headers.authorization, stdout).toBe('Bearer hunter2-for-the-model');
});
