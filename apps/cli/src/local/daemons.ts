import {
  existsSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, ClientError, createClient } from '@myrmex/client';
import { NodeTransport } from '@myrmex/client/node';
import { resolveSecretReference, type VaultLookUp, withoutVaultToken, withVault } from '@myrmex/config';
import { AllowlistEntry, EXIT } from '@myrmex/protocol';
import { CliError } from '../base/cli-error.ts';
import { writeAgentConfig } from './agent-config.ts';
import { addAssistantToken } from './assistant-token.ts';
import type { Finished, Processes, Started } from './processes.ts';

export interface Place {
  /** The folder with the commands' bundles. */
  dist: string;
  /** It holds, or gains, `gw` and `ag`. */
  dir: string;
  processes: Processes;
  signal?: AbortSignal;
}

export interface AgentOptions {
  id: string;
  /** A file whose `allowed_commands` stand in for those of the agent's own config. */
  profile?: string | undefined;
  /** A config of myrmex-trial, whose entry is added to the allowlist for this start. */
  trialConfig?: string | undefined;
  /** The reference stands in for the model, whose key is then not needed. */
  isReference?: boolean;
  /** A config of myrmex-load, whose entry is added too. */
  loadConfig?: string | undefined;
  /** What `env:NAME` in the allowlist is looked up in. */
  env?: NodeJS.ProcessEnv;
}

export interface GatewayOptions {
  /** Keys that outrank its config. They show in the list of processes, so a secret goes by reference. */
  overrides?: object;
  /** What `env:NAME` in its config is looked up in. */
  env?: NodeJS.ProcessEnv;
  hasAssistant?: boolean;
}

type Program = 'myrmex-gateway' | 'myrmex-agent' | 'myrmex-trial' | 'myrmex-load';

/** An agent first runs the undos that a crash left. */
const START_DEADLINE_MS = 120_000;
const POLL_MS = 25;
/** The admin's token lasts a year. */
const TOKEN_RENEWAL_MS = 300 * 86_400_000;

export function findBundles(scriptPath: string): string {
  const dist = dirname(realpathSync(scriptPath));
  const bundles = ['gateway', 'agent', 'orchestrator', 'trial'].map((name) => join(dist, `myrmex-${name}.cjs`));
  const missing = bundles.find((path) => !existsSync(path));
  if (missing) throw new CliError('LOCAL_FAILED', `${missing} is missing; install the whole myrmex package`);
  return dist;
}

export function agentConfigPath(dir: string): string {
  return join(dir, 'ag', 'agent_config.json');
}

/** Gives a client with the admin's token. While it runs, the lock on its log keeps others out of the whole folder. */
export async function startGateway(
  place: Place,
  { overrides = {}, env, hasAssistant }: GatewayOptions = {},
): Promise<{ client: Client; token: string }> {
  const home = join(place.dir, 'gw');
  const [config, tokenPath] = [['--config', join(home, 'gateway_config.json')], join(home, 'admin.token')];
  if (!existsSync(home)) await initGateway(place, home);
  if (hasAssistant) addAssistantToken(home);
  if (Date.now() - (statSync(tokenPath, { throwIfNoEntry: false })?.mtimeMs ?? 0) > TOKEN_RENEWAL_MS) {
    writeFileSync(tokenPath, await setUp(place, 'myrmex-gateway', ['admin-token', ...config], env), { mode: 0o600 });
  }
  const gateway = start(place, 'myrmex-gateway', [...config, '--overrides', JSON.stringify(overrides)], env);
  const url = await whenReady(place, 'myrmex-gateway', gateway, async () => {
    return /"url":"([^"]+)","msg":"listening"/.exec(gateway.stderr())?.[1];
  });
  const token = readFileSync(tokenPath, 'utf8').trim();
  return { client: createClient({ url, token, transport: new NodeTransport({ token }) }), token };
}

