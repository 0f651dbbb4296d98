import * as z from 'zod';
import { Lease, LeaseEnding } from '../calls/lease.ts';
import { ErrorInfo } from '../values/error-code.ts';
import { AgentId, Id, Timestamp } from '../values/names.ts';

export const HostLease = Lease.extend({
  agent_id: z.string(),
  online: z.boolean().describe('If false, this is what the host last said. It ends its leases by itself.'),
  revoked: z.literal(true).optional().describe('Its host was revoked. Only a failed lease is then listed.'),
  fault_remaining_ms: z
    .number()
    .min(0)
    .optional()
    .describe('For a timed fault of chaos.sh or myrmex-proxy: until it ends, which is mostly long before its lease.'),
});
export type HostLease = z.infer<typeof HostLease>;

/** The fault's own time is up, and its lease only remains to make sure. */
export function isFaultOver({ state, online, fault_remaining_ms }: HostLease): boolean {
  return state === 'open' && online && fault_remaining_ms === 0;
}

export const LeaseQuery = z.strictObject({ agent: AgentId.optional() });

export const LeaseList = z.object({ leases: z.array(HostLease) });
export type LeaseList = z.infer<typeof LeaseList>;

export const ReleaseRequest = z.strictObject({
  lease_id: Id,
  how: z
    .enum(['release', 'abort', 'forget'])
    .default('release')
    .describe('Release runs the undo, and abort also on_abort. Forget drops a failed lease and runs nothing.'),
});
export type ReleaseRequest = z.input<typeof ReleaseRequest>;

export const HostLeaseEnding = LeaseEnding.extend({ agent_id: z.string(), stderr: Lease.shape.stderr });
export type HostLeaseEnding = z.infer<typeof HostLeaseEnding>;

export const HaltKind = z
  .enum(['faults', 'all'])
  .describe('Both stop faults, runs and schedules. "faults" lets people repair, and "all" lets them only read.');
export type HaltKind = z.infer<typeof HaltKind>;

export const Halt = z.object({
  agent_id: z.string().nullable().describe('Null for the whole fleet.'),
  kind: HaltKind,
  by: z.string(),
  time: Timestamp,
  reason: z.string().nullable(),
});
export type Halt = z.infer<typeof Halt>;

export const HaltRequest = z.strictObject({
  agent: AgentId.optional().describe("Without it, every host in the token's scope."),
  kind: HaltKind.optional().describe('Only approvers and admins may ask for "all", which is their default.'),
  reason: z.string().min(1).max(1000).optional(),
});
export type HaltRequest = z.infer<typeof HaltRequest>;

export const HaltReport = z.object({
  halts: z.array(Halt),
  stopped_campaigns: z.array(Id),
  ended: z.array(HostLeaseEnding),
  unreached: z
    .array(z.object({ agent_id: z.string(), leases: z.int().describe('As last known.'), error: ErrorInfo }))
    .describe('These get the halt when they return.'),
  unstored: z
    .object({ unaware_gateways: z.array(z.string()).describe('These did not confirm it, and may still run calls.') })
    .optional()
    .describe('Set where the database could not take the halt yet. It is stored as soon as it can be.'),
});
export type HaltReport = z.infer<typeof HaltReport>;

export const ClearHaltRequest = z.strictObject({
  agent: AgentId.optional().describe("Without it, a halt of the fleet or of a token's whole scope."),
  by: z.string().min(1).max(64).optional().describe("Who imposed it. Without it, the caller's own halt comes first."),
  kind: HaltKind.optional(),
});
export type ClearHaltRequest = z.infer<typeof ClearHaltRequest>;

export const ClearedHalts = z.object({ cleared: z.array(Halt), remaining: z.array(Halt) });
export type ClearedHalts = z.infer<typeof ClearedHalts>;
