import type { FastifyInstance } from 'fastify';
import * as z from 'zod';
import type { OidcSettings } from '../../access/outside/oidc-settings.ts';
import { type Providers, scopesAt } from '../../access/outside/providers.ts';
import { GatewayError } from '../../base/errors.ts';
import { resourceOf, type Setup } from '../../base/settings.ts';
import { bearerOf } from '../http/credentials.ts';
import { type Routes, route } from '../http/route-plugin.ts';

const WELL_KNOWN = '/.well-known/oauth-protected-resource';

const ResourceMetadata = z.object({
  resource: z.string(),
  resource_name: z.string(),
  authorization_servers: z.array(z.string()),
  bearer_methods_supported: z.array(z.string()),
  scopes_supported: z.array(z.string()).optional(),
});

export interface DiscoveryParts {
  setup: Setup;
  providers: Providers;
  policy: () => { outside: { oidc: OidcSettings } };
}

/** Protected resource metadata, by RFC 9728. Each document must name the resource from which its own address follows. */
export const discoveryRoutes: Routes<DiscoveryParts> = async (app, { setup, providers, policy }) => {
  for (const [path, what] of Object.entries({ '': 'the gateway', '/mcp': 'MCP' })) {
    const summary = `Which provider gives tokens for ${what}`;
    app.get(WELL_KNOWN + path, route('public', summary, { response: ResourceMetadata }), async () => {
      const { login } = policy().outside.oidc;
      if (!login)
        throw new GatewayError('NOT_FOUND', "the gateway's config has no oidc_issuer; send a token of its own");
      const provider = await providers.get(login.issuer).catch(() => undefined);
      // Such a client needs no ID token.
      const scopes = scopesAt(provider, login).filter((scope) => scope !== 'openid');
      return {
        resource: resourceOf(setup) + path,
        resource_name: 'Myrmex',
        authorization_servers: [login.issuer],
        bearer_methods_supported: ['header'],
        ...(scopes.length > 0 && { scopes_supported: scopes }),
      };
    });
  }
};

/** Has each 401 of these routes lead to the metadata. The scopes are only there, so that no refusal waits for the provider. */
export function pointToMetadata(app: FastifyInstance, { setup, policy }: DiscoveryParts): void {
  app.addHook('onSend', (request, reply, _body, done) => {
    if (reply.statusCode === 401 && policy().outside.oidc.login) {
      const error = bearerOf(request) ? 'error="invalid_token", ' : '';
      reply.header('www-authenticate', `Bearer ${error}resource_metadata="${resourceOf(setup)}${WELL_KNOWN}/mcp"`);
    }
    done();
  });
}
