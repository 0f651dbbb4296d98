import { resolve } from 'node:path';
import { checkAllowlist } from '@myrmex/allowlist';
import { type ConfigFile, type ConfigProblem, readConfig } from '@myrmex/config';
import { AllowedCommands, HttpHeaders, HttpMethod, highestTier, LIMITS, Tier } from '@myrmex/protocol';
import * as z from 'zod';
import { LoadError } from '../base/load-error.ts';
import type { Invocation } from './invocation.ts';

const Place = z.strictObject({
  url: z.string().refine((text) => /^https?:\/\/[^@/?#*\\\s]+(\/[^?#*\\\s]*)?$/.test(text) && URL.canParse(text), {
    error: 'expected an origin and perhaps a path, such as http://127.0.0.1:8080/orders, with no password, "?" or "*"',
  }),
  methods: z.array(HttpMethod).min(1).optional(),
  headers: HttpHeaders.default({}),
  ca_file: z.string().min(1).optional(),
  tier: Tier.default('write'),
});
export type Place = z.infer<typeof Place>;

const Settings = z.strictObject({
  version: z.literal(1).default(1),
  http: z.array(Place).max(LIMITS.allowlist_entries).default([]),
  allowed_commands: AllowedCommands.default([]),
  max_rate: z.number().positive().max(LIMITS.load_rate).default(1000),
  max_workers: z.int().min(1).max(LIMITS.load_workers).default(64),
  // A load, its reading back and its clean-up must all fit into one lease.
  max_seconds: z.number().positive().max(2200).default(900),
  state_dir: z.string().min(1).default('loads'),
});

export interface HostConfig extends ConfigFile<z.infer<typeof Settings>> {
  readonly path: string;
  readonly stateDir: string;
}

export function readHostConfig({ configPath, env }: Invocation): HostConfig {
  if (!configPath) throw new LoadError('no config was named; pass --config FILE or set MYRMEX_LOAD_CONFIG');
  const path = resolve(configPath);
  const file = readConfig(path, Settings, { env });
  const problems = commandProblems(file.value.allowed_commands);
  if (problems.length > 0)
    throw file.error(problems.map(({ path, message }) => ({ path: ['allowed_commands', ...path], message })));
  return { ...file, path, stateDir: file.resolvePath(file.value.state_dir) };
}

function commandProblems(entries: HostConfig['value']['allowed_commands']): ConfigProblem[] {
  const problems: ConfigProblem[] = checkAllowlist(entries);
  for (const [index, entry] of entries.entries()) {
    for (const [form, { undo, user }] of [entry, ...(entry.forms ?? [])].entries()) {
      const path = form === 0 ? [index] : [index, 'forms', form - 1];
      if (undo)
        problems.push({ path: [...path, 'undo'], message: 'a load cannot run a fault, since nothing would undo it' });
      if (user)
        problems.push({ path: [...path, 'user'], message: "set this on the agent's entry for myrmex-load instead" });
    }
  }
  return problems;
}

/** Returns the highest tier of anything that the config allows. Starting a load is a write in itself. */
export function tierOf({ value }: HostConfig): Tier {
  const settings = value.allowed_commands.flatMap((entry) => [entry, ...(entry.forms ?? [])]);
  return highestTier(['write', ...[...value.http, ...settings].map(({ tier }) => tier)]) ?? 'write';
}

/** Lists each text of the config that may refer to a secret. */
export function secretTextsOf({ value }: HostConfig): string[] {
  const settings = value.allowed_commands.flatMap((entry) => [entry, ...(entry.forms ?? [])]);
  return [...value.http.map(({ headers }) => headers), ...settings.map(({ env = {} }) => env)].flatMap((values) =>
    Object.values(values),
  );
}
