import { AuditError } from '@myrmex/audit';
import {
  hashOnDisk,
  matcherFor,
  offsetAfter,
  type Page,
  type ReadNewest,
  readLines,
  readNewest,
  readPage,
  sha256,
} from '@myrmex/audit/node';
import { LIMITS, type LogLines, type LogSearch } from '@myrmex/protocol';
import type { ChainStore } from '../../store/chains.ts';

/** A search's answer ends once it is this long. */
const ANSWER_CHARACTERS = 1024 * 1024;

/** Reads one gateway's log, from its files or from its copy. Nothing is verified. */
export interface ChainReader {
  /** Null if the log is gone. `bytes` is a wish. */
  page(cursor: string | undefined, bytes: number): Promise<Page | null>;
  newest: ReadNewest;
  lines(fromSeq: number): AsyncIterable<string>;
  hashAt(seq: number): Promise<string | undefined>;
  /** The `before` of a search whose newest line is `more` lines after the entry `seq`. */
  placeAfter(seq: number, more: number): Promise<string>;
  /** Where cursors count lines and not bytes: that of the page which follows the entry `seq`. */
  cursorAfter?(seq: number): string;
}

export function fileReader(path: string): ChainReader {
  const newest: ReadNewest = (search) => readNewest(path, search);
  const unlessGone = (error: { code?: unknown }): null | Promise<never> =>
    error.code === 'LOG_MISSING' ? null : Promise.reject(error);
  return {
    page: (cursor, bytes) => readPage(path, cursor, bytes).catch(unlessGone),
    newest,
    lines: (fromSeq) => readLines(path, { fromSeq }),
    hashAt: (seq) => hashOnDisk(path, seq),
    placeAfter: async (seq, more) => String(await offsetAfter(newest, seq, more)),
  };
}

/** A copy's cursor names its gateway, since the next page may be asked of another. */
export function gatewayOfCursor(cursor: string | undefined): string | undefined {
  return /^(.+)@\d+$/.exec(cursor ?? '')?.[1];
}

export class CopyReader implements ChainReader {
  readonly #store: ChainStore;
  readonly #id: string;

  constructor(store: ChainStore, gatewayId: string) {
    this.#store = store;
    this.#id = gatewayId;
  }

  async page(cursor: string | undefined): Promise<Page | null> {
    const after = cursor === undefined ? 0 : this.#seqIn(cursor);
    const rows = await this.#store.linesAfter(this.#id, after);
    const extent = await this.#store.extentOf(this.#id);
    if (!extent) return null;
    if (after > 0 && extent.first > after + 1)
      throw new AuditError('BAD_CURSOR', 'the start of the audit log has gone meanwhile; read it again from the start');
    const last = rows.at(-1)?.seq ?? after;
    const data = Buffer.from(rows.map(({ line }) => `${line}\n`).join(''));
    // A page that is not full reached the end as it was then, and a busy log would otherwise never end.
    const isShort = rows.length < LIMITS.page_lines && data.length < this.#store.pageBytes;
    return { data, next: this.cursorAfter(last), end: isShort || last >= extent.last };
  }

  readonly newest = async (search: LogSearch): Promise<LogLines | null> => {
    const extent = await this.#store.extentOf(this.#id);
    if (!extent) return null;
    if (Number(search.before) > extent.last + 1)
      throw new AuditError('BAD_CURSOR', 'the cursor lies past the end of the audit log; start again without one');
    const [lines, isWanted]: [string[], (line: string) => boolean] = [[], matcherFor(search)];
    let [reached, scanned, characters] = [Number(search.before ?? extent.last + 1), 0, 0];
    const isFull = (): boolean => lines.length >= search.limit || characters >= ANSWER_CHARACTERS;
    while (!isFull() && scanned < LIMITS.log_scan_bytes) {
      const rows = await this.#store.linesBefore(this.#id, reached);
      if (rows.length === 0) return { lines, next: null };
      for (const { seq, line } of rows) {
        if (isFull()) break;
        const wanted = line.split('\n').reverse().filter(isWanted);
        lines.push(...wanted.slice(0, LIMITS.page_lines - lines.length));
        [reached, scanned, characters] = [seq, scanned + line.length, characters + wanted.join('').length];
      }
    }
    return { lines, next: reached <= extent.first ? null : String(reached) };
  };

  async *lines(fromSeq: number): AsyncGenerator<string> {
    for (let after: number | undefined = fromSeq - 1; after !== undefined; ) {
      const rows = await this.#store.linesAfter(this.#id, after);
      for (const { line } of rows) yield* line.split('\n');
      after = rows.at(-1)?.seq;
    }
  }

  async hashAt(seq: number): Promise<string | undefined> {
    const line = await this.#store.lineAt(this.#id, seq);
    return line === undefined ? undefined : sha256(line);
  }

  async placeAfter(seq: number, more: number): Promise<string> {
    const { first, last } = (await this.#store.extentOf(this.#id)) ?? { first: 1, last: 0 };
    return String(Math.min(Math.max(seq, first - 1) + more, last) + 1);
  }

  cursorAfter(seq: number): string {
    return `${this.#id}@${seq}`;
  }

  #seqIn(cursor: string): number {
    const digits = cursor.slice(this.#id.length + 1);
    if (gatewayOfCursor(cursor) === this.#id && /^\d{1,15}$/.test(digits)) return Number(digits);
    throw new AuditError('BAD_CURSOR', 'this is not a cursor of the audit log; pass the "next" of the page before');
  }
}
