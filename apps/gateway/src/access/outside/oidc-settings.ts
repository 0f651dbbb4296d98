import type { ConfigFile, KeyPath } from '@myrmex/config';
import * as z from 'zod';
import type { Identity } from './identity.ts';
import { Issuer } from './oidc-claims.ts';
import { GivenJob, type JobRule, jobRulesOf } from './oidc-jobs.ts';
import { GivenRoleMap, type Rights, type RoleMap, rightsOfGroups, roleMapFrom } from './role-map.ts';

const Text = z.string().min(1);

export const OidcKeys = z.strictObject({
  oidc_issuer: Issuer.optional(),
  oidc_audience: z.union([Text, z.array(Text).min(1)]).optional(),
  oidc_role_claim: Text.default('groups'),
  oidc_role_map: GivenRoleMap.optional(),
  oidc_name_claim: Text.default('email'),
  oidc_client_id: Text.optional(),
  oidc_client_secret: Text.optional(),
  oidc_cli_client_id: Text.optional(),
  oidc_scopes: z.array(z.string().regex(/^[!#-[\]-~]+$/, { error: 'expected one scope, with no space' })).optional(),
  oidc_jobs: z.array(GivenJob).max(1000).default([]),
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
  clientId: string | undefined;
  clientSecret: string | undefined;
  /** A program on someone's own machine can keep no secret. */
  cliClientId: string | undefined;
  scopes: string[] | undefined;
}

export interface OidcSettings {
  login: LoginSettings | undefined;
  jobs: JobRule[];
}

type File = ConfigFile<z.infer<typeof OidcKeys>>;

export function oidcSettingsOf(file: File): OidcSettings {
  return { login: loginOf(file), jobs: jobRulesOf(file) };
}

function loginOf(file: File): LoginSettings | undefined {
  const { value } = file;
  const { oidc_issuer: issuer, oidc_audience, oidc_role_map, oidc_client_secret: secret } = value;
  const refuse = (path: KeyPath, message: string): Error => file.error([{ path, message }]);
  if (issuer === undefined) {
    const stray = NEED_ISSUER.find((key) => value[key] !== undefined);
    if (stray) throw refuse([stray], 'this needs oidc_issuer');
    return undefined;
  }
  if (oidc_audience === undefined)
    throw refuse(['oidc_issuer'], "oidc_audience must be set too, or any other application's tokens would count");
  if (oidc_role_map === undefined)
    throw refuse(['oidc_issuer'], 'oidc_role_map must be set too, since only those whom it maps get in');
  const audiences = [oidc_audience].flat();
  // An audience such as api://myrmex names an API, under which nobody can log in.
  const clientId = value.oidc_client_id ?? audiences.find((audience) => !audience.includes('://'));
  if (secret && !clientId) throw refuse(['oidc_client_secret'], 'this needs oidc_client_id');
  const cliClientId = value.oidc_cli_client_id ?? (secret ? undefined : clientId);
  return {
    issuer,
    audiences: [...new Set(audiences.concat(cliClientId ?? []))],
    roleClaim: value.oidc_role_claim,
    nameClaim: value.oidc_name_claim,
    byGroup: roleMapFrom(oidc_role_map),
    clientId,
    clientSecret: secret && file.resolveSecret(secret, ['oidc_client_secret']),
    cliClientId,
    scopes: value.oidc_scopes,
  };
}

export function rightsOfLogin({ issuer, facts }: Identity, { login }: OidcSettings): Rights | undefined {
  return login?.issuer === issuer ? rightsOfGroups(facts[login.roleClaim] ?? [], login.byGroup) : undefined;
}
