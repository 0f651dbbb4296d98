import { GatewayError } from '../base/errors.ts';
import type { Callers } from './callers.ts';
import type { Identities } from './outside/identities.ts';
import {
  isSameName,
  isSubjectKey,
  type Party,
  type Person,
  personNamed,
  type SamePeople,
  whyOnePerson,
} from './people/person.ts';
import type { Tokens } from './tokens.ts';

/** A credential, or with no id a mere name. */
export interface Named {
  token_id: string | null;
  name: string;
}

interface Parts {
  callers: Pick<Callers, 'personOf'>;
  tokens: Tokens;
  identities: Identities;
  policy: () => { samePeople: SamePeople };
}

/** Tells whether an approver is someone other than whoever gains by the approval. */
export class SecondPerson {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Says why the two are one person, if they are. */
  async whyNot(approver: Named, requester: Named): Promise<string | undefined> {
    return this.#whyNot(approver, [await this.#partyOf(requester)]);
  }

  /** Whose token it stays, if someone made it under a name other than their own. */
  async ownerOf(named: Named): Promise<string | undefined> {
    return (await this.#parts.callers.personOf(named)).owners[0];
  }

  async requireFor(approver: Named, requester: Named): Promise<void> {
    const why = await this.whyNot(approver, requester);
    if (why) throw new GatewayError('SELF_APPROVAL', `nobody approves their own request: ${why}; ask another approver`);
  }

  /** A grant to a mere name is held against every credential that has the name now. */
  async requireForGrant(approver: Named, to: Named): Promise<void> {
    const holders = to.token_id === null ? await this.#holdersOf(to.name) : [await this.#partyOf(to)];
    const why = await this.#whyNot(approver, holders);
    if (why)
      throw new GatewayError('SELF_APPROVAL', `nobody grants anything to themselves: ${why}; ask another approver`);
  }

  async #holdersOf(name: string): Promise<Party[]> {
    const { tokens, identities } = this.#parts;
    const live = (await tokens.known()).filter(({ summary }) => summary.state === 'active');
    const all = [...live, ...(await identities.list())].map(({ holder }) => holder);
    return [{ name, person: personNamed(name) }, ...all.filter((holder) => isSameName(holder.name, name))];
  }

  async #partyOf(named: Named): Promise<Party> {
    return { name: named.name, person: await this.#parts.callers.personOf(named) };
  }

  async #whyNot(approver: Named, others: readonly Party[]): Promise<string | undefined> {
    const one = await this.#withOtherNames(await this.#partyOf(approver));
    for (const other of others) {
      const why = whyOnePerson(one, await this.#withOtherNames(other), this.#parts.policy().samePeople);
      if (why) return `${one.name} and ${other.name} count as one person, since ${why}`;
    }
    return undefined;
  }

  /** Many providers let people rename themselves, so every name under which their account came in is theirs. */
  async #withOtherNames({ name, person }: Party): Promise<Party> {
    if (![...person.names, ...person.makers].some(isSubjectKey)) return { name, person };
    const seen = (await this.#parts.identities.list()).map(({ holder }) => holder.person.names);
    const widened = (list: keyof Pick<Person, 'names' | 'makers' | 'owners'>): string[] => {
      const keys = person[list].filter(isSubjectKey);
      return [...person[list], ...seen.filter((names) => keys.some((key) => names.includes(key))).flat()];
    };
    return {
      name,
      person: { ...person, names: widened('names'), makers: widened('makers'), owners: widened('owners') },
    };
  }
}
