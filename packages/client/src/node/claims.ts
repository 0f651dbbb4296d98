import { tryParseJson } from '@myrmex/protocol';
import * as z from 'zod';

const Claims = z.object({
  iss: z.string(),
  aud: z.union([z.string(), z.array(z.string())]).default([]),
  iat: z.number().optional(),
  exp: z.number(),
});

/** What a provider's JWT says of itself, unchecked. Undefined for any other token: the gateway's own name no issuer. */
export function providerClaimsOf(token: string): z.infer<typeof Claims> | undefined {
  const [, payload] = /^[\w-]+\.([\w-]+)\.[\w-]+$/.exec(token) ?? [];
  return payload ? Claims.safeParse(tryParseJson(Buffer.from(payload, 'base64url').toString())).data : undefined;
}

export const TLS_ADVICE = 'Set "tls": true in the gateway\'s config, restart it, and use its https:// URL.';
