import { ConfigError } from './config-error.ts';
import type { VaultClient } from './vault-client.ts';
import type { Environment } from './vault-variables.ts';

/** Gives the secret at `PATH#FIELD`, or throws a ConfigError that says why not. */
export type VaultLookUp = (target: string) => string;

/** Vault did not give a secret. That may pass without any change to the config. */
export class VaultRefusal extends ConfigError {}

/**
 * Lets code that does no waiting use secrets from Vault. `read` gets a stand-in for each secret that has not been fetched
 * yet, and runs again once they have, so it must change nothing. Vault is therefore asked only for what `read` really
 * uses, and the event loop is free meanwhile. After `signal` has fired, every look-up fails.
 */
export async function withVault<T>(
  env: Environment,
  read: (vault: VaultLookUp) => T,
  signal?: AbortSignal,
): Promise<T> {
  const answers = new Map<string, string | ConfigError>();
  const wanted = new Set<string>();
  let [wasRefused, isOver] = [false, false];
  const lookUp: VaultLookUp = (target) => {
    const answer = answers.get(target);
    if (typeof answer === 'string') return answer;
    if (isOver || answer) {
      wasRefused = true;
      throw answer ?? new ConfigError('this secret was not fetched from Vault when the config was read');
    }
    wanted.add(target);
    // One that passes for a token lets `read` go on to the others, so that it does not run once for each of them.
    return `not-fetched-from-vault-yet-${Buffer.from(target).toString('hex')}`;
  };
  let client: VaultClient | undefined;
  try {
    for (;;) {
      try {
        const result = read(lookUp);
        if (wanted.size === 0) return result;
      } catch (error) {
        if (wanted.size === 0)
          throw wasRefused && error instanceof ConfigError ? new VaultRefusal(error.message, { cause: error }) : error;
      }
      client ??= new (await import('./vault-client.ts')).VaultClient(env, signal);
      for (const target of wanted) {
        answers.set(target, await client.secretAt(target).catch(keepIfRefusal));
        // `read` will most likely stop at this one.
        if (answers.get(target) instanceof ConfigError) break;
      }
      wanted.clear();
    }
  } finally {
    isOver = true;
    client?.close();
  }
}

function keepIfRefusal(error: unknown): ConfigError {
  if (error instanceof ConfigError) return error;
  throw error;
}
