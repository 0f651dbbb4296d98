import type {
  AlertDelivery,
  AlertKind,
  AlertStatus,
  AlertTarget,
  Answer,
  Approval,
  ApprovalState,
  CampaignState,
  HaltKind,
  ScheduledRun,
  TaskState,
} from '@myrmex/protocol';

/** The tables. Times are ISO 8601 in UTC, which sorts as text. A column named `*_json` holds JSON. */
export interface Schema extends AlertTables, ScheduleTables {
  agents: {
    id: string;
    /** The key that it enrolled with. It names this enrolment's log: a host enrolled again starts another. */
    first_key: string;
    keys_json: string;
    enrolled_at: string;
    revoked_at: string | null;
    last_seen: string | null;
    hostname: string | null;
    os: string | null;
    version: string | null;
    policy_hash: string | null;
  };
  agent_tags: { agent_id: string; tag: string };
  policies: { hash: string; policy_json: string };
  enrollments: {
    secret_sha256: string;
    agent_id: string;
    tags_json: string;
    created_by: string;
    expires_at: string;
    used_by_key: string | null;
  };
  tokens: {
    id: string;
    name: string;
    principal_json: string;
    created_at: string;
    created_by: string;
    expires_at: string;
    revoked_at: string | null;
    person_json: string | null;
  };
  /** `logged_json` is the caller as the log last gave it. It is never read as rights. */
  identities: {
    id: string;
    way: string;
    identity_json: string;
    logged_json: string;
    first_seen_at: string;
    expires_at: string;
  };
  blocks: { name: string; names_json: string; blocked_by: string; time: string; reason: string | null };
  /** `name` is the token's, for the log: the token may be gone by the time the session ends. */
  sessions: { id: string; secret_sha256: string; token_id: string; name: string; expires_at: string };
  calls: {
    id: string;
    token_id: string;
    idempotency_key: string | null;
    request_sha256: string;
    agent_id: string;
    tool: string;
    /** The members that the agent's first receipt must have. */
    expected_json: string;
    from_seq: number;
    created_at: string;
    result_json: string | null;
    /** 1 once there is nothing more to learn from the agent. */
    settled: number;
    /** The gateway that sends it. Null in a row that is older than this column. */
    gateway_id: string | null;
  };
  /** It has rows only in PostgreSQL. */
  gateways: {
    id: string;
    /** Its host key at its last start. */
    public_key: string;
    joined_at: string;
    /** `lost` is set by another gateway, which has heard no beat for `timeout_ms`. */
    state: 'running' | 'draining' | 'drained' | 'stopped' | 'lost' | 'removed';
    /** Counts its starts. What an earlier one still tries is refused. */
    epoch: number;
    beat: number;
    /** 1 for the owner of all work. */
    leads: number;
    timeout_ms: number;
    link_secret: string;
    started_at: string | null;
    version: string | null;
    /** Where agents reach it. */
    url: string | null;
    peer_url: string | null;
  };
  /** `n` counts the changes to something that gateways mirror in memory. */
  changes: { topic: string; n: number };
  /** Each gateway's log, byte for byte. These two have rows only in PostgreSQL. */
  log_lines: { gateway_id: string; seq: number; line: string };
  log_ends: {
    gateway_id: string;
    seq: number;
    hash: string;
    /** Signed by that gateway. It lags only while a long stretch is being copied. */
    head: string | null;
    /** The line in which another gateway says that it deleted the start of this copy. */
    pruned_by: string | null;
  };
  grants: {
    id: string;
    kind: Approval['kind'];
    state: ApprovalState;
    requester: string;
    token_id: string | null;
    calls_json: string;
    /** Null where the grant is older than this column, and its approver was shown only the calls. */
    shown_json: string | null;
    max_uses: number;
    uses: number;
    created_at: string;
    expires_at: string;
    approver: string | null;
    approver_token_id: string | null;
    ended_by: string | null;
    reason: string | null;
    // The rest is set where a single call waits for the grant.
    call_id: string | null;
    idempotency_key: string | null;
    request_sha256: string | null;
    /** Its result, if it was approved and then did not run. */
    refusal_json: string | null;
    /** Where traces are on: the span of the call or the campaign that waits for it. */
    span_json?: string | null;
  };
  /** Runs, explorations and hunts. The last two repeat their id as `run_id`, and have no trials or seal. */
  campaigns: {
    id: string;
    run_id: string;
    mode: 'written' | 'regression' | 'probe' | 'imported' | 'explore' | 'hunt' | 'hunt_run';
    state: CampaignState;
    requester: string;
    token_id: string;
    grant_id: string | null;
    agents_json: string;
    planned_trials: number;
    /** How often an orchestrator has claimed it. */
    attempt: number;
    created_at: string;
    ended_at: string | null;
    error_json: string | null;
    seal: string | null;
    /** Where traces are on: its span. */
    span_json?: string | null;
  };
  /** `n` counts from 1 in each campaign. The first record holds the plan. */
  evidence: { campaign_id: string; n: number; trial_id: string | null; record_json: string };
  /** What the evidence gives, kept so that a list need not work it out again. */
  trials: { campaign_id: string; id: string; verdict: string; result_json: string };
  run_terms: { campaign_id: string; terms_json: string };
  baselines: {
    run_id: string;
    campaign_id: string;
    benchmark_id: string;
    frozen_at: string;
    scenario_ids_json: string;
    baseline_json: string;
  };
  /** `import_line` is this gateway's signed word that someone vouched for the other gateway's key. */
  imported_runs: { campaign_id: string; gateway_key: string; key_lines_json: string; import_line: string };
  /** `agent_id` is null in a line about the gateway's own key. */
  key_lines: { sha256: string; agent_id: string | null; time: string; line: string };
  explorations: {
    campaign_id: string;
    version: number;
    product_version: string;
    config_json: string;
    ending_json: string | null;
    resumes: number;
  };
  /** `n` counts from 1 in each campaign. */
  explore_records: {
    campaign_id: string;
    n: number;
    key: string;
    type: string;
    time: string;
    bytes: number;
    /** The usage of an exchange with a model, so that a report need not read the exchange. */
    usage_json: string | null;
    record_json: string;
  };
  explore_runs: { campaign_id: string; parent_id: string; round: number; lane: string; resumes: number };
  hunts: {
    campaign_id: string;
    version: number;
    product_version: string;
    terms_json: string;
    spent_ms: number;
    ending: string | null;
    resumes: number;
  };
  /** `first_number` is that of the attempt which its first try becomes. */
  hunt_runs: { campaign_id: string; parent_id: string; first_number: number; tries_json: string; resumes: number };
  /** What the evidence of a hunt's runs gives. `n` counts from 1 in each hunt. */
  hunt_attempts: { campaign_id: string; n: number; verdict: string; attempt_json: string };
  start_keys: { token_id: string; key: string; request_sha256: string; campaign_id: string };
  asks: {
    id: string;
    token_id: string;
    request_sha256: string;
    created_at: string;
    ended_at: string | null;
    ask_json: string;
  };
  blobs: { sha256: string; bytes: number; created_at: string; base64: string };
  blob_uses: { sha256: string; campaign_id: string };
  locks: { name: string; campaign_id: string };
  halts_in_force: {
    agent_id: string;
    halted_by: string;
    kind: HaltKind;
    host_named: 0 | 1;
    time: string;
    reason: string | null;
  };
  owed_halts: { agent_id: string; halted_by: string; order_id: string };
  halt_orders: { id: string };
  // These three have rows only in PostgreSQL.
  rate_slots: { key: string; slot: number; taken_ms: number };
  login_codes: { code_sha256: string; token_id: string; expires_at: string };
  /** The config in force, and what each gateway last published of its file. */
  shared_config: { name: string; revision: number; sealed: string };
  /** The accepted and the held definitions of an upstream server's tools. */
  upstream_pins: { server: string; pins_json: string };
  host_leases: { agent_id: string; leases_json: string; time: string };
  heads: { first_key: string; seq: number; line: string };
  alarms: { agent_id: string; kind: string; subject: string; message: string; time: string };
}

