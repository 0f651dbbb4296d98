import type { CallResult } from '@myrmex/protocol';
import type { SelectQueryBuilder } from 'kysely';
import { type Database, Store } from './database.ts';
import { holdName, isPostgres } from './dialect.ts';
import { commitSoon, commitWithNext } from './group-commit.ts';
import { type Prepared, prepared } from './prepared.ts';
import type { Schema } from './schema.ts';

/** How long results and idempotency keys are kept. */
export const CALL_DAYS = 7;

export type CallRow = Schema['calls'];

const insertCall = prepared((db, row: CallRow) =>
  db
    .insertInto('calls')
    .values(row)
    .onConflict((conflict) => conflict.doNothing()),
);
const [keepResult, settleCall] = [finishing({}), finishing({ settled: 1 })];

function finishing(also: Partial<CallRow>): Prepared<Pick<CallRow, 'id' | 'result_json'>, unknown> {
  return prepared((db, { id, result_json }) => {
    const update = db
      .updateTable('calls')
      .set({ result_json, ...also })
      .where('id', '=', id);
    return update.where((eb) => eb('settled', '=', 0).or('result_json', 'is', null));
  });
}

function selectUnsettled(db: Database): SelectQueryBuilder<Schema, 'calls', CallRow> {
  // A literal, or SQLite would not use the partial index.
  return db
    .selectFrom('calls')
    .selectAll()
    .where((eb) => eb('settled', '=', eb.lit(0)));
}

const selectUnsettledOf = prepared((db, { id }: { id: string }) => selectUnsettled(db).where('agent_id', '=', id));

/** A row exists from just before a call is sent. Its id and its idempotency key can each be claimed once. */
export class CallStore extends Store {
  /** False if either is taken. */
  async claim(row: CallRow): Promise<boolean> {
    let isClaimed = false;
    await commitSoon(this.db, async (db) => {
      isClaimed = (await insertCall(db, row)).numAffectedRows === 1n;
    });
    if (!isClaimed || !(await this.#isKeyOfRequest(row))) return isClaimed;
    await this.unclaim(row.id);
    return false;
  }

  /** For a transaction that gives a key to a request for approval. Until it ends, no claim of that key is decided. */
  holdKey(tokenId: string, key: string): Promise<void> {
    return holdName(this.db, `key ${tokenId} ${key}`);
  }

  /** No index spans both tables, so a call and a request that come to two gateways each look for the other. */
  async #isKeyOfRequest({ token_id, idempotency_key: key }: CallRow): Promise<boolean> {
    if (key === null || !isPostgres(this.db)) return false;
    await this.holdKey(token_id, key);
    const query = this.db.selectFrom('grants').select('id').where('token_id', '=', token_id);
    return (await query.where('idempotency_key', '=', key).executeTakeFirst()) !== undefined;
  }

  /** Deletes a call's row. This is only for a call that was never sent. */
  async unclaim(id: string): Promise<void> {
    await this.db.deleteFrom('calls').where('id', '=', id).execute();
  }

  /** A result that is settled stays, since another gateway may have learned it from the host meanwhile. */
  finish(result: CallResult, settled: boolean, mayWait = false): Promise<void> {
    const ending = { id: result.call_id, result_json: JSON.stringify(result) };
    const commit = mayWait ? commitWithNext : commitSoon;
    return commit(this.db, (db) => (settled ? settleCall : keepResult)(db, ending));
  }

  find(id: string): Promise<CallRow | undefined> {
    return this.db.selectFrom('calls').selectAll().where('id', '=', id).executeTakeFirst();
  }

  findByKey(tokenId: string, key: string): Promise<CallRow | undefined> {
    const query = this.db.selectFrom('calls').selectAll().where('token_id', '=', tokenId);
    return query.where('idempotency_key', '=', key).executeTakeFirst();
  }

  async unsettled(agentId?: string): Promise<CallRow[]> {
    if (agentId === undefined) return selectUnsettled(this.db).execute();
    return (await selectUnsettledOf(this.db, { id: agentId })).rows;
  }

  /** Leaves the agent's unknown calls unknown for good, where its log can no longer tell what became of them. */
  async abandon(agentId: string): Promise<void> {
    const update = this.db.updateTable('calls').set({ settled: 1 });
    await update.where((eb) => eb('settled', '=', eb.lit(0)).and('agent_id', '=', agentId)).execute();
  }

  /** It takes its turn behind the results that still wait for a commit, whose rows it would otherwise leave. */
  forgetSettled(ids: readonly string[]): Promise<void> {
    return commitSoon(this.db, (db) =>
      db.deleteFrom('calls').where('id', 'in', ids).where('settled', '=', 1).execute(),
    );
  }

  async forgetOld(now: Date): Promise<void> {
    const time = new Date(now.getTime() - CALL_DAYS * 86_400_000);
    await this.db.deleteFrom('calls').where('created_at', '<', time.toISOString()).where('settled', '=', 1).execute();
  }
}
