import { coversFleet, ROLES, Role, Scope, TIERS } from '@myrmex/protocol';
import * as z from 'zod';

export type Rights = Scope & { role: Role };

/** A role alone, or with a scope. */
export const GivenRights = z.union([Role, z.strictObject({ role: Role, ...Scope.shape })]);
export const GivenRoleMap = z.record(z.string().min(1), GivenRights);

export type RoleMap = ReadonlyMap<string, Rights>;

export function rightsFrom(given: z.infer<typeof GivenRights>): Rights {
  return typeof given === 'string' ? { role: given, ...Scope.parse({}) } : given;
}

export function roleMapFrom(given: z.infer<typeof GivenRoleMap> = {}): RoleMap {
  return new Map(Object.entries(given).map(([key, rights]) => [key, rightsFrom(rights)]));
}

/** Only these are kept of someone's groups, which may be hundreds. */
export function mappedAmong(groups: readonly string[], map: RoleMap): string[] {
  return [...new Set(groups)].filter((group) => map.has(group)).sort();
}

/**
 * The highest role wins, then the highest tier, then the most tools. Hosts add up only among entries that are otherwise
 * alike, since a role that is given for staging must never reach what another group may merely read.
 */
export function rightsOfGroups(groups: readonly string[], map: RoleMap): Rights | undefined {
  const matches = groups.flatMap((group) => map.get(group) ?? []);
  const [best] = matches.sort(
    (a, b) => ROLES.indexOf(b.role) - ROLES.indexOf(a.role) || tierRank(b) - tierRank(a) || toolRank(b) - toolRank(a),
  );
  if (!best) return undefined;
  const alike = matches.filter((each) => kindOf(each) === kindOf(best));
  const all = (list: 'agents' | 'tags'): string[] =>
    alike.some(coversFleet) ? [] : [...new Set(alike.flatMap((each) => each[list]))];
  return { ...best, agents: all('agents'), tags: all('tags') };
}

function tierRank({ max_tier = 'admin' }: Rights): number {
  return TIERS.indexOf(max_tier);
}

function toolRank({ tools }: Rights): number {
  return tools.length || Number.MAX_SAFE_INTEGER;
}

function kindOf(rights: Rights): string {
  return JSON.stringify([rights.role, tierRank(rights), [...rights.tools].sort()]);
}
