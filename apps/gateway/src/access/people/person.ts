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
  /** Those of `makers` whose token it stays. */
  owners: z.array(z.string()),
  /** True for the gateway's own admin token, which issues tokens for other people. */
  is_issuer: z.boolean(),
});
export type Person = z.infer<typeof Person>;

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
    owners: [...new Set([...(maker.is_issuer ? [] : maker.names), ...maker.owners])],
  };
}

/** Whether the two count as one to an approval. Two tokens from one issuer do not, or there could be no second person. */
export function areOnePerson(one: Person, other: Person, declared: SamePeople): boolean {
  return (
    namesMeet(ownNamesOf(one), ownNamesOf(other), declared) ||
    namesMeet(one.names, other.makers, declared) ||
    namesMeet(one.makers, other.names, declared)
  );
}

export function ownNamesOf({ names, owners }: Person): string[] {
  return [...names, ...owners];
}

/** A bare name also meets an address that begins with it, as a certificate's "alice" meets "alice@example.com". */
export function namesMeet(some: readonly string[], others: readonly string[], declared: SamePeople): boolean {
  const meet = (left: readonly string[], right: readonly string[]): boolean =>
    left.some((a) => right.some((b) => a === b || a.startsWith(`${b}@`) || b.startsWith(`${a}@`)));
  return meet(some, others) || declared.some((names) => meet(some, names) && meet(others, names));
}

/** Whose request, grant or halt something is goes by the name alone. */
export function isSameName(name: string, other: string): boolean {
  return name.toLowerCase() === other.toLowerCase();
}
