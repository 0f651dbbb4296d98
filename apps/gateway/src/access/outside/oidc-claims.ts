import { isLoopback } from '@myrmex/protocol';
import * as z from 'zod';

export const Issuer = z.string().refine(isIssuer, {
  error: 'expected the issuer as its tokens name it: an https:// URL with no query. http:// is for loopback only',
});

function isIssuer(text: string): boolean {
  if (!URL.canParse(text) || /[?#\s]/.test(text)) return false;
  const { protocol, hostname, username, password } = new URL(text);
  return !username && !password && (protocol === 'https:' || (protocol === 'http:' && isLoopback(hostname)));
}

/** A name with dots may be a claim's own, as Auth0 has them, or lead into an object, as Keycloak's realm_access.roles does. */
export function valuesOf(claims: unknown, name: string): string[] {
  if (typeof claims !== 'object' || claims === null) return [];
  return Object.entries(claims).flatMap(([key, value]) => {
    if (name.startsWith(`${key}.`)) return valuesOf(value, name.slice(key.length + 1));
    const given: unknown[] = key === name ? [value].flat() : [];
    return given.filter((each) => typeof each !== 'object' && each !== '').map(String);
  });
}
