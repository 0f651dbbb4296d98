import { ClientError, type TokenSource } from '@myrmex/client';
import { providerClaimsOf } from '@myrmex/client/node';
import { errorInfo, isLoopback, messageOf } from '@myrmex/protocol';
import { CliError } from '../base/cli-error.ts';

/** It leaves time for a request to arrive, and for a provider that is down to come back. */
const EARLY_MS = 60_000;
/** A provider that hangs must not hold up each request that the old token is still good for. */
const PAUSE_MS = 10_000;

export interface ExpiringToken {
  token: string;
  renew_at_ms: number;
  expires_at_ms: number;
}

/** Dates a JWT that was issued just now. It lasts for its length of life, so the two clocks need not agree. */
export function dated(token: string): ExpiringToken | undefined {
  const [claims, now] = [providerClaimsOf(token), Date.now()];
  if (!claims) return undefined;
  // `iat` is rounded down, by up to a second.
  const lifeMs = Math.floor(claims.iat === undefined ? claims.exp * 1000 - now : (claims.exp - claims.iat - 1) * 1000);
  // Entra ID dates `iat` five minutes back. If it is this clock that is wrong, the token is merely renewed early.
  const leftMs = Math.floor(claims.exp * 1000 - now);
  const sureMs = leftMs > 0 ? Math.min(lifeMs, leftMs) : lifeMs;
  return { token, renew_at_ms: now + sureMs - Math.ceil(Math.min(EARLY_MS, sureMs / 2)), expires_at_ms: now + lifeMs };
}

/** Renews a token as it falls due, once for all the requests that wait. `renew` is given the token to replace. */
export function renewing(renew: (old?: string) => Promise<ExpiringToken>, first?: ExpiringToken): TokenSource {
  let held = first;
  let underWay: Promise<ExpiringToken> | undefined;
  return async (expired) => {
    const usable = (): ExpiringToken | undefined =>
      held && held.token !== expired && Date.now() < held.expires_at_ms ? held : undefined;
    const current = usable();
    if (current && Date.now() < current.renew_at_ms) return current.token;
    underWay ??= renew(held?.token).finally(() => {
      underWay = undefined;
    });
    try {
      held = await underWay;
    } catch (thrown) {
      const [error, old] = [asClientError(thrown), usable()];
      if (!old || error.httpStatus === 401) throw error;
      held = { ...old, renew_at_ms: Date.now() + PAUSE_MS };
    }
    return held.token;
  };
}

/** Commands that are waiting for a call or a run know what to do only with a `ClientError`. */
function asClientError(thrown: unknown): ClientError {
  if (thrown instanceof ClientError) return thrown;
  if (!(thrown instanceof CliError)) throw thrown;
  const { code, message, detail } = thrown;
  return new ClientError('rejected', { code, message, detail });
}

export function providerDown(who: string, cause: unknown, advice: string): ClientError {
  const why = messageOf(cause instanceof Error && cause.cause instanceof Error ? cause.cause : cause);
  return new ClientError('unsent', errorInfo('PROVIDER_UNREACHABLE', `cannot use ${who}: ${why}`, advice));
}

/** Whether a secret may be sent to this URL, or a person be sent there to type one. */
export function isSafeUrl(text: string): boolean {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  return url?.protocol === 'https:' || (url?.protocol === 'http:' && isLoopback(url.hostname));
}
