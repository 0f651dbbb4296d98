import * as z from 'zod';
import { Principal, Role } from '../calls/principal.ts';
import { Timestamp } from '../values/names.ts';
import { TokenSummary } from './tokens.ts';

export const KnownCaller = Principal.extend({
  role: Role.nullable().describe('Null for someone to whom the config no longer gives one.'),
  way: z.enum(['token', 'config', 'oidc', 'job', 'cert', 'proxy']),
  state: z.enum(['active', 'blocked', 'expired', 'revoked', 'unmapped']),
  owner: z.string().optional().describe('Who made the token under another name, and whose token it stays.'),
});
export type KnownCaller = z.infer<typeof KnownCaller>;

export const CallerBlock = z.object({
  name: z.string(),
  aliases: z.array(z.string()).describe('The other names under which this person has come in, which it covers too.'),
  blocked_by: z.string(),
  time: Timestamp,
  reason: z.string().nullable(),
});
export type CallerBlock = z.infer<typeof CallerBlock>;

export const CallerList = z.object({ callers: z.array(KnownCaller), blocks: z.array(CallerBlock) });
export type CallerList = z.infer<typeof CallerList>;

export const UnblockRequest = z.strictObject({
  name: z
    .string()
    .trim()
    .regex(/^\P{C}{1,256}$/u, { error: 'expected a name of 1 to 256 characters, on one line' }),
});
export type UnblockRequest = z.infer<typeof UnblockRequest>;

export const BlockRequest = UnblockRequest.extend({
  reason: z.string().min(1).max(1000).optional().describe('Logged, and shown to admins only.'),
});
export type BlockRequest = z.infer<typeof BlockRequest>;

export const BlockChange = z.object({
  block: CallerBlock,
  callers: z.array(KnownCaller).describe('The credentials that the block covers or covered, as they are now.'),
  revoked_approvals: z.array(z.string()).describe('The open ones that the person gave or asked for.'),
  remaining: z
    .array(TokenSummary)
    .describe('Tokens that the person holds or made, and that the new block does not cover.'),
});
export type BlockChange = z.infer<typeof BlockChange>;
