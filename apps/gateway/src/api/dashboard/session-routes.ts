import { createHmac } from 'node:crypto';
import {
  ANSWER_PROOF_HEADER,
  answerPreamble,
  BegunSignIn,
  EndedSession,
  LoginCode,
  LoginRequest,
  NONCE_HEADER,
  Session,
  SIGN_IN_RETURN_PATH,
  SignInAnswer,
  SignInRequest,
  StartedSession,
} from '@myrmex/protocol';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { Callers } from '../../access/callers.ts';
import type { OidcLogin } from '../../access/oidc-login.ts';
import { ANY_PERSON, requireRole } from '../../access/rights.ts';
import type { SessionCookie } from '../../access/session-cookie.ts';
import type { NewSession, Sessions } from '../../access/sessions.ts';
import type { Changes } from '../../store/changes.ts';
import { callerOf } from '../http/permission.ts';
import { type OwnPageParts, requireOwnHost, requireOwnPage } from '../http/provenance.ts';
import { evenWithoutDatabase, type Routes, route } from '../http/route-plugin.ts';

interface Parts extends OwnPageParts {
  callers: Callers;
  changes: Changes;
  oidcLogin: OidcLogin;
  sessions: Sessions;
  sessionCookie: SessionCookie;
}

export const sessionRoutes: Routes<Parts> = async (app, parts) => {
  const { callers, changes, oidcLogin, sessions, sessionCookie, setup, policy } = parts;
  const onRequest = async ({ headers }: FastifyRequest): Promise<void> => requireOwnPage(headers, parts);

  async function endSessionOf({ headers, ip }: FastifyRequest): Promise<boolean> {
    const secret = sessionCookie.secretIn(headers.cookie);
    return secret !== undefined && sessions.end(secret, ip);
  }

  async function logIn(
    { secret, caller }: NewSession,
    request: FastifyRequest,
    reply: FastifyReply,
  ): Promise<StartedSession> {
    // The browser is about to forget it, and could then never end it.
    await endSessionOf(request);
    reply.header('set-cookie', sessionCookie.set(secret));
    return { caller, page_key: sessionCookie.pageKeyOf(secret), answer_key: sessionCookie.answerKeyOf(secret) };
  }

  /** A request can only choose among the gateway's own names. */
  function redirectUriOf({ headers }: FastifyRequest): string {
    return new URL(SIGN_IN_RETURN_PATH, setup.publicUrl ?? requireOwnHost(headers, setup, policy())).href;
  }

  function hasLogin({ headers }: FastifyRequest): boolean {
    return sessionCookie.hasPageKey(sessionCookie.secretIn(headers.cookie) ?? '', headers);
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
    async (request, reply) => logIn(await sessions.start(request.body.code, request.ip), request, reply),
  );

  app.post(
    '/api/sign-in',
    {
      onRequest,
      ...route('public', "Begin a browser's login at the provider", { body: SignInRequest, response: BegunSignIn }),
    },
    (request) => oidcLogin.begin(redirectUriOf(request), request.body.afresh),
  );

  // The provider sends the browser to the page, which then asks this. So the cookie can stay SameSite=Strict.
  app.post(
    '/api/sign-in/finish',
    {
      onRequest,
      ...route('public', "Exchange the provider's answer for a cookie and its page key", {
        body: SignInAnswer,
        response: StartedSession,
      }),
    },
    async (request, reply) => {
      const identity = await oidcLogin.finish(redirectUriOf(request), request.body);
      await changes.catchUp();
      request.caller = await callers.admit(identity);
      requireRole(request.caller, ANY_PERSON.role, ANY_PERSON.or);
      return logIn(await sessions.startFor(request.caller, request.ip), request, reply);
    },
  );

  // The page asks this before it shows its halt button.
  app.get(
    '/api/session',
    evenWithoutDatabase(route(ANY_PERSON, 'Who is logged in', { response: Session })),
    async (request) => ({
      caller: callerOf(request),
      ...(request.via === 'dashboard' && !hasLogin(request) && { is_vouched: true }),
    }),
  );

  app.post(
    '/api/session/end',
    { onRequest, ...route('public', 'Log out', { response: EndedSession }) },
    async (request, reply) => {
      const ended = hasLogin(request) && (await endSessionOf(request));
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
