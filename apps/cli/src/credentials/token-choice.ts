import { resolve } from 'node:path';
import type { TokenSource } from '@myrmex/client';
import { TLS_ADVICE } from '@myrmex/client/node';
import { CliError } from '../base/cli-error.ts';
import type { Environment, GatewaySettings } from '../base/command.ts';
import { jobTokenSource, PERMISSION_ADVICE } from './job-token.ts';
import type { CertificatePaths } from './login-format.ts';
import { renewing } from './renewal.ts';
import { readLoginFor } from './saved-login.ts';
import { readTokenFile, tokenFileSource } from './token-file.ts';

interface Aim {
  url: string;
  certificate: CertificatePaths | undefined;
}

/** The first of a flag, a variable, the saved login and a CI job's identity. Null where a certificate stands alone. */
export function findToken(aim: Aim, flags: GatewaySettings, environment: Environment): string | TokenSource | null {
  const { url, certificate } = aim;
  const { variables, allVariables } = environment;
  const isPlain = new URL(url).protocol === 'http:';
  const given = (flags.token ?? variables.token)?.trim();
  if (given) return given;
  // An empty --token may be a script's unset variable, for which no other credential may stand in.
  if (given !== undefined)
    throw new CliError('USAGE', `the token for ${url} is empty`, 'Check --token and MYRMEX_TOKEN.');
  // A channel is opened with one token, and keeps to it.
  if (variables.tokenFile !== undefined) return (isPlain ? readTokenFile : tokenFileSource)(variables.tokenFile);
  const saved = savedToken(aim, environment.loginPath());
  if (saved) return saved;
  const job = certificate && !allVariables.MYRMEX_OIDC_AUDIENCE ? undefined : jobTokenSource(url, allVariables);
  if (job && !isPlain) return job;
  if (certificate) return null;

  const advice = [
    'Pass --token, set MYRMEX_TOKEN, or run "myrmex login". A saved token is used only for its own URL.',
    ...(job || variables.cert ? [`A CI job's identity and a client certificate need TLS. ${TLS_ADVICE}`] : []),
    ...(!job && allVariables.GITHUB_ACTIONS ? [PERMISSION_ADVICE] : []),
  ];
  throw new CliError('USAGE', `there is no token for ${url}`, advice.join('\n'));
}

/** The gateway prefers a token to a certificate, so a saved one would override the certificate that was asked for. */
function savedToken({ url, certificate }: Aim, path: string): string | TokenSource | undefined {
  const saved = readLoginFor(url, path);
  if (!saved || (certificate && resolve(certificate.cert) !== saved.certificate?.cert)) return undefined;
  const { token, provider } = saved;
  if (!provider) return token?.trim();
  return renewing(async (old) => (await import('./provider.ts')).renewLogin(path, saved.url, provider, old), provider);
}
