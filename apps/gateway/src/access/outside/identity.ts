import { sha256 } from '@myrmex/audit/node';
import { TASK_CALLER_PREFIX, TokenName } from '@myrmex/protocol';
import * as z from 'zod';
import { GATEWAY_ITSELF, isSameName } from '../people/person.ts';

/** A caller's id begins with its way in, so both logs show it. */
const WAYS = ['oidc', 'job', 'cert', 'proxy'] as const;
export type Way = (typeof WAYS)[number];

/** Someone for whom another party vouches. It holds nothing secret, and says nothing of rights. */
export const Identity = z.object({
  way: z.enum(WAYS),
  /** Who vouches, where that can be more than one: the issuer of a token. */
  issuer: z.string(),
  /** What that party knows them by for good. */
  subject: z.string(),
  /** As it was given. See `nameFor`. */
  name: z.string(),
  aliases: z.array(z.string()),
  /** What the config's maps are held against, such as their groups. */
  facts: z.record(z.string(), z.array(z.string())),
});
export type Identity = z.infer<typeof Identity>;

export function wayOf(id: string): Way | undefined {
  return WAYS.find((way) => id.startsWith(`${way}_`));
}

/** Stays the same when a provider renames the person. */
export function subjectKeyOf({ way, issuer, subject }: Identity): string {
  return `${way}:${sha256(JSON.stringify([issuer, subject])).slice(0, 32)}`;
}

const MARKED = / [0-9a-f]{16}$/i;

/** Logs and hosts take only short ASCII names. Any other is shown as near as can be, with a mark that keeps it apart. */
export function nameFor(given: string): string {
  if (TokenName.safeParse(given).success && !MARKED.test(given) && !isSameName(given, GATEWAY_ITSELF)) return given;
  const plain = given
    .normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .replace(/[^A-Za-z0-9 ._@+-]+/g, '_')
    .replace(/^[^A-Za-z0-9]+/, '');
  const start = plain.toLowerCase().startsWith(TASK_CALLER_PREFIX) ? plain.replace('.', '_') : plain;
  return `${start.slice(0, 47) || 'user'} ${sha256(given).slice(0, 16)}`;
}
