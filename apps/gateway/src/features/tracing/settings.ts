import type { ConfigFile } from '@myrmex/config';
import * as z from 'zod';
import { headersOf } from '../../base/config-headers.ts';

/** The keys of the gateway's config that concern traces. They belong to one machine, as its collector often does. */
export const TracingKeys = z.strictObject({
  tracing_enabled: z.boolean().default(false),
  otlp_endpoint: z.string().default('localhost:4318'),
  otlp_insecure: z.boolean().default(false),
  otlp_headers: z.record(z.string(), z.string()).default({}),
  trace_sample_ratio: z.number().min(0).max(1).default(1),
  trace_service_name: z.string().max(128).default('myrmex-gateway'),
});
type File = ConfigFile<z.infer<typeof TracingKeys>>;

const TRACES_PATH = '/v1/traces';
const GRPC_PORT = '4317';

export interface TracingSettings {
  url: URL;
  /** These are secrets. */
  headers: Record<string, string>;
  sampleRatio: number;
  serviceName: string;
}

/** Gives nothing where traces are off, and then reads no secret. */
export function tracingSettingsOf(file: File, warnings: string[]): TracingSettings | undefined {
  const { tracing_enabled, otlp_headers, trace_sample_ratio, trace_service_name } = file.value;
  if (!tracing_enabled) return undefined;
  const url = urlOf(file);
  if (url.port === GRPC_PORT)
    warnings.push(file.describe(['otlp_endpoint'], 'traces go over HTTP, whose port is 4318; 4317 is for gRPC'));
  if (trace_sample_ratio === 0) {
    const message = 'with 0, only the traces that callers have sampled are sent; to send all, set 1';
    warnings.push(file.describe(['trace_sample_ratio'], message));
  }
  return {
    url,
    headers: headersOf(file, 'otlp_headers', otlp_headers),
    sampleRatio: trace_sample_ratio,
    serviceName: trace_service_name || 'myrmex-gateway',
  };
}

function urlOf(file: File): URL {
  const { otlp_endpoint, otlp_insecure } = file.value;
  const refusal = (message: string): Error => file.error([{ path: ['otlp_endpoint'], message }]);
  const given = otlp_endpoint || 'localhost:4318';
  const text = /^[^/\s]+:\d+$/.test(given) ? `${otlp_insecure ? 'http' : 'https'}://${given}` : given;
  const url = /^https?:\/\//.test(text) && URL.canParse(text) ? new URL(text) : undefined;
  if (!url) throw refusal('expected HOST:PORT, such as localhost:4318, or a URL that starts with https:// or http://');
  if (url.username || url.password || url.search) throw refusal('put credentials in otlp_headers, and not in the URL');
  if (url.protocol === 'https:' && otlp_insecure)
    throw refusal('otlp_insecure asks for plain HTTP, and this URL for HTTPS; remove one of them');
  const path = url.pathname.replace(/\/+$/, '');
  url.pathname = path.endsWith(TRACES_PATH) ? path : path + TRACES_PATH;
  return url;
}
