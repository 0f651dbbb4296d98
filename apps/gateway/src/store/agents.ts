import { coversFleet, type HostInfo, Policy } from '@myrmex/protocol';
import { type Expression, expressionBuilder, type SelectQueryBuilder, type SqlBool, sql } from 'kysely';
import * as z from 'zod';
import type { GatewayPolicy } from '../base/settings.ts';
import type { Database } from './database.ts';
import { commitSoon } from './group-commit.ts';
import { prepared } from './prepared.ts';
import type { Schema } from './schema.ts';

const Keys = z.array(z.string());

export interface AgentRecord extends Omit<Schema['agents'], 'keys_json'> {
  /** Oldest first. Only the last opens a tunnel; the others may have signed earlier receipts. */
  keys: string[];
  key: string;
  /** The host's tags, from its enrolment and from the config's `agent_tags`. */
  tags: string[];
}

export interface HostScope {
  agents: readonly string[];
  tags: readonly string[];
}

export interface AgentFilter {
  /** A host must be in each. */
  scopes: readonly HostScope[];
  /** Looked for in the id, the host name and the tags. */
  text?: string | undefined;
  isRevoked?: boolean | undefined;
}

/** A host has one such row for each of its tags, or one with none. */
type TaggedRow = Schema['agents'] & { tag: string | null };

function withTags(db: Database): SelectQueryBuilder<Schema, 'agents', TaggedRow> {
  return db.selectFrom('agents').leftJoin('agent_tags', 'agent_id', 'id').selectAll('agents').select('tag');
}

const selectAgent = prepared((db, { id }: { id: string }) => withTags(db).where('id', '=', id));
const updateSeen = prepared((db, { first_key, last_seen }: { first_key: string; last_seen: string }) =>
  db.updateTable('agents').set({ last_seen }).where('first_key', '=', first_key),
);

export class AgentStore {
  readonly #db: Database;
  readonly #policy: () => GatewayPolicy;

  constructor(db: Database, policy: () => GatewayPolicy) {
    this.#db = db;
    this.#policy = policy;
  }

  async find(id: string): Promise<AgentRecord | undefined> {
    return this.#recordsOf((await selectAgent(this.#db, { id })).rows)[0];
  }

