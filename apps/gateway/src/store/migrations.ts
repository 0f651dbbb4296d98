import { type Kysely, type Migration, sql } from 'kysely';
import { isPostgres } from './dialect.ts';

/** SQLite's integers have 64 bits, and its texts sort by their bytes, whatever the machine's language. */
function inTypesOf(db: Kysely<unknown>, statement: string): string {
  if (!isPostgres(db) || !/^(create|alter) table/.test(statement)) return statement;
  return statement.replace(/(?<=\w )integer\b/g, 'bigint').replace(/(?<=\w )text\b/g, 'text collate "C"');
}

function statements(...all: string[]): Migration {
  return {
    // Kysely opens no transaction for SQLite's migrations, and each statement can be repeated after a crash.
    async up(db: Kysely<unknown>): Promise<void> {
      for (const statement of all) await sql.raw(inTypesOf(db, statement)).execute(db);
    },
  };
}

function newColumns(table: string, types: Record<string, string>): Migration {
  return {
    async up(db: Kysely<unknown>): Promise<void> {
      // SQLite has no "add column if not exists", and a crash may have this run twice.
      // PostgreSQL takes back a migration that was cut short.
      const tables = isPostgres(db) ? [] : await db.introspection.getTables();
      const present = tables.find(({ name }) => name === table)?.columns ?? [];
      for (const [column, type] of Object.entries(types)) {
        if (present.some(({ name }) => name === column)) continue;
        await sql.raw(inTypesOf(db, `alter table ${table} add column ${column} ${type}`)).execute(db);
      }
    },
  };
}

