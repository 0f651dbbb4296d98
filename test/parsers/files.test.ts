import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseJsonText } from '@myrmex/config';
import fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import { parse as parseYaml } from 'yaml';
import { loadConfig as loadAgentConfig } from '../../apps/agent/src/base/config.ts';
import { loadScenarios } from '../../apps/cli/src/scenarios/load.ts';
import { loadConfig as loadGatewayConfig } from '../../apps/gateway/src/config/config.ts';
import { readHostConfig } from '../../apps/trial/src/host/config.ts';
import { ROOT, scratch } from '../support/processes.ts';
import { broken, TIMEOUT_MS, tries } from './breakages.ts';

vi.setConfig({ testTimeout: TIMEOUT_MS });

const textOf = (path) => readFileSync(join(ROOT, path), 'utf8');
const jsonOf = (path) => parseJsonText(textOf(path), path);

const AGENT = {
  ...jsonOf('test/fixtures/fleet-v1/ag/agent_config.json'),
  allowed_commands: jsonOf('examples/service-test-harness/agent_config.harness.json').allowed_commands,
  readable_paths: ['/var/lib/app'],
  watched_processes: [{ name: 'app', pid_file: '/run/app.pid' }],
};
const GATEWAY = {
  ...jsonOf('test/fixtures/fleet-v1/gw/gateway_config.json'),
  public_url: 'https://gateway.example',
  scoped_tokens: [{ token: 'a'.repeat(40), name: 'ci', role: 'operator', agents: ['web-1'], tags: ['web'] }],
  agent_tags: { 'web-1': ['web'] },
  allowed_origins: ['https://console.example'],
  alert_webhook_url: 'https://pager.example/hook',
  alertmanager_url: 'https://alerts.example',
  metrics_poll_seconds: 60,
  alert_thresholds: { mem_percent: 90 },
  scheduled_tasks: [
    {
      name: 'up',
      agent_id: 'web-1',
      interval_seconds: 30,
      for: '2m',
      argv: ['true'],
      expect: [{ json: '$.a', equals: 1 }],
    },
    { name: 'nightly', agent_id: 'web-1', cron: '30 2 * * 1-5', timezone: 'Europe/Berlin', argv: ['true'] },
  ],
};

/** The sample loads. Broken, it either loads or is refused by the one kind of error that is shown as bad input. */
function expectClearRefusals({ name, value, text = JSON.stringify(value, null, 2), load, errorName }) {
  const path = join(scratch(), name);
  writeFileSync(path, text);
  load(path);
  let refusals = 0;
  const settings = tries(60);

  const property = fc.property(broken(value, text), (bytes) => {
    writeFileSync(path, bytes);
    try {
      load(path);
    } catch (error) {
      if (error.name !== errorName) throw new Error(`${error.stack}\nfor:\n${bytes}`);
      expect(error.message).toContain(name);
      refusals++;
    }
  });

  fc.assert(property, settings);
  expect(refusals).toBeGreaterThan(settings.numRuns / 2);
}

describe('a broken file is refused by name, and never crashes its reader', () => {
  it.each([
    ['agent_config.json', AGENT, (path) => loadAgentConfig(path, {})],
    ['gateway_config.json', GATEWAY, (path) => loadGatewayConfig(path, {})],
    [
      'trial_config.json',
      jsonOf('test/fixtures/trial-v1/runtimes_config.json'),
      (path) => readHostConfig({ configPath: path, env: {} }),
    ],
  ])('%s', (name, value, load) => {
    expectClearRefusals({ name, value, load, errorName: 'ConfigError' });
  });

  it.each(['service.yaml', 'ai.yaml'])('%s', (name) => {
    const text = textOf(`test/fixtures/scenarios-v1/${name}`);
    const load = (path) => loadScenarios([path]);
    expectClearRefusals({ name, value: parseYaml(text), text, load, errorName: 'CliError' });
  });
});
