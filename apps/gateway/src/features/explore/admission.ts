import {
  type ExploreConfig,
  type ExploreJob,
  GATEWAY,
  hostsOfRequest,
  LIMITS,
  MAX_SEEDS,
  type Principal,
  type Tier,
} from '@myrmex/protocol';
import { fitTrialProgram } from '@myrmex/scenario';
import { requireRole } from '../../access/rights.ts';
import { GatewayError } from '../../base/errors.ts';
import type { GatewayPolicy } from '../../base/settings.ts';
import { policyUpTo, tierOfCommand } from '../../gate/checks/tier.ts';
import type { KnownPolicy } from '../../hosts/policies.ts';
import type { PlannerParts } from '../../runs/planner.ts';
import type { AgentStore } from '../../store/agents.ts';
import { objectionTo, requireExecutionEnabled } from './bounds.ts';
import type { ExplorePolicy } from './settings.ts';

export interface AdmissionParts extends PlannerParts {
  agents: AgentStore;
  policy: () => ExplorePolicy;
}

export interface HostTier {
  id: string;
  tier: Tier;
}

type WantedExploration = Omit<ExploreConfig, 'source' | 'against'> & { source?: object; against?: object };

/**
 * Refuses, before a model is paid, what would fail later. Gives the highest tier that the campaign's runs can have
 * on each of its hosts. Each run is checked again when its turn comes.
 */
export async function admit(parts: AdmissionParts, caller: Principal, wanted: WantedExploration): Promise<HostTier[]> {
  const { policies, gate, policy } = parts;
  requireRole(caller, 'operator');
  await gate.foresee(caller, { tool: 'run_command' });
  const problem = problemOf(wanted);
  if (problem) throw new GatewayError('BAD_REQUEST', problem);
  requireModel(wanted, policy());
  if (wanted.execute) requireExecutionEnabled(policy());
  const agents = [];
  for (const agentId of hostsOfRequest(wanted)) agents.push(await gate.foresee(caller, { agentId }));
  await gate.takeRate(caller, GATEWAY, 'explore');

  const hosts = await Promise.all(agents.map(async (agent) => ({ id: agent.id, host: await policies.require(agent) })));
  // In a group, the probe may be meant for one of the roles.
  const first = hosts.find(({ host }) => wanted.probe && host.allowlist.decide(wanted.probe).allowed) ?? hosts[0];
  for (const tier of first ? tiersNeeded({ ...wanted, agent: first.id }, first.host, policy()) : [])
    await gate.foresee(caller, { tier });
  const tiers = hosts.map(({ id, host }) => ({
    id,
    tier: policyUpTo(host.entries, caller.max_tier ?? 'admin', policy()).tier,
  }));
  for (const { id, tier } of wanted.execute ? tiers : [])
    await gate.foresee(caller, { tool: 'run_command', agentId: id, tier, startsNow: true });
  return tiers;
}

/** What an orchestrator is given. The request is as it was stored. Models, keys and the allowlist are as they are now. */
export async function jobOf(parts: AdmissionParts, config: ExploreConfig): Promise<ExploreJob> {
  const { scope, runtime, probe, execute, reference, workloads, budgets, seeds, inherited, source } = config;
  const { model, reviewers, catalogues } = parts.policy().explore;
  requireModel(config, parts.policy());
  return {
    ...{ scope, runtime, probe, execute, reference, workloads, budgets, seeds, inherited, catalogues },
    source: source ? { name: source.name, snapshot: source.snapshot, dependencies: source.dependencies } : null,
    has_against: config.against !== undefined,
    host: config.agent === undefined ? null : await hostOf(parts, config, config.agent),
    group: await groupOf(parts, config),
    ...(config.model === null ? { model: null, reviewers: {} } : { model, reviewers }),
  };
}

