import { homedir, tmpdir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { runCli } from './run-cli.ts';
import { Output } from './terminal/output.ts';

const { env, argv } = process;

function configHome(): string {
  return env.XDG_CONFIG_HOME && isAbsolute(env.XDG_CONFIG_HOME) ? env.XDG_CONFIG_HOME : join(homedir(), '.config');
}

function catchSignals(): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => controller.abort());
  return controller.signal;
}

void runCli(argv.slice(2), new Output(process.stdout, process.stderr), {
  variables: {
    url: env.MYRMEX_URL || undefined,
    token: env.MYRMEX_TOKEN || undefined,
    tokenFile: env.MYRMEX_TOKEN_FILE || undefined,
    ca: env.MYRMEX_CA || undefined,
    cert: env.MYRMEX_CERT || undefined,
    key: env.MYRMEX_KEY || undefined,
  },
  allVariables: env,
  home: homedir,
  loginPath: () => join(configHome(), 'myrmex', 'login.json'),
  tempDir: tmpdir(),
  nodePath: process.execPath,
  scriptPath: argv[1] ?? '',
  stdin: () => process.stdin,
  terminalColumns: () => (process.stderr.isTTY && env.TERM !== 'dumb' ? process.stderr.columns || 80 : undefined),
  catchSignals,
}).then((exitCode) => {
  process.exitCode = exitCode;
  // Any sooner, this would cut off what a pipe has not taken yet. Then, it only spares Node.js freeing its heap.
  process.once('beforeExit', () => process.exit());
});
