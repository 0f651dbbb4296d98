import { sha256 } from '@myrmex/audit/node';
import { canonicalJson, type Principal } from '@myrmex/protocol';
import { GatewayError } from '../../base/errors.ts';
import type { Mirrors } from '../../peers/mirrors.ts';
import type { Database } from '../../store/database.ts';
import { OPEN_STATES } from '../../store/grants.ts';
import type { Journal } from '../../store/journal.ts';
import type { Schema } from '../../store/schema.ts';
import type { Holder, Source } from '../people/holder.ts';
import { personNamed } from '../people/person.ts';
import { Identity, nameFor, subjectKeyOf } from './identity.ts';
import { type OutsideSettings, rightsOf, whyUnmapped } from './settings.ts';

const DAY_MS = 86_400_000;
/** How long someone's runs and schedules go on after they last came in. A token lasts as long by default. */
const WORK_MS = 30 * DAY_MS;
const RENEW_MS = DAY_MS / 24;
/** How long a person's names are kept after their work has ended. Those make a renamed person one with their tokens. */
const NAMES_MS = 366 * DAY_MS;
const REMEMBERED = 4096;

type Row = Schema['identities'];

export interface SeenIdentity {
  identity: Identity;
  holder: Holder;
  first_seen_at: string;
  expires_at: string;
}

interface Parts {
  db: Database;
  mirrors: Pick<Mirrors, 'follow' | 'change'>;
  journal: Journal;
  policy: () => { outside: OutsideSettings };
  now: () => Date;
}

/**
 * Keeps what was vouched for about each outside caller, under an id that serves where a token's does. No rights are
 * taken from the store: they follow from the config of the moment, so a changed map binds work that is under way.
 */
export class Identities {
  readonly #parts: Parts;
  readonly #kept = new Map<string, { rights: string; at: number; written: Promise<void> }>();
  #mirror = new Map<string, Row>();

  constructor(parts: Parts) {
    this.#parts = parts;
    // Only a browser's login names an identity without showing it, and a job has no such login.
    parts.mirrors.follow('identities', async () => {
      const people = parts.db.selectFrom('identities').selectAll().where('way', '!=', 'job');
      const rows = await people.where('expires_at', '>', parts.now().toISOString()).execute();
      this.#mirror = new Map(rows.map((row) => [row.id, row]));
    });
  }

  /** All that is vouched for goes into the id, so a weaker credential of the same person never gets a stronger one's rights. */
  holderFor(identity: Identity, expiresAt?: string): Holder {
    const { policy, now } = this.#parts;
    const holder = {
      token_id: `${identity.way}_${sha256(canonicalJson(identity)).slice(0, 32)}`,
      name: nameFor(identity.name),
    };
    return {
      ...holder,
      person: personNamed(holder.name, identity.name, ...identity.aliases, subjectKeyOf(identity)),
      rights: () => {
        const rights = rightsOf(identity, policy().outside);
        // Anyone may have an account with the provider, so the log counts those who have no role as strangers.
        if (!rights) throw new GatewayError('TOKEN_INVALID', whyUnmapped(identity, holder.name));
        if (expiresAt === undefined || expiresAt > now().toISOString()) return { ...holder, ...rights };
        const message = `the work of ${holder.name} ended at ${expiresAt}, 30 days after they last came in with those rights`;
        throw new GatewayError('TOKEN_EXPIRED', message, { holder });
      },
    };
  }

  async find(id: string, source?: Source): Promise<Holder | undefined> {
    const row = source === 'mirror' ? this.#mirror.get(id) : await this.#read(id);
    return row && this.#seen(row).holder;
  }

  async list(): Promise<SeenIdentity[]> {
    const rows = await this.#parts.db.selectFrom('identities').selectAll().orderBy('first_seen_at').execute();
    return rows.map((row) => this.#seen(row));
  }

  /** An open grant would count as revoked if its approver were forgotten. None of these rows is in the mirror any more. */
  async forgetOld(): Promise<void> {
    const { db, now } = this.#parts;
    const open = db.selectFrom('grants').where('state', 'in', OPEN_STATES).where('approver_token_id', 'is not', null);
    const longAgo = new Date(now().getTime() - NAMES_MS).toISOString();
    await db
      .deleteFrom('identities')
      .where((eb) =>
        eb('expires_at', '<', longAgo).or(eb('way', '=', 'job').and('expires_at', '<', now().toISOString())),
      )
      .where('id', 'not in', open.select('approver_token_id').$castTo<{ approver_token_id: string }>())
      .execute();
  }

  /** Resolves once the log has these rights and the store has the identity. That takes a write about once an hour. */
  keep(identity: Identity, caller: Principal): Promise<void> {
    const [id, rights, at] = [caller.token_id, canonicalJson(caller), this.#parts.now().getTime()];
    const known = this.#kept.get(id);
    if (known?.rights === rights && Math.abs(at - known.at) < RENEW_MS) return known.written;
    if (this.#kept.size >= REMEMBERED) this.#kept.clear();
    const written = this.#write(identity, caller, rights);
    this.#kept.set(id, { rights, at, written });
    written.catch(() => this.#kept.delete(id));
    return written;
  }

  async #write(identity: Identity, caller: Principal, logged_json: string): Promise<void> {
    const { db, mirrors, journal, now } = this.#parts;
    const { way, issuer, subject, facts } = identity;
    // The database may be on the same disk, and a write to it would then stop the whole process.
    journal.requireAnswering();
    const earlier = await this.#read(caller.token_id);
    if (earlier?.logged_json !== logged_json) {
      const { name, token_id, ...rights } = caller;
      await journal.before('caller.admitted', { caller: name, token_id, way, issuer, subject, facts, rights });
    }
    const renewed = { logged_json, expires_at: new Date(now().getTime() + WORK_MS).toISOString() };
    const row = { id: caller.token_id, way, identity_json: JSON.stringify(identity), ...renewed };
    const write = (into: Database): Promise<unknown> =>
      into
        .insertInto('identities')
        .values({ ...row, first_seen_at: now().toISOString() })
        .onConflict((on) => on.column('id').doUpdateSet(renewed))
        .execute();
    await (way === 'job' ? write(db) : mirrors.change('identities', write)).catch((cause) => {
      const message = "the gateway's database cannot be written, so it cannot take a new sign-in; its output says why";
      throw new GatewayError('STORE_UNWRITABLE', message, { cause });
    });
  }

  #read(id: string): Promise<Row | undefined> {
    return this.#parts.db.selectFrom('identities').selectAll().where('id', '=', id).executeTakeFirst();
  }

  #seen({ identity_json, first_seen_at, expires_at }: Row): SeenIdentity {
    const identity = Identity.parse(JSON.parse(identity_json));
    return { identity, holder: this.holderFor(identity, expires_at), first_seen_at, expires_at };
  }
}
