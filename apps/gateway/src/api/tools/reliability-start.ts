import {
  AgentId,
  Budgets,
  type Campaign,
  ExploreRequest,
  errorInfo,
  GitRevision,
  Hex32,
  HuntRequest,
  Id,
  IdempotencyKey,
  RegressionRequest,
  RuntimeName,
  type SourceChoice,
} from '@myrmex/protocol';
import { isGitUrl } from '@myrmex/snapshot';
import * as z from 'zod';
import { GatewayError } from '../../base/errors.ts';
import type { Campaigns } from '../../features/campaigns/campaigns.ts';
import type { Explorations } from '../../features/explore/explorations.ts';
import type { Sources } from '../../features/explore/sources.ts';
import type { Hunts } from '../../features/hunts/hunts.ts';
import { type Alongside, type LaunchParts, launchRun } from '../../runs/launch.ts';
import type { StartKeys } from '../../runs/start-keys.ts';
import type { CampaignRow } from '../../store/campaigns.ts';
import { approvalOf, type GrantRow, type GrantStore } from '../../store/grants.ts';
import { CHANGES, defineTool, Opaque, type ToolContext } from './define-tool.ts';
import { ForHunt, scenarioToHunt } from './reliability-hunt.ts';
import { dataResult, pendingResult } from './tool-result.ts';

export interface StartParts extends LaunchParts {
  campaigns: Campaigns;
  explorations: Explorations;
  hunts: Hunts;
  sources: Sources;
  startKeys: StartKeys;
  grantStore: GrantStore;
}

type Context = ToolContext<StartParts>;

const { scope, probe, trials } = ExploreRequest.shape;

const ForExplore = z.object({
  scope: scope.unwrap().optional().describe('The concern to test, in plain words.'),
  hosts: z
    .array(z.string().regex(/^[^=]+=[^=]+$/, 'expected ROLE=IDS, such as "nodes=a,b"'))
    .refine((list) => Object.keys(rolesOf(list)).length === list.length, 'name each role only once')
    .optional()
    .describe('For a service on several hosts, in place of agent: each role with its ids, as in "nodes=a,b".'),
  against: GitRevision.optional().describe('A second revision of the source, on which each round is run too.'),
  probe: probe.describe('For a service: the argv of a command that succeeds while it is well.'),
  prior_campaign: Id.optional().describe('An explore campaign whose tests seed this one, or hold the one to hunt on.'),
  reference: z.boolean().optional().describe("Play each test's reference solution in place of the agent's model."),
  workloads: z
    .enum(['auto', 'search', 'off'])
    .optional()
    .describe('Realistic requests. `search` sends words from the source to public catalogues: only if the user asks.'),
  rounds: Budgets.shape.rounds.unwrap().optional(),
  tests: Budgets.shape.tests.unwrap().optional(),
});
const ForRegression = z.object({ benchmark_id: Hex32.optional(), baseline_run_id: Id.optional() });

const Input = z.strictObject({
  mode: z.enum(['explore', 'regression', 'hunt']).default('explore'),
  source: z
    .string()
    .max(2048)
    .optional()
    .describe('An absolute path on the gateway, or a git URL, under its source_roots.'),
  revision: GitRevision.optional().describe('A branch, tag or commit of the source.'),
  agent: AgentId.optional().describe('The host, from list_agents. Needed for a service, and to execute.'),
  runtime: RuntimeName.optional().describe('The AI agent to test, as its host names it. Leave it out for a service.'),
  execute: z
    .boolean()
    .default(false)
    .describe('Also run the tests, and let the planner run read commands. A person must approve that.'),
  trials: trials.unwrap().optional(),
  ...ForExplore.shape,
  ...ForRegression.shape,
  ...ForHunt.shape,
});
type Input = z.output<typeof Input>;

/** The keys that only some modes take. */
const KEYS_OF = {
  explore: [...ForExplore.keyof().options, 'trials'],
  regression: [...ForRegression.keyof().options, 'trials'],
  hunt: [...ForHunt.keyof().options, 'prior_campaign', 'reference'],
} as const;

export const start = defineTool({
  name: 'reliability_start',
  permission: { role: 'operator', tool: 'run_command' },
  place: 'leader',
  description: [
    'Start a campaign and return at once; follow it with reliability_status.',
    '"explore" designs and reviews tests of a service or an AI agent.',
    '"regression" runs a frozen benchmark again, and needs benchmark_id, baseline_run_id and execute.',
    '"hunt" searches for faults that break a scenario, and needs scenario and execute.',
  ].join(' '),
  annotations: { title: 'Start a campaign', ...CHANGES, openWorldHint: true },
  input: Input.extend({
    idempotency_key: IdempotencyKey.optional().describe(
      'Any text that is new for this campaign. A retry with it starts no second one.',
    ),
  }),
  output: z.object({ campaign_id: Id, approval_id: Id, approval: Opaque, campaign: Opaque }),
  async run(context: Context, { idempotency_key, ...input }) {
    refuseIdle(input);
    const begin = { explore: startExplore, regression: startRegression, hunt: startHunt }[input.mode];
    const row = await context.parts.startKeys.once(context.caller, idempotency_key, input, (alongside) =>
      begin(context, input, alongside),
    );
    const grant = row.grant_id === null ? undefined : await context.parts.grantStore.find('id', row.grant_id);
    return resultOf(await context.parts.campaigns.describe(row), grant);
  },
});

