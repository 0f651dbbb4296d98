import type { TLSSocket } from 'node:tls';
import { GatewayId, Hex32, Signature, tryParseJson } from '@myrmex/protocol';
import * as z from 'zod';

/*
 * A newcomer opens a channel whose key is its token's secret. Every gateway can work that out from the invitation's name
 * and the token key, and nobody else can: no balancer in between, and nobody who only reads the database. So the channel
 * proves each end to the other, and all secrets travel inside it.
 */

export const INVITATION_HEADER = 'x-myrmex-invitation';
/** In its place, where the key comes from `gateway_join_secret`. */
export const SELF_INVITATION_HEADER = 'x-myrmex-self-invitation';
export const JOIN_PATH = '/join/1';

const PREFIX = 'myrmex-gateway-v1.';

const GatewayToken = z.object({
  url: z.url(),
  gateway_id: GatewayId,
  name: Hex32,
  secret: Hex32,
  is_self: z.boolean().optional(),
});
export type GatewayToken = z.infer<typeof GatewayToken>;

export function encodeGatewayToken(token: GatewayToken): string {
  return PREFIX + Buffer.from(JSON.stringify(token)).toString('base64url');
}

export function decodeGatewayToken(text: string): GatewayToken | undefined {
  if (!text.startsWith(PREFIX)) return undefined;
  return GatewayToken.safeParse(tryParseJson(Buffer.from(text.slice(PREFIX.length), 'base64url').toString())).data;
}

/** What the newcomer signs with its host key. Without this, a used token and a public key would fetch the secrets again. */
export function joinProofText(channel: TLSSocket): string {
  const binding = channel.exportKeyingMaterial(32, 'EXPORTER-myrmex-join', Buffer.from('v1'));
  return `myrmex-gateway-join-v1\n${binding.toString('hex')}`;
}

export const JoinRequest = z.object({
  gateway_id: GatewayId,
  public_key: Hex32,
  proof: Signature,
  needs_database_url: z.boolean(),
});
export type JoinRequest = z.infer<typeof JoinRequest>;

export const JoinAnswer = z.object({
  inviter: z.object({ gateway_id: GatewayId, public_key: Hex32 }),
  token_key: z.string(),
  database_url: z.string().optional(),
  /** Given where it is self-made. */
  certificate: z.object({ cert: z.string(), key: z.string() }).optional(),
  /** How the inviter is set up. */
  tls: z.enum(['off', 'self-made', 'own']),
  address: z.object({ host: z.string(), port: z.int() }),
  gateway_timeout_seconds: z.number(),
  drain_seconds: z.number(),
  /** Its `public_url`, if that is not its own machine's. */
  balancer_url: z.string().optional(),
});
export type JoinAnswer = z.infer<typeof JoinAnswer>;
