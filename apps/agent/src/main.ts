import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { AuditError, formatPublicKey } from '@myrmex/audit';
import { ConfigError, expandHomeInPaths, withoutVaultToken, withTwoDashes, withVault } from '@myrmex/config';
import { EXIT, type ExitCode, messageOf, printable, printableLines, VERSION } from '@myrmex/protocol';
import { Command, CommanderError } from 'commander';
import { pino } from 'pino';
import { type AgentConfig, loadConfig, loadIdentity } from './base/config.ts';
import { accountsOfConfig } from './checkup/account.ts';
import { checkup } from './checkup/checkup.ts';
import { tryObstacles } from './checkup/obstacles.ts';
import { AccountError, becomeUser } from './command/accounts.ts';
import { startLauncher } from './command/launcher.ts';
import { launcherProgram } from './command/unpack-launcher.ts';
import { openLog, startDaemon } from './daemon.ts';
import { joinGateway } from './join.ts';
import { RefusedError } from './tunnel/handshake.ts';

const { env } = process;
// Libraries start programs such as getconf with this process's environment.
process.env = withoutVaultToken(env);

const program = new Command('myrmex-agent')
  .description('Runs the commands on its allowlist for a Myrmex gateway, and signs a log of them.')
  .version(VERSION)
  .option('--config <file>', 'the config file', 'agent_config.json')
  .option('--user <name>', 'become this user, and leave commands under the present one, away from the key and the log')
  .addHelpText('after', '\nExample:\n  myrmex-agent --config ag/agent_config.json\n\nSIGHUP reloads the allowlist.')
  .hook('preAction', (_program, command) => expandHomeInPaths(command, homedir))
  .exitOverride()
  .action(run);

program
  .command('join')
  .description('enrol this host, and write its key and a config with an empty allowlist')
  .argument('<token>', '"-" to read it from stdin, or the token from "myrmex agent enroll"')
  .option('--dir <folder>', 'where to write', '.')
  .addHelpText('after', '\nExample:\n  myrmex agent enroll web-1 | myrmex-agent join - --dir ag')
  .action(async (token: string, { dir }: { dir: string }) => {
    // This overwrites the command line, which every local user can read.
    process.title = 'myrmex-agent join';
    const { agentId, configPath } = await joinGateway(token === '-' ? readFileSync(0, 'utf8') : token, dir);
    console.log(`Joined as ${agentId}. List what it may run under "allowed_commands" in ${configPath}, then start it:`);
    console.log(`  myrmex-agent --config ${configPath}`);
  });

program
  .command('allow')
  .description('show what a file from "myrmex scenario check --write" would add to the allowlist, lint it, and add it')
  .argument('<file>', 'the file that was written for this host')
  .option('--yes', 'do not ask first')
  .addHelpText('after', '\nExample:\n  myrmex-agent allow web-1.allow.json --config ag/agent_config.json')
  .configureHelp({ showGlobalOptions: true })
  .action(async (file: string, { yes }: { yes?: true }) => {
    // A running agent has no use for lint, and its memory is its host's.
    const { installAllowFile } = await import('./allow/install.ts');
    process.exitCode = await installAllowFile(file, configPath(), {
      say: (line) => console.log(printable(line)),
      confirm: async (question) => yes ?? (process.stdin.isTTY ? askYesOrNo(question) : undefined),
    });
  });

program
  .command('rotate-key')
  .description('replace the host key while the agent is stopped; the gateway follows by itself')
  .addHelpText('after', '\nExample:\n  myrmex-agent rotate-key --config ag/agent_config.json')
  .configureHelp({ showGlobalOptions: true })
  .action(async () => {
    const log = await openLog(loadIdentity(configPath()));
    await log.rotateKey().finally(() => log.close());
    console.log(formatPublicKey(log.key.publicKey));
  });

program
  .command('checkup', { hidden: true })
  .description('for "myrmex doctor": print what there is to judge, as JSON')
  .action(async () => {
    const config = await load();
    console.log(JSON.stringify(await checkup(config, await accountsOfConfig(config), await tryObstacles())));
  });

program
  .command('launcher')
  .description('print the small program that starts commands, for a host where the agent cannot unpack it itself')
  .addHelpText('after', '\nExample:\n  myrmex-agent launcher | install /dev/stdin /opt/myrmex/myrmex-launcher')
  .action(() => void process.stdout.write(launcherProgram()));

function configPath(): string {
  return program.opts<{ config: string }>().config;
}

function load(signal?: AbortSignal): Promise<AgentConfig> {
  return withVault(env, (vault) => loadConfig(configPath(), env, vault), signal);
}

async function askYesOrNo(question: string): Promise<boolean> {
  const { createInterface } = await import('node:readline');
  process.stdout.write(`${question} [y/N] `);
  const lines = createInterface({ input: process.stdin });
  const { value = '' } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  return /^y(es)?$/i.test(value.trim());
}

async function run(): Promise<void> {
  // Keeps V8's young generation small. The agent's memory is its host's.
  setFlagsFromString('--semi-space-growth-factor=1');
  // A full disk or a closed pipe under stderr must not take the agent down.
  process.stderr.on('error', () => {});
  const logger = pino(
    { base: null, timestamp: pino.stdTimeFunctions.isoTime, hooks: { streamWrite: printableLines } },
    process.stderr,
  );
  // Unhandled, this signal makes Node.js open a debugger port, through which any local user could run anything.
  process.on('SIGUSR1', () => logger.warn('ignored SIGUSR1; SIGHUP reloads the policy'));
  const { user } = program.opts<{ user?: string }>();
  const launcher = startLauncher({ keepIn: dirname(configPath()), isApart: user !== undefined });
  if (user !== undefined) {
    becomeUser(user);
    // Under its own account the agent cannot start another launcher. The next agent can, and aborts the leases.
    void launcher.closed.then(() =>
      fail(new Error('the launcher of commands was killed or stopped, so the agent must start again')),
    );
  }
  const starting = startDaemon(configPath(), load, logger);
  process.on('SIGHUP', () => void starting.then((daemon) => daemon.reload(), fail));
  const stopRequested = new Promise((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve));
  const daemon = await starting;
  await stopRequested;
  if (!(await daemon.stop())) process.exitCode = EXIT.no;
}

function exitCodeFor(error: unknown): ExitCode {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.yes : EXIT.usage;
  if (error instanceof AccountError) return EXIT.usage;
  if (error instanceof ConfigError) return error.tooNew ? EXIT.noAnswer : EXIT.usage;
  if (error instanceof AuditError) return error.code === 'FORMAT_TOO_NEW' ? EXIT.noAnswer : EXIT.usage;
  return error instanceof RefusedError ? EXIT.refused : EXIT.noAnswer;
}

function fail(error: unknown): never {
  if (!(error instanceof CommanderError)) console.error(`myrmex-agent: ${printableLines(messageOf(error))}`);
  process.exit(exitCodeFor(error));
}

program.parseAsync(withTwoDashes(process.argv)).catch(fail);
