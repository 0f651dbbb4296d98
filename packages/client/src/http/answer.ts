import { ErrorBody, errorInfo, parseBoundedJson, shorten, tryParseJson } from '@myrmex/protocol';
import { ClientError } from './client-error.ts';
import type { HttpResponse } from './transport.ts';

const PROXY_ADVICE =
  'A proxy in front of the gateway may want a login of its own. Pass the token or the certificate that it checks, with MYRMEX_TOKEN or --cert, or use an address that leads straight to the gateway.';

/** The refusal that an answer holds, if it is the gateway's own or a proxy's demand for a login. */
export function refusalIn(response: HttpResponse, url: string): ClientError | undefined {
  const { status, body } = response;
  const error = status >= 400 ? ErrorBody.safeParse(tryParseJson(body, parseBoundedJson)).data?.error : undefined;
  // The gateway needs the provider only to learn who asks, which comes before all else.
  if (error?.code === 'PROVIDER_UNREACHABLE') return new ClientError('unsent', error, status);
  if (error) return new ClientError(status < 500 ? 'rejected' : 'uncertain', error, status);
  // A 403 proves less: a firewall may give one in place of the answer to a call that ran.
  if (status !== 401) return undefined;
  const message = `the refusal from ${url} (HTTP 401) is not a gateway's${whatItIs(response)}`;
  return new ClientError('rejected', errorInfo('TOKEN_INVALID', message, PROXY_ADVICE), status);
}

/** For an answer that is neither what was asked for nor a refusal. */
export function unreadable(response: HttpResponse, url: string): ClientError {
  const what = whatItIs(response);
  const message = `the answer from ${url} (HTTP ${response.status}) cannot be read${what}`;
  const advice = what
    ? `Check that the URL names a Myrmex gateway. ${PROXY_ADVICE}`
    : 'Check that the URL names a Myrmex gateway, and that it is of the same release as this client.';
  return new ClientError('uncertain', errorInfo('CONNECTION_LOST', message, advice), response.status);
}

function whatItIs({ status, body }: HttpResponse): string {
  if (status >= 300 && status < 400) return ": it is a redirect, as to a proxy's login page, and none is followed";
  const start = body.slice(0, 8192);
  if (!/^\s*</.test(start)) return '';
  const title = /<title>([^<]+)</i.exec(start)?.[1]?.replace(/\s+/g, ' ').trim();
  return `: it is a web page${title ? `, titled "${shorten(title, 100)}"` : ''}, such as a proxy shows`;
}
