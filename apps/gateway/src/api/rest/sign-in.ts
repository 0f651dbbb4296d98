import { SignInOptions } from '@myrmex/protocol';
import { type Providers, scopesAt } from '../../access/outside/providers.ts';
import { type CredentialParts, voucherOf } from '../http/credentials.ts';
import { type Routes, route } from '../http/route-plugin.ts';

export const signInRoutes: Routes<CredentialParts & { providers: Providers }> = async (app, parts) => {
  const { providers, policy, setup } = parts;
  app.get('/api/sign-in', route('public', 'Where people get a token', { response: SignInOptions }), async (request) => {
    const { login } = policy().outside.oidc;
    const common = voucherOf(request, parts) && { is_vouched: true };
    if (!login) return { oidc: null, ...common };
    const { issuer, clientId, cliClientId, audiences } = login;
    const provider = await providers.get(issuer).catch(() => undefined);
    // A provider that is down keeps its button, which then says what is wrong.
    const logsIn = clientId && (!provider || provider.metadata.authorization_endpoint);
    return {
      oidc: { issuer, client_id: cliClientId ?? null, scopes: scopesAt(provider, login), audiences },
      ...(logsIn && { dashboard: { origin: setup.publicUrl && new URL(setup.publicUrl).origin } }),
      ...common,
    };
  });
};
