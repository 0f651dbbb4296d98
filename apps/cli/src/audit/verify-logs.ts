import { type PublicKey, peekHead } from '@myrmex/audit';
import { canonicalJson } from '@myrmex/protocol';
import type { Context } from '../base/command.ts';
import { readHeads, readPublicKey } from '../bundles/trust-files.ts';
import { type ChainList, listFiles, listServed } from './chain-list.ts';
import { ChainsCheck, headsOf } from './chains-check.ts';
import { LogCheck } from './log-check.ts';
import { askWitnesses, type Chunk, keyOfFiles, openSource } from './log-source.ts';
import { gatewayIdOf, requireOneOf, type VerifyOptions } from './options.ts';
import type { Report } from './verification-report.ts';

const HIVE_START = /^\{"timestamp":"[^"]*","token_id":/;
const HIVE_LOG = 'myrmex: this looks like a log of Myrmex Hive, whose format is another; verify it with Hive itself';

/** Gives one report for each log. Called again, it also holds the logs to the key and the last lines that it has seen. */
export type VerifyLogs = (signal?: AbortSignal) => Promise<Report[]>;

export function openVerification(context: Context, options: VerifyOptions): VerifyLogs {
  const { log: paths = [], agent, gateway, hostKey, acceptRestore = [] } = options;
  if (options.log ?? agent) requireOneOf({ '--log FILE': options.log, '--agent ID': agent, '--gateway': gateway });
  let key: PublicKey | undefined = hostKey === undefined ? undefined : readPublicKey(hostKey);
  const key_source = key === undefined ? 'gateway' : 'pinned';
  const given = (options.head ?? []).flatMap(readHeads);

  if (agent !== undefined || paths.length === 1) {
    const source = openSource(context, { log: paths[0], agent });
    const check = new LogCheck({ ...source, chunks: () => notingHiveLog(source.chunks(), context) }, acceptRestore);
    return async (signal) => {
      key ??= await source.claimedKey();
      // Heads come first: one signed after the log was read would look like proof that its end was cut off.
      const heads = [...(await givenFor(paths, given)), ...(await source.witnessed())];
      return [{ ...(await check.verify({ key, heads }, signal)), key, key_source, unreachable_witnesses: [] }];
    };
  }

  const [check, id] = [new ChainsCheck(acceptRestore), gatewayIdOf(gateway)];
  const list = (): Promise<ChainList> => (options.log ? listFiles(paths) : listServed(context.client(), id));
  async function verify(listed: ChainList, signal: AbortSignal | undefined): Promise<Report[]> {
    key ??= listed.claimedKey ?? keyOfFiles();
    const about = { key, key_source } as const;
    const { heads, unreachable } = options.log
      ? { heads: [], unreachable: [] }
      : await askWitnesses(context.client(), id);
    const basis = { key, heads: [...given, ...heads], only: id && `gateway/${id}` };
    return (await check.verify(listed, basis, signal)).map((each) => ({
      ...each,
      ...about,
      unreachable_witnesses: unreachable,
    }));
  }
  return async (signal) => {
    const listed = await list();
    const reports = await verify(listed, signal);
    if (options.log || reports.every(({ outcome }) => outcome === 'passed')) return reports;
    // A gateway may have joined or been removed, or a copy pruned, while the logs were read.
    const again = await list().catch(() => listed);
    return canonicalJson(again.ties) === canonicalJson(listed.ties) ? reports : verify(again, signal);
  };
}

/** The verdict stays as it is, or a forger could escape it by writing such a line. */
async function* notingHiveLog(chunks: AsyncIterable<Chunk>, { output }: Context): AsyncIterable<Chunk> {
  let isFirst = true;
  for await (const each of chunks) {
    if (isFirst && HIVE_START.test(Buffer.from(each.chunk.subarray(0, 100)).toString())) output.note(HIVE_LOG);
    isFirst = false;
    yield each;
  }
}

async function givenFor(paths: readonly string[], given: string[]): Promise<string[]> {
  if (new Set(given.map((line) => peekHead(line)?.log)).size < 2) return given;
  const log = (await listFiles(paths)).chains[0]?.log;
  return log?.startsWith('gateway/') ? headsOf(log, given) : given;
}
