import { randomBytes } from 'node:crypto';
import { COMMAND_HEADER, commandHeaderOf } from '@myrmex/protocol';
import type { Environment } from '../base/command.ts';

/** Gives the headers that put all of one command's requests into one trace, beneath TRACEPARENT if that is set. */
export function traceHeadersFor(command: string, { allVariables }: Environment): () => Record<string, string> {
  const given = allVariables.TRACEPARENT?.trim() ?? '';
  // The gateway judges it. This only keeps a damaged variable from failing the request.
  const inherited = /^[0-9a-z-]{55,512}$/.test(given) && { traceparent: given };
  const traceId = randomBytes(16).toString('hex');
  return () => ({
    ...inherited,
    [COMMAND_HEADER]: commandHeaderOf({ command, traceId, ageMs: process.uptime() * 1000 }),
  });
}
