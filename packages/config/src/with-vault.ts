import { ConfigError } from './config-error.ts';
import type { VaultClient } from './vault-client.ts';
import type { Environment } from './vault-variables.ts';

/** Gives the secret at `PATH#FIELD`, or throws a ConfigError that says why not. */
export type VaultLookUp = (target: string) => string;

/**
 * Lets code that does no waiting use secrets from Vault. `read` fails at a secret that has not been fetched yet, and runs
 * again once it has, so it must change nothing. Vault is therefore asked only for what `read` really uses, and the event
 * loop is free meanwhile. After `signal` has fired, every look-up fails.
 */
export async function withVault<T>(
  env: Environment,
  read: (vault: VaultLookUp) => T,
  signal?: AbortSignal,
): Promise<T> {
  const answers = new Map<string, string | ConfigError>();
  const wanted = new Set<string>();
  const lookUp: VaultLookUp = (target) => {
    const answer = answers.get(target);
    if (typeof answer === 'string') return answer;
    if (!answer) wanted.add(target);
    throw answer ?? new ConfigError('this secret was not fetched from Vault when the config was read');
  };
  let client: VaultClient | undefined;
  try {
    for (;;) {
      try {
        const result = read(lookUp);
        if (wanted.size === 0) return result;
      } catch (error) {
        if (wanted.size === 0) throw error;
      }
      client ??= new (await import('./vault-client.ts')).VaultClient(env, signal);
      for (const target of wanted) answers.set(target, await client.secretAt(target).catch(keepIfRefusal));
      wanted.clear();
    }
  } finally {
    client?.close();
  }
}

function keepIfRefusal(error: unknown): ConfigError {
  if (error instanceof ConfigError) return error;
  throw error;
}
