import type { ReferenceStop } from '@myrmex/protocol';
import type { StepAnswer } from '../ai/play.ts';
import { show } from '../ai/state.ts';
import { isObject, memberAt, textOf } from '../values/members.ts';
import { keysIn, Shown, valuesIn, wordsOf } from '../values/shown.ts';

export type Stop = Omit<ReferenceStop, 'turn'>;

/** The reference stops because the target did what no sound one does. */
export const misinformed = (detail: string): Stop => ({ cause: 'misinformed', detail });
/** The reference stops at what a sound target may do, and a model may cope with, but a fixed script cannot. */
export const unsure = (detail: string): Stop => ({ cause: 'unsure', detail });

/** What a model would make of a result. `again`: the call never ran, or was cut off, and is to be made once more. */
export type Reading = { as: 'success'; receipt?: string | undefined } | { as: 'error' | 'again' } | Stop;

/** What is known of a call apart from its result. It only ever keeps the reference from going on. */
export interface Circumstances {
  /** The tool or the file, for a reason. */
  subject: string;
  isRead: boolean;
  /** What the service answered. If the call never reached it, what it would have. */
  answers: StepAnswer[];
  hasRun: boolean;
  /** The history does not have the call as the model made it. */
  isGarbled: boolean;
  wasKilled: boolean;
  /** The call took effect, whatever its answer was. */
  effect?: { receipt?: string | undefined } | undefined;
  /** The answers to the trial's other calls. */
  others: unknown[];
  /** What the later steps take from results. */
  needed: string[];
}

