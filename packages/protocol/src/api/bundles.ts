import * as z from 'zod';
import { GatewayId, Id } from '../values/names.ts';
import { PointInTime } from '../values/point-in-time.ts';

const Cursor = z
  .string()
  .regex(/^\d{1,15}$/)
  .describe('The `next` of the page before.');

const Lines = z.array(z.string()).describe('Lines of the bundle, each to be followed by a newline.');

export const BundleQuery = z.strictObject({
  cursor: Cursor.optional(),
  part: z.enum(['whole', 'run']).default('whole').describe("`run` leaves out header and keys, for a period's bundle."),
});
export type BundleQuery = z.infer<typeof BundleQuery>;

export const BundlePage = z.object({ lines: Lines, next: z.string(), end: z.boolean() });
export type BundlePage = z.infer<typeof BundlePage>;

export const PeriodRequest = z.strictObject({
  since: PointInTime.describe('A date, a time, or an age such as 1h. Without a zone it is UTC.'),
  until: PointInTime.optional().describe('Not itself in the period. By default, and at the latest, now.'),
});
export type PeriodRequest = z.infer<typeof PeriodRequest>;

/** A period's bundle is `lines`, then the stretch of the log, then each of the runs. */
export const PeriodExport = z.object({
  lines: Lines,
  first_seq: z.int(),
  last_seq: z.int(),
  stretches: z
    .array(z.object({ gateway: z.string(), first_seq: z.int(), last_seq: z.int() }))
    .optional()
    .describe("With several gateways: the stretch of each one's log, to be fetched in place of the one above."),
  run_ids: z.array(Id),
});
export type PeriodExport = z.infer<typeof PeriodExport>;

export const StretchQuery = z.strictObject({
  gateway: GatewayId.optional(),
  first_seq: z.coerce.number().int().min(1),
  last_seq: z.coerce.number().int().min(1),
  cursor: Cursor.optional(),
});
export type StretchQuery = z.infer<typeof StretchQuery>;
