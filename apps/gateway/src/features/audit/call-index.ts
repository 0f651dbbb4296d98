import { randomUUID } from 'node:crypto';
import { auditRowsOf, callOfEntry, type Entry, type HashedEntry } from '@myrmex/audit';
import { sha256 } from '@myrmex/audit/node';
import { type AuditRow, parseBoundedJson, searchedText, tryParseJson } from '@myrmex/protocol';
import * as z from 'zod';
import type { IndexFile } from './index-file.ts';

/** The source of this gateway's own lines. Another's is its log's name, and a host's the key that it enrolled with. */
export const OWN_SOURCE = 'gateway';

function isOfAGateway(source: string): boolean {
  return source.startsWith(OWN_SOURCE);
}

/** These say that something was left out of a log. They are filed under their event and log, which no call's id can be. */
const OMISSIONS = ['refusals.counted', 'log.dropped'];
/** An honest log has at most five. With the next limits, this keeps a host from filling the gateway's disk. */
const LINES_PER_CALL = 8;
/** A host's lines about a call may take twice the room of the gateway's, and this much more. The rest are stray. */
const SPARE_BYTES_PER_CALL = 4096;
const STRAY_BYTES_PER_HOST = 64 * 2 ** 20;
/** Each search reads these, and an honest one has some 500 characters. */
const LONGEST_OMISSION = 2048;
/** A longer text is left empty in the table, which then proposes its call for any text. Longer names match no filter. */
const LONGEST_TEXT = 2048;
const LONGEST_NAME = 256;
const DELETED_AT_ONCE = 25;

export interface Line extends HashedEntry {
  line: string;
}

interface StoredLine extends Line {
  id: number;
  source: string;
}

export interface Found {
  row: AuditRow;
  /** The signed lines that `row.lines` names, in that order. */
  lines: string[];
}

/** What a search narrows by, in the order of the table's columns. */
const COLUMNS = 'time, seq, caller, token_id, agent_id, tool, tier, status, text';

function columnsOf(row: AuditRow): unknown[] {
  const { time, lines, caller, token_id, agent_id, tool, tier, status } = row;
  const names = [caller?.toLowerCase(), token_id, agent_id, tool].map((name) => name?.slice(0, LONGEST_NAME));
  const searched = searchedText(row);
  const texts = [...names, tier, status, searched.length > LONGEST_TEXT ? '' : searched];
  return [time, lines[0]?.seq ?? 0, ...texts.map((text) => text?.toWellFormed() ?? null)];
}

/** Under which name an entry is kept, if it is. */
export function filingOf(entry: Entry): string | undefined {
  return OMISSIONS.includes(entry.event) ? `${entry.event} ${entry.log}` : callOfEntry(entry);
}

function isOmission(filing: string): boolean {
  return filing.includes(' ');
}

/** A host signs what it likes. An answer holds a line's members two levels deeper, and clients refuse one that is too deep. */
function isFit(filing: string, line: string): boolean {
  if (isOmission(filing)) return line.length <= LONGEST_OMISSION;
  return tryParseJson(`[[${line}]]`, parseBoundedJson) !== undefined;
}

function isStray(source: string, { line }: Line, stored: readonly StoredLine[]): boolean {
  const sizeOf = (isMeant: (name: string) => boolean): number =>
    stored.reduce((sum, each) => sum + (isMeant(each.source) ? Buffer.byteLength(each.line) : 0), 0);
  const own = sizeOf(isOfAGateway);
  return own === 0 || sizeOf((name) => name === source) + Buffer.byteLength(line) > 2 * own + SPARE_BYTES_PER_CALL;
}

/**
 * Copies of the signed lines about calls, and a table to find them by. The table only proposes: a row is always made
 * afresh from lines that carry this gateway's MAC. Each check of a whole log files its lines again, which mends both.
 */
export class CallIndex {
  readonly #file: IndexFile;

  constructor(file: IndexFile) {
    this.#file = file;
  }

