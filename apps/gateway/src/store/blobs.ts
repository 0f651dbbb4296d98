import { createHash } from 'node:crypto';
import { sha256 } from '@myrmex/audit/node';
import { LIMITS, type Snapshot } from '@myrmex/protocol';
import { GatewayError } from '../base/errors.ts';
import { Store } from './database.ts';

const UNCLAIMED_MS = 86_400_000;

/** Pages of snapshots, each under its own digest, so that nobody's upload can change another's. */
export class BlobStore extends Store {
  async put(bytes: Buffer, now: Date): Promise<string> {
    const row = {
      sha256: sha256(bytes),
      bytes: bytes.length,
      base64: bytes.toString('base64'),
      created_at: now.toISOString(),
    };
    await this.db
      .insertInto('blobs')
      .values(row)
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    return row.sha256;
  }

  async missing(digests: readonly string[]): Promise<string[]> {
    const found = await this.db.selectFrom('blobs').select('sha256').where('sha256', 'in', digests).execute();
    return digests.filter((digest) => !found.some((row) => row.sha256 === digest));
  }

  async base64(digest: string): Promise<string> {
    const row = await this.db.selectFrom('blobs').select('base64').where('sha256', '=', digest).executeTakeFirst();
    if (!row) throw new GatewayError('BAD_REQUEST', `the page ${digest} of the source was not uploaded; run again`);
    return row.base64;
  }

  /** Throws unless the pages are all here, and together are the snapshot. */
  async check({ digest, pages }: Snapshot): Promise<void> {
    const hash = createHash('sha256');
    for (const page of pages) hash.update(await this.base64(page), 'base64');
    if (hash.digest('hex') !== digest)
      throw new GatewayError('BAD_REQUEST', "the source's pages do not have its digest");
  }

  async keepFor(campaign_id: string, { pages }: Snapshot): Promise<void> {
    await this.db
      .insertInto('blob_uses')
      .values([...new Set(pages)].map((page) => ({ sha256: page, campaign_id })))
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }

  /** Uploads that no campaign has claimed may take up only so much room. */
  async requireRoom(): Promise<void> {
    const sum = this.db.selectFrom('blobs').select((eb) => eb.fn.sum('bytes').as('bytes'));
    const { bytes } = await sum
      .where('sha256', 'not in', this.db.selectFrom('blob_uses').select('sha256'))
      .executeTakeFirstOrThrow();
    if (Number(bytes) < LIMITS.unclaimed_upload_bytes) return;
    const message = `uploads that no run has used have reached the limit of ${LIMITS.unclaimed_upload_bytes} bytes`;
    throw new GatewayError('RATE_LIMITED', `${message}; they are removed after a day`);
  }

  async forgetUnclaimed(now: Date): Promise<void> {
    const old = this.db
      .deleteFrom('blobs')
      .where('created_at', '<', new Date(now.getTime() - UNCLAIMED_MS).toISOString());
    await old.where('sha256', 'not in', this.db.selectFrom('blob_uses').select('sha256')).execute();
  }
}
