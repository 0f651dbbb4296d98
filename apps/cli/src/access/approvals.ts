import { ClientError } from '@myrmex/client';
import {
  type Approval,
  ApprovalDecision,
  ApprovalQuery,
  asciiJson,
  EXIT,
  type ExitCode,
  type GrantedCall,
  Id,
  isUpstreamCall,
  PersonName,
  TaskName,
} from '@myrmex/protocol';
import { distinctCalls, grantFacts, scenarioFacts, USE_LABELS, unitOfUse } from '@myrmex/report';
import { Option } from 'commander';
import { CliError } from '../base/cli-error.ts';
import type { CommandDefinition, Context } from '../base/command.ts';
import { countUpTo, duration, fitting } from '../base/option-values.ts';
import { addBoundOptions, type BoundOptions, refuseBounds } from '../scenarios/hunt-bounds.ts';
import { addHostOptions, addRuntimeOption, type HostOptions } from '../scenarios/options.ts';
import { factRows, table, timeLeft } from '../terminal/text.ts';

const approvalList: CommandDefinition<Partial<ApprovalQuery> & { all?: boolean }> = {
  name: 'approval list',
  aliases: ['approvals'],
  summary: 'List requests for approval, with the exact command and host of each',
  examples: ['myrmex approval list', 'myrmex approval list --state rejected'],
  configure: (command) =>
    command
      .addOption(
        new Option('--state <state>', 'only those in this state; open, the default, is pending or approved').choices(
          ApprovalQuery.shape.state.unwrap().options,
        ),
      )
      .addOption(new Option('--all', 'those that have ended too').conflicts('state'))
      .option('--limit <count>', 'at most this many, newest first (default: 200)', fitting(ApprovalQuery.shape.limit)),
  async run({ client, output }, { state, all, limit }) {
    const list = await client().listApprovals({ state: all ? 'all' : state, limit });
    const blocks = list.approvals.flatMap((approval) => ['', ...approvalLines(approval, Date.now())]);
    output.result(list, blocks.slice(1));
    if (list.truncated) output.note('myrmex: older requests were left out. Raise --limit, or narrow with --state.');
    if (blocks.length === 0) output.hint(all || state ? 'No request matches.' : 'No request is open.');
    return EXIT.yes;
  },
};

const STAND_HELP = 'for execution asked for over MCP: also allow this source, revision, runtime and mode for so long';

function deciding(
  decision: ApprovalDecision['decision'],
  summary: string,
): CommandDefinition<{ reason?: string; stand?: number }> {
  return {
    name: `approval ${decision}`,
    summary,
    examples: [`myrmex approval ${decision} APPROVAL_ID --reason "change 42"`],
    configure(command) {
      if (decision === 'approve') command.option('--stand <time>', STAND_HELP, duration('1s', '366d'));
      command
        .argument('<id>', 'an id from "myrmex approval list"', fitting(Id))
        .option('--reason <text>', 'for the log and the requester', fitting(ApprovalDecision.shape.reason));
    },
    async run({ client, output }, { reason, stand }, id) {
      const request = { id, decision, reason, stand_seconds: stand && Math.ceil(stand) };
      try {
        return show({ output }, await client().decideApproval(request));
      } catch (error) {
        // Elsewhere a conflict is bad usage. Here the request was sound, and someone else was first.
        if (!(error instanceof ClientError) || error.httpStatus !== 409) throw error;
        output.fail(error.info);
        return EXIT.refused;
      }
    },
  };
}

type GrantOptions = HostOptions &
  BoundOptions & {
    hunt?: string;
    plan?: string[];
    schedule?: string;
    runtime?: string;
    to?: string;
    ttl: number;
    maxUses?: number;
  };

const approvalGrant: CommandDefinition<GrantOptions> = {
  name: 'approval grant',
  summary: 'Approve scenarios or a hunt ahead of time for someone else, such as CI, or for a scheduled task',
  examples: [
    'myrmex approval grant --plan scenarios/ --agent web-1 --to ci --ttl 30d',
    'myrmex approval grant --hunt writes.yaml --agent web-1 --budget 30m --to ci --ttl 30d',
    'myrmex approval grant --schedule nightly-kill --ttl 30d',
  ],
  configure(command) {
    addRuntimeOption(addHostOptions(command))
      .option('--plan <paths...>', 'scenario files, or folders of them')
      .addOption(
        new Option('--hunt <file>', 'in place of --plan: hunts on this scenario, with any seed').conflicts('plan'),
      );
    addBoundOptions(command)
      .option('--to <name>', 'the name on the token that may run them', fitting(PersonName))
      .addOption(
        new Option('--schedule <name>', 'in place of all the above: what this task runs, to the name that it runs as')
          .argParser(fitting(TaskName))
          .conflicts(['plan', 'hunt', 'to', 'agent', 'host', 'runtime']),
      )
      .requiredOption('--ttl <duration>', 'how long it lasts, such as 30d', duration('1s', '366d'))
      .option('--max-uses <count>', 'how many trials or hunts it covers (default: 10000)', countUpTo(10_000_000));
  },
  async run(context, options) {
    const terms = { ttl_seconds: Math.round(options.ttl), max_uses: options.maxUses };
    if (!options.hunt) refuseBounds(options);
    if (options.schedule) {
      return show(context, await context.client().grantSchedule(options.schedule, terms));
    }
    if (options.hunt && options.to) {
      const hunt = (await import('../scenarios/load-hunt.ts')).loadHunt([options.hunt], options);
      return show(context, await context.client().grantHunt({ hunt, to: options.to, ...terms }));
    }
    if (!options.plan || !options.to)
      throw new CliError('USAGE', 'say what is granted to whom, with --plan or --hunt and --to, or with --schedule');
    const { loadPlan } = await import('../scenarios/load-plan.ts');
    const plan = await loadPlan(context, options.plan, options);
    if (typeof plan === 'number') return plan;
    return show(context, await context.client().grantPlan({ ...plan, to: options.to, ...terms }));
  },
};

