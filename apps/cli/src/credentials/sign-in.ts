import { ClientError } from '@myrmex/client';
import { providerClaimsOf } from '@myrmex/client/node';
import { messageOf } from '@myrmex/protocol';
import * as oidc from 'openid-client';
import { hasDesktop, openBrowser } from '../base/browser.ts';
import { CliError } from '../base/cli-error.ts';
import type { Context } from '../base/command.ts';
import { browserFlow, type Tokens } from './browser-flow.ts';
import type { ProviderLogin } from './login-format.ts';
import { discover, providerTrouble, refusalOf } from './provider.ts';
import { dated, isSafeUrl } from './renewal.ts';

/** What the gateway says of its provider. */
export interface Offer {
  issuer: string;
  client_id: string;
  scopes: string[];
  audiences: string[];
}

export interface SignInChoices {
  browser?: true;
  device?: true;
  open: boolean;
  offline: boolean;
  redirectPort?: number;
  /** In seconds. */
  timeout?: number;
}

interface Attempt {
  configuration: oidc.Configuration;
  scopes: string[];
  choices: SignInChoices;
  context: Context;
  signal: AbortSignal;
}

const WAIT_SECONDS = 300;

/** Has a person log in at the provider. Gives a login for each token that the gateway may take, the better one first. */
export async function signIn(offer: Offer, choices: SignInChoices, context: Context): Promise<ProviderLogin[]> {
  const { issuer, client_id } = offer;
  const configuration = await discover(offer);
  const offline =
    choices.offline && configuration.serverMetadata().scopes_supported?.includes('offline_access') !== false;
  const scopes = [...new Set(['openid', ...offer.scopes, ...(offline ? ['offline_access'] : [])])];
  context.output.note(`Logging in at ${issuer}, as its client "${client_id}", for: ${scopes.join(' ')}`);

  const seconds = choices.timeout ?? WAIT_SECONDS;
  const signal = AbortSignal.timeout(seconds * 1000);
  const tokens = await authorize({ configuration, scopes, choices, context, signal }).catch((cause) => {
    if (cause instanceof CliError || cause instanceof ClientError) throw cause;
    const refusal = refusalOf(cause);
    if (refusal ? refusal.startsWith('expired_token') : signal.aborted) {
      const why = refusal ? 'its code expired' : `the ${seconds} s of --timeout were over`;
      throw new CliError('LOGIN_TIMED_OUT', `the login at ${issuer} was not finished before ${why}`, TRY_AGAIN);
    }
    throw refusal ? refused(offer, refusal) : providerTrouble(issuer, cause);
  });
  return loginsFrom(tokens, offer);
}

const TRY_AGAIN = 'Run "myrmex login" again.';

function refused({ issuer, client_id }: Offer, refusal: string): CliError {
  if (refusal.startsWith('access_denied'))
    return new CliError('LOGIN_REFUSED', `the login was cancelled, or ${issuer} denied it (${refusal})`, TRY_AGAIN);
  const advice = `There, "${client_id}" must be a public client that may use this flow and these scopes. To leave out offline_access, pass --no-offline.`;
  return new CliError('LOGIN_REFUSED', `${issuer} refused the login (${refusal})`, advice);
}

async function authorize(attempt: Attempt): Promise<Tokens> {
  const { configuration, choices, context } = attempt;
  const { device_authorization_endpoint: endpoint, issuer } = configuration.serverMetadata();
  if (choices.device && !endpoint)
    throw new CliError('USAGE', `${issuer} has no device login`, 'Use --browser, with a browser on this machine.');
  const wantsBrowser = choices.browser || choices.redirectPort || hasDesktop(context.environment);
  if (!endpoint || (wantsBrowser && !choices.device)) return withBrowser(attempt);
  const started = await startDevice(attempt).catch((error) => {
    // A provider may have the device flow, and yet not allow it for this client.
    if (choices.device || !refusalOf(error)) throw error;
  });
  return started ? withDevice(started, attempt) : withBrowser(attempt);
}

function withBrowser({ configuration, scopes, choices, context, signal }: Attempt): Promise<Tokens> {
  const { environment, output } = context;
  // The standard gives a refresh token only with this prompt. Entra ID needs none, and would ask for an admin each time.
  const isEntra = new URL(configuration.serverMetadata().issuer).hostname === 'login.microsoftonline.com';
  const asksConsent = scopes.includes('offline_access') && !isEntra;
  const parameters = { scope: scopes.join(' '), ...(asksConsent && { prompt: 'consent' }) };
  async function show({ href }: URL): Promise<void> {
    output.note('Open this address in a browser on this machine:', `  ${pageAt(href)}`);
    if (!choices.open || !hasDesktop(environment)) return;
    await openBrowser(href, environment).catch((error) => output.note(`No browser was opened: ${messageOf(error)}.`));
  }
  return browserFlow(configuration, { parameters, port: choices.redirectPort ?? 0, signal, show });
}

interface StartedDevice {
  started: oidc.DeviceAuthorizationResponse;
  proof?: { code_verifier: string };
}

/** The standard has no PKCE in this flow, but Keycloak demands it of a client that must use it in the other. */
async function startDevice({ configuration, scopes }: Attempt): Promise<StartedDevice> {
  const scope = scopes.join(' ');
  try {
    return { started: await oidc.initiateDeviceAuthorization(configuration, { scope }) };
  } catch (error) {
    if (!refusalOf(error)?.includes('code_challenge')) throw error;
  }
  const code_verifier = oidc.randomPKCECodeVerifier();
  const code_challenge = await oidc.calculatePKCECodeChallenge(code_verifier);
  const parameters = { scope, code_challenge, code_challenge_method: 'S256' };
  return { started: await oidc.initiateDeviceAuthorization(configuration, parameters), proof: { code_verifier } };
}

function withDevice({ started, proof }: StartedDevice, attempt: Attempt): Promise<Tokens> {
  const { verification_uri_complete: complete, verification_uri, user_code } = started;
  attempt.context.output.note(
    `Open this address in a browser on any machine, and ${complete ? 'check' : 'enter'} the code ${user_code}:`,
    `  ${pageAt(complete ?? verification_uri)}`,
  );
  return oidc.pollDeviceAuthorizationGrant(attempt.configuration, started, proof, { signal: attempt.signal });
}

function pageAt(url: string): string {
  if (isSafeUrl(url)) return new URL(url).href;
  throw new Error('its login page is not at an https:// URL');
}

/** An access token that is opaque or meant for another service is a key to that service, so the gateway never sees it. */
function loginsFrom(tokens: Tokens, { issuer, client_id, audiences }: Offer): ProviderLogin[] {
  const subject = tokens.claims()?.sub;
  if (subject === undefined) throw providerTrouble(issuer, 'it gave no ID token');
  const isForGateway = [providerClaimsOf(tokens.access_token)?.aud ?? []].flat().some((aud) => audiences.includes(aud));
  const kinds = isForGateway ? (['access_token', 'id_token'] as const) : (['id_token'] as const);
  return kinds.flatMap((sends) => {
    const token = dated(tokens[sends] ?? '');
    return token ? { issuer, client_id, subject, sends, ...token, refresh_token: tokens.refresh_token } : [];
  });
}