  /** Only the ids, in order, for a caller that narrows them further by what the store does not know. */
  async ids({ scopes, text, isRevoked }: AgentFilter, after: string, limit: number): Promise<string[]> {
    let query = this.#db.selectFrom('agents').select('id').where('id', '>', after).orderBy('id').limit(limit);
    for (const scope of scopes) query = query.where(this.inScope('id', scope));
    if (isRevoked !== undefined) query = query.where('revoked_at', isRevoked ? 'is not' : 'is', null);
    if (text) query = query.where(this.#mentions(text));
    return (await query.execute()).map(({ id }) => id);
  }

  async findAll(ids: readonly string[]): Promise<AgentRecord[]> {
    if (ids.length === 0) return [];
    return this.#recordsOf(await withTags(this.#db).where('id', 'in', ids).orderBy('id').execute());
  }

  async activeIds(scope: HostScope): Promise<string[]> {
    const query = this.#db.selectFrom('agents').select('id').where('revoked_at', 'is', null);
    return (await query.where(this.inScope('id', scope)).orderBy('id').execute()).map(({ id }) => id);
  }

  /** All less the revoked, since SQLite counts a whole table without reading its rows. */
  async activeCount(): Promise<number> {
    const all = this.#db.selectFrom('agents').select((eb) => eb.fn.countAll().as('count'));
    const active = sql<number>`${all} - ${all.where('revoked_at', 'is not', null)}`;
    return (await this.#db.selectNoFrom(active.as('count')).executeTakeFirstOrThrow()).count;
  }

  /** The SQL twin of `coversHost`, for a column of agent ids. */
  inScope(column: string, { agents, tags }: HostScope): Expression<SqlBool> {
    const eb = expressionBuilder<Schema>();
    if (coversFleet({ agents, tags })) return eb.and([]);
    const taggedInConfig = [...this.#policy().agentTags].filter(([, own]) => own.some((tag) => tags.includes(tag)));
    const named = [...agents, ...taggedInConfig.map(([id]) => id)];
    const tagged = eb.selectFrom('agent_tags').select('agent_id').where('tag', 'in', tags);
    return eb.or([
      ...(named.length > 0 ? [eb(sql.ref<string>(column), 'in', named)] : []),
      ...(tags.length > 0 ? [eb(sql.ref<string>(column), 'in', tagged)] : []),
    ]);
  }

  async setKeys(agent: AgentRecord, keys: readonly string[]): Promise<void> {
    const update = this.#db.updateTable('agents').set({ keys_json: JSON.stringify(keys) });
    await update.where('first_key', '=', agent.first_key).execute();
  }

  async recordHello(
    agent: AgentRecord,
    host: HostInfo,
    policy: { hash: string; json: string },
    now: Date,
  ): Promise<void> {
    await commitSoon(this.#db, async (trx) => {
      const insert = trx.insertInto('policies').values({ hash: policy.hash, policy_json: policy.json });
      await insert.onConflict((conflict) => conflict.doNothing()).execute();
      const update = trx.updateTable('agents').set({ ...host, policy_hash: policy.hash, last_seen: now.toISOString() });
      await update.where('first_key', '=', agent.first_key).execute();
    });
  }

  recordSeen({ first_key }: AgentRecord, now: Date): Promise<void> {
    return commitSoon(this.#db, (db) => updateSeen(db, { first_key, last_seen: now.toISOString() }));
  }

  async policy(hash: string): Promise<Policy | undefined> {
    const row = await this.#db.selectFrom('policies').select('policy_json').where('hash', '=', hash).executeTakeFirst();
    return row && Policy.parse(JSON.parse(row.policy_json));
  }

  async forgetUnusedPolicies(): Promise<void> {
    const used = this.#db.selectFrom('agents').select('policy_hash').where('policy_hash', 'is not', null);
    await this.#db.deleteFrom('policies').where('hash', 'not in', used).execute();
  }

  #mentions(text: string): Expression<SqlBool> {
    const eb = expressionBuilder<Schema, 'agents'>();
    // Both stores lower only the ASCII letters of a column.
    const pattern = `%${text.replace(/[!%_]/g, '!$&').replace(/[A-Z]/g, (letter) => letter.toLowerCase())}%`;
    const holds = (column: string): Expression<SqlBool> => sql`lower(${sql.ref(column)}) like ${pattern} escape '!'`;
    const taggedInConfig = [...this.#policy().agentTags]
      .filter(([, tags]) => tags.some((tag) => tag.toLowerCase().includes(text.toLowerCase())))
      .map(([id]) => id);
    return eb.or([
      holds('id'),
      holds('hostname'),
      eb('id', 'in', eb.selectFrom('agent_tags').select('agent_id').where(holds('tag'))),
      ...(taggedInConfig.length > 0 ? [eb('id', 'in', taggedInConfig)] : []),
    ]);
  }

  #recordsOf(rows: readonly TaggedRow[]): AgentRecord[] {
    const records = new Map<string, AgentRecord>();
    for (const row of rows) {
      const record = records.get(row.id) ?? recordOf(row, this.#policy().agentTags.get(row.id));
      records.set(row.id, record);
      if (row.tag !== null && !record.tags.includes(row.tag)) record.tags = record.tags.concat(row.tag);
    }
    for (const { tags } of records.values()) tags.sort();
    return [...records.values()];
  }
}

/** Each connected host keeps one. With its members named, it is half the size of a copy of the row. */
function recordOf(row: Schema['agents'], tags: readonly string[] = []): AgentRecord {
  const { id, first_key, enrolled_at, revoked_at, last_seen, hostname, os, version, policy_hash } = row;
  const keys = Keys.parse(JSON.parse(row.keys_json));
  return {
    id,
    first_key,
    enrolled_at,
    revoked_at,
    last_seen,
    hostname,
    os,
    version,
    policy_hash,
    keys,
    key: keys.at(-1) ?? first_key,
    tags: [...new Set(tags)],
  };
}
