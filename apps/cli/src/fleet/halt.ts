import {
  AgentId,
  ClearHaltRequest,
  counted,
  EXIT,
  type ExitCode,
  type Halt,
  HaltKind,
  HaltRequest,
} from '@myrmex/protocol';
import { Option } from 'commander';
import { CliError } from '../base/cli-error.ts';
import type { CommandDefinition, Context } from '../base/command.ts';
import { fitting } from '../base/option-values.ts';
import { endingLine, failedUndoLines } from './leases.ts';

const REFUSED: Record<HaltKind, string> = {
  faults: 'Repairs of tier write still run. Faults, and runs and schedules that do more than read,',
  all: 'Calls above tier read',
};

export const halt: CommandDefinition<HaltRequest & ClearHaltRequest & { clear?: true }> = {
  name: 'halt',
  summary: 'End every fault, stop runs, and refuse new ones until cleared',
  examples: ['myrmex halt --reason "incident 42"', 'myrmex halt --agent web-1 --kind faults', 'myrmex halt --clear'],
  configure: (command) =>
    command
      .option('--agent <id>', 'only this host (default: every host in your scope)', fitting(AgentId))
      .addOption(
        new Option(
          '--kind <kind>',
          'faults lets people repair; all lets them only read, and is for approvers and admins, whose default it is',
        ).choices(HaltKind.options),
      )
      .option('--reason <text>', 'for the log, and for whoever is refused', fitting(HaltRequest.shape.reason))
      .addOption(new Option('--clear', 'lift one halt').conflicts('reason'))
      .option(
        '--by <name>',
        "with --clear: this person's halt (default: your own, or the only one)",
        fitting(ClearHaltRequest.shape.by),
      ),
  run(context, { clear, agent, kind, by, reason }) {
    if (clear) return lift(context, { agent, kind, by });
    if (by !== undefined)
      throw new CliError('USAGE', '--by says whose halt to lift, so it needs --clear; nothing was halted');
    return impose(context, { agent, kind, reason });
  },
};

async function impose({ client, output }: Context, request: HaltRequest): Promise<ExitCode> {
  const report = await client().halt(request);
  const { halts, stopped_campaigns, ended, unreached, unstored } = report;
  const [first] = halts;
  if (!first) {
    output.result(report, []);
    output.note('myrmex: no host is in your scope, so nothing was halted. See "myrmex agent list".');
    return EXIT.refused;
  }
  output.result(report, [
    ...halts.map((each) => `Halted: ${haltText(each)}`),
    ...stopped_campaigns.map((id) => `Stopped campaign ${id}.`),
    ...ended.filter(({ ok }) => ok).map(endingLine),
    `${REFUSED[first.kind]} are refused until: ${clearCommand({ ...first, agent_id: request.agent ?? null })}`,
  ]);
  for (const { agent_id, leases, error } of unreached) {
    const doubt =
      leases === 0 ? '' : ` It had ${counted(leases, 'lease')}, NOT SEEN TO END; a host ends them by itself.`;
    output.note(`myrmex: ${agent_id} was not reached (${error.message}), and gets the halt when it returns.${doubt}`);
  }
  const unaware = unstored?.unaware_gateways ?? [];
  if (unstored) output.note('myrmex: the database is out of reach, so the halt is stored as soon as it is back.');
  for (const id of unaware)
    output.note(`myrmex: gateway ${id} DID NOT CONFIRM the halt, and may still run calls. Send the halt there too.`);
  const failed = ended.filter(({ ok }) => !ok);
  output.note(...failed.flatMap(failedUndoLines));
  if (failed.length > 0) return EXIT.no;
  return unaware.length > 0 || unreached.some(({ leases }) => leases > 0) ? EXIT.noAnswer : EXIT.yes;
}

async function lift({ client, output }: Context, request: ClearHaltRequest): Promise<ExitCode> {
  const { agent } = request;
  const answer = await client().clearHalt(request);
  const { cleared, remaining } = answer;
  // A halt of the fleet holds this host too.
  const inTheWay = remaining.filter(({ agent_id }) => agent === undefined || agent_id === null || agent_id === agent);
  const lines = cleared.map((each) => `Cleared: ${haltText(each)}`);
  output.result(answer, lines.length > 0 || inTheWay.length > 0 ? lines : [`${agent ?? 'The fleet'} was not halted.`]);
  for (const each of remaining) {
    const command = clearCommand(each);
    output.note(
      `myrmex: still halted: ${haltText(each)}. Whoever halted it, or an approver whose scope covers it, can run: ${command}`,
    );
  }
  return inTheWay.length > 0 ? EXIT.refused : EXIT.yes;
}

export function haltText({ agent_id, kind, by, time, reason }: Halt): string {
  const what = `${kind === 'faults' ? 'faults on ' : ''}${agent_id ?? 'the whole fleet'}`;
  return `${what}, by ${by} at ${time}${reason === null ? '' : ` (${reason})`}`;
}

/** Clears this halt, whatever others there are. Of the characters in a name, only a space needs quotes. */
export function clearCommand({ agent_id, kind, by }: Pick<Halt, 'agent_id' | 'kind' | 'by'>): string {
  const host = agent_id === null ? '' : ` --agent ${agent_id}`;
  return `myrmex halt --clear${host} --by ${by.includes(' ') ? `'${by}'` : by} --kind ${kind}`;
}
