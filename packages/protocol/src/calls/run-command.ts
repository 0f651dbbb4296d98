import * as z from 'zod';
import { LIMITS } from '../values/limits.ts';
import { utf8Length } from '../values/utf8-length.ts';

/** Text that reaches a program exactly as it was judged and logged. */
function passedText(maxBytes: number): z.ZodString {
  return z
    .string()
    .refine((text) => text.length <= maxBytes && utf8Length(text) <= maxBytes, {
      error: `is longer than the limit of ${maxBytes} bytes`,
    })
    .refine((text) => text.isWellFormed(), { error: 'holds half of a surrogate pair, which is not text' });
}

export const Argument = passedText(LIMITS.argument_bytes).refine((text) => !text.includes('\0'), {
  error: 'holds a NUL character, which no program can receive',
});

const ARGS_EXAMPLE = 'expected an array of strings, one for each argument, such as ["-s", "reload"]';

// Counted before the items are looked at, so that a million of them cost nothing.
const Args = z.preprocess(
  (value, context) => {
    if (Array.isArray(value) && value.length > LIMITS.argument_count) {
      context.addIssue({ code: 'custom', message: `has more than the limit of ${LIMITS.argument_count} arguments` });
    }
    return value;
  },
  z.array(Argument, { error: ARGS_EXAMPLE }).refine((args) => utf8Length(args.join('')) <= LIMITS.argv_bytes, {
    error: `together are longer than the limit of ${LIMITS.argv_bytes} bytes`,
  }),
);

export const OnAbort = z
  .array(z.array(Argument).min(1).max(LIMITS.argument_count))
  .max(LIMITS.on_abort_commands)
  .refine((argvs) => utf8Length(argvs.flat().join('')) <= LIMITS.argv_bytes, {
    error: `together are longer than the limit of ${LIMITS.argv_bytes} bytes`,
  });

export const RunCommandArguments = z.strictObject({
  name: Argument.min(1).describe('The program, exactly as the allowlist names it.'),
  args: Args.default([]).describe('One string for each argument. No shell splits or expands them.'),
  stdin: passedText(LIMITS.stdin_bytes).optional().describe('Standard input, where the allowlist permits some.'),
  dry_run: z.boolean().optional().describe('Only check the command against the allowlist. Nothing runs.'),
  on_abort: OnAbort.optional().describe(
    'Argvs that the host runs if the lease of this call is aborted or runs out, such as a restart after a kill.',
  ),
});
