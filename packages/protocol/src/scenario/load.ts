import * as z from 'zod';
import { Argument } from '../calls/run-command.ts';
import { duration } from '../values/duration.ts';
import { LIMITS } from '../values/limits.ts';
import { Check, StdoutPath, StdoutPattern } from './checks.ts';
import { Capture, Command } from './steps.ts';

const RATE = /^(\d+(?:\.\d+)?)\/([sm])$/;

/** Reads a rate such as `500/s` or `30/m`. Any other text gives NaN. */
export function perSecond(rate: string): number {
  const [, amount, unit] = RATE.exec(rate) ?? [];
  return Number(amount) / (unit === 'm' ? 60 : 1);
}

const Rate = z
  .string()
  .regex(RATE, { error: 'expected a rate with its unit, such as 500/s or 30/m', abort: true })
  .refine((text) => perSecond(text) >= 1 / 60 && perSecond(text) <= LIMITS.load_rate, {
    error: `must be from 1/m to ${LIMITS.load_rate}/s`,
  });

export const HttpMethod = z.enum(['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE']);
export const HttpHeaders = z.record(
  z.string().regex(/^[\w-]{1,100}$/, { error: 'a header is named with letters, digits, "_" or "-"' }),
  Argument,
);

export const HttpRequest = z.strictObject({
  method: HttpMethod.optional().describe('POST if there is a body, and otherwise GET.'),
  url: Argument.regex(/^https?:\/\/[^@/?#\\\s]+([/?][^#\\\s]*)?$/, {
    error: 'expected an address such as http://127.0.0.1:8080/orders, with no password, space or "#"',
  }),
  headers: HttpHeaders.optional(),
  json: z.unknown().optional().describe('The body, as JSON.'),
  body: z.string().max(LIMITS.argv_bytes).optional().describe('The body, as text.'),
});
export type HttpRequest = z.infer<typeof HttpRequest>;

const Status = z.int().min(200).max(599);

/** To the checks of a command, the body of an HTTP answer is its stdout. */
export const LoadCheck = Check.extend({
  status: z
    .union([Status, z.array(Status).min(1).max(32)])
    .optional()
    .describe('The HTTP status is this, or one of these.'),
});
export type LoadCheck = z.infer<typeof LoadCheck>;
const Checks = z.array(LoadCheck).min(1, { error: 'needs at least one check' }).max(32);

const Operation = z.strictObject({
  argv: Command.shape.argv.optional(),
  http: HttpRequest.optional().describe('A request, in place of argv.'),
});
export type LoadOperation = z.infer<typeof Operation>;

const Reader = Operation.extend({
  found: Checks.optional().describe('The checks that show that the write is there.'),
  missing: Checks.optional().describe('The checks that show that it is not. Any other answer tells nothing.'),
});

const Part = z.strictObject({ json: StdoutPath.optional(), regex: StdoutPattern.optional() });

const ReadBack = Reader.extend({
  count: z
    .union([z.literal(true), Part])
    .optional()
    .describe('The answer, or this part of it, is the number of copies of the write.'),
  list: z
    .union([z.literal('lines'), Part.extend({ item: StdoutPath.optional(), key: Argument.optional() })])
    .optional()
    .describe('One read lists all the writes.'),
  lag: duration('0s', '5m').optional().describe('How far the reader may be behind the writes.'),
});
export type LoadReader = z.infer<typeof ReadBack>;

const Latency = duration('1ms', '1m').optional();
const Demands = z.strictObject({
  error_rate: z.number().min(0).max(1, { error: 'is a fraction from 0 to 1, such as 0.05' }).optional(),
  p50: Latency,
  p95: Latency,
  p99: Latency,
  longest_gap: duration('1ms', '30m').optional(),
});
export type LoadDemands = z.infer<typeof Demands>;

const Allowed = z.union([z.int().min(0), z.literal('any')]).optional();

export const Load = Operation.extend({
  host: Command.shape.host,
  every: duration('10ms', '1m').optional(),
  rate: Rate.optional().describe('How many operations are due, such as 500/s.'),
  workers: z.int().min(1).max(LIMITS.load_workers).optional().describe('How many may be under way at once.'),
  timeout: duration('10ms', '30s').optional().describe('How long an operation waits for its answer.'),
  ack: Checks.optional(),
  refused: Checks.optional().describe('The checks that show that a write surely had no effect.'),
  capture: Capture.optional().describe('Keeps part of each acknowledgement, such as an id that the server made.'),
  min_acks: z.int().min(1).max(1000).optional().describe('How many the fault waits for.'),
  warm_up: duration('100ms', '10m').optional().describe('How long it runs before the faults.'),
  cool_down: duration('0s', '10m').optional().describe('How long it goes on once the service is steady again.'),
  require: Demands.extend({
    after: Demands.optional().describe('Demands on the time after the recovery.'),
    lost: Allowed,
    duplicates: Allowed,
    phantoms: Allowed,
    stale_reads: Allowed,
  }).optional(),
  read_back: ReadBack.optional().describe('Looks for the writes, before the faults and after the recovery.'),
  stale_reads: Reader.extend({ rate: Rate.optional() })
    .optional()
    .describe('Reads the newest acknowledged write, again and again, while the load runs.'),
  clean_up: Operation.extend({ expect: Checks.optional() })
    .optional()
    .describe('Removes what was written: for each write if it names one, and otherwise once.'),
});
export type Load = z.infer<typeof Load>;
