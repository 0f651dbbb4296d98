import { IssuedToken, RevokedTokens, RevokeTokenRequest, TokenList, TokenRequest } from '@myrmex/protocol';
import type { Callers } from '../../access/callers.ts';
import type { Tokens } from '../../access/tokens.ts';
import type { KnownCallers } from '../../features/callers/known-callers.ts';
import { callerOf } from '../http/permission.ts';
import { type Routes, route } from '../http/route-plugin.ts';

export const tokenRoutes: Routes<{ tokens: Tokens; callers: Callers; knownCallers: KnownCallers }> = async (
  app,
  { tokens, callers, knownCallers },
) => {
  const fleetAdmin = { role: 'admin', unscoped: true } as const;

  app.post(
    '/api/tokens',
    route(fleetAdmin, 'Issue a token', { body: TokenRequest, response: IssuedToken }),
    async (request) => {
      const maker = callerOf(request);
      return tokens.issue(request.body, { name: maker.name, person: await callers.personOf(maker) });
    },
  );

  app.get(
    '/api/tokens',
    route(fleetAdmin, 'List tokens, without their secrets', { response: TokenList }),
    async () => ({ tokens: await tokens.list() }),
  );

  app.post(
    '/api/tokens/revoke',
    route(fleetAdmin, 'Revoke tokens', { body: RevokeTokenRequest, response: RevokedTokens }),
    (request) => knownCallers.revokeTokens(request.body.token, callerOf(request).name),
  );
};
