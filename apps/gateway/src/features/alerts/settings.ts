import type { ConfigFile, KeyPath } from '@myrmex/config';
import * as z from 'zod';
import { headersOf } from '../../base/config-headers.ts';

const THRESHOLD_POLL_SECONDS = 60;

const Headers = z.record(z.string(), z.string()).default({});
const Percent = z.number().max(100).default(0);

/** The keys of the gateway's config that concern alerts and metrics. */
export const AlertKeys = z.strictObject({
  alert_webhook_url: z.string().default(''),
  alert_webhook_format: z.enum(['json', 'slack']).default('json'),
  alert_webhook_headers: Headers,
  alertmanager_url: z.string().default(''),
  alertmanager_headers: Headers,
  alertmanager_resend_seconds: z.number().min(0.1).max(600).default(60),
  alert_retention_days: z.int().min(1).max(3650).default(30),
  alert_thresholds: z.strictObject({ cpu_percent: Percent, mem_percent: Percent, disk_percent: Percent }).prefault({}),
  alert_growth: z
    .strictObject({
      window_seconds: z.number().min(0).max(2_592_000).default(3600),
      percent: z.number().min(0).default(5),
      memory_bytes: z
        .int()
        .min(0)
        .default(16 * 1024 * 1024),
      open_files: z.int().min(0).default(16),
    })
    .prefault({}),
  agent_lost_seconds: z.number().min(0).max(86_400).default(60),
  trial_settle_seconds: z.number().min(0).max(3600).default(15),
  metrics_enabled: z.boolean().default(false),
  metrics_poll_seconds: z
    .number()
    .max(86_400)
    .refine((seconds) => seconds === 0 || seconds >= 0.1, { error: 'expected 0, which is off, or at least 0.1' })
    .optional(),
  metrics_history_size: z.int().min(1).max(10_000).default(60),
});
type AlertKeys = z.infer<typeof AlertKeys>;
type File = ConfigFile<AlertKeys>;

/** Both members are secrets: a Slack URL is its own credential. */
export interface Receiver {
  url: URL;
  headers: Record<string, string>;
}

export type AlertSettings = ReturnType<typeof alertSettingsOf>;

export function alertSettingsOf(file: File, warnings: string[]) {
  const { value } = file;
  const hasThresholds = Object.values(value.alert_thresholds).some((percent) => percent > 0);
  const pollSeconds = value.metrics_poll_seconds ?? (hasThresholds ? THRESHOLD_POLL_SECONDS : 0);
  if (pollSeconds === 0 && hasThresholds) {
    warnings.push(file.describe(['alert_thresholds'], 'these never fire, because metrics_poll_seconds is 0'));
  }
  const alertmanager = receiverOf(file, 'alertmanager_url', 'alertmanager_headers');
  if (alertmanager) {
    alertmanager.url.pathname = alertmanager.url.pathname.replace(/(\/api\/v2\/alerts)?\/?$/, '/api/v2/alerts');
  }
  return {
    receivers: { webhook: receiverOf(file, 'alert_webhook_url', 'alert_webhook_headers'), alertmanager },
    webhookFormat: value.alert_webhook_format,
    resendMs: value.alertmanager_resend_seconds * 1000,
    retentionMs: value.alert_retention_days * 86_400_000,
    thresholds: value.alert_thresholds,
    growth: value.alert_growth,
    lostAfterMs: value.agent_lost_seconds * 1000,
    settleMs: value.trial_settle_seconds * 1000,
    servesMetrics: value.metrics_enabled,
    pollMs: pollSeconds * 1000,
    historySize: value.metrics_history_size,
  };
}

function receiverOf(
  file: File,
  urlKey: 'alert_webhook_url' | 'alertmanager_url',
  headersKey: 'alert_webhook_headers' | 'alertmanager_headers',
): Receiver | undefined {
  if (file.value[urlKey] === '') return undefined;
  const refusal = (path: KeyPath, message: string): Error => file.error([{ path, message }]);
  const text = file.resolveSecret(file.value[urlKey], [urlKey]);
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:')
    throw refusal([urlKey], 'expected a URL that starts with https:// or http://');
  if (!mendCredentials(url))
    throw refusal([urlKey], 'its user or password has a "%" that is no escape; write it as %25');
  return { url, headers: headersOf(file, headersKey, file.value[headersKey]) };
}

/** Node.js decodes the user and password for each request, and throws if it cannot. Says whether it now can. */
function mendCredentials(url: URL): boolean {
  const escapeBare = (text: string): string => text.replace(/%(?![0-9a-f]{2})/gi, '%25');
  url.username = escapeBare(url.username);
  url.password = escapeBare(url.password);
  try {
    decodeURIComponent(`${url.username}:${url.password}`);
    return true;
  } catch {
    return false;
  }
}
