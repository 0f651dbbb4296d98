import type { Principal } from '@myrmex/protocol';
import { GatewayError } from '../base/errors.ts';
import type { Identities } from './outside/identities.ts';
import { type Identity, wayOf } from './outside/identity.ts';
import type { OidcTokens } from './outside/oidc-tokens.ts';
import type { Blocks } from './people/blocks.ts';
import type { Holder, Source } from './people/holder.ts';
import { type Person, personNamed } from './people/person.ts';
import { isIssued, OWN_ORCHESTRATOR, type Tokens, unknownToken } from './tokens.ts';

interface Parts {
  tokens: Tokens;
  identities: Identities;
  oidcTokens: OidcTokens;
  blocks: Blocks;
}

export interface Terms {
  source?: Source | undefined;
  /** The request then waits for no write, since the disk or the database may be what is broken. */
  endsFaults?: boolean | undefined;
}

/** Turns every kind of credential into the one kind of caller. Nothing above this layer knows how someone came in. */
export class Callers {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** The gateway's own tokens come first, so they never wait for a provider. */
  async authenticate(bearer: string | undefined, terms: Terms = {}): Promise<Principal> {
    const { tokens, oidcTokens } = this.#parts;
    if (!bearer) {
      throw new GatewayError('TOKEN_INVALID', 'no token was sent; set MYRMEX_TOKEN, or send "Authorization: Bearer …"');
    }
    const id = await tokens.idOf(bearer);
    if (id === OWN_ORCHESTRATOR.token_id) return OWN_ORCHESTRATOR;
    if (id) return this.holderOf(id, terms.source);
    const identity = await oidcTokens.verify(bearer);
    if (!identity) throw unknownToken();
    return this.admit(identity, terms);
  }

  /** Lets in someone for whom a provider, an authority or a proxy has just vouched. */
  async admit(identity: Identity, { endsFaults }: Terms = {}): Promise<Principal> {
    const { identities, blocks } = this.#parts;
    const holder = identities.holderFor(identity);
    if (!endsFaults) await blocks.noteAccountOf(holder.person);
    const caller = await this.#rightsOf(holder);
    const kept = identities.keep(identity, caller);
    // If it is not kept now, it is with the next request.
    if (endsFaults) kept.catch(() => {});
    else await kept;
    return caller;
  }

  /** The rights that a caller has at this moment. Work that outlasts its request asks this before each step. */
  async holderOf(id: string, source?: Source): Promise<Principal> {
    const holder = await this.#find(id, source);
    if (!holder)
      throw new GatewayError('TOKEN_INVALID', 'this gateway no longer knows the token; ask an admin for one');
    return this.#rightsOf(holder);
  }

  /**
   * What the config now gives this caller, however long ago they came in. Undefined for an issued token, whose rights
   * never change. It throws if they are shut out, and not if their time has merely run out.
   */
  async mappedRightsOf(id: string): Promise<Principal | undefined> {
    const { identities } = this.#parts;
    try {
      const holder = await this.holderOf(id);
      return isIssued(id) ? undefined : holder;
    } catch (error) {
      if (!(error instanceof GatewayError) || error.code !== 'TOKEN_EXPIRED') throw error;
      const seen = wayOf(id) && (await identities.list()).find(({ holder }) => holder.token_id === id);
      return seen && identities.holderFor(seen.identity).rights();
    }
  }

  /** It also knows those whose credential no longer counts. Without an id, there is only the name to go by. */
  async personOf({ token_id, name }: { token_id: string | null; name: string }): Promise<Person> {
    return (token_id === null ? undefined : await this.#find(token_id))?.person ?? personNamed(name);
  }

  #find(id: string, source?: Source): Promise<Holder | undefined> {
    const { identities, tokens } = this.#parts;
    return (wayOf(id) ? identities : tokens).find(id, source);
  }

  #rightsOf(holder: Holder): Principal | Promise<Principal> {
    this.#parts.blocks.requireNone(holder);
    return holder.rights();
  }
}
