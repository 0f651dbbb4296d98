import { parseInput } from '@myrmex/config';
import { AgentId, type Ask, AskText, EXIT, type ExitCode, obstacleOf } from '@myrmex/protocol';
import { askLines } from '@myrmex/report';
import { Option } from 'commander';
import { CliError } from '../base/cli-error.ts';
import type { CommandDefinition, Context } from '../base/command.ts';
import { listOf } from '../base/option-values.ts';
import { approvalNotice } from '../calls/approval-wait.ts';
import { callEndOf } from '../calls/call-end.ts';
import { outlastOutage } from '../gateway/follow-campaign.ts';
import { addModelOptions, type ModelOptions, modelOverrides } from '../local/options.ts';

type AskOptions = ModelOptions & { agents?: string[]; all?: true; plan?: true; wait: boolean };

const POLL_SECONDS = 1;

export const ask: CommandDefinition<AskOptions> = {
  name: 'ask',
  summary: 'Have a model answer a question by calling tools on hosts, with your rights',
  examples: [
    'myrmex ask "Is any disk nearly full?" --all',
    'myrmex ask "Reload nginx" --agents web-1,web-2 --plan',
    'myrmex ask "How busy is this machine?" --local --model qwen3 --model-url http://127.0.0.1:11434/v1',
  ],
  startsLocal: true,
  configure: (command) =>
    addModelOptions(
      command
        .argument('<prompt>', 'a question or a task, in quotes')
        .option('--agents <a,b>', 'the hosts that it may use, unless your scope holds only one', listOf(AgentId))
        .addOption(new Option('--all', 'every host in your scope').conflicts('agents'))
        .option('--plan', 'only list the steps; none runs')
        .option('--no-wait', 'if a step needs approval, leave the request open and exit 5'),
    ),
  run: runAsk,
};

async function runAsk(context: Context, options: AskOptions, prompt: string): Promise<ExitCode> {
  const { local, output } = context;
  const problem = parseInput(AskText, prompt).error?.issues[0]?.message;
  if (problem) throw new CliError('USAGE', `the prompt cannot be used: ${problem}`);
  const overrides = modelOverrides(context, options);
  await local?.startGateway(overrides);
  await local?.start();

  const { agents, all, plan, wait } = options;
  const interrupted = context.environment.catchSignals();
  const request = { prompt, plan, agents: all ? 'all' : agents, gated: wait ? 'wait' : 'hold' } as const;
  const ask = await follow(context, await context.client().startAsk(request), interrupted);
  output.result(ask, askLines(ask));
  await output.flush();
  if (ask.error) output.explain({ ...ask.error, message: `myrmex: ${ask.error.message}` });
  const obstacle = obstacleOf(ask);
  if (obstacle?.status === 'pending_approval' || obstacle?.status === 'unknown') {
    output.note(`myrmex: see what became of that step with: myrmex call --result ${obstacle.call_id}`);
  }
  return exitCodeOf(ask);
}

async function follow({ client, output }: Context, first: Ask, interrupted: AbortSignal): Promise<Ask> {
  let [ask, announced] = [first, ''];
  while (ask.state !== 'ended') {
    const last = ask.steps.at(-1)?.result;
    if (last?.status === 'pending_approval' && last.call_id !== announced) {
      output.note(`myrmex: ${approvalNotice(last)}`);
      announced = last.call_id;
    }
    // An interrupt must not wait for a gateway that is away.
    const look = async (): Promise<Ask> => (interrupted.aborted ? ask : client().ask(first.id, POLL_SECONDS));
    ask = await (interrupted.aborted
      ? client().stopAsk(ask.id)
      : outlastOutage(ask.id, look, { say: (line) => output.note(line) }));
  }
  return ask;
}

function exitCodeOf(ask: Ask): ExitCode {
  const obstacle = obstacleOf(ask);
  if (obstacle) return callEndOf(obstacle).exitCode;
  if (ask.status === 'ok' || (ask.plan && !ask.error)) return EXIT.yes;
  return ask.status === 'problem' ? EXIT.no : EXIT.noAnswer;
}
