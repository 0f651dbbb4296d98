import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { messageOf } from '@myrmex/protocol';
import * as oidc from 'openid-client';
import { CliError } from '../base/cli-error.ts';

export type Tokens = oidc.TokenEndpointResponse & oidc.TokenEndpointResponseHelpers;

interface Terms {
  parameters: Record<string, string>;
  /** Zero takes any free port. */
  port: number;
  signal: AbortSignal;
  show(url: URL): Promise<void>;
}

/** The authorization code flow of a native application: with PKCE, and a redirect to loopback. */
export async function browserFlow(configuration: oidc.Configuration, terms: Terms): Promise<Tokens> {
  const server = createServer();
  try {
    const redirect_uri = `http://127.0.0.1:${await listen(server, terms.port)}/callback`;
    const [verifier, state, nonce] = [oidc.randomPKCECodeVerifier(), oidc.randomState(), oidc.randomNonce()];
    const challenge = {
      code_challenge: await oidc.calculatePKCECodeChallenge(verifier),
      code_challenge_method: 'S256',
    };
    const url = oidc.buildAuthorizationUrl(configuration, {
      ...terms.parameters,
      ...challenge,
      redirect_uri,
      state,
      nonce,
    });
    const [callback] = await Promise.all([callbackOf(server, redirect_uri, state, terms.signal), terms.show(url)]);
    const checks = { pkceCodeVerifier: verifier, expectedState: state, expectedNonce: nonce };
    return await oidc.authorizationCodeGrant(configuration, callback, checks);
  } finally {
    server.close().closeAllConnections();
  }
}

async function listen(server: Server, port: number): Promise<number> {
  await once(server.listen(port, '127.0.0.1'), 'listening').catch((cause) => {
    throw new CliError('USAGE', `cannot wait for the browser: ${messageOf(cause)}`, 'Name another --redirect-port.');
  });
  const address = server.address();
  return typeof address === 'object' && address ? address.port : port;
}

/** Any page and any local user can reach this port, so a request without the state does not end the wait. */
function callbackOf(server: Server, redirectUri: string, state: string, signal: AbortSignal): Promise<URL> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    signal.addEventListener('abort', () => reject(signal.reason));
    server.on('request', ({ url = '' }, response) => {
      const callback = new URL(redirectUri);
      callback.search = url.startsWith('/callback?') ? url.slice('/callback'.length) : '';
      const isOurs = callback.searchParams.get('state') === state;
      const headers = { 'content-type': 'text/plain; charset=utf-8', 'cache-control': 'no-store', connection: 'close' };
      response.writeHead(isOurs ? 200 : 404, headers);
      if (!isOurs) return void response.end('This is not the login that myrmex is waiting for.\n');
      response.once('close', () => resolve(callback));
      response.end('You can close this tab. Your terminal says whether you are logged in to Myrmex.\n');
    });
  });
}
