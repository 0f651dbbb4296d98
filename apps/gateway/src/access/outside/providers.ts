import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, shorten } from '@myrmex/protocol';
import { createRemoteJWKSet, customFetch } from 'jose';
import type { ServerMetadata } from 'openid-client';
import { GatewayError } from '../../base/errors.ts';
import type { LoginSettings } from './oidc-settings.ts';

export const PROVIDER_TIMEOUT_SECONDS = 5;
/** Anyone can send a token that names an issuer, and that must not have the gateway ask it without end. */
const PAUSE_MS = 1000;
/** A key that the provider has withdrawn counts for at most this long. */
const FRESH_MS = 600_000;

export interface Provider {
  metadata: ServerMetadata;
  keys: ReturnType<typeof createRemoteJWKSet>;
}

/** What each issuer of the config publishes. Nothing is fetched before it is needed, so none can hold up the start. */
export class Providers {
  readonly #known = new Map<string, { provider: Promise<Provider>; until: number }>();

  get(issuer: string): Promise<Provider> {
    const known = this.#known.get(issuer);
    if (known && performance.now() < known.until) return known.provider;
    const fresh = { provider: discover(issuer), until: performance.now() + FRESH_MS };
    fresh.provider.catch(() => {
      fresh.until = performance.now() + PAUSE_MS;
    });
    this.#known.set(issuer, fresh);
    return fresh.provider;
  }
}

async function discover(issuer: string): Promise<Provider> {
  try {
    const { discovery, allowInsecureRequests } = await import('openid-client');
    const isPlain = issuer.startsWith('http:');
    const terms = { execute: isPlain ? [allowInsecureRequests] : [], timeout: PROVIDER_TIMEOUT_SECONDS };
    // Given the document's own address, the library leaves the issuer to us. It would not say which one it found.
    const document = new URL(`${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`);
    const metadata = (await discovery(document, 'myrmex', undefined, undefined, terms)).serverMetadata();
    if (metadata.issuer !== issuer) throw new Error(`it calls itself ${metadata.issuer}, and so must the config`);
    const keysAt = new URL(metadata.jwks_uri ?? '');
    if (keysAt.protocol !== 'https:' && !isPlain) throw new Error('its jwks_uri is not https');
    const fetching = {
      timeoutDuration: PROVIDER_TIMEOUT_SECONDS * 1000,
      cooldownDuration: 0,
      [customFetch]: pacedFetch(),
    };
    return { metadata, keys: createRemoteJWKSet(keysAt, fetching) };
  } catch (cause) {
    throw providerTrouble(issuer, cause);
  }
}

/** jose's own pause would refuse a key that is new meanwhile, and follows no failure. It asks once for all who wait. */
function pacedFetch(): typeof fetch {
  let next = 0;
  return async (url, init) => {
    await sleep(Math.max(0, next - performance.now()));
    next = performance.now() + PAUSE_MS;
    return fetch(url, init);
  };
}

/** Some providers give groups only under a scope of the claim's name, and others refuse a scope that they do not know. */
export function scopesAt(provider: Provider | undefined, { scopes, roleClaim }: LoginSettings): string[] {
  const offered = provider?.metadata.scopes_supported ?? ['email', 'profile'];
  const wanted = ['email', 'profile', roleClaim].filter((scope) => offered.includes(scope));
  return [...new Set(['openid', ...(scopes ?? wanted)])];
}

export function providerTrouble(issuer: string, cause: unknown): GatewayError {
  const inner = cause instanceof Error ? cause.cause : undefined;
  const why = inner instanceof Response ? `HTTP ${inner.status}` : messageOf(inner instanceof Error ? inner : cause);
  const advice = "try again, or use a token of the gateway's own";
  const message = `the gateway cannot use the provider ${issuer} (${shorten(why, 300)}); ${advice}`;
  return new GatewayError('PROVIDER_UNREACHABLE', message, { cause });
}
