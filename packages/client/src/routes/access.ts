import * as api from '@myrmex/protocol';
import { type Cancellable, type Requests, route } from '../http/requests.ts';

/** Logins, tokens, blocks and approvals. */
export function accessRoutes(http: Requests) {
  return {
    /** Needs no credential. */
    signInOptions(): Promise<api.SignInOptions> {
      return http.get('/api/sign-in', {}, api.SignInOptions);
    },

    createLoginCode(): Promise<api.LoginCode> {
      return http.post('/api/login-codes', {}, api.LoginCode);
    },

    /** This and the next four are for a browser, which keeps the cookie and the page key. */
    beginSignIn(afresh: boolean): Promise<api.BegunSignIn> {
      return http.post('/api/sign-in', { afresh }, api.BegunSignIn);
    },

    finishSignIn(answer: api.SignInAnswer): Promise<api.StartedSession> {
      return http.post('/api/sign-in/finish', answer, api.StartedSession);
    },

    startSession(code: string): Promise<api.StartedSession> {
      return http.post('/api/session', { code }, api.StartedSession);
    },

    session(): Promise<api.Session> {
      return http.get('/api/session', {}, api.Session);
    },

    endSession(): Promise<api.EndedSession> {
      return http.post('/api/session/end', {}, api.EndedSession);
    },

    createToken(request: api.TokenRequest): Promise<api.IssuedToken> {
      return http.post('/api/tokens', request, api.IssuedToken);
    },

    listTokens(): Promise<api.TokenList> {
      return http.get('/api/tokens', {}, api.TokenList);
    },

    revokeTokens(idOrName: string): Promise<api.RevokedTokens> {
      return http.post('/api/tokens/revoke', { token: idOrName }, api.RevokedTokens);
    },

    listCallers(): Promise<api.CallerList> {
      return http.get('/api/callers', {}, api.CallerList);
    },

    blockCaller(request: api.BlockRequest): Promise<api.BlockChange> {
      return http.post('/api/callers/block', request, api.BlockChange);
    },

    unblockCaller(request: api.UnblockRequest): Promise<api.BlockChange> {
      return http.post('/api/callers/unblock', request, api.BlockChange);
    },

    listApprovals(query: Partial<api.ApprovalQuery> = {}): Promise<api.ApprovalList> {
      return http.get('/api/approvals', query, api.ApprovalList);
    },

    approval(id: string): Promise<api.Approval> {
      return http.get(route`/api/approvals/${id}`, {}, api.Approval);
    },

    /** Rejects with HTTP status 409 where it is too late for this decision. */
    decideApproval(decision: api.ApprovalDecision, { signal }: Cancellable = {}): Promise<api.Approval> {
      return http.post('/api/approvals', decision, api.Approval, { signal });
    },

    grantPlan(request: api.StandingGrantRequest): Promise<api.Approval> {
      return http.post('/api/approvals/grant', request, api.Approval);
    },

    grantHunt(request: api.HuntGrantRequest): Promise<api.Approval> {
      return http.post('/api/approvals/grant-hunt', request, api.Approval);
    },
  };
}
