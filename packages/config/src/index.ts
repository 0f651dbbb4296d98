export { appendToJson, replaceInJson } from './append-json.ts';
export { ConfigError } from './config-error.ts';
export type { ConfigProblem, KeyPath } from './document.ts';
export { explainIssues } from './explain-issues.ts';
export { withTwoDashes } from './go-flags.ts';
export { expandHome, expandHomeInPaths } from './home-paths.ts';
export { hostFiles } from './host-files.ts';
export { wordIssue } from './issue-wording.ts';
export { parseJsonText } from './json-document.ts';
export { parseInput } from './parse-input.ts';
export {
  type ConfigFile,
  parseConfig,
  type ReadConfigOptions,
  readConfig,
} from './read-config.ts';
export { decodeText, readTextFile } from './read-text-file.ts';
export { envForSecrets, parseSecretReference, resolveSecretReference, secretTargets } from './secret-reference.ts';
export { type OwnFile, suspectFiles } from './suspect-files.ts';
export { vaultCredentialFiles, withoutVaultToken } from './vault-variables.ts';
export { type VaultLookUp, VaultRefusal, withVault } from './with-vault.ts';
export { writeNewFile } from './write-new-file.ts';
