import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { secretTargets, withVault } from '@myrmex/config';
import { printableLines } from '@myrmex/protocol';
import { packSnapshot, unpackSnapshot } from '@myrmex/snapshot';
import { TrialError } from '../base/trial-error.ts';
import { type HostConfig, readHostConfig, secretTexts } from '../host/config.ts';
import type { Invocation } from '../host/invocation.ts';
import { runtimeNamed } from '../sandbox/plan.ts';
import { TreeCache } from '../state/tree-cache.ts';
import type { Diagnosis } from './diagnosis.ts';
import { diagnoseModel } from './model.ts';
import { diagnoseRuntime } from './runtime.ts';

export async function doctor(invocation: Invocation): Promise<undefined> {
  const { args, print } = invocation;
  const config = await readWithSecrets(invocation);
  const names = args.length > 0 ? args : Object.keys(config.runtimes);
  const runtimes = names.map((name) => ({ name, ...runtimeNamed(config, name) }));
  if (names.length === 0) throw config.error([{ path: ['runtimes'], message: 'is empty; add a runtime' }]);
  const snapshot = invocation.source === undefined ? undefined : await stageTree(invocation.source, config, invocation);
  const signal = interruption();

  let problems = 0;
  const report = ({ level, text }: Diagnosis): void => {
    if (level === 'problem') problems++;
    print(`  ${level.padEnd(8)} ${printableLines(text).replaceAll('\n', `\n${' '.repeat(11)}`)}`);
  };
  print('model');
  for await (const diagnosis of diagnoseModel(config)) report(diagnosis);
  for (const { name, kind, accepts_source } of runtimes) {
    print(`runtime ${name} (${kind})`);
    const source = accepts_source ? snapshot : undefined;
    for await (const diagnosis of diagnoseRuntime({ invocation, config, name, source, signal })) report(diagnosis);
  }
  if (problems > 0) throw new TrialError(`found ${problems} ${problems === 1 ? 'problem' : 'problems'}`);
  return undefined;
}

/** No agent starts the doctor, so it asks Vault itself. */
function readWithSecrets(invocation: Invocation): Promise<HostConfig> {
  return withVault(invocation.env, (vault) => {
    const config = readHostConfig(invocation, vault);
    for (const target of secretTargets(secretTexts(config), 'vault')) {
      try {
        vault(target);
      } catch {
        // The check that needs this secret reports why it is missing.
      }
    }
    return config;
  });
}

/** No lease stands behind these trials, so an interrupted doctor has to remove its own. */
function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.once(name, () => controller.abort(new TrialError('interrupted')));
  }
  return controller.signal;
}

async function stageTree(dir: string, { path, stateDir }: HostConfig, { env }: Invocation): Promise<string> {
  if (dir === '') throw new TrialError("--source is empty; name the folder with the target's code");
  const { bytes, digest } = await packSnapshot(dir, { home: env.HOME || '/', refuse: [], trialConfigs: [path] });
  mkdirSync(stateDir, { recursive: true, mode: 0o711 });
  const snapshots = new TreeCache(stateDir, 'snapshots');
  if (snapshots.has(digest)) return digest;
  await snapshots.add(digest, async (tree) => {
    const archive = `${tree}.archive`;
    writeFileSync(archive, bytes, { mode: 0o600 });
    try {
      await unpackSnapshot(archive, tree);
    } finally {
      rmSync(archive);
    }
  });
  return digest;
}
