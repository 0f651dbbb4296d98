import { readFileSync } from 'node:fs';
import { validateHeaderValue } from 'node:http';
import type { ConfigFile } from '@myrmex/config';
import { DEFAULT_PORTS, messageOf, ReachedHost, SANDBOX_PORTS, type Site } from '@myrmex/protocol';
import { isSecretName } from '@myrmex/secrets';
import * as z from 'zod';
import { TrialError } from '../base/trial-error.ts';
import { PROVIDER_NAMES } from './placeholders.ts';

/** A real service that a runtime may call while it is recorded. */
const RealService = z.strictObject({
  upstream: z
    .url({ protocol: /^https?$/ })
    .regex(/^\w+:\/\/[^/@?#]+\/?$/, {
      error: 'expected only a scheme, a host and a port, such as http://127.0.0.1:8080',
    })
    .optional(),
  plain_http: z.boolean().optional(),
  ca: z.string().min(1).optional(),
  bearer_token: z.string().min(1).optional(),
  headers: z.record(z.string().regex(/^[\w-]+$/), z.string()).optional(),
});
type RealService = z.infer<typeof RealService>;

export const RealServices = z.record(ReachedHost, RealService).superRefine((services, context) => {
  for (const host of Object.keys(services)) {
    const { name, port } = siteOf(host, {});
    const refuse = (message: string): void => context.addIssue({ code: 'custom', path: [host], message });
    if (PROVIDER_NAMES.includes(name)) refuse('this name leads to the host\'s "model"; remove it');
    if (Object.values(SANDBOX_PORTS).includes(port)) refuse(`the sandbox uses port ${port} itself`);
    if (/(^|\.)\d+$/.test(name) && name !== '127.0.0.1') refuse('the sandbox cannot lead an address out; use a name');
  }
});

/** Where one host's requests go. The target has no say in any of this. */
export interface Upstream {
  readonly host: string;
  readonly site: Site;
  readonly origin: string;
  readonly ca: string | undefined;
  readonly headers: Record<string, string>;
  readonly secrets: string[];
}

export function secretTextsOf(services: Record<string, RealService> = {}): string[] {
  return Object.values(services).flatMap(({ bearer_token = '', headers = {} }) => [
    bearer_token,
    ...Object.values(headers),
  ]);
}

export function upstreamOf(
  config: ConfigFile<unknown>,
  runtime: string,
  services: Record<string, RealService>,
  host: string,
): Upstream {
  const service = Object.hasOwn(services, host) ? services[host] : undefined;
  if (!service) throw new TrialError(`runtime "${runtime}" may not reach ${host}; add it to runtimes.${runtime}.reach`);
  const path = ['runtimes', runtime, 'reach', host];
  const { upstream = `${service.plain_http ? 'http' : 'https'}://${host}`, ca, bearer_token } = service;
  const token = bearer_token && config.resolveSecret(bearer_token, [...path, 'bearer_token']);
  const given = Object.entries(service.headers ?? {}).map(([name, text]): [string, string] => [
    name.toLowerCase(),
    config.resolveSecret(text, [...path, 'headers', name]),
  ]);
  const headers = { ...Object.fromEntries(given), ...(token && { authorization: `Bearer ${token}` }) };
  // A service may repeat a credential without the word before it.
  const secrets = given
    .filter(([name, value]) => isSecretName(name) || !Object.values(service.headers ?? {}).includes(value))
    .flatMap(([, value]) => [value, value.replace(/^\w+ /, '')]);
  try {
    for (const [name, value] of Object.entries(headers)) validateHeaderValue(name, value);
    const pem = ca && readFileSync(config.resolvePath(ca), 'utf8');
    const origin = new URL(upstream).origin;
    return {
      host,
      site: siteOf(host, service),
      origin,
      ca: pem,
      headers,
      secrets: [...secrets, ...(token ? [token] : [])],
    };
  } catch (error) {
    throw config.error([{ path, message: messageOf(error) }]);
  }
}

function siteOf(host: string, { plain_http }: RealService): Site {
  const [name = '', port = DEFAULT_PORTS[plain_http ? 'http' : 'https']] = host.split(':');
  return { name, port: Number(port), isTls: !plain_http };
}
