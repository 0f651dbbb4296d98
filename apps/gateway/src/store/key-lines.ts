import { peekEntry } from '@myrmex/audit';
import { type AuditLog, readLines, sha256 } from '@myrmex/audit/node';
import { KEY_EVENTS, Keyring } from '@myrmex/evidence';
import pLimit from 'p-limit';
import type { Database } from './database.ts';

const START = /^\{"v":\d+,"seq":(\d{1,15}),"prev":"[0-9a-f]{64}","time":"([^"]{1,40})"/;

const MARKS = KEY_EVENTS.map((event) => `,"event":"${event}"`);

/**
 * The lines of this gateway's log that tie keys together. They are copied to the store, so that they outlast the files
 * of the log. Each is signed, so a changed copy adds no key.
 */
export class KeyLines {
  readonly #log: AuditLog;
  readonly #db: Database;
  #nextSeq = 1;
  /** What was last believed of several gateways. Deleting those rows would hide a gateway's log, or its removal. */
  #ties: string[] = [];
  readonly #reading = pLimit(1);

  constructor({ log, db }: { log: AuditLog; db: Database }) {
    this.#log = log;
    this.#db = db;
  }

  /** The keys of the gateway and of these hosts. */
  async keyring(agentIds: Iterable<string>): Promise<Keyring> {
    await this.#reading(() => this.#catchUp());
    const wanted = new Set<string | null>([null, ...agentIds]);
    const rows = await this.#db.selectFrom('key_lines').select(['agent_id', 'line']).orderBy('time').execute();
    const lines = rows.filter(({ agent_id }) => wanted.has(agent_id)).map(({ line }) => line);
    const stored = new Set(lines);
    const lost = this.#ties.filter((line) => !stored.has(line));
    for (const line of lost) await keepKeyLine(this.#db, line);
    const keyring = new Keyring(this.#log.key.publicKey, [...lost, ...lines]);
    if (keyring.chains.length > 1) this.#ties = [...keyring.ties];
    return keyring;
  }

  async #catchUp(): Promise<void> {
    const lastSeq = this.#log.seq;
    if (this.#nextSeq > lastSeq) return;
    for await (const line of readLines(this.#log.path, { fromSeq: this.#nextSeq })) {
      // What lies further on is not durable yet.
      if ((seqAndTimeOf(line)?.seq ?? 0) > lastSeq) break;
      if (MARKS.some((mark) => line.includes(mark))) await keepKeyLine(this.#db, line);
    }
    this.#nextSeq = lastSeq + 1;
  }
}

/** Call it for each such line as it is written, with the transaction if there is one: the log may be moved away at any time. */
export async function keepKeyLine(db: Database, line: string): Promise<void> {
  const entry = peekEntry(line);
  if (!entry || !KEY_EVENTS.includes(entry.event)) return;
  const row = { agent_id: typeof entry.agent_id === 'string' ? entry.agent_id : null, time: entry.time, line };
  await db
    .insertInto('key_lines')
    .values({ sha256: sha256(line), ...row })
    .onConflict((conflict) => conflict.column('sha256').doUpdateSet(row))
    .execute();
}

/** From the start of one of our own log's lines, which is much faster than parsing it. Nothing is verified. */
export function seqAndTimeOf(line: string): { seq: number; timeMs: number } | undefined {
  const [, seq, time] = START.exec(line) ?? [];
  return seq && time ? { seq: Number(seq), timeMs: Date.parse(time) } : undefined;
}
