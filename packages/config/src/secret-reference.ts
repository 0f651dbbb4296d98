import { resolve } from 'node:path';
import { ConfigError } from './config-error.ts';
import { startsAtHome } from './home-paths.ts';
import { readTextFile } from './read-text-file.ts';
import type { Environment } from './vault-variables.ts';
import type { VaultLookUp } from './with-vault.ts';

export interface SecretReference {
  readonly kind: 'env' | 'file' | 'vault';
  /** A variable's name, a file's path, or `PATH#FIELD`. */
  readonly target: string;
}

export interface SecretSources {
  /** What `env:NAME` is looked up in. */
  readonly env?: Environment;
  /** What `vault:PATH#FIELD` is looked up in. `withVault` gives one. */
  readonly vault?: VaultLookUp | undefined;
}

const IN_BRACES = /^\$\{([A-Za-z_]\w*)\}$/;
const AGENIX = /^agenix:\s*(?!\.\.?$)([\w.-]+)$/;

/** Taken as written, these would become secrets that anyone could guess. */
const MALFORMED: readonly (readonly [RegExp, string])[] = [
  [/^\$\{.*\}$/s, 'the braces after "$" may hold only the name of one environment variable'],
  [/^agenix:/, 'agenix: must be followed by the name of a file in /run/agenix; for another, write file:PATH'],
];

/** Gives undefined for a text that is no reference. */
export function parseSecretReference(text: string): SecretReference | undefined {
  const reference = text.trim();
  const [variable, agenix] = [IN_BRACES.exec(reference)?.[1], AGENIX.exec(reference)?.[1]];
  if (variable) return { kind: 'env', target: variable };
  if (agenix) return { kind: 'file', target: `/run/agenix/${agenix}` };
  const kind = (['env', 'file', 'vault'] as const).find((each) => reference.startsWith(`${each}:`));
  return kind && { kind, target: reference.slice(kind.length + 1).trim() };
}

/** The targets of those among the texts that are references of this kind. */
export function secretTargets(texts: readonly string[], kind: SecretReference['kind']): string[] {
  return texts.map(parseSecretReference).flatMap((reference) => (reference?.kind === kind ? reference.target : []));
}

/**
 * Any text that is no reference is the secret itself. Errors come without a location.
 * They do not repeat what follows the prefix, since people paste the secret there by mistake.
 */
export function resolveSecretReference(text: string, folder: string, { env = {}, vault }: SecretSources): string {
  const reference = parseSecretReference(text);
  if (reference?.kind === 'env') return fromEnvironment(reference.target, env);
  if (reference?.kind === 'file') return fromFile(reference.target, folder);
  if (reference) return vault ? vault(reference.target) : fromAgent(reference.target, env);
  const malformed = MALFORMED.find(([form]) => form.test(text.trim()));
  if (malformed) throw new ConfigError(malformed[1]);
  return text;
}

/**
 * The `env` of an allowlist entry, for a program whose own config holds these texts. The agent asks Vault and passes
 * each secret on, so the program never gets the token.
 */
export function envForSecrets(texts: readonly string[]): Record<string, string> {
  return Object.fromEntries([
    ...secretTargets(texts, 'env').map((name) => [name, `env:${name}`]),
    ...secretTargets(texts, 'vault').map((target) => [variableFor(target), `vault:${target}`]),
  ]);
}

/** The gateway sees the names of an entry's variables, so this one does not spell the path out. */
function variableFor(target: string): string {
  // An import would slow the start of every program that reads a config.
  const digest = process.getBuiltinModule('node:crypto').createHash('sha256').update(target).digest('hex');
  return `MYRMEX_VAULT_${digest.slice(0, 16).toUpperCase()}`;
}

function fromAgent(target: string, env: Environment): string {
  const secret = env[variableFor(target)];
  if (secret) return secret;
  const advice =
    'check that its VAULT_ADDR and token can read it, and that its entry is what "allowlist-entry" prints now';
  throw new ConfigError(`the agent has not passed this secret on from Vault; ${advice}`);
}

function fromEnvironment(name: string, env: Environment): string {
  if (name === '') throw new ConfigError('env: must be followed by the name of an environment variable');
  const secret = Object.hasOwn(env, name) ? env[name]?.trim() : undefined;
  if (secret) return secret;
  const state = secret === undefined ? 'not set' : 'empty';
  throw new ConfigError(`the environment variable named here is ${state}; set it for this process`);
}

function fromFile(path: string, folder: string): string {
  if (path === '') throw new ConfigError('file: must be followed by a path, absolute or relative to this file');
  if (startsAtHome(path)) throw new ConfigError('file: cannot use ~ for a home folder; give the path in full');
  const name = 'the file named here';
  const secret = readTextFile(resolve(folder, path), name).trim();
  if (secret === '') throw new ConfigError(`${name} is empty; write the secret into it`);
  if (secret.includes('\0')) throw new ConfigError(`${name} holds a NUL byte; a secret must be text`);
  return secret;
}
