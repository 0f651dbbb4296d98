import { fstatSync } from 'node:fs';
import { tryParseJson } from '@myrmex/protocol';
import * as z from 'zod';

const Request = z.object({ jsonrpc: z.literal('2.0'), id: z.union([z.string(), z.number()]) });
const message =
  'the gateway takes no MCP on stdin, where no token names the caller; have the client start "myrmex mcp"';

/** A client that was set up for Myrmex Hive starts the gateway itself, and would wait for an answer for ever. */
export function refuseMcpOnStdio(host: Pick<NodeJS.Process, 'stdin' | 'stdout'>): void {
  // Reading a terminal would stop a gateway that runs in its background.
  const stats = fstatSync(0);
  if (!stats.isFIFO() && !stats.isSocket()) return;
  host.stdin.on('error', () => {}).unref();
  host.stdin.once('data', (chunk) => {
    const id = Request.safeParse(tryParseJson(String(chunk).split('\n', 1)[0] ?? '')).data?.id;
    if (id === undefined) return;
    const answer = { jsonrpc: '2.0', id, error: { code: -32000, message } };
    host.stdout.on('error', () => {}).write(`${JSON.stringify(answer)}\n`);
  });
}
