import { VERSION } from '@myrmex/protocol';
import { Command, Option } from 'commander';
import type { CommandDefinition } from './base/command.ts';
import { loadCommands } from './command-table.ts';
import { addLocalOptions } from './local/options.ts';
import type { Output } from './terminal/output.ts';

const NOUNS: Readonly<Record<string, string>> = {
  scenario: 'List the built-in scenarios, and write and check your own',
  lease: 'List and end the faults that hosts hold',
  campaign: 'Start, list, follow and stop runs, and read their evidence',
  benchmark: 'Freeze runs as baselines, and move them between gateways',
  schedule: 'Add, list and control the tasks that run by themselves',
  tool: 'List the tools that hosts offer',
  upstream: 'List the upstream MCP servers, and accept changes to their tools',
  approval: 'List and decide requests for approval, and give standing grants',
  allowlist: 'Check and lint an allowlist, offline',
  hermes: 'Install and remove the plugin for Hermes Agent',
  local: 'Start and stop a gateway of your own, which commands use when no other is named',
  agent: 'List, enrol and revoke hosts',
  gateway: 'List, enrol, drain and remove the gateways that share a database',
  token: 'Create, list and revoke tokens',
  caller: 'List who can come in, and block and unblock people',
  audit: 'Verify, watch and export the signed logs',
};

type Execute = (definition: CommandDefinition, command: Command) => Promise<void>;

const EXIT_CODES = `
Exit codes:
  0 yes   1 no   2 bad usage or file   3 refused   4 no answer   5 waiting for approval`;

/** `args` only save time: if they name a command, those that start with another word are left out. */
export async function buildProgram(output: Output, args: readonly string[], execute: Execute): Promise<Command> {
  // Subcommands copy these settings as they are made, so they come first.
  const program = withGlobalOptions()
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ writeOut: (text) => void output.write(text), writeErr: (text) => output.writeError(text) })
    .description('Breaks services and AI agents on purpose, on real hosts, and proves what happened.')
    .version(VERSION)
    .addHelpText('after', `${examplesText(['myrmex demo', 'myrmex call --help'])}\n${EXIT_CODES}`);
  addLocalOptions(program);

  const definitions = await loadCommands(firstWord(args));
  for (const definition of definitions) {
    for (const name of [definition.name, ...(definition.aliases ?? [])]) {
      const command = addCommand(program, name, definitions)
        .description(name === definition.name ? definition.summary : `Same as "${definition.name}"`)
        .addHelpText('after', examplesText(definition.examples))
        .allowExcessArguments(definition.takesArgv === true)
        .action(() => execute(definition, command));
      definition.configure?.(command);
    }
  }
  return program;
}

function withGlobalOptions(): Command {
  return new Command('myrmex')
    .exitOverride()
    .configureOutput({ outputError: () => undefined })
    .option('--url <url>', "the gateway's address (or MYRMEX_URL, or the saved login)")
    .option('--token <token>', 'your token (or MYRMEX_TOKEN, or the saved login)')
    .option('--ca <file>', "the gateway's certificate or its authority's, as PEM (or MYRMEX_CA)")
    .option('--cert <file>', 'your client certificate, as PEM (or MYRMEX_CERT, or the saved login)')
    .option('--key <file>', 'its private key, unless that file holds it too (or MYRMEX_KEY)')
    .addOption(new Option('-o, --output <format>', 'how to print').choices(['text', 'json']).default('text'));
}

function firstWord(args: readonly string[]): string | undefined {
  if (!args[0]?.startsWith('-')) return args[0];
  try {
    return withGlobalOptions().parseOptions([...args]).operands[0];
  } catch {
    // The program itself will meet the same error, and report it.
    return undefined;
  }
}

function addCommand(program: Command, name: string, all: readonly CommandDefinition[]): Command {
  const [first = name, verb] = name.split(' ');
  if (verb === undefined) return program.command(first);
  const noun = program.commands.find((command) => command.name() === first) ?? addNoun(program, first, all);
  return noun.command(verb);
}

function addNoun(program: Command, noun: string, all: readonly CommandDefinition[]): Command {
  const examples = all.filter(({ name }) => name.startsWith(`${noun} `)).map(({ examples }) => examples[0]);
  return program
    .command(noun)
    .description(NOUNS[noun] ?? '')
    .addHelpText('after', examplesText(examples));
}

function examplesText(examples: readonly string[]): string {
  return ['', 'Examples:', ...examples.map((example) => `  ${example}`)].join('\n');
}
