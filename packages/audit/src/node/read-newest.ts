import { LIMITS, type LogLines, type LogSearch } from '@myrmex/protocol';
import { AuditError } from '../errors.ts';
import { NEWLINE } from '../line-splitter.ts';
import { offsetOf } from './read-bytes.ts';
import { Snapshot } from './snapshot.ts';

const BLOCK_BYTES = 256 * 1024;
/** With one more line, and escaped as JSON at worst sixfold, this fits a frame of the tunnel. */
const ANSWER_CHARACTERS = 1024 * 1024;
const OVERLONG_SHOWN_BYTES = 200;
const EVENT_MEMBER = ',"event":"';

interface Block {
  bytes: Buffer;
  offset: number;
}

/** Whole lines before the cursor, newest first and unverified, damaged ones included. Null if the log is gone. */
export async function readNewest(path: string, search: LogSearch): Promise<LogLines | null> {
  const snapshot = await Snapshot.take(path);
  if (!snapshot) return null;
  try {
    const end = search.before === undefined ? snapshot.size : offsetOf(search.before);
    if (end > snapshot.size) {
      throw new AuditError('BAD_CURSOR', 'the cursor lies past the end of the audit log; start again without one');
    }
    const { lines, reached } = await scan(snapshot, end, search);
    return { lines, next: reached === 0 ? null : String(reached) };
  } finally {
    await snapshot.close();
  }
}

async function scan(snapshot: Snapshot, end: number, search: LogSearch): Promise<{ lines: string[]; reached: number }> {
  const lines: string[] = [];
  const isWanted = matcherFor(search);
  let characters = 0;
  let reached = end;
  while (reached > 0 && end - reached < LIMITS.log_scan_bytes) {
    const block = await blockBefore(snapshot, reached);
    for (const { line, offset } of linesBackwards(block)) {
      if (!isWanted(line)) continue;
      lines.push(line);
      characters += line.length;
      if (lines.length >= search.limit || characters >= ANSWER_CHARACTERS) return { lines, reached: offset };
    }
    reached = block.offset;
  }
  return { lines, reached };
}

/** Bytes from the start of a line up to `end`. Of a line that is longer than any entry, only its last few. */
async function blockBefore(snapshot: Snapshot, end: number, size = BLOCK_BYTES): Promise<Block> {
  const from = Math.max(end - size, 0);
  const bytes = await snapshot.read(from, end);
  if (from === 0) return { bytes, offset: 0 };
  const start = bytes.indexOf(NEWLINE) + 1;
  if (start > 0 && start < bytes.length) return { bytes: bytes.subarray(start), offset: from + start };
  // The longest line has a newline on either side.
  if (size === BLOCK_BYTES) return blockBefore(snapshot, end, LIMITS.log_line_bytes + 2);
  return { bytes: bytes.subarray(-OVERLONG_SHOWN_BYTES), offset: from };
}

/** What follows the last newline is no line: it is still being written, or was torn. */
function* linesBackwards({ bytes, offset }: Block): Generator<{ line: string; offset: number }> {
  for (let end = bytes.lastIndexOf(NEWLINE); end >= 0; ) {
    const start = end === 0 ? 0 : bytes.lastIndexOf(NEWLINE, end - 1) + 1;
    yield { line: bytes.toString('utf8', start, end), offset: offset + start };
    end = start - 1;
  }
}

export function matcherFor({ event, text }: LogSearch): (line: string) => boolean {
  // People search for what they see, in which a quote or a backslash may or may not be escaped.
  const spellings = text ? [...new Set([text, JSON.stringify(text).slice(1, -1)])] : [];
  const needles = spellings.map((spelling) => spelling.toLowerCase());
  return (line) => {
    // The entry's own member comes before any of that name in its arguments.
    if (event && !line.startsWith(EVENT_MEMBER + event, line.indexOf(EVENT_MEMBER))) return false;
    return !text || needles.some((needle) => line.toLowerCase().includes(needle));
  };
}
