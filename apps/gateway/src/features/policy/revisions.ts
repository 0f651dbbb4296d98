import { sha256 } from '@myrmex/audit/node';
import { canonicalJson } from '@myrmex/protocol';
import * as z from 'zod';

export const TOKEN_PREFIX = 'token ';
const REPLACED_KEPT = 10_000;

/** A key as its file has it, with its secrets in place of their references, and the text of the files that it names. */
const Entry = z.strictObject({
  value: z.unknown(),
  files: z.record(z.string(), z.string()).optional(),
  /** The value with its references, if it has any, which is what a backup keeps. Two files may differ in this alone. */
  unresolved: z.unknown().optional(),
});

/** By the key's name. Each token of the config is an entry of its own, named by its id. */
const Entries = z.record(z.string(), Entry);
export type Entries = z.infer<typeof Entries>;

export const InForce = z.strictObject({
  version: z.literal(1),
  revision: z.int(),
  /** The gateway whose file made this revision, and the entries that it changed. */
  by: z.string(),
  changed: z.array(z.string()),
  entries: Entries,
  /** What was in force earlier, oldest first, each with the revision that replaced it. */
  replaced: z.array(z.tuple([z.string(), z.int()])),
});
export type InForce = z.infer<typeof InForce>;

/** A gateway's file when it last published, and the revision that was then in force. */
export const Published = z.strictObject({
  version: z.literal(1),
  revision: z.int(),
  digests: z.record(z.string(), z.string()),
});
export type Published = z.infer<typeof Published>;

export function publishedOf(file: Entries, revision: number): Published {
  const digests = Object.fromEntries(Object.keys(file).map((name) => [name, digestOf(name, file)]));
  return { version: 1, revision, digests };
}

/** What is in force once the edits that a file has had since it was last published are taken in. */
export function withEdits({ entries, replaced }: InForce, last: Published, file: Entries): Entries {
  const outdated = new Set(replaced.filter(([, revision]) => revision > last.revision).map(([digest]) => digest));
  const next = { ...entries };
  for (const name of namesIn(last.digests, file)) {
    const [before, now, entry] = [last.digests[name] ?? digestOf(name, {}), digestOf(name, file), file[name]];
    const isToken = name.startsWith(TOKEN_PREFIX);
    if (now === before) continue;
    // A key that leaves a file takes only its own value along, and never one that another gateway has set.
    if (!entry && (isToken || before === digestOf(name, entries))) delete next[name];
    const wasRemoved = isToken && name in last.digests && !(name in entries);
    // An edit that reaches this machine late may have been taken in and replaced already.
    if (entry && !wasRemoved && !outdated.has(now)) next[name] = entry;
  }
  return next;
}

/** Gives `present` itself if nothing changes. */
export function revised(present: InForce | undefined, entries: Entries, by: string, revision: number): InForce {
  const old = present?.entries ?? {};
  const changed = differences(old, entries);
  if (present && changed.length === 0) return present;
  const gone = changed.map((name): [string, number] => [digestOf(name, old), revision]);
  const replaced = [...(present?.replaced ?? []), ...gone].slice(-REPLACED_KEPT);
  return { version: 1, revision, by, changed, entries, replaced };
}

/** A secret that has moved behind a reference is no edit, but backups must stop holding it. Gives `inForce` itself if none has. */
export function withReferencesOf(file: Entries, inForce: InForce): InForce {
  const { entries } = inForce;
  const moved = Object.entries(file).filter(
    ([name, { unresolved }]) =>
      unresolved !== undefined &&
      digestOf(name, file) === digestOf(name, entries) &&
      canonicalJson(unresolved) !== canonicalJson(entries[name]?.unresolved ?? null),
  );
  return moved.length === 0 ? inForce : { ...inForce, entries: { ...entries, ...Object.fromEntries(moved) } };
}

/** As a backup keeps it: with references in place of their secrets, and only the names of tokens, which a restore leaves out. */
export function withoutResolvedSecrets(inForce: InForce): InForce {
  const entries = Object.entries(inForce.entries).map(([name, { unresolved, value, ...entry }]) => [
    name,
    { ...entry, value: name.startsWith(TOKEN_PREFIX) ? null : (unresolved ?? value) },
  ]);
  return { ...inForce, entries: Object.fromEntries(entries), replaced: [] };
}

export function differences(one: Entries, other: Entries): string[] {
  return namesIn(one, other).filter((name) => digestOf(name, one) !== digestOf(name, other));
}

function namesIn(one: object, other: object): string[] {
  return Object.keys({ ...one, ...other }).sort();
}

function digestOf(name: string, entries: Entries): string {
  const { unresolved: _unresolved, ...entry } = entries[name] ?? {};
  return sha256(canonicalJson([name, entries[name] ? entry : null]));
}
