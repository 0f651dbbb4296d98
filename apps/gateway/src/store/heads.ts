import { type HeadPage, LIMITS } from '@myrmex/protocol';
import { sql } from 'kysely';
import type { AgentRecord } from './agents.ts';
import { Store } from './database.ts';
import { commitWithNext } from './group-commit.ts';
import { prepared } from './prepared.ts';
import type { Schema } from './schema.ts';

const insertHead = prepared((db, row: Schema['heads']) =>
  db
    .insertInto('heads')
    .values(row)
    .onConflict((conflict) => conflict.doNothing()),
);

// The limit is a literal, or SQLite would plan the query again each time.
const selectHighest = prepared((db, { first_key }: { first_key: string }) =>
  db.selectFrom('heads').select('line').where('first_key', '=', first_key).orderBy('seq', 'desc').limit(sql.lit(1)),
);

/** Every head that the gateway witnessed of an agent's log. A log that was cut and grew again fails an early one. */
export class HeadStore extends Store {
  keep({ first_key }: AgentRecord, seq: number, line: string): Promise<void> {
    return commitWithNext(this.db, (db) => insertHead(db, { first_key, seq, line }));
  }

  async highest({ first_key }: AgentRecord): Promise<string | undefined> {
    return (await selectHighest(this.db, { first_key })).rows[0]?.line;
  }

  async page({ first_key }: AgentRecord, afterSeq: number): Promise<HeadPage> {
    const query = this.db.selectFrom('heads').select(['seq', 'line']).where('first_key', '=', first_key);
    const rows = await query.where('seq', '>', afterSeq).orderBy('seq').limit(LIMITS.page_lines).execute();
    const next = String(rows.at(-1)?.seq ?? afterSeq);
    return { heads: rows.map(({ line }) => line), next, end: rows.length < LIMITS.page_lines };
  }
}
