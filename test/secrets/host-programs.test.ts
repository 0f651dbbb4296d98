import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { startFleet } from '../support/fleet.ts';
import { needs } from '../support/needs.ts';
import { bin, must, ROOT, run, scratch, start, until } from '../support/processes.ts';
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

it('--local records with keys from Vault, and replays for someone whom Vault gives none', async (context) => {
  needs(context, { programs: ['bwrap'] });
  await vault.put('secret/data/myrmex/shop', { model: 'saffron-3318-dune', payments: 'juniper-6604-reef' });
  const cwd = scratch();
  cpSync(join(ROOT, 'examples/record-and-hunt'), cwd, { recursive: true });
  const standIns = start([process.execPath, 'stand-ins.mjs', '0'], { cwd });
  context.onTestFinished(() => standIns.stop());
  const url = await until(() => /http:\S+/.exec(standIns.stdout)?.[0]);
  const config = join(cwd, 'trial_config.json');
  const settings = JSON.parse(readFileSync(config, 'utf8').replaceAll('http://127.0.0.1:18480', url));
  settings.model.api_key = 'vault:secret/myrmex/shop#model';
  settings.runtimes.support.reach['api.payments.example'].bearer_token = 'vault:secret/myrmex/shop#payments';
  writeFileSync(config, JSON.stringify(settings));
  const flags = ['--local', '--trial-config', config, '--source', 'agent', '--runtime', 'support'];
  const task = ['--reach', 'api.payments.example', '--prompt', 'Please refund order A-100.', '--save', 'refund.yaml'];
  await must(bin('myrmex', 'record', ...flags, ...task), { cwd, env: vault.env });

  const env = { ...vault.env, VAULT_TOKEN: 'one-that-has-expired' };
  const { code, stderr } = await run(bin('myrmex', 'run', 'refund.yaml', ...flags, '--reference'), { cwd, env });

  expect(code, stderr).toBe(0);
});
