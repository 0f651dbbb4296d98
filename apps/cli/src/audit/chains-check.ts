import {
  canHaveLost,
  GatewayKeys,
  type Head,
  type PublicKey,
  peekHead,
  pruningsOf,
  type Restore,
  tiesIn,
  type Verification,
  whyEndIsWrong,
} from '@myrmex/audit';
import { nodeCrypto } from '@myrmex/audit/node';
import type { ChainList, ListedChain } from './chain-list.ts';
import { LogCheck, withBreak } from './log-check.ts';

export interface Basis {
  key: PublicKey;
  /** Those that the user gave, and those that hosts kept. */
  heads: readonly string[];
  /** The one log that is wanted. Otherwise all are. */
  only: string | undefined;
}

const NOTHING: Verification = {
  outcome: 'failed',
  ...{ total_entries: 0, valid_entries: 0, signature_failures: 0, chain_breaks: 0 },
  ...{ heads_checked: 0, witnessed_seq: 0, torn_tail: false, problems: [] },
};

/**
 * Verifies the logs of gateways that share a database. Each is verified under the key that it is said to have. Only then,
 * from the lines that all of them hold, is it known which keys the trusted one leads to, and which logs there must be.
 */
export class ChainsCheck {
  readonly #acceptedRestores: readonly string[];
  readonly #checks = new Map<string, LogCheck>();
  /** The logs of earlier rounds. */
  readonly #seen = new Set<string>();

  constructor(acceptedRestores: readonly string[]) {
    this.#acceptedRestores = acceptedRestores;
  }

  async verify(list: ChainList, basis: Basis, signal?: AbortSignal): Promise<Verification[]> {
    const unlisted = new Map<string, Head[]>();
    const heads = basis.heads.filter((line) => {
      const head = peekHead(line);
      if (!head || list.chains.some(({ log }) => log === head.log)) return true;
      const ofLog = unlisted.get(head.log) ?? [];
      unlisted.set(head.log, ofLog);
      ofLog.push(head);
      return false;
    });
    if (unlisted.size === 0 || basis.only !== undefined) return this.#verify(list, basis, signal);
    // Heads of a log that is not listed fail the check, unless a restore turns out to account for them.
    const verifications = await this.#verify(list, { ...basis, heads }, signal);
    const restores = verifications.flatMap((each) => each.restores ?? []);
    const lost = [...unlisted].flatMap(([log, kept]) => lostWhole(log, kept, restores) ?? []);
    return lost.length === unlisted.size ? [...verifications, ...lost] : this.#verify(list, basis, signal);
  }

