import {
  coversFleet,
  isUpstreamCall,
  type Principal,
  type Role,
  roleIncludes,
  type Tier,
  tierExceeds,
} from '@myrmex/protocol';
import { GatewayError } from '../base/errors.ts';
import type { HostScope } from '../store/agents.ts';

export interface HostFinder<Host extends { tags: readonly string[] } = { tags: readonly string[] }> {
  find(id: string): Promise<Host | undefined>;
}

export function coversHost(scope: HostScope, id: string, tags: readonly string[]): boolean {
  return coversFleet(scope) || scope.agents.includes(id) || tags.some((tag) => scope.tags.includes(tag));
}

export async function coversHosts(agents: HostFinder, scope: HostScope, ids: readonly string[]): Promise<boolean> {
  for (const id of new Set(ids)) {
    if (!coversHost(scope, id, []) && !coversHost(scope, id, (await agents.find(id))?.tags ?? [])) return false;
  }
  return true;
}

/** A host outside the scope gets the same answer whether it exists or not. */
export async function findInScope<Host extends { tags: readonly string[] }>(
  agents: HostFinder<Host>,
  caller: Principal,
  id: string,
): Promise<Host> {
  const agent = await agents.find(id);
  if (!coversHost(caller, id, agent?.tags ?? [])) {
    throw new GatewayError('OUT_OF_SCOPE', `this caller's scope holds no agent "${id}"; see "myrmex agent list"`);
  }
  if (!agent) throw new GatewayError('AGENT_UNKNOWN', `no agent "${id}" is enrolled; see "myrmex agent list"`);
  return agent;
}

/** The least role that something needs, and another that will do as well. */
export interface NeededRole {
  role: Role;
  or?: Role;
}

/** Every role but that of an orchestrator. */
export const ANY_PERSON: NeededRole = { role: 'auditor', or: 'approve-only' };

export function hasRole(caller: Principal, role: Role, or: Role = role): boolean {
  return roleIncludes(caller.role, role) || roleIncludes(caller.role, or);
}

export function requireRole(caller: Principal, role: Role, or?: Role): void {
  if (hasRole(caller, role, or)) return;
  const needed = or ? `${role} or ${or}` : role;
  throw new GatewayError('ROLE_FORBIDS', `this needs the role ${needed}, and this caller has the role ${caller.role}`);
}

/**
 * An approver may approve the calls that an operator with the same scope could make. This gives that operator, to hold
 * calls against. Never send a call with it.
 */
export function reachOfApprover(approver: Principal): Principal {
  requireRole(approver, 'approve-only');
  return { ...approver, role: 'operator' };
}

/** Guards whatever would let a narrowed token widen itself, or see past its scope. */
export function requireUnscoped(caller: Principal): void {
  if (coversFleet(caller) && caller.tools.length === 0 && (caller.max_tier ?? 'admin') === 'admin') return;
  throw new GatewayError('OUT_OF_SCOPE', 'this concerns the whole fleet, so it needs a caller without a scope');
}

export function mayUseTool(caller: Principal, tool: string): boolean {
  return caller.tools.length === 0 || caller.tools.includes(tool);
}

export function requireTool(caller: Principal, tool: string): void {
  if (mayUseTool(caller, tool)) return;
  throw new GatewayError('OUT_OF_SCOPE', `this caller may not use ${tool}; its tools are ${caller.tools.join(', ')}`);
}

/** A token with a scope of hosts or tools reaches an upstream server only if that scope names it. */
export function mayUseUpstream(caller: Principal, server: string, tool: string): boolean {
  if (caller.tools.length === 0) return coversHost(caller, server, []);
  return caller.tools.includes(tool) || caller.tools.includes(`${server}__*`);
}

export function maySeeUpstream(caller: Principal, server: string): boolean {
  if (caller.tools.length === 0) return coversHost(caller, server, []);
  return caller.tools.some((tool) => isUpstreamCall({ agent_id: server, tool }));
}

export function requireUpstream(caller: Principal, server: string, tool: string): void {
  if (mayUseUpstream(caller, server, tool)) return;
  throw new GatewayError('OUT_OF_SCOPE', `this caller's scope does not name ${tool}; see "myrmex tool list"`);
}

export function requireTier(caller: Principal, tier: Tier): void {
  requireRole(caller, 'read-only');
  if (!hasRole(caller, 'operator') && tier !== 'read') {
    throw new GatewayError('ROLE_FORBIDS', `this call has tier ${tier}, and the role read-only allows only tier read`);
  }
  if (caller.max_tier && tierExceeds(tier, caller.max_tier)) {
    throw new GatewayError('TIER_TOO_HIGH', `this call has tier ${tier}, and this caller stops at ${caller.max_tier}`);
  }
}
