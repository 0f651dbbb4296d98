import * as z from 'zod';
import { Principal } from '../calls/principal.ts';
import { Timestamp } from '../values/names.ts';

/** A page on another origin cannot send this header, since the gateway allows no cross-origin request. */
export const CSRF_HEADER = 'x-myrmex-csrf';

/** Carries the half of a login that only the gateway's own origin can read. The cookie goes to every port of the host. */
export const PAGE_KEY_HEADER = 'x-myrmex-page-key';

/** On a plain port, the page sends a fresh value in the first, and believes an answer only with a proof in the second. */
export const NONCE_HEADER = 'x-myrmex-nonce';
export const ANSWER_PROOF_HEADER = 'x-myrmex-proof';

/** The proof is the HMAC-SHA-256, in hex and under the login's `answer_key`, of this text and then the answer's body. */
export function answerPreamble(nonce: string, request: { method: string; path: string }, status: number): string {
  return `${JSON.stringify([nonce, request.method, request.path, status])}\n`;
}

export const LoginCode = z.object({
  code: z.string(),
  expires_at: Timestamp,
  address: z.string().optional().describe('The IP address of a gateway that serves plain HTTP.'),
});
export type LoginCode = z.infer<typeof LoginCode>;

export const LoginRequest = z.strictObject({ code: z.string().max(200) });

export const Session = z.object({
  caller: Principal,
  is_vouched: z
    .boolean()
    .optional()
    .describe('True for a page that has no login to end: a proxy or a certificate lets it in.'),
});
export type Session = z.infer<typeof Session>;

export const StartedSession = Session.pick({ caller: true }).extend({
  page_key: z.string().describe('Send it as X-Myrmex-Page-Key with the cookie. It is given only this once.'),
  answer_key: z
    .string()
    .optional()
    .describe('From a gateway that serves plain HTTP: checks its answers. Never send it.'),
});
export type StartedSession = z.infer<typeof StartedSession>;

export const EndedSession = z.object({ ended: z.boolean().describe('False if there was none.') });
export type EndedSession = z.infer<typeof EndedSession>;
