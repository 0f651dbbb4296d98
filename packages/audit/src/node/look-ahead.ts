import type { Crypto, PublicKey } from '../crypto.ts';
import { LineSplitter } from '../line-splitter.ts';
import { ENDING_LENGTH, ENTRY_LABEL } from '../signed-line.ts';
import { nodeCrypto, verifyInPool } from './node-crypto.ts';

interface Signed {
  message: Buffer;
  signatureHex: string;
  key: PublicKey;
}

/** Signatures that have verified, by their hex. */
type Proofs = Map<string, Signed>;

const LABEL = Buffer.from(ENTRY_LABEL);
const CLOSING_BRACE = Buffer.from('}');
const KEY_MEMBER = Buffer.from('"key":"');

/**
 * Checks a log's signatures on the thread pool, one chunk ahead of a verifier that is given `crypto`.
 * It only guesses what will be asked. An answer is reused for the very same message, signature and key, and any other
 * question is worked out anew, so a wrong guess costs time and cannot change an outcome.
 */
export class LookAhead {
  readonly #splitter = new LineSplitter();
  #proofs: Proofs = new Map();

  readonly crypto: Crypto = {
    sha256: nodeCrypto.sha256,
    verify: (message, signature, key) => {
      const proof = this.#proofs.get(Buffer.from(signature).toString('hex'));
      return (proof?.key === key && proof.message.equals(message)) || nodeCrypto.verify(message, signature, key);
    },
  };

  /** The same chunks, each once the lines that end in it have been checked. A source must not reuse its buffers. */
  async *over<Item extends { chunk: Uint8Array }>(items: AsyncIterable<Item>): AsyncGenerator<Item> {
    let held: { item: Item; proofs: Promise<Proofs> } | undefined;
    try {
      for await (const item of items) {
        const ready = held;
        held = { item, proofs: this.#prove(item.chunk) };
        if (ready === undefined) continue;
        this.#proofs = await ready.proofs;
        yield ready.item;
      }
    } catch (error) {
      if (held) yield held.item;
      throw error;
    }
    if (held === undefined) return;
    this.#proofs = await held.proofs;
    yield held.item;
  }

  async #prove(chunk: Uint8Array): Promise<Proofs> {
    const proofs: Proofs = new Map();
    const checks: Promise<unknown>[] = [];
    for (const { bytes } of this.#splitter.push(chunk)) {
      const signed = bytes && guessSigned(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
      if (!signed) continue;
      const check = verifyInPool(signed.message, signed.signatureHex, signed.key);
      checks.push(check.then((isValid) => isValid && proofs.set(signed.signatureHex, signed)));
    }
    await Promise.all(checks);
    return proofs;
  }
}

function guessSigned(line: Buffer): Signed | undefined {
  const member = line.indexOf(KEY_MEMBER);
  if (member === -1 || line.length <= ENDING_LENGTH) return undefined;
  const keyStart = member + KEY_MEMBER.length;
  return {
    message: Buffer.concat([LABEL, line.subarray(0, -ENDING_LENGTH), CLOSING_BRACE]),
    signatureHex: line.toString('latin1', line.length - 130, line.length - 2),
    key: line.toString('latin1', keyStart, keyStart + 64),
  };
}
