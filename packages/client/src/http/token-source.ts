import { errorInfo } from '@myrmex/protocol';
import { refusalIn } from './answer.ts';
import { ClientError } from './client-error.ts';
import type { HttpRequest, HttpResponse, Transport } from './transport.ts';

/**
 * Gives the token for one request, or rejects with a `ClientError`. `expired` is a token that the gateway has just
 * called expired, whatever this machine's clock says.
 */
export type TokenSource = (expired?: string) => Promise<string>;

export function bearerHeaders(token: string | null): Record<string, string> {
  if (token === null) return {};
  if (/^[ -~]+$/.test(token)) return { authorization: `Bearer ${token}` };
  throw new ClientError('rejected', errorInfo('BAD_REQUEST', 'a token is one line of ASCII; check how it was copied'));
}

/** Adds a token that changes over time to each request. Only a GET is ever sent again, since it changes nothing. */
export function withTokens(transport: Transport, source: TokenSource): Transport {
  const sendWith = (request: HttpRequest, token: string): Promise<HttpResponse> =>
    transport.send({ ...request, headers: { ...request.headers, ...bearerHeaders(token) } });
  let expired: string | undefined;
  return {
    async send(request) {
      const token = await source(expired);
      const response = await sendWith(request, token);
      if (response.status !== 401 || refusalIn(response, request.url.origin)?.info.code !== 'TOKEN_EXPIRED')
        return response;
      expired = token;
      // It is renewed for a POST too, or the next command would bring the same token.
      const renewed = await source(expired);
      return renewed === token || request.method !== 'GET' ? response : sendWith(request, renewed);
    },
  };
}