/** The folder appears whole, so neither an interrupt nor a second command at the same time leaves half of one. */
async function initGateway(place: Place, home: string): Promise<void> {
  const draft = mkdtempSync(`${home}-`);
  try {
    await setUp(place, 'myrmex-gateway', ['init', '--dir', draft, '--http-addr', '127.0.0.1:0']);
    renameSync(draft, home);
  } catch (error) {
    if (!existsSync(home)) throw error;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

export async function startAgent(place: Place, client: Client, options: AgentOptions): Promise<Started> {
  const { id, profile, trialConfig, loadConfig, env } = options;
  const added = [
    ...(trialConfig === undefined
      ? []
      : [await withoutUnsetKeys(await entryOf(place, 'myrmex-trial', trialConfig, env), options)]),
    ...(loadConfig === undefined ? [] : [await entryOf(place, 'myrmex-load', loadConfig, env)]),
  ];
  const own = agentConfigPath(place.dir);
  if (!existsSync(own))
    await setUp(place, 'myrmex-agent', ['join', '-', '--dir', dirname(own)], {}, await invite(client, id));
  const config = writeAgentConfig(own, profile, client.url, added);
  try {
    const agent = start(place, 'myrmex-agent', ['--config', config.path], env);
    const isOnline = async (): Promise<boolean> => (await client.status()).agents.online > 0;
    await whenReady(place, 'myrmex-agent', agent, isOnline);
    return agent;
  } catch (error) {
    if (!(error instanceof CliError)) throw error;
    throw new CliError(error.code, error.message, error.detail && config.inTermsOfSource(error.detail));
  } finally {
    rmSync(config.path, { force: true });
  }
}

async function entryOf(
  place: Place,
  program: Program,
  config: string,
  env: NodeJS.ProcessEnv | undefined,
): Promise<AllowlistEntry> {
  const printed = await setUp(
    place,
    program,
    ['allowlist-entry', '--config', resolve(config)],
    withoutVaultToken(env ?? {}),
  );
  return AllowlistEntry.parse(JSON.parse(printed));
}

/**
 * An agent does not start without each secret that its allowlist names, and a replay must run with no keys. So those
 * that may not be needed are left out, and myrmex-trial names one that turns out to be.
 */
function withoutUnsetKeys(entry: AllowlistEntry, { env = {}, isReference }: AgentOptions): Promise<AllowlistEntry> {
  return withVault(env, (vault) => {
    const forms = entry.forms?.map((form) => {
      if (!form.env || !(isReference || form.args[0] === 'record')) return form;
      const atHand = Object.entries(form.env).filter(([, reference]) => givesSecret(reference, env, vault));
      return { ...form, env: Object.fromEntries(atHand) };
    });
    return { ...entry, forms };
  });
}

function givesSecret(reference: string, env: NodeJS.ProcessEnv, vault: VaultLookUp): boolean {
  try {
    return resolveSecretReference(reference, '.', { env, vault }) !== '';
  } catch {
    return false;
  }
}

/** An agent that is enrolled but has no config was interrupted as it joined, or its folder was removed. */
async function invite(client: Client, id: string): Promise<string> {
  const enrollment = await client.enrollAgent({ agent_id: id }).catch(async (error) => {
    if (!(error instanceof ClientError) || error.httpStatus !== 409) throw error;
    await client.revokeAgent(id);
    return client.enrollAgent({ agent_id: id });
  });
  return enrollment.join_token;
}

function start(
  { dist, processes, signal }: Place,
  program: Program,
  args: string[],
  env?: NodeJS.ProcessEnv,
  input?: string,
): Started {
  signal?.throwIfAborted();
  return processes.start(join(dist, `${program}.cjs`), args, env, input);
}

async function setUp(
  place: Place,
  program: Program,
  args: string[],
  env?: NodeJS.ProcessEnv,
  input?: string,
): Promise<string> {
  const ended = await start(place, program, args, env, input).finished;
  if (ended.exit_code === 0) return ended.stdout;
  throw failure(place, `"${program} ${args[0]}" failed:`, ended);
}

export async function whenReady<T>(
  place: Place,
  program: string,
  { finished, stderr }: Started,
  ask: () => Promise<T | false | undefined>,
): Promise<T> {
  for (const deadline = performance.now() + START_DEADLINE_MS; performance.now() < deadline; ) {
    const ended = await Promise.race([finished, sleep(POLL_MS)]);
    place.signal?.throwIfAborted();
    if (ended) throw failure(place, `${program} ended as it started:`, ended);
    const answer = await ask();
    if (answer) return answer;
  }
  throw new CliError('LOCAL_FAILED', `${program} was not ready in ${START_DEADLINE_MS / 1000} s:`, stderr());
}

function failure({ dir }: Place, message: string, { exit_code, stdout, stderr }: Finished): CliError {
  const holder = /is in use by process (\d+)/.exec(stderr)?.[1];
  if (!holder) return new CliError(exit_code === EXIT.usage ? 'BAD_FILE' : 'LOCAL_FAILED', message, stdout + stderr);
  const advice = `Wait for it to end, or work in another folder. Its daemon is process ${holder}.`;
  return new CliError('LOCAL_IN_USE', `another command with --local is using ${dir}`, advice);
}
