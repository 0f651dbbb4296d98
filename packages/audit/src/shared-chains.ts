import * as z from 'zod';
import type { Crypto } from './crypto.ts';
import { type Entry, type Link, openEntry, peekEntry } from './entry.ts';
import { LogPruning, PRUNED_EVENT, pruningIn } from './gaps.ts';
import { GATEWAY_KEY_EVENTS, type GatewayKeys, outlasts, type Removal } from './gateway-keys.ts';
import { openHead } from './head.ts';

/** One gateway says, before it does so, that it deletes the start of the copy of another that is gone. */
export const CHAIN_PRUNED_EVENT = 'chain.pruned';
/** Repeats the lines that tie the chains together, so that some chain still holds them once retention has passed. */
export const RESTATED_EVENT = 'chains.restated';

const TIE_EVENTS = [...GATEWAY_KEY_EVENTS, CHAIN_PRUNED_EVENT];
const Lines = z.array(z.string()).catch([]);

/** The lines about gateways' keys and chains that this entry is or holds. Each has a signature of its own to check. */
export function tiesIn(entry: Entry, line: () => string): string[] {
  if (TIE_EVENTS.includes(entry.event)) return [line()];
  if (entry.event === PRUNED_EVENT) return pruningIn(entry)?.rotations ?? [];
  return entry.event === RESTATED_EVENT ? Lines.parse(entry.lines) : [];
}

/** What other gateways have signed, among `lines`, that they deleted of this log. */
export function pruningsOf(log: string, lines: readonly string[], keys: GatewayKeys, crypto: Crypto): LogPruning[] {
  return lines.flatMap((line) => {
    const entry = peekEntry(line);
    if (entry?.event !== CHAIN_PRUNED_EVENT || `gateway/${entry.gateway_id}` !== log) return [];
    const signer = keys.signerOf(entry.key, entry.log);
    if (!signer || !outlasts(line, signer.removal, crypto) || !openEntry(line, [entry.key], crypto)) return [];
    const pruning = LogPruning.safeParse({ ...entry, rotations: [] }).data;
    return pruning ? [{ ...pruning, signed_by: entry.log }] : [];
  });
}

export interface ChainEnding {
  log: string;
  keys: readonly string[];
  /** The head that is kept with a copy in the database. Null if it is gone, and undefined for files. */
  head?: string | null | undefined;
  removal?: Removal | undefined;
}

/** Why a chain that was read up to `last` does not end where it should, if that is so. */
export function whyEndIsWrong(ending: ChainEnding, last: Link | undefined, crypto: Crypto): string | undefined {
  const { log, keys, head: line, removal } = ending;
  const { seq = 0, hash = null } = last ?? {};
  if (removal && (removal.last_seq !== seq || removal.last_hash !== hash)) {
    const found = removal.last_seq === seq ? 'with another line' : `at seq ${seq}`;
    return `${log} ended at seq ${removal.last_seq} when its gateway was removed, and now ends ${found}`;
  }
  if (line === undefined) return undefined;
  const head = openHead(line ?? '', keys, crypto);
  if (head?.log !== log) return `the copy of ${log} has lost its signed head`;
  if (head.seq > seq)
    return `the copy of ${log} ends at seq ${seq}, but its own head covers seq ${head.seq}: it was cut`;
  return head.seq === seq && head.hash !== hash ? `the last line of ${log} is not that of its head` : undefined;
}
