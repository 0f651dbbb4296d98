import type { Link } from '@myrmex/audit';
import { LIMITS } from '@myrmex/protocol';
import { sql } from 'kysely';
import { Store } from './database.ts';
import type { Schema } from './schema.ts';

export type ChainEnd = Schema['log_ends'];
export type CopiedLine = Omit<Schema['log_lines'], 'gateway_id'>;

/** The copies of the gateways' logs, in PostgreSQL. Nothing here is verified, and no line is ever changed. */
export class ChainStore extends Store {
  /** A page takes no further line once it is this long. */
  readonly pageBytes = 256 * 1024;

  /** The lines that tie the gateways' keys together, oldest first. */
  async keyLines(): Promise<string[]> {
    const query = this.db.selectFrom('key_lines').select('line').where('agent_id', 'is', null);
    return (await query.orderBy('time').orderBy('sha256').execute()).map(({ line }) => line);
  }

  ends(): Promise<ChainEnd[]> {
    return this.db.selectFrom('log_ends').selectAll().orderBy('gateway_id').execute();
  }

  endOf(gatewayId: string): Promise<ChainEnd | undefined> {
    return this.db.selectFrom('log_ends').selectAll().where('gateway_id', '=', gatewayId).executeTakeFirst();
  }

  /** Adds all of the lines if the copy ends at `after`, and otherwise none. Without a new head, the last one stays. */
  async extend(
    gatewayId: string,
    after: Link | undefined,
    lines: readonly CopiedLine[],
    { seq, hash, head }: Link & { head: string | undefined },
  ): Promise<boolean> {
    const move = after
      ? sql`update log_ends set seq = ${seq}, hash = ${hash}, head = coalesce(${head ?? null}, head)
          where gateway_id = ${gatewayId} and seq = ${after.seq} and hash = ${after.hash}`
      : sql`insert into log_ends (gateway_id, seq, hash, head) values (${gatewayId}, ${seq}, ${hash}, ${head ?? null})
          on conflict do nothing`;
    const { rows } = await sql`
      with moved as (${move} returning gateway_id), added as (
        insert into log_lines (gateway_id, seq, line) select gateway_id, seq, line
        from moved, unnest(${lines.map((each) => each.seq)}::bigint[], ${lines.map((each) => each.line)}::text[]) as given (seq, line)
        on conflict do nothing)
      select gateway_id from moved`.execute(this.db);
    return rows.length === 1;
  }

  async lineAt(gatewayId: string, seq: number): Promise<string | undefined> {
    const query = this.db.selectFrom('log_lines').select('line').where('gateway_id', '=', gatewayId);
    return (await query.where('seq', '=', seq).executeTakeFirst())?.line;
  }

  /** One page of the lines after `seq`, oldest first. */
  linesAfter(gatewayId: string, seq: number): Promise<CopiedLine[]> {
    return this.#page(gatewayId, seq, '>');
  }

  /** One page of the lines before `seq`, newest first. */
  linesBefore(gatewayId: string, seq: number): Promise<CopiedLine[]> {
    return this.#page(gatewayId, seq, '<');
  }

  /** The lowest and the highest seq that have a row. */
  async extentOf(gatewayId: string): Promise<{ first: number; last: number } | undefined> {
    const { first, last } = await this.db
      .selectFrom('log_lines')
      .select(({ fn }) => [fn.min('seq').as('first'), fn.max('seq').as('last')])
      .where('gateway_id', '=', gatewayId)
      .executeTakeFirstOrThrow();
    return first ? { first, last } : undefined;
  }

  /** In one statement, since a pruning accounts only for exactly what is missing. `by` is another gateway's line about it. */
  async prune(gatewayId: string, throughSeq: number, by: string | null): Promise<void> {
    await sql`
      with gone as (delete from log_lines where gateway_id = ${gatewayId} and seq <= ${throughSeq} returning seq)
      update log_ends set pruned_by = ${by} where gateway_id = ${gatewayId} and exists (select from gone)
    `.execute(this.db);
  }

  async #page(gatewayId: string, seq: number, side: '<' | '>'): Promise<CopiedLine[]> {
    const order = sql.raw(side === '>' ? 'order by seq' : 'order by seq desc');
    const { rows } = await sql<CopiedLine>`select seq, line from (
        select seq, line, sum(octet_length(line)) over (${order}) - octet_length(line) as bytes_before from log_lines
        where gateway_id = ${gatewayId} and seq ${sql.raw(side)} ${seq} ${order} limit ${LIMITS.page_lines}
      ) as page where bytes_before < ${this.pageBytes} ${order}`.execute(this.db);
    return rows;
  }
}
