import type { Principal } from '@myrmex/protocol';
import type { FastifyRequest } from 'fastify';
import type { Callers } from '../../access/callers.ts';
import { certificateOn, identityOfCertificate } from '../../access/outside/certificates.ts';
import type { Identity } from '../../access/outside/identity.ts';
import { identityFromProxy } from '../../access/outside/proxy.ts';
import type { OutsideSettings } from '../../access/outside/settings.ts';
import type { Source } from '../../access/people/holder.ts';
import type { SessionCookie } from '../../access/session-cookie.ts';
import type { Sessions } from '../../access/sessions.ts';
import type { TokenKey } from '../../access/token-key.ts';
import { GatewayError } from '../../base/errors.ts';
import type { GatewayPolicy } from '../../base/settings.ts';
import { type OwnPageParts, requireOwnPage } from './provenance.ts';

export interface CredentialParts extends OwnPageParts {
  callers: Callers;
  sessions: Sessions;
  sessionCookie: SessionCookie;
  tokenKey: TokenKey;
  policy: () => GatewayPolicy & { outside: OutsideSettings };
  now: () => Date;
}

export interface Credential {
  via: 'rest' | 'dashboard';
  /** Gives the rights at that moment. */
  authenticate(source?: Source): Promise<Principal>;
}

/**
 * The first of a token, a browser's login, the proxy's word and a certificate decides, and one that is refused is not
 * made up for by the next. A browser adds the last three by itself, so this throws if another page may have asked.
 */
export function credentialOf(request: FastifyRequest, parts: CredentialParts): Credential {
  const { callers, sessions, sessionCookie } = parts;
  const { passed, headers } = request;
  if (passed) return { via: passed.via, authenticate: () => callers.holderOf(passed.token_id ?? '') };
  const { endsFaults } = request.routeOptions.config;
  const bearer = bearerOf(request);
  const byToken: Credential = {
    via: 'rest',
    authenticate: (source) => callers.authenticate(bearer, { source, endsFaults }),
  };
  // An empty or mangled token may be a script's mistake, and the next credential may have more rights than was meant.
  if (bearer || /^Bearer\b/i.test(headers.authorization ?? '')) return byToken;

  const secret = takesCookie(request) && sessionCookie.secretIn(headers.cookie);
  const identify = voucherOf(request, parts);
  if (!secret && !identify) return byToken;
  const isBrowser = Boolean(secret) || headers.origin !== undefined || headers['sec-fetch-site'] !== undefined;
  if (isBrowser) requireOwnPage(headers, parts);
  const via = isBrowser ? 'dashboard' : 'rest';
  if (secret && sessionCookie.hasPageKey(secret, headers))
    return { via, authenticate: (source) => sessions.authenticate(secret, source) };
  return { via, authenticate: identify ? async () => callers.admit(identify(), { endsFaults }) : refuseBareCookie };
}

/** A proxy may have a certificate of its own, which must not stand in for the person behind it. */
export function voucherOf(request: FastifyRequest, parts: CredentialParts): (() => Identity) | undefined {
  const { setup, policy, tokenKey, now } = parts;
  const { headers, socket, raw } = request;
  const { proxy } = policy().outside;
  if (proxy && headers[proxy.secretHeader] !== undefined) return () => identityFromProxy(raw, proxy, tokenKey);
  return setup.clientCaPath && certificateOn(socket) ? () => identityOfCertificate(socket, now()) : undefined;
}

async function refuseBareCookie(): Promise<never> {
  const advice = 'sign in again, or run "myrmex dashboard" for a login link';
  throw new GatewayError(
    'TOKEN_INVALID',
    `the cookie came without its X-Myrmex-Page-Key, or with one from before the gateway's restart; ${advice}`,
  );
}

/** With a login code, a session could renew itself for good. */
function takesCookie({ routeOptions: { url = '' } }: FastifyRequest): boolean {
  return url.startsWith('/api/') && !url.startsWith('/api/jobs/') && url !== '/api/login-codes';
}

export function bearerOf(request: FastifyRequest): string | undefined {
  return /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1];
}
