import { randomBytes } from 'node:crypto';
import { sha256 } from '@myrmex/audit/node';
import * as z from 'zod';
import { GatewayError } from '../base/errors.ts';
import type { GatewayPolicy } from '../base/settings.ts';
import { CallStore } from '../store/calls.ts';
import type { Changes } from '../store/changes.ts';
import type { Database } from '../store/database.ts';
import { holdName } from '../store/dialect.ts';
import type { Journal } from '../store/journal.ts';
import { keepKeyLine } from '../store/key-lines.ts';
import { requireUsable, useUp } from './join-tokens.ts';

interface Parts {
  db: Database;
  changes: Changes;
  journal: Journal;
  policy: () => GatewayPolicy & { upstreams: { has(name: string): boolean } };
  now: () => Date;
}

const ASK_AGAIN = 'ask for a new one with "myrmex agent enroll"';

/** How a host gets into the fleet, and out of it. */
export class Enrollments {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async invite(agentId: string, tags: readonly string[], by: string): Promise<{ secret: string; expires_at: string }> {
    const { db, journal, policy, now } = this.#parts;
    await requireVacant(db, agentId, policy);
    const secret = randomBytes(32).toString('hex');
    const expires_at = new Date(now().getTime() + policy().enrollmentTtlMs).toISOString();
    await journal.before('enrollment.created', { caller: by, agent_id: agentId, tags, expires_at });
    const row = { agent_id: agentId, tags_json: JSON.stringify([...new Set(tags)]), created_by: by, expires_at };
    await db
      .insertInto('enrollments')
      .values({ ...row, secret_sha256: sha256(secret), used_by_key: null })
      .execute();
    return { secret, expires_at };
  }

  /** The caller has checked that the host holds `key`. The same host may repeat this, in case the answer was lost. */
  async redeem(agentId: string, secret: string, key: string): Promise<void> {
    const { db, journal, now } = this.#parts;
    const digest = sha256(secret);
    await db.transaction().execute(async (trx) => {
      await holdName(trx, `agent ${agentId}`);
      const invitation = await trx
        .selectFrom('enrollments')
        .selectAll()
        .where('secret_sha256', '=', digest)
        .executeTakeFirst();
      if (invitation?.agent_id !== agentId) throw new GatewayError('TOKEN_INVALID', `unknown join token; ${ASK_AGAIN}`);
      if (invitation.used_by_key === key) return;
      const time = now().toISOString();
      requireUsable(invitation, time, ASK_AGAIN);
      await requireVacant(trx, agentId, this.#parts.policy);
      await useUp(trx, digest, key);

      const tags = z.array(z.string()).parse(JSON.parse(invitation.tags_json));
      // The new host knows nothing of the old one's calls, and would say that they never ran.
      await new CallStore(trx).abandon(agentId);
      await trx.deleteFrom('agents').where('id', '=', agentId).execute();
      await trx.deleteFrom('agent_tags').where('agent_id', '=', agentId).execute();
      const agent = { id: agentId, first_key: key, keys_json: JSON.stringify([key]), enrolled_at: time };
      await trx.insertInto('agents').values(agent).execute();
      for (const tag of tags) await trx.insertInto('agent_tags').values({ agent_id: agentId, tag }).execute();
      const line = await journal.before('agent.enrolled', {
        agent_id: agentId,
        public_key: key,
        tags,
        caller: invitation.created_by,
      });
      await keepKeyLine(trx, line);
    });
  }

  /** Also voids the id's unused join tokens. Says whether there was anything of that id. */
  async revoke(agentId: string, by: string): Promise<boolean> {
    const { db, changes, journal, now } = this.#parts;
    const found = await db.transaction().execute(async (trx) => {
      await holdName(trx, `agent ${agentId}`);
      await changes.announce(trx, 'agents');
      const unused = trx.deleteFrom('enrollments').where('agent_id', '=', agentId).where('used_by_key', 'is', null);
      const agent = trx.updateTable('agents').set({ revoked_at: now().toISOString() }).where('id', '=', agentId);
      return (await unused.executeTakeFirst()).numDeletedRows + (await agent.executeTakeFirst()).numUpdatedRows > 0n;
    });
    if (found) await journal.after('agent.revoked', { caller: by, agent_id: agentId });
    return found;
  }
}

async function requireVacant(db: Database, agentId: string, policy: Parts['policy']): Promise<void> {
  if (policy().upstreams.has(agentId))
    throw new GatewayError('CONFLICT', `an upstream server is named "${agentId}"; give the host another id`);
  const query = db.selectFrom('agents').select('id').where('id', '=', agentId).where('revoked_at', 'is', null);
  if (!(await query.executeTakeFirst())) return;
  const advice = `to replace that host, first run "myrmex agent revoke ${agentId}"`;
  throw new GatewayError('CONFLICT', `an agent "${agentId}" is already enrolled; ${advice}`);
}
