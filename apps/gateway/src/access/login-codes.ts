import { randomBytes } from 'node:crypto';
import { LIMITS } from '@myrmex/protocol';
import { Store } from '../store/database.ts';
import type { Schema } from '../store/schema.ts';

type OpenCode = Schema['login_codes'];

/** Single-use codes, each standing for a token. */
export interface LoginCodes {
  /** Codes that have expired make way, and so do the token's oldest. */
  add(code: OpenCode, now: Date): Promise<void>;
  /** Of two who bring the same code, only one gets it. */
  take(digest: string): Promise<OpenCode | undefined>;
}

export function newSecret(): string {
  return randomBytes(32).toString('base64url');
}

/** For a gateway on SQLite. A restart voids them. */
export class MemoryCodes implements LoginCodes {
  /** By their digests, oldest first. */
  readonly #open = new Map<string, OpenCode>();

  async add(code: OpenCode, now: Date): Promise<void> {
    for (const [digest, { expires_at }] of this.#open) if (expires_at <= now.toISOString()) this.#open.delete(digest);
    const own = [...this.#open].filter(([, { token_id }]) => token_id === code.token_id);
    for (const [digest] of own.slice(0, 1 - LIMITS.logins_per_token)) this.#open.delete(digest);
    this.#open.set(code.code_sha256, code);
  }

  async take(digest: string): Promise<OpenCode | undefined> {
    const open = this.#open.get(digest);
    this.#open.delete(digest);
    return open;
  }
}

/** For gateways that share a database. */
export class SharedCodes extends Store implements LoginCodes {
  async add(code: OpenCode, now: Date): Promise<void> {
    const own = this.db.selectFrom('login_codes').select('code_sha256').where('token_id', '=', code.token_id);
    const kept = own.orderBy('expires_at', 'desc').limit(LIMITS.logins_per_token - 1);
    await this.db
      .deleteFrom('login_codes')
      .where((eb) =>
        eb('expires_at', '<=', now.toISOString()).or(
          eb('token_id', '=', code.token_id).and('code_sha256', 'not in', kept),
        ),
      )
      .execute();
    await this.db.insertInto('login_codes').values(code).execute();
  }

  async take(digest: string): Promise<OpenCode | undefined> {
    // Anyone may bring a code, and wrong ones must not queue for the connection that writes.
    const open = this.db.selectFrom('login_codes').select('token_id').where('code_sha256', '=', digest);
    if (!(await open.executeTakeFirst())) return undefined;
    return this.db.deleteFrom('login_codes').where('code_sha256', '=', digest).returningAll().executeTakeFirst();
  }
}
