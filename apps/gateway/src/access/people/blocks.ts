import pLimit from 'p-limit';
import * as z from 'zod';
import { GatewayError } from '../../base/errors.ts';
import type { Mirrors } from '../../peers/mirrors.ts';
import type { Database } from '../../store/database.ts';
import type { Journal } from '../../store/journal.ts';
import type { Schema } from '../../store/schema.ts';
import type { Holder } from './holder.ts';
import { isSubjectKey, namesMeet, ownNamesOf, type Person, type SamePeople } from './person.ts';

/** Anyone with an account at the provider may take a blocked name, and so add to its block. */
const MOST_NAMES = 200;

/** `names` are its own name, the person's aliases, and what providers know them by. All are in lower case. */
export type Block = Omit<Schema['blocks'], 'names_json'> & { names: string[] };

interface Parts {
  db: Database;
  mirrors: Pick<Mirrors, 'follow' | 'change'>;
  journal: Journal;
  policy: () => { samePeople: SamePeople };
  now: () => Date;
}

/** People who are shut out, whatever credential they bring. Every request asks, so all are kept in memory. */
export class Blocks {
  readonly #parts: Parts;
  readonly #reading = pLimit(1);
  #all: Block[] = [];

  constructor(parts: Parts) {
    this.#parts = parts;
    parts.mirrors.follow('blocks', () => this.load());
  }

  /** Oldest first. */
  get all(): readonly Block[] {
    return this.#all;
  }

  /** Readings take turns, or a slow one could bring back the list from before a block. */
  load(): Promise<void> {
    return this.#reading(async () => {
      const rows = await this.#parts.db.selectFrom('blocks').selectAll().orderBy('time').execute();
      this.#all = rows.map(({ names_json, ...row }) => ({
        ...row,
        names: z.array(z.string()).parse(JSON.parse(names_json)),
      }));
    });
  }

  of(person: Person): Block | undefined {
    return this.#all.find((block) => this.covers(block, person));
  }

  /** The gateway's own admin token is the way back in, so no alias that somebody chose can reach it, and no earlier block. */
  covers({ name, names, time }: Block, person: Person): boolean {
    const { samePeople } = this.#parts.policy();
    if (!person.is_issuer) return namesMeet(names, ownNamesOf(person), samePeople);
    const meant = [name, ...samePeople.filter((set) => set.includes(name)).flat()];
    return time > (person.after_block ?? '') && person.names.some((each) => meant.includes(each));
  }

  requireNone({ person, name, token_id }: Holder): void {
    const block = this.of(person);
    if (!block) return;
    const message = `${block.name} is blocked since ${block.time}, with every credential; ask an admin`;
    throw new GatewayError('TOKEN_REVOKED', message, { holder: { name, token_id } });
  }

  /** Adds the account of someone who first comes after their block, so that a new name does not let them in. Never rejects. */
  async noteAccountOf(person: Person): Promise<void> {
    const { mirrors, journal } = this.#parts;
    const [block, account] = [this.of(person), person.names.find(isSubjectKey)];
    if (!block || !account || block.names.includes(account) || block.names.length >= MOST_NAMES) return;
    const [before, after] = [JSON.stringify(block.names), JSON.stringify([...block.names, account])];
    try {
      journal.requireAnswering();
      await mirrors.change('blocks', (db) =>
        db
          .updateTable('blocks')
          .set({ names_json: after })
          .where('name', '=', block.name)
          .where('names_json', '=', before)
          .execute(),
      );
      await this.load();
    } catch {
      // They are refused all the same, and their next request tries again.
    }
  }

  /** A second block of one name takes the place of the first, and covers all that it did. */
  draft(name: string, names: readonly string[], by: string, reason: string | undefined): Block {
    const key = name.toLowerCase();
    const earlier = this.#all.find((block) => block.name === key);
    return {
      name: key,
      names: [...new Set([key, ...(earlier?.names ?? []), ...names])],
      blocked_by: by,
      time: this.#parts.now().toISOString(),
      reason: reason ?? earlier?.reason ?? null,
    };
  }

  async add({ names, ...block }: Block): Promise<void> {
    const { mirrors, journal } = this.#parts;
    const row = { ...block, names_json: JSON.stringify(names) };
    await mirrors.change('blocks', (db) =>
      db
        .insertInto('blocks')
        .values(row)
        .onConflict((on) => on.column('name').doUpdateSet(row))
        .execute(),
    );
    await this.load();
    await journal.after('caller.blocked', {
      caller: block.blocked_by,
      person: block.name,
      reason: block.reason ?? undefined,
    });
  }

  /** Gives the block of that name, if there was one. */
  async remove(name: string, by: string): Promise<Block | undefined> {
    const { mirrors, journal } = this.#parts;
    const block = this.#all.find((each) => each.name === name.toLowerCase());
    if (!block) return undefined;
    await journal.before('caller.unblocked', { caller: by, person: block.name });
    await mirrors.change('blocks', (db) => db.deleteFrom('blocks').where('name', '=', block.name).execute());
    await this.load();
    return block;
  }
}
