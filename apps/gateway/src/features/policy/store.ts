import { ConfigError } from '@myrmex/config';
import { CompactEncrypt, compactDecrypt } from 'jose';
import * as z from 'zod';
import type { Database } from '../../store/database.ts';
import { InForce, Published, withoutResolvedSecrets } from './revisions.ts';

/** No gateway can have this id. */
const IN_FORCE = '*';

/** The shared config. It holds secrets, so each row is sealed with a key that the database never sees. */
export class PolicyStore {
  readonly #db: Database;
  readonly #key: Buffer;

  constructor(db: Database, tokenKey: { digest(text: string): string }) {
    this.#db = db;
    this.#key = Buffer.from(tokenKey.digest('sealing of the shared config'), 'hex');
  }

  /** It is 0 until a gateway has published, and needs no key. */
  async revision(): Promise<number> {
    return (await this.#row(IN_FORCE))?.revision ?? 0;
  }

  inForce(): Promise<InForce | undefined> {
    return this.#read(IN_FORCE, InForce);
  }

  publishedBy(gatewayId: string): Promise<Published | undefined> {
    return this.#read(gatewayId, Published);
  }

  putInForce(inForce: InForce): Promise<void> {
    return this.#write(IN_FORCE, inForce);
  }

  putPublished(gatewayId: string, published: Published): Promise<void> {
    return this.#write(gatewayId, published);
  }

  /** For the copy in a backup, which also holds the key that opens these rows. */
  async dropResolvedSecrets(): Promise<void> {
    const inForce = await this.inForce();
    await this.#db.deleteFrom('shared_config').execute();
    if (inForce) await this.putInForce(withoutResolvedSecrets(inForce));
  }

  #row(name: string): Promise<{ revision: number; sealed: string } | undefined> {
    return this.#db.selectFrom('shared_config').selectAll().where('name', '=', name).executeTakeFirst();
  }

  async #read<T>(name: string, schema: z.ZodType<T>): Promise<T | undefined> {
    const row = await this.#row(name);
    if (!row) return undefined;
    const { plaintext } = await compactDecrypt(row.sealed, this.#key, { keyManagementAlgorithms: ['dir'] }).catch(
      (cause) => {
        throw new ConfigError("the shared config does not open with this gateway's token key, or is damaged", {
          cause,
        });
      },
    );
    const content: unknown = JSON.parse(Buffer.from(plaintext).toString());
    const parsed = schema.safeParse(content);
    if (parsed.success) return parsed.data;
    const tooNew = z.object({ version: z.int().gt(1) }).safeParse(content).success;
    const why = tooNew ? 'was written by a newer release; upgrade myrmex-gateway' : 'is damaged';
    throw new ConfigError(`the shared config ${why}`, { tooNew });
  }

  async #write(name: string, content: InForce | Published): Promise<void> {
    const sealing = new CompactEncrypt(Buffer.from(JSON.stringify(content)));
    const sealed = await sealing.setProtectedHeader({ alg: 'dir', enc: 'A256GCM' }).encrypt(this.#key);
    const columns = { revision: content.revision, sealed };
    const insert = this.#db.insertInto('shared_config').values({ name, ...columns });
    await insert.onConflict((on) => on.column('name').doUpdateSet(columns)).execute();
  }
}
