import { resolve } from 'node:path';
import { ConfigError, resolveSecretReference, withVault } from '@myrmex/config';
import { messageOf } from '@myrmex/protocol';
import { DATABASE_URL_FORM, isDatabaseUrl } from '../config/setup.ts';

export interface DatabaseFlag {
  url: string;
  /** For the config, which keeps a reference as a reference. */
  written: string;
}

export async function readDatabaseFlag(given: string, env: NodeJS.ProcessEnv): Promise<DatabaseFlag> {
  const url = await readSecretFlag('--database-url', given, env);
  if (!isDatabaseUrl(url)) throw new ConfigError(`--database-url: ${DATABASE_URL_FORM}`);
  return { url, written: forConfig(given) };
}

export async function readSecretFlag(flag: string, given: string, env: NodeJS.ProcessEnv): Promise<string> {
  try {
    return await withVault(env, (vault) => resolveSecretReference(given, '.', { env, vault }));
  } catch (cause) {
    throw new ConfigError(`${flag}: ${messageOf(cause)}`, { cause });
  }
}

/** A config's paths are relative to the config, and a flag's to the working folder. */
export function forConfig(given: string): string {
  return given.replace(/^\s*file:(.*)/s, (_all, path: string) => `file:${resolve(path.trim())}`);
}
