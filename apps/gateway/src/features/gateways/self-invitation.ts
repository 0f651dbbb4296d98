import { createHmac } from 'node:crypto';
import { sha256 } from '@myrmex/audit/node';
import { ConfigError } from '@myrmex/config';
import { GatewayId } from '@myrmex/protocol';
import { inspectPostgres, openStore } from '../../store/database.ts';
import { GatewayStore } from '../../store/gateways.ts';
import { encodeGatewayToken } from './join-protocol.ts';

/*
 * A newcomer that no admin invites, such as a new pod, needs two things. It writes its own invitation, which takes the
 * right to write to the database. And its channel's key comes from `gateway_join_secret`, which the database does not show.
 */

const CONNECT_MS = 5000;
const LIFETIME_MS = 3_600_000;

/** The row has another name than the offer, so that the secret opens no invitation that an admin made. */
export function selfInvitation(offered: string, joinSecret: string): { name: string; key: Buffer } {
  const name = sha256(`self-invitation ${offered}`);
  return { name, key: createHmac('sha256', joinSecret).update(name).digest() };
}

/** Gives a token for `join`. For one id it is always the same invitation, so that a join can be repeated. */
export async function inviteSelf(id: string, databaseUrl: string, joinSecret: string, now: Date): Promise<string> {
  const problem = GatewayId.safeParse(id).error?.issues[0]?.message;
  if (problem) throw new ConfigError(`the id: ${problem}`);
  const none = new ConfigError('no gateway is running on this database; start one first');
  if ((await inspectPostgres(databaseUrl, CONNECT_MS)).gatewayIds.length === 0) throw none;
  const { db } = await openStore({ databasePath: '', databaseUrl, gatewayTimeoutMs: CONNECT_MS });
  try {
    const urls = (await new GatewayStore(db).all()).flatMap((row) => (row.state === 'running' && row.peer_url) || []);
    // Any of them may have died without anyone noticing yet, so the next try should ask another.
    const url = urls[Math.floor(Math.random() * urls.length)];
    if (!url) throw none;
    const offered = sha256(id);
    const { name, key } = selfInvitation(offered, joinSecret);
    const expires_at = new Date(now.getTime() + LIFETIME_MS).toISOString();
    const row = { secret_sha256: name, agent_id: `gateway/${id}`, tags_json: '[]', created_by: 'gateway_join_secret' };
    await db
      .insertInto('enrollments')
      .values({ ...row, expires_at, used_by_key: null })
      .onConflict((on) => on.column('secret_sha256').doUpdateSet({ expires_at }))
      .execute();
    return encodeGatewayToken({ url, gateway_id: id, name: offered, secret: key.toString('hex'), is_self: true });
  } finally {
    await db.destroy();
  }
}
