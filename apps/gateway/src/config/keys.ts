import type { ConfigFile } from '@myrmex/config';
import { AgentId, GatewayId, Role, Scope, Tag, Tier, TieredTool, TokenName } from '@myrmex/protocol';
import * as z from 'zod';
import { OutsideKeys } from '../access/outside/settings.ts';
import { AlertKeys } from '../features/alerts/settings.ts';
import { ExploreKeys } from '../features/explore/settings.ts';
import { type ScenarioFiles, ScheduleKeys } from '../features/schedules/settings.ts';
import { TracingKeys } from '../features/tracing/settings.ts';
import { UpstreamKeys } from '../upstreams/settings.ts';

const Path = z.string().min(1);
const Origin = z.string().refine((text) => URL.canParse(text) && new URL(text).origin === text, {
  error: 'expected an origin such as https://tools.example, in lower case and with no path',
});
const HostName = z.string().regex(/^([a-z0-9.-]+|\[[0-9a-f:]+\])$/, {
  error: 'expected a host name in lower case, with no port',
});

/** What belongs to one machine. */
const SetupKeys = z.strictObject({
  version: z.literal(1).optional(),
  gateway_id: GatewayId.default('main'),
  http_addr: z.string().default('127.0.0.1:8080'),
  public_url: z.string().optional(),
  tls: z.boolean().optional(),
  tls_cert_path: Path.optional(),
  tls_key_path: Path.optional(),
  client_ca_cert_path: Path.optional(),
  host_key_path: Path.default('host_key'),
  token_key_path: Path.default('token_key'),
  database_path: Path.default('gateway.db'),
  database_url: z.string().optional(),
  peer_url: z.string().optional(),
  gateway_timeout_seconds: z.number().min(3).max(300).default(10),
  drain_seconds: z.number().min(0).max(86_400).default(300),
  audit_log_path: Path.default('audit.log'),
  audit_rotate_bytes: z
    .int()
    .min(4096)
    .default(64 * 1024 * 1024),
  start_orchestrator: z.boolean().default(true),
  ...TracingKeys.shape,
});

/** What gateways share if they share a database. A key that holds a secret must also be in `SECRETS`, in policy-entries.ts. */
export const PolicyKeys = z.strictObject({
  retention_days: z.int().min(0).max(36_500).default(400),
  heartbeat_seconds: z.number().min(0.05).max(300).default(10),
  enrollment_token_ttl_seconds: z.int().min(1).max(2_592_000).default(900),
  gateway_join_secret: z.string().optional(),
  auth_token: z.string().optional(),
  tokens: z.record(z.string(), Role).default({}),
  scoped_tokens: z
    .array(z.strictObject({ token: z.string(), name: TokenName.optional(), role: Role, ...Scope.shape }))
    .default([]),
  same_person: z.array(z.array(z.string().min(1)).min(2)).default([]),
  ...OutsideKeys.shape,
  agent_tags: z.record(AgentId, z.array(Tag)).default({}),
  risk_tiers: z.record(TieredTool, Tier).default({}),
  require_approval_tiers: z.array(Tier).default([]),
  approval_ttl_seconds: z.int().min(1).max(86_400).default(900),
  rate_limit_per_minute: z.int().min(0).max(100_000).default(0),
  allowed_origins: z.array(Origin).default([]),
  allowed_hosts: z.array(HostName).default([]),
  ...ExploreKeys.shape,
  ...AlertKeys.shape,
  ...ScheduleKeys.shape,
  ...UpstreamKeys.shape,
});

export const GatewayConfigFile = z.strictObject({ ...SetupKeys.shape, ...PolicyKeys.shape });
export type File = ConfigFile<z.infer<typeof GatewayConfigFile>>;
export type PolicyFile = ConfigFile<z.infer<typeof PolicyKeys>> & ScenarioFiles;

const SHARE_A_DATABASE = 'set database_url, and add each other gateway with "myrmex gateway enroll"';

export const UNSUPPORTED = {
  peer_gateways: `gateways find each other in the PostgreSQL database that they share; ${SHARE_A_DATABASE}`,
  cluster_secret: `gateways get their secrets as they join; ${SHARE_A_DATABASE}`,
  peer_sync_seconds: `gateways share one database, and do not poll each other; ${SHARE_A_DATABASE}`,
  peer_insecure_skip_verify: `gateways always prove themselves to each other, with no certificate; ${SHARE_A_DATABASE}`,
  listen_addr: 'there is no separate listener for agents; they connect to http_addr',
  authorized_keys_path: 'agents\' keys are kept in the database; add a host with "myrmex agent enroll"',
  alert_delivery_retries: 'a page is stored and tried until its receiver takes it; remove this key',
  state_path: 'state is kept in the database; see database_path',
  state_save_seconds: 'each change is stored as it happens; remove this key',
  antigravity_token:
    'no model is built in; set llm_provider to "openai-compatible", ollama_url to the endpoint, and llm_api_key to this key',
};
