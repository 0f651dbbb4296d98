import { withVault } from '@myrmex/config';
import type { Setup } from '../base/settings.ts';
import type { ExploreKeys } from '../features/explore/settings.ts';
import { type GatewayConfig, loadConfig, loadSetup } from './config.ts';
import { keyEntriesOf, policyFrom } from './policy-entries.ts';

/** The whole config, with every secret that will be needed of it. */
export function readGatewayConfig(
  path: string,
  env: NodeJS.ProcessEnv,
  overrides: Partial<ExploreKeys> = {},
  signal?: AbortSignal,
): Promise<GatewayConfig> {
  return withVault(
    env,
    (vault) => {
      const config = loadConfig(path, env, overrides, vault);
      // A gateway that shares its policy also publishes the secrets that it has no use for itself.
      if (config.setup.databaseUrl !== undefined) keyEntriesOf(config);
      return config;
    },
    signal,
  );
}

/** Of the secrets and files that the config refers to, this needs only `database_url`. */
export function readSetup(path: string, env: NodeJS.ProcessEnv): Promise<Setup> {
  return withVault(env, (vault) => loadSetup(path, env, vault));
}

/** For repairs of a stopped gateway, which serve nobody and must work while a secret cannot be had. */
export async function readForRepair(
  path: string,
  env: NodeJS.ProcessEnv,
): Promise<Pick<GatewayConfig, 'setup' | 'policy'>> {
  return { setup: await readSetup(path, env), policy: policyFrom({}, {}) };
}
