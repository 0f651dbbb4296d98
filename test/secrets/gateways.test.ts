import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { TokenKey } from '../../apps/gateway/src/access/token-key.ts';
import { PolicyStore } from '../../apps/gateway/src/features/policy/store.ts';
import { openDatabase } from '../../apps/gateway/src/store/database.ts';
import { startFleet } from '../support/fleet.ts';
import { startGateways } from '../support/gateways.ts';
import { needsPostgres, startPostgres } from '../support/postgres.ts';
import { bin, freePort, isAlive, must, run, until } from '../support/processes.ts';
import { shareVault } from './vault.ts';

const vault = shareVault();
const at = (field) => `vault:secret/myrmex/shared#${field}`;
const configIn = (dir) => JSON.parse(readFileSync(join(dir, 'gateway_config.json'), 'utf8'));

it('references stay references through init, join, a backup and a restore on PostgreSQL', async (context) => {
  needsPostgres(context);
  const { url } = await (await startPostgres()).createDatabase();
  const secrets = { url, model: 'hunter2-model', admin: 'hunter2-the-admin-token', hub: 'hunter2-hub' };
  await vault.put('secret/data/myrmex/shared', secrets);
  const gatewayCommand = (...args) => must(bin('myrmex-gateway', ...args), { env: vault.env });
  const { gateway, dir, cli } = await startFleet({
    agent: false,
    gatewayEnv: vault.env,
    makeGateway: (to, address) =>
      gatewayCommand('init', '--dir', to, '--http-addr', address, '--database-url', at('url')),
    gateway: { auth_token: at('admin'), llm_api_key: at('model'), hf_token: secrets.hub },
  });
  writeFileSync(join(gateway.dir, 'hub'), secrets.hub);
  expect(await gateway.reload({ hf_token: 'file:hub' })).toContain('reloaded the policy');

  const token = (await cli(['gateway', 'enroll', 'gw-2'])).stdout.trim();
  const joining = ['join', token, '--dir', join(dir, 'gw2'), '--http-addr', `127.0.0.1:${await freePort()}`];
  const withoutVault = await run(bin('myrmex-gateway', ...joining));
  expect(withoutVault.stderr).toContain("the other gateway's database_url: VAULT_ADDR is not set");
  await gatewayCommand(...joining);
  expect([configIn(gateway.dir), configIn(join(dir, 'gw2'))].map((each) => each.database_url)).toEqual([
    at('url'),
    at('url'),
  ]);

  const [backup, restored] = [join(dir, 'backup'), join(dir, 'restored')];
  await gatewayCommand('backup', '--config', gateway.configPath, '--out', backup);
  await gatewayCommand('restore', backup, '--dir', restored);
  expect(configIn(restored)).toMatchObject({ llm_api_key: at('model'), hf_token: `file:${join(gateway.dir, 'hub')}` });

  const sealed = readFileSync(join(backup, 'gateway.db'), 'latin1').match(/eyJhbGciOiJkaXIi/g);
  const db = await openDatabase(join(backup, 'gateway.db'));
  const kept = await new PolicyStore(db, new TokenKey(join(backup, 'token_key'))).inForce().finally(() => db.destroy());
  expect(sealed).toHaveLength(1);
  expect(kept.entries.llm_api_key).toEqual({ value: at('model') });
  expect(JSON.stringify(kept)).not.toContain('hunter2');
});

it('a gateway that was given up waits for a sealed Vault, and then starts afresh', async (context) => {
  needsPostgres(context);
  await vault.put('secret/data/myrmex/shared', { hub: 'hunter2-hub' });
  const gateway = { gateway_timeout_seconds: 3, hf_token: at('hub') };
  const { gateways, leader } = await startGateways(2, { gateway, gatewayEnv: vault.env });
  const [first, second] = gateways;
  const { process: daemon } = first.gateway;

  daemon.signal('SIGSTOP');
  await until(async () => (await leader()).id === second.id);
  const unseal = await vault.seal();
  daemon.signal('SIGCONT');
  await until(() => daemon.stderr.split('is sealed').length > 2 || !isAlive(daemon.pid));

  expect(isAlive(daemon.pid), daemon.stderr).toBe(true);
  await unseal();
  await until(() => first.gateway.entries('gateway.started').length === 2);
});
