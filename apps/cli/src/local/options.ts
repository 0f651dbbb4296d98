import { describeIssues, ModelUrl } from '@myrmex/protocol';
import { type Command, Option } from 'commander';
import { CliError } from '../base/cli-error.ts';
import type { Context } from '../base/command.ts';

export const LOCAL_AGENT = 'local';
export const LOCAL_FOLDER = '.myrmex';

const WITHOUT_LOCAL = [
  'demo',
  'login',
  'logout',
  'scenario new',
  'scenario schema',
  'allowlist check',
  'allowlist lint',
];
const NOUNS_WITHOUT_LOCAL = /^(local|hermes) /;

export type LocalOptions = { local?: boolean; allowlist?: string; loadConfig?: string; reference?: boolean };

export function addLocalOptions(program: Command): Command {
  const help = `start a gateway and an agent named ${LOCAL_AGENT} for this command, with their files in ./${LOCAL_FOLDER}`;
  return program
    .addOption(new Option('--local', help).conflicts(['url', 'token', 'ca', 'cert', 'key']))
    .option('--allowlist <file>', 'with --local, allow the entries of this profile and no others')
    .option('--load-config <file>', 'with --local, what a load may reach or run (default: .myrmex/load_config.json)');
}

export function wantsLocal(command: string, { local = false, allowlist, loadConfig }: LocalOptions): boolean {
  if (!local && command === 'local start') return false;
  if (!local && allowlist !== undefined) {
    throw new CliError('USAGE', "--allowlist needs --local; any other host's allowlist is set on that host");
  }
  if (!local && loadConfig !== undefined) {
    throw new CliError('USAGE', "--load-config needs --local; any other host's loads are allowed on that host");
  }
  if (local && (WITHOUT_LOCAL.includes(command) || NOUNS_WITHOUT_LOCAL.test(command))) {
    throw new CliError('USAGE', `"${command}" has no use for --local`);
  }
  return local;
}

export type ModelOptions = { model?: string; modelUrl?: string };

export type BackgroundOptions = ModelOptions & {
  sourceRoot?: string[];
  trialConfig?: string;
  reset?: true;
  foreground?: true;
};

export function addModelOptions(command: Command): Command {
  return command
    .option('--model <name>', 'with --local, the orchestration model (or MYRMEX_MODEL)')
    .option(
      '--model-url <url>',
      'with --local, its OpenAI-compatible base URL (or MYRMEX_MODEL_URL; the key is MYRMEX_MODEL_API_KEY)',
    );
}

/** The keys of the local gateway's config that flags and variables replace for this command. */
export function modelOverrides({ local, environment }: Context, options: ModelOptions): Record<string, string> {
  if (!local && (options.model ?? options.modelUrl) !== undefined) {
    throw new CliError('USAGE', "--model and --model-url need --local; any other gateway's model is set in its config");
  }
  return modelKeys(options, local ? environment.allVariables : {});
}

export function modelKeys(options: ModelOptions, variables: NodeJS.ProcessEnv): Record<string, string> {
  const { MYRMEX_MODEL, MYRMEX_MODEL_URL, MYRMEX_MODEL_API_KEY } = variables;
  const [model, url] = [options.model ?? MYRMEX_MODEL, options.modelUrl ?? MYRMEX_MODEL_URL];
  if (options.model === '') throw new CliError('USAGE', '--model is empty; name a model');
  if (!url && options.modelUrl === undefined) return model ? { ollama_model: model } : {};
  const parsed = ModelUrl.safeParse(url);
  if (!parsed.success) throw new CliError('USAGE', `--model-url: ${describeIssues(parsed.error)}`);
  if (!model) throw new CliError('USAGE', 'name the model at that URL too, with --model or MYRMEX_MODEL');
  // A key in the config is for the server in the config.
  const llm_api_key = MYRMEX_MODEL_API_KEY?.trim() ? 'env:MYRMEX_MODEL_API_KEY' : '';
  return { llm_provider: 'openai-compatible', ollama_url: parsed.data, ollama_model: model, llm_api_key };
}
