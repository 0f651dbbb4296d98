import type { Client } from '@myrmex/client';
import type { ClientCertificate } from '@myrmex/client/node';
import type { ExitCode } from '@myrmex/protocol';
import type { Command, OptionValues } from 'commander';
import type { Output } from '../terminal/output.ts';

export interface CommandDefinition<Options = OptionValues> {
  /** A verb, or a noun and a verb: `agent list`. */
  name: string;
  /** Other whole names for the same command. */
  aliases?: readonly string[];
  summary: string;
  examples: readonly [string, ...string[]];
  /** It ends in `-- ARGV…`, which it finds in `context.argv` and does not declare. */
  takesArgv?: true;
  /** It calls `context.local.start()` itself, once it has checked its input. For any other, that is done before `run`. */
  startsLocal?: true;
  /** It only asks the gateway, so `--local` starts no agent for it. */
  needsNoHost?: true;
  /** Declares the arguments and options. */
  configure?(command: Command): void;
  /** Load here, with `import()`, a module of this app that most other commands do not need. */
  run(context: Context, options: Options, ...args: string[]): Promise<ExitCode>;
}

/** One `--mode` of `campaign start`. With `--local` it starts the fleet itself. */
export interface Mode<Options = OptionValues> {
  /** Declares its options, and an argument if it takes paths. A flag that two modes share must mean the same. */
  configure?(command: Command): void;
  run(context: Context, options: Options, paths: string | string[]): Promise<ExitCode>;
}

/** Where the gateway is and how to be let in. All but `url` and `token` are paths. */
export interface GatewaySettings {
  url?: string;
  token?: string;
  /** Only a variable gives this. */
  tokenFile?: string;
  ca?: string;
  cert?: string;
  key?: string;
}

/** All that the process was given, besides its arguments and its output. */
export interface Environment {
  variables: GatewaySettings;
  /** For the agent of `--local`, whose allowlist may name any of them as a secret. */
  allVariables: NodeJS.ProcessEnv;
  home(): string;
  loginPath(): string;
  tempDir: string;
  nodePath: string;
  scriptPath: string;
  stdin(): NodeJS.ReadStream;
  /** The width of stderr, if it is a terminal on which a line can be redrawn. */
  terminalColumns(): number | undefined;
  /** From now on SIGINT, SIGTERM and SIGHUP abort the signal that this returns, and no longer end the process. */
  catchSignals(): AbortSignal;
}

/** What a command may ask of the gateway and the agent that `--local` starts. */
export interface LocalDaemons {
  /** The file to edit, to allow more. */
  readonly allowlistPath: string;
  /** The file that `--allowlist` named. */
  readonly profile: string | undefined;
  /** The file that `--load-config` named. */
  readonly loadConfig: string | undefined;
  readonly settings: GatewaySettings;
  startGateway(overrides?: object): Promise<unknown>;
  start(trialConfig?: string): Promise<void>;
}

/** What a command works with. */
export interface Context {
  environment: Environment;
  /** The two files are for "local start". Any other command finds them in `local`. */
  flags: GatewaySettings & { allowlist?: string; loadConfig?: string };
  /** Set by `--local`. */
  local: LocalDaemons | undefined;
  /** What follows `--`, for a command that takes an argv. */
  argv: readonly string[];
  output: Output;
  /** The client for the flags, the variables and the saved login. Throws if they name no gateway or no token. */
  client(): Client;
  /** The client certificate that `client` shows, if any. */
  certificate(): ClientCertificate | undefined;
  /** For a command that cleans up after itself: aborts on a signal or a closed stdout, and cuts off requests. */
  interruption(): AbortSignal;
}
