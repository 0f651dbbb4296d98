import {
  type AskJob,
  type AskRequest,
  canonicalJson,
  commandOf,
  type HostRequest,
  LIMITS,
  type ModelSettings,
  type Principal,
} from '@myrmex/protocol';
import { mayUseTool } from '../../access/rights.ts';
import { GatewayError } from '../../base/errors.ts';
import type { GatewayPolicy } from '../../base/settings.ts';
import type { Gate } from '../../gate/gate.ts';
import type { Policies } from '../../hosts/policies.ts';
import type { AgentStore } from '../../store/agents.ts';
import { callsOf, type GrantRow } from '../../store/grants.ts';
import { clip } from './clip.ts';

export interface AskPolicy extends GatewayPolicy {
  explore: { model: ModelSettings | null; askStepsPerHost?: number | undefined };
}

export interface HostParts {
  gate: Gate;
  agents: AgentStore;
  policies: Policies;
}

export function requireModel({ explore }: AskPolicy): ModelSettings {
  if (explore.model) return explore.model;
  const advice =
    "set ollama_url and ollama_model in the gateway's config, or with --local pass --model and --model-url";
  throw new GatewayError('NO_MODEL', `this needs a model, and the gateway has none; ${advice}`);
}

export async function chooseHosts(
  agents: AgentStore,
  caller: Principal,
  wanted: AskRequest['agents'],
): Promise<string[]> {
  if (Array.isArray(wanted)) return [...new Set(wanted)].sort();
  const ids = (await agents.activeIds(caller)).sort();
  if (ids.length === 0) {
    throw new GatewayError('AGENT_UNKNOWN', `this caller's scope holds no host; see "myrmex agent list"`);
  }
  const most = wanted === 'all' ? LIMITS.ask_hosts : 1;
  if (ids.length <= most) return ids;
  const advice = wanted === 'all' ? `an ask takes at most ${most}, so name some` : 'name some, or ask for all';
  throw new GatewayError('BAD_REQUEST', `this caller's scope holds ${ids.length} hosts; ${advice}`);
}

/** Refuses a host outside the scope. With the allowlists in hand, a plan can name commands that would run. */
export async function describeHosts(
  { gate, policies }: HostParts,
  caller: Principal,
  ids: readonly string[],
): Promise<AskJob['hosts']> {
  const hosts: AskJob['hosts'] = [];
  for (const id of ids) {
    const agent = await gate.foresee(caller, { agentId: id });
    const known = await policies.of(agent);
    const commands = known?.entries.map(({ name, description, args_regex, forms }) => ({
      ...{ name, description, args_regex },
      forms: forms?.map(({ args, description }) => ({ args, description })),
    }));
    const isShown = commands && mayUseTool(caller, 'list_commands');
    hosts.push({ agent_id: id, allowlist: isShown ? clip(JSON.stringify(commands)) : null });
  }
  return hosts;
}

export function stepsFor(hosts: number, perHost: number = LIMITS.ask_steps): number {
  return Math.min(perHost * hosts, LIMITS.ask_steps + LIMITS.ask_steps_per_further_host * (hosts - 1));
}

/** The grant cut down to this one call, if it has it. Its approver saw an argv, so no stdin or `on_abort` may ride along. */
export function narrowedTo(grant: GrantRow, agentId: string, request: HostRequest): GrantRow | undefined {
  const argv = commandOf(request)?.argv;
  if (!argv || (request.tool === 'run_command' && (request.arguments.stdin || request.arguments.on_abort?.length))) {
    return undefined;
  }
  const call = callsOf(grant).find(
    (each) => each.agent_id === agentId && canonicalJson(each.argv ?? []) === canonicalJson(argv),
  );
  return call && { ...grant, calls_json: JSON.stringify([call]) };
}
