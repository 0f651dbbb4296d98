import { VERSION } from '@myrmex/protocol';
import { Command, Option } from 'commander';
import { APPROVAL_COMMANDS } from './access/approvals.ts';
import { CALLER_COMMANDS } from './access/callers.ts';
import { login } from './access/login.ts';
import { logout } from './access/logout.ts';
import { TOKEN_COMMANDS } from './access/tokens.ts';
import { allowlistCheck, allowlistLint } from './allowlist/commands.ts';
import { ask } from './asks/command.ts';
import { AUDIT_COMMANDS } from './audit/commands.ts';
import type { CommandDefinition } from './base/command.ts';
import { BENCHMARK_COMMANDS } from './benchmarks/commands.ts';
import { call, toolList } from './calls/call.ts';
import { exec } from './calls/exec.ts';
import { CAMPAIGN_COMMANDS } from './campaigns/commands.ts';
import { campaignStart } from './campaigns/start.ts';
import { compare } from './comparisons/commands.ts';
import { dashboard } from './dashboard/command.ts';
import { demo } from './demo/command.ts';
import { doctor } from './doctor/command.ts';
import { AGENT_COMMANDS } from './fleet/agents.ts';
import { GATEWAY_COMMANDS } from './fleet/gateways.ts';
import { halt } from './fleet/halt.ts';
import { leaseList, leaseRelease } from './fleet/leases.ts';
import { status } from './fleet/status.ts';
import { UPSTREAM_COMMANDS } from './fleet/upstreams.ts';
import { HERMES_COMMANDS } from './hermes/commands.ts';
import { hunt } from './hunts/command.ts';
import { LOCAL_COMMANDS } from './local/commands.ts';
import { addLocalOptions } from './local/options.ts';
import { mcp } from './mcp/command.ts';
import { record } from './record/command.ts';
import { run } from './runs/command.ts';
import { SCENARIO_COMMANDS } from './scenarios/commands.ts';
import { SCHEDULE_COMMANDS } from './schedules/commands.ts';
import type { Output } from './terminal/output.ts';

/** Every command, in the order of `--help`. */
const COMMANDS: readonly CommandDefinition[] = [
  demo,
  login,
  logout,
  status,
  doctor,
  dashboard,
  call,
  exec,
  ask,
  run,
  record,
  hunt,
  campaignStart,
  ...CAMPAIGN_COMMANDS,
  ...BENCHMARK_COMMANDS,
  compare,
  ...SCHEDULE_COMMANDS,
  halt,
  ...SCENARIO_COMMANDS,
  leaseList,
  leaseRelease,
  toolList,
  ...UPSTREAM_COMMANDS,
  ...APPROVAL_COMMANDS,
  allowlistCheck,
  allowlistLint,
  mcp,
  ...HERMES_COMMANDS,
  ...LOCAL_COMMANDS,
  ...AGENT_COMMANDS,
  ...GATEWAY_COMMANDS,
  ...TOKEN_COMMANDS,
  ...CALLER_COMMANDS,
  ...AUDIT_COMMANDS,
];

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

/** `firstArgument` only saves time: if it names a command, the others are left without their options. */
export function buildProgram(output: Output, firstArgument: string | undefined, execute: Execute): Command {
  // Subcommands copy these settings as they are made, so they come first.
  const program = new Command('myrmex')
    .exitOverride()
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({
      writeOut: (text) => void output.write(text),
      writeErr: (text) => output.writeError(text),
      outputError: () => undefined,
    })
    .description('Breaks services and AI agents on purpose, on real hosts, and proves what happened.')
    .option('--url <url>', "the gateway's address (or MYRMEX_URL, or the saved login)")
    .option('--token <token>', 'your token (or MYRMEX_TOKEN, or the saved login)')
    .option('--ca <file>', "the gateway's certificate or its authority's, as PEM (or MYRMEX_CA)")
    .option('--cert <file>', 'your client certificate, as PEM (or MYRMEX_CERT, or the saved login)')
    .option('--key <file>', 'its private key, unless that file holds it too (or MYRMEX_KEY)')
    .addOption(new Option('-o, --output <format>', 'how to print').choices(['text', 'json']).default('text'))
    .version(VERSION)
    .addHelpText('after', `${examplesText(['myrmex demo', 'myrmex call --help'])}\n${EXIT_CODES}`);
  addLocalOptions(program);

  const named = COMMANDS.filter((each) => namesOf(each).some((name) => name.split(' ')[0] === firstArgument));
  for (const definition of COMMANDS) {
    for (const name of namesOf(definition)) {
      const command = addCommand(program, name)
        .description(name === definition.name ? definition.summary : `Same as "${definition.name}"`)
        .addHelpText('after', examplesText(definition.examples))
        .allowExcessArguments(definition.takesArgv === true)
        .action(() => execute(definition, command));
      if (named.length === 0 || named.includes(definition)) definition.configure?.(command);
    }
  }
  return program;
}

function namesOf({ name, aliases = [] }: CommandDefinition): string[] {
  return [name, ...aliases];
}

function addCommand(program: Command, name: string): Command {
  const [first = name, verb] = name.split(' ');
  if (verb === undefined) return program.command(first);
  const noun = program.commands.find((command) => command.name() === first) ?? addNoun(program, first);
  return noun.command(verb);
}

function addNoun(program: Command, noun: string): Command {
  const examples = COMMANDS.filter(({ name }) => name.startsWith(`${noun} `)).map(({ examples }) => examples[0]);
  return program
    .command(noun)
    .description(NOUNS[noun] ?? '')
    .addHelpText('after', examplesText(examples));
}

function examplesText(examples: readonly string[]): string {
  return ['', 'Examples:', ...examples.map((example) => `  ${example}`)].join('\n');
}