export const APPROVAL_COMMANDS: CommandDefinition[] = [
  approvalList,
  deciding('approve', "Approve another person's request. The result goes to them"),
  deciding('reject', 'Turn a request down'),
  deciding('revoke', 'Withdraw a request, or an approval that has not been used'),
  approvalGrant,
];

function show({ output }: Pick<Context, 'output'>, approval: Approval): ExitCode {
  output.result(approval, approvalLines(approval, Date.now()));
  return EXIT.yes;
}

type Row = [label: string, value: string | null | undefined];

const PLAN_KINDS = { run: 'one run', standing: 'standing grant', execution: 'execution asked for over MCP' };

/** All that an approver vouches for. Nothing is shortened. */
export function approvalLines(approval: Approval, nowMs: number): string[] {
  const { id, kind, state, requester, calls, uses, max_uses, approver, ended_by, reason, expires_at } = approval;
  const { obstacle, outcome, is_yours, call_id } = approval;
  const isOpen = state === 'pending' || state === 'approved';
  const subject: Row[] =
    kind === 'call'
      ? calls.flatMap(callRows)
      : [
          ['Kind:', approval.hunt && kind === 'run' ? 'one hunt' : PLAN_KINDS[kind]],
          [`${USE_LABELS[unitOfUse(approval)]}:`, `up to ${max_uses}, ${uses} used`],
        ];
  const rows: Row[] = [
    [kind === 'standing' ? 'Granted to:' : 'Requester:', requester],
    ['Token of:', approval.requester_owner ?? null],
    ...subject,
    ...factRows(grantFacts(approval)),
    ['Time left:', isOpen ? timeLeft(Date.parse(expires_at) - nowMs) : null],
    ['Approver:', approver],
    ['Ended by:', ended_by],
    ['Reason:', reason],
    ['WOULD BE REFUSED:', obstacle?.message],
    ['Outcome:', outcome && [outcome.status, outcome.error?.message].filter(Boolean).join(': ')],
    ['Output:', outcome && !outcome.error && is_yours ? `myrmex call --result ${call_id}` : null],
  ];
  const scenarios = (approval.scenarios ?? []).flatMap((scenario) => [
    `Scenario ${asciiJson(scenario.id)}`,
    ...table(factRows(scenarioFacts(scenario, approval))).map((line) => `  ${line}`),
  ]);
  const lines = [
    ...table(rows.filter(([, value]) => value)),
    ...scenarios,
    ...(kind === 'call' ? [] : planLines(calls)),
  ];
  return [`${id}: ${state}`, ...lines.map((line) => `  ${line}`)];
}

function callRows({ agent_id, tool, tier, argv, arguments: given }: GrantedCall): Row[] {
  // Its arguments are the server's own, so `dry_run` and the like promise nothing.
  if (isUpstreamCall({ agent_id, tool }))
    return [
      ['Upstream:', agent_id],
      ['Tool:', tool],
      ['Tier:', tier],
      ['Arguments:', asciiJson(given)],
    ];
  const onAbort: unknown[] = Array.isArray(given.on_abort) ? given.on_abort : [];
  return [
    ['Host:', agent_id],
    ['Tool:', given.dry_run === true ? `${tool} (dry run)` : tool],
    ['Tier:', tier],
    argv ? ['Argv:', asciiJson(argv)] : ['Arguments:', asciiJson(given)],
    ['Stdin:', given.stdin ? asciiJson(given.stdin) : null],
    ...onAbort.map((each): Row => ['On abort:', asciiJson(each)]),
  ];
}

function planLines(calls: readonly GrantedCall[]): string[] {
  const rows = distinctCalls(calls).map(({ agent_id, tool, tier, stage, argv, arguments: given }) => [
    agent_id,
    stage ?? '',
    tier,
    argv ? asciiJson(argv) : `${tool} ${asciiJson(given)}`,
  ]);
  return table([['HOST', 'STAGE', 'TIER', 'ARGV'], ...rows]);
}
