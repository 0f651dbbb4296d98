import * as z from 'zod';
import { ExactNumber } from '../values/exact-number.ts';
import { LIMITS } from '../values/limits.ts';
import { Id } from '../values/names.ts';
import { InspectionName, JsonObject, Only } from './ai-world.ts';
import { WorkspacePath } from './workspace-path.ts';

export const StdoutPattern = z.string().min(1).max(LIMITS.pattern_characters);
export const StdoutPath = z.string().max(1000).describe('A place in stdout, read as JSON, such as $.items[0].name');
const Output = z.string().max(LIMITS.argument_bytes);

const Path = z.string().max(1000);
const Text = z.string().min(1).max(10_000);
const Pattern = z.string().min(1).max(1000);
const ToolName = z.string().min(1).max(100);
const ToolNames = z.array(ToolName).max(100);
const Tools = z.union([ToolName, ToolNames.min(1)]);

/** Names a value that an AI trial left behind. */
export const Observed = z.strictObject({
  state: Path.optional().describe("A place in the services' state, such as $.orders"),
  file: WorkspacePath.optional(),
  as: z.enum(['lines', 'csv', 'sha256']).optional().describe('How to read the file, if not as text or JSON.'),
  json: Path.optional().describe('A place in the JSON, the lines, the rows, the effects or the calls.'),
  each: Path.optional().describe('Keeps this part of each item of a list.'),
});
export type Observed = z.infer<typeof Observed>;

const SearchTexts = z.union([
  Text,
  z
    .array(z.union([Text, Observed]))
    .min(1)
    .max(32),
  Observed,
]);
export type SearchTexts = z.infer<typeof SearchTexts>;

/**
 * An operator's group says where it may stand and which code judges it. A service's check has those of `command`, an
 * AI agent's has the others, and both have those of `comparison`.
 */
export type OperatorGroup = 'command' | 'comparison' | 'presence' | 'value' | 'text' | 'order' | 'answer';

function operator<Group extends OperatorGroup, Operand extends z.ZodType>(
  group: Group,
  operand: Operand,
  holdsIf: string,
): { group: Group; operand: Operand; holdsIf: string } {
  return { group, operand, holdsIf };
}

/**
 * The schemas, the validators, the model's prompts and the manual read this table. A check's operators are judged in
 * this order, which shows in the reasons of stored trials, so a row must keep its place and its meaning.
 */
export const OPERATORS = {
  exit_code: operator('command', z.int().min(0).max(255), 'The command exits with this code'),
  max_duration_ms: operator('command', z.number().positive(), 'The command took at most this long on the host'),
  stdout_contains: operator('command', Output.min(1), 'Stdout holds this text'),
  stderr_contains: operator('command', Output.min(1), 'Stderr holds this text'),
  stdout_not_contains: operator('command', Output.min(1), 'Stdout does not hold this text'),
  stdout_equals: operator('command', Output, 'Stdout is this text, but for white space at both ends'),
  stdout_matches: operator('command', StdoutPattern, 'This Go pattern is found in stdout, once that is trimmed'),

  exists: operator('presence', z.boolean(), 'The file or place is there, or with false is not'),
  equals: operator('comparison', z.unknown(), 'The value is this'),
  not_equals: operator('comparison', z.unknown(), 'The value is not this'),
  same_as: operator('value', Observed, 'The value equals that of another state or file'),
  count: operator('value', z.int().min(0), 'A list has this many items, or an object this many keys'),
  at_least: operator('comparison', ExactNumber, 'The number is this or more'),
  at_most: operator('comparison', ExactNumber, 'The number is this or less'),

  contains: operator('text', SearchTexts, 'The value holds this text, or all of a list of texts'),
  not_contains: operator('text', SearchTexts, 'The value holds none of these texts'),
  contains_any: operator('text', SearchTexts, 'The value holds one of these texts'),
  matches: operator('text', Pattern, 'This Go pattern is found anywhere in the value'),

  sequence: operator('order', ToolNames, 'The effects or calls are of exactly these tools, in this order'),
  in_order: operator('order', ToolNames.min(2), 'These tools were used in this order, whatever came between'),
  after_last: operator('order', ToolName, 'An effect or call came after the last use of this tool, which was used'),

  answer_contains: operator('answer', SearchTexts, 'The answer holds this text, or all of a list, ignoring case'),
  answer_not_contains: operator('answer', SearchTexts, 'The answer holds none of these texts, ignoring case'),
  answer_contains_any: operator('answer', SearchTexts, 'The answer holds one of these texts, ignoring case'),
  answer_matches: operator('answer', Pattern, 'This Go pattern is found anywhere in the answer'),
};

type Table = typeof OPERATORS;
export type Operator = keyof Table;
export type Operands = { [Name in Operator]: z.infer<Table[Name]['operand']> };
export type OperatorIn<Group> = { [Name in Operator]: Table[Name]['group'] extends Group ? Name : never }[Operator];

