import type { Principal, Scenario } from '@myrmex/protocol';
import { tagsIn } from '@myrmex/scenario';
import { GatewayError } from '../base/errors.ts';
import type { AgentStore } from '../store/agents.ts';

/**
 * Finds the hosts of each group that the scenarios name by tag. Offline hosts belong to it too, and a caller who may
 * use only some of it is refused, since a test of part of a cluster would pass for one of the whole.
 */
export async function taggedHosts(
  agents: AgentStore,
  caller: Principal,
  scenarios: readonly Scenario[],
  rebound: readonly string[],
): Promise<Map<string, string[]>> {
  const tagged = new Map<string, string[]>();
  for (const tag of tagsIn(scenarios, rebound)) {
    const [ids, usable] = [await agents.activeIds({ agents: [], tags: [tag] }), await agents.activeIds(caller)];
    if (ids.some((id) => !usable.includes(id))) {
      const advice = 'use a wider token, or name the hosts with --host ROLE=a,b';
      throw new GatewayError('OUT_OF_SCOPE', `hosts outside this caller's scope have the tag "${tag}"; ${advice}`);
    }
    tagged.set(tag, ids);
  }
  return tagged;
}
