import * as z from 'zod';
import { toDotPath } from 'zod/v4/core';
import { shorten } from './error-text.ts';

/** Public API: a code keeps its meaning for good. docs/reference/api.md lists them, and a test keeps the two in step. */
export const ERROR_CODES = [
  // The request is wrong.
  'BAD_REQUEST',
  'TOO_LARGE',
  'NOT_FOUND',
  'CONFLICT',
  'TOOL_UNKNOWN',
  'IDEMPOTENCY_KEY_REUSED',
  // The gate refuses.
  'TOKEN_INVALID',
  'TOKEN_EXPIRED',
  'TOKEN_REVOKED',
  'ROLE_FORBIDS',
  'OUT_OF_SCOPE',
  'TIER_TOO_HIGH',
  'ORIGIN_NOT_ALLOWED',
  'HALTED',
  'EXECUTION_DISABLED',
  'RATE_LIMITED',
  'APPROVAL_PENDING',
  'APPROVAL_REJECTED',
  'APPROVAL_EXPIRED',
  'APPROVAL_REVOKED',
  'APPROVAL_OUTDATED',
  'SELF_APPROVAL',
  'GRANT_NEEDED',
  'AUDIT_LOG_UNWRITABLE',
  'STORE_UNWRITABLE',
  'NO_LEADER',
  'NOT_READY',
  'TOOL_HELD',
  'UPSTREAM_BUSY',
  'PROVIDER_UNREACHABLE',
  // The host refuses.
  'COMMAND_NOT_ALLOWED',
  'ARGS_NOT_ALLOWED',
  'STDIN_NOT_ALLOWED',
  'PATH_NOT_ALLOWED',
  'POLICY_CHANGED',
  'AGENT_BUSY',
  'LEASE_REFUSED',
  'LEASE_ENDED',
  // The command failed.
  'COMMAND_FAILED',
  'COMMAND_TIMED_OUT',
  'PROGRAM_NOT_FOUND',
  'START_FAILED',
  'NO_SYSTEMD',
  'READ_FAILED',
  'UPSTREAM_FAILED',
  // It did not run.
  'AGENT_UNKNOWN',
  'AGENT_OFFLINE',
  'CALL_DROPPED',
  'UPSTREAM_OFFLINE',
  'GATEWAY_UNREACHABLE',
  // It may have run.
  'CONNECTION_LOST',
  'AGENT_STOPPED',
  'COMMAND_ABORTED',
  'RECEIPT_MISSING',
  'RECEIPT_INVALID',
  'UPSTREAM_LOST',
  'INTERNAL',
  // A campaign ended early.
  'CAMPAIGN_STOPPED',
  'CAMPAIGN_INTERRUPTED',
  'UNDO_FAILED',
  // An ask has no answer.
  'NO_MODEL',
  'MODEL_FAILED',
  'ASK_LIMIT_REACHED',
  'ASK_INTERRUPTED',
  'ASK_RUNNING',
  'NOTHING_OBSERVED',
  // Nothing can be concluded from a run.
  'EVIDENCE_INVALID',
] as const;
export type ErrorCode = (typeof ERROR_CODES)[number];

const UNREACHED: readonly ErrorCode[] = [
  'AGENT_UNKNOWN',
  'AGENT_OFFLINE',
  'CALL_DROPPED',
  'UPSTREAM_OFFLINE',
  'PROVIDER_UNREACHABLE',
];

/** The status of a call that was refused with this code, both for its caller and in a search of the logs. */
export function statusOfRefusal(code: string | undefined): 'unreachable' | 'denied' {
  return UNREACHED.some((each) => each === code) ? 'unreachable' : 'denied';
}

/** `code` is read as any text, so that a client outlives the codes that later releases add. */
export const ErrorInfo = z.object({
  code: z.string().max(64),
  message: z.string().max(4096),
  detail: z.string().max(16_384).optional(),
});
export type ErrorInfo = z.infer<typeof ErrorInfo>;

export const ErrorBody = z.object({ error: ErrorInfo });

/** Builds an error of a known code, cut to the lengths that its readers accept. */
export function errorInfo(code: ErrorCode, message: string, detail?: string): ErrorInfo {
  return { code, message: shorten(message, 4096), ...(detail !== undefined && { detail: shorten(detail, 16_384) }) };
}

/** One line that names each place where a value does not fit its schema. */
export function describeIssues(error: z.ZodError): string {
  const lines = error.issues
    .slice(0, 5)
    .map((issue) => (issue.path.length > 0 ? `${toDotPath(issue.path)}: ${issue.message}` : issue.message));
  return shorten(lines.join('; '), 2000);
}
