import { parseConfig } from '@myrmex/config';
import { expect, it } from 'vitest';
import { TracingKeys, tracingSettingsOf } from './settings.ts';

function settingsOf(keys, warnings = []) {
  const text = JSON.stringify({ tracing_enabled: true, ...keys });
  return tracingSettingsOf(parseConfig(text, 'config.json', TracingKeys, { env: {} }), warnings);
}

it.each([
  [{}, 'https://localhost:4318/v1/traces'],
  [{ otlp_endpoint: '', otlp_insecure: true }, 'http://localhost:4318/v1/traces'],
  [{ otlp_endpoint: '[::1]:80' }, 'https://[::1]:80/v1/traces'],
  [{ otlp_endpoint: 'http://otel.example/' }, 'http://otel.example/v1/traces'],
  [{ otlp_endpoint: 'https://otel.example/otlp' }, 'https://otel.example/otlp/v1/traces'],
  [{ otlp_endpoint: 'https://otel.example/v1/traces/' }, 'https://otel.example/v1/traces'],
])('with %j sends to %s', (keys, url) => {
  expect(settingsOf(keys).url.href).toBe(url);
});

it.each([
  [{ otlp_endpoint: 'otel.example' }, 'expected HOST:PORT'],
  [{ otlp_endpoint: 'grpc://otel.example:4317' }, 'expected HOST:PORT'],
  [{ otlp_endpoint: 'otel.example:99999' }, 'expected HOST:PORT'],
  [{ otlp_endpoint: 'https://me:password@otel.example' }, 'put credentials in otlp_headers'],
  [{ otlp_endpoint: 'https://otel.example', otlp_insecure: true }, 'remove one of them'],
  [{ otlp_headers: { 'a b': 'c' } }, "a header's name has no spaces"],
  [{ otlp_headers: { key: 'env:UNSET' } }, 'is not set'],
  [{ trace_sample_ratio: 50 }, 'trace_sample_ratio'],
])('refuses %j', (keys, message) => {
  expect(() => settingsOf(keys)).toThrow(message);
});

it("warns of gRPC's port, and of a ratio that Hive reads otherwise", () => {
  const warnings = [];
  settingsOf({ otlp_endpoint: 'localhost:4317', trace_sample_ratio: 0 }, warnings);
  expect(warnings).toEqual([expect.stringContaining('gRPC'), expect.stringContaining('to send all, set 1')]);
});

it('needs no secret while traces are off', () => {
  expect(settingsOf({ tracing_enabled: false, otlp_headers: { key: 'env:UNSET' } })).toBeUndefined();
});
