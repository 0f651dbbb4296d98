import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it } from 'vitest';
import { loadConfig } from '../../config/config.ts';
import { parseOverrides } from './settings.ts';

const folder = mkdtempSync(join(tmpdir(), 'myrmex-test-'));
afterAll(() => rmSync(folder, { recursive: true }));

function policyOf(keys, env = {}, overrides = {}) {
  writeFileSync(join(folder, 'c.json'), JSON.stringify(keys));
  return loadConfig(join(folder, 'c.json'), env, parseOverrides(JSON.stringify(overrides))).policy;
}

it.each([
  [{}, undefined],
  [{ llm_provider: 'disabled', ollama_url: 'http://a.invalid' }, undefined],
  [{ ollama_url: 'http://a.invalid/' }, 'http://a.invalid/v1'],
  [{ llm_provider: 'ollama', ollama_url: 'http://a.invalid/v1' }, 'http://a.invalid/v1'],
  [{ llm_provider: 'openai', ollama_url: 'https://a.invalid/api', ollama_model: 'm' }, 'https://a.invalid/api'],
  [{ ollama_url: 'http://a.invalid/?to=/b/' }, 'http://a.invalid/v1?to=/b/'],
  [{ ollama_url: 'http://a.invalid/v1?a=1' }, 'http://a.invalid/v1?a=1'],
  [{ llm_provider: 'openai', ollama_url: 'https://a.invalid/d/?v=1', ollama_model: 'm' }, 'https://a.invalid/d?v=1'],
])('reads %j as the base URL %s', (keys, url) => {
  expect(policyOf(keys).explore.model?.base_url).toBe(url);
});

it("gives a reviewer the main model's key only on the main model's server", () => {
  const review_models = {
    task_quality: { model: 'b' },
    experimental_validity: { model: 'c', url: 'http://c.invalid' },
  };
  const { explore } = policyOf(
    { ollama_url: 'http://a.invalid', llm_api_key: 'env:K', review_models },
    { K: 'key', HF_TOKEN: 'hf' },
  );
  expect(explore).toMatchObject({
    reviewers: { task_quality: { model: 'b', api_key: 'key' }, experimental_validity: { api_key: undefined } },
    catalogues: { hf_token: 'hf' },
    isExecutionEnabled: false,
  });
});

it('overrides only the keys that are given', () => {
  const { explore } = policyOf({ ollama_url: 'http://a.invalid' }, {}, { execution_enabled: true });
  expect(explore).toMatchObject({ model: { base_url: 'http://a.invalid/v1' }, isExecutionEnabled: true });
});

it.each([
  [{ llm_provider: 'vllm' }, 'name the model too'],
  [{ ollama_model: 'm' }, 'say which server'],
  [{ ollama_url: 'https://me:hunter2@a.invalid' }, 'no user or fragment'],
  [{ source_roots: ['git@a.invalid:team'] }, 'only https://'],
])('refuses %j, and says where', (keys, message) => {
  expect(() => policyOf(keys)).toThrow(/c\.json:1:\d+: /);
  expect(() => policyOf(keys)).toThrow(message);
});
