import { readFileSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { isMainThread, parentPort, workerData } from 'node:worker_threads';
import { AuditError, formatPublicKey } from '@myrmex/audit';
import { ConfigError, expandHomeInPaths, withTwoDashes } from '@myrmex/config';
import { EXIT, type ExitCode, messageOf, printableLines, VERSION } from '@myrmex/protocol';
import { Command, CommanderError, Option } from 'commander';
import { pino } from 'pino';
import { refuseMcpOnStdio } from './api/mcp/refuse-stdio.ts';
import { checkup } from './commands/checkup.ts';
import { readDatabaseFlag, readSecretFlag } from './commands/database-flag.ts';
import { type InitOptions, initGateway } from './commands/init.ts';
import { type JoinOptions, joinGateways } from './commands/join.ts';
import { move } from './commands/move.ts';
import { applyPolicy, showPolicy } from './commands/policy.ts';
import { recoverLog } from './commands/recover-log.ts';
import { restore, restoreLines } from './commands/restore.ts';
import { issueAdminToken, whileStopped } from './commands/while-stopped.ts';
import type { GatewayConfig } from './config/config.ts';
import { readForRepair, readGatewayConfig, readSetup } from './config/read-with-vault.ts';
import { backUp, backupLines } from './features/backup/backup.ts';
import { answerPackOrder } from './features/explore/pack-worker.ts';
import { parseOverrides } from './features/explore/settings.ts';
import { JoinRefused } from './features/gateways/redeem-token.ts';
import { inviteSelf } from './features/gateways/self-invitation.ts';
import { answerOutcomeOrder, answerSearchOrder } from './features/hunts/outcomes.ts';
import { answerJudgeOrder } from './runs/judge-thread.ts';
import { startGateway } from './server/gateway.ts';
import { Lives } from './server/lives.ts';
import { IN_MEMORY, openDatabase } from './store/database.ts';

const program = new Command('myrmex-gateway')
  .description('Checks each call against its token, passes it to the agent on a host, and signs a log of it.')
  .version(VERSION)
  .option('--config <file>', 'the config file', 'gateway_config.json')
  .addOption(new Option('--overrides <json>', 'for "myrmex --local": keys that outrank the config').hideHelp())
  .addHelpText('after', '\nExample:\n  myrmex-gateway --config gw/gateway_config.json\n\nSIGHUP reloads the policy.')
  .hook('preAction', (_program, command) => expandHomeInPaths(command, homedir))
  .exitOverride()
  .action(run);

program
  .command('init')
  .description('write a config, keys and the first admin token')
  .option('--dir <folder>', 'where to write', '.')
  .option(
    '--gateway-id <id>',
    'its name in logs, alerts and metrics, which cannot change later; by default a random one',
  )
  .option('--http-addr <host:port>', 'where to listen; anywhere but on loopback, with TLS', '127.0.0.1:8080')
  .option('--public-url <url>', 'the address at which agents reach the gateway')
  .option('--tls', 'serve TLS on loopback too')
  .option(
    '--database-url <url>',
    'keep the state in this PostgreSQL database, so that more gateways can join; also env:NAME, file:PATH or vault:PATH#FIELD',
  )
  .addHelpText(
    'after',
    '\nExample:\n  myrmex-gateway init --dir gw --http-addr :8443 --public-url https://gw.example:8443',
  )
  .action(async (options: InitOptions) => {
    const { configPath, tokenPath, url, certPath } = await initGateway(options, process.env);
    console.log(`Start the gateway:\n  myrmex-gateway --config ${configPath}\nThen, to use it:`);
    console.log(
      `  export MYRMEX_URL=${url} MYRMEX_TOKEN=$(cat ${tokenPath})${certPath ? ` MYRMEX_CA=${certPath}` : ''}`,
    );
  });

program
  .command('join')
  .description('become one more gateway on the database of another, and write a config and keys')
  .argument('<token>', '"-" to read it from stdin, or the token from "myrmex gateway enroll"')
  .option('--dir <folder>', 'where to write', '.')
  .option('--http-addr <host:port>', 'where to listen; by default as the other gateway does, on a free port')
  .option('--public-url <url>', "the address at which agents reach this gateway; by default the other's balancer")
  .option('--peer-url <url>', 'the address at which the other gateways reach this one')
  .option(
    '--database-url <url>',
    'if this machine reaches the database another way; also env:NAME, file:PATH or vault:PATH#FIELD',
  )
  .addHelpText('after', '\nExample:\n  myrmex-gateway join "$(myrmex gateway enroll gw-2)" --dir gw2')
  .action(async (token: string, options: JoinOptions) => {
    // This overwrites the command line, which every local user can read.
    process.title = 'myrmex-gateway join';
    const text = token === '-' ? readFileSync(0, 'utf8') : token;
    const { id, configPath, url, notes } = await joinGateways(text, options, process.env);
    console.log(`Joined as ${id}, at ${url}. Start it:\n  myrmex-gateway --config ${configPath}`);
    for (const note of notes) console.error(`myrmex-gateway: ${note}`);
  });

program
  .command('invite')
  .description('print a token for "join" without an admin, where the gateways have a gateway_join_secret')
  .argument('<id>', 'of the new gateway')
  .requiredOption('--database-url <url>', "the gateways' database; also env:NAME, file:PATH or vault:PATH#FIELD")
  .requiredOption('--join-secret <secret>', 'their gateway_join_secret, as env:NAME, file:PATH or vault:PATH#FIELD')
  .addHelpText(
    'after',
    '\nExample:\n  myrmex-gateway invite gw-4 --database-url env:DATABASE_URL --join-secret env:JOIN_SECRET',
  )
  .action(async (id: string, { databaseUrl, joinSecret }: { databaseUrl: string; joinSecret: string }) => {
    const { url } = await readDatabaseFlag(databaseUrl, process.env);
    console.log(await inviteSelf(id, url, await readSecretFlag('--join-secret', joinSecret, process.env), new Date()));
  });

program
  .command('admin-token')
  .description('print a new admin token while the gateway is stopped, for when all others are lost or expired')
  .addHelpText('after', '\nExample:\n  myrmex-gateway admin-token --config gw/gateway_config.json')
  .configureHelp({ showGlobalOptions: true })
  .action(async () => console.log(await whileStopped(await readForRepair(configPath(), process.env), issueAdminToken)));

program
  .command('rotate-key')
  .description('replace the host key while the gateway is stopped; agents follow by themselves')
  .addHelpText('after', '\nExample:\n  myrmex-gateway rotate-key --config gw/gateway_config.json')
  .configureHelp({ showGlobalOptions: true })
  .action(async () =>
    whileStopped(await readForRepair(configPath(), process.env), async ({ log, keyLines }) => {
      await log.rotateKey();
      console.log(formatPublicKey(log.key.publicKey));
      // Copies the rotation to the store, so that earlier runs verify even if the log is moved away.
      await keyLines.keyring([]);
    }),
  );

const policyCommand = program
  .command('policy')
  .description('the config that gateways on one PostgreSQL database share');

policyCommand
  .command('show')
  .description('print the keys in force, without their secrets, and say where this file differs')
  .addHelpText('after', '\nExample:\n  myrmex-gateway policy show --config gw/gateway_config.json')
  .configureHelp({ showGlobalOptions: true })
  .action(async () => {
    const { keys, notes } = await showPolicy(await load());
    console.log(JSON.stringify(keys, null, 2));
    for (const note of notes) console.error(`myrmex-gateway: ${note}`);
  });

policyCommand
  .command('apply')
  .description('put this file in force at every gateway, and drop the keys and tokens that it lacks')
  .addHelpText('after', '\nExample:\n  myrmex-gateway policy apply --config gw/gateway_config.json')
  .configureHelp({ showGlobalOptions: true })
  .action(async () => console.log(await applyPolicy(await load())));

program
  .command('recover-log')
  .description("on PostgreSQL: write this gateway's audit log anew from its copy in the database, while it is stopped")
  .addHelpText('after', '\nExample:\n  myrmex-gateway recover-log --config gw/gateway_config.json')
  .configureHelp({ showGlobalOptions: true })
  .action(async () => console.log(await recoverLog(await readForRepair(configPath(), process.env))));

program
  .command('checkup', { hidden: true })
  .description('for "myrmex doctor": print what there is to judge, as JSON')
  .action(async () => {
    const { setup, policy } = await load();
    console.log(JSON.stringify(await checkup(configPath(), setup, policy.explore)));
  });

program
  .command('backup')
  .description('copy the database, keys, config and audit log to a new folder; the gateway may be running')
  .requiredOption('--out <folder>', 'a new or empty folder')
  .addHelpText('after', '\nExample:\n  myrmex-gateway backup --config gw/gateway_config.json --out backups/monday')
  .configureHelp({ showGlobalOptions: true })
  .action(async ({ out }: { out: string }) => {
    const manifest = await backUp(configPath(), await readSetup(configPath(), process.env), out, new Date());
    console.log(backupLines(manifest, out).join('\n'));
  });

program
  .command('move')
  .description('move the state from SQLite to PostgreSQL while the gateway is stopped, so that more gateways can join')
  .requiredOption('--database-url <url>', 'an empty database; also env:NAME, file:PATH or vault:PATH#FIELD')
  .addHelpText(
    'after',
    '\nExample:\n  myrmex-gateway move --config gw/gateway_config.json --database-url env:DATABASE_URL',
  )
  .configureHelp({ showGlobalOptions: true })
  .action(async ({ databaseUrl }: { databaseUrl: string }) => {
    console.log((await move(configPath(), await readDatabaseFlag(databaseUrl, process.env), process.env)).join('\n'));
  });

program
  .command('restore')
  .description('make a halted gateway from a backup, with all tokens and grants void and a new admin token')
  .argument('<backup>', 'the folder that "backup" wrote')
  .requiredOption('--dir <folder>', 'a new or empty folder')
  .option(
    '--database-url <url>',
    'restore into this empty PostgreSQL database, and not into SQLite; also env:NAME, file:PATH or vault:PATH#FIELD',
  )
  .addHelpText('after', '\nExample:\n  myrmex-gateway restore backups/monday --dir gw2')
  .action(async (backup: string, { dir, databaseUrl }: { dir: string; databaseUrl?: string }) => {
    const database = databaseUrl === undefined ? undefined : await readDatabaseFlag(databaseUrl, process.env);
    console.log((await restoreLines(await restore(backup, dir, database), process.env)).join('\n'));
  });

function configPath(): string {
  return program.opts<{ config: string }>().config;
}

function load(signal?: AbortSignal): Promise<GatewayConfig> {
  const { config, overrides = '{}' } = program.opts<{ config: string; overrides?: string }>();
  return readGatewayConfig(config, process.env, parseOverrides(overrides), signal);
}

async function run(): Promise<void> {
  // A full disk or a closed pipe under stderr must not take the gateway down.
  process.stderr.on('error', () => {});
  const orchestratorPath = join(dirname(realpathSync(process.argv[1] ?? '')), 'myrmex-orchestrator.cjs');
  const logger = pino(
    { base: null, timestamp: pino.stdTimeFunctions.isoTime, hooks: { streamWrite: printableLines } },
    process.stderr,
  );
  const spareDb = openDatabase(IN_MEMORY);
  const gateway = new Lives(async () => startGateway(load, orchestratorPath, logger, await spareDb), logger);
  // Left alone, Node.js answers it by opening its debugger's port to every local user.
  process.on('SIGUSR1', () => {});
  process.on('SIGHUP', () => void gateway.reload());
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => gateway.stop());
  refuseMcpOnStdio(process);
  await gateway.run();
}

function exitCodeFor(error: unknown): ExitCode {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.yes : EXIT.usage;
  if (error instanceof JoinRefused) return EXIT.refused;
  if (error instanceof ConfigError) return error.tooNew ? EXIT.noAnswer : EXIT.usage;
  return error instanceof AuditError && error.code !== 'FORMAT_TOO_NEW' ? EXIT.usage : EXIT.noAnswer;
}

function fail(error: unknown): never {
  if (!(error instanceof CommanderError)) console.error(`myrmex-gateway: ${printableLines(messageOf(error))}`);
  process.exit(exitCodeFor(error));
}

if (isMainThread) program.parseAsync(withTwoDashes(process.argv)).catch(fail);
else if (workerData.task === 'judges trials')
  parentPort?.on('message', (order) => parentPort?.postMessage(answerJudgeOrder(order)));
else if (workerData.task === 'judges a try') parentPort?.postMessage(answerOutcomeOrder(workerData.order));
else if (workerData.task === "asks a hunt's search") parentPort?.postMessage(answerSearchOrder(workerData.order));
else answerPackOrder(workerData.order).then((answer) => parentPort?.postMessage(answer), fail);
