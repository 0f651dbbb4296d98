import { existsSync, readFileSync, readlinkSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import {
  type ConfigFile,
  expandHome,
  readConfig,
  secretTargets,
  type VaultLookUp,
  withTwoDashes,
} from '@myrmex/config';
import { ModelParameters, RuntimeName } from '@myrmex/protocol';
import { MODEL_APIS } from '@myrmex/scenario';
import * as z from 'zod';
import { TrialError } from '../base/trial-error.ts';
import type { Invocation } from './invocation.ts';
import { secretTextsOf } from './reach.ts';
import { expand, problemsOf, type Runtime, WrittenRuntime } from './runtime.ts';

const Path = z.string().min(1);

const HostLimits = z.strictObject({
  turn_seconds: z.number().positive().max(3600).default(600),
  model_requests: z.int().min(1).default(200),
  tokens: z.int().min(1).default(2_000_000),
  disk_mb: z.int().min(1).default(1024),
  // The least values leave room for the relay, which counts too.
  memory_mb: z.int().min(64).default(2048),
  processes: z.int().min(4).default(256),
  threads: z.int().min(32).default(1024),
});

const Model = z.strictObject({
  base_url: z
    .url({ protocol: /^https?$/ })
    .refine((url) => !/^\w+:\/\/[^/]*@/.test(url), {
      error: 'a password in the URL would reach the evidence; use api_key',
    })
    .refine((url) => !/[?&](key|api[-_]?key|access_token)=/i.test(url), {
      error: 'a key in the URL would reach the evidence; use api_key',
    }),
  model: z.string().min(1),
  api_key: z.string().min(1).optional(),
  parameters: ModelParameters.optional(),
});

const MESSAGE_FIELDS = ['input', 'instructions', 'system', 'contents', 'systemInstruction'];
const ApiServer = Model.partial({ model: true })
  .refine(({ parameters = {} }) => !MESSAGE_FIELDS.some((name) => name in parameters), {
    path: ['parameters'],
    error: `${MESSAGE_FIELDS.join(', ')} cannot be changed here; remove them`,
  })
  .optional();

const Settings = z.strictObject({
  version: z.literal(1).default(1),
  state_dir: Path.default('trials'),
  model: Model.optional(),
  models: z.strictObject(Object.fromEntries(MODEL_APIS.map(({ name }) => [name, ApiServer]))).optional(),
  runtimes: z.record(RuntimeName, WrittenRuntime),
  max_parallel: z.int().min(1).max(64).default(4),
  limits: HostLimits.prefault({}),
  user: z.string().min(1).optional(),
  private_paths: z.array(Path).default([]),
});

export interface HostConfig extends ConfigFile<z.infer<typeof Settings>> {
  readonly path: string;
  readonly stateDir: string;
  /** The runtimes, with their presets filled in. */
  readonly runtimes: Readonly<Record<string, Runtime>>;
}

export function readHostConfig(invocation: Invocation, vault?: VaultLookUp): HostConfig {
  const path = resolve(configPathOf(invocation));
  const file = readConfig(path, Settings, { env: invocation.env, vault });
  const written = Object.entries(file.value.runtimes);
  const problems = written.flatMap(([name, runtime]) =>
    [...problemsOf(runtime)].map(({ path, message }) => ({ path: ['runtimes', name, ...path], message })),
  );
  if (problems.length > 0) throw file.error(problems);
  const runtimes = Object.fromEntries(written.map(([name, runtime]) => [name, expand(runtime)]));
  return { ...file, path, stateDir: file.resolvePath(file.value.state_dir), runtimes };
}

function configPathOf({ configPath, env }: Invocation): string {
  const path = configPath === undefined ? env.MYRMEX_TRIAL_CONFIG : expandHome(configPath, homedir);
  if (path) return path;
  throw new TrialError('no config was named; pass --config FILE or set MYRMEX_TRIAL_CONFIG');
}

/** Each text of the config that may refer to a secret. */
export function secretTexts({ value, runtimes }: HostConfig): string[] {
  const keys = [value.model, ...Object.values(value.models ?? {})].map((server) => server?.api_key ?? '');
  return [...keys, ...Object.values(runtimes).flatMap(({ env }) => Object.values(env))];
}

/** The same for the credentials of real services, which only a recording is given. */
export function reachTexts(runtimes: readonly Runtime[]): string[] {
  return runtimes.flatMap(({ reach }) => secretTextsOf(reach));
}

/** The real paths of what no target may see, even under a folder that it is given. */
export function privatePaths(config: HostConfig): string[] {
  const secrets = secretTargets([...secretTexts(config), ...reachTexts(Object.values(config.runtimes))], 'file');
  const named = [...secrets, ...config.value.private_paths].map(config.resolvePath);
  return [config.stateDir, config.path, ...named, ...agentFolder(process.ppid)]
    .filter(existsSync)
    .map((path) => realpathSync(path));
}

/**
 * The agent treats this program like any other and tells it nothing, so its command line is read. It is not the parent:
 * its launcher, and perhaps an operator's wrapper, stand in between.
 */
function agentFolder(pid: number): string[] {
  try {
    const argv = readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0');
    if (!argv.some((text) => /(^|\/)myrmex-agent(\.cjs)?$/.test(text))) {
      const parent = Number(/^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]);
      return parent > 0 ? agentFolder(parent) : [];
    }
    const words = withTwoDashes(argv).flatMap((text) =>
      text.startsWith('--config=') ? ['--config', text.slice(9)] : text,
    );
    const named = words.includes('--config') ? words[words.indexOf('--config') + 1] : undefined;
    const config = named ?? 'agent_config.json';
    return [dirname(config.startsWith('/') ? config : resolve(readlinkSync(`/proc/${pid}/cwd`), config))];
  } catch {
    // An agent that runs as another user keeps its keys by their modes.
    return [];
  }
}
