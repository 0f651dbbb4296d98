import type { KeyPath } from '@myrmex/config';
import { type Role, Scope } from '@myrmex/protocol';
import { type OutsideSettings, outsideSettingsOf } from '../access/outside/settings.ts';
import type { StaticToken } from '../base/settings.ts';
import { type AlertSettings, alertSettingsOf } from '../features/alerts/settings.ts';
import { type ExploreKeys, type ExplorePolicy, exploreSettingsOf } from '../features/explore/settings.ts';
import { type ScheduleSettings, scheduleSettingsOf } from '../features/schedules/settings.ts';
import { type UpstreamPolicy, upstreamSettingsOf } from '../upstreams/settings.ts';
import type { PolicyFile } from './keys.ts';

const SHORTEST_JOIN_SECRET = 32;

export type WholePolicy = ExplorePolicy &
  UpstreamPolicy & { outside: OutsideSettings; alerts: AlertSettings; schedules: ScheduleSettings };

export function policyOf(
  file: PolicyFile,
  env: NodeJS.ProcessEnv,
  warnings: string[],
  overrides: Partial<ExploreKeys> = {},
): WholePolicy {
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