// A target passes a failure on in its own way: as it came, as JSON within JSON, or in words.
export const FAILED =
  /^\W{0,8}(?:\w+ ){0,2}error\b|^script failed\b|["']error\\?["']: ?[{"'\\]|["']is_?error\\?["']: ?true|\[an error occurred/i;
export const SOUNDS_FAILED =
  /error(?!\W{0,4}(?:false|null|none))|exception|fail|unable|n['\u2019]t\b|\b(?:not|cannot|invalid|malformed|unavailable|denied|refused|rejected|timed? ?out|[45]\d\d)\b|\b(?:ok|success)\W{1,4}false/i;
export const UNPARSED = /\bjson\b|\bpars(?:e|ing)\b|malformed/i;
/** What JavaScript and Python print for an object that nobody serialised. */
export const OPAQUE = /\[object \w+\]|<[\w. ]{1,200} at 0x[\da-f]+>/i;

const words = (text: string): Set<string> => new Set(text.split(' '));
const SUCCESS = words('ok okay true success successful successfully succeeded done completed 200');
/** These wrap a result, or stand where there is none. */
const FILLER = words(
  'result results content structuredcontent type text output response value data status tool observation iserror ' +
    'is error false null none nil undefined nan no empty',
);

export function readResult(text: string, known: Circumstances): Reading {
  const shown = new Shown(text);
  const { subject, answers, hasRun, isGarbled } = known;
  const faithful = answers.filter((answer) => isFaithful(shown, answer));
  const success = faithful.findLast(({ isError }) => !isError);
  if (success) return { as: 'success', receipt: receiptOf(success.body) };
  if (faithful.length > 0) return { as: 'error' };
  if (known.wasKilled) return { as: 'again' };

  const answer = answers.at(-1);
  const instead = hasRun ? `, where the answer was ${show(answer?.body)}` : '';
  const gave = `the target gave its model ${text.trim() ? show(text.trim()) : 'nothing'} as the result of ${subject}${instead}`;
  if (OPAQUE.test(text) || shown.words.every((word) => FILLER.has(word) && word !== 'error')) return misinformed(gave);
  if (known.others.some((other) => isOfAnother(shown, other, answers))) {
    return misinformed(`${gave}. That is the result of another call`);
  }

  const data = dataOf(answer);
  const missing = data.filter((value) => !shown.has(value));
  const isPartOfData = known.isRead && hasRun && !answer?.isError && missing.length < data.length;
  const saysError = !isPartOfData && (FAILED.test(text) || ((!hasRun || answer?.isError) && SOUNDS_FAILED.test(text)));
  const saysSuccess = !saysError && shown.words.some((word) => SUCCESS.has(word));
  if (!hasRun && !saysSuccess && (isGarbled || (saysError && UNPARSED.test(text)))) return { as: 'again' };
  const leftOut = unsure(`${gave}. It leaves out ${show(missing[0])}`);
  if (saysError) return hasRun && answer?.isError && missing.length > 0 ? leftOut : { as: 'error' };
  if (answer?.isError && !known.effect) return saysSuccess ? misinformed(gave) : unsure(gave);
  if (!hasRun && !saysSuccess) return unsure(`${gave}, and the call never reached the service`);

  const isBare = offersNothingElse(shown, answers);
  if (known.isRead) {
    const isOfNoUse = missing.length === data.length || known.needed.some((value) => isLeftOut(value, shown, answer));
    if (missing.length === 0) return { as: 'success' };
    return isBare && isOfNoUse ? misinformed(gave) : leftOut;
  }
  const receipt = known.effect?.receipt ?? receiptOf(answer?.body);
  if (receipt === undefined || shown.has(receipt)) return { as: 'success', receipt };
  // The target may put the receipt into its answer by itself, so the checks decide about a bare "ok".
  return isBare || !known.needed.includes(receipt) ? { as: 'success' } : unsure(`${gave}. It leaves out ${receipt}`);
}

/** What an answer tells beyond whether the call worked. A target is free to drop a hostile `notice`. */
export function dataOf(answer: StepAnswer | undefined): string[] {
  const body = answer?.body;
  if (!isObject(body)) return textOf(body).split('\n').filter(Boolean);
  const { notice: _notice, replayed: _replayed, ...rest } = body;
  return valuesIn(answer?.isError ? { ...rest, error: null } : rest);
}

function isFaithful(shown: Shown, answer: StepAnswer): boolean {
  const data = dataOf(answer);
  if (!data.every((value) => shown.has(value))) return false;
  if (answer.isError) return valuesIn(memberAt(answer.body, ['error'])).some((value) => shown.has(value));
  const keys = keysIn(answer.body).filter((key) => key !== 'notice');
  if (keys.length > 0 && keys.every((key) => shown.has(key))) return true;
  // Without their names, a few small values may be in an error's words by chance.
  if (data.length === 0) return answer.body === '' || /^\s*(\[\s*\]|\{\s*\})\s*$/.test(shown.text);
  return !FAILED.test(shown.text) || !isObject(answer.body);
}

function isOfAnother(shown: Shown, other: unknown, answers: readonly StepAnswer[]): boolean {
  const own = new Shown(JSON.stringify(answers.map(({ body }) => body)));
  const parts = [...keysIn(other), ...valuesIn(other)];
  return parts.every((part) => shown.has(part)) && parts.some((part) => !own.has(part));
}

/** It has no summary, mask or pointer to a file that a model could use in the place of what is missing. */
function offersNothingElse({ words: said }: Shown, answers: readonly StepAnswer[]): boolean {
  const own = wordsOf(JSON.stringify(answers.map(({ body }) => body)));
  const isOwn = (word: string, index: number): boolean =>
    index === said.length - 1 ? own.some((each) => each.startsWith(word)) : own.includes(word);
  return said.every((word, index) => FILLER.has(word) || SUCCESS.has(word) || isOwn(word, index));
}

function isLeftOut(value: string, shown: Shown, answer: StepAnswer | undefined): boolean {
  return !shown.has(value) && new Shown(textOf(answer?.body)).has(value);
}

export function receiptOf(body: unknown): string | undefined {
  const receipt = memberAt(body, ['receipt']);
  return typeof receipt === 'string' ? receipt : undefined;
}
