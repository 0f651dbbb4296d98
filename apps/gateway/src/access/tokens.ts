import { randomBytes } from 'node:crypto';
import { type IssuedToken, Principal, type TokenRequest, type TokenSummary } from '@myrmex/protocol';
import { channelKeyOf, type NamedKey } from '@myrmex/protocol/node';
import type * as z from 'zod';
import { GatewayError } from '../base/errors.ts';
import { newId } from '../base/id.ts';
import type { GatewayPolicy, StaticToken } from '../base/settings.ts';
import type { Mirrors } from '../peers/mirrors.ts';
import type { Database } from '../store/database.ts';
import type { Journal } from '../store/journal.ts';
import { prepared } from '../store/prepared.ts';
import type { Schema } from '../store/schema.ts';
import type { Blocks } from './people/blocks.ts';
import type { Holder, Source } from './people/holder.ts';
import { GATEWAY_ITSELF, isSameName, type Party, Person, personMadeBy, personNamed } from './people/person.ts';
import type { TokenKey } from './token-key.ts';

export const OWN_ORCHESTRATOR = Principal.parse({
  token_id: 'own_orchestrator',
  name: 'orchestrator',
  role: 'orchestrator',
  tools: [],
});

type Row = Schema['tokens'];

const selectToken = prepared((db, { id }: { id: string }) => db.selectFrom('tokens').selectAll().where('id', '=', id));

interface Parts {
  db: Database;
  mirrors: Mirrors;
  tokenKey: TokenKey;
  blocks: Blocks;
  journal: Journal;
  /** The rights of a scheduled task of the config, if this id is one's. Such a task has no token. */
  taskRights: (id: string) => Promise<Principal> | undefined;
  policy: () => GatewayPolicy;
  now: () => Date;
}

export interface KnownToken {
  summary: TokenSummary;
  holder: Holder;
}