/** A released migration is never changed. The SQL is what SQLite and PostgreSQL have in common. */
export const MIGRATIONS: Record<string, Migration> = {
  '0001-fleet': statements(
    `create table if not exists agents (
      id text primary key, first_key text not null unique, keys_json text not null, enrolled_at text not null,
      revoked_at text, last_seen text, hostname text, os text, version text, policy_hash text)`,
    'create table if not exists agent_tags (agent_id text not null, tag text not null, primary key (agent_id, tag))',
    'create index if not exists agent_tags_by_tag on agent_tags (tag, agent_id)',
    'create table if not exists policies (hash text primary key, policy_json text not null)',
    `create table if not exists enrollments (
      secret_sha256 text primary key, agent_id text not null, tags_json text not null, created_by text not null,
      expires_at text not null, used_by_key text)`,
    'create index if not exists enrollments_by_key on enrollments (used_by_key)',
    `create table if not exists tokens (
      id text primary key, name text not null, principal_json text not null, created_at text not null,
      created_by text not null, expires_at text not null, revoked_at text)`,
    `create table if not exists calls (
      id text primary key, token_id text not null, idempotency_key text, request_sha256 text not null,
      agent_id text not null, tool text not null, expected_json text not null, from_seq bigint not null,
      created_at text not null, result_json text, settled integer not null)`,
    `create unique index if not exists calls_by_key on calls (token_id, idempotency_key)
      where idempotency_key is not null`,
    'create index if not exists calls_unsettled on calls (agent_id) where settled = 0',
    'create index if not exists calls_by_age on calls (created_at)',
    `create table if not exists heads (
      first_key text not null, seq bigint not null, line text not null, primary key (first_key, seq))`,
    `create table if not exists alarms (
      agent_id text not null, kind text not null, subject text not null, message text not null, time text not null,
      primary key (agent_id, kind, subject))`,
  ),
  '0002-grants': statements(
    `create table if not exists grants (
      id text primary key, kind text not null, state text not null,
      requester text not null, token_id text, calls_json text not null,
      max_uses bigint not null, uses bigint not null, created_at text not null, expires_at text not null,
      approver text, approver_token_id text, ended_by text, reason text,
      call_id text unique, idempotency_key text, request_sha256 text, refusal_json text)`,
    `create unique index if not exists grants_by_key on grants (token_id, idempotency_key)
      where idempotency_key is not null`,
    'create index if not exists grants_by_state on grants (state, created_at, id)',
  ),
  '0003-campaigns': statements(
    `create table if not exists campaigns (
      id text primary key, run_id text not null unique, mode text not null, state text not null,
      requester text not null, token_id text not null, grant_id text, agents_json text not null,
      planned_trials integer not null, attempt integer not null, created_at text not null, ended_at text,
      error_json text, seal text)`,
    'create index if not exists campaigns_by_state on campaigns (state, created_at)',
    'create index if not exists campaigns_by_age on campaigns (created_at, id)',
    `create table if not exists evidence (
      campaign_id text not null, n bigint not null, trial_id text, record_json text not null,
      primary key (campaign_id, n))`,
    'create index if not exists evidence_by_trial on evidence (campaign_id, trial_id, n)',
    `create table if not exists trials (
      campaign_id text not null, id text not null, verdict text not null, result_json text not null,
      primary key (campaign_id, id))`,
    'create table if not exists locks (name text primary key, campaign_id text not null)',
    `create table if not exists halts (
      agent_id text primary key, halted_by text not null, time text not null, reason text)`,
    'create table if not exists owed_halts (agent_id text primary key, halted_by text not null)',
    'create table if not exists host_leases (agent_id text primary key, leases_json text not null, time text not null)',
  ),
  '0004-blobs': statements(
    `create table if not exists blobs (
      sha256 text primary key, bytes integer not null, created_at text not null, base64 text not null)`,
    `create table if not exists blob_uses (
      sha256 text not null, campaign_id text not null, primary key (sha256, campaign_id))`,
  ),
  '0005-baselines': statements(
    'create table if not exists run_terms (campaign_id text primary key, terms_json text not null)',
    `create table if not exists baselines (
      run_id text primary key, campaign_id text not null unique, benchmark_id text not null, frozen_at text not null,
      scenario_ids_json text not null, baseline_json text not null)`,
  ),
  '0006-imported-runs': statements(
    `create table if not exists imported_runs (
      campaign_id text primary key, gateway_key text not null, key_lines_json text not null, import_line text not null)`,
    `create table if not exists key_lines (
      sha256 text primary key, agent_id text, time text not null, line text not null)`,
  ),
  '0007-explore': statements(
    `create table if not exists explorations (
      campaign_id text primary key, version integer not null, product_version text not null,
      config_json text not null, ending_json text, resumes integer not null)`,
    `create table if not exists explore_records (
      campaign_id text not null, n bigint not null, key text not null, type text not null, time text not null,
      bytes integer not null, usage_json text, record_json text not null,
      primary key (campaign_id, n), unique (campaign_id, key))`,
    `create table if not exists explore_runs (
      campaign_id text primary key, parent_id text not null, round integer not null, lane text not null,
      resumes integer not null)`,
    'create index if not exists explore_runs_by_parent on explore_runs (parent_id)',
    `create table if not exists start_keys (
      token_id text not null, key text not null, request_sha256 text not null, campaign_id text not null,
      primary key (token_id, key))`,
  ),
  '0008-alerts': statements(
    `create table if not exists alerts (
      id text primary key, n bigint not null unique, key text not null, kind text not null, agents_json text not null,
      dimension text not null, summary text not null, value double precision, threshold double precision,
      during_trial integer not null, started_at text not null, resolved_at text)`,
    'create unique index if not exists alerts_firing on alerts (key) where resolved_at is null',
    'create index if not exists alerts_by_end on alerts (resolved_at, kind)',
    `create table if not exists alert_agents (
      alert_id text not null, agent_id text not null, primary key (alert_id, agent_id))`,
    `create table if not exists alert_pages (
      alert_id text not null, target text not null, status text not null, key text not null, place bigint not null,
      summary text not null, value double precision, state text not null, attempts integer not null,
      next_at text not null, sent_at text, error text, primary key (alert_id, target, status))`,
    "create index if not exists alert_pages_due on alert_pages (target, next_at, place) where state = 'pending'",
    "create index if not exists alert_pages_in_order on alert_pages (target, key, place) where state = 'pending'",
  ),
  '0009-schedules': statements(
    `create table if not exists schedules (
      id text primary key, name text not null, timing_json text not null, next_at text not null, ends_at text,
      removed_at text, paused_by text, pause_reason text, state text not null, reason text, since text not null,
      last_answer text, changing_since text, interruptions integer not null, excused_since text,
      last_n bigint not null, running_n bigint, added_json text)`,
    `create table if not exists schedule_runs (
      schedule_id text not null, n bigint not null, started_at text not null, ended_at text, outcome text, reason text,
      latency_ms double precision, missed bigint not null, asked_by text, campaign_id text, ask_id text,
      primary key (schedule_id, n))`,
    'create index if not exists schedule_runs_by_campaign on schedule_runs (campaign_id) where campaign_id is not null',
  ),
  '0010-asks': statements(
    `create table if not exists asks (
      id text primary key, token_id text not null, request_sha256 text not null, created_at text not null,
      ended_at text, ask_json text not null)`,
    'create index if not exists asks_by_age on asks (created_at)',
  ),
  '0011-sessions': statements(
    `create table if not exists sessions (
      id text primary key, secret_sha256 text not null unique, token_id text not null, name text not null,
      expires_at text not null)`,
  ),
  '0012-revoked-agents': statements(
    'create index if not exists agents_revoked on agents (id) where revoked_at is not null',
  ),
  '0013-halt-kinds': statements(
    `create table if not exists halts_in_force (
      agent_id text not null, halted_by text not null, kind text not null, host_named integer not null,
      time text not null, reason text, primary key (agent_id, halted_by, kind))`,
    // A crash after the last statement has this migration run again, with the old table gone.
    'create table if not exists halts (agent_id text, halted_by text, time text, reason text)',
    // SQLite cannot parse "on conflict" after a "select" that has no "where".
    `insert into halts_in_force (agent_id, halted_by, kind, host_named, time, reason)
      select agent_id, halted_by, 'all', 0, time, reason from halts where true on conflict do nothing`,
    'drop table halts',
  ),
  '0014-grants-as-shown': newColumns('grants', { shown_json: 'text' }),
  '0015-alert-context': newColumns('alerts', {
    labels_json: "text not null default '{}'",
    runbook: 'text',
    link: 'text',
  }),
  '0016-hunts': statements(
    `create table if not exists hunts (
      campaign_id text primary key, version integer not null, product_version text not null,
      terms_json text not null, spent_ms integer not null, ending text, resumes integer not null)`,
    `create table if not exists hunt_runs (
      campaign_id text primary key, parent_id text not null, first_number integer not null, tries_json text not null,
      resumes integer not null, unique (parent_id, first_number))`,
    `create table if not exists hunt_attempts (
      campaign_id text not null, n integer not null, verdict text not null, attempt_json text not null,
      primary key (campaign_id, n))`,
  ),
  '0017-gateways': statements(
    `create table if not exists gateways (
      id text primary key, public_key text not null, joined_at text not null, state text not null,
      epoch bigint not null, beat bigint not null, leads integer not null, timeout_ms integer not null,
      link_secret text not null, started_at text, version text, url text, peer_url text)`,
    'create unique index if not exists gateways_one_leader on gateways (leads) where leads = 1',
    'create table if not exists changes (topic text primary key, n bigint not null)',
  ),
  '0018-senders-of-calls': newColumns('calls', { gateway_id: 'text' }),
  '0019-log-copies': statements(
    `create table if not exists log_lines (
      gateway_id text not null, seq bigint not null, line text not null, primary key (gateway_id, seq))`,
    `create table if not exists log_ends (
      gateway_id text primary key, seq bigint not null, hash text not null, head text, pruned_by text)`,
    'create index if not exists key_lines_of_gateways on key_lines (time) where agent_id is null',
  ),
  '0020-shared-gate': statements(
    'create table if not exists halt_orders (id text primary key)',
    `create table if not exists rate_slots (
      key text not null, slot integer not null, taken_ms bigint not null, primary key (key, slot))`,
    'create table if not exists login_codes (code_sha256 text primary key, token_id text not null, expires_at text not null)',
    'create table if not exists shared_config (name text primary key, revision bigint not null, sealed text not null)',
  ),
  '0021-orders-of-owed-halts': newColumns('owed_halts', { order_id: "text not null default ''" }),
  '0022-raisers-of-alerts': newColumns('alerts', { gateway_id: 'text' }),
  '0023-outside-callers': statements(
    `create table if not exists identities (
      id text primary key, way text not null, identity_json text not null, logged_json text not null,
      first_seen_at text not null, expires_at text not null)`,
    `create table if not exists blocks (
      name text primary key, names_json text not null, blocked_by text not null, time text not null, reason text)`,
  ),
  '0024-people-of-tokens': newColumns('tokens', { person_json: 'text' }),
  '0025-upstream-pins': statements(
    'create table if not exists upstream_pins (server text primary key, pins_json text not null)',
  ),
  '0026-spans-of-grants': newColumns('grants', { span_json: 'text' }),
  '0027-spans-of-campaigns': newColumns('campaigns', { span_json: 'text' }),
};
