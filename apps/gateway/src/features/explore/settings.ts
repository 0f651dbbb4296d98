import type { ConfigFile, KeyPath } from '@myrmex/config';
import {
  type CatalogueSettings,
  LIMITS,
  ModelParameters,
  type ModelSettings,
  ModelUrl,
  messageOf,
  ReviewRole,
  ServerUrl,
} from '@myrmex/protocol';
import { checkGitUrl, isGitUrl } from '@myrmex/snapshot';
import * as z from 'zod';
import type { GatewayPolicy } from '../../base/settings.ts';

const Provider = z.enum(['', 'ollama', 'openai', 'vllm', 'llamacpp', 'openai-compatible', 'disabled']);
const Reviewer = z.strictObject({
  model: z.string().min(1),
  url: ModelUrl.optional(),
  api_key: z.string().optional(),
  parameters: ModelParameters.optional(),
});

/** The keys of the gateway's config that concern models and explore campaigns. */
export const ExploreKeys = z.strictObject({
  llm_provider: Provider.default(''),
  ollama_url: z.union([z.literal(''), ModelUrl]).default(''),
  ollama_model: z.string().default(''),
  llm_api_key: z.string().default(''),
  llm_request_seconds: z.int().min(1).max(3600).default(180),
  llm_max_output_tokens: z.int().min(256).max(1_000_000).default(8192),
  llm_parameters: ModelParameters.optional(),
  max_orchestration_steps: z.int().min(0).max(LIMITS.ask_steps).default(0),
  review_models: z.partialRecord(ReviewRole, Reviewer).default({}),
  source_roots: z.array(z.string().min(1)).default([]),
  execution_enabled: z.boolean().default(false),
  huggingface_url: ServerUrl.default('https://huggingface.co'),
  datasets_server_url: ServerUrl.default('https://datasets-server.huggingface.co'),
  zenodo_url: ServerUrl.default('https://zenodo.org'),
  hf_token: z.string().optional(),
});
export type ExploreKeys = z.infer<typeof ExploreKeys>;
type File = Omit<ConfigFile<ExploreKeys>, 'value'>;

export interface ExploreSettings {
  model: ModelSettings | null;
  reviewers: Partial<Record<ReviewRole, ModelSettings>>;
  catalogues: CatalogueSettings;
  sourceRoots: { folders: string[]; urls: string[] };
  isExecutionEnabled: boolean;
  /** Lowers the steps of an ask. */
  askStepsPerHost: number | undefined;
  /** All that git gets of the gateway's environment. */
  gitEnv: NodeJS.ProcessEnv;
}

export interface ExplorePolicy extends GatewayPolicy {
  explore: ExploreSettings;
}

const FOR_GIT = /^(PATH|(https?|all|no)_proxy|(HTTPS|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|GIT_SSL_CA(INFO|PATH))$/;

/** Only the keys that are given, without the defaults of the others. */
export function parseOverrides(json: string): Partial<ExploreKeys> {
  const given = z.looseObject({}).parse(JSON.parse(json));
  return Object.fromEntries(Object.entries(ExploreKeys.parse(given)).filter(([key]) => key in given));
}

export function exploreSettingsOf(file: File, keys: ExploreKeys, env: NodeJS.ProcessEnv): ExploreSettings {
  const { huggingface_url, datasets_server_url, zenodo_url, hf_token } = keys;
  const model = mainModel(file, keys);
  const token = hf_token === undefined ? env.HF_TOKEN?.trim() || undefined : secretAt(file, hf_token, ['hf_token']);
  return {
    model,
    reviewers: reviewersOf(file, keys, model),
    catalogues: { huggingface_url, datasets_server_url, zenodo_url, hf_token: token },
    sourceRoots: rootsOf(file, keys),
    isExecutionEnabled: keys.execution_enabled,
    askStepsPerHost: keys.max_orchestration_steps || undefined,
    gitEnv: Object.fromEntries(Object.entries(env).filter(([name]) => FOR_GIT.test(name))),
  };
}

function mainModel(file: File, keys: ExploreKeys): ModelSettings | null {
  const { llm_provider: provider, ollama_url, ollama_model } = keys;
  if (provider === 'disabled' || !(provider || ollama_url || ollama_model)) return null;
  if (!provider && !ollama_url) {
    throw file.error([{ path: ['ollama_model'], message: 'say which server has it, with ollama_url or llm_provider' }]);
  }
  const isOllama = provider === '' || provider === 'ollama';
  const model = ollama_model || (isOllama ? 'gemma2:2b' : '');
  if (!model) throw file.error([{ path: ['llm_provider'], message: 'name the model too, in ollama_model' }]);
  const url = ollama_url || (isOllama ? 'http://localhost:11434' : 'http://localhost:8000/v1');
  return {
    base_url: isOllama ? url.replace(/(\/v1)?(?=\?|$)/, '/v1') : url,
    model,
    api_key: secretAt(file, keys.llm_api_key, ['llm_api_key']),
    request_seconds: keys.llm_request_seconds,
    max_output_tokens: keys.llm_max_output_tokens,
    parameters: keys.llm_parameters,
  };
}

/** A reviewer on another server never gets the main model's key, and none gets its parameters. */
function reviewersOf(file: File, keys: ExploreKeys, main: ModelSettings | null): ExploreSettings['reviewers'] {
  const entries = Object.entries(keys.review_models).flatMap(([role, { model, url, api_key = '', parameters }]) => {
    if (!main) return [];
    const key = secretAt(file, api_key, ['review_models', role, 'api_key']) ?? (url ? undefined : main.api_key);
    return [[role, { ...main, model, base_url: url ?? main.base_url, api_key: key, parameters }]];
  });
  return Object.fromEntries(entries);
}

function rootsOf(file: File, { source_roots }: ExploreKeys): ExploreSettings['sourceRoots'] {
  const urls = source_roots.flatMap((root, index) => {
    try {
      return isGitUrl(root) ? [checkGitUrl(root)] : [];
    } catch (error) {
      throw file.error([{ path: ['source_roots', index], message: messageOf(error) }]);
    }
  });
  return { urls, folders: source_roots.filter((root) => !isGitUrl(root)).map((root) => file.resolvePath(root)) };
}

function secretAt(file: File, text: string, path: KeyPath): string | undefined {
  return file.resolveSecret(text, path) || undefined;
}
