import * as z from 'zod';
import { GATEWAY } from '../values/names.ts';

/** Short, and without dots, since it begins the name of each of its tools and model APIs are strict about those. */
export const UpstreamName = z
  .string()
  .regex(/^[A-Za-z0-9]([A-Za-z0-9_-]{0,22}[A-Za-z0-9])?$/, {
    error: 'a name is 1 to 24 letters, digits, "_" or "-", and starts and ends with a letter or digit',
  })
  .refine((name) => !name.includes('__'), { error: 'a name may not hold "__", which separates it from a tool name' })
  .refine((name) => name.toLowerCase() !== GATEWAY, { error: `the name "${GATEWAY}" is reserved` });

/** `<server>__<tool>` as it is listed, or `<server>__*` for all the tools of a server. */
export const UPSTREAM_TOOLS = /^[A-Za-z0-9][A-Za-z0-9_-]{0,23}__(\*|[A-Za-z0-9_-]{1,48})$/;

/**
 * In results, grants and logs, a call to an upstream server has the server as its `agent_id` and the whole
 * `<server>__<tool>` as its `tool`. So whatever a server calls a tool, it cannot pass for a host's or the gateway's.
 */
export function isUpstreamCall({ agent_id, tool }: { agent_id?: string | null; tool?: string | null }): boolean {
  return Boolean(agent_id && tool?.startsWith(`${agent_id}__`));
}
