import {
  type Entry,
  type Head,
  type Link,
  type LogPruning,
  openHead,
  type PublicKey,
  peekHead,
  type Removal,
  whyEndIsWrong,
} from '@myrmex/audit';
import { nodeCrypto, type Page, type ReadNewest } from '@myrmex/audit/node';
import { HeadPage, LogLines, LogPage, type Question } from '@myrmex/protocol';
import type * as z from 'zod';
import { within } from '../../base/in-time.ts';
import type { Host } from '../../hosts/host.ts';
import type { HeadStore } from '../../store/heads.ts';
import type { Chain } from './chains.ts';
import type { Pace } from './pace.ts';

const PAGE_BYTES = 256 * 1024;
/** A host that is silent for longer is tried again later, so that it keeps no other from its turn. */
const ANSWER_MS = 15_000;
/** What a question is taken to cost the event loop, with its frames and the queries around it. */
const QUESTION_MS = 2;
const HEAD_PAGES_AT_ONCE = 16;

export interface KeptHead {
  line: string;
  head: Head;
  /** Who kept it: a host, or `gateway`. */
  by: string;
}

/** A log that can be read now: a gateway's, or that of a connected host. */
export interface LogSource {
  name: string;
  /** Oldest first. */
  keys: readonly PublicKey[];
  /** Where its writer last said that it ends. */
  latestSeq(): number;
  /** Null if the log is gone. */
  page(cursor: string | undefined): Promise<Page | null>;
  newest: ReadNewest;
  /** The latest heads that the other side kept, highest first. */
  witnessed(): Promise<KeptHead[]>;
  /** A host's log: all of its kept heads, in pages. */
  headsAfter?(seq: number): Promise<HeadPage>;
  /** A gateway's log: its true end is known, and any line is at hand. */
  own?: { head(): string | undefined; hashAt(seq: number): Promise<string | undefined> };
  /** A gateway's log, as it is copied to the database. */
  copy?: {
    prunings(): LogPruning[];
    removal(): Removal | undefined;
    cursorAfter(seq: number): string;
    /** What is wrong with a copy that ends at `last`, though its lines are sound. */
    flaw(last: Link | undefined): string | undefined;
    learn(entry: Entry, line: () => string): void;
  };
}

export function keptHead(line: string | undefined, by: string): KeptHead[] {
  const head = peekHead(line ?? '');
  return line && head ? [{ line, head, by }] : [];
}

interface ChainParts {
  witnessed(): KeptHead[];
  learn(entry: Entry, line: () => string): void;
}

/** `current` gives the chain as it is known at each moment, since a reading may wait long for its turn. */
export function chainSource(current: () => Chain, { witnessed, learn }: ChainParts): LogSource {
  const { log, reader, copy } = current();
  return {
    name: log,
    get keys() {
      return current().keys;
    },
    latestSeq: () => current().latestSeq,
    page: (cursor) => reader.page(cursor, PAGE_BYTES),
    newest: reader.newest,
    witnessed: async () => witnessed(),
    own: { head: () => current().head, hashAt: (seq) => reader.hashAt(seq) },
    ...(copy && {
      copy: {
        prunings: () => current().copy?.prunings ?? [],
        removal: () => current().copy?.removal,
        cursorAfter: (seq) => reader.cursorAfter?.(seq) ?? '',
        flaw: (last) => flawOf(current(), last),
        learn,
      },
    }),
  };
}

function flawOf({ log, keys, head, copy }: Chain, last: Link | undefined): string | undefined {
  if (keys.length === 0) return "no signed line leads from this gateway's key to a key of this log";
  // The verifier has held the lines against the head as it was when the reading began.
  return whyEndIsWrong({ log, keys, head: head ? undefined : null, removal: copy?.removal }, last, nodeCrypto);
}

interface HostParts {
  heads: HeadStore;
  pace: Pace;
  /** Reads the gateways' newest entries, without which a host's would seem to be of calls that it made up. */
  readOwnLog(): Promise<void>;
}

export function hostSource(connection: Host, { heads, pace, readOwnLog }: HostParts): LogSource {
  const { agent } = connection;
  return {
    name: `agent/${agent.id}`,
    keys: agent.keys,
    latestSeq: () => connection.latestSeq,
    async page(cursor) {
      const page = await ask(connection, pace, { method: 'read_log', cursor }, LogPage.nullable());
      await readOwnLog();
      return page && { ...page, data: Buffer.from(page.data, 'base64') };
    },
    newest: (search) => ask(connection, pace, { method: 'read_log', search }, LogLines.nullable()),
    witnessed: async () => keptHead(await heads.highest(agent), 'gateway'),
    headsAfter: (seq) => heads.page(agent, seq),
  };
}

/** The last head of each gateway's log that a host has kept since `cursor`. A host cannot make one up. */
export async function lastHeadsKeptBy(
  connection: Host,
  { chains, pace }: { chains: { all: readonly Chain[] }; pace: Pace },
  cursor: string | undefined,
): Promise<{ kept: KeptHead[]; cursor: string | undefined }> {
  const lastOf = new Map<Chain, string>();
  const [all, marks] = [chains.all, chains.all.map(({ log }) => `"log":${JSON.stringify(log)},`)];
  let next = cursor;
  for (let pages = 0; pages < HEAD_PAGES_AT_ONCE; pages++) {
    const page = await ask(connection, pace, { method: 'read_heads', cursor: next }, HeadPage);
    for (const [at, chain] of all.entries()) {
      const last = page.heads.findLast((line) => line.includes(marks[at] ?? ''));
      if (last) lastOf.set(chain, last);
    }
    next = page.next;
    if (page.end) break;
  }
  const genuine = [...lastOf].filter(([{ log, keys }, line]) => openHead(line, keys, nodeCrypto)?.log === log);
  return { kept: genuine.flatMap(([, line]) => keptHead(line, connection.agent.id)), cursor: next };
}

async function ask<T>(connection: Host, pace: Pace, question: Question, schema: z.ZodType<T>): Promise<T> {
  const answer = await within(
    ANSWER_MS,
    pace.step(() => connection.ask(question, schema), QUESTION_MS).then((result) => ({ result })),
  );
  if (!answer) throw new Error(`no answer came in ${ANSWER_MS / 1000} s`);
  return answer.result;
}
