import { chmodSync, existsSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Client } from '@myrmex/client';
import { EXIT, type ExitCode } from '@myrmex/protocol';
import { CliError, tryFile } from '../base/cli-error.ts';
import type { Environment, GatewaySettings, LocalDaemons } from '../base/command.ts';
import { isOpen, stopCampaign } from '../gateway/follow-campaign.ts';
import type { Output } from '../terminal/output.ts';
import { agentConfigPath, findBundles, type Place, startAgent, startGateway } from './daemons.ts';
import { LOCAL_AGENT, LOCAL_FOLDER, type LocalOptions } from './options.ts';
import { type Finished, Processes, type Started } from './processes.ts';

interface Gateway {
  place: Place;
  client: Client;
  token: string;
}

/** The gateway and the agent of `--local`. */
export class LocalFleet implements LocalDaemons {
  readonly allowlistPath: string;
  readonly profile: string | undefined;
  readonly loadConfig: string | undefined;
  readonly #folder: string;
  readonly #isReference: boolean;
  readonly #environment: Environment;
  readonly #output: Output;
  readonly #processes: Processes;
  #gateway: Gateway | undefined;
  #agent: Started | undefined;

  constructor(
    { allowlist: profile, loadConfig, reference = false }: LocalOptions,
    environment: Environment,
    output: Output,
    folder = LOCAL_FOLDER,
  ) {
    this.#folder = folder;
    this.allowlistPath = profile ?? agentConfigPath(folder);
    this.profile = profile;
    this.#isReference = reference;
    this.loadConfig = loadConfig;
    this.#environment = environment;
    this.#output = output;
    this.#processes = new Processes(environment.nodePath, resolve('.'));
  }

  /** Throws before `start`, since the fallback would be the user's own gateway. */
  get settings(): GatewaySettings {
    if (!this.#gateway) throw new Error('the local gateway has not been started');
    return { url: this.#gateway.client.url, token: this.#gateway.token };
  }

  /** For a command that must ask the gateway before it knows what the agent needs. `start` then adds the agent. */
  async startGateway(overrides: object = {}, { hasAssistant } = { hasAssistant: false }): Promise<Gateway> {
    if (this.#gateway) return this.#gateway;
    const place = {
      dist: findBundles(this.#environment.scriptPath),
      dir: prepareFolder(this.#folder),
      processes: this.#processes,
    };
    this.#gateway = {
      place,
      ...(await startGateway(place, { overrides, hasAssistant, env: this.#environment.allVariables })),
    };
    await stopLeftovers(this.#gateway.client);
    return this.#gateway;
  }

  /** With a config of myrmex-trial, the agent may also run AI trials. */
  async start(trialConfig?: string): Promise<void> {
    const { place, client } = await this.startGateway();
    this.#agent = await startAgent(place, client, {
      id: LOCAL_AGENT,
      profile: this.profile,
      trialConfig,
      isReference: this.#isReference,
      loadConfig: this.loadConfig ?? [join(this.#folder, 'load_config.json')].find(existsSync),
      env: this.#environment.allVariables,
    });
  }

  firstToEnd(): Promise<Finished> {
    return this.#processes.firstToEnd();
  }

  /** The agent goes first, and undoes what is still in force. Gives no unless it says that it has. */
  async stop(): Promise<ExitCode> {
    const agent = await this.#agent?.stop();
    await this.#processes.stopAll();
    if (!agent || agent.exit_code === 0) return EXIT.yes;
    this.#output.note(
      '!!! NEEDS ATTENTION: the local agent did not stop cleanly, so a fault may still be in force.',
      '!!! "myrmex lease list --local" tries each undo again, and shows what is left. The agent said:',
      ...agent.stderr.trimEnd().split('\n').slice(-3),
    );
    return EXIT.no;
  }
}

export function prepareFolder(folder = LOCAL_FOLDER): string {
  const dir = resolve(folder);
  tryFile(`make the folder ${dir}`, () => {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    // Whoever owns it chooses what the agent runs, and what it "undoes" as it starts.
    if (statSync(dir).uid !== process.getuid?.()) {
      throw new CliError('BAD_FILE', `${dir} belongs to another user; run as that user, or work in another folder`);
    }
    chmodSync(dir, 0o700);
    if (!existsSync(join(dir, '.gitignore'))) writeFileSync(join(dir, '.gitignore'), '*\n');
  });
  return dir;
}

/** A campaign whose command was killed while it was queued would otherwise run now, unasked. */
async function stopLeftovers(client: Client): Promise<void> {
  const { campaigns } = await client.listCampaigns();
  for (const { id } of campaigns.filter(isOpen)) await stopCampaign(client, id);
}
