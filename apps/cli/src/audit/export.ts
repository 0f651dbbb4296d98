import { randomUUID } from 'node:crypto';
import { open, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Entry, LineSplitter, peekEntry } from '@myrmex/audit';
import { outlastPruning } from '@myrmex/audit/node';
import { EXIT, type ExitCode, printable } from '@myrmex/protocol';
import { csvLine } from '@myrmex/report';
import { CliError, fileError } from '../base/cli-error.ts';
import type { Context } from '../base/command.ts';
import { streamToNewFile } from '../base/files.ts';
import { showWritten, textOf, writeBundle } from '../bundles/write-bundle.ts';
import type { Output } from '../terminal/output.ts';
import { type Chunk, type LogSource, openSource } from './log-source.ts';
import { gatewayIdOf, type PeriodOptions, type SourceOptions } from './options.ts';

export type ExportOptions = SourceOptions & PeriodOptions & { format?: Format; out?: string };

export async function exportLog(context: Context, options: ExportOptions): Promise<ExitCode> {
  if (options.bundle || options.since || options.until) return exportPeriod(context, options);
  const { output } = context;
  const { out, format = output.json ? 'json' : 'jsonl' } = options;
  if (output.json && format !== 'json' && out === undefined) {
    throw new CliError('USAGE', `-o json and --format ${format} both claim stdout; leave one out, or add --out FILE`);
  }
  const source = openSource(context, options);
  if (options.gateway === true) await requireOneGateway(context);
  if (out === undefined) {
    await output.writeAll(formatLog(wholeCopy(source), format, output), (piece) => piece);
  } else {
    const signal = context.interruption();
    const bytes = await outlastPruning(source.chunks, (chunks) =>
      streamToNewFile(out, formatLog(chunks, format, output), signal),
    );
    output.result({ out, format, bytes }, [`Wrote ${bytes} bytes of ${format} to ${out}.`]);
  }
  return EXIT.yes;
}

async function requireOneGateway({ client }: Context): Promise<void> {
  const ids = (await client().logIdentity({})).chains?.map(({ gateway_id }) => gateway_id) ?? [];
  if (ids.length > 1)
    throw new CliError('USAGE', `each gateway has a log; pass --gateway with one of ${ids.join(', ')}`);
}

/** What has gone to stdout cannot be taken back if the log is pruned, so it is first copied to a file without a name. */
async function* wholeCopy(source: LogSource): AsyncGenerator<Chunk> {
  const path = join(tmpdir(), `myrmex-${randomUUID()}`);
  const blame = (cause: unknown): never => {
    throw fileError(`keep a copy of the log in ${tmpdir()} (set TMPDIR, or use --out)`, cause);
  };
  const file = await open(path, 'ax+', 0o600).catch(blame);
  try {
    await rm(path);
    await outlastPruning(source.chunks, async (chunks) => {
      await file.truncate();
      for await (const { chunk } of chunks) await file.appendFile(chunk).catch(blame);
    });
    for await (const chunk of file.createReadStream({ start: 0 })) yield { chunk };
  } finally {
    await file.close();
  }
}

async function exportPeriod({ client, output, interruption }: Context, options: ExportOptions): Promise<ExitCode> {
  const { bundle, since, until, out, log, agent, format } = options;
  if (!bundle)
    throw new CliError(
      'USAGE',
      '--since and --until go with --bundle; a plain log is copied whole. For the calls of a period, see "myrmex audit extract"',
    );
  if (log ?? agent ?? format)
    throw new CliError(
      'USAGE',
      "a bundle is of the gateway's own log, in one format; leave out --log, --agent and --format",
    );
  if (gatewayIdOf(options.gateway))
    throw new CliError('USAGE', "a bundle covers every gateway's log; leave the id out");
  if (!since) throw new CliError('USAGE', '--bundle needs --since, such as --since 2026-01-01');
  if (output.json && out === undefined)
    throw new CliError('USAGE', '-o json and the bundle both claim stdout; add --out FILE');

  const pages = client().periodBundle({ since, until });
  if (out === undefined) await output.writeAll(pages, textOf);
  else showWritten(output, out, await writeBundle(pages, out, interruption()));
  return EXIT.yes;
}

/** `details` holds, as JSON, each member that has no column of its own. */
const COLUMNS = [
  'seq',
  'time',
  'log',
  'event',
  'call_id',
  'caller',
  'agent_id',
  'tool',
  'argv',
  'status',
  'exit_code',
  'details',
  'key',
  'prev',
  'sig',
];

function csvRow(entry: Entry): string {
  const others = Object.entries(entry).filter(([name]) => name === 'details' || !COLUMNS.includes(name));
  const row: Record<string, unknown> = { ...entry, details: Object.fromEntries(others) };
  return csvLine(COLUMNS.map((name) => row[name]));
}

type Format = 'jsonl' | 'json' | 'csv';

const LAYOUTS = {
  json: {
    opening: '[',
    row: (entry: Entry, index: number): string => `${index > 0 ? ',' : ''}\n${printable(JSON.stringify(entry))}`,
    closing: '\n]\n',
  },
  csv: { opening: csvLine(COLUMNS), row: csvRow, closing: '' },
};

async function* formatLog(
  chunks: AsyncIterable<Chunk>,
  format: Format,
  output: Output,
): AsyncGenerator<string | Uint8Array> {
  if (format === 'jsonl') {
    for await (const { chunk } of chunks) yield chunk;
    return;
  }
  const { row, closing } = LAYOUTS[format];
  // Held back until the log has been opened, so that a failure to do so leaves stdout to the error.
  let { opening } = LAYOUTS[format];
  let count = 0;
  for await (const entries of entryBatches(chunks, output)) {
    yield opening + entries.map((entry) => row(entry, count++)).join('');
    opening = '';
  }
  yield opening + closing;
}

async function* entryBatches(chunks: AsyncIterable<Chunk>, output: Output): AsyncGenerator<Entry[]> {
  const splitter = new LineSplitter();
  let lineNumber = 0;
  for await (const { chunk } of chunks) {
    const entries = Array.from(splitter.push(chunk), ({ bytes }) => {
      lineNumber++;
      const entry = bytes && peekEntry(Buffer.from(bytes).toString());
      if (!entry) throw damaged(lineNumber);
      return entry;
    });
    if (!splitter.rest.bytes) throw damaged(lineNumber + 1);
    yield entries;
  }
  if (splitter.rest.length > 0) output.note('myrmex: the last line is unfinished (a torn tail), and was left out');
}

function damaged(lineNumber: number): CliError {
  const advice = 'Run "myrmex audit verify" on it. --format jsonl copies a log whatever it holds.';
  return new CliError('LOG_DAMAGED', `line ${lineNumber} of the log is not an entry`, advice);
}
