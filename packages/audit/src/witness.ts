import { canonicalJson, messageOf, type WitnessFrame } from '@myrmex/protocol';
import type { Crypto, PublicKey } from './crypto.ts';
import { followRotations, openEntry } from './entry.ts';
import { agreesWith, canHaveLost, pruningIn, RESTORED_EVENT } from './gaps.ts';
import { type Head, openHead, peekHead } from './head.ts';

type Held = Extract<WitnessFrame, { type: 'held' }>;

export interface WitnessOptions {
  /** This side's log, which the peer witnesses. */
  own: {
    head(): string | undefined;
    hashAt(seq: number): Promise<string | undefined>;
    pruningOf?(seq: number): Promise<Held['pruned']>;
    restored?: string | undefined;
  };
  /** The peer's log, and the highest of its heads that this side has kept. */
  peer: { log: string; key: PublicKey; highest: Head | undefined };
  crypto: Crypto;
  send(frame: WitnessFrame): void;
  keep(line: string, head: Head): void;
  /** `seq` is the kept head that is in doubt, and the same for each sign of the same cut. */
  alarm(seq: number, message: string): void;
  /** The peer has signed that it was restored, and lost the kept head `seq`. Without this, that is a cut like any other. */
  restored?(seq: number, message: string): void;
  warn(message: string): void;
}

/**
 * One side of the exchange of heads over one connection. It notices a log that was cut or replaced under an honest
 * daemon. A daemon that lies is caught only by verifying its whole log against the kept heads.
 */
export class Witness {
  readonly #options: WitnessOptions;
  #highest: Head | undefined;
  #offered: string | undefined;
  #asked: { head: Head; answered(held: boolean): void; answer: Promise<boolean> } | undefined;
  /** Until the peer has answered for the kept head, a higher one waits: once kept, it would hide a cut for good. */
  #isChecked: boolean;
  #waitingHead: string | undefined;
  #isAnswering = false;
  #nextToAnswer: number | undefined;
  #latestSeq = 0;

  constructor(options: WitnessOptions) {
    this.#options = options;
    this.#highest = options.peer.highest;
    this.#isChecked = this.#highest === undefined;
  }

  /** Where the peer's log ended when it last said so on this connection. */
  get latestSeq(): number {
    return this.#latestSeq;
  }

  /** Sends this side's head, if the peer does not have it yet. */
  offerHead(): void {
    const head = this.#options.own.head();
    if (head === undefined || head === this.#offered) return;
    const restored = this.#offered === undefined ? this.#options.own.restored : undefined;
    this.#offered = head;
    this.#options.send({ type: 'head', head, ...(restored && { restored }) });
  }

  /**
   * Asks whether the peer's log still holds the highest kept head. Stays pending while the peer does not answer.
   * Call it when the connection opens: no new head is kept before the first answer.
   */
  check(): Promise<boolean> {
    const head = this.#highest;
    if (!head) return Promise.resolve(true);
    if (!this.#asked) {
      let answered: (held: boolean) => void = () => {};
      const answer = new Promise<boolean>((resolve) => {
        answered = resolve;
      });
      this.#asked = { head, answered, answer };
    }
    this.#options.send({ type: 'ask_held', seq: this.#asked.head.seq });
    return this.#asked.answer;
  }

  receive(frame: WitnessFrame): void {
    if (frame.type === 'head' && frame.restored) this.#followRestore(frame.restored);
    if (frame.type === 'head') this.#observe(frame.head);
    else if (frame.type === 'ask_held') void this.#answer(frame.seq);
    else if (frame.type === 'held') this.#compare(frame);
  }

  /** The heads from before stay kept, as proof of the loss. The restored log is witnessed from here on. */
  #followRestore(line: string): void {
    const { peer, crypto, restored } = this.#options;
    const [entry, highest] = [openEntry(line, [peer.key], crypto), this.#highest];
    if (!restored || !highest || entry?.event !== RESTORED_EVENT || entry.log !== peer.log) return;
    if (!canHaveLost(entry, highest)) return;
    const loss = `entries ${entry.seq} to ${highest.seq} were witnessed, and are lost`;
    restored(highest.seq, `${peer.log} was restored from a backup at ${entry.time}: ${loss}`);
    this.#asked?.answered(false);
    [this.#highest, this.#asked, this.#waitingHead, this.#isChecked] = [undefined, undefined, undefined, true];
  }

  #observe(line: string): void {
    const { peer, crypto, keep, alarm } = this.#options;
    const highest = this.#highest;
    // A host that returns with nothing new sends the head that was kept, and that was verified when it first came.
    const isKept = highest?.key === peer.key && line.includes(highest.sig) && isSameHead(peekHead(line), highest);
    const head = isKept ? highest : openHead(line, [peer.key], crypto);
    if (head?.log !== peer.log) {
      alarm(highest?.seq ?? 0, `a head sent for ${peer.log} is not signed by that log's key`);
      return;
    }
    this.#latestSeq = head.seq;
    if (!this.#isChecked && highest && head.seq > highest.seq) {
      this.#waitingHead = line;
    } else if (!highest || head.seq > highest.seq) {
      this.#highest = head;
      keep(line, head);
    } else if (head.seq < highest.seq) {
      alarm(highest.seq, `${peer.log} ends at entry ${head.seq}, but entry ${highest.seq} was witnessed: it was cut`);
    } else if (head.hash !== highest.hash) {
      alarm(highest.seq, `entry ${head.seq} of ${peer.log} is not the one that was witnessed: it was rewritten`);
    }
  }

  async #answer(seq: number): Promise<void> {
    // One search of the log at a time, however often the peer asks.
    this.#nextToAnswer = this.#isAnswering ? seq : undefined;
    if (this.#isAnswering) return;
    this.#isAnswering = true;
    try {
      const { own, send } = this.#options;
      const hash = (await own.hashAt(seq)) ?? null;
      const pruned = hash === null ? await own.pruningOf?.(seq) : undefined;
      send({ type: 'held', seq, hash, ...(pruned && { pruned }) });
    } catch (error) {
      this.#options.warn(`cannot read entry ${seq} of the audit log for its witness: ${messageOf(error)}`);
    } finally {
      this.#isAnswering = false;
    }
    if (this.#nextToAnswer !== undefined) void this.#answer(this.#nextToAnswer);
  }

  #compare({ seq, hash, pruned }: Held): void {
    const asked = this.#asked;
    if (asked?.head.seq !== seq) return;
    this.#asked = undefined;
    const held = hash === null ? this.#hasExpired(asked.head, pruned) : hash === asked.head.hash;
    if (!held) {
      this.#options.alarm(seq, `${this.#options.peer.log} no longer holds entry ${seq} as it was witnessed`);
    }
    asked.answered(held);
    if (this.#isChecked) return;
    this.#isChecked = true;
    if (this.#waitingHead !== undefined) this.#observe(this.#waitingHead);
  }

  /** By the rule of the log's verifier: the peer has signed that it deleted the line, and the head shows it to be old enough. */
  #hasExpired(head: Head, pruned: Held['pruned']): boolean {
    if (!pruned) return false;
    const { peer, crypto } = this.#options;
    const entry = openEntry(pruned.line, [peer.key, ...followRotations(head.key, pruned.rotations, crypto)], crypto);
    const pruning = entry?.log === peer.log ? pruningIn(entry) : undefined;
    return pruning !== undefined && head.seq <= pruning.through_seq && agreesWith(pruning, head);
  }
}

function isSameHead(head: Head | undefined, other: Head): boolean {
  return canonicalJson(head) === canonicalJson(other);
}
