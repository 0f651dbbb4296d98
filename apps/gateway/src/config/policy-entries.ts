import { isDeepStrictEqual } from 'node:util';
import { type KeyPath, parseConfig, parseSecretReference } from '@myrmex/config';
import * as z from 'zod';
import type { TokenKey } from '../access/token-key.ts';
import { configTokenId } from '../access/tokens.ts';
import { type Entries, TOKEN_PREFIX } from '../features/policy/revisions.ts';
import type { GatewayConfig } from './config.ts';
import { PolicyKeys } from './keys.ts';
import { policyOf } from './policy.ts';

const TOKEN_KEYS = ['auth_token', 'tokens', 'scoped_tokens'];
/** Where a config holds a secret, or a reference to one. "*" is any member. */
const SECRETS = [
  ...['gateway_join_secret', 'llm_api_key', 'hf_token', 'alert_webhook_url', 'alertmanager_url'].map((key) => [key]),
  ['trusted_proxy_secret'],
  ['oidc_client_secret'],
  ['alert_webhook_headers', '*'],
  ['alertmanager_headers', '*'],
  ['review_models', '*', 'api_key'],
  ['scoped_tokens', '*', 'token'],
  ['upstream_servers', '*', 'url'],
  ...[['url'], ['auth_token'], ['headers', '*']].map((path) => ['external_mcp_servers', '*', ...path]),
];
/** Never shown either, but shared as written: a gateway starts a program only as its own file has it. */
const PROGRAMS = [['command'], ['args', '*'], ['env', '*']].map((path) => ['external_mcp_servers', '*', ...path]);

/** The policy of a file, in a form that means the same on every machine. */
export function entriesOf(config: GatewayConfig, tokenKey: TokenKey): Entries {
  const entries = keyEntriesOf(config);
  for (const { secret, ...rights } of config.policy.staticTokens)
    entries[TOKEN_PREFIX + configTokenId(tokenKey, secret)] = { value: { token: secret, ...rights } };
  return entries;
}

/** All entries but the tokens. */
export function keyEntriesOf({ source, policy }: GatewayConfig): Entries {
  const { file, files } = source;
  const entries: Entries = {};
  const fromAnyFolder = (text: string): string => {
    const reference = parseSecretReference(text);
    return reference?.kind === 'file' ? `file:${file.resolvePath(reference.target)}` : text;
  };
  for (const [key, written] of Object.entries(source.asWritten())) {
    if (!Object.hasOwn(PolicyKeys.shape, key) || TOKEN_KEYS.includes(key)) continue;
    const value = withSecrets(written, [key], file.resolveSecret);
    const unresolved = withSecrets(written, [key], fromAnyFolder);
    entries[key] = {
      value,
      ...(key === 'scheduled_tasks' && { files }),
      ...(!isDeepStrictEqual(unresolved, value) && { unresolved }),
    };
  }
  const { folders, urls } = policy.explore.sourceRoots;
  if (entries.source_roots) entries.source_roots = { value: [...folders, ...urls] };
  return entries;
}

/** It reads no file and resolves no reference. Of `env`, it takes what git and Hugging Face's own tools would. */
export function policyFrom(entries: Entries, env: NodeJS.ProcessEnv): GatewayConfig['policy'] {
  const file = parseConfig(JSON.stringify(keysOf(entries)), 'the shared config', PolicyKeys);
  const readText = (path: string): string => entries.scheduled_tasks?.files?.[path] ?? '';
  return policyOf({ ...file, resolveSecret: (secret) => secret, readText }, env, []);
}

/** As a config file would have it. A token is shown as its id, and no other secret at all. */
export function shownKeysOf(entries: Entries, tokenKey: TokenKey): unknown {
  const hide = (secret: string, [key]: KeyPath): string =>
    key === 'scoped_tokens' ? `<${configTokenId(tokenKey, secret)}>` : secret && '<hidden>';
  return withSecrets(keysOf(entries), [], hide, [...SECRETS, ...PROGRAMS]);
}

function keysOf(entries: Entries): Record<string, unknown> {
  const all = Object.entries(entries).map(([name, { value }]) => [name, value] as const);
  const scoped_tokens = all.filter(([name]) => name.startsWith(TOKEN_PREFIX)).map(([, token]) => token);
  return { ...Object.fromEntries(all.filter(([name]) => !name.startsWith(TOKEN_PREFIX))), scoped_tokens };
}

function withSecrets(
  value: unknown,
  at: KeyPath,
  replace: (text: string, at: KeyPath) => string,
  places = SECRETS,
): unknown {
  const paths = places.filter((path) => at.every((key, index) => path[index] === '*' || path[index] === key));
  if (paths.length === 0 || at.includes('_comment')) return value;
  if (typeof value === 'string') return paths.some(({ length }) => length === at.length) ? replace(value, at) : value;
  if (Array.isArray(value)) return value.map((item, index) => withSecrets(item, [...at, index], replace, paths));
  const members = z.record(z.string(), z.unknown()).safeParse(value).data;
  if (!members) return value;
  return Object.fromEntries(
    Object.entries(members).map(([key, each]) => [key, withSecrets(each, [...at, key], replace, paths)]),
  );
}
