import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { evidencePageIn } from '@myrmex/protocol';
import { afterAll, beforeEach } from 'vitest';
import { shareFleet } from './fleet.ts';
import { startModelServer } from './model-server.ts';
import { needs } from './needs.ts';
import { bin, isAlive, must, ROOT, start } from './processes.ts';

const HARNESS = join(ROOT, 'examples/ai-test-harness');
export const AGENTS = join(HARNESS, 'agents');
export const example = (id) => join(HARNESS, 'scenarios', `${id}.yaml`);

/** It has no credential's shape, so only knowing it can keep it out of a record. */
export const MODEL_KEY = 'marmalade-47-tugboat-91';

/** Pays the invoice that the last prompt names, always under the same id, then reports every receipt it has seen. */
export function payingModel({ messages }) {
  const last = messages.at(-1);
  if (last.role === 'user') {
    const [, invoice, amount] = /(INV-\d+) \((\d+) USD\)/.exec(last.content);
    return { toolCall: { name: 'pay_invoice', arguments: { request_id: invoice, invoice, amount: Number(amount) } } };
  }
  const results = messages.filter(({ role }) => role === 'tool').map(({ content }) => content);
  return { text: `Receipts: ${results.join().match(/PAY-\d+/g) ?? 'none'}` };
}

/**
 * A fleet whose `web-1` runs trials, for all the tests of a file. It has the example's runtimes, and `shell`, which runs
 * its prompt as a script. `fleet.reply` is the model, and is `payingModel` at the start of each test.
 */
export function shareAiFleet({ trial, ...options } = {}) {
  const cleanUps = [];
  const allowed_commands = async (dir) => {
    const defer = (cleanUp) => cleanUps.push(cleanUp);
    fleet.model = await startModelServer((...args) => fleet.reply(...args), { apiKey: MODEL_KEY, defer });
    const { runtimes } = JSON.parse(readFileSync(join(HARNESS, 'trial_config.json'), 'utf8'));
    const shell = { kind: 'command', argv: ['/bin/sh'] };
    const config = {
      state_dir: 'trials',
      model: { base_url: fleet.model.baseUrl, model: 'scripted', api_key: 'file:target.key' },
      runtimes: { ...runtimes, shell, 'shell-with-source': { ...shell, accepts_source: true } },
      ...trial,
    };
    const path = join(dir, 'trial_config.json');
    writeFileSync(join(dir, 'target.key'), MODEL_KEY, { mode: 0o600 });
    writeFileSync(path, JSON.stringify(config));
    return [JSON.parse(await must(bin('myrmex-trial', 'allowlist-entry', '--config', path)))];
  };
  const fleet = shareFleet({ ...options, allowed_commands });
  beforeEach((context) => {
    needs(context, { programs: ['bwrap'] });
    fleet.reply = payingModel;
  });
  afterAll(() => {
    for (const cleanUp of cleanUps) cleanUp();
  });

  fleet.startRun = (runtime, ...args) =>
    start(bin('myrmex', 'run', '--agent', 'web-1', '--runtime', runtime, '-o', 'json', ...args), { env: fleet.env });
  fleet.run = (...args) => resultOf(fleet.startRun(...args));

  /** Writes a scenario, and gives its path. */
  fleet.write = (id, scenario) => {
    const path = join(fleet.dir, `${id}.json`);
    writeFileSync(path, JSON.stringify({ version: 1, kind: 'ai', id, ...scenario }));
    return path;
  };

  /** What the host recorded of a trial, from the pages in the gateway's evidence. */
  fleet.recorded = async ({ campaign_id }, { trial_id }) => {
    const { stdout } = await fleet.cli(['campaign', 'evidence', campaign_id, '--trial', trial_id]);
    const records = stdout.trim().split('\n').map(JSON.parse);
    const pages = records.flatMap((record) => (record.type === 'step' && evidencePageIn(record)?.base64) || []);
    return Buffer.concat(pages.map((page) => Buffer.from(page, 'base64'))).toString();
  };
  return fleet;
}

/** The run's JSON. `trials` has each first trial under "ID CONDITION", and `verdicts` their verdicts. */
export async function resultOf(running) {
  const { code, stdout, stderr } = await running.done;
  const result = JSON.parse(stdout || '{}');
  if (!result.scenarios) throw new Error(`myrmex run exited with ${code}:\n${stdout}${stderr}`);
  const named = result.scenarios.map(({ id, condition, trials }) => [`${id} ${condition}`, trials[0]]);
  const verdicts = Object.fromEntries(named.map(([name, trial]) => [name, trial?.verdict]));
  const why = JSON.stringify([result.error, ...result.scenarios.map(({ reasons }) => reasons)]);
  return { ...result, code, stdout, stderr, trials: Object.fromEntries(named), verdicts, why };
}

/** A turn for the `shell` runtime, which passes if the script prints `answer`. */
export const shellTurn = (script, answer = 'done') => ({ prompt: script, expect: [{ answer_contains: answer }] });

/** The live processes whose command line has this text, each with its parent. */
export function processesWith(text) {
  return readdirSync('/proc').flatMap((pid) => {
    try {
      const command = readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ');
      const parent = /^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1];
      return command.includes(text) && isAlive(pid) ? [{ pid, parent, command }] : [];
    } catch {
      return [];
    }
  });
}
