import {
  type ConfigFile,
  type KeyPath,
  parseConfig,
  parseJsonText,
  parseSecretReference,
  readConfig,
  readTextFile,
  type VaultLookUp,
} from '@myrmex/config';
import {
  AgentId,
  GatewayId,
  gatewayUrlProblem,
  isLoopback,
  Role,
  Scope,
  Tag,
  Tier,
  TieredTool,
  TokenName,
} from '@myrmex/protocol';
import * as z from 'zod';
import { OutsideKeys, type OutsideSettings, outsideSettingsOf } from '../access/outside/settings.ts';
import type { Address, Setup, StaticToken } from '../base/settings.ts';
import { AlertKeys, type AlertSettings, alertSettingsOf } from '../features/alerts/settings.ts';
import { ExploreKeys, type ExplorePolicy, exploreSettingsOf } from '../features/explore/settings.ts';
import {
  type ScenarioFiles,
  ScheduleKeys,
  type ScheduleSettings,
  scheduleSettingsOf,
} from '../features/schedules/settings.ts';
import { TracingKeys, type TracingSettings, tracingSettingsOf } from '../features/tracing/settings.ts';
import { UpstreamKeys, type UpstreamPolicy, upstreamSettingsOf } from '../upstreams/settings.ts';

const SHORTEST_JOIN_SECRET = 32;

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
type File = ConfigFile<z.infer<typeof GatewayConfigFile>>;
type PolicyFile = ConfigFile<z.infer<typeof PolicyKeys>> & ScenarioFiles;

const SHARE_A_DATABASE = 'set database_url, and add each other gateway with "myrmex gateway enroll"';

