import * as z from 'zod';
import { GatewayError } from '../../base/errors.ts';
import type { Mirrors } from '../../peers/mirrors.ts';
import type { Database } from '../../store/database.ts';
import type { Journal } from '../../store/journal.ts';
import type { Schema } from '../../store/schema.ts';
import type { Holder } from './holder.ts';
import { namesMeet, ownNamesOf, type Person, type SamePeople } from './person.ts';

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
  #all: Block[] = [];

  constructor(parts: Parts) {
    this.#parts = parts;
    parts.mirrors.follow('blocks', () => this.load());
  }

  get all(): readonly Block[] {
    return this.#all;
  }

  async load(): Promise<void> {
    const rows = await this.#parts.db.selectFrom('blocks').selectAll().orderBy('time').execute();
    this.#all = rows.map(({ names_json, ...row }) => ({
      ...row,
      names: z.array(z.string()).parse(JSON.parse(names_json)),
    }));
  }

  of(person: Person): Block | undefined {
    return this.#all.find(({ names }) => namesMeet(names, ownNamesOf(person), this.#parts.policy().samePeople));
  }

  requireNone({ person, name, token_id }: Holder): void {
    const block = this.of(person);
    if (!block) return;
    const message = `${block.name} is blocked since ${block.time}, with every credential; ask an admin`;
    throw new GatewayError('TOKEN_REVOKED', message, { holder: { name, token_id } });
  }

  /** `subjects` are what a provider knows the person by, so that a new name does not let them in again. */
  async add(name: string, subjects: string[], by: string, reason: string | undefined): Promise<void> {
    const { mirrors, journal, now } = this.#parts;
    const key = name.toLowerCase();
    const row = {
      name: key,
      names_json: JSON.stringify([key, ...subjects]),
      blocked_by: by,
      time: now().toISOString(),
      reason: reason ?? null,
    };
    await mirrors.change('blocks', (db) =>
      db
        .insertInto('blocks')
        .values(row)
        .onConflict((on) => on.column('name').doUpdateSet(row))
        .execute(),
    );
    await this.load();
    await journal.after('caller.blocked', { caller: by, person: key, reason });
  }

  /** Says whether there was a block of that name. */
  async remove(name: string, by: string): Promise<boolean> {
    const { mirrors, journal } = this.#parts;
    const key = name.toLowerCase();
    if (!this.#all.some((block) => block.name === key)) return false;
    await journal.before('caller.unblocked', { caller: by, person: key });
    await mirrors.change('blocks', (db) => db.deleteFrom('blocks').where('name', '=', key).execute());
    await this.load();
    return true;
  }
}
