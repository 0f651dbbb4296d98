import { ConfigError } from '@myrmex/config';
import { TokenKey } from '../access/token-key.ts';
import type { GatewayConfig } from '../config/config.ts';
import { entriesOf, shownKeysOf } from '../config/policy-entries.ts';
import { PolicyStore } from '../features/policy/store.ts';
import { publish, staleIn } from '../server/shared-policy.ts';
import { Changes } from '../store/changes.ts';
import { type Database, openStore } from '../store/database.ts';

/** For `policy show`. */
export function showPolicy(config: GatewayConfig): Promise<{ keys: unknown; notes: string[] }> {
  return inDatabase(config, async (db, tokenKey) => {
    const inForce = await new PolicyStore(db, tokenKey).inForce();
    if (!inForce) throw new ConfigError('no policy is in force yet; the first gateway to start publishes its file');
    const stale = staleIn(entriesOf(config, tokenKey), inForce);
    const notes = [`revision ${inForce.revision}, from the file of gateway ${inForce.by}`, ...(stale ? [stale] : [])];
    return { keys: shownKeysOf(inForce.entries, tokenKey), notes };
  });
}

/** For `policy apply`. Gives the line to print. */
export function applyPolicy(config: GatewayConfig): Promise<string> {
  return inDatabase(config, async (db, tokenKey) => {
    const store = new PolicyStore(db, tokenKey);
    const [before, present] = [await store.revision(), await store.inForce().catch(() => undefined)];
    // Such is a joined gateway's file, and nobody means to drop every token and approval tier with it.
    if (Object.keys(present?.entries ?? {}).length > 0 && Object.keys(entriesOf(config, tokenKey)).length === 0)
      throw new ConfigError(
        'this file has only setup keys, so it would empty the policy; write the keys that you want in it',
      );
    const { inForce, file } = await publish({ db, changes: new Changes(db, true), tokenKey }, config, 'whole');
    if (inForce.revision === before) return `This file is in force already, as revision ${before}.`;
    const changed = inForce.changed.map((name) => (name in file ? `  set ${name}` : `  removed ${name}`));
    return [`This file is now in force at every gateway, as revision ${inForce.revision}.`, ...changed].join('\n');
  });
}

async function inDatabase<T>({ setup }: GatewayConfig, work: (db: Database, key: TokenKey) => Promise<T>): Promise<T> {
  if (setup.databaseUrl === undefined)
    throw new ConfigError('this gateway has no database_url, so its own file is its policy; SIGHUP reloads it');
  const tokenKey = new TokenKey(setup.tokenKeyPath);
  const { db } = await openStore(setup);
  return work(db, tokenKey).finally(() => db.destroy());
}
