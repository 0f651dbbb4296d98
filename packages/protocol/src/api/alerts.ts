import * as z from 'zod';
import { LIMITS } from '../values/limits.ts';
import { AgentId, Id, Timestamp } from '../values/names.ts';
import { ShownAlertContext } from './alert-context.ts';

export const AlertKind = z.enum([
  'soak',
  'threshold',
  'growth',
  'agent_lost',
  'approval_pending',
  'undo_failed',
  'audit_tampering',
  'storage_unwritable',
  'gateway_lost',
]);
export type AlertKind = z.infer<typeof AlertKind>;

export const AlertStatus = z.enum(['firing', 'resolved']);
export type AlertStatus = z.infer<typeof AlertStatus>;

export const AlertTarget = z.enum(['webhook', 'alertmanager']);
export type AlertTarget = z.infer<typeof AlertTarget>;

/** One page to one receiver. */
export const AlertDelivery = z.object({
  target: AlertTarget,
  status: AlertStatus,
  state: z
    .enum(['pending', 'sent', 'refused', 'dropped'])
    .describe('Refused: the receiver will not take this page. Dropped: the outbox was full.'),
  attempts: z.int(),
  next_attempt_at: Timestamp.nullable(),
  sent_at: Timestamp.nullable(),
  error: z.string().nullable().describe('Why the last attempt failed.'),
});
export type AlertDelivery = z.infer<typeof AlertDelivery>;

/** One stretch of something being wrong. If it goes wrong again, that is a new alert with the same key. */
export const Alert = z.object({
  id: Id,
  key: z.string(),
  kind: z.string().describe(`Today one of ${AlertKind.options.join(', ')}.`),
  status: AlertStatus,
  agent_ids: z.array(z.string()),
  dimension: z.string(),
  summary: z.string().describe('As it was when the alert fired. It may hold text from a host.'),
  value: z.number().nullable(),
  threshold: z.number().nullable(),
  ...ShownAlertContext.shape,
  during_trial: z.boolean().describe('One of our own trials was at work on the host, so nobody was paged.'),
  started_at: Timestamp,
  resolved_at: Timestamp.nullable(),
  deliveries: z.array(AlertDelivery),
});
export type Alert = z.infer<typeof Alert>;

export const AlertQuery = z.strictObject({
  status: z.enum([...AlertStatus.options, 'all']).default('all'),
  kind: AlertKind.optional(),
  agent: AgentId.optional(),
  before: z.coerce.number().int().min(1).optional().describe('The `next` of the page before.'),
  limit: z.coerce.number().int().min(1).max(LIMITS.page_lines).default(100),
});
export type AlertQuery = z.infer<typeof AlertQuery>;

export const AlertPage = z.object({ alerts: z.array(Alert).describe('Newest first.'), next: z.int().nullable() });
export type AlertPage = z.infer<typeof AlertPage>;

export const AlertOverview = z.object({
  firing: z.int(),
  undelivered: z.int().describe('Pages that a receiver has yet to take.'),
  newest: z.array(Alert).describe('The newest 20 that are firing.'),
});
export type AlertOverview = z.infer<typeof AlertOverview>;

const Figure = z.number().min(0);

/** What is kept of one answer of `get_metrics`. */
export const HostFigures = z.object({
  cpu_usage_percent: Figure,
  mem_used_percent: Figure,
  disk_used_percent: Figure,
  load_avg_1m: Figure,
  processes: z
    .array(
      z.object({
        name: z.string().max(200),
        running: z.boolean().nullable().describe('Null if the host cannot tell.'),
        pid: z.int().nullable(),
        cpu_percent: z.number().nullable(),
        memory_bytes: Figure.nullable(),
        open_files: Figure.nullable(),
      }),
    )
    .max(256),
});
export type HostFigures = z.infer<typeof HostFigures>;

export const MetricSample = HostFigures.extend({ time: Timestamp, during_trial: z.boolean() });
export type MetricSample = z.infer<typeof MetricSample>;

export const MetricHistory = z.object({
  agent_id: z.string(),
  poll_seconds: z.number().describe('0 if polling is off.'),
  error: z.string().nullable().describe('Why the last poll gave no sample.'),
  samples: z.array(MetricSample).describe('Oldest first.'),
});
export type MetricHistory = z.infer<typeof MetricHistory>;
