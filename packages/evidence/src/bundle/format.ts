import type { Entry } from '@myrmex/audit';
import { CallContext, canonicalJson, Hex32, Id, Timestamp } from '@myrmex/protocol';
import * as z from 'zod';
import type { Keyring } from '../verify/keyring.ts';

/** Only a bundle of several gateways needs the newest version. That of one gateway is written as version 1. */
export const BUNDLE_VERSION = 2;
export const BUNDLE_TYPE = 'myrmex_bundle';

export const Header = z.strictObject({
  type: z.literal(BUNDLE_TYPE),
  version: z.literal([1, BUNDLE_VERSION]),
  kind: z.enum(['run', 'period']),
  /** Tells a reader which key to ask for. It is never trusted. */
  gateway_key: Hex32,
});
export type Header = z.infer<typeof Header>;

/** A bundle's own lines. Any other line is a record of the evidence of the run named before it. */
export const Frame = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('key'), line: z.string() }),
  z.strictObject({ type: z.literal('period'), line: z.string() }),
  z.strictObject({ type: z.literal('pruned'), line: z.string() }),
  z.strictObject({ type: z.literal('log'), line: z.string() }),
  z.strictObject({ type: z.literal('run'), campaign_id: Id, run_id: Id }),
  z.strictObject({ type: z.literal('verdict'), trial_id: z.string(), verdict: z.string() }),
]);
export type Frame = z.infer<typeof Frame>;

export const FRAME_TYPES: readonly unknown[] = Frame.options.map(({ shape }) => shape.type.value);

export function frameLine(frame: Frame): string {
  return canonicalJson(frame);
}

/** The header, and the lines that lead from the gateway's key to the others. */
export function openingLines(
  kind: Header['kind'],
  keyring: Keyring,
  isOfSeveral = keyring.chains.length > 1,
): string[] {
  const version = isOfSeveral ? BUNDLE_VERSION : 1;
  const header: Header = { type: BUNDLE_TYPE, version, kind, gateway_key: keyring.gatewayKeys[0] };
  return [JSON.stringify(header), ...[...keyring.lines].map((line) => frameLine({ type: 'key', line }))];
}

/** A file that cannot be verified at all, as opposed to one that fails. */
export class BundleError extends Error {
  override readonly name = 'BundleError';
  readonly code: 'NOT_A_BUNDLE' | 'FORMAT_TOO_NEW';

  constructor(code: BundleError['code'], message: string) {
    super(message);
    this.code = code;
  }
}

export const STATEMENT_EVENT = 'export.signed';
export const PRUNING_EVENT = 'runs.pruned';

/** The members of the line in which a gateway says, before it does so, that it deletes runs: a task's, or else expired ones. */
export const Pruning = z.object({
  event: z.literal(PRUNING_EVENT),
  schedule: z.string().optional(),
  run_ids: z.array(Id),
});

const Range = z.object({
  /** These two lines lie just outside the period, to show that nothing of it comes before or after. */
  first_seq: z.int(),
  last_seq: z.int(),
  last_sha256: Hex32,
});

/** The stretch of another gateway's log. Its `last_seq` is 0 if that log is missing. */
const OtherRange = Range.extend({
  log: z.string(),
  /** Where that log ended at the export. The gateway of one that has no line after the period was gone or out of reach. */
  end_seq: z.int(),
});
export type OtherRange = z.infer<typeof OtherRange>;

/** The members of the line in which a gateway says what an export covers. */
export const Statement = z.object({
  since: Timestamp,
  until: Timestamp,
  ...Range.shape,
  others: z.array(OtherRange).optional(),
  /** The runs that the period mentions, and whose evidence is not in the bundle. */
  left_out: z.array(z.object({ run_id: Id, why: z.enum(['open', 'never_stored', 'lost']) })),
  /** How many more it mentions that retention has deleted. They can be too many to list in one line. */
  pruned_runs: z.int().optional(),
});
export type Statement = z.infer<typeof Statement>;
export type LeftOut = Statement['left_out'][number];

const RUN_EVENTS = ['run.planned', 'trial.started', 'run.sealed'];

/** The run of this gateway that a line of its log is part of. */
export function runIdOf({ event, run_id, context }: Entry): string | undefined {
  if (RUN_EVENTS.includes(event)) return String(run_id);
  return context ? CallContext.safeParse(context).data?.run : undefined;
}