export interface AlertRow {
  id: string;
  /** Higher for a later alert. */
  n: number;
  key: string;
  kind: AlertKind;
  agents_json: string;
  dimension: string;
  summary: string;
  value: number | null;
  threshold: number | null;
  /** Its owner's labels, as canonical JSON. They never change, since Alertmanager knows an alert by them. */
  labels_json: string;
  runbook: string | null;
  link: string | null;
  /** The gateway that raised it, which stays its label whoever sends its end. Null in a row older than this column. */
  gateway_id: string | null;
  /** 1 while it is put down to one of our trials. Such an alert has no pages. */
  during_trial: number;
  started_at: string;
  resolved_at: string | null;
}

export interface PageRow {
  alert_id: string;
  target: AlertTarget;
  status: AlertStatus;
  key: string;
  /** The order in which the pages of one key must arrive. */
  place: number;
  summary: string;
  value: number | null;
  state: AlertDelivery['state'];
  attempts: number;
  next_at: string;
  sent_at: string | null;
  error: string | null;
}

interface AlertTables {
  alerts: AlertRow;
  alert_agents: { alert_id: string; agent_id: string };
  alert_pages: PageRow;
}

interface ScheduleTables {
  schedules: {
    id: string;
    name: string;
    /** Null for a task of the config. */
    added_json: string | null;
    /** What `next_at` was worked out from. */
    timing_json: string;
    next_at: string;
    ends_at: string | null;
    removed_at: string | null;
    paused_by: string | null;
    pause_reason: string | null;
    state: TaskState;
    reason: string | null;
    since: string;
    last_answer: Answer | null;
    /** Since when the answers have differed from the state. */
    changing_since: string | null;
    /** Since the last answer: how many runs were cut off, and since when our own trials were blamed. */
    interruptions: number;
    excused_since: string | null;
    last_n: number;
    /** The claim: the `n` of the run in progress. */
    running_n: number | null;
  };
  schedule_runs: ScheduledRun & { schedule_id: string };
}
