import * as z from 'zod';
import { CallStatus } from '../calls/call.ts';
import { Tier } from '../calls/tier.ts';
import { LIMITS } from '../values/limits.ts';
import { AgentId, Hex32, Id, Timestamp } from '../values/names.ts';
import { PointInTime } from '../values/point-in-time.ts';
import { LogVerdicts } from './audit-verdicts.ts';

/** `running` is a call that was sent, and whose ending is in neither log yet. */
export const AuditStatus = z.enum([...CallStatus.options, 'running']);
export type AuditStatus = z.infer<typeof AuditStatus>;

export const AuditFilter = z.strictObject({
  caller: z.string().min(1).max(64).optional().describe("A whole name, in any case of letters, or a token's id."),
  agent: AgentId.optional().describe("A host's whole id, or the name of an upstream server."),
  since: PointInTime.optional().describe('Calls at or after this time, or age such as `12h`.'),
  until: PointInTime.optional().describe('Calls before this time or age.'),
  tier: Tier.optional().describe('A call has none if the allowlist lacks it, or if its token or scope was refused.'),
  status: AuditStatus.optional().describe('How the call ended, as far as is known.'),
  text: z.string().min(1).max(200).optional().describe('Text within what a row shows, in any case of letters.'),
  call_id: Id.optional().describe("One call's id."),
});
export type AuditFilter = z.infer<typeof AuditFilter>;

/** A filter, and the moment of the logs to which it is applied. */
export const AuditSelection = AuditFilter.extend({
  as_of: z
    .string()
    .max(200)
    .optional()
    .describe('The `as_of` of an earlier answer, to get the rows just as they were then. Ages count back from then.'),
});
export type AuditSelection = z.infer<typeof AuditSelection>;

export const AuditSearchQuery = AuditSelection.extend({
  cursor: z.string().max(800).optional().describe('The `next` of the page before. It includes that `as_of`.'),
  limit: z.coerce.number().int().min(1).max(LIMITS.page_lines).default(100).describe('The most rows in a page.'),
});
export type AuditSearchQuery = z.infer<typeof AuditSearchQuery>;

export const LineReference = z.object({
  log: z.string().describe('`gateway/<instance>` or `agent/<id>`.'),
  seq: z.int(),
  hash: Hex32.describe("The SHA-256 of the line's bytes."),
  event: z.string(),
});
export type LineReference = z.infer<typeof LineReference>;

const Agreement = z.enum(['both', 'not_sent', 'gateway_only', 'host_only', 'disagree', 'no_host']);

const Text = z.string().nullable();

/** One call. It is a pure function of its lines: see `auditRowsOf`. */
export const AuditRow = z.object({
  call_id: z.string(),
  time: Timestamp.describe(
    "When it was sent or refused, or else asked for. By the gateway's clock, if its log has it.",
  ),
  caller: Text.describe('Null for one who had no valid token.'),
  token_id: Text,
  agent_id: Text.describe('Null for a call that named no host.'),
  tool: Text,
  argv: z.array(z.string()).nullable(),
  arguments: z.record(z.string(), z.unknown()).nullable().describe('Those of a built-in tool, which has no argv.'),
  dry_run: z.boolean(),
  tier: Tier.nullable(),
  status: AuditStatus,
  exit_code: z.int().nullable(),
  duration_ms: z.number().nullable(),
  error: z.object({ code: z.string(), message: z.string() }).nullable(),
  refused_by: z.enum(['gateway', 'host', 'approver']).nullable(),
  settled: z.boolean().describe('The caller was told `unknown`, and the ending was learned later.'),
  approval_id: Text,
  approver: Text.describe('Who approved it. One who rejected it is named in `error`.'),
  via: Text.describe('The way in, such as `rest` or `mcp`.'),
  campaign_id: Text,
  run_id: Text,
  trial_id: Text,
  agreement: Agreement.describe(
    'Which logs have it. `not_sent`: it never left the gateway, so no host could have it. ' +
      "`gateway_only`: it was sent, and the host's lines are not all at hand. " +
      '`no_host`: it was sent to an upstream server, which keeps no signed log.',
  ),
  differences: z.array(z.string()).describe('The members on which the two logs disagree.'),
  lines: z.array(LineReference).describe("The signed lines that the row rests on: the gateway's, then the host's."),
});
export type AuditRow = z.infer<typeof AuditRow>;

export const AuditGap = z.object({
  kind: z.enum(['offline', 'unread', 'pruned', 'damaged', 'restored', 'counted', 'dropped', 'more_logs']),
  agent_id: Text.describe("Whose log. Null for the gateway's, or for several."),
  message: z.string().describe('One sentence for a person.'),
});
export type AuditGap = z.infer<typeof AuditGap>;

export const AuditSearchPage = LogVerdicts.extend({
  rows: z.array(AuditRow).describe('Newest first.'),
  next: z.string().nullable().describe('Null after the last page. Even a short or empty page may have one.'),
  as_of: z.string().describe('Stands for all that had been read when the first page was made.'),
  as_of_time: Timestamp.describe('When that was.'),
  since: Timestamp.nullable().describe('The time that `since` stood for.'),
  until: Timestamp.nullable().describe('The time that `until` stood for.'),
  gaps: z.array(AuditGap).describe('What the search could not see.'),
});
export type AuditSearchPage = z.infer<typeof AuditSearchPage>;
