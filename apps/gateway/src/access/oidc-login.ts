import { type BegunSignIn, type SignInAnswer, shorten } from '@myrmex/protocol';
import type * as OpenId from 'openid-client';
import { GatewayError } from '../base/errors.ts';
import { newSecret } from './login-codes.ts';
import type { Identity } from './outside/identity.ts';
import { valuesOf } from './outside/oidc-claims.ts';
import type { LoginSettings, OidcSettings } from './outside/oidc-settings.ts';
import { type OidcTokens, personIn } from './outside/oidc-tokens.ts';
import {
  PROVIDER_TIMEOUT_SECONDS,
  type Provider,
  type Providers,
  providerTrouble,
  scopesAt,
} from './outside/providers.ts';
import type { SessionCookie } from './session-cookie.ts';

/** Anyone can bring a made-up code, and each has the gateway wait for the provider. */
const EXCHANGES_AT_ONCE = 64;

interface Parts {
  providers: Providers;
  oidcTokens: OidcTokens;
  sessionCookie: Pick<SessionCookie, 'derive'>;
  policy: () => { outside: { oidc: OidcSettings } };
}

interface Connection {
  openId: typeof OpenId;
  client: OpenId.Configuration;
  provider: Provider;
  login: LoginSettings;
}

/**
 * A browser's login at the provider. State, nonce and PKCE verifier all follow from a ticket that only the tab which
 * began it holds. So nothing is stored for a stranger, any gateway can finish it, and no other browser can.
 */
export class OidcLogin {
  readonly #parts: Parts;
  #exchanges = 0;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async begin(redirectUri: string, afresh: boolean): Promise<BegunSignIn> {
    const { openId, client, provider, login } = await this.#connect();
    const ticket = newSecret();
    const { expectedState, expectedNonce, pkceCodeVerifier } = this.#checksOf(ticket);
    try {
      // A browser that is sent to a provider that is down would show only its own error.
      await provider.keys.reload();
      const url = openId.buildAuthorizationUrl(client, {
        redirect_uri: redirectUri,
        scope: scopesAt(provider, login).join(' '),
        state: expectedState,
        nonce: expectedNonce,
        code_challenge: await openId.calculatePKCECodeChallenge(pkceCodeVerifier),
        code_challenge_method: 'S256',
        // A browser sends the fragment to no server, so the code gets into no proxy's log.
        ...(provider.metadata.response_modes_supported?.includes('fragment') && { response_mode: 'fragment' }),
        ...(afresh && { prompt: 'login' }),
      });
      return { url: url.href, ticket };
    } catch (cause) {
      throw providerTrouble(login.issuer, cause);
    }
  }

  async finish(redirectUri: string, { ticket, answer }: SignInAnswer): Promise<Identity> {
    const checks = this.#checksOf(ticket);
    const given = new URLSearchParams(answer);
    if (given.get('state') !== checks.expectedState) {
      const message = 'this sign-in was not begun in this tab, or the gateway has restarted since; sign in again';
      throw new GatewayError('TOKEN_INVALID', message);
    }
    const connection = await this.#connect();
    const { openId, client } = connection;
    if (this.#exchanges >= EXCHANGES_AT_ONCE)
      throw new GatewayError('RATE_LIMITED', 'too many sign-ins wait for the provider; sign in again in a moment');
    this.#exchanges++;
    try {
      const tokens = await openId.authorizationCodeGrant(client, new URL(`${redirectUri}?${given}`), checks);
      return await this.#personOf(tokens, connection);
    } catch (error) {
      throw explain(error, connection);
    } finally {
      this.#exchanges--;
    }
  }

  /** Keycloak puts roles only into the access token, and other providers give groups only at userinfo. */
  async #personOf(
    tokens: OpenId.TokenEndpointResponse,
    { openId, client, provider, login }: Connection,
  ): Promise<Identity> {
    const { oidcTokens } = this.#parts;
    const signed = await oidcTokens.claimsOf(tokens.id_token ?? '', login.issuer);
    let claims = signed;
    const isEnough = (): boolean =>
      [login.roleClaim, login.nameClaim].every((name) => valuesOf(claims, name).length > 0);
    if (!isEnough()) {
      const access = await oidcTokens.claimsOf(tokens.access_token, login.issuer).catch(() => undefined);
      if (access?.sub === signed.sub) claims = { ...access, ...claims };
    }
    if (!isEnough() && provider.metadata.userinfo_endpoint)
      claims = { ...(await openId.fetchUserInfo(client, tokens.access_token, String(signed.sub))), ...claims };
    return personIn(claims, login);
  }

  #checksOf(ticket: string): Record<'expectedState' | 'expectedNonce' | 'pkceCodeVerifier', string> {
    const of = (use: string): string => this.#parts.sessionCookie.derive(`sign-in ${use}`, ticket);
    return { expectedState: of('state'), expectedNonce: of('nonce'), pkceCodeVerifier: of('verifier') };
  }

  async #connect(): Promise<Connection> {
    const { login } = this.#parts.policy().outside.oidc;
    if (!login?.clientId) {
      const missing = login ? 'oidc_client_id' : 'oidc_issuer';
      throw new GatewayError(
        'NOT_FOUND',
        `the gateway's config has no ${missing}; run "myrmex dashboard" for a login link`,
      );
    }
    const [openId, provider] = await Promise.all([import('openid-client'), this.#parts.providers.get(login.issuer)]);
    const takesPost = provider.metadata.token_endpoint_auth_methods_supported?.includes('client_secret_post');
    const withSecret = takesPost ? openId.ClientSecretPost : openId.ClientSecretBasic;
    const proof = login.clientSecret ? withSecret(login.clientSecret) : openId.None();
    const client = new openId.Configuration(provider.metadata, login.clientId, undefined, proof);
    client.timeout = PROVIDER_TIMEOUT_SECONDS;
    if (login.issuer.startsWith('http:')) openId.allowInsecureRequests(client);
    return { openId, client, provider, login };
  }
}

function explain(error: unknown, { openId, login }: Connection): GatewayError {
  if (error instanceof GatewayError) return error;
  const isAnswer = error instanceof openId.AuthorizationResponseError;
  const isRefusal = error instanceof openId.ResponseBodyError && error.status < 500;
  if (!isAnswer && !isRefusal) return providerTrouble(login.issuer, error);
  const said = shorten([error.error, error.error_description].filter(Boolean).join(': '), 300);
  const refuse = (what: string, advice: string): GatewayError =>
    new GatewayError('TOKEN_INVALID', `${what} (${said}); ${advice}`);
  if (error.error === 'access_denied')
    return refuse('the sign-in was cancelled, or not allowed', 'sign in again, or ask an admin');
  if (/^(invalid|unauthorized)_client$/.test(error.error))
    return refuse(
      "the provider refused the gateway's client",
      'an admin must check oidc_client_id and oidc_client_secret',
    );
  return refuse('the provider refused the sign-in', 'sign in again, or ask an admin');
}
