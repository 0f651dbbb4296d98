import { type Approval, type ApprovalState, GrantedCall, OPEN_CAMPAIGN_STATES, Shown } from '@myrmex/protocol';
import type { Updateable } from 'kysely';
import * as z from 'zod';
import { newId } from '../base/id.ts';
import { CALL_DAYS } from './calls.ts';
import { Store } from './database.ts';
import type { Schema } from './schema.ts';

export type GrantRow = Schema['grants'];

export const OPEN_STATES: readonly ApprovalState[] = ['pending', 'approved'];
const BATCH = 200;

export function callsOf({ calls_json }: GrantRow): GrantedCall[] {
  return z.array(GrantedCall).parse(JSON.parse(calls_json));
}

export function shownOf({ shown_json }: GrantRow): Shown {
  return Shown.parse(JSON.parse(shown_json ?? '{}'));
}

export function newGrant(
  columns: Pick<GrantRow, 'kind' | 'requester' | 'max_uses'> & Partial<GrantRow>,
  { calls, ...shown }: { calls: readonly GrantedCall[] } & Shown,
  now: Date,
  lifeMs: number,
): GrantRow {
  return {
    id: newId('apr'),
    state: 'pending',
    calls_json: JSON.stringify(calls),
    shown_json: JSON.stringify(shown),
    uses: 0,
    created_at: now.toISOString(),
    expires_at: new Date(now.getTime() + lifeMs).toISOString(),
    ...{ token_id: null, approver: null, approver_token_id: null, ended_by: null, reason: null },
    ...{ call_id: null, idempotency_key: null, request_sha256: null, refusal_json: null },
    ...columns,
  };
}

export function approvalOf(row: GrantRow): Approval {
  const { id, kind, state, requester, max_uses, uses, created_at, expires_at, approver, ended_by, reason, call_id } =
    row;
  const ending = { approver, ended_by, reason, call_id };
  const granted = { calls: callsOf(row), ...shownOf(row) };
  return { id, kind, state, requester, ...granted, max_uses, uses, created_at, expires_at, ...ending };
}

/** Each change of state is one conditional statement, so of two that race, one wins. */
export class GrantStore extends Store {
  async insert(row: GrantRow): Promise<void> {
    await this.db.insertInto('grants').values(row).execute();
  }

  find(column: 'id' | 'call_id', value: string): Promise<GrantRow | undefined> {
    return this.db.selectFrom('grants').selectAll().where(column, '=', value).executeTakeFirst();
  }

  findByKey(tokenId: string, key: string): Promise<GrantRow | undefined> {
    const query = this.db.selectFrom('grants').selectAll().where('token_id', '=', tokenId);
    return query.where('idempotency_key', '=', key).executeTakeFirst();
  }

  /** A request that ended unapproved was never sent, so it does not use its idempotency key up. */
  async freeKey(tokenId: string, key: string): Promise<void> {
    const update = this.db.updateTable('grants').set({ idempotency_key: null }).where('token_id', '=', tokenId);
    await update.where('idempotency_key', '=', key).where('state', 'in', ['rejected', 'revoked', 'expired']).execute();
  }

  async *newestFirst(states: readonly ApprovalState[]): AsyncGenerator<GrantRow> {
    const query = this.db.selectFrom('grants').selectAll().where('state', 'in', states);
    for (let last: GrantRow | undefined; ; ) {
      const before = last;
      const older = before
        ? query.where((eb) => eb(eb.refTuple('created_at', 'id'), '<', eb.tuple(before.created_at, before.id)))
        : query;
      const rows = await older.orderBy('created_at', 'desc').orderBy('id', 'desc').limit(BATCH).execute();
      yield* rows;
      if (rows.length < BATCH) return;
      last = rows.at(-1);
    }
  }

  /** Standing grants from before approvers were shown whole scenarios, which would otherwise still be in force. */
  retired(reason: string, now: Date): Promise<GrantRow[]> {
    const query = this.db.selectFrom('grants').selectAll().where('state', '=', 'revoked');
    const standing = query.where('kind', '=', 'standing').where('reason', '=', reason);
    return standing.where('expires_at', '>', now.toISOString()).execute();
  }

  async countPending(tokenId: string): Promise<number> {
    const query = this.db.selectFrom('grants').select((eb) => eb.fn.countAll().as('count'));
    const row = await query.where('state', '=', 'pending').where('token_id', '=', tokenId).executeTakeFirstOrThrow();
    return Number(row.count);
  }

  /** Gives the changed grant, or undefined if it was in none of these states or its time is up. */
  move(
    id: string,
    from: readonly ApprovalState[],
    now: Date,
    changes: Updateable<GrantRow>,
  ): Promise<GrantRow | undefined> {
    const update = this.db.updateTable('grants').set(changes).where('id', '=', id).where('state', 'in', from);
    return update.where('expires_at', '>', now.toISOString()).returningAll().executeTakeFirst();
  }

  /** Spends one use, and says whether there was one. A plan's grant stays approved while its last trial runs. */
  async spend(id: string, now: Date): Promise<boolean> {
    const update = this.db.updateTable('grants').set((eb) => ({
      uses: eb('uses', '+', 1),
      state: eb.case().when('kind', '=', 'call').then<ApprovalState>('used').else(eb.ref('state')).end(),
    }));
    const open = update
      .where('id', '=', id)
      .where('state', '=', 'approved')
      .where('expires_at', '>', now.toISOString());
    return (await open.whereRef('uses', '<', 'max_uses').executeTakeFirst()).numUpdatedRows === 1n;
  }

  /** A campaign's own grant ends with it, and a hunt's outlasts its runs. A standing one was asked for by no token. */
  async closeAfterRun(id: string): Promise<void> {
    const open = this.db.selectFrom('campaigns').select('id').where('state', 'in', OPEN_CAMPAIGN_STATES);
    if (await open.where('grant_id', '=', id).executeTakeFirst()) return;
    const update = this.db.updateTable('grants').where('id', '=', id).where('token_id', 'is not', null);
    await update.set({ state: 'used' }).where('state', '=', 'approved').execute();
    await update.set({ state: 'revoked', ended_by: 'the end of its run' }).where('state', '=', 'pending').execute();
  }

  expire(now: Date): Promise<GrantRow[]> {
    const update = this.db.updateTable('grants').set({ state: 'expired' }).where('state', 'in', OPEN_STATES);
    return update.where('expires_at', '<=', now.toISOString()).returningAll().execute();
  }

  async keepRefusal(id: string, refusalJson: string): Promise<void> {
    await this.db.updateTable('grants').set({ refusal_json: refusalJson }).where('id', '=', id).execute();
  }

  async keepSpan(id: string, span_json: string): Promise<void> {
    await this.db.updateTable('grants').set({ span_json }).where('id', '=', id).execute();
  }

  /** Single calls that were approved, and have neither been sent nor refused. */
  unsent(): Promise<GrantRow[]> {
    const query = this.db.selectFrom('grants').leftJoin('calls', 'calls.id', 'grants.call_id').selectAll('grants');
    const approved = query.where('state', 'in', ['approved', 'used']).where('call_id', 'is not', null);
    return approved
      .where('calls.id', 'is', null)
      .where('refusal_json', 'is', null)
      .orderBy('grants.created_at')
      .execute();
  }

  async forgetOld(now: Date): Promise<void> {
    const time = new Date(now.getTime() - CALL_DAYS * 86_400_000).toISOString();
    const ended = this.db.deleteFrom('grants').where('state', 'not in', OPEN_STATES);
    await ended.where('call_id', 'is not', null).where('created_at', '<', time).execute();
  }
}
