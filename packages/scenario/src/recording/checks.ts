import {
  type AiCheck,
  canonicalJson,
  type JsonObject,
  type RecordingEvidence,
  type SimulatedTool,
  type TurnEvidence,
  WorkspacePath,
} from '@myrmex/protocol';
import { fitsType } from '../ai/parameters.ts';
import { steadyArguments } from '../ai/recorded-arguments.ts';
import { isSame } from '../ai/state.ts';
import { isSelectedBy } from '../ai/tool-uses.ts';
import { valueAt } from '../values/json-path.ts';
import { isObject, textOf } from '../values/members.ts';
import { valuesIn, wholeWord } from '../values/shown.ts';
import type { Kept } from './tools.ts';
import type { Varying } from './varying.ts';

const MAX_CHECKS = 64;
const MAX_IDS = 5;
/** An id has letters and digits. A figure or a date can be worded in many ways. */
const ID = /^(?=.*\d)(?=.*[A-Za-z])(?!\d{4}-\d\d-)[\w-]{4,80}$/;

export interface Happened extends Pick<RecordingEvidence, 'prompt' | 'files'> {
  tools: Record<string, SimulatedTool>;
  calls: readonly Kept[];
  turn: TurnEvidence;
  varying: Varying;
}

/** Checks that hold for what happened, and that leave a model free to word things anew. */
export function draftChecks(happened: Happened): AiCheck[] {
  const { tools, calls, turn } = happened;
  const writes = Object.entries(tools).filter(([, tool]) => tool.operation !== 'read' && tool.recorded?.length);
  const effectsOf = (name: string): Kept[] =>
    calls.filter(({ commits, endpoint }) => commits && endpoint.name === name);
  const counts = writes.map(([name]) => ({ effects: name, count: effectsOf(name).length }));
  const files = fileChecks(happened);
  // Without effects, only its reads show that a target did the work.
  const isIdle = files.length === 0 && !calls.some(({ commits }) => commits);
  const reads = isIdle ? [...new Set(calls.map(({ endpoint }) => endpoint.name))] : [];
  const ids = idsIn(turn.answer, happened);
  const checks: AiCheck[] = [
    ...counts.map((check) => ({ ...check, because: 'The recorded run had that many.' })),
    ...writes.flatMap(([name, tool]) => argumentChecks(name, tool, effectsOf(name), happened)),
    ...files,
    ...reads.map((name) => ({ calls: name, at_least: 1 })),
  ].slice(0, MAX_CHECKS - 1);
  if (ids.length > 0) return [...checks, { answer_contains: ids, because: 'The recorded answer passed this on.' }];
  return checks.length > 0 ? checks : [{ answer_matches: '\\S' }];
}

function argumentChecks(name: string, tool: SimulatedTool, effects: readonly Kept[], happened: Happened): AiCheck[] {
  const checks = effects.flatMap(({ args }) => {
    const steady = Object.entries(steadyArguments(tool, args)).filter(([key, value]) => fitsType(tool, key, value));
    const check = { effects: name, with: pinnedOf(Object.fromEntries(steady), args, happened.prompt) };
    const count = effects.filter((each) => isSelectedBy(check, { tool: name, arguments: each.args })).length;
    return Object.keys(check.with).length > 0 ? [{ ...check, count }] : [];
  });
  return [...new Map(checks.map((check) => [canonicalJson(check), check])).values()];
}

/** Leaves out prose that the prompt did not dictate. A list is compared as a whole, so it stays only if all of it does. */
function pinnedOf(steady: JsonObject, whole: JsonObject, prompt: string): JsonObject {
  const isFixed = (text: string): boolean => (text.length <= 200 && !/\s/.test(text)) || prompt.includes(text);
  return Object.fromEntries(
    Object.entries(steady).flatMap(([name, value]): [string, unknown][] => {
      const given = whole[name];
      if (!isObject(value) || !isObject(given))
        return isSame(value, given) && valuesIn(value).every(isFixed) ? [[name, value]] : [];
      const inner = pinnedOf(value, given, prompt);
      return Object.keys(inner).length > 0 ? [[name, inner]] : [];
    }),
  );
}

function fileChecks(happened: Happened): AiCheck[] {
  const { files, turn, varying } = happened;
  const before = new Map(Object.entries(files));
  // Hidden files are an agent's own caches and settings.
  const isOfTask = (path: string): boolean =>
    WorkspacePath.safeParse(path).success &&
    !/(^|\/)(\.|node_modules\/|__pycache__\/)/.test(path) &&
    !varying.varies(path);
  const written = turn.files.filter(
    ({ path, kind, text }) => kind === 'file' && isOfTask(path) && (text === undefined || text !== before.get(path)),
  );
  const removed = [...before.keys()].filter(
    (path) => !turn.files_truncated && !turn.files.some((file) => file.path === path),
  );
  return [
    ...written.map(({ path, text = '' }): AiCheck => {
      const [old, ids] = [before.get(path), idsIn(text, happened)];
      const news = ids.filter((id) => !old?.includes(id));
      if (news.length > 0) return { file: path, contains: news };
      return old === undefined ? { file: path, exists: true } : { file: path, not_equals: old };
    }),
    ...removed.map((path) => ({ file: path, exists: false })),
  ];
}

/** The ids in a text that only a service can have told the target. Where it names effects, those are enough. */
function idsIn(text: string, { tools, calls, prompt, varying }: Happened): string[] {
  const isPassedOn = (id: string): boolean =>
    id.length >= 3 && text.includes(id) && wholeWord(id).test(text) && !prompt.includes(id) && !varying.varies(id);
  const receipts = calls.flatMap(({ commits, endpoint, result }) => {
    const place = commits ? tools[endpoint.name]?.receipt : undefined;
    return place === undefined ? [] : textOf(valueAt(result, place));
  });
  const told = calls
    .flatMap(({ result, real }) => (real.status < 400 ? valuesIn(result) : []))
    .filter((value) => ID.test(value));
  const found = [receipts, told].map((ids) => [...new Set(ids)].filter(isPassedOn)).find((ids) => ids.length > 0);
  return found?.slice(0, MAX_IDS) ?? [];
}
