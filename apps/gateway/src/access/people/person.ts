import { printable } from '@myrmex/protocol';
import * as z from 'zod';

/**
 * Who is behind a credential, as far as the gateway can tell. Every entry is in lower case. It serves only to refuse:
 * a name in here never gives a right, so it may hold names that the person chose.
 */
export const Person = z.object({
  /** Their name, and then all else that their credential calls them. */
  names: z.array(z.string()),
  /** The names of those who made their token, or a token that led to it. */
  makers: z.array(z.string()),
  /** Those of `makers` whose token it stays. The person with whom the chain began comes first. */
  owners: z.array(z.string()),
  /** True for the gateway's own admin token, which issues tokens for other people. */
  is_issuer: z.boolean(),
  /** The time of the last block before the gateway issued this admin token, which is the way back in past all of those. */
  after_block: z.string().optional(),
});
export type Person = z.infer<typeof Person>;

/** Stands in the log for what is done on the gateway's own machine. A caller of this name could clear a restore's halt as their own. */
export const GATEWAY_ITSELF = 'myrmex-gateway';

/** Sets of names that the config declares to be one person's. */
export type SamePeople = readonly (readonly string[])[];

export function personNamed(...names: string[]): Person {
  return { names: [...new Set(names.map((name) => name.toLowerCase()))], makers: [], owners: [], is_issuer: false };
}

/** Who is behind a token that `maker` makes under this name. */
export function personMadeBy(maker: Person, name: string): Person {
  if (maker.names[0] === name.toLowerCase()) return maker;
  return {
    ...personNamed(name),
    makers: [...new Set([...maker.names, ...maker.makers])],
    owners: [...new Set([...maker.owners, ...(maker.is_issuer ? [] : maker.names)])],
  };
}

/** A person, and what a message calls them. */
export interface Party {
  name: string;
  person: Person;
}

/** Why the two count as one to an approval, if they do. Two tokens from one issuer do not, or there could be no second person. */
export function whyOnePerson(one: Party, other: Party, declared: SamePeople): string | undefined {
  const shared = one.person.names.find((name) => namesMeet([name], other.person.names, []));
  if (shared)
    return isSubjectKey(shared) ? 'both have one account at the provider' : `both go by "${printable(shared)}"`;
  if (namesMeet(one.person.names, other.person.names, declared))
    return "same_person in the gateway's config lists both";
  for (const [maker, made] of [
    [one, other],
    [other, one],
  ] as const)
    if (namesMeet(maker.person.names, made.person.makers, declared))
      return `${maker.name} made the token of ${made.name}, or one that led to it`;
  const owner = one.person.owners.find((name) => namesMeet([name], other.person.owners, declared));
  return owner && `${isSubjectKey(owner) ? 'one person' : printable(owner)} made the tokens of both`;
}

export function ownNamesOf({ names, owners }: Person): string[] {
  return [...names, ...owners];
}

/** Whether this entry is what a provider knows someone by for good, which no reader would know them by. */
export function isSubjectKey(name: string): boolean {
  return /^[a-z]+:[0-9a-f]{32}$/.test(name);
}

export function namesMeet(some: readonly string[], others: readonly string[], declared: SamePeople): boolean {
  return meet(withDeclared(some, declared), others);
}

/** Adds all that the config declares to be the same person, also by way of a second set. */
function withDeclared(names: readonly string[], declared: SamePeople): readonly string[] {
  const linked = declared.find((set) => meet(names, set));
  return linked
    ? withDeclared(
        [...names, ...linked],
        declared.filter((set) => set !== linked),
      )
    : names;
}

/** A bare name also meets an address that begins with it, as a certificate's "alice" meets "alice@example.com". */
function meet(some: readonly string[], others: readonly string[]): boolean {
  return some.some((a) => others.some((b) => a === b || a.startsWith(`${b}@`) || b.startsWith(`${a}@`)));
}

/** Whose request, grant or halt something is goes by the name alone. */
export function isSameName(name: string, other: string): boolean {
  return name.toLowerCase() === other.toLowerCase();
}
