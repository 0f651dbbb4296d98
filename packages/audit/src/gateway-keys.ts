import { Hex32 } from '@myrmex/protocol';
import * as z from 'zod';
import type { Crypto, PublicKey } from './crypto.ts';
import { type Entry, openEntry, peekEntry } from './entry.ts';

const ROTATIONS = ['key.rotated', 'key.activated'];
const INTRODUCTIONS = ['gateway.joined', 'gateway.introduced'];

/** The events that lead from one key of one gateway to all keys of all that share its database. */
export const GATEWAY_KEY_EVENTS: readonly string[] = [...ROTATIONS, ...INTRODUCTIONS, 'gateway.removed'];

const Named = z.object({ gateway_id: z.string(), public_key: Hex32 });

const Removal = z.object({
  time: z.string(),
  /** Where its chain ends. They are 0 and null if it never wrote to the database. */
  last_seq: z.int().min(0),
  last_hash: Hex32.nullable(),
  /** The hashes of its key lines and prunings so far. Whoever holds its key can date a line back, but cannot add to these. */
  key_lines: z.array(Hex32).optional(),
  /** Set where a restore removed it. Its log then ends where the backup did. */
  restore_id: Hex32.optional(),
});
export type Removal = z.infer<typeof Removal>;

/** One gateway's log, and the keys that have signed it. */
export interface GatewayChain {
  /** Such as `gateway/gw-2`. It is unknown only for a trusted key that has signed no key line. */
  log: string | undefined;
  /** The first is the one by which the chain was reached. */
  keys: PublicKey[];
  /** Those of `keys` that have handed over to another. */
  superseded: Set<PublicKey>;
  /** False for the first gateway, which nobody invited. */
  hasJoined: boolean;
  removal: Removal | undefined;
}

export interface TrustedKey {
  key: PublicKey;
  log?: string | undefined;
}

export interface WalkOptions {
  /**
   * For those who ask who may act now, not who signed in the past. The walk then never goes back from a key to the one
   * before it, and never through one of these keys or logs.
   */
  retired?: ReadonlySet<string>;
}

interface KeyLine {
  line: string;
  entry: Entry;
}

const encoder = new TextEncoder();

/** Whether a gateway's word about keys, or about another's log, still counts after this removal of it. */
export function outlasts(line: string, removal: Removal | undefined, crypto: Crypto): boolean {
  return removal?.key_lines?.includes(crypto.sha256(encoder.encode(line))) ?? true;
}

/** The gateways that trusted keys lead to. Only a trusted key's own word counts: anyone can sign a line *about* one. */
export class GatewayKeys {
  /** Those of the trusted keys come first. */
  readonly chains: readonly GatewayChain[];
  readonly believed: ReadonlySet<string>;

  constructor(trusted: readonly TrustedKey[], lines: readonly string[], crypto: Crypto, options: WalkOptions = {}) {
    const signedBy = bySigner(lines, crypto);
    const whole = new Walk(trusted, signedBy, options);
    // A removal may be reached only through the removed gateway's own lines, so it takes a second walk to apply it.
    // Every removal binds, since whoever holds the removed key can have one signed that lists more.
    const beforeRemoval = (key: PublicKey): KeyLine[] => {
      const removals = whole.removals.filter(({ chain }) => chain.keys.includes(key));
      return signedBy(key).filter(({ line }) => removals.every(({ removal }) => outlasts(line, removal, crypto)));
    };
    const { chains, believed } = new Walk(trusted, beforeRemoval, options);
    for (const chain of chains) chain.removal ??= whole.chains.find(({ log }) => log === chain.log)?.removal;
    this.chains = chains;
    this.believed = believed;
  }

  /** The chain of `key`, if that key may sign for `log`. The first gateway may have had another id before. */
  signerOf(key: PublicKey, log: string): GatewayChain | undefined {
    const chain = this.chains.find(({ keys }) => keys.includes(key));
    if (!chain || chain.log === log) return chain;
    const isFree = log.startsWith('gateway/') && !this.chains.some((other) => other.log === log);
    return isFree && !chain.hasJoined ? chain : undefined;
  }
}

