import {
  type AlertContext,
  coversFleet,
  type HuntRequest,
  type Principal,
  type RegressionRequest,
  type Scenario,
  type Schedule,
  ScheduleRequest,
  type Scope,
  type WrittenRequest,
} from '@myrmex/protocol';
import { agentsOf, bindHosts, tagsIn } from '@myrmex/scenario';
import * as z from 'zod';
import { GatewayError } from '../../base/errors.ts';
import type { AgentStore } from '../../store/agents.ts';
import type { BaselineStore } from '../benchmarks/store.ts';
import type { Timing } from './timing.ts';

export const TASK_ID_PREFIX = 'sch';

export type CampaignWork =
  { kind: 'argv' | 'scenario'; request: WrittenRequest } | { kind: 'benchmark'; request: RegressionRequest };
export interface PromptWork {
  kind: 'prompt';
  prompt: string;
  agents: string[];
  /** The commands that a standing grant for it covers, as the steps of a probe that is never run. */
  grantable: WrittenRequest | undefined;
}
export type Work = CampaignWork | { kind: 'hunt'; request: HuntRequest } | PromptWork;

type Rights = Scope & { role: 'read-only' | 'operator' };

export interface Task {
  id: string;
  name: string;
  source: Schedule['source'];
  timing: Timing;
  forMs: number;
  work: Work;
  alertContext: AlertContext;
  /** Whose rights its runs have. For a task of the config, `tokenId` is its own id. */
  runsAs: { name: string; tokenId: string };
  rights?: Rights;
}

export interface ConfigTask extends Task {
  rights: Rights;
}

/** How a task that someone added is stored. */
export const AddedTask = z.object({
  version: z.literal(1),
  added_by: z.string(),
  token_id: z.string(),
  request: ScheduleRequest,
});
export type AddedTask = z.infer<typeof AddedTask>;

export function taskOfAdded(id: string, { added_by, token_id, request }: AddedTask): Task {
  const { run } = request;
  return {
    id,
    name: request.name,
    source: 'added',
    timing: { everyMs: request.interval_seconds * 1000 },
    forMs: request.for_seconds * 1000,
    work: run.mode === 'hunt' ? { kind: 'hunt', request: run } : { kind: 'scenario', request: run },
    alertContext: { labels: request.labels, runbook: request.runbook, link: request.link },
    runsAs: { name: added_by, tokenId: token_id },
  };
}

/** A benchmark's scenarios are its baseline's, and no part of the task. */
function scenariosIn(work: Exclude<Work, PromptWork>): Scenario[] {
  if (work.kind === 'benchmark') return [];
  return work.kind === 'hunt' ? [work.request.scenario] : work.request.scenarios;
}

/** The hosts that the task itself names. */
export function namedHosts(work: Work): string[] {
  if (work.kind === 'prompt') return work.agents;
  const { agent, hosts } = work.request;
  const ids =
    work.kind === 'benchmark'
      ? agentsOf({ ...hosts, '': agent ?? '' })
      : scenariosIn(work).flatMap((scenario) => agentsOf(bindHosts(scenario, { agent, hosts }).hosts));
  return [...new Set(ids)].sort();
}

export interface HostSources {
  baselines: BaselineStore;
  agents: AgentStore;
}

/** A benchmark also reads the run of its baseline, which takes that run's hosts. A group by tag has those of the moment. */
export async function hostsOf({ baselines, agents }: HostSources, work: Work): Promise<string[]> {
  const frozen = work.kind === 'benchmark' ? await baselines.find(work.request.baseline_run_id) : undefined;
  const tags = work.kind === 'prompt' ? [] : tagsIn(scenariosIn(work), Object.keys(work.request.hosts));
  const tagged = tags.length > 0 ? await agents.activeIds({ agents: [], tags }) : [];
  return [...new Set([...namedHosts(work), ...(frozen?.baseline.agents ?? []), ...tagged])].sort();
}

/** The rights of a task of the config. They come with no secret, so nobody can present them. */
export async function principalOf(sources: HostSources, { id, runsAs, rights, work }: ConfigTask): Promise<Principal> {
  const principal = { token_id: id, name: runsAs.name, ...rights };
  if (!coversFleet(rights)) return principal;
  const agents = await hostsOf(sources, work);
  // An empty list would stand for the whole fleet.
  if (agents.length > 0) return { ...principal, agents };
  if (work.kind !== 'benchmark') throw new GatewayError('NOT_FOUND', 'no host has the tags that its scenario names');
  throw new GatewayError('NOT_FOUND', 'its baseline_run_id is no frozen run; see "myrmex benchmark list"');
}

export function describeWork(work: Work): string {
  if (work.kind === 'prompt') return work.prompt;
  if (work.kind === 'benchmark') return `${work.request.benchmark_id} against ${work.request.baseline_run_id}`;
  const [first] = scenariosIn(work);
  if (work.kind === 'argv' && first?.kind === 'service') return JSON.stringify(first.steady[0]?.argv);
  return scenariosIn(work)
    .map(({ id }) => id)
    .join(', ');
}

/** How a command names it. Someone may add another task under the name of an added one, but not under its id. */
export function handleOf({ source, name, id }: Task): string {
  return source === 'config' ? name : id;
}
