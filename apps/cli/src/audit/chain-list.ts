import { type PublicKey, peekEntry, tiesIn } from '@myrmex/audit';
import { readLines } from '@myrmex/audit/node';
import type { Client } from '@myrmex/client';
import { fetchedLog, type LogSource, localLog } from './log-source.ts';

const MAY_TIE = /,"event":"(key\.|gateway\.|chain|log\.pruned)/;

/** What is said of one gateway's log before it is read. None of it is believed. */
export interface ListedChain {
  /** The gateway's log, or the file. */
  name: string;
  log: string;
  key: PublicKey | undefined;
  /** The head that is kept with a copy. Null if it is gone, and undefined for files. */
  head?: string | null;
  source: LogSource;
}

export interface ChainList {
  /** The key of the gateway that answered. */
  claimedKey: PublicKey | undefined;
  chains: ListedChain[];
  ties: string[];
}

export async function listServed(client: Client, gateway: string | undefined): Promise<ChainList> {
  const { log, public_key, chains, ties = [] } = await client.logIdentity({});
  // This refuses an id that names no gateway. One whose log has gone is listed, and fails when it is read.
  if (gateway !== undefined && !chains?.some(({ gateway_id }) => gateway_id === gateway))
    await client.logIdentity({ gateway });
  const copies = chains?.map(({ gateway_id, public_key: key, head }): ListedChain => {
    const name = `gateway/${gateway_id}`;
    return { name, log: name, key: key ?? undefined, head, source: fetchedLog(client, { gateway: gateway_id }) };
  });
  const own = { name: log, log, key: public_key, source: fetchedLog(client, {}) };
  return { claimedKey: public_key, chains: copies ?? [own], ties };
}

export async function listFiles(paths: readonly string[]): Promise<ChainList> {
  const list: ChainList = { claimedKey: undefined, chains: [], ties: [] };
  for (const path of paths) {
    let [first, last] = ['', ''];
    for await (const line of readLines(path, { fromSeq: 1 })) {
      [first, last] = [first || line, line];
      const entry = MAY_TIE.test(line) ? peekEntry(line) : undefined;
      if (entry) list.ties.push(...tiesIn(entry, () => line));
    }
    const { log = path, key } = peekEntry(last) ?? peekEntry(first) ?? {};
    list.chains.push({ name: path, log, key, source: localLog(path) });
  }
  return list;
}
