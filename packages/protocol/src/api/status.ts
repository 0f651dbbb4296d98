import * as z from 'zod';
import { Lease } from '../calls/lease.ts';
import { Principal } from '../calls/principal.ts';
import { Timestamp } from '../values/names.ts';
import { AlertOverview } from './alerts.ts';
import { Halt } from './leases.ts';
import { UpstreamSummary } from './upstreams.ts';

/** A sign that a log was tampered with, that a host's receipts do not hold, or that an undo failed. */
export const Alarm = z.object({
  time: Timestamp,
  agent_id: z.string(),
  kind: z.string(),
  message: z.string(),
  stderr: Lease.shape.stderr,
});
export type Alarm = z.infer<typeof Alarm>;

export const StoragePart = z.enum(['database', 'audit_log']);
export type StoragePart = z.infer<typeof StoragePart>;

/** A file that the gateway, or with `agent_id` a host, cannot write, so that it refuses calls. */
export const Unwritable = z.object({
  agent_id: z.string().optional(),
  part: StoragePart,
  since: Timestamp,
  message: z.string(),
  advice: z.string(),
});
export type Unwritable = z.infer<typeof Unwritable>;

export const Status = z.object({
  gateway: z.object({ id: z.string(), version: z.string() }),
  postgres: z
    .object({ in_clear: z.boolean().describe('Whether it reaches another machine without TLS.') })
    .optional()
    .describe("This gateway's connection to its database. There is none with SQLite."),
  caller: Principal,
  agents: z.object({ online: z.int(), offline: z.int() }),
  upstreams: z.array(UpstreamSummary).optional().describe('Missing from a gateway of an earlier release.'),
  pending_approvals: z.int().describe('Those that the caller may see.'),
  halts: z.array(Halt.extend({ may_clear: z.boolean().optional().describe('Whether the caller may clear it.') })),
  leases: z.object({
    open: z.int(),
    failed: z.int(),
    over: z.int().optional().describe("Those of the open ones whose fault's own time is up."),
  }),
  alarms: z.array(Alarm).describe('The newest 20. That of a failed undo ends with its lease.'),
  alerts: AlertOverview.optional().describe('Missing from a gateway of an earlier release.'),
  unwritable: z.array(Unwritable).optional().describe('Missing from a gateway of an earlier release.'),
});
export type Status = z.infer<typeof Status>;
