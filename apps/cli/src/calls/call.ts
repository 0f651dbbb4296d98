import { decodeText, expandHome, parseJsonText } from '@myrmex/config';
import {
  type CallRequest,
  EXIT,
  Id,
  IdempotencyKey,
  LIMITS,
  messageOf,
  shorten,
  splitToolName,
} from '@myrmex/protocol';
import { Option } from 'commander';
import { CliError } from '../base/cli-error.ts';
import type { CommandDefinition, Context } from '../base/command.ts';
import { readFlagFile, readStdin } from '../base/files.ts';
import { fitting } from '../base/option-values.ts';
import { table } from '../terminal/text.ts';
import { catchInterrupt, follow, NO_WAIT_HELP } from './approval-wait.ts';
import { reportCall } from './call-report.ts';

type CallOptions = { arguments?: string; idempotencyKey?: string; result?: string; wait: boolean };

const EXAMPLE = `myrmex call web-1__run_command --arguments '{"name":"uptime","args":[]}'`;

export const call: CommandDefinition<CallOptions> = {
  name: 'call',
  summary: 'Run a tool on a host, or look up the result of an earlier call',
  examples: [EXAMPLE, 'myrmex call web-1__run_command -a @restart.json --idempotency-key deploy-42'],
  // No schema is named until its option is given, so that a call is sent before zod is loaded.
  configure: (command) =>
    command
      .argument('[name]', '<agent>__<tool>')
      .option('-a, --arguments <json>', 'a JSON object, or @FILE, or - for stdin')
      .option('--idempotency-key <key>', 'with the same key again, get the first result', (text) =>
        fitting(IdempotencyKey)(text),
      )
      .option('--no-wait', NO_WAIT_HELP)
      .addOption(
        new Option('--result <call-id>', 'run nothing, and show the result of this call')
          .argParser((text) => fitting(Id)(text))
          .conflicts(['arguments', 'idempotencyKey']),
      ),
  async run(context, options, name?: string) {
    if (options.result !== undefined && name !== undefined) {
      throw new CliError('USAGE', 'pass either the name of a tool or --result, not both');
    }
    const subject = options.result ?? (await buildRequest(context, options, name));
    const client = context.client();
    const interrupt = catchInterrupt(context.environment);
    const patience = { signal: interrupt.overdue };
    const first = await (typeof subject === 'string'
      ? client.callResult(subject, patience)
      : client.call(subject, patience));
    const { result, exitCode } = await follow(first, context, options.wait, interrupt);
    await reportCall(result, context.output);
    return exitCode;
  },
};

async function buildRequest(context: Context, options: CallOptions, name: string | undefined): Promise<CallRequest> {
  if (name === undefined || !splitToolName(name)) {
    throw new CliError('USAGE', 'name a tool as <agent>__<tool>, with two underscores', `For example: ${EXAMPLE}`);
  }
  const value = await parseArguments(context, options.arguments ?? '{}');
  if (typeof value !== 'object' || value === null || Array.isArray(value)) {
    throw new CliError('USAGE', '--arguments must be a JSON object', `For example: ${EXAMPLE}`);
  }
  return { name, arguments: { ...value }, idempotency_key: options.idempotencyKey };
}

async function parseArguments({ environment }: Context, text: string): Promise<unknown> {
  const parse = (bytes: Buffer, name: string): unknown => parseJsonText(decodeText(bytes, name), name);
  if (text === '-') return parse(await readStdin(environment.stdin(), LIMITS.body_bytes), 'stdin');
  if (text.startsWith('@')) {
    const path = expandHome(text.slice(1), environment.home);
    return parse(readFlagFile('--arguments', path, LIMITS.body_bytes), path);
  }
  try {
    return parseJsonText(text, '--arguments');
  } catch (error) {
    throw new CliError('USAGE', messageOf(error), `For example: ${EXAMPLE}`);
  }
}

export const toolList: CommandDefinition = {
  name: 'tool list',
  aliases: ['tools'],
  summary: 'List the tools that your token may call; -o json adds the schemas of their arguments',
  examples: ['myrmex tool list'],
  async run({ client, output }) {
    const list = await client().listTools();
    const rows = list.tools.map(({ name, tier, description }) => [name, tier, shorten(description, 200)]);
    output.result(list, table([['NAME', 'TIER', 'DESCRIPTION'], ...rows]));
    return EXIT.yes;
  },
};
