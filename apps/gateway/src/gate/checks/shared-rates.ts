import { sql } from 'kysely';
import { Store } from '../../store/database.ts';
import { type Rates, rateLimited, WINDOW_MS } from './rate-limiter.ts';

const NOW_MS = sql<number>`(extract(epoch from statement_timestamp()) * 1000)::bigint`;

/**
 * One count for all the gateways on a PostgreSQL database, by that server's clock. A key has as many slots as its limit,
 * and a call holds one for a minute. The primary key gives a slot to one call, so no lock is ever held between statements.
 */
export class SharedRates extends Store implements Rates {
  take(caller: { token_id: string }, agentId: string, tool: string, perMinute: number): Promise<void> {
    return this.#admit(`${caller.token_id} ${agentId} ${tool}`, perMinute, true);
  }

  check(caller: { token_id: string }, agentId: string, tool: string, perMinute: number): Promise<void> {
    return this.#admit(`${caller.token_id} ${agentId} ${tool}`, perMinute, false);
  }

  async forgetOld(): Promise<void> {
    await sql`delete from rate_slots where taken_ms <= ${NOW_MS} - ${WINDOW_MS}`.execute(this.db);
  }

  async #admit(key: string, perMinute: number, counts: boolean): Promise<void> {
    if (perMinute === 0) return;
    // Another round is needed only where another gateway has just taken the same slot, so the limit bounds them.
    for (;;) {
      const { rows } = await sql<{ is_taken: boolean; wait_ms: number | null }>`
        with held as (
          select slot, taken_ms from rate_slots where key = ${key} and taken_ms > ${NOW_MS} - ${WINDOW_MS}
        ), blocking as (
          select taken_ms from held order by taken_ms desc offset ${perMinute - 1} limit 1
        ), taken as (
          insert into rate_slots (key, slot, taken_ms)
          select ${key}, free, ${NOW_MS} from generate_series(0, (select count(*) from held)) as free
          where ${counts} and not exists (select from blocking) and free not in (select slot from held) limit 1
          on conflict (key, slot) do update set taken_ms = excluded.taken_ms
          where rate_slots.taken_ms <= excluded.taken_ms - ${WINDOW_MS} returning slot
        )
        select exists (select from taken) as is_taken,
          (select taken_ms + ${WINDOW_MS} - ${NOW_MS} from blocking) as wait_ms`.execute(this.db);
      const { is_taken, wait_ms = null } = rows[0] ?? {};
      if (wait_ms !== null) throw rateLimited(perMinute, Math.min(wait_ms, WINDOW_MS));
      if (is_taken || !counts) return;
    }
  }
}