/** Goes outwards from the trusted keys. Where two lines claim one id or one key, the nearer one stands. */
class Walk {
  readonly chains: GatewayChain[] = [];
  readonly believed = new Set<string>();
  readonly removals: { chain: GatewayChain; removal: Removal }[] = [];
  readonly #signedBy: (key: PublicKey) => KeyLine[];
  readonly #retired: WalkOptions['retired'];

  constructor(trusted: readonly TrustedKey[], signedBy: (key: PublicKey) => KeyLine[], { retired }: WalkOptions) {
    this.#signedBy = signedBy;
    this.#retired = retired;
    for (const { key, log } of trusted) this.#begin(key, log);
    const statements: Entry[] = [];
    // The list grows as it is walked.
    for (const chain of this.chains) statements.push(...this.#visit(chain));
    for (const entry of statements) {
      const chain = this.chains.find(({ log }) => log === `gateway/${entry.gateway_id}`);
      if (chain && entry.event === 'gateway.joined') chain.hasJoined = true;
      const removal = entry.event === 'gateway.removed' ? Removal.safeParse(entry).data : undefined;
      if (!chain || !removal) continue;
      chain.removal ??= removal;
      this.removals.push({ chain, removal });
    }
  }

  chainOf(key: PublicKey): GatewayChain | undefined {
    return this.chains.find(({ keys }) => keys.includes(key));
  }

  /** Gives what the chain says of other gateways. */
  #visit(chain: GatewayChain): Entry[] {
    const entries: Entry[] = [];
    for (const key of chain.keys) {
      for (const { line, entry } of this.#signedBy(key)) {
        this.believed.add(line);
        entries.push(entry);
        if (ROTATIONS.includes(entry.event)) this.#rotate(chain, entry);
      }
    }
    const statements = entries.filter(({ event }) => !ROTATIONS.includes(event));
    // A gateway's id is fixed once it knows of others.
    chain.log ??= (statements[0] ?? entries.at(-1))?.log;
    for (const entry of statements) {
      const named = INTRODUCTIONS.includes(entry.event) ? Named.safeParse(entry).data : undefined;
      if (named) this.#begin(named.public_key, `gateway/${named.gateway_id}`);
    }
    return statements;
  }

  #rotate(chain: GatewayChain, { event, key, new_key, old_key }: Entry): void {
    const isForward = event === 'key.rotated';
    const other = String(isForward ? new_key : old_key);
    if (this.#isNew(other) && (isForward || !this.#retired)) chain.keys.push(other);
    if (isForward) chain.superseded.add(key);
    else if (chain.keys.includes(other)) chain.superseded.add(other);
  }

  #begin(key: PublicKey, log: string | undefined): void {
    const isTaken = log !== undefined && (this.#retired?.has(log) || this.chains.some((chain) => chain.log === log));
    if (isTaken || !this.#isNew(key)) return;
    this.chains.push({ log, keys: [key], superseded: new Set(), hasJoined: false, removal: undefined });
  }

  #isNew(key: PublicKey): boolean {
    return !this.chainOf(key) && !this.#retired?.has(key);
  }
}

/** Gives the key lines that a key has signed. No signature is checked before somebody asks for its key. */
function bySigner(lines: readonly string[], crypto: Crypto): (key: PublicKey) => KeyLine[] {
  const claimed = new Map<PublicKey, KeyLine[]>();
  for (const line of new Set(lines)) {
    const entry = peekEntry(line);
    if (!entry?.log.startsWith('gateway/') || !GATEWAY_KEY_EVENTS.includes(entry.event)) continue;
    claimed.set(entry.key, [...(claimed.get(entry.key) ?? []), { line, entry }]);
  }
  const checked = new Map<PublicKey, KeyLine[]>();
  return (key) => {
    const signed = checked.get(key) ?? (claimed.get(key) ?? []).filter(({ line }) => openEntry(line, [key], crypto));
    checked.set(key, signed);
    return signed;
  };
}
