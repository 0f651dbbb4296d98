import * as z from 'zod';
import { AgentId, Timestamp } from '../values/names.ts';
import { Alarm } from './status.ts';

/** From worst to best. Only `verified` may be shown as good. */
export const LOG_STATES = ['failed', 'alarmed', 'newer_format', 'unchecked', 'restored', 'verified'] as const;
export const LogState = z.enum(LOG_STATES);
export type LogState = z.infer<typeof LogState>;

export const LogVerdict = z.object({
  log: z.string().describe('`gateway/<instance>` or `agent/<id>`.'),
  agent_id: z.string().nullable().describe("Null for a gateway's log."),
  gateway_id: z.string().optional().describe('Set on the log of one of several gateways.'),
  state: LogState.describe(
    '`failed`: an entry is bad or missing. `alarmed`: an alarm stands, though no bad entry is known. ' +
      '`restored`: sound, but it went on from a backup.',
  ),
  checked_at: Timestamp.nullable().describe('When the latest check of the whole log began.'),
  checking: z.boolean().describe('A check of the whole log is under way or owed, so ask again soon.'),
  verified: z
    .object({ seq: z.int(), hash: z.string(), at: Timestamp })
    .nullable()
    .describe('The last entry up to which the log is sound, and when that entry was read.'),
  witnessed: z
    .object({ seq: z.int(), time: Timestamp, by: z.string().describe('A host, or `gateway`.') })
    .nullable()
    .describe('The highest head that the other side kept and the log holds. Null if none was witnessed.'),
  problem: z
    .object({ seq: z.int(), reason: z.string(), found_at: Timestamp })
    .nullable()
    .describe('The first entry that is bad or missing.'),
  alarm: Alarm.nullable().describe('The newest tampering alarm that stands against this log.'),
  pruned: z
    .object({ through_seq: z.int(), through_time: Timestamp })
    .nullable()
    .describe('The start of the log, which retention has deleted.'),
  restored: z.object({ seq: z.int(), time: Timestamp }).nullable().describe('The newest restore from a backup.'),
  offline: z
    .object({ since: Timestamp.nullable(), revoked: z.boolean() })
    .nullable()
    .describe('Set while the host is out of reach. The verdict is then of the log as it was last read.'),
  unread: z.boolean().describe('The log has entries from before the question that have not been read yet.'),
  withheld: z.boolean().describe("The log reaches past this token's scope, so its numbers and reasons are left out."),
});
export type LogVerdict = z.infer<typeof LogVerdict>;

export const LogVerdictsQuery = z.strictObject({
  agent: AgentId.optional().describe("Only this host's log, beside the gateways'. Without it, every host's in scope."),
});
export type LogVerdictsQuery = z.infer<typeof LogVerdictsQuery>;

export const LogVerdicts = z.object({
  logs: z.array(LogVerdict).describe("Every gateway's first, then those of at most 100 hosts, the worst first."),
  log_counts: z.record(LogState, z.int()).describe('How many logs are in each state, listed or not.'),
});
export type LogVerdicts = z.infer<typeof LogVerdicts>;
