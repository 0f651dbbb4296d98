import { expandHomeInPaths } from '@myrmex/config';
import { EXIT, type ExitCode } from '@myrmex/protocol';
import { type Command, CommanderError } from 'commander';
import { CliError, fileError } from './base/cli-error.ts';
import type { Context, Environment, GatewaySettings } from './base/command.ts';
import { adviceForHive, withHiveSpellings } from './base/hive-commands.ts';
import { splitAtDashes } from './base/passed-argv.ts';
import { backgroundLogin, type Connection, connect, resolveLogin } from './gateway/connection.ts';
import { traceHeadersFor } from './gateway/trace-headers.ts';
import type { LocalFleet } from './local/local-fleet.ts';
import { type LocalOptions, wantsLocal } from './local/options.ts';
import { buildProgram } from './program.ts';
import type { Output } from './terminal/output.ts';

export async function runCli(args: readonly string[], output: Output, environment: Environment): Promise<ExitCode> {
  const exitCode = await dispatch(withHiveSpellings(args), output, environment).catch((thrown) =>
    report(thrown, output),
  );
  const writeFailure = await output.flush();
  if (!writeFailure) return exitCode;
  const failed = await report(fileError('write to stdout', writeFailure), output);
  return exitCode === EXIT.yes ? failed : exitCode;
}

async function dispatch(args: readonly string[], output: Output, environment: Environment): Promise<ExitCode> {
  let exitCode: ExitCode = EXIT.yes;
  const program = await buildProgram(output, args, async (definition, command) => {
    expandHomeInPaths(command, environment.home);
    const { operands, argv } = definition.takesArgv
      ? splitAtDashes(args, command, definition.examples[0])
      : { operands: command.processedArgs, argv: [] };
    const flags = program.opts<GatewaySettings & LocalOptions>();
    const { reference } = command.opts<LocalOptions>();
    const local = await localFleetFor(definition.name, { ...flags, reference }, environment, output);
    const context = createContext(definition.name, flags, { argv, output, environment, local });
    try {
      if (definition.needsNoHost) await local?.startGateway();
      else if (!definition.startsLocal) await local?.start();
      exitCode = await definition.run(context, command.opts(), ...operands);
    } finally {
      exitCode = (await local?.stop()) || exitCode;
    }
  });
  program.on('option:output', (format) => {
    output.json = format === 'json';
  });
  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (thrown) {
    if (!(thrown instanceof CommanderError)) throw thrown;
    if (thrown.exitCode !== 0) throw usageError(thrown, program);
  }
  return exitCode;
}

async function localFleetFor(
  name: string,
  options: LocalOptions,
  environment: Environment,
  output: Output,
): Promise<LocalFleet | undefined> {
  if (!wantsLocal(name, options)) return undefined;
  const { LocalFleet } = await import('./local/local-fleet.ts');
  return new LocalFleet(options, environment, output);
}

function createContext(
  command: string,
  given: GatewaySettings,
  parts: Pick<Context, 'argv' | 'output' | 'environment' | 'local'>,
): Context {
  const { output, environment, local } = parts;
  const flags = (): GatewaySettings => local?.settings ?? given;
  let connection: Connection | undefined;
  const connected = (): Connection => {
    connection ??= connect(
      backgroundLogin(flags(), environment, output) ?? resolveLogin(flags(), environment),
      traceHeadersFor(command, environment),
    );
    return connection;
  };
  return {
    ...parts,
    get flags(): GatewaySettings {
      return flags();
    },
    client: () => connected().client,
    certificate: () => connected().certificate?.(),
    interruption: () => {
      const controller = new AbortController();
      for (const cause of [environment.catchSignals(), output.closed]) {
        cause.addEventListener('abort', () => {
          controller.abort(new CliError('INTERRUPTED', 'interrupted before the end; run the command again'));
          connection?.close();
        });
      }
      return controller.signal;
    },
  };
}

function usageError({ code, message }: CommanderError, program: Command): CliError {
  const advice = adviceForHive(program.args, message);
  if (advice) return new CliError('USAGE', advice);
  const text = code === 'commander.help' ? 'name one of the commands above' : message.replace(/^error: /, '');
  return new CliError('USAGE', text.replace('\n(Did', ' (Did'), `See "${nameReached(program)} --help".`);
}

function nameReached(command: Command): string {
  const next = command.commands.find((each) => each.name() === command.args[0]);
  return next ? `${command.name()} ${nameReached(next)}` : command.name();
}

async function report(thrown: unknown, output: Output): Promise<ExitCode> {
  const { describeFailure } = await import('./base/failure.ts');
  const { error, exitCode } = describeFailure(thrown);
  if (error.code === 'INTERRUPTED' && output.closed.aborted) return exitCode;
  output.fail(error);
  return exitCode;
}
