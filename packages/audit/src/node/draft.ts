import { LIMITS, messageOf } from '@myrmex/protocol';
import type { Link } from '../entry.ts';
import { AuditError } from '../errors.ts';
import { ENTRY_LABEL, signLine, VERSION } from '../signed-line.ts';
import type { HostKey } from './host-key.ts';

/** An entry that has no place in the chain yet. Its fields are already text, so the caller cannot change them. */
export interface Draft {
  event: string;
  /** JSON members, each with a comma before it. */
  members: string;
}

const ENVELOPE = ['v', 'seq', 'prev', 'time', 'log', 'key', 'event', 'sig'];
/** The envelope at its longest, apart from the log's name and the event, with room for `happened_at`. */
const ENVELOPE_BYTES = 420;

export function draftEntry(event: string, fields: Record<string, unknown>): Draft {
  const given = Object.entries(fields).filter(([, value]) => value !== undefined && typeof value !== 'function');
  const clash = given.find(([name]) => ENVELOPE.includes(name));
  if (clash) throw new AuditError('BAD_ENTRY', `${event} may not set "${clash[0]}", which the log sets; rename it`);
  let json: string;
  try {
    json = JSON.stringify(Object.fromEntries(given));
  } catch (cause) {
    throw new AuditError('BAD_ENTRY', `the fields of ${event} are not JSON: ${messageOf(cause)}`, { cause });
  }
  // JSON.stringify escapes a surrogate only if it is a lone one, which other languages' parsers may refuse.
  const wellFormed = json.replace(/\\(?:\\|ud[89a-f]..)/g, (found) => (found === '\\\\' ? found : '\ufffd'));
  return { event: event.toWellFormed(), members: json === '{}' ? '' : `,${wellFormed.slice(1, -1)}` };
}

/** Drafts what a caller asked for, refusing now whatever could not be written or verified later. */
export function draftCallersEntry(log: string, event: string, fields: Record<string, unknown>): Draft {
  if (event === '' || event === 'key.rotated' || event === 'key.activated') {
    throw new AuditError('BAD_ENTRY', `the event "${event}" cannot be appended; rotateKey() writes the key events`);
  }
  const draft = draftEntry(event, fields);
  const bytes = ENVELOPE_BYTES + Buffer.byteLength(JSON.stringify([log, event]) + draft.members);
  if (bytes > LIMITS.log_line_bytes) {
    const message = `an audit entry of about ${bytes} bytes is over the limit of ${LIMITS.log_line_bytes}; send less`;
    throw new AuditError('ENTRY_TOO_LONG', message);
  }
  return draft;
}

export function sealEntry(draft: Draft, after: Link, time: Date, log: string, key: HostKey): string {
  const envelope = { v: VERSION, seq: after.seq + 1, prev: after.hash, time, log, key: key.publicKey };
  const start = JSON.stringify({ ...envelope, event: draft.event }).slice(0, -1);
  return signLine(ENTRY_LABEL, `${start}${draft.members}}`, key.sign);
}

const MAX_ENTRIES = 10_000;
const MAX_BYTES = 16 * 1024 * 1024;

/** Entries that could not be written when they happened. The oldest are kept and the rest counted. */
export class Backlog {
  #drafts: Draft[] = [];
  #bytes = 0;
  #dropped = 0;

  get isEmpty(): boolean {
    return this.#drafts.length === 0 && this.#dropped === 0;
  }

  keep(draft: Draft): void {
    const bytes = Buffer.byteLength(draft.members);
    if (this.#drafts.length >= MAX_ENTRIES || this.#bytes + bytes > MAX_BYTES) {
      this.countDropped();
      return;
    }
    this.#drafts.push(draft);
    this.#bytes += bytes;
  }

  countDropped(): void {
    this.#dropped++;
  }

  /** What is owed to the log. Call `clear` once that is written, with nothing kept or counted in between. */
  drafts(): Draft[] {
    return this.#dropped > 0 ? [...this.#drafts, draftEntry('log.dropped', { count: this.#dropped })] : this.#drafts;
  }

  clear(): void {
    this.#drafts = [];
    this.#bytes = 0;
    this.#dropped = 0;
  }
}
