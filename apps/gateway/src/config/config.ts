import { parseConfig, parseJsonText, readConfig, readTextFile, type VaultLookUp } from '@myrmex/config';
import type { Setup } from '../base/settings.ts';
import type { ExploreKeys } from '../features/explore/settings.ts';
import { type TracingSettings, tracingSettingsOf } from '../features/tracing/settings.ts';
import { type File, GatewayConfigFile, UNSUPPORTED } from './keys.ts';
import { policyOf, type WholePolicy } from './policy.ts';
import { setupOf } from './setup.ts';

export interface GatewayConfig {
  setup: Setup;
  policy: WholePolicy;
  tracing: TracingSettings | undefined;
  warnings: string[];
  /** What it was read from. `files` has the text of each scenario, by its path as written. */
  source: { file: File; asWritten(): object; files: Record<string, string>; env: NodeJS.ProcessEnv };
}

/** A file that may refer to Vault is read through read-with-vault.ts, which passes `vault`. */
export function loadConfig(
  path: string,
  env: NodeJS.ProcessEnv,
  overrides: Partial<ExploreKeys> = {},
  vault?: VaultLookUp,
): GatewayConfig {
  const text = readTextFile(path, path);
  const file = parseConfig(text, path, GatewayConfigFile, { unsupported: UNSUPPORTED, env, vault });
  const [warnings, files]: [string[], Record<string, string>] = [[], {}];
  const readText = (given: string): string => {
    files[given] = readTextFile(file.resolvePath(given), file.resolvePath(given));
    return files[given];
  };
  const policy = policyOf({ ...file, readText }, env, warnings, overrides);
  const { mtls_role, mtls_cn_roles, client_ca_cert_path } = file.value;
  if ((mtls_role ?? mtls_cn_roles) && !client_ca_cert_path)
    warnings.push(
      file.describe(
        [mtls_role ? 'mtls_role' : 'mtls_cn_roles'],
        'without client_ca_cert_path, this gateway asks for no certificate',
      ),
    );
  const asWritten = (): object => Object(parseJsonText(text, path));
  const tracing = tracingSettingsOf(file, warnings);
  return { setup: setupOf(file), policy, tracing, warnings, source: { file, asWritten, files, env } };
}

export function loadSetup(path: string, env: NodeJS.ProcessEnv = {}, vault?: VaultLookUp): Setup {
  return setupOf(readConfig(path, GatewayConfigFile, { unsupported: UNSUPPORTED, env, vault }));
}
