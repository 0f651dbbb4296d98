import {
  type CallerBlock,
  type CallerList,
  canonicalJson,
  KnownCaller,
  type RevokedTokens,
  Scope,
  type TokenSummary,
} from '@myrmex/protocol';
import type { Identities } from '../../access/outside/identities.ts';
import { hasOutsideWay, type OutsideSettings, rightsOf } from '../../access/outside/settings.ts';
import type { Block, Blocks } from '../../access/people/blocks.ts';
import { isSameName, isSubjectKey, namesMeet, type Person, type SamePeople } from '../../access/people/person.ts';
import type { Tokens } from '../../access/tokens.ts';
import { GatewayError } from '../../base/errors.ts';

interface Parts {
  tokens: Tokens;
  identities: Identities;
  blocks: Blocks;
  policy: () => { samePeople: SamePeople; outside: OutsideSettings };
}

interface Entry {
  caller: KnownCaller;
  person: Person;
}

/** Everyone who holds a token or has come in another way, with the rights that they would have now. */
export class KnownCallers {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async list(): Promise<CallerList> {
    return { callers: await this.where(() => true), blocks: this.#parts.blocks.all.map(shownBlock) };
  }

  /** An outside caller has an id for each set of claims, so those that would read alike are given once, by the newest. */
  async where(fits: (entry: Entry) => boolean): Promise<KnownCaller[]> {
    const callers = (await this.#entries()).filter(fits).map(({ caller }) => caller);
    const keyOf = (caller: KnownCaller): string =>
      isToken(caller) ? caller.token_id : canonicalJson({ ...caller, token_id: '' });
    return [...new Map(callers.map((caller) => [keyOf(caller), caller])).values()];
  }

  /** The name, and all else that those who came in under it have been called, also before or after a change of name. */
  async namesOf(name: string): Promise<string[]> {
    const { identities, policy } = this.#parts;
    const key = name.toLowerCase();
    const seen = (await identities.list()).map(({ holder }) => holder.person.names);
    const accounts = new Set(
      seen
        .filter((names) => namesMeet([key], names, policy().samePeople))
        .flat()
        .filter(isSubjectKey),
    );
    return [...new Set([key, ...seen.filter((names) => names.some((each) => accounts.has(each))).flat()])];
  }

  /** Revoking a name fails, after it has revoked what it can, if that person is known to have another way in. */
  async revokeTokens(idOrName: string, by: string): Promise<RevokedTokens> {
    const { tokens, policy } = this.#parts;
    const all = await tokens.list();
    const byId = all.find(({ token_id }) => token_id === idOrName);
    const names = await this.namesOf(byId?.name ?? idOrName);
    const outside = await this.where(
      ({ caller, person }) =>
        !isToken(caller) && caller.state === 'active' && namesMeet(names, person.names, policy().samePeople),
    );
    const ways = byId ? '' : [...new Set(outside.map(({ name, way }) => `${name} (${way})`))].join(', ');
    const stillIn = `can still come in as ${ways}; to shut them out, use "myrmex caller block"`;

    if (ways && !all.some(({ name }) => isSameName(name, idOrName)))
      throw new GatewayError('CONFLICT', `${idOrName} has no token, and ${stillIn}`);
    const revoked = await tokens.revoke(idOrName, by);
    if (ways) throw new GatewayError('CONFLICT', `the tokens of ${idOrName} are revoked, but they ${stillIn}`);
    return {
      tokens: revoked,
      remaining: await this.tokensLeftTo(names),
      has_other_ways: hasOutsideWay(policy().outside),
    };
  }

  /** The tokens that still work, and that the person with these names holds or made. */
  async tokensLeftTo(names: readonly string[]): Promise<TokenSummary[]> {
    const { tokens, blocks, policy } = this.#parts;
    return (await tokens.known()).flatMap(({ summary, holder: { person } }) => {
      // Of a token that an earlier release issued, only `created_by` names the maker.
      const behind = [
        ...person.names,
        ...person.makers,
        ...(summary.created_by ? [summary.created_by.toLowerCase()] : []),
      ];
      return summary.state === 'active' && !blocks.of(person) && namesMeet(names, behind, policy().samePeople)
        ? summary
        : [];
    });
  }

  async #entries(): Promise<Entry[]> {
    const { tokens, identities, blocks, policy } = this.#parts;
    const ofTokens = (await tokens.known()).map(({ summary, holder: { person } }): Entry => {
      const way = summary.source === 'config' ? 'config' : 'token';
      return { caller: KnownCaller.parse({ ...summary, way }), person };
    });
    const outside = (await identities.list()).map(({ identity, holder: { token_id, name, person } }): Entry => {
      const rights = rightsOf(identity, policy().outside);
      const shown = rights ?? { role: null, ...Scope.parse({}) };
      return { caller: { token_id, name, ...shown, way: identity.way, state: rights ? 'active' : 'unmapped' }, person };
    });
    return [...ofTokens, ...outside].map(({ caller, person }) => ({
      caller: caller.state === 'active' && blocks.of(person) ? { ...caller, state: 'blocked' } : caller,
      person,
    }));
  }
}

export function shownBlock({ names, ...block }: Block): CallerBlock {
  return { ...block, aliases: names.filter((name) => name !== block.name && !isSubjectKey(name)) };
}

function isToken({ way }: KnownCaller): boolean {
  return way === 'token' || way === 'config';
}
