import type { AuditLog } from '@myrmex/audit/node';
import * as z from 'zod';
import type { Host } from '../../hosts/host.ts';
import type { IndexFile } from './index-file.ts';
import { type KeptHead, keptHead, lastHeadKeptBy } from './log-source.ts';
import type { Pace } from './pace.ts';

const Stored = z.array(z.object({ line: z.string(), by: z.string() }));

interface Parts {
  log: AuditLog;
  indexFile: IndexFile;
  pace: Pace;
}

/** What the hosts have witnessed of the gateway's log. */
export class GatewayHeads {
  readonly #parts: Parts;
  #latest: KeptHead[] | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** The highest head, and then the one that was signed last. They differ after a restore or a cut. */
  get latest(): KeptHead[] {
    try {
      this.#latest ??= this.#parts.indexFile.note('witnessed', Stored)?.flatMap(({ line, by }) => keptHead(line, by));
    } catch {
      // The hosts are asked again.
    }
    return this.#latest ?? [];
  }

  /** Never rejects. A host that does not answer is asked again after its next entries. */
  async learnFrom(connection: Host, source: string): Promise<void> {
    const { indexFile } = this.#parts;
    const name = `heads of ${source}`;
    try {
      const from = indexFile.note(name, z.string());
      // The host's file of heads may have been replaced by a shorter one.
      const { kept, cursor } = await lastHeadKeptBy(connection, this.#parts, from).catch(() =>
        lastHeadKeptBy(connection, this.#parts, undefined),
      );
      if (cursor === from) return;
      const all = [...this.latest, ...kept];
      const highest = all.toSorted((a, b) => b.head.seq - a.head.seq).slice(0, 1);
      const newest = all.toSorted((a, b) => b.head.time.localeCompare(a.head.time)).slice(0, 1);
      this.#latest = [...new Set([...highest, ...newest])];
      indexFile.transaction(() => {
        indexFile.keepNote('witnessed', Stored.parse(this.#latest));
        indexFile.keepNote(name, cursor);
      });
    } catch {
      // The verdict names only a head that was seen.
    }
  }
}
