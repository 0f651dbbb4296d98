import type { CallToolResult, Tool } from '@modelcontextprotocol/server';
import type { Principal, ToolDefinition } from '@myrmex/protocol';
import * as z from 'zod';
import type { Upstreams } from '../../upstreams/upstreams.ts';
import { CHANGES } from '../tools/define-tool.ts';
import { callResult } from '../tools/tool-result.ts';
import { KEY_ARGUMENT } from './host-tools.ts';
import type { McpContext, McpToolCall } from './tool-call.ts';

const KEY = 'idempotency_key';

// Parsing with this drops `$schema` and any `anyOf` at the top, which model APIs refuse. The server still checks them.
const PlainSchema = z.object({
  type: z.literal('object').catch('object'),
  properties: z.record(z.string(), z.record(z.string(), z.json()).catch({})).catch({}),
  required: z.array(z.string()).catch([]),
  additionalProperties: z.json().optional(),
  $defs: z.json().optional(),
  definitions: z.json().optional(),
});

type PlainSchema = z.infer<typeof PlainSchema>;
const plainSchemas = new WeakMap<ToolDefinition, PlainSchema>();

const ArrayWithoutItems = z.looseObject({ type: z.literal('array'), items: z.undefined().optional() });

/** Clients act on `readOnlyHint`, so a server's hints are passed on only where the config says that the tool reads. */
export function upstreamTools(caller: Principal, upstreams: Upstreams): Tool[] {
  return upstreams.toolsFor(caller).map(({ name, tier, definition }) => {
    const { title, description, annotations } = definition;
    const inputSchema = plainSchemaOf(definition);
    if (tier === 'read') return { name, title, description, inputSchema, annotations };
    const keyed = { ...inputSchema, properties: { [KEY]: KEY_ARGUMENT, ...inputSchema.properties } };
    return { name, title, description, inputSchema: keyed, annotations: { ...CHANGES, openWorldHint: true } };
  });
}

/** The arguments are the server's own, so only a key that the tool does not take itself is taken out. */
export async function callUpstreamTool(
  context: McpContext,
  server: string,
  call: McpToolCall,
): Promise<CallToolResult> {
  const { parts, authenticate, origin } = context;
  const { name, arguments: given = {} } = call;
  const definition = parts.pins.of(server)?.get(name)?.accepted?.definition;
  const { [KEY]: key, ...rest } = given;
  const takesKey = definition && KEY in plainSchemaOf(definition).properties;
  const body = takesKey ? { name, arguments: given } : { name, arguments: rest, idempotency_key: key ?? undefined };
  return callResult(await parts.gate.call(authenticate, { body, origin }));
}

/** One schema that a client cannot take would cost its user every tool of the gateway. */
function plainSchemaOf(definition: ToolDefinition): PlainSchema {
  const withItems = (_key: string, value: unknown): unknown => {
    const bare = Object(value).type === 'array' ? ArrayWithoutItems.safeParse(value).data : undefined;
    return bare ? { ...bare, items: {} } : value;
  };
  const plain =
    plainSchemas.get(definition) ?? PlainSchema.parse(JSON.parse(JSON.stringify(definition.inputSchema, withItems)));
  plainSchemas.set(definition, plain);
  return plain;
}
