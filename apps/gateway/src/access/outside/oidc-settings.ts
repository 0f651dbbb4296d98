import type { ConfigFile, KeyPath } from '@myrmex/config';
import { isLoopback, Role, Scope, TokenName } from '@myrmex/protocol';
import * as z from 'zod';
import type { Identity } from './identity.ts';
import { GivenRoleMap, type Rights, type RoleMap, rightsOfGroups, roleMapFrom } from './role-map.ts';

const Text = z.string().min(1);
const Texts = z.union([Text, z.array(Text).min(1)]);
const Issuer = z.string().refine(isIssuer, {
  error: 'expected the issuer as its tokens name it: an https:// URL with no query. http:// is for loopback only',
});

/** Every job of the platform can have these as it likes, so they bind nothing. */
const OPEN_CLAIMS = ['iss', 'aud'];

const Job = z.strictObject({
  name: TokenName,
  issuer: Issuer,
  audience: Text,
  claims: z.record(Text, Texts),
  role: Role,
  ...Scope.shape,
});

export const OidcKeys = z.strictObject({
  oidc_issuer: Issuer.optional(),
  oidc_audience: Texts.optional(),
  oidc_role_claim: Text.default('groups'),
  oidc_role_map: GivenRoleMap.optional(),
  oidc_name_claim: Text.default('email'),
  oidc_client_id: Text.optional(),
  oidc_client_secret: Text.optional(),
  oidc_cli_client_id: Text.optional(),
  oidc_scopes: z.array(z.string().regex(/^[!#-[\]-~]+$/, { error: 'expected one scope, with no space' })).optional(),
  oidc_jobs: z.array(Job).max(1000).default([]),
});

const NEED_ISSUER = [
  'oidc_audience',
  'oidc_role_map',
  'oidc_client_id',
  'oidc_client_secret',
  'oidc_cli_client_id',
  'oidc_scopes',
] as const;

/** The provider at which people log in. */
export interface LoginSettings {
  issuer: string;
  audiences: string[];
  roleClaim: string;
  nameClaim: string;
  byGroup: RoleMap;
  /** The dashboard's client. */
  clientId: string;
  clientSecret: string | undefined;
  /** A program on someone's own machine can keep no secret. */
  cliClientId: string | undefined;
  scopes: string[] | undefined;
}

/** A kind of CI job. Its token must have one of the listed values in each of `claims`. */
export interface JobRule {
  name: string;
  issuer: string;
  audience: string;
  claims: [claim: string, values: string[]][];
  rights: Rights;
}

export interface OidcSettings {
  login: LoginSettings | undefined;
  jobs: JobRule[];
}

type File = ConfigFile<z.infer<typeof OidcKeys>>;

export function oidcSettingsOf(file: File): OidcSettings {
  const jobs = file.value.oidc_jobs.map(({ name, issuer, audience, claims, ...rights }, index): JobRule => {
    if (Object.keys(claims).every((claim) => OPEN_CLAIMS.includes(claim))) {
      const message = 'name a claim that only your jobs have, such as repository, or every job of that issuer gets in';
      throw file.error([{ path: ['oidc_jobs', index, 'claims'], message }]);
    }
    const bound = Object.entries(claims).map(([claim, values]): [string, string[]] => [claim, [values].flat()]);
    return { name, issuer, audience, claims: bound, rights };
  });
  return { login: loginOf(file), jobs };
}

function loginOf(file: File): LoginSettings | undefined {
  const { oidc_issuer: issuer, oidc_audience, oidc_role_map, oidc_role_claim, oidc_name_claim } = file.value;
  const refuse = (path: KeyPath, message: string): Error => file.error([{ path, message }]);
  if (issuer === undefined) {
    const stray = NEED_ISSUER.find((key) => file.value[key] !== undefined);
    if (stray) throw refuse([stray], 'this needs oidc_issuer');
    return undefined;
  }
  if (oidc_audience === undefined)
    throw refuse(['oidc_issuer'], "oidc_audience must be set too, or any other application's tokens would count");
  if (oidc_role_map === undefined)
    throw refuse(['oidc_issuer'], 'oidc_role_map must be set too, since only those whom it maps get in');
  const { oidc_client_id, oidc_client_secret: secret, oidc_cli_client_id, oidc_scopes } = file.value;
  const audiences = [oidc_audience].flat();
  const clientId = oidc_client_id ?? String(audiences[0]);
  const cliClientId = oidc_cli_client_id ?? (secret ? undefined : clientId);
  return {
    issuer,
    audiences: [...new Set(audiences.concat(cliClientId ?? []))],
    clientId,
    clientSecret: secret && file.resolveSecret(secret, ['oidc_client_secret']),
    cliClientId,
    scopes: oidc_scopes && [...new Set(['openid', ...oidc_scopes])],
    roleClaim: oidc_role_claim,
    nameClaim: oidc_name_claim,
    byGroup: roleMapFrom(oidc_role_map),
  };
}

function isIssuer(text: string): boolean {
  if (!URL.canParse(text) || /[?#\s]/.test(text)) return false;
  const { protocol, hostname, username, password } = new URL(text);
  return !username && !password && (protocol === 'https:' || (protocol === 'http:' && isLoopback(hostname)));
}

export function rightsOfLogin({ issuer, facts }: Identity, { login }: OidcSettings): Rights | undefined {
  return login?.issuer === issuer ? rightsOfGroups(facts[login.roleClaim] ?? [], login.byGroup) : undefined;
}

/** The first rule that fits is the job's. */
export function ruleFor(issuer: string, valuesOf: (claim: string) => string[], rules: JobRule[]): JobRule | undefined {
  return rules.find(
    (rule) =>
      rule.issuer === issuer &&
      valuesOf('aud').includes(rule.audience) &&
      rule.claims.every(([claim, values]) => valuesOf(claim).some((value) => values.includes(value))),
  );
}

export function rightsOfJob({ issuer, name, facts }: Identity, { jobs }: OidcSettings): Rights | undefined {
  const named = jobs.filter((rule) => rule.name === name);
  return ruleFor(issuer, (claim) => facts[claim] ?? [], named)?.rights;
}