const UNSUPPORTED = {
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

export interface GatewayConfig {
  setup: Setup;
  policy: ExplorePolicy &
    UpstreamPolicy & { outside: OutsideSettings; alerts: AlertSettings; schedules: ScheduleSettings };
  tracing: TracingSettings | undefined;
  warnings: string[];
  /** What it was read from. `files` has the text of each scenario, by its path as written. */
  source: { file: File; asWritten(): object; files: Record<string, string>; env: NodeJS.ProcessEnv };
}

/** A file that may refer to Vault is read through read-with-vault.ts, which passes `vault`. */
export function loadConfig(
  path: string,
  env: NodeJS.ProcessEnv,
  overrides: Partial<ExploreKeys> = {},
  vault?: VaultLookUp,
): GatewayConfig {
  const text = readTextFile(path, path);
  const file = parseConfig(text, path, GatewayConfigFile, { unsupported: UNSUPPORTED, env, vault });
  const [warnings, files]: [string[], Record<string, string>] = [[], {}];
  const readText = (given: string): string => {
    files[given] = readTextFile(file.resolvePath(given), file.resolvePath(given));
    return files[given];
  };
  const policy = policyOf({ ...file, readText }, env, warnings, overrides);
  const { mtls_role, mtls_cn_roles, client_ca_cert_path } = file.value;
  if ((mtls_role ?? mtls_cn_roles) && !client_ca_cert_path)
    warnings.push(
      file.describe(
        [mtls_role ? 'mtls_role' : 'mtls_cn_roles'],
        'without client_ca_cert_path, this gateway asks for no certificate',
      ),
    );
  const asWritten = (): object => Object(parseJsonText(text, path));
  const tracing = tracingSettingsOf(file, warnings);
  return { setup: setupOf(file), policy, tracing, warnings, source: { file, asWritten, files, env } };
}

export function policyOf(
  file: PolicyFile,
  env: NodeJS.ProcessEnv,
  warnings: string[],
  overrides: Partial<ExploreKeys> = {},
): GatewayConfig['policy'] {
  const { value } = file;
  return {
    staticTokens: staticTokens(file, warnings),
    samePeople: value.same_person.map((names) => names.map((name) => name.toLowerCase())),
    outside: outsideSettingsOf(file),
    agentTags: new Map(Object.entries(value.agent_tags)),
    riskTiers: value.risk_tiers,
    approvalTiers: value.require_approval_tiers,
    approvalTtlMs: value.approval_ttl_seconds * 1000,
    ratePerMinute: value.rate_limit_per_minute,
    allowedOrigins: value.allowed_origins,
    allowedHosts: value.allowed_hosts,
    heartbeatMs: Math.round(value.heartbeat_seconds * 1000),
    enrollmentTtlMs: value.enrollment_token_ttl_seconds * 1000,
    joinSecret: joinSecretOf(file),
    retentionDays: value.retention_days,
    schedules: scheduleSettingsOf(file),
    upstreams: upstreamSettingsOf(file, warnings),
    alerts: alertSettingsOf(file, warnings),
    explore: exploreSettingsOf(file, { ...value, ...overrides }, env),
  };
}

export function loadSetup(path: string, env: NodeJS.ProcessEnv = {}, vault?: VaultLookUp): Setup {
  return setupOf(readConfig(path, GatewayConfigFile, { unsupported: UNSUPPORTED, env, vault }));
}

export const ADDRESS_FORM = 'expected HOST:PORT, such as 127.0.0.1:8080, or :8080 for every interface';

export function parseAddress(text: string): Address | undefined {
  const [, v6, host, port] = /^(?:\[([0-9a-fA-F:.]+)\]|([A-Za-z0-9.-]*)):(\d{1,5})$/.exec(text) ?? [];
  return port && Number(port) < 65_536 ? { host: v6 ?? (host || '0.0.0.0'), port: Number(port) } : undefined;
}

export const DATABASE_URL_FORM =
  'expected postgres://USER:PASSWORD@HOST/DATABASE, with any of "/?#%" in the password percent-encoded';

export function isDatabaseUrl(text: string): boolean {
  // An unescaped "/" in the password would make parts of it the host and the database, which messages name.
  return /^postgres(ql)?:\/\/[^/?#]*\/[^/?#@]+(\?[^#]*)?$/.test(text);
}

function setupOf(file: File): Setup {
  const { value } = file;
  const address = parseAddress(value.http_addr);
  if (!address) throw file.error([{ path: ['http_addr'], message: ADDRESS_FORM }]);
  for (const key of ['public_url', 'peer_url'] as const) {
    const problem = value[key] === undefined ? undefined : gatewayUrlProblem(value[key]);
    if (problem) throw file.error([{ path: [key], message: problem }]);
  }
  const databaseUrl =
    value.database_url === undefined ? undefined : file.resolveSecret(value.database_url, ['database_url']);
  if (databaseUrl !== undefined && !isDatabaseUrl(databaseUrl))
    throw file.error([{ path: ['database_url'], message: DATABASE_URL_FORM }]);
  return {
    id: value.gateway_id,
    folder: file.resolvePath('.'),
    address,
    publicUrl: value.public_url?.replace(/\/+$/, ''),
    tls: tlsOf(file, address),
    clientCaPath: value.client_ca_cert_path && file.resolvePath(value.client_ca_cert_path),
    hostKeyPath: file.resolvePath(value.host_key_path),
    tokenKeyPath: file.resolvePath(value.token_key_path),
    databasePath: file.resolvePath(value.database_path),
    databaseUrl,
    databaseUrlInVault:
      parseSecretReference(value.database_url ?? '')?.kind === 'vault' ? value.database_url : undefined,
    peerUrl: value.peer_url,
    gatewayTimeoutMs: Math.round(value.gateway_timeout_seconds * 1000),
    drainMs: Math.round(value.drain_seconds * 1000),
    logPath: file.resolvePath(value.audit_log_path),
    rotateBytes: value.audit_rotate_bytes,
    startsOrchestrator: value.start_orchestrator,
  };
}

function tlsOf(file: File, { host }: Address): Setup['tls'] {
  const { tls, tls_cert_path: cert, tls_key_path: key } = file.value;
  if ((cert === undefined) !== (key === undefined)) {
    const path = [cert ? 'tls_cert_path' : 'tls_key_path'];
    throw file.error([{ path, message: 'set both tls_cert_path and tls_key_path, or neither' }]);
  }
  const needsTls = Boolean(cert || file.value.client_ca_cert_path) || !isLoopback(host);
  if (tls === false && needsTls) {
    const message =
      'plain HTTP is served only on loopback, and without tls_cert_path or client_ca_cert_path; remove this key';
    throw file.error([{ path: ['tls'], message }]);
  }
  if (cert && key) return { certPath: file.resolvePath(cert), keyPath: file.resolvePath(key) };
  return tls || needsTls ? 'self-made' : 'off';
}

function joinSecretOf(file: PolicyFile): string | undefined {
  const [given, path] = [file.value.gateway_join_secret, ['gateway_join_secret']];
  const secret = given === undefined ? undefined : file.resolveSecret(given, path);
  if (secret === undefined || secret.length >= SHORTEST_JOIN_SECRET) return secret;
  throw file.error([{ path, message: `expected at least ${SHORTEST_JOIN_SECRET} random characters` }]);
}

function staticTokens(file: PolicyFile, warnings: string[]): StaticToken[] {
  const { auth_token, tokens, scoped_tokens } = file.value;
  const seen = new Set<string>();
  const secretAt = (text: string, path: KeyPath): string => {
    const secret = file.resolveSecret(text, path);
    if (!/^[!-~]+$/.test(secret)) {
      throw file.error([{ path, message: 'a token is printable ASCII without spaces, and is not empty' }]);
    }
    if (seen.has(secret)) throw file.error([{ path, message: 'this token is listed twice; give each its own secret' }]);
    if (secret.length < 16) warnings.push(file.describe(path, 'a token of under 16 characters can be guessed'));
    seen.add(secret);
    return secret;
  };
  const unscoped = (secret: string, role: Role): StaticToken => ({ secret, role, ...Scope.parse({}) });
  return [
    ...(auth_token === undefined
      ? []
      : [{ ...unscoped(secretAt(auth_token, ['auth_token']), 'admin'), name: 'admin' }]),
    ...Object.entries(tokens).map(([text, role]) => unscoped(secretAt(text, ['tokens', text]), role)),
    ...scoped_tokens.map(({ token, ...rights }, index) => ({
      ...rights,
      secret: secretAt(token, ['scoped_tokens', index, 'token']),
    })),
  ];
}
