import { coversFleet, type Principal } from '@myrmex/protocol';
import { isSameName } from '../access/people/person.ts';
import { coversHosts, mayUseTool } from '../access/rights.ts';
import { GatewayError } from '../base/errors.ts';
import type { AgentStore } from '../store/agents.ts';
import {
  agentsOfCampaign,
  type CampaignRow,
  type CampaignStore,
  type ExplorationRow,
  type HuntRow,
  isRun,
  type RunRow,
} from '../store/campaigns.ts';

export interface VisibilityParts {
  campaignStore: CampaignStore;
  agents: AgentStore;
}

/** A campaign, and what is made of it, is visible only to a token whose scope holds all of its hosts. */
export async function maySeeRunsOn(agents: AgentStore, caller: Principal, hosts: readonly string[]): Promise<boolean> {
  return mayUseTool(caller, 'run_command') && coversHosts(agents, caller, hosts);
}

/** One with no host is its requester's, and is seen by others only with a token for the whole fleet. */
export async function maySee(agents: AgentStore, caller: Principal, campaign: CampaignRow): Promise<boolean> {
  const hosts = agentsOfCampaign(campaign);
  if (hosts.length === 0 && !coversFleet(caller) && !isSameName(caller.name, campaign.requester)) return false;
  return maySeeRunsOn(agents, caller, hosts);
}

/** Finds a campaign of any mode that the caller may see. The start of an id will do. */
export async function findCampaign(
  { campaignStore, agents }: VisibilityParts,
  caller: Principal,
  id: string,
): Promise<CampaignRow> {
  const exact = await campaignStore.find(id);
  const visible: CampaignRow[] = [];
  for (const each of exact ? [exact] : await campaignStore.startingWith(id))
    if (await maySee(agents, caller, each)) visible.push(each);
  const [campaign, other] = visible;
  if (other) throw new GatewayError('BAD_REQUEST', `the ids of several campaigns start with ${id}; give more of it`);
  if (campaign) return campaign;
  throw new GatewayError('NOT_FOUND', `this caller can see no campaign or run "${id}"; see "myrmex campaign list"`);
}

export async function findRun(parts: VisibilityParts, caller: Principal, id: string): Promise<RunRow> {
  const campaign = await findCampaign(parts, caller, id);
  if (isRun(campaign)) return campaign;
  const [what, lister] =
    campaign.mode === 'hunt'
      ? ['a hunt', `"myrmex campaign list --parent ${id}" lists`]
      : ['an explore campaign', `"myrmex campaign status ${id}" lists`];
  throw new GatewayError('BAD_REQUEST', `${id} is ${what}, and no run itself; name one of its runs, which ${lister}`);
}

export async function findHunt(parts: VisibilityParts, caller: Principal, id: string): Promise<HuntRow> {
  const campaign = await findCampaign(parts, caller, id);
  if (campaign.mode === 'hunt') return campaign;
  throw new GatewayError('BAD_REQUEST', `${id} is no hunt, but of the mode ${campaign.mode}`);
}

export async function findExploration(parts: VisibilityParts, caller: Principal, id: string): Promise<ExplorationRow> {
  const campaign = await findCampaign(parts, caller, id);
  if (campaign.mode === 'explore') return campaign;
  throw new GatewayError('BAD_REQUEST', `${id} is no explore campaign, but of the mode ${campaign.mode}`);
}
