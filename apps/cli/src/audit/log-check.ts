import {
  AuditError,
  type Crypto,
  type Link,
  LogVerifier,
  type Verification,
  type VerifierOptions,
} from '@myrmex/audit';
import { LookAhead, outlastPruning } from '@myrmex/audit/node';
import { ClientError } from '@myrmex/client';
import type { Chunk, LogSource } from './log-source.ts';

type Basis = Pick<VerifierOptions, 'key' | 'heads' | 'prunings' | 'removal' | 'onEntry'> & {
  /** A log that is not there then fails, and is no mere error. */
  mustExist?: boolean;
};

/** Verifies one log. Run again, it also holds the log to the last line that it has seen. */
export class LogCheck {
  readonly #source: LogSource;
  readonly #acceptedRestores: readonly string[];
  #seen: Link | undefined;

  constructor(source: LogSource, acceptedRestores: readonly string[]) {
    this.#source = source;
    this.#acceptedRestores = acceptedRestores;
  }

  async verify(basis: Basis, signal?: AbortSignal): Promise<Verification> {
    const verification = await outlastPruning(
      () => this.#source.chunks(),
      (chunks) => this.#verify(chunks, basis, signal),
    );
    if (verification.outcome === 'passed') this.#seen = verification.last;
    return verification;
  }

  async #verify(
    chunks: AsyncIterable<Chunk>,
    { mustExist, ...basis }: Basis,
    signal?: AbortSignal,
  ): Promise<Verification> {
    const seen = this.#seen;
    const ahead = new LookAhead();
    let stillHeld = false;
    // The verifier hashes each line to follow the chain, so the remembered line passes through here if it is there.
    const crypto: Crypto = {
      ...ahead.crypto,
      sha256: (bytes) => {
        const hash = ahead.crypto.sha256(bytes);
        stillHeld ||= hash === seen?.hash;
        return hash;
      },
    };
    const verifier = new LogVerifier({ ...basis, acceptedRestores: this.#acceptedRestores, crypto });
    try {
      for await (const { chunk, source } of ahead.over(chunks)) {
        signal?.throwIfAborted();
        verifier.push(chunk, source);
      }
    } catch (error) {
      const existed = mustExist || seen !== undefined || (error instanceof ClientError && basis.heads.length > 0);
      if (!existed || !isGone(error)) throw error;
      return withBreak(verifier.finish(), `the log has vanished: ${error.message}`);
    }
    const verification = verifier.finish();
    return seen && !stillHeld ? withBreak(verification, describeLoss(seen, verification.last)) : verification;
  }
}

function isGone(error: unknown): error is Error {
  return error instanceof AuditError || (error instanceof ClientError && error.info.code === 'NOT_FOUND');
}

function describeLoss(seen: Link, last: Link | undefined): string {
  const lastSeq = last?.seq ?? 0;
  return lastSeq < seen.seq
    ? `the log was cut: it reached seq ${seen.seq} in the last round, and now ends at seq ${lastSeq}`
    : `the log was rewritten: seq ${seen.seq} is not the line that it was in the last round`;
}

export function withBreak(verification: Verification, reason: string): Verification {
  const { chain_breaks, problems } = verification;
  return { ...verification, outcome: 'failed', chain_breaks: chain_breaks + 1, problems: [...problems, { reason }] };
}
