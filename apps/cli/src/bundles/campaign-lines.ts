import { type PublicKey, peekEntry } from '@myrmex/audit';
import type { Client } from '@myrmex/client';
import { Keyring } from '@myrmex/evidence';
import type { Campaign, LogEntriesQuery } from '@myrmex/protocol';
import { CliError } from '../base/cli-error.ts';

/** Without a given key, the gateway's word is taken for it. */
export async function keysOf(
  client: Client,
  given: PublicKey | undefined,
): Promise<{ key: PublicKey; keyring: Keyring }> {
  const { public_key, ties } = await client.logIdentity({});
  const [key, keyLines] = [given ?? public_key, [...(ties ?? [])]];
  if (!ties) for await (const each of linesOf(client, { event: 'key.' })) keyLines.push(each);
  return { key, keyring: new Keyring(key, keyLines) };
}

/** A campaign that was resumed has ended before, so only a line from its last ending will do. */
export async function endingLine(client: Client, { id, state, ended_at }: Campaign, event: string): Promise<string> {
  if (!ended_at) throw new CliError('NOT_SIGNED', `${id} is ${state}; its records are signed when it ends`);
  const line = await newestLine(client, id, event, ended_at);
  if (line) return line;
  const advice = 'If it has only just ended, try again. Otherwise run "myrmex audit verify --gateway".';
  throw new CliError('NOT_SIGNED', `the gateway's log has no ${event} line for the end of ${id}`, advice);
}

/** Finds a line about a campaign in the log of whichever gateway wrote it. It is not yet verified. */
export async function newestLine(client: Client, id: string, event: string, since = ''): Promise<string | undefined> {
  const { chains } = await client.logIdentity({});
  let newest: { line: string; time: string } | undefined;
  for (const gateway of chains?.flatMap(({ gateway_id, head }) => (head ? gateway_id : [])) ?? [undefined]) {
    for await (const line of linesOf(client, { gateway, event, text: id })) {
      const entry = peekEntry(line);
      if (entry?.event !== event || entry.campaign_id !== id || entry.time < (newest?.time ?? since)) continue;
      newest = { line, time: entry.time };
      break;
    }
  }
  return newest?.line;
}

async function* linesOf(client: Client, search: Partial<LogEntriesQuery>): AsyncGenerator<string> {
  let before: string | undefined;
  do {
    const { lines, next } = await client.logEntries({ ...search, before });
    yield* lines;
    before = next ?? undefined;
  } while (before);
}
