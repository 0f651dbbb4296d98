import * as z from 'zod';
import { LIMITS } from '../values/limits.ts';
import { AgentId, GatewayId, Hex32 } from '../values/names.ts';

export const LogQuery = z.strictObject({
  agent: AgentId.optional().describe("Whose log. Without it, a gateway's."),
  gateway: GatewayId.optional().describe("Which gateway's log. Without it, that of the one that answers."),
});
export type LogQuery = z.infer<typeof LogQuery>;

export const LogPageQuery = LogQuery.extend({
  cursor: z.string().max(200).optional().describe('The `next` of the page before.'),
});

export const HeadPageQuery = LogPageQuery.extend({
  witness: AgentId.optional().describe("For the gateway's log: the agent whose kept heads are wanted."),
});

const ChainIdentity = z.object({
  gateway_id: z.string(),
  public_key: Hex32.nullable().describe('The key of its last line. Null if there is no copy.'),
  head: z.string().nullable().describe('The signed head that is kept with the copy.'),
});

export const LogIdentity = z.object({
  log: z.string(),
  public_key: Hex32,
  head: z.string().nullable().describe("The gateway's own newest head, or the newest that it witnessed of an agent."),
  chains: z
    .array(ChainIdentity)
    .optional()
    .describe("On PostgreSQL: every gateway's log, also of those that are gone."),
  ties: z.array(z.string()).optional().describe('With `chains`: the signed lines that lead from one to the others.'),
});
export type LogIdentity = z.infer<typeof LogIdentity>;

export const LogPage = z.object({
  data: z.base64().describe('The next bytes of the log, as they are on disk. A page may end within a line.'),
  next: z.string().max(200),
  end: z.boolean(),
});
export type LogPage = z.infer<typeof LogPage>;

export const HeadPage = z.object({ heads: z.array(z.string()), next: z.string().max(200), end: z.boolean() });
export type HeadPage = z.infer<typeof HeadPage>;

export const LogSearch = z.object({
  before: z
    .string()
    .regex(/^\d{1,15}$/, 'pass the "next" of the page before')
    .optional()
    .describe('The `next` of the page before. Without it, the newest entries.'),
  limit: z.coerce.number().int().min(1).max(LIMITS.page_lines).default(100),
  event: z.string().max(200).optional().describe("How the event's name starts, such as `call.` or `call.denied`."),
  text: z.string().max(200).optional().describe('Text anywhere in the line, in any case of letters.'),
});
export type LogSearch = z.infer<typeof LogSearch>;

export const LogEntriesQuery = LogQuery.extend({
  ...LogSearch.shape,
  around: z.coerce
    .number()
    .int()
    .min(1)
    .optional()
    .describe('In place of `before`: the page that has the entry of this `seq`, or its place, in the middle.'),
});
export type LogEntriesQuery = z.infer<typeof LogEntriesQuery>;

export const LogLines = z.object({
  lines: z.array(z.string()).max(LIMITS.page_lines).describe('As they are on disk, newest first, and not verified.'),
  next: z.string().max(200).nullable().describe("Null at the log's start. Even an empty page may have one."),
});
export type LogLines = z.infer<typeof LogLines>;

export const LogEntries = LogLines.extend({
  log: z.string(),
  keys: z.array(Hex32).describe('Every public key that the log has had, oldest first.'),
});
export type LogEntries = z.infer<typeof LogEntries>;
