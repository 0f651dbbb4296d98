import {
  type AgentPage,
  type AgentQuery,
  type AgentSummary,
  coversFleet,
  type Principal,
  type Status,
} from '@myrmex/protocol';
import type { AgentRecord, AgentStore } from '../store/agents.ts';
import type { Fleet } from './fleet.ts';

export interface AgentListParts {
  agents: AgentStore;
  fleet: Fleet;
  now: () => Date;
}

export async function listAgents(parts: AgentListParts, caller: Principal, query: AgentQuery): Promise<AgentPage> {
  const { limit, state } = query;
  const ids = await matchingIds(parts, caller, query, limit + 1);
  const page = (await parts.agents.findAll(ids.slice(0, limit))).map((agent) => summarise(agent, parts));
  return {
    // A host may have come or gone since its id was chosen.
    agents: page.filter((agent) => state === undefined || agent.state === state),
    next: ids.length > limit ? (ids[limit - 1] ?? null) : null,
  };
}

export async function countAgents(
  { agents, fleet }: Omit<AgentListParts, 'now'>,
  caller: Principal,
): Promise<Status['agents']> {
  const ids = coversFleet(caller) ? undefined : await agents.activeIds(caller);
  const active = ids?.length ?? (await agents.activeCount());
  // A host that was just revoked may still be connected.
  const online = ids?.filter((id) => fleet.get(id)).length ?? Math.min(fleet.size, active);
  return { online, offline: active - online };
}

/** The store does not know who is connected, so it may take several batches to fill a page. */
async function matchingIds(
  { agents, fleet }: AgentListParts,
  caller: Principal,
  { tag, q, state, after = '' }: AgentQuery,
  wanted: number,
): Promise<string[]> {
  const scopes = [caller, { agents: [], tags: tag ? [tag] : [] }];
  const filter = { scopes, text: q, isRevoked: state && state === 'revoked' };
  if (state === undefined || state === 'revoked') return agents.ids(filter, after, wanted);
  const found: string[] = [];
  for (let from = after, size = wanted; found.length < wanted; size *= 4) {
    const batch = await agents.ids(filter, from, size);
    for (const id of batch) if ((fleet.get(id) ? 'online' : 'offline') === state) found.push(id);
    if (batch.length < size) break;
    from = batch.at(-1) ?? from;
  }
  return found.slice(0, wanted);
}

function summarise(agent: AgentRecord, { fleet, now }: AgentListParts): AgentSummary {
  const { id, tags, key, enrolled_at, last_seen, hostname, os, version, policy_hash } = agent;
  const known = { id, tags, public_key: key, enrolled_at, hostname, os, version, policy_hash };
  if (fleet.of(agent)) return { ...known, state: 'online', last_seen: now().toISOString() };
  return { ...known, state: agent.revoked_at ? 'revoked' : 'offline', last_seen };
}
