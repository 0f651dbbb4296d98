import * as z from 'zod';
import { Tier } from '../calls/tier.ts';
import { Hex32 } from '../values/names.ts';

export const UpstreamTransport = z.enum(['stdio', 'http', 'sse']);
export type UpstreamTransport = z.infer<typeof UpstreamTransport>;

/** An upstream MCP server, as the gateway that answers sees it. */
export const UpstreamSummary = z.object({
  name: z.string(),
  transport: UpstreamTransport,
  url: z.string().describe('Its origin alone, since a path or a query may hold a secret. Empty for stdio.'),
  status: z.enum(['connected', 'connecting', 'offline', 'unusable']),
  reason: z.string().optional().describe("Why it is offline or unusable, in the gateway's own words."),
  tools: z.int().describe("Those in the caller's scope that are listed."),
  held: z.int().describe("Those in the caller's scope that wait for an admin to accept them."),
});
export type UpstreamSummary = z.infer<typeof UpstreamSummary>;

const JsonObject = z.record(z.string(), z.unknown());

/** All that a server says of a tool to a person or a model. */
export const ToolDefinition = z.object({
  name: z.string(),
  title: z.string().optional(),
  description: z.string().optional(),
  inputSchema: JsonObject,
  outputSchema: JsonObject.optional(),
  annotations: JsonObject.optional(),
});
export type ToolDefinition = z.infer<typeof ToolDefinition>;

export const HeldTool = z.object({
  name: z.string().describe('<server>__<tool>'),
  tier: Tier.describe('The tier that it gets once accepted.'),
  accepted: ToolDefinition.optional().describe('Missing for a new tool.'),
  offered: ToolDefinition,
  digest: Hex32.describe('Accepts this change alone.'),
});
export type HeldTool = z.infer<typeof HeldTool>;

export const HeldTools = z.object({
  held: z.array(HeldTool),
  digest: Hex32.describe('Accepts all of these changes, and no other.'),
});
export type HeldTools = z.infer<typeof HeldTools>;

export const AcceptToolsRequest = z.strictObject({ digest: Hex32.describe('A digest that was shown with a change.') });

export const AcceptedTools = z.object({ accepted: z.array(z.string()) });
export type AcceptedTools = z.infer<typeof AcceptedTools>;