function refuseIdle(input: Input): void {
  const own: readonly string[] = KEYS_OF[input.mode];
  const idle = Object.values(KEYS_OF)
    .flat()
    .find((name) => input[name] !== undefined && !own.includes(name));
  if (idle) throw new GatewayError('BAD_REQUEST', `the mode ${input.mode} has no use for ${idle}; leave it out`);
  if (input.source === undefined && (input.revision ?? input.against) !== undefined) {
    throw new GatewayError('BAD_REQUEST', 'a revision is of a source; name that too');
  }
}

/** The roles come as a list, because some assistants cannot fill in an object whose keys are free. */
function rolesOf(bindings: string[]): Record<string, unknown> {
  return Object.fromEntries(bindings.map((binding) => binding.split('=')));
}

function choiceOf(source: string | undefined, revision: string | undefined): SourceChoice | undefined {
  if (source === undefined) return undefined;
  return isGitUrl(source) ? { git: source, revision } : { path: source, revision };
}

function startExplore({ parts, caller }: Context, input: Input, alongside?: Alongside): Promise<CampaignRow> {
  const { source, revision, against, hosts, rounds, tests, ...rest } = input;
  const sources = { source: choiceOf(source, revision), against: against && choiceOf(source, against) };
  return parts.explorations.start(
    caller,
    ExploreRequest.parse({ ...rest, ...sources, hosts: hosts && rolesOf(hosts), budgets: { rounds, tests } }),
    'mcp',
    alongside,
  );
}

async function startRegression({ parts, caller }: Context, input: Input, alongside?: Alongside): Promise<CampaignRow> {
  const mode = 'regression';
  const { benchmark_id, baseline_run_id, execute, agent, runtime, trials } = input;
  if (!benchmark_id || !baseline_run_id || !execute) {
    const message = 'a regression needs execute: true, and benchmark_id and baseline_run_id from reliability_history';
    throw new GatewayError('BAD_REQUEST', message);
  }
  const choice = choiceOf(input.source, input.revision);
  const source = choice && (await parts.sources.resolve(choice));
  const target = { runtime, source: source?.snapshot };
  const request = RegressionRequest.parse({ mode, benchmark_id, baseline_run_id, execute, agent, trials, target });
  const proposal = await parts.campaigns.propose(caller, request);
  const tested = { source: source?.name, revision: source?.snapshot.revision, runtime: proposal.plan.target?.runtime };
  return launchRun(parts, caller, proposal, { mode, alongside, execution: { mode, ...tested, against: undefined } });
}

async function startHunt({ parts, caller }: Context, input: Input, alongside?: Alongside): Promise<CampaignRow> {
  const { execute, agent, runtime, reference } = input;
  if (!execute) throw new GatewayError('BAD_REQUEST', 'a hunt runs trials on hosts, so it needs execute: true');
  const scenario = await scenarioToHunt(parts.campaigns, caller, input);
  if (scenario.kind === 'service' && (runtime ?? input.source ?? reference) !== undefined)
    throw new GatewayError('BAD_REQUEST', 'runtime, source and reference are for an AI agent; leave them out');
  const choice = choiceOf(input.source, input.revision);
  const source = choice && (await parts.sources.resolve(choice));
  const target = runtime && { runtime, reference, source: source?.snapshot };
  const { scenario: _text, test: _test, ...options } = ForHunt.parse(input);
  const request = HuntRequest.parse({ mode: 'hunt', scenario, agent, target, ...options });
  return parts.hunts.start(caller, request, { mcp: { source: source?.name }, alongside });
}

function resultOf(campaign: Campaign, grant: GrantRow | undefined): ReturnType<typeof dataResult> {
  const { id: campaign_id, state, approval_id } = campaign;
  if (state !== 'pending_approval') return dataResult({ campaign_id, campaign });
  const message = [
    `nothing has run, and you cannot approve it yourself. A person can run: myrmex approval approve ${approval_id}.`,
    `It then starts by itself, so do not send it again; follow it with reliability_status ${JSON.stringify({ campaign_id })}`,
  ].join(' ');
  const approval = grant && approvalOf(grant);
  return pendingResult({ campaign_id, approval_id, approval, campaign }, errorInfo('APPROVAL_PENDING', message));
}