/** Issues, checks and revokes tokens. Those in the config count for as long as the config lists them. */
export class Tokens {
  /** For the orchestrator that the gateway starts. It lasts as long as this process, and is stored nowhere. */
  readonly orchestratorSecret = randomBytes(32).toString('hex');
  readonly #orchestratorDigest: string;
  readonly #parts: Parts;
  readonly #fromConfig = new WeakMap<GatewayPolicy, Map<string, TokenSummary>>();
  /** By secret. One that has left the config stays, so that its holder hears of that from a gateway that is proved. */
  readonly #channelKeys = new Map<string, NamedKey>();
  #mirror = new Map<string, Row>();

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#orchestratorDigest = parts.tokenKey.digest(this.orchestratorSecret);
    parts.mirrors.follow('tokens', async () => {
      const unexpired = parts.db.selectFrom('tokens').selectAll().where('expires_at', '>', parts.now().toISOString());
      this.#mirror = new Map((await unexpired.execute()).map((row) => [row.id, row]));
    });
  }

  /** Undefined if this is no token of the gateway's own. */
  async idOf(bearer: string): Promise<string | undefined> {
    const { tokenKey } = this.#parts;
    const digest = tokenKey.digest(bearer);
    if (digest === this.#orchestratorDigest) return OWN_ORCHESTRATOR.token_id;
    return this.#configTokens().get(digest)?.token_id ?? tokenKey.verify(bearer);
  }

  /** The key of a channel with the holder of a token, whether or not that token still has rights. */
  channelKey(name: string, claims: string | undefined): Buffer {
    const { tokenKey, policy } = this.#parts;
    for (const secret of [this.orchestratorSecret, ...policy().staticTokens.map((token) => token.secret)]) {
      if (!this.#channelKeys.has(secret)) this.#channelKeys.set(secret, channelKeyOf(secret));
    }
    const issued = claims === undefined ? [] : [channelKeyOf(tokenKey.tokenWith(claims))];
    const wanted = tokenKey.digest(name);
    const found = [...issued, ...this.#channelKeys.values()].find((each) => tokenKey.digest(each.name) === wanted);
    if (!found) throw unknownToken();
    return found.key;
  }

  async find(id: string, source?: Source): Promise<Holder | undefined> {
    const task = await this.#parts.taskRights(id);
    if (task) return { token_id: id, name: task.name, person: personNamed(task.name), rights: () => task };
    const row = source === 'mirror' ? this.#mirror.get(id) : (await selectToken(this.#parts.db, { id })).rows[0];
    const token = row ? this.#summarise(row) : [...this.#configTokens().values()].find((each) => each.token_id === id);
    return token && this.#holderOf(token, row);
  }

  /** With no maker, it is the gateway's own admin token. */
  async issue({ ttl_seconds, ...rights }: z.output<typeof TokenRequest>, maker?: Party): Promise<IssuedToken> {
    const { mirrors, tokenKey, blocks, journal, now } = this.#parts;
    const by = maker?.name ?? GATEWAY_ITSELF;
    if (isSameName(rights.name, GATEWAY_ITSELF))
      throw new GatewayError(
        'BAD_REQUEST',
        `the logs keep the name "${GATEWAY_ITSELF}" for the gateway itself; choose another`,
      );
    const person = maker
      ? personMadeBy(maker.person, rights.name)
      : { ...personNamed(rights.name), is_issuer: true, after_block: blocks.all.at(-1)?.time };
    const block = blocks.of(person);
    if (block)
      throw new GatewayError(
        'CONFLICT',
        `${block.name} is blocked, so the token would not work; see "myrmex caller list"`,
      );
    const principal: Principal = { token_id: newId('tok'), ...rights };
    const createdAt = now();
    const expiresAt = new Date(createdAt.getTime() + ttl_seconds * 1000);
    const row = {
      id: principal.token_id,
      name: principal.name,
      principal_json: JSON.stringify(principal),
      created_at: createdAt.toISOString(),
      created_by: by,
      expires_at: expiresAt.toISOString(),
      revoked_at: null,
      person_json: JSON.stringify(person),
    };
    await journal.before('token.created', {
      caller: by,
      token: principal,
      owner: person.owners[0],
      expires_at: row.expires_at,
    });
    await mirrors.change('tokens', (db) => db.insertInto('tokens').values(row).execute());
    const summary = this.#summarise(row);
    return { ...summary, token: await tokenKey.sign(summary, createdAt, expiresAt) };
  }

  async list(): Promise<TokenSummary[]> {
    return (await this.known()).map(({ summary }) => summary);
  }

  async known(): Promise<KnownToken[]> {
    const rows = await this.#parts.db.selectFrom('tokens').selectAll().orderBy('created_at').execute();
    const pair = (summary: TokenSummary, row?: Row): KnownToken => ({ summary, holder: this.#holderOf(summary, row) });
    const inConfig = [...this.#configTokens().values()];
    return [...rows.map((row) => pair(this.#summarise(row), row)), ...inConfig.map((token) => pair(token))];
  }

  async revoke(idOrName: string, by: string): Promise<TokenSummary[]> {
    const { mirrors, journal, now } = this.#parts;
    const matches = (await this.list()).filter(
      ({ token_id, name }) => token_id === idOrName || isSameName(name, idOrName),
    );
    if (matches.length === 0) {
      throw new GatewayError(
        'NOT_FOUND',
        `no token has the id or name "${idOrName}"; see "myrmex token list", or "myrmex caller block" for someone without one`,
      );
    }
    const live = matches.filter(({ source, state }) => source === 'issued' && state !== 'revoked');
    const revoked_at = now().toISOString();
    if (live.length > 0)
      await mirrors.change('tokens', async (db) => {
        for (const { token_id } of live)
          await db.updateTable('tokens').set({ revoked_at }).where('id', '=', token_id).execute();
      });
    for (const { token_id, name } of live)
      await journal.after('token.revoked', { caller: by, token: { token_id, name } });
    if (matches.some(({ source }) => source === 'config')) {
      const advice =
        'remove it there and send the gateway SIGHUP, or use "myrmex caller block". Issued tokens of that name, if any, are revoked';
      throw new GatewayError(
        'CONFLICT',
        `"${idOrName}" has a token in the gateway's config, which still works: ${advice}`,
      );
    }
    return matches.map((token) => ({ ...token, state: 'revoked' }));
  }

  #holderOf(token: TokenSummary, row: Row | undefined): Holder {
    const { token_id, name } = token;
    return { token_id, name, person: personOf(token, row), rights: () => this.#rightsOf(token) };
  }

  #rightsOf(token: TokenSummary): Principal {
    const holder = Principal.parse(token);
    if (token.state === 'active') return holder;
    if (token.state === 'revoked') {
      throw new GatewayError('TOKEN_REVOKED', 'the token was revoked; ask an admin for a new one', { holder });
    }
    const when = `at ${token.expires_at}, and the gateway's clock reads ${this.#parts.now().toISOString()}`;
    throw new GatewayError('TOKEN_EXPIRED', `the token expired ${when}; ask an admin for a new one`, { holder });
  }

  #summarise(row: Row): TokenSummary {
    const { principal_json, created_at, created_by, expires_at, revoked_at } = row;
    const unrevoked = expires_at <= this.#parts.now().toISOString() ? 'expired' : 'active';
    const principal = Principal.parse(JSON.parse(principal_json));
    return {
      ...principal,
      source: 'issued',
      state: revoked_at ? 'revoked' : unrevoked,
      created_at,
      created_by,
      owner: storedPersonOf(row)?.owners[0],
      expires_at,
    };
  }

  /** The tokens of the config, by the digest of their secrets. */
  #configTokens(): Map<string, TokenSummary> {
    const policy = this.#parts.policy();
    const tokens = this.#fromConfig.get(policy) ?? new Map(policy.staticTokens.map((token) => this.#describe(token)));
    this.#fromConfig.set(policy, tokens);
    return tokens;
  }

  #describe({ secret, name, ...rights }: StaticToken): [string, TokenSummary] {
    const digest = this.#parts.tokenKey.digest(secret);
    const id = configTokenId(this.#parts.tokenKey, secret);
    const dates = { created_at: null, created_by: null, expires_at: null };
    return [digest, { token_id: id, name: name ?? id, ...rights, source: 'config', state: 'active', ...dates }];
  }
}

export function configTokenId(tokenKey: TokenKey, secret: string): string {
  return `cfg_${tokenKey.digest(secret).slice(0, 20)}`;
}

export function isIssued(id: string): boolean {
  return id.startsWith('tok_');
}

export function unknownToken(): GatewayError {
  return new GatewayError('TOKEN_INVALID', 'this gateway does not know the token; ask an admin for one');
}

function storedPersonOf(row: Row | undefined): Person | undefined {
  return row?.person_json ? Person.parse(JSON.parse(row.person_json)) : undefined;
}

/** Of a token in the config, or one that an earlier release issued, only the name is known. */
function personOf({ token_id, name, source, created_by }: TokenSummary, row: Row | undefined): Person {
  const is_issuer =
    source === 'config' ? name === 'admin' || name === token_id : name === 'admin' && created_by === GATEWAY_ITSELF;
  return storedPersonOf(row) ?? { ...personNamed(name), is_issuer };
}
