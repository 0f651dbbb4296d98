import { type Entry, GatewayKeys, type LogPruning, peekHead, pruningsOf, type Removal, tiesIn } from '@myrmex/audit';
import { type AuditLog, nodeCrypto } from '@myrmex/audit/node';
import { GatewayError } from '../../base/errors.ts';
import { within } from '../../base/in-time.ts';
import type { Topic } from '../../peers/frames.ts';
import type { PeerServer } from '../../peers/peer-server.ts';
import type { Peers } from '../../peers/peers.ts';
import { type ChainEnd, ChainStore } from '../../store/chains.ts';
import type { Database } from '../../store/database.ts';
import { type GatewayRow, GatewayStore, isLive } from '../../store/gateways.ts';
import { keepKeyLine } from '../../store/key-lines.ts';
import type { LogCopy } from '../../store/log-copy.ts';
import { type ChainReader, CopyReader, fileReader } from './chain-reader.ts';

/** Has a gateway copy all that its log holds. */
export const COPY_LOG: Topic<undefined> = { name: 'copy_log' };
const COPY_MS = 1000;

/** One gateway's log, as it was when it was last listed. */
export interface Chain {
  id: string;
  log: string;
  isOwn: boolean;
  /** Those that this gateway's key leads to. The last one signed the newest line. */
  keys: readonly string[];
  latestSeq: number;
  head: string | undefined;
  reader: ChainReader;
  /** Set if it is read from the database. */
  copy?: {
    /** Only the first gateway has not. */
    hasJoined: boolean;
    /** Its gateway has never started, and no line of it has come. */
    isAwaited: boolean;
    isLive: boolean;
    removal: Removal | undefined;
    prunings: LogPruning[];
  };
}

interface Parts {
  db: Database;
  log: AuditLog;
  logCopy: LogCopy | undefined;
  peers: Peers;
  peerServer: PeerServer;
}

/**
 * The logs of all gateways. On PostgreSQL they are the copies, its own too, so that every gateway gives the same answer.
 * On SQLite they are this gateway's files, and the copies that a restore has brought along.
 */
export class Chains {
  /** The signed lines that lead from one chain to the others. */
  ties: readonly string[] = [];
  readonly #parts: Parts;
  readonly #store: ChainStore;
  #copies: Chain[] = [];
  #keys: GatewayKeys | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#store = new ChainStore(parts.db);
    parts.peerServer.answer(COPY_LOG, async () => void (await this.#flush()));
  }

  /** As last listed, oldest first. */
  get all(): readonly Chain[] {
    const { log, logCopy } = this.#parts;
    if (logCopy) return this.#copies;
    const { name, keys, seq, path } = log;
    const id = name.slice('gateway/'.length);
    const own = { id, log: name, isOwn: true, keys, latestSeq: seq, head: log.head(), reader: fileReader(path) };
    return [own, ...this.#copies.filter(({ isOwn }) => !isOwn)];
  }

  /** Those of all logs, and of any gateway that was removed with no line in the database: a host may have seen one. */
  get keys(): string[] {
    return [...this.all, ...(this.#keys?.chains ?? [])].flatMap(({ keys }) => keys);
  }

  /** The chain as it is known now. */
  current(chain: Chain): Chain {
    return this.all.find(({ id }) => id === chain.id) ?? chain;
  }

  /** Lists them again, with all that the gateways within reach have written so far. */
  async catchUp(): Promise<readonly Chain[]> {
    const { peers, logCopy } = this.#parts;
    const asked = peers.all().map((peer) => peer.ask(COPY_LOG, undefined));
    if (logCopy) await within(COPY_MS, Promise.allSettled([this.#flush(), ...asked]));
    return this.list();
  }

  /** A chain is listed if a signed line, a gateway's row or a copy names it, so deleting any two of them hides nothing. */
  async list(): Promise<readonly Chain[]> {
    const { db, logCopy } = this.#parts;
    if (!logCopy && this.#parts.log.restored === undefined) return this.all;
    // In this order, since a gateway is in its row before it has a copy, and has a copy before its row has an address.
    const keyLines = await this.#store.keyLines();
    const rows = await new GatewayStore(db).all();
    const ends = await this.#store.ends();
    const keys = this.#keysFrom([...keyLines, ...ends.flatMap(({ pruned_by }) => pruned_by ?? [])]);
    const named = keys.chains.flatMap(({ log }) => log?.slice('gateway/'.length) ?? []);
    const ids = new Set([...rows.map(({ id }) => id), ...named, ...ends.map(({ gateway_id }) => gateway_id)]);
    this.#copies = [...ids].flatMap((id) => {
      const [row, end] = [rows.find((each) => each.id === id), ends.find((each) => each.gateway_id === id)];
      const chain = this.#copyOf(id, keys, row, end);
      return chain.copy?.removal?.last_seq === 0 && !end ? [] : [chain];
    });
    return this.all;
  }

  /** Among those that were last listed. Without an id, this gateway's own. */
  require(id: string | undefined): Chain {
    const chain = this.all.find((each) => (id === undefined ? each.isOwn : each.id === id));
    if (chain) return chain;
    const known = this.all.map((each) => each.id).join(', ');
    throw new GatewayError('NOT_FOUND', `there is no log of a gateway ${id}; there are those of ${known}`);
  }

  /** Call it for each entry that is read. It puts back a line about keys that was deleted from the store. */
  learn(entry: Entry, line: () => string): void {
    for (const tie of tiesIn(entry, line))
      if (!this.ties.includes(tie)) keepKeyLine(this.#parts.db, tie).catch(() => {});
  }

  async #flush(): Promise<void> {
    const { logCopy } = this.#parts;
    if (logCopy?.isFollowing) await logCopy.flush();
  }

  /** Signatures are checked again only when the lines have changed. */
  #keysFrom(ties: string[]): GatewayKeys {
    const { log } = this.#parts;
    const isSame = ties.length === this.ties.length && ties.every((line, at) => line === this.ties[at]);
    if (!this.#keys || !isSame)
      this.#keys = new GatewayKeys([{ key: log.key.publicKey, log: log.name }], ties, nodeCrypto);
    this.ties = ties;
    return this.#keys;
  }

  #copyOf(id: string, keys: GatewayKeys, row: GatewayRow | undefined, end: ChainEnd | undefined): Chain {
    const log = `gateway/${id}`;
    const isOwn = log === this.#parts.log.name;
    const tied = keys.chains.find((chain) => chain.log === log);
    const signer = peekHead(end?.head ?? '')?.key;
    const rank = (key: string): number => (key === signer ? 2 : tied?.superseded.has(key) ? 0 : 1);
    const all = new Set([...(isOwn ? this.#parts.log.keys : []), ...(tied?.keys ?? [])]);
    return {
      ...{ id, log, isOwn, latestSeq: end?.seq ?? 0, head: end?.head ?? undefined },
      keys: [...all].sort((a, b) => rank(a) - rank(b)),
      reader: new CopyReader(this.#store, id),
      copy: {
        hasJoined: tied?.hasJoined ?? true,
        isAwaited: !end && row?.url === null && !tied?.removal,
        isLive: row !== undefined && isLive(row),
        removal: tied?.removal,
        prunings: pruningsOf(log, end?.pruned_by ? [end.pruned_by] : [], keys, nodeCrypto),
      },
    };
  }
}
