import { SignInOptions } from '@myrmex/protocol';
import type { OidcSettings } from '../../access/outside/oidc-settings.ts';
import { type Providers, scopesAt } from '../../access/outside/providers.ts';
import { type Routes, route } from '../http/route-plugin.ts';

interface Parts {
  providers: Providers;
  policy: () => { outside: { oidc: OidcSettings } };
}

export const signInRoutes: Routes<Parts> = async (app, { providers, policy }) => {
  app.get(
    '/api/sign-in',
    route('public', 'Where people and CI jobs get a token', { response: SignInOptions }),
    async () => {
      const { login, jobs } = policy().outside.oidc;
      const job_audiences = [...new Set(jobs.map(({ audience }) => audience))];
      if (!login) return { oidc: null, job_audiences };
      const { issuer, cliClientId, audiences } = login;
      const scopes = scopesAt(await providers.get(issuer).catch(() => undefined), login);
      return { oidc: { issuer, client_id: cliClientId ?? null, scopes, audiences }, job_audiences };
    },
  );
};
