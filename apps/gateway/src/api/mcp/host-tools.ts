import type { CallToolResult, Tool } from '@modelcontextprotocol/server';
import {
  AgentId,
  CallResult,
  describeIssues,
  IdempotencyKey,
  type Principal,
  splitToolName,
  ToolName,
} from '@myrmex/protocol';
import * as z from 'zod';
import { GatewayError } from '../../base/errors.ts';
import type { GatewayPolicy } from '../../base/settings.ts';
import { listTools } from '../../hosts/tool-list.ts';
import { CHANGES, READS } from '../tools/define-tool.ts';
import { inputSchemaOf, joinSchemas, outputSchemaOf } from '../tools/schemas.ts';
import { callResult } from '../tools/tool-result.ts';
import { gateRequestOf, type McpContext, type McpToolCall } from './tool-call.ts';

/** By what a tool can do. Its tier would not serve, as the config may call `run_command` a read. */
const ANNOTATIONS: Record<ToolName, { title: string; readOnlyHint: boolean; openWorldHint: boolean }> = {
  run_command: { title: 'Run a command', ...CHANGES, openWorldHint: true },
  service_control: { title: 'Control a service', ...CHANGES, openWorldHint: false },
  container_ps: { title: 'List containers', ...READS },
  k8s_get: { title: 'List Kubernetes resources', ...READS },
  package_query: { title: 'Look up packages', ...READS },
  file_read: { title: 'Read a file', ...READS },
  read_logs: { title: 'Read a log', ...READS },
  get_metrics: { title: 'Measure a host', ...READS },
  get_system_info: { title: 'Describe a host', ...READS },
  list_commands: { title: 'List allowed commands', ...READS },
};

const Target = z.object({
  agent: z
    .string({ error: "expected a host's id, such as web-1; see list_agents" })
    .pipe(AgentId)
    .describe("The host's id, from list_agents."),
});

const FOR_READS = inputSchemaOf(Target);
const FOR_CHANGES = inputSchemaOf(
  Target.extend({
    idempotency_key: IdempotencyKey.optional().describe(
      'Any text that is new for this action. A retry with the same key and arguments runs nothing, and gives the first result.',
    ),
  }),
);
export const KEY_ARGUMENT = FOR_CHANGES.properties.idempotency_key ?? {};
const OUTPUT = outputSchemaOf(CallResult);

export function hostTools(caller: Principal, policy: GatewayPolicy): Tool[] {
  return listTools(caller, policy).map(({ name, description, input_schema }) => {
    const annotations = ANNOTATIONS[ToolName.parse(name)];
    const inputSchema = joinSchemas(annotations.readOnlyHint ? FOR_READS : FOR_CHANGES, input_schema);
    return { name, title: annotations.title, description, inputSchema, outputSchema: OUTPUT, annotations };
  });
}

export async function callHostTool(
  { parts, authenticate, origin }: McpContext,
  call: McpToolCall,
): Promise<CallToolResult> {
  requireOneAgent(call);
  return callResult(await parts.gate.call(authenticate, { body: gateRequestOf(call), origin }));
}

function requireOneAgent({ name, arguments: given = {} }: McpToolCall): void {
  const named = splitToolName(name)?.agentId;
  const target = Target.safeParse({ agent: named, ...given });
  if (!target.success) throw new GatewayError('BAD_REQUEST', describeIssues(target.error));
  if (named !== undefined && named !== target.data.agent) {
    throw new GatewayError('BAD_REQUEST', `agent: "${target.data.agent}" is not the host in the tool's name; give one`);
  }
}