  async #verify(list: ChainList, { key, heads, only }: Basis, signal?: AbortSignal): Promise<Verification[]> {
    const ties = new Set(list.ties);
    const isAlone = list.chains.length === 1;
    const wanted = list.chains.filter(({ log }) => only === undefined || log === only);
    const listedKeys = new GatewayKeys([{ key }], list.ties, nodeCrypto);
    const read: { chain: ListedChain; verification: Verification }[] = [];
    for (const chain of wanted) {
      const check = this.#checks.get(chain.name) ?? new LogCheck(chain.source, this.#acceptedRestores);
      this.#checks.set(chain.name, check);
      const verification = await check.verify(
        {
          key: isAlone ? key : (chain.key ?? key),
          heads: isAlone
            ? heads
            : only
              ? headsOf(only, heads)
              : heads.filter((line) => peekHead(line)?.log === chain.log),
          prunings: pruningsOf(chain.log, list.ties, listedKeys, nodeCrypto),
          removal: listedKeys.chains.find(({ log }) => log === chain.log)?.removal,
          mustExist: chain.head !== undefined,
          onEntry: (entry, bytes) => {
            for (const tie of tiesIn(entry, () => Buffer.from(bytes).toString())) ties.add(tie);
          },
        },
        signal,
      );
      read.push({ chain, verification });
    }
    const keys = new GatewayKeys([{ key }], [...ties], nodeCrypto);
    const verifications = read.map(({ chain, verification }) => {
      const flaw = flawOf(chain, verification, keys, isAlone);
      return flaw ? withBreak({ log: chain.log, ...verification }, flaw) : verification;
    });
    if (only !== undefined) return verifications;
    for (const { log } of wanted) this.#seen.add(log);
    const ofHeads = isAlone ? [] : heads.flatMap((line) => peekHead(line)?.log ?? []);
    const named = new Set([...this.#seen, ...ofHeads, ...namedBy(key, wanted, [...ties])]);
    const absent = [...named].filter((log) => !wanted.some((chain) => chain.log === log));
    return [...verifications, ...absent.map((log) => withBreak({ log, ...NOTHING }, missing(log)))];
  }
}

/**
 * A host keeps the heads of all gateways in one file, so those of the others are left out. They stay if none is of this
 * log, or if its key signed them: a wrong file, or a gateway under a new name, must not pass for lack of heads.
 */
export function headsOf(log: string | undefined, lines: readonly string[]): string[] {
  const heads = lines.map((line) => ({ line, head: peekHead(line) }));
  const keys = new Set(heads.flatMap(({ head }) => (head && head.log === log ? head.key : [])));
  const isOthers = (head: Head | undefined): boolean =>
    keys.size > 0 && head !== undefined && head.log.startsWith('gateway/') && !keys.has(head.key);
  return heads.filter(({ head }) => !isOthers(head)).map(({ line }) => line);
}

/** A gateway that joined after a backup is unknown to what was restored from it. Only the hosts' heads tell of its log. */
function lostWhole(log: string, heads: readonly Head[], restores: readonly Restore[]): Verification | undefined {
  const restore = restores
    .toSorted((a, b) => a.time.localeCompare(b.time))
    .find(({ time }) => heads.every((head) => canHaveLost({ seq: 1, time }, head)));
  if (!restore) return undefined;
  const last = heads.reduce((highest, head) => (head.seq > highest.seq ? head : highest));
  const lost = { through_seq: last.seq, witnessed_at: last.time };
  const found = { log, ...NOTHING, heads_checked: heads.length, restores: [{ ...restore, seq: 1, lost }] };
  if (restore.accepted) return { ...found, outcome: 'passed' };
  const advice = `if you know of this restore, pass --accept-restore ${restore.id}`;
  return withBreak(found, `hosts witnessed this log before a restore, whose backup had none of it; ${advice}`);
}

/** A line that the trusted key does not lead to counts here too, since it can only add a failure, and may name the cause. */
function namedBy(key: PublicKey, chains: readonly ListedChain[], ties: string[]): string[] {
  return [key, ...chains.flatMap((chain) => chain.key ?? [])].flatMap((each) => {
    const found = new GatewayKeys([{ key: each }], ties, nodeCrypto).chains;
    // A gateway that is alone may have had another name before.
    return found.length === 1 ? [] : found.flatMap(({ log, removal }) => (removal?.last_seq === 0 ? [] : (log ?? [])));
  });
}

function flawOf(
  chain: ListedChain,
  verification: Verification,
  keys: GatewayKeys,
  isAlone: boolean,
): string | undefined {
  const { log, key, head } = chain;
  if (verification.total_entries === 0) return isAlone ? undefined : missing(log);
  const tied = keys.signerOf(key ?? '', log);
  if (!isAlone && verification.log !== undefined && verification.log !== log)
    return `these are not the lines of ${log}`;
  if (!isAlone && !tied) return `no signed line leads from the trusted key to the key of ${log}, ${key}`;
  return whyEndIsWrong({ log, keys: [key ?? ''], head, removal: tied?.removal }, verification.last, nodeCrypto);
}

function missing(log: string): string {
  return `the log ${log} is missing, though it is named; if its gateway's join failed, repeat the join or remove the gateway`;
}
