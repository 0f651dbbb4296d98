import { CHAIN_PRUNED_EVENT, type Entry, openEntry, peekEntry, pruningIn, RESTATED_EVENT } from '@myrmex/audit';
import { type AuditLog, type Expiry, nodeCrypto, sha256 } from '@myrmex/audit/node';
import type { LogVerdict } from '@myrmex/protocol';
import { ChainStore } from '../../store/chains.ts';
import type { Database } from '../../store/database.ts';
import type { Journal } from '../../store/journal.ts';
import { seqAndTimeOf } from '../../store/key-lines.ts';
import type { Chain, Chains } from '../audit/chains.ts';

const DAY_MS = 86_400_000;
const LINES_PER_PASS = 100_000;
const TIES_PER_LINE = 200;

export interface CopyParts {
  db: Database;
  log: AuditLog;
  journal: Journal;
  chains: Chains;
  logChecks: { verdict(chain: Chain): LogVerdict };
}

/** Deletes from this gateway's copy what its log says that it has deleted from its files. */
export async function pruneOwnCopy(parts: CopyParts): Promise<void> {
  const { db, log, chains } = parts;
  await chains.catchUp();
  const [store, { id }] = [new ChainStore(db), chains.require(undefined)];
  const extent = await store.extentOf(id);
  const entry = extent && peekEntry((await log.pruningOf(extent.first))?.line ?? '');
  const pruning = pruningIn(entry);
  if (!entry || !pruning || entry.seq > (extent?.last ?? 0)) return;
  await restateTies(parts);
  await store.prune(id, pruning.through_seq, null);
}

/** A gateway that is gone signs nothing, so the leader does. The last line stays, to show where the chain ended. */
export async function pruneCopiesOfTheGone(parts: CopyParts, { before, days }: Expiry): Promise<void> {
  const { db, journal, chains, logChecks } = parts;
  for (const chain of await chains.list()) {
    // Pruning a copy that is not sound would account for what is wrong with it.
    if (chain.isOwn || chain.copy?.isLive || !['verified', 'restored'].includes(logChecks.verdict(chain).state))
      continue;
    const through = await lastExpired(chain, before.getTime());
    if (!through) continue;
    const line = await journal.before(CHAIN_PRUNED_EVENT, {
      gateway_id: chain.id,
      through_seq: through.entry.seq,
      through_hash: sha256(through.line),
      through_time: through.entry.time,
      retention_days: days,
    });
    await restateTies(parts, line);
    await new ChainStore(db).prune(chain.id, through.entry.seq, line);
  }
}

/** Undefined until a day's worth has expired, or all that is left. Each pruning costs lines of its own. */
async function lastExpired(chain: Chain, beforeMs: number): Promise<{ line: string; entry: Entry } | undefined> {
  let [last, count, isDue] = ['', 0, false];
  for await (const line of chain.reader.lines(1)) {
    const place = seqAndTimeOf(line);
    if (!place || place.timeMs >= beforeMs) break;
    isDue ||= place.timeMs < beforeMs - DAY_MS || place.seq >= chain.latestSeq;
    if (place.seq >= chain.latestSeq || ++count > LINES_PER_PASS) break;
    last = line;
  }
  const entry = isDue ? openEntry(last, chain.keys, nodeCrypto) : undefined;
  return entry?.log === chain.log ? { line: last, entry } : undefined;
}

/** Once the line that names a gateway has expired, nothing else would show that its whole chain was deleted. */
async function restateTies({ chains, journal }: CopyParts, ...more: string[]): Promise<void> {
  const lines = [...chains.ties, ...more];
  for (let at = 0; chains.all.length > 1 && at < lines.length; at += TIES_PER_LINE)
    await journal.before(RESTATED_EVENT, { lines: lines.slice(at, at + TIES_PER_LINE) });
}
