import * as z from 'zod';
import { Principal, Role, Scope } from '../calls/principal.ts';
import { Timestamp, TokenName } from '../values/names.ts';

const DAY_SECONDS = 86_400;

export const TokenRequest = z.strictObject({
  name: TokenName,
  role: Role,
  ...Scope.shape,
  ttl_seconds: z
    .int()
    .min(1)
    .max(3650 * DAY_SECONDS)
    .default(30 * DAY_SECONDS),
});
export type TokenRequest = z.input<typeof TokenRequest>;

export const TokenSummary = Principal.extend({
  source: z.enum(['issued', 'config']),
  state: z.enum(['active', 'expired', 'revoked']),
  created_at: Timestamp.nullable(),
  created_by: z.string().nullable(),
  owner: z.string().optional().describe('Who made it under another name, and whose token it stays.'),
  expires_at: Timestamp.nullable(),
});
export type TokenSummary = z.infer<typeof TokenSummary>;

export const IssuedToken = TokenSummary.extend({ token: z.string().describe('Shown once, and stored nowhere.') });
export type IssuedToken = z.infer<typeof IssuedToken>;

export const TokenList = z.object({ tokens: z.array(TokenSummary) });
export type TokenList = z.infer<typeof TokenList>;

export const RevokedTokens = TokenList.extend({
  remaining: z
    .array(TokenSummary)
    .default([])
    .describe('Tokens that still work, and that the same person holds or made.'),
  has_other_ways: z.boolean().default(false).describe('The gateway also lets in callers who have no token.'),
});
export type RevokedTokens = z.infer<typeof RevokedTokens>;

export const RevokeTokenRequest = z.strictObject({
  token: z.string().min(1).max(64).describe("A token's id, or a name to revoke all of that person's tokens."),
});
