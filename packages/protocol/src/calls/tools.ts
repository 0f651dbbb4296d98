import * as z from 'zod';
import { LIMITS } from '../values/limits.ts';
import { Argument, OnAbort, RunCommandArguments } from './run-command.ts';
import { UPSTREAM_TOOLS } from './upstream.ts';

/** A name that becomes one argument, and can never be read as an option. */
function word(pattern: RegExp, example: string): z.ZodString {
  return z
    .string()
    .max(256)
    .regex(pattern, { error: `expected a name such as ${example}, not starting with "-"` })
    .describe(`Such as ${example}.`);
}

const AbsolutePath = Argument.startsWith('/', { error: 'expected an absolute path' });
const NoArguments = z.strictObject({});

function tool<Name extends string, Arguments extends z.ZodObject>(
  name: Name,
  description: string,
  args: Arguments,
): z.ZodObject<{ tool: z.ZodLiteral<Name>; arguments: Arguments }> {
  return z.object({ tool: z.literal(name), arguments: args }).describe(description);
}

/** A tool with arguments that fit it. */
export const ToolCall = z.discriminatedUnion('tool', [
  tool('run_command', "Run a program on the host's allowlist, with no shell, for at most 30 s.", RunCommandArguments),
  tool(
    'service_control',
    'Start, stop, restart or show a systemd service. The allowlist must permit "systemctl ACTION SERVICE".',
    z.strictObject({
      action: z.enum(['start', 'stop', 'restart', 'status']),
      service: word(/^[A-Za-z0-9_][A-Za-z0-9@:._-]*$/, 'nginx'),
    }),
  ),
  tool(
    'container_ps',
    'List Docker containers. The allowlist must permit "docker ps", or "docker ps -a".',
    z.strictObject({ all: z.boolean().default(false).describe('Stopped containers too.') }),
  ),
  tool(
    'k8s_get',
    'List Kubernetes resources. The allowlist must permit "kubectl get RESOURCE [-n NAMESPACE]".',
    z.strictObject({
      resource: word(/^[a-z][a-z0-9.-]*$/, 'pods'),
      namespace: word(/^[A-Za-z0-9][A-Za-z0-9._-]*$/, 'default').optional(),
    }),
  ),
  tool(
    'package_query',
    'List installed packages, or look one up. The allowlist must permit the command, such as "dpkg -l NAME".',
    z.strictObject({
      manager: z.enum(['dpkg', 'rpm', 'apk', 'pacman', 'dnf']),
      name: word(/^[A-Za-z0-9][A-Za-z0-9._+-]*$/, 'openssl').optional(),
    }),
  ),
  tool(
    'file_read',
    "Read part of a file under the host's readable_paths.",
    z.strictObject({
      path: AbsolutePath.describe('An absolute path, without "..".'),
      offset: z.int().min(0).default(0).describe('The byte to start at: the next_offset of the read before.'),
      max_bytes: z.int().min(4).max(LIMITS.output_bytes).default(65_536),
    }),
  ),
  tool(
    'read_logs',
    "Read the last lines of one of the host's log_files.",
    z.strictObject({
      file: AbsolutePath.optional().describe('One of log_files. Without it, the first that can be read.'),
      lines: z.int().min(1).max(LIMITS.page_lines).default(50),
    }),
  ),
  tool('get_metrics', "Measure the host's CPU, load, memory and disk, and its watched processes.", NoArguments),
  tool('get_system_info', "Show the host's name, system, kernel, uptime and listening ports.", NoArguments),
  tool(
    'list_commands',
    'Show what the host allows: its commands with their forms and tiers, and its readable files.',
    NoArguments,
  ),
]);
export type ToolCall = z.infer<typeof ToolCall>;

/** Opens a lease and runs nothing. Only the gateway asks for it, to cover a trial from its first step to its last. */
const Guard = z.object({ tool: z.literal('guard'), arguments: z.strictObject({ on_abort: OnAbort }) });

/** All that a host can be asked to do. */
export const HostRequest = z.discriminatedUnion('tool', [...ToolCall.options, Guard]);
export type HostRequest = z.infer<typeof HostRequest>;

export const TOOL_NAMES = ToolCall.options.map((option) => option.shape.tool.value);
export const ToolName = z.enum(TOOL_NAMES);
export type ToolName = z.infer<typeof ToolName>;

/** Called as `gateway__<tool>`. */
export const GatewayToolName = z.enum(['list_agents', 'ask_gemma', 'humanize_syslog']);
export type GatewayToolName = z.infer<typeof GatewayToolName>;

function ownOrUpstream(own: readonly string[]): z.ZodString {
  return z.string().refine((name) => own.includes(name) || UPSTREAM_TOOLS.test(name), {
    error: `expected one of ${own.join(', ')}, or an upstream server's <server>__<tool> or <server>__*`,
  });
}

/** What a token's `tools` may name. */
export const ScopedTool = ownOrUpstream([...TOOL_NAMES, ...GatewayToolName.options]);
export type ScopedTool = z.infer<typeof ScopedTool>;

/** What `risk_tiers` may name. */
export const TieredTool = ownOrUpstream(TOOL_NAMES);
