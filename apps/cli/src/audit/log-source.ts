import type { PublicKey } from '@myrmex/audit';
import { readChunks } from '@myrmex/audit/node';
import { type Client, ClientError } from '@myrmex/client';
import type { LogQuery } from '@myrmex/protocol';
import pLimit from 'p-limit';
import { CliError } from '../base/cli-error.ts';
import type { Context } from '../base/command.ts';
import { gatewayIdOf, requireOneOf, type SourceOptions } from './options.ts';

export interface Chunk {
  chunk: Uint8Array;
  /** The file's name, where there is one. */
  source?: string;
}

export interface Witnessed {
  heads: string[];
  unreachable: { agent_id: string; reason: string }[];
}

/** A log on this machine, or one that the gateway serves. */
export interface LogSource {
  /** The key that the gateway says is the log's. */
  claimedKey(): Promise<PublicKey>;
  /** The heads that the gateway kept of a host's log. */
  witnessed(): Promise<string[]>;
  chunks(): AsyncIterable<Chunk>;
}

const WITNESSES_AT_ONCE = 8;

export function openSource(context: Context, { log, agent, gateway }: SourceOptions): LogSource {
  requireOneOf({ '--log FILE': log, '--agent ID': agent, '--gateway': gateway });
  return log === undefined ? fetchedLog(context.client(), { agent, gateway: gatewayIdOf(gateway) }) : localLog(log);
}

/** Files cannot say which key to trust. */
export function keyOfFiles(): never {
  const advice = "Use a copy of the log's host_key.pub that whoever could change the log could not change.";
  throw new CliError('USAGE', '--log needs --host-key FILE', advice);
}

export function localLog(path: string): LogSource {
  return { claimedKey: async () => keyOfFiles(), witnessed: async () => [], chunks: () => readChunks(path) };
}

export function fetchedLog(client: Client, query: LogQuery): LogSource {
  const { agent } = query;
  return {
    claimedKey: async () => (await client.logIdentity(query)).public_key,
    witnessed: async () => (agent === undefined ? [] : client.witnessedHeads({ agent })),
    async *chunks() {
      for await (const chunk of client.logChunks(query)) yield { chunk };
    },
  };
}

/** A gateway's own newest head is left out: whoever cut its log could sign another. */
export async function askWitnesses(client: Client, gateway: string | undefined): Promise<Witnessed> {
  const agents = await client.listAgents();
  const heads = new Set<string>();
  const unreachable = agents
    .filter(({ state }) => state === 'offline')
    .map(({ id }) => ({ agent_id: id, reason: 'offline' }));
  const online = agents.filter(({ state }) => state === 'online');
  await pLimit(WITNESSES_AT_ONCE).map(online, async ({ id }) => {
    try {
      for (const head of await client.witnessedHeads({ witness: id, gateway })) heads.add(head);
    } catch (error) {
      if (!(error instanceof ClientError)) throw error;
      unreachable.push({ agent_id: id, reason: error.message });
    }
  });
  return { heads: [...heads], unreachable };
}
