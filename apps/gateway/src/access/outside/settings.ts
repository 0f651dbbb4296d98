import type { ConfigFile } from '@myrmex/config';
import { shorten } from '@myrmex/protocol';
import * as z from 'zod';
import { CertificateKeys, type CertificateSettings, certificateSettingsOf } from './certificates.ts';
import type { Identity } from './identity.ts';
import { rightsOfJob } from './oidc-jobs.ts';
import { OidcKeys, type OidcSettings, oidcSettingsOf, rightsOfLogin } from './oidc-settings.ts';
import { ProxyKeys, type ProxySettings, proxySettingsOf } from './proxy.ts';
import { type Rights, rightsOfGroups } from './role-map.ts';

export const OutsideKeys = z.strictObject({ ...OidcKeys.shape, ...CertificateKeys.shape, ...ProxyKeys.shape });

/** Whom the gateway believes about callers that hold no token of its own, and which rights those get. */
export interface OutsideSettings {
  oidc: OidcSettings;
  certificates: CertificateSettings;
  proxy: ProxySettings | undefined;
}

export function outsideSettingsOf(file: ConfigFile<z.infer<typeof OutsideKeys>>): OutsideSettings {
  return { oidc: oidcSettingsOf(file), certificates: certificateSettingsOf(file), proxy: proxySettingsOf(file) };
}

export function hasOutsideWay({ oidc, certificates, proxy }: OutsideSettings): boolean {
  return Boolean(oidc.login ?? certificates.others ?? proxy) || oidc.jobs.length + certificates.byName.size > 0;
}

export function rightsOf(identity: Identity, { oidc, certificates, proxy }: OutsideSettings): Rights | undefined {
  switch (identity.way) {
    case 'oidc':
      return rightsOfLogin(identity, oidc);
    case 'job':
      return rightsOfJob(identity, oidc.jobs);
    case 'cert':
      return certificates.byName.get(identity.subject) ?? certificates.others;
    case 'proxy':
      return proxy && (rightsOfGroups(identity.facts.groups ?? [], proxy.byGroup) ?? proxy.others);
  }
}

export function whyUnmapped({ way, subject }: Identity, name: string): string {
  const why = {
    oidc: `${name} is in no group of oidc_role_map`,
    job: `no entry of oidc_jobs fits ${JSON.stringify(shorten(subject, 200))}`,
    cert: `the certificate of ${name} is not in mtls_cn_roles`,
    proxy: `${name} came through the proxy, in no group of trusted_proxy_role_map`,
  }[way];
  return `${why}, so there is no role for this caller; ask an admin`;
}
