import { join, resolve } from 'node:path';

export type Environment = Readonly<Record<string, string | undefined>>;

export interface VaultVariable {
  /** As it is set, for messages. */
  readonly name: string;
  readonly value: string;
}

const ADDRESSES = ['AGENT_ADDR', 'ADDR'];

/**
 * Finds `BAO_NAME`, or else `VAULT_NAME`, as OpenBao's CLI does. Where each has an address of its own, only Vault's
 * variables count, so that neither server is sent the other's token.
 */
export function vaultVariable(env: Environment, suffix: string): VaultVariable | undefined {
  const hasBoth = ['BAO', 'VAULT'].every((prefix) => ADDRESSES.some((each) => env[`${prefix}_${each}`]?.trim()));
  return (hasBoth ? ['VAULT'] : ['BAO', 'VAULT'])
    .map((prefix) => ({ name: `${prefix}_${suffix}`, value: env[`${prefix}_${suffix}`]?.trim() ?? '' }))
    .find(({ value }) => value !== '');
}

/** There is no default, since any local user could listen on Vault's port and be sent the token. */
export function vaultAddress(env: Environment): VaultVariable | undefined {
  return ADDRESSES.map((suffix) => vaultVariable(env, suffix)).find(Boolean);
}

/** Where "vault login" keeps its token. */
export function loginTokenPath({ HOME }: Environment): string | undefined {
  return HOME ? join(HOME, '.vault-token') : undefined;
}

/** The files whose content would open Vault. They may be written only later, and by either family's programs. */
export function vaultCredentialFiles(env: Environment): string[] {
  const named = [env.VAULT_TOKEN_PATH, env.VAULT_CLIENT_KEY, env.BAO_TOKEN_PATH, env.BAO_CLIENT_KEY];
  return [...named, loginTokenPath(env)].flatMap((path) => (path?.trim() ? resolve(path.trim()) : []));
}

/** The environment for a child process that does not ask Vault. */
export function withoutVaultToken(env: Environment): Record<string, string | undefined> {
  const { VAULT_TOKEN: _vault, BAO_TOKEN: _bao, ...others } = env;
  return others;
}
