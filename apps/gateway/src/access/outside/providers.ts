import { messageOf } from '@myrmex/protocol';
import { createRemoteJWKSet, type JWTVerifyGetKey } from 'jose';
import type { ServerMetadata } from 'openid-client';
import { GatewayError } from '../../base/errors.ts';
import type { LoginSettings } from './oidc-settings.ts';

const TIMEOUT_MS = 5000;
/** Anyone can send a token that names an issuer, and that must not have the gateway ask it without end. */
const RETRY_MS = 2000;
/** A key that the provider has withdrawn counts for at most this long. */
const FRESH_MS = 600_000;

export interface Provider {
  metadata: ServerMetadata;
  keys: JWTVerifyGetKey;
}

/** What each issuer of the config publishes. Nothing is fetched before it is needed, so none can hold up the start. */
export class Providers {
  readonly #known = new Map<string, { provider: Promise<Provider>; until: number }>();

  get(issuer: string): Promise<Provider> {
    const known = this.#known.get(issuer);
    if (known && performance.now() < known.until) return known.provider;
    const fresh = { provider: discover(issuer), until: performance.now() + FRESH_MS };
    fresh.provider.catch(() => {
      fresh.until = performance.now() + RETRY_MS;
    });
    this.#known.set(issuer, fresh);
    return fresh.provider;
  }
}

async function discover(issuer: string): Promise<Provider> {
  try {
    const { discovery, allowInsecureRequests } = await import('openid-client');
    const execute = issuer.startsWith('http:') ? [allowInsecureRequests] : [];
    const found = await discovery(new URL(issuer), 'myrmex', undefined, undefined, {
      execute,
      timeout: TIMEOUT_MS / 1000,
    });
    const metadata = found.serverMetadata();
    const keysAt = new URL(metadata.jwks_uri ?? '');
    if (keysAt.protocol !== 'https:' && execute.length === 0) throw new Error('its jwks_uri is not https');
    return { metadata, keys: createRemoteJWKSet(keysAt, { timeoutDuration: TIMEOUT_MS, cooldownDuration: RETRY_MS }) };
  } catch (cause) {
    throw providerTrouble(issuer, cause);
  }
}

/** Some providers give groups only under a scope of the claim's name, and others refuse a scope that they do not know. */
export function scopesAt(provider: Provider | undefined, { scopes, roleClaim }: LoginSettings): string[] {
  const offered = provider?.metadata.scopes_supported;
  const wanted = offered
    ? ['email', 'profile', roleClaim].filter((scope) => offered.includes(scope))
    : ['email', 'profile'];
  return scopes ?? [...new Set(['openid', ...wanted])];
}

export function providerTrouble(issuer: string, cause: unknown): GatewayError {
  const why = messageOf(cause instanceof Error && cause.cause instanceof Error ? cause.cause : cause);
  const message = `the gateway cannot use the provider ${issuer} (${why}); try again, or use a token of the gateway's own`;
  return new GatewayError('PROVIDER_UNREACHABLE', message, { cause });
}
