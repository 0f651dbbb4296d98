import * as z from 'zod';
import { ErrorInfo } from '../values/error-code.ts';
import { canonicalJson } from '../values/json.ts';
import { LIMITS } from '../values/limits.ts';
import { Hex32, Id } from '../values/names.ts';

export const IdempotencyKey = z.string().min(1).max(LIMITS.idempotency_key_characters);

export const CallRequest = z.strictObject({
  name: z.string().max(256).describe('<agent>__<tool>, such as web-1__run_command'),
  arguments: z.record(z.string(), z.unknown()).default({}),
  idempotency_key: IdempotencyKey.optional().describe('Sent again with the same request, it returns the first result.'),
});
export type CallRequest = z.input<typeof CallRequest>;

export const CallStatus = z.enum([
  'success',
  'failure',
  'timeout',
  'denied',
  'unreachable',
  'unknown',
  'pending_approval',
]);
export type CallStatus = z.infer<typeof CallStatus>;

/** How a call ended, apart from its output. */
const Ending = z.object({
  status: CallStatus,
  exit_code: z.int().nullable(),
  signal: z.string().max(32).nullable(),
  error: ErrorInfo.optional(),
  duration_ms: z.number(),
  truncated: z.boolean().describe('The middle of stdout or stderr was left out.'),
  lossy: z.boolean().describe('Bytes that were not UTF-8 were replaced with U+FFFD.'),
  stdout_bytes: z.int().describe('What the command wrote, before any was left out.'),
  stderr_bytes: z.int(),
});
export type Ending = z.infer<typeof Ending>;

export const Output = z.object({
  stdout: z.string(),
  stderr: z.string(),
  data: z.record(z.string(), z.unknown()).optional(),
});
export type Output = z.infer<typeof Output>;

/** What a `call.finished` entry says. The digests tie the output to the signature. */
export const Outcome = Ending.extend({
  status: CallStatus.extract(['success', 'failure', 'timeout', 'unreachable', 'unknown']),
  stdout_sha256: Hex32,
  stderr_sha256: Hex32,
  data_sha256: Hex32.optional(),
});
export type Outcome = z.infer<typeof Outcome>;

export const CallResult = z.object({
  call_id: Id,
  agent_id: z.string(),
  tool: z.string(),
  ...Ending.shape,
  ...Output.shape,
  output_missing: z.literal(true).optional().describe('The output was not kept, so stdout and stderr are empty.'),
  approval_id: Id.optional(),
  lease_id: Id.optional().describe('The lease that the call opened.'),
  undo: z.array(z.string()).optional().describe('The argv with which that lease undoes the command.'),
  trace_id: z.string().optional().describe('Its OpenTelemetry trace, if one was sent.'),
  receipts: z.array(z.string()).describe("The agent's signed log lines for this call."),
});
export type CallResult = z.infer<typeof CallResult>;

export const CallResultQuery = z.strictObject({
  wait: z.coerce.number().int().min(0).max(30).default(0).describe('Seconds to wait while it is pending_approval.'),
});

/** The ending and output of a call that printed nothing. */
export function silentEnding<Status extends CallStatus>(
  status: Status,
  error?: ErrorInfo,
): Ending & Output & { status: Status } {
  return {
    status,
    exit_code: null,
    signal: null,
    ...(error && { error }),
    duration_ms: 0,
    truncated: false,
    lossy: false,
    stdout_bytes: 0,
    stderr_bytes: 0,
    stdout: '',
    stderr: '',
  };
}

export type OutputDigests = Pick<Outcome, 'stdout_sha256' | 'stderr_sha256' | 'data_sha256'>;

export function digestsOf({ stdout, stderr, data }: Output, sha256: (text: string) => string): OutputDigests {
  return {
    stdout_sha256: sha256(stdout),
    stderr_sha256: sha256(stderr),
    data_sha256: data && sha256(canonicalJson(data)),
  };
}
