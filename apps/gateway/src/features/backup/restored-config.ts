import { basename, isAbsolute } from 'node:path';
import { parseJsonText, readTextFile } from '@myrmex/config';
import * as z from 'zod';
import { OutsideKeys } from '../../access/outside/settings.ts';
import { type Entries, TOKEN_PREFIX } from '../policy/revisions.ts';
import { NAMES } from './manifest.ts';

type Keys = Record<string, unknown>;

/** A token or secret that was taken out after the backup would otherwise work again, and so would whoever was blocked since. */
const WAYS_IN = [
  ...['auth_token', 'tokens', 'scoped_tokens', 'gateway_join_secret', 'client_ca_cert_path'],
  ...OutsideKeys.keyof().options,
];

/** Left as they were, these could lead back to the old gateway's files. */
export const OWN_PATHS = {
  host_key_path: NAMES.hostKey,
  token_key_path: NAMES.tokenKey,
  database_path: NAMES.database,
  audit_log_path: NAMES.log,
};

export interface RestoredConfig {
  keys: Keys;
  leftOut: string[];
  /** The text of each file that `keys` names and that must be written, by its name. */
  files: Record<string, string>;
}

/** The policy that was in force, where gateways shared one. The saved file may have had little or none of it. */
export interface SavedPolicy {
  entries: Entries;
  isPolicyKey(key: string): boolean;
}

export function restoredConfig(savedPath: string, policy: SavedPolicy | undefined): RestoredConfig {
  const saved = z.record(z.string(), z.unknown()).parse(parseJsonText(readTextFile(savedPath, savedPath), savedPath));
  const shared = policy && asFile(policy.entries);
  const own = Object.entries(saved).filter(([key]) => key !== 'database_url' && !policy?.isPolicyKey(key));
  const all = { ...Object.fromEntries(own), ...shared?.keys };
  const kept = Object.fromEntries(Object.entries(all).filter(([key]) => !WAYS_IN.includes(key)));
  // A certificate at an absolute path is renewed there by something else.
  const hasOwnCopy = [saved.tls_cert_path, saved.tls_key_path].some(
    (path) => typeof path === 'string' && !isAbsolute(path),
  );
  return {
    keys: { ...kept, ...OWN_PATHS, ...(hasOwnCopy && { tls_cert_path: NAMES.cert, tls_key_path: NAMES.certKey }) },
    leftOut: WAYS_IN.filter((key) => key in saved || key in all),
    files: shared?.files ?? {},
  };
}

/** Scenario files get names in the new folder, since their paths were another machine's. Tokens get only their key. */
function asFile(entries: Entries): Pick<RestoredConfig, 'keys' | 'files'> {
  const keys: Keys = {};
  for (const [name, { value }] of Object.entries(entries))
    if (name.startsWith(TOKEN_PREFIX)) keys.scoped_tokens = [];
    else keys[name] = value;
  const texts = entries.scheduled_tasks?.files ?? {};
  const paths = Object.keys(texts);
  const nameOf = (path: string): string => `scenario-${paths.indexOf(path) + 1}-${basename(path)}`;
  const Paths = z.union([z.string().transform(nameOf), z.array(z.string().transform(nameOf))]).optional();
  keys.scheduled_tasks &&= z.array(z.looseObject({ scenario: Paths, hunt: Paths })).parse(keys.scheduled_tasks);
  return { keys, files: Object.fromEntries(Object.entries(texts).map(([path, text]) => [nameOf(path), text])) };
}