  /** All that has been filed so far. The edition changes whenever something is taken out or mended. */
  get moment(): { edition: string; lastLine: number } {
    const [last] = this.#file.all<{ id: number | null }>('select max(id) as id from lines');
    return { edition: this.#file.note('edition', z.string()) ?? this.newEdition(), lastLine: last?.id ?? 0 };
  }

  newEdition(): string {
    const edition = randomUUID().slice(0, 13);
    this.#file.keepNote('edition', edition);
    return edition;
  }

  /** Retention has passed this time in one gateway's log. Older lines of other logs would seem to lack their other half. */
  get horizon(): string {
    return this.#file.note('horizon', z.string()) ?? '';
  }

  isFull(source: string): boolean {
    return this.#strayBytes(source) > STRAY_BYTES_PER_HOST;
  }

  /** Files those lines that are new and pass `isGenuine`. Gives the lowest seq of a line that was not as it should be. */
  file(source: string, lines: readonly Line[], isGenuine: (line: Line) => boolean): number {
    const horizon = source === (this.#file.note('horizon of', z.string()) ?? OWN_SOURCE) ? '' : this.horizon;
    const byCall = new Map<string, Line[]>();
    for (const line of lines) {
      const callId = filingOf(line.entry);
      if (callId && line.entry.time >= horizon) byCall.set(callId, [...(byCall.get(callId) ?? []), line]);
    }
    if (byCall.size === 0) return Number.POSITIVE_INFINITY;
    const fileAll = (): Line[] => [...byCall].flatMap(([id, some]) => this.#fileCall(source, id, some, isGenuine));
    return Math.min(...this.#file.transaction(fileAll).map(({ entry }) => entry.seq));
  }

  /** The rows of one call, as they were when `lastLine` was the last. */
  rowsOf(callId: string, lastLine: number): Found[] {
    const stored = this.#load('call_id = ? and id <= ?', callId, lastLine);
    const textOf = new Map(stored.map(({ hash, line }) => [hash, line]));
    return auditRowsOf(stored).map((row) => ({ row, lines: row.lines.flatMap(({ hash }) => textOf.get(hash) ?? []) }));
  }

  /** The newest entries of one of the `OMISSIONS` in one log, within a period. */
  omissions(event: string, log: string, since: string, until: string): Entry[] {
    const where = 'call_id = ? and +time >= ? and +time < ? order by id desc limit 200';
    return this.#load(where, `${event} ${log}`, since, until).map(({ entry }) => entry);
  }

  /** Deletes a few of the lines that retention has taken from a log. Says whether there may be more. */
  forgetSome(source: string, pruned: { through_seq: number; through_time: string }): boolean {
    const file = this.#file;
    const some = (where: string, ...values: unknown[]): { id: number; call_id: string }[] =>
      file.all(`select id, call_id from lines where ${where} limit ${DELETED_AT_ONCE}`, ...values);
    const isOwn = isOfAGateway(source);
    let old = some('source = ? and seq <= ?', source, pruned.through_seq);
    if (isOwn && old.length === 0) old = some('time < ? and +source != ?', pruned.through_time, source);
    file.transaction(() => {
      if (isOwn && pruned.through_time > this.horizon) {
        file.keepNote('horizon', pruned.through_time);
        file.keepNote('horizon of', source);
      }
      for (const { id } of old) file.run('delete from lines where id = ?', id);
      for (const callId of new Set(old.map(({ call_id }) => call_id))) {
        file.run('delete from calls where call_id = ?', callId);
        if (!isOmission(callId)) this.#tabulate(callId, this.#load('call_id = ?', callId));
      }
      if (old.length > 0) this.newEdition();
    });
    return old.length > 0;
  }

  /** Gives the lines that had to be added, or all of them if only the table was wrong. */
  #fileCall(source: string, callId: string, lines: Line[], isGenuine: (line: Line) => boolean): Line[] {
    const [isCall, isHosts] = [!isOmission(callId), !isOfAGateway(source)];
    const stored = isCall
      ? this.#load('call_id = ?', callId)
      : lines.flatMap(({ entry }) => this.#load('source = ? and seq = ?', source, entry.seq));
    const added: Line[] = [];
    for (const line of lines) {
      if (stored.some(({ hash }) => hash === line.hash)) continue;
      if (isCall && stored.filter((each) => each.source === source).length >= LINES_PER_CALL) break;
      const isCharged = isHosts && isStray(source, line, stored);
      if ((isCharged && this.isFull(source)) || (isHosts && !isFit(callId, line.line)) || !isGenuine(line)) continue;
      if (isCharged) this.#file.keepNote(`stray ${source}`, this.#strayBytes(source) + Buffer.byteLength(line.line));
      const values = [source, line.entry.seq, line.entry.time, callId, line.line, this.#mac(source, callId, line.line)];
      const id = this.#file.run('insert into lines values (null, ?, ?, ?, ?, ?, ?)', ...values);
      stored.push({ ...line, id, source });
      added.push(line);
    }
    const hasChanged = isCall && this.#tabulate(callId, stored);
    return hasChanged && added.length === 0 ? lines : added;
  }

  /** Makes the table say what the lines do. Says whether it had to change. */
  #tabulate(callId: string, stored: StoredLine[]): boolean {
    const file = this.#file;
    const fromLine = Math.max(0, ...stored.map(({ id }) => id));
    const wanted = auditRowsOf(stored).map((row) => [fromLine, ...columnsOf(row)]);
    const query = `select from_line, ${COLUMNS} from calls where call_id = ? and to_line is null order by id`;
    const present = file.all<object>(query, callId).map((row) => Object.values(row));
    if (JSON.stringify(present) === JSON.stringify(wanted)) return false;
    file.run('update calls set to_line = ? where call_id = ? and to_line is null', fromLine, callId);
    const insert = `insert into calls (call_id, from_line, ${COLUMNS}) values (?, ?, ${COLUMNS.replace(/\w+/g, '?')})`;
    for (const values of wanted) file.run(insert, callId, ...values);
    return true;
  }

  #load(where: string, ...values: unknown[]): StoredLine[] {
    type Row = { id: number; source: string; call_id: string; line: string; mac: unknown };
    return this.#file
      .all<Row>(`select id, source, call_id, line, mac from lines where ${where}`, ...values)
      .filter(({ source, call_id, line, mac }) => mac instanceof Buffer && mac.equals(this.#mac(source, call_id, line)))
      .map(({ id, source, line }) => ({ id, source, line, entry: JSON.parse(line), hash: sha256(line) }))
      .filter(({ hash }, at, all) => all.findIndex((other) => other.hash === hash) === at);
  }

  #mac(source: string, callId: string, line: string): Buffer {
    return this.#file.mac(`${source}\n${callId}\n${line}`);
  }

  #strayBytes(source: string): number {
    return this.#file.note(`stray ${source}`, z.number()) ?? 0;
  }
}
