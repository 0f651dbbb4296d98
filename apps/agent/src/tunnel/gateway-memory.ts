import { appendFileSync, closeSync, existsSync, fstatSync, ftruncateSync, openSync, readSync } from 'node:fs';
import { join } from 'node:path';
import { type Head, type PublicKey, peekHead } from '@myrmex/audit';
import { readPage } from '@myrmex/audit/node';
import type { HeadPage } from '@myrmex/protocol';
import { KnownGateways } from './known-gateways.ts';

const TAIL_BYTES = 4096;
const PAGE_BYTES = 256 * 1024;

/** The heads that the agent has witnessed, of all gateways' chains, in one file in the order of their coming. */
export class GatewayMemory {
  readonly gateways: KnownGateways;
  readonly #headsPath: string;
  /** The last of each chain. That of the chain witnessed last comes last. */
  #latest: { line: string; head: Head }[] = [];

  constructor(folder: string, pinnedKey: PublicKey) {
    this.gateways = new KnownGateways(folder, pinnedKey);
    this.#headsPath = join(folder, 'gateway_heads.jsonl');
    // An operator who moves the heads away means the agent to start afresh.
    if (!existsSync(this.#headsPath)) return;
    for (const line of [...this.gateways.heads, repairAndReadLastLine(this.#headsPath)]) {
      const head = peekHead(line);
      if (head) this.#remember(line, head);
    }
  }

  /** The keys count too, so that a gateway cannot shed its past by taking another id. */
  highestOf(log: string, keys: readonly PublicKey[]): Head | undefined {
    return this.#latest.findLast(({ head }) => head.log === log || keys.includes(head.key))?.head;
  }

  keepHead(line: string, head: Head): void {
    const hasMoved = this.#latest.at(-1)?.head.log !== head.log;
    this.#remember(line, head);
    // A start reads only the file's last line, however long the file has grown.
    if (hasMoved) this.gateways.keepHeads(this.#latest.slice(0, -1).map((each) => each.line));
    try {
      appendFileSync(this.#headsPath, `${line}\n`, { mode: 0o600 });
    } catch (error) {
      repairAndReadLastLine(this.#headsPath);
      throw error;
    }
  }

  async readHeads(cursor = '0'): Promise<HeadPage> {
    if (!existsSync(this.#headsPath)) return { heads: [], next: cursor, end: true };
    const { data, end } = await readPage(this.#headsPath, cursor, PAGE_BYTES);
    const whole = data.subarray(0, data.lastIndexOf('\n') + 1);
    const heads = whole.toString().split('\n').filter(Boolean);
    return { heads, next: String(Number(cursor) + (whole.length || data.length)), end };
  }

  #remember(line: string, head: Head): void {
    this.#latest = [...this.#latest.filter((each) => each.head.log !== head.log), { line, head }];
  }
}

/** Half a line, left by a crash or a full disk, would spoil the file for `audit verify --head`. */
function repairAndReadLastLine(path: string): string {
  const fd = openSync(path, 'r+');
  try {
    const { size } = fstatSync(fd);
    const tail = Buffer.alloc(Math.min(size, TAIL_BYTES));
    readSync(fd, tail, 0, tail.length, size - tail.length);
    const whole = tail.subarray(0, tail.lastIndexOf('\n') + 1);
    if (whole.length < tail.length) ftruncateSync(fd, size - tail.length + whole.length);
    return whole.toString().split('\n').at(-2) ?? '';
  } finally {
    closeSync(fd);
  }
}
