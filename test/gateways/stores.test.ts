import { sql } from 'kysely';
import { beforeAll, describe, expect, it } from 'vitest';
import { listAlerts } from '../../apps/gateway/src/features/alerts/alert-list.ts';
import { Alerts } from '../../apps/gateway/src/features/alerts/alerts.ts';
import { Outbox } from '../../apps/gateway/src/features/alerts/outbox.ts';
import { tidyAlerts } from '../../apps/gateway/src/features/alerts/retention.ts';
import { AskStore } from '../../apps/gateway/src/features/asks/store.ts';
import { BaselineStore } from '../../apps/gateway/src/features/benchmarks/store.ts';
import { ExplorationStore } from '../../apps/gateway/src/features/explore/store.ts';
import { HuntStore } from '../../apps/gateway/src/features/hunts/store.ts';
import { newTaskRow, ScheduleStore } from '../../apps/gateway/src/features/schedules/store.ts';
import { Alarms } from '../../apps/gateway/src/hosts/alarms.ts';
import { AgentStore } from '../../apps/gateway/src/store/agents.ts';
import { BlobStore } from '../../apps/gateway/src/store/blobs.ts';
import { CallStore } from '../../apps/gateway/src/store/calls.ts';
import { IN_MEMORY, openStore } from '../../apps/gateway/src/store/database.ts';
import { GrantStore, newGrant } from '../../apps/gateway/src/store/grants.ts';
import { HeadStore } from '../../apps/gateway/src/store/heads.ts';
import { RunStore } from '../../apps/gateway/src/store/runs.ts';
import { needsPostgres, POSTGRES_BIN, startPostgres } from '../support/postgres.ts';

const NOW = new Date('2026-01-01T00:00:00Z');
const [TIME, LATER] = [NOW.toISOString(), new Date('2027-01-01T00:00:00Z')];
const EVERYONE = { agents: [], tags: [] };
/** In the order of their bytes. An English server sorts them otherwise. */
const AWKWARD = ['\0', '\0\x01', '\x01', '\x01\x01', '\x01\x02', 'B', '_', 'a\0b', 'a\'\\"{,}', 'a-c', 'ab', 'é', '😀'];

const stores = {};

beforeAll(async () => {
  if (!POSTGRES_BIN) return undefined;
  const cleanUps = [];
  const { url } = await (await startPostgres((cleanUp) => cleanUps.unshift(cleanUp))).createDatabase();
  stores.SQLite = (await openStore({ databasePath: IN_MEMORY })).db;
  stores.PostgreSQL = (await openStore({ databaseUrl: url, gatewayTimeoutMs: 30_000 })).db;
  return async () => {
    for (const db of Object.values(stores)) await db.destroy();
    for (const cleanUp of cleanUps) await cleanUp();
  };
});

async function tablesOf(db) {
  const KINDS = { integer: 'whole', bigint: 'whole', int8: 'whole', 'double precision': 'real', float8: 'real' };
  const column = ({ name, dataType, hasDefaultValue }) => [
    name,
    KINDS[dataType.toLowerCase()] ?? dataType.toLowerCase(),
    hasDefaultValue,
  ];
  return Object.fromEntries(
    (await db.introspection.getTables()).map(({ name, columns }) => [name, columns.map(column)]),
  );
}

it('gives both stores the same tables, columns and indexes', async (context) => {
  needsPostgres(context);
  const ofSqlite = sql`select tbl_name as "table", list."unique" = 1 as "unique", list.partial as "partial",
      (select group_concat(name) from (select name from pragma_index_info(list.name) order by seqno)) as columns
    from sqlite_master own, pragma_index_list(own.name) list where own.type = 'table'`;
  const ofPostgres = sql`select relname as "table", indisunique::int as "unique", (indpred is not null)::int as "partial",
      (select string_agg(pg_get_indexdef(indexrelid, n, true), ',' order by n) from generate_series(1, indnatts) n) as columns
    from pg_index join pg_class on pg_class.oid = indrelid where relnamespace = 'public'::regnamespace`;
  const indexes = async (query, db) =>
    (await query.execute(db)).rows.map((row) => Object.values(row).join(' ').replaceAll('"', '')).sort();

  const tables = await tablesOf(stores.SQLite);
  expect(Object.keys(tables)).toContain('hunt_attempts');
  expect(await tablesOf(stores.PostgreSQL)).toEqual(tables);
  expect(await indexes(ofPostgres, stores.PostgreSQL)).toEqual(await indexes(ofSqlite, stores.SQLite));
});

