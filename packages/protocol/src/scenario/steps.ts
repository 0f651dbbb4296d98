import * as z from 'zod';
import { Argument } from '../calls/run-command.ts';
import { ExactNumber } from '../values/exact-number.ts';
import { LIMITS } from '../values/limits.ts';
import { Check, StdoutPath, StdoutPattern } from './checks.ts';

export const HostRole = z.string().regex(/^[A-Za-z][A-Za-z0-9_-]{0,63}$/, {
  error: 'a role is letters, digits, "_" or "-", and starts with a letter',
});

const VariableName = z.string().regex(/^[a-z][a-z0-9_]{0,63}$/, {
  error: 'a name is lower-case letters, digits and "_", and starts with a letter',
});

export const Checks = z.array(Check).min(1, { error: 'needs at least one check' }).max(32);

export const Capture = z
  .union([
    VariableName,
    z.strictObject({ as: VariableName, json: StdoutPath.optional(), regex: StdoutPattern.optional() }),
  ])
  .describe('Keeps stdout, or part of it, as a variable for later steps.');
export type Capture = z.infer<typeof Capture>;

export const Command = z.strictObject({
  argv: z
    .array(Argument)
    .min(1, { error: 'needs at least the name of a program' })
    .max(LIMITS.argument_count)
    .describe('The program and its arguments. No shell splits or expands them.'),
  host: HostRole.optional().describe("One of the scenario's hosts."),
});

export const Probe = Command.extend({ expect: Checks.optional().describe('Without it, the exit code must be 0.') });

export const Step = Probe.extend({ capture: Capture.optional() });
export type Step = z.infer<typeof Step>;

export const PrometheusQuery = z.strictObject({
  url: Argument.regex(/^https?:\/\/[^@?#\s]+$/, {
    error: 'expected the address of Prometheus, such as http://127.0.0.1:9090, with no password and no "?"',
  }),
  query: z.string().min(1).max(4000).describe('An instant query in PromQL.'),
  at_least: ExactNumber.optional(),
  at_most: ExactNumber.optional(),
  curl_config: Argument.optional().describe('A file on the host with options for curl, such as credentials.'),
});
export type PrometheusQuery = z.infer<typeof PrometheusQuery>;

/** A step that only looks may ask Prometheus in place of running a command. */
export const Reading = Probe.extend({
  argv: Command.shape.argv.optional(),
  prometheus: PrometheusQuery.optional().describe('A query and a bound, in place of argv and expect.'),
}).check(({ value, issues }) => {
  const refuse = (key: string, message: string): number =>
    issues.push({ code: 'custom', path: [key], message, input: value });
  if (!value.argv && !value.prometheus) refuse('argv', 'is missing; add it as a list');
  if (value.prometheus && (value.argv || value.expect)) refuse('prometheus', 'it takes the place of argv and expect');
});
export type Reading = z.infer<typeof Reading>;
