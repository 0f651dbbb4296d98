import { ClientError } from '@myrmex/client';
import { errorInfo } from '@myrmex/protocol';
import * as oidc from 'openid-client';
import type { ProviderLogin } from './login-format.ts';
import { withLoginLock } from './login-lock.ts';
import { dated, isSafeUrl, providerDown } from './renewal.ts';
import { readLoginFor, saveLogin } from './saved-login.ts';

const TIMEOUT_SECONDS = 10;
const TRY_LATER = "Try again later, or use a token of the gateway's own.";
const PASSING_ERRORS = ['server_error', 'temporarily_unavailable'];

type Provider = Pick<ProviderLogin, 'issuer' | 'client_id'>;

export async function discover({ issuer, client_id }: Provider, advice?: string): Promise<oidc.Configuration> {
  try {
    if (!isSafeUrl(issuer)) throw new Error('it is not an https:// URL');
    const execute = new URL(issuer).protocol === 'http:' ? [oidc.allowInsecureRequests] : [];
    const options = { execute, timeout: TIMEOUT_SECONDS };
    return await oidc.discovery(new URL(issuer), client_id, undefined, oidc.None(), options);
  } catch (cause) {
    throw providerTrouble(issuer, cause, advice);
  }
}

export function providerTrouble(issuer: string, cause: unknown, advice = TRY_LATER): ClientError {
  return providerDown(`the provider ${issuer}`, isAnswer(cause) ? wordsOf(cause) : cause, advice);
}

/** The provider's words, where it said no and will say so again. */
export function refusalOf(error: unknown): string | undefined {
  if (error instanceof oidc.WWWAuthenticateChallengeError) return 'it wants a secret of the client';
  if (!isAnswer(error) || PASSING_ERRORS.includes(error.error)) return undefined;
  return 'status' in error && (error.status === 429 || error.status >= 500) ? undefined : wordsOf(error);
}

type Answer = oidc.ResponseBodyError | oidc.AuthorizationResponseError;

function isAnswer(error: unknown): error is Answer {
  return error instanceof oidc.ResponseBodyError || error instanceof oidc.AuthorizationResponseError;
}

function wordsOf({ error, error_description }: Answer): string {
  return error_description ? `${error}: ${error_description}` : error;
}

/** Replaces the token `old` in the saved login, unless another command has done so already. */
export function renewLogin(path: string, url: string, first: ProviderLogin, old?: string): Promise<ProviderLogin> {
  const ended = (why: string): ClientError => {
    const message = `your login to ${url} has ended: ${why}`;
    return new ClientError('rejected', errorInfo('TOKEN_EXPIRED', message, 'Run "myrmex login".'), 401);
  };
  return withLoginLock(path, async () => {
    const saved = readLoginFor(url, path);
    const login = saved?.provider;
    // A command that began as one person never goes on as another.
    if (!saved || login?.issuer !== first.issuer || login.subject !== first.subject)
      throw ended('it was removed, or another was saved in its place');
    if (login.token !== old && Date.now() < login.renew_at_ms) return login;
    if (login.refresh_token === undefined) {
      if (Date.now() < login.expires_at_ms) return login;
      throw ended('its token expired, and the provider gave no refresh token');
    }
    const answer = await oidc.refreshTokenGrant(await discover(login), login.refresh_token).catch((cause) => {
      const refusal = refusalOf(cause);
      throw refusal ? ended(`${login.issuer} does not renew it (${refusal})`) : providerTrouble(login.issuer, cause);
    });
    const token = dated(answer[login.sends] ?? '');
    // The old refresh token may be used up, so the new one is saved even where the rest of the answer is of no use.
    const provider = { ...login, ...token, refresh_token: answer.refresh_token ?? login.refresh_token };
    saveLogin(path, { ...saved, provider });
    if (!token) throw ended(`${login.issuer} renews it without a JWT as its ${login.sends}`);
    return provider;
  });
}

/** Gives false if the provider has no way to do so. */
export async function revoke(login: Provider, refreshToken: string): Promise<boolean> {
  const advice = 'The login was kept. Try again later, or delete it unrevoked with "myrmex logout --no-revoke".';
  const configuration = await discover(login, advice);
  if (!configuration.serverMetadata().revocation_endpoint) return false;
  await oidc.tokenRevocation(configuration, refreshToken, { token_type_hint: 'refresh_token' }).catch((cause) => {
    throw providerTrouble(login.issuer, cause, advice);
  });
  return true;
}
