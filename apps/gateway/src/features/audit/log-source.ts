import { type Head, openHead, type PublicKey, peekHead } from '@myrmex/audit';
import { type AuditLog, nodeCrypto, type Page, type ReadNewest, readNewest, readPage } from '@myrmex/audit/node';
import { HeadPage, LogLines, LogPage, type Question } from '@myrmex/protocol';
import type * as z from 'zod';
import type { Host } from '../../hosts/host.ts';
import type { HeadStore } from '../../store/heads.ts';
import { type Pace, within } from './pace.ts';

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

/** A log that can be read now: the gateway's own, or that of a connected host. */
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
  /** The gateway's log: its writer knows the true end, and any line is at hand. */
  own?: Pick<AuditLog, 'head' | 'hashAt'>;
}

export function keptHead(line: string | undefined, by: string): KeptHead[] {
  const head = peekHead(line ?? '');
  return line && head ? [{ line, head, by }] : [];
}

export function ownSource(log: AuditLog, witnessed: () => KeptHead[]): LogSource {
  const unlessGone = (error: { code?: unknown }): null | Promise<never> =>
    error.code === 'LOG_MISSING' ? null : Promise.reject(error);
  return {
    name: log.name,
    keys: log.keys,
    latestSeq: () => log.seq,
    page: (cursor) => readPage(log.path, cursor, PAGE_BYTES).catch(unlessGone),
    newest: (search) => readNewest(log.path, search),
    witnessed: async () => witnessed(),
    own: log,
  };
}

interface HostParts {
  heads: HeadStore;
  pace: Pace;
  /** Reads the gateway's own newest entries, without which a host's would seem to be of calls that it made up. */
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

/** The last head of the gateway's log that a host has kept since `cursor`. A host cannot make one up. */
export async function lastHeadKeptBy(
  connection: Host,
  { log, pace }: { log: AuditLog; pace: Pace },
  cursor: string | undefined,
): Promise<{ kept: KeptHead[]; cursor: string | undefined }> {
  let [last, next] = ['', cursor];
  for (let pages = 0; pages < HEAD_PAGES_AT_ONCE; pages++) {
    const page = await ask(connection, pace, { method: 'read_heads', cursor: next }, HeadPage);
    [last, next] = [page.heads.at(-1) ?? last, page.next];
    if (page.end) break;
  }
  const isGenuine = openHead(last, log.keys, nodeCrypto)?.log === log.name;
  return { kept: isGenuine ? keptHead(last, connection.agent.id) : [], cursor: next };
}

async function ask<T>(connection: Host, pace: Pace, question: Question, schema: z.ZodType<T>): Promise<T> {
  const answer = await within(
    ANSWER_MS,
    pace.step(() => connection.ask(question, schema), QUESTION_MS).then((result) => ({ result })),
  );
  if (!answer) throw new Error(`no answer came in ${ANSWER_MS / 1000} s`);
  return answer.result;
}
