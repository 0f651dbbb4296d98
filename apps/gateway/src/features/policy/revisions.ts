import { sha256 } from '@myrmex/audit/node';
import { canonicalJson } from '@myrmex/protocol';
import * as z from 'zod';

export const TOKEN_PREFIX = 'token ';
const REPLACED_KEPT = 10_000;

/** A key as its file has it, with its secrets in place of their references, and the text of the files that it names. */
const Entry = z.strictObject({ value: z.unknown(), files: z.record(z.string(), z.string()).optional() });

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

export function differences(one: Entries, other: Entries): string[] {
  return namesIn(one, other).filter((name) => digestOf(name, one) !== digestOf(name, other));
}

function namesIn(one: object, other: object): string[] {
  return Object.keys({ ...one, ...other }).sort();
}

function digestOf(name: string, entries: Entries): string {
  return sha256(canonicalJson([name, entries[name] ?? null]));
}
