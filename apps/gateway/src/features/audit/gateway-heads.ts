import * as z from 'zod';
import type { Host } from '../../hosts/host.ts';
import type { Chains } from './chains.ts';
import type { IndexFile } from './index-file.ts';
import { type KeptHead, keptHead, lastHeadsKeptBy } from './log-source.ts';
import type { Pace } from './pace.ts';

const Stored = z.array(z.object({ line: z.string(), by: z.string() }));

interface Parts {
  chains: Chains;
  indexFile: IndexFile;
  pace: Pace;
}

/** What the hosts have witnessed of the gateways' logs. */
export class GatewayHeads {
  readonly #parts: Parts;
  #latest: KeptHead[] | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** The highest head, and then the one that was signed last. They differ after a restore or a cut. */
  latestOf(log: string): KeptHead[] {
    return this.#kept.filter(({ head }) => head.log === log);
  }

  get #kept(): KeptHead[] {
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
      const { kept, cursor } = await lastHeadsKeptBy(connection, this.#parts, from).catch(() =>
        lastHeadsKeptBy(connection, this.#parts, undefined),
      );
      if (cursor === from) return;
      const all = [...this.#kept, ...kept];
      this.#latest = [...new Set(all.map(({ head }) => head.log))].flatMap((log) => {
        const own = all.filter(({ head }) => head.log === log);
        const highest = own.toSorted((a, b) => b.head.seq - a.head.seq).slice(0, 1);
        const newest = own.toSorted((a, b) => b.head.time.localeCompare(a.head.time)).slice(0, 1);
        return [...new Set([...highest, ...newest])];
      });
      indexFile.transaction(() => {
        indexFile.keepNote('witnessed', Stored.parse(this.#latest));
        indexFile.keepNote(name, cursor);
      });
    } catch {
      // The verdict names only a head that was seen.
    }
  }
}