describe.for(['SQLite', 'PostgreSQL'])('on %s', (name) => {
  /** Gives the store with no rows. */
  async function emptied(context) {
    needsPostgres(context);
    const db = stores[name];
    for (const table of Object.keys(await tablesOf(db))) await db.deleteFrom(table).execute();
    return db;
  }
  const insert = (db, table, rows) => db.insertInto(table).values(rows).execute();

  it('keeps any text and any safe integer in every column, and sorts text by its bytes', async (context) => {
    const db = await emptied(context);
    for (const [table, columns] of Object.entries(await tablesOf(db))) {
      const cell = (kind, n) => ({ text: AWKWARD[n], whole: Number.MAX_SAFE_INTEGER - n, real: 0.1 + n / 3 })[kind];
      const rows = AWKWARD.map((_, n) => Object.fromEntries(columns.map(([column, kind]) => [column, cell(kind, n)])));
      await insert(db, table, rows.toReversed());
      for (const [column] of columns.filter(([, kind]) => kind === 'text')) {
        const query = db.selectFrom(table).selectAll().where(column, 'in', AWKWARD).orderBy(column);
        expect(await query.execute(), `${table}.${column}`).toEqual(rows);
      }
    }
  });

  it('takes empty lists, long ones, and half a character', async (context) => {
    const db = await emptied(context);
    await insert(db, 'locks', { name: 'a', campaign_id: 'half \ud83d' });
    const count = async (operator, list) =>
      (await db.selectFrom('locks').selectAll().where('name', operator, list).execute()).length;
    const long = ['a', ...Array.from({ length: name === 'SQLite' ? 30_000 : 70_000 }, (_, n) => String(n))];

    expect([await count('in', []), await count('not in', [])]).toEqual([0, 1]);
    expect([await count('in', long), await count('not in', long)]).toEqual([1, 0]);
    expect((await db.selectFrom('locks').selectAll().executeTakeFirst()).campaign_id).toMatch(/^half \ufffd+$/);
  });

  it('finds hosts, their heads and their alarms', async (context) => {
    const db = await emptied(context);
    const agents = new AgentStore(db, () => ({ agentTags: new Map([['Web-2', ['edge']]]) }));
    const hosts = { web_1: 'ÜBER\0', 'Web-2': '100%', 'db-1': 'über' };
    for (const [id, hostname] of Object.entries(hosts)) {
      await insert(db, 'agents', { id, first_key: id, keys_json: '[]', enrolled_at: TIME });
      await agents.recordHello({ first_key: id }, { hostname }, { hash: 'used', json: '{}' }, NOW);
    }
    await insert(db, 'agent_tags', { agent_id: 'web_1', tag: 'edge' });
    await db.updateTable('agents').set({ revoked_at: TIME }).where('id', '=', 'db-1').execute();
    const search = (text) => agents.ids({ scopes: [], text }, '', 10);

    expect(await Promise.all(['WEB', 'Über', 'über', '%', 'b_', 'EDG'].map(search))).toEqual([
      ['Web-2', 'web_1'],
      ['web_1'],
      ['db-1'],
      ['Web-2'],
      ['web_1'],
      ['Web-2', 'web_1'],
    ]);
    expect(await search('R\0')).toContain('web_1');
    expect(await agents.activeIds({ agents: [], tags: ['edge'] })).toEqual(['Web-2', 'web_1']);
    expect(await agents.activeCount()).toBe(2);

    await insert(db, 'policies', { hash: 'unused', policy_json: '{}' });
    await agents.forgetUnusedPolicies();
    expect(await db.selectFrom('policies').select('hash').execute()).toEqual([{ hash: 'used' }]);

    const [heads, host] = [new HeadStore(db), { first_key: 'web_1' }];
    await Promise.all([10, 9, 10].map((seq) => heads.keep(host, seq, `head ${seq}`)));
    expect(await heads.page(host, 0)).toEqual({ heads: ['head 9', 'head 10'], next: '10', end: true });

    const alarms = new Alarms({ db, agents, journal: { after() {} }, logger: { error() {} }, now: () => NOW });
    const raise = () => alarms.raise('web_1', 'agent_file_tampered', 'a\0', 'it says \0');
    expect([await raise(), await raise()]).toEqual([true, false]);
    expect(await alarms.newest(EVERYONE, [])).toMatchObject([{ message: 'it says \0' }]);
  });

  it('claims a key once, and spends a grant once', async (context) => {
    const db = await emptied(context);
    const [calls, grants] = [new CallStore(db), new GrantStore(db)];
    const call = { token_id: 't', request_sha256: '', agent_id: 'a', tool: '', expected_json: '', from_seq: 1 };
    const claim = (id, idempotency_key) => calls.claim({ ...call, id, idempotency_key, created_at: TIME, settled: 0 });

    expect(await Promise.all([claim('1', 'k\0a'), claim('2', 'k\0b'), claim('3', 'k\0a')])).toEqual([
      true,
      true,
      false,
    ]);
    await calls.finish({ call_id: '1' }, true);
    await calls.forgetOld(LATER);
    expect(await calls.unsettled('a')).toMatchObject([{ id: '2', idempotency_key: 'k\0b' }]);

    const grant = newGrant({ kind: 'call', requester: 'ada', max_uses: 1, call_id: '4' }, { calls: [] }, NOW, 1000);
    await grants.insert(grant);
    await grants.move(grant.id, ['pending'], NOW, { state: 'approved' });
    expect([await grants.spend(grant.id, NOW), await grants.spend(grant.id, NOW)]).toEqual([true, false]);
    expect(await grants.unsent()).toMatchObject([{ state: 'used', uses: 1 }]);
    await grants.forgetOld(LATER);
    expect(await grants.unsent()).toEqual([]);
  });

  it('lists campaigns and counts their trials', async (context) => {
    const db = await emptied(context);
    const [runs, explorations, hunts] = [new RunStore(db), new ExplorationStore(db), new HuntStore(db)];
    const common = { state: 'queued', requester: '', token_id: '', agents_json: '[]', planned_trials: 1, attempt: 0 };
    const modes = { d: 'hunt_run', b: 'written', a: 'written', c: 'written', h: 'hunt', x: 'explore' };
    for (const [id, mode] of Object.entries(modes))
      await insert(db, 'campaigns', { ...common, id, run_id: id, mode, created_at: TIME });
    await explorations.addChild('x', { id: 'c', round: 1, lane: 'try', resumes: 0 });
    await insert(db, 'hunts', {
      campaign_id: 'h',
      version: 1,
      product_version: '',
      terms_json: '',
      spent_ms: 0,
      resumes: 0,
    });
    await hunts.addBatch('h', { id: 'd', first: 1, tries: [], resumes: 0 });
    const ids = async (rows) => (await rows).map(({ id }) => id).join('');

    expect(await ids(runs.oldestFirst(['queued']))).toBe('abcd');
    expect(await ids(runs.olderThan(undefined, false))).toBe('ba');
    expect(await ids(runs.olderThan({ id: 'b', created_at: TIME }, true))).toBe('a');
    expect([await ids(runs.within('h')), await ids(explorations.children('x'))]).toEqual(['d', 'c']);
    expect(await hunts.lastBatch('h')).toMatchObject({ id: 'd', first: 1, isSinceResume: true });

    await runs.keepResult('a', { trial_id: 't2', verdict: 'invalid', started_at: null, reasons: ['\0\ud83d'] });
    await runs.keepResult('a', { trial_id: 't10', verdict: 'invalid', started_at: TIME });
    await runs.keepResult('a', { trial_id: 'T3', verdict: 'passed', started_at: TIME });
    expect(await runs.verdicts('a')).toEqual([
      { trial_id: 'T3', verdict: 'passed' },
      { trial_id: 't10', verdict: 'invalid' },
      { trial_id: 't2', verdict: 'invalid', started_at: null },
    ]);
    await Promise.all(['1', '2', '3'].map((line) => runs.append('a', { type: 'run_sealed', line })));
    expect((await runs.page('a', 1)).records.map(({ line }) => line)).toEqual(['2', '3']);
    expect([await runs.lock('a', ['n', 'm']), await runs.lock('b', ['o', 'n', 'm'])]).toEqual([undefined, 'm']);

    const records = ['k', 'l', 'k'].map((key) => ({ key, record: { type: 'log' } }));
    await explorations.together((store) => store.append('x', records, NOW));
    expect(await explorations.size('x')).toEqual({ count: 2, bytes: 28 });

    const blobs = new BlobStore(db);
    const digests = [await blobs.put(Buffer.from('kept'), NOW), await blobs.put(Buffer.from('not'), NOW)];
    await blobs.keepFor('a', { pages: [digests[0]] });
    await blobs.requireRoom();
    await blobs.forgetUnclaimed(LATER);
    expect(await blobs.missing(digests)).toEqual([digests[1]]);

    await runs.forget(['a', 'c', 'd']);
    expect([await ids(runs.oldestFirst(['queued'])), await runs.verdicts('a')]).toEqual(['b', []]);
    expect(await new BaselineStore(db).newestFirst('ab')).toEqual([]);
    await new AskStore(db).forgetOld(LATER);
  });

  it('keeps the history of schedules, and the pages of alerts', async (context) => {
    const db = await emptied(context);
    const schedules = new ScheduleStore(db);
    const task = newTaskRow({ id: 's', name: 'up', timing_json: '', next_at: TIME, since: TIME });
    await schedules.insert(task);
    const claim = () => schedules.claim(task, { next_at: TIME, last_n: 3, running_n: 3 });
    expect([await schedules.due(NOW), await claim(), await claim()]).toEqual([[task], true, false]);
    const endings = [
      { outcome: 'good', latency_ms: 0.1 },
      { outcome: 'missed', missed: 2 ** 40 },
      { outcome: 'good', latency_ms: 7 },
    ];
    for (const [index, ending] of endings.entries())
      await schedules.addRun({ schedule_id: 's', n: index + 1, started_at: TIME, ended_at: TIME, ...ending });
    expect(await schedules.counts('s')).toEqual({ good: 2, missed: 2 ** 40 });
    expect(await schedules.latency('s')).toEqual({ p50_ms: 0.1, p95_ms: 7, max_ms: 7 });
    await schedules.forgetRuns('s', await schedules.outdated({ id: 's', last_n: 3 }, 1, NOW, 10));
    expect(await schedules.history('s', 10)).toMatchObject([{ n: 3 }]);

    const policy = () => ({ alerts: { receivers: { webhook: {} }, retentionMs: 1000 } });
    const [alerts, outbox] = [new Alerts({ db, setup: { id: 'gw' }, policy, now: () => NOW }), new Outbox(db)];
    const spec = (key) => ({ key, kind: 'soak', agent_ids: ['a'], dimension: '', summary: '\0' });
    for (const [key, isFiring] of [
      ['one', true],
      ['two', true],
      ['one', false],
    ])
      await alerts.set(spec(key), isFiring);
    expect(await outbox.shed('webhook', 0)).toBe(2);
    const { page } = await outbox.next('webhook', NOW, 1000);
    await outbox.update(page, { state: 'sent' });
    expect(await outbox.taken('webhook', NOW, 0, 10)).toMatchObject([{ key: 'two', summary: '\0' }]);
    await tidyAlerts({ db, policy, now: () => LATER });
    const parts = { db, spareDb: db, agents: new AgentStore(db, () => ({ agentTags: new Map() })) };
    const caller = { role: 'admin', agents: ['a'], tags: [], tools: [] };
    expect((await listAlerts(parts, caller, { status: 'all', limit: 10, before: 100 })).alerts).toMatchObject([
      { key: 'two' },
    ]);
  });
});