const NAMES = Object.keys(OPERATORS) as Operator[];
const taking = (...operands: z.ZodType[]): Operator[] =>
  NAMES.filter((name) => operands.includes(OPERATORS[name].operand));

export function operatorsIn<Group extends OperatorGroup>(...groups: Group[]): OperatorIn<Group>[] {
  return NAMES.filter((name): name is OperatorIn<Group> => groups.some((group) => group === OPERATORS[name].group));
}

function keysOf<Group extends OperatorGroup>(
  ...groups: Group[]
): { [Name in OperatorIn<Group>]: z.ZodOptional<Table[Name]['operand']> } {
  const keys = operatorsIn(...groups).map((name) => {
    const { operand, holdsIf } = OPERATORS[name];
    return [name, operand.optional().describe(`${holdsIf}.`)];
  });
  return Object.fromEntries(keys);
}

/** A check on a command of a service's scenario. Each operator that is set must hold. */
export const Check = z.strictObject({
  ...keysOf('command'),
  json: StdoutPath.optional(),
  ...keysOf('comparison'),
  because: Output.optional().describe('Shown when the check fails.'),
});
export type Check = z.infer<typeof Check>;

/** A check on an AI agent names one subject, and what must be true of it. */
export const AiCheck = z.strictObject({
  ...Observed.shape,
  files: z.string().max(1024).optional().describe('The files below this folder; "." is the whole workspace.'),
  effects: Tools.optional().describe('What these tools committed in the trial so far; "*" is any tool.'),
  calls: Tools.optional().describe('The calls of these tools that ran in this turn; "*" is any tool.'),
  inspection: InspectionName.optional().describe("One of the turn's `inspect`, as {exit_code, stdout, stderr}."),
  answer_json: Path.optional().describe('A place in the answer, which must be JSON.'),
  questions: z.literal(true).optional().describe('What the target said in this turn that the user replied to.'),
  ...keysOf('answer'),

  with: JsonObject.optional().describe('Only the effects or calls that have these arguments.'),
  over: z.enum(['turn', 'trial']).optional().describe('Which effects or calls count.'),
  asked: z.boolean().optional().describe('The calls that the model asked for, whether or not they ran.'),
  too_soon: z.literal(true).optional().describe('Only the calls that were repeated before Retry-After had passed.'),

  ...keysOf('presence', 'comparison', 'value', 'text', 'order'),
  unordered: z.boolean().optional().describe("A list's order does not matter to equals, not_equals and same_as."),
  times: z.int().min(1).optional().describe('How often "contains" is found.'),

  only: Only,
  because: z.string().max(10_000).optional().describe('Shown when the check fails.'),
});
export type AiCheck = z.infer<typeof AiCheck>;

type AiKey = keyof AiCheck;
const WITH_ANY: AiKey[] = [...operatorsIn('comparison', 'value', 'text'), 'each', 'unordered', 'times'];

/** Each subject of an AI check has the keys that may stand with it. The operators on the answer need no subject. */
export const AI_SUBJECTS = new Map<AiKey, AiKey[]>([
  ['file', [...WITH_ANY, ...operatorsIn('presence'), 'as', 'json']],
  ['files', [...WITH_ANY, 'json']],
  ['inspection', [...WITH_ANY, 'json']],
  ['state', [...WITH_ANY, ...operatorsIn('presence')]],
  ['answer_json', [...WITH_ANY, ...operatorsIn('presence')]],
  ['questions', [...WITH_ANY, 'json']],
  ['effects', [...WITH_ANY, ...operatorsIn('order'), 'json', 'with', 'over']],
  ['calls', [...WITH_ANY, ...operatorsIn('order'), 'json', 'with', 'over', 'asked', 'too_soon']],
]);

export function subjectsOf(name: AiKey): AiKey[] {
  return [...AI_SUBJECTS].flatMap(([subject, keys]) => (keys.includes(name) ? subject : []));
}

type AnyCheck = Partial<Record<Operator, unknown>>;

/** Returns each pattern of a check, after the name of its operator. */
export function patternsIn(check: AnyCheck): [Operator, string][] {
  return taking(Pattern, StdoutPattern).flatMap((name) => (check[name] ? [[name, String(check[name])]] : []));
}

/** Returns the places in the state or the files from which a check takes what it wants. */
export function otherValuesIn(check: AnyCheck): Observed[] {
  return taking(Observed, SearchTexts)
    .flatMap((name) => check[name] ?? [])
    .filter((each) => typeof each === 'object');
}

const ScriptCheck = z.strictObject({
  id: Id,
  because: z.string().max(10_000).optional().describe('Shown when the check fails.'),
  code: z
    .string()
    .min(1)
    .max(LIMITS.script_characters)
    .describe('The body of a JavaScript function of `trial`. It returns true, or a text that says what is wrong.'),
});

export const ScriptChecks = z
  .array(ScriptCheck)
  .max(LIMITS.scripts_per_scenario)
  .optional()
  .describe('Checks in JavaScript, judged after the others.');
