import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { startFleet } from '../support/fleet.ts';
import { bin, must, run, scratch } from '../support/processes.ts';
import { filesWithSecrets, shareVault, startStandIn } from './vault.ts';

const vault = shareVault();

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
