import { setTimeout as sleep } from 'node:timers/promises';
import { ClientError, type TokenSource } from '@myrmex/client';
import { errorInfo, tryParseJson } from '@myrmex/protocol';
import * as z from 'zod';
import { CliError } from '../base/cli-error.ts';
import { dated, type ExpiringToken, isSafeUrl, providerDown, renewing } from './renewal.ts';
import { normalUrl } from './saved-login.ts';

const TIMEOUT_MS = 10_000;
const PAUSES_MS = [250, 1000];
const RUNNER = 'the token service of GitHub Actions';

export const PERMISSION_ADVICE = 'On GitHub Actions, give the job "permissions: id-token: write".';

/**
 * The identity token of a job on GitHub Actions, if this is one that may have it. The gateway has no say in the
 * audience, or it could ask for a token that a cloud accepts.
 */
export function jobTokenSource(gatewayUrl: string, variables: NodeJS.ProcessEnv): TokenSource | undefined {
  const { ACTIONS_ID_TOKEN_REQUEST_URL: given, ACTIONS_ID_TOKEN_REQUEST_TOKEN: secret } = variables;
  if (!given || !secret) return undefined;
  if (!isSafeUrl(given)) throw new CliError('USAGE', 'ACTIONS_ID_TOKEN_REQUEST_URL is not an https:// URL');
  const url = new URL(given);
  url.searchParams.set('audience', variables.MYRMEX_OIDC_AUDIENCE || normalUrl(gatewayUrl));
  return renewing(async () => {
    for (let attempt = 0; ; attempt++) {
      try {
        return await askRunner(url, secret);
      } catch (error) {
        if (error instanceof ClientError) throw error;
        const pauseMs = PAUSES_MS[attempt];
        if (pauseMs === undefined) throw providerDown(RUNNER, error, 'Nothing was sent to the gateway. Try again.');
        await sleep(pauseMs);
      }
    }
  });
}

async function askRunner(url: URL, secret: string): Promise<ExpiringToken> {
  const headers = { authorization: `Bearer ${secret}`, accept: 'application/json' };
  const response = await fetch(url, { headers, redirect: 'error', signal: AbortSignal.timeout(TIMEOUT_MS) });
  const [{ status }, body] = [response, await response.text()];
  if (status === 401 || status === 403) {
    const message = `${RUNNER} gives this job no token (HTTP ${status})`;
    throw new ClientError('rejected', errorInfo('TOKEN_INVALID', message, PERMISSION_ADVICE), 401);
  }
  const token = dated(z.object({ value: z.string() }).safeParse(tryParseJson(body)).data?.value ?? '');
  if (!response.ok || !token) throw new Error(`its answer (HTTP ${status}) holds no token`);
  return token;
}
