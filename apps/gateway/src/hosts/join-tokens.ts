import { GatewayError } from '../base/errors.ts';
import type { Database } from '../store/database.ts';
import type { Schema } from '../store/schema.ts';

/** Hosts and gateways join by the same rules. `advice` says how to get another token. */
export function requireUsable({ used_by_key, expires_at }: Schema['enrollments'], time: string, advice: string): void {
  if (used_by_key) throw new GatewayError('TOKEN_INVALID', `the join token was already used; ${advice}`);
  if (expires_at > time) return;
  const when = `at ${expires_at}, and the gateway's clock reads ${time}`;
  throw new GatewayError('TOKEN_EXPIRED', `the join token expired ${when}; ${advice}`);
}

/** Uses the token up for a key that has never joined. `isKnown` says that the caller has met that key elsewhere. */
export async function useUp(trx: Database, digest: string, key: string, isKnown = false): Promise<void> {
  const earlier = trx.selectFrom('enrollments').select('agent_id').where('used_by_key', '=', key);
  if (isKnown || (await earlier.executeTakeFirst()))
    throw new GatewayError('CONFLICT', 'this host key has been enrolled before; join into an empty folder');
  await trx.updateTable('enrollments').set({ used_by_key: key }).where('secret_sha256', '=', digest).execute();
}
