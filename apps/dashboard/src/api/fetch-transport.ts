import { type HttpRequest, type HttpResponse, proxyFailure, type Transport, TransportError } from '@myrmex/client';
import {
  ANSWER_PROOF_HEADER,
  answerPreamble,
  CSRF_HEADER,
  errorInfo,
  NONCE_HEADER,
  PAGE_KEY_HEADER,
} from '@myrmex/protocol';
import { pageKeys } from './storage.ts';

const LOGGED_OUT = errorInfo('TOKEN_INVALID', 'this browser is not logged in; sign in again');

/** For signing in, about which the keys of an earlier login say nothing. */
export const guestTransport: Transport = { send: (request) => fetchAnswer(request, {}) };

/** The session's cookie and the page key together stand in for a token. */
export function fetchTransport(onUnauthorized: () => void): Transport {
  return {
    async send(request) {
      const { method, url } = request;
      const keys = pageKeys();
      const nonce = hex(crypto.getRandomValues(new Uint8Array(16)));
      const { proof, ...answer } = await fetchAnswer(
        request,
        keys ? { [PAGE_KEY_HEADER]: keys.page_key, [NONCE_HEADER]: nonce } : {},
      );
      // If another tab has signed in meanwhile, the refusal is of a login that has been replaced.
      if (answer.status === 401 && keys?.page_key === pageKeys()?.page_key) onUnauthorized();
      // Only under a name that is not loopback does a browser withhold its cryptography from a plain page.
      if (!keys?.answer_key || !isSecureContext) return answer;
      const preamble = answerPreamble(nonce, { method, path: url.pathname + url.search }, answer.status);
      if (proof === (await hmac(keys.answer_key, preamble + answer.body))) return answer;
      // A gateway that has restarted can prove nothing under the old key. Its words cannot be told from a stranger's.
      if (answer.status === 401) return { status: 401, body: JSON.stringify({ error: LOGGED_OUT }) };
      throw (
        proxyFailure(answer.status) ??
        new TransportError('unanswered', 'what listens there did not prove that it is your gateway')
      );
    },
  };
}

async function fetchAnswer(
  { method, url, headers, body, deadlineMs, signal }: HttpRequest,
  login: Record<string, string>,
): Promise<HttpResponse & { proof: string | null }> {
  try {
    const response = await fetch(url, {
      method,
      headers: { ...headers, [CSRF_HEADER]: '1', ...login },
      body,
      cache: 'no-store',
      redirect: 'error',
      signal: AbortSignal.any([AbortSignal.timeout(deadlineMs), ...(signal ? [signal] : [])]),
    });
    return { status: response.status, body: await response.text(), proof: response.headers.get(ANSWER_PROOF_HEADER) };
  } catch (cause) {
    // A browser does not say whether the request left.
    const timedOut = cause instanceof DOMException && cause.name === 'TimeoutError';
    throw new TransportError('unanswered', timedOut ? 'it took too long' : 'the connection failed', { cause });
  }
}

async function hmac(key: string, text: string): Promise<string> {
  const utf8 = new TextEncoder();
  const secret = await crypto.subtle.importKey('raw', utf8.encode(key), { name: 'HMAC', hash: 'SHA-256' }, false, [
    'sign',
  ]);
  return hex(new Uint8Array(await crypto.subtle.sign('HMAC', secret, utf8.encode(text))));
}

function hex(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('');
}
