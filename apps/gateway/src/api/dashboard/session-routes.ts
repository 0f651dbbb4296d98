import { createHmac } from 'node:crypto';
import {
  ANSWER_PROOF_HEADER,
  answerPreamble,
  EndedSession,
  LoginCode,
  LoginRequest,
  NONCE_HEADER,
  Session,
  StartedSession,
} from '@myrmex/protocol';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { ANY_PERSON } from '../../access/rights.ts';
import type { SessionCookie } from '../../access/session-cookie.ts';
import type { Sessions } from '../../access/sessions.ts';
import { callerOf } from '../http/permission.ts';
import { type OwnPageParts, requireOwnPage } from '../http/provenance.ts';
import { evenWithoutDatabase, type Routes, route } from '../http/route-plugin.ts';

export const sessionRoutes: Routes<OwnPageParts & { sessions: Sessions; sessionCookie: SessionCookie }> = async (
  app,
  parts,
) => {
  const { sessions, sessionCookie, setup } = parts;
  const onRequest = async ({ headers }: FastifyRequest): Promise<void> => requireOwnPage(headers, parts);

  async function endSessionOf({ headers, ip }: FastifyRequest): Promise<boolean> {
    const secret = sessionCookie.secretIn(headers.cookie);
    return secret !== undefined && sessions.end(secret, ip);
  }

  app.post(
    '/api/login-codes',
    route(ANY_PERSON, 'Make a single-use code that logs a browser in as the caller', { response: LoginCode }),
    async (request) => ({
      ...(await sessions.invite(callerOf(request), request.ip)),
      address: setup.tls === 'off' ? request.socket.localAddress : undefined,
    }),
  );

  app.post(
    '/api/session',
    {
      onRequest,
      ...route('public', 'Exchange a login code for a cookie and its page key', {
        body: LoginRequest,
        response: StartedSession,
      }),
    },
    async (request, reply) => {
      const { secret, caller } = await sessions.start(request.body.code, request.ip);
      // The browser is about to forget it, and could then never end it.
      await endSessionOf(request);
      reply.header('set-cookie', sessionCookie.set(secret));
      return { caller, page_key: sessionCookie.pageKeyOf(secret), answer_key: sessionCookie.answerKeyOf(secret) };
    },
  );

  // The page asks this before it shows its halt button.
  app.get(
    '/api/session',
    evenWithoutDatabase(route(ANY_PERSON, 'Who is logged in', { response: Session })),
    async (request) => ({
      caller: callerOf(request),
    }),
  );

  app.post(
    '/api/session/end',
    { onRequest, ...route('public', 'Log out', { response: EndedSession }) },
    async (request, reply) => {
      const secret = sessionCookie.secretIn(request.headers.cookie) ?? '';
      const ended = sessionCookie.hasPageKey(secret, request.headers) && (await endSessionOf(request));
      reply.header('set-cookie', sessionCookie.clear());
      return { ended };
    },
  );
};

/** Lets an open page notice that a stranger has taken the gateway's plain port, and makes up its answers. */
export function proveAnswers(app: FastifyInstance, cookie: SessionCookie): void {
  app.addHook('onSend', ({ headers, method, url: path }, reply, body, done) => {
    const nonce = headers[NONCE_HEADER];
    const secret = nonce && cookie.secretIn(headers.cookie);
    const key = secret && cookie.answerKeyOf(secret);
    if (key && typeof body === 'string') {
      const preamble = answerPreamble(String(nonce), { method, path }, reply.statusCode);
      reply.header(ANSWER_PROOF_HEADER, createHmac('sha256', key).update(preamble).update(body).digest('hex'));
    }
    done();
  });
}