async function hostOf(
  { agents, policies, policy }: AdmissionParts,
  { max_tier }: ExploreConfig,
  agent_id: string,
): Promise<NonNullable<ExploreJob['host']>> {
  const agent = await agents.find(agent_id);
  const known = agent && (await policies.of(agent));
  if (!known) throw new GatewayError('AGENT_UNKNOWN', `the allowlist of ${agent_id} is no longer known`);
  return { agent_id, policy: policyUpTo(known.entries, max_tier, policy()).policy };
}

async function groupOf(parts: AdmissionParts, config: ExploreConfig): Promise<ExploreJob['group']> {
  const roles = Object.entries(config.hosts ?? {}).map(([role, binding]) => [role, [...new Set(binding.split(','))]]);
  if (roles.length === 0) return undefined;
  const hosts = await Promise.all(hostsOfRequest(config).map((id) => hostOf(parts, config, id)));
  return { roles: Object.fromEntries(roles), hosts };
}

/** Tests that no model made must not join those that one did. */
function requireModel({ model }: Pick<WantedExploration, 'model'>, { explore }: ExplorePolicy): void {
  if (model === null || explore.model) return;
  const advice = "set it in the gateway's config, or with --local pass --model and --model-url";
  throw new GatewayError('CONFLICT', `the campaign began with the model ${model}, and now there is none; ${advice}`);
}

function problemOf(wanted: WantedExploration): string | undefined {
  const { runtime, agent, probe, execute, source, against, seeds } = wanted;
  const isService = runtime === undefined;
  const isGroup = Object.keys(wanted.hosts ?? {}).length > 0;
  if (isGroup && !isService) return 'an AI agent is tested on one host; name it with --agent ID, in place of --host';
  if (isGroup && agent) return `with --host, every host needs a role; pass --host ROLE=${agent} in place of --agent`;
  if (isGroup && wanted.model === null && (probe || seeds.length === 0))
    return 'with no model configured, tests are derived for one host only; name it with --agent ID';
  if (hostsOfRequest(wanted).length > LIMITS.hosts_per_role)
    return `a campaign may have ${LIMITS.hosts_per_role} hosts`;
  if (isService && !agent && !isGroup)
    return 'name the host of a service with --agent ID, or an AI agent with --runtime NAME';
  if (execute && !agent && !isGroup) return 'name the host on which to execute, with --agent ID';
  if (!isService && probe) return 'a probe is for a service; leave it or the runtime out';
  if (isService && wanted.reference) return 'reference solutions are for an AI agent; name its runtime';
  if (against && isService) return 'a second checkout is for an AI agent; a service is tested as its host has it';
  if (against && !(source && execute && wanted.ship_source)) {
    return 'a second checkout is compared with the first, so it needs a source that is shipped, and --execute';
  }
  if (isService && wanted.model === null && !probe && seeds.length === 0) {
    return 'with no model configured, name a command that succeeds while the service is well, with --probe';
  }
  if (seeds.length > MAX_SEEDS)
    return `there are ${seeds.length} saved tests, and a campaign starts from at most ${MAX_SEEDS}`;
  return seeds.flatMap((seed, index) => {
    const isRepeat = seeds.findIndex(({ id }) => id === seed.id) < index;
    const objection = isRepeat ? 'another has the same id' : objectionTo(seed, wanted);
    return objection ? [`the saved test "${seed.id}" cannot be used: ${objection}`] : [];
  })[0];
}

function tiersNeeded(
  { agent, probe, runtime, execute }: WantedExploration,
  host: KnownPolicy,
  gateway: GatewayPolicy,
): Tier[] {
  if (probe) {
    const decision = host.allowlist.decide(probe);
    if (!decision.allowed) throw new GatewayError(decision.code, `${agent} refuses the probe: ${decision.message}`);
    return [tierOfCommand('run_command', decision.settings, gateway)];
  }
  if (runtime === undefined || !execute) return [];
  const fit = fitTrialProgram(host, runtime);
  if (!fit.fits) throw new GatewayError('ARGS_NOT_ALLOWED', `${agent} cannot run AI trials: ${fit.refusal}`);
  return fit.calls.map(({ settings }) => tierOfCommand('run_command', settings, gateway));
}
