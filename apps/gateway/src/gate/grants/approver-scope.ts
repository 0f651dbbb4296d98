import { EXECUTION_TOOL, type GrantedCall, isUpstreamCall, type Principal, tierExceeds } from '@myrmex/protocol';
import { coversHosts, type HostFinder, hasRole, mayUseTool, mayUseUpstream } from '../../access/rights.ts';

/** Whether the caller's scope has the hosts, servers and tools of all these calls. */
export async function coversCalls(
  agents: HostFinder,
  caller: Principal,
  calls: readonly GrantedCall[],
): Promise<boolean> {
  if (calls.some(isUpstreamCall)) return calls.every(({ agent_id, tool }) => mayUseUpstream(caller, agent_id, tool));
  const agentIds = calls.map(({ agent_id }) => agent_id);
  const tools = calls.map(({ tool }) => (tool === EXECUTION_TOOL ? 'run_command' : tool));
  return tools.every((tool) => mayUseTool(caller, tool)) && coversHosts(agents, caller, agentIds);
}

export async function mayApprove(
  agents: HostFinder,
  caller: Principal,
  calls: readonly GrantedCall[],
): Promise<boolean> {
  const isWithinTier = calls.every(({ tier }) => !tierExceeds(tier, caller.max_tier ?? 'admin'));
  return hasRole(caller, 'approve-only') && isWithinTier && coversCalls(agents, caller, calls);
}
