import { sha256 } from '@myrmex/audit/node';
import { LIMITS, type LoginCode, type Principal } from '@myrmex/protocol';
import { GatewayError } from '../base/errors.ts';
import { newId } from '../base/id.ts';
import type { Mirrors } from '../peers/mirrors.ts';
import type { Database } from '../store/database.ts';
import type { Journal } from '../store/journal.ts';
import type { Schema } from '../store/schema.ts';
import type { Callers } from './callers.ts';
import { type LoginCodes, MemoryCodes, newSecret, SharedCodes } from './login-codes.ts';
import { wayOf } from './outside/identity.ts';
import type { Source } from './people/holder.ts';

const ADVICE = 'sign in again, or run "myrmex dashboard" for a login link';

interface Parts {
  db: Database;
  mirrors: Pick<Mirrors, 'isShared' | 'follow' | 'change'>;
  callers: Pick<Callers, 'holderOf'>;
  journal: Journal;
  now: () => Date;
}

export interface NewSession {
  secret: string;
  caller: Principal;
}

/** A session has no rights of its own. It names a token, whose rights are looked up at every request. */
export class Sessions {
  readonly #parts: Parts;
  readonly #codes: LoginCodes;
  /** By the digest of the secret. */
  #mirror = new Map<string, Schema['sessions']>();

  constructor(parts: Parts) {
    this.#parts = parts;
    const { db, mirrors, now } = parts;
    this.#codes = mirrors.isShared ? new SharedCodes(db) : new MemoryCodes();
    mirrors.follow('sessions', async () => {
      const open = db.selectFrom('sessions').selectAll().where('expires_at', '>', now().toISOString());
      this.#mirror = new Map((await open.execute()).map((row) => [row.secret_sha256, row]));
    });
  }

  async invite({ name, token_id }: Principal, address: string): Promise<LoginCode> {
    if (wayOf(token_id) === 'job')
      throw new GatewayError('ROLE_FORBIDS', "a job's identity logs no browser in, since that would outlast the job");
    await this.#parts.journal.before('login_code.created', { caller: name, token_id, address });
    const [code, now] = [newSecret(), this.#parts.now()];
    const expires_at = new Date(now.getTime() + LIMITS.login_code_seconds * 1000).toISOString();
    await this.#codes.add({ code_sha256: sha256(code), token_id, expires_at }, now);
    return { code, expires_at };
  }

  async start(code: string, address: string): Promise<NewSession> {
    const { callers, now } = this.#parts;
    // Wrong codes are not counted: 256 bits cannot be guessed, and a count would let a stranger lock the right code out.
    const open = await this.#codes.take(sha256(code));
    if (!open || open.expires_at <= now().toISOString()) {
      const advice = 'run "myrmex dashboard" for a new one';
      throw new GatewayError(
        'TOKEN_INVALID',
        `this login link was used already, has expired or is mistyped; ${advice}`,
      );
    }
    return this.startFor(await callers.holderOf(open.token_id), address);
  }

  async startFor(caller: Principal, address: string): Promise<NewSession> {
    const { name, token_id } = caller;
    const { mirrors, journal, now } = this.#parts;
    const [id, secret] = [newId('ses'), newSecret()];
    const expires_at = new Date(now().getTime() + LIMITS.session_seconds * 1000).toISOString();
    await journal.before('session.started', { session_id: id, caller: name, token_id, address, expires_at });
    const row = { id, secret_sha256: sha256(secret), token_id, name, expires_at };
    await mirrors.change('sessions', async (db) => {
      await this.#makeRoom(db, token_id);
      await db.insertInto('sessions').values(row).execute();
    });
    return { secret, caller };
  }

  async authenticate(secret: string, source?: Source): Promise<Principal> {
    const { db, callers, now } = this.#parts;
    const query = db.selectFrom('sessions').selectAll().where('secret_sha256', '=', sha256(secret));
    const session = source === 'mirror' ? this.#mirror.get(sha256(secret)) : await query.executeTakeFirst();
    if (!session) throw new GatewayError('TOKEN_INVALID', `this browser is no longer logged in; ${ADVICE}`);
    if (session.expires_at <= now().toISOString()) {
      throw new GatewayError('TOKEN_EXPIRED', `the login ended at ${session.expires_at}; ${ADVICE}`, {
        holder: session,
      });
    }
    return callers.holderOf(session.token_id, source);
  }

  /** Says whether there was such a session. */
  async end(secret: string, address: string): Promise<boolean> {
    const { mirrors, journal } = this.#parts;
    const ended = await mirrors.change('sessions', (db) =>
      db.deleteFrom('sessions').where('secret_sha256', '=', sha256(secret)).returningAll().executeTakeFirst(),
    );
    if (!ended) return false;
    await journal.after('session.ended', {
      session_id: ended.id,
      caller: ended.name,
      token_id: ended.token_id,
      address,
    });
    return true;
  }

  async #makeRoom(db: Database, tokenId: string): Promise<void> {
    const { now } = this.#parts;
    const own = db.selectFrom('sessions').select('id').where('token_id', '=', tokenId);
    const kept = own.orderBy('expires_at', 'desc').limit(LIMITS.logins_per_token - 1);
    await db
      .deleteFrom('sessions')
      .where((eb) =>
        eb.or([eb('expires_at', '<=', now().toISOString()), eb('token_id', '=', tokenId).and('id', 'not in', kept)]),
      )
      .execute();
  }
}
