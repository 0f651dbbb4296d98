import * as z from 'zod';
import { AgentId, Id, PersonName, Tag } from '../values/names.ts';
import { Tier } from './tier.ts';
import { ScopedTool } from './tools.ts';

export const ROLES = ['orchestrator', 'auditor', 'approve-only', 'read-only', 'operator', 'approver', 'admin'] as const;
export const Role = z.enum(ROLES);
export type Role = z.infer<typeof Role>;

/** The roles whose rights each role has as well. They form no ladder: an operator may audit, but may not approve. */
const BUILDS_ON: Record<Role, readonly Role[]> = {
  orchestrator: [],
  auditor: [],
  'approve-only': [],
  'read-only': ['orchestrator', 'auditor'],
  operator: ['read-only'],
  approver: ['operator', 'approve-only'],
  admin: ['approver'],
};

/** Whether a holder of the role `held` may do all that the role `needed` may. */
export function roleIncludes(held: Role, needed: Role): boolean {
  return held === needed || BUILDS_ON[held].some((role) => roleIncludes(role, needed));
}

/** A host is in scope if `agents` names it or it has one of `tags`. Empty lists do not narrow. */
export const Scope = z.object({
  agents: z.array(AgentId).max(1000).default([]),
  tags: z.array(Tag).max(100).default([]),
  tools: z.array(ScopedTool).max(100).default([]),
  max_tier: Tier.optional(),
});
export type Scope = z.infer<typeof Scope>;

export function coversFleet({ agents, tags }: { agents: readonly string[]; tags: readonly string[] }): boolean {
  return agents.length === 0 && tags.length === 0;
}

/** Who is asking, and with which rights. */
export const Principal = Scope.extend({ token_id: Id, name: PersonName, role: Role, tools: z.array(z.string()) });
export type Principal = z.infer<typeof Principal>;
