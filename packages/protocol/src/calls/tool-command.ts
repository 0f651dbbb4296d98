import { utf8Length } from '../values/utf8-length.ts';
import type { Tier } from './tier.ts';
import type { HostRequest, ToolCall } from './tools.ts';

/** The tools that the agent answers itself, without starting a program. */
export type BuiltInCall = Extract<
  ToolCall,
  { tool: 'file_read' | 'read_logs' | 'get_metrics' | 'get_system_info' | 'list_commands' }
>;

export interface ToolCommand {
  argv: string[];
  stdin?: string | undefined;
  dryRun?: boolean | undefined;
}

const PACKAGE_LISTS = {
  dpkg: ['dpkg', '-l'],
  rpm: ['rpm', '-qa'],
  apk: ['apk', 'info'],
  pacman: ['pacman', '-Q'],
  // Without the dashes, dnf5 looks for a package of that name.
  dnf: ['dnf', 'list', '--installed'],
};

/** The command that a call comes down to, which the allowlist then judges. A built-in tool or a guard has none. */
export function commandOf({ tool, arguments: given }: HostRequest): ToolCommand | undefined {
  switch (tool) {
    case 'run_command':
      return { argv: [given.name, ...given.args], stdin: given.stdin, dryRun: given.dry_run };
    case 'service_control':
      return { argv: ['systemctl', given.action, given.service] };
    case 'container_ps':
      return { argv: ['docker', 'ps', ...(given.all ? ['-a'] : [])] };
    case 'k8s_get':
      return { argv: ['kubectl', 'get', given.resource, ...(given.namespace ? ['-n', given.namespace] : [])] };
    case 'package_query':
      return { argv: [...PACKAGE_LISTS[given.manager], ...(given.name ? [given.name] : [])] };
    default:
      return undefined;
  }
}

export function onAbortOf({ tool, arguments: given }: HostRequest): string[][] {
  return tool === 'run_command' || tool === 'guard' ? (given.on_abort ?? []) : [];
}

/** Where neither the host's allowlist nor the gateway's `risk_tiers` names one. */
export function defaultTier(tool: HostRequest['tool']): Tier {
  return tool === 'run_command' || tool === 'service_control' ? 'write' : 'read';
}

/** What both logs say was asked for. The gateway holds each receipt against its own copy. */
export interface RequestRecord {
  tool: string;
  argv: string[] | undefined;
  /** The arguments of a built-in tool, which has no argv. */
  arguments: object | undefined;
  on_abort: string[][] | undefined;
  dry_run: true | undefined;
  stdin_bytes: number;
  stdin_sha256: string;
}

export function recordOf(call: HostRequest, sha256: (text: string) => string): RequestRecord {
  const command = commandOf(call);
  const stdin = command?.stdin ?? '';
  const onAbort = onAbortOf(call);
  return {
    tool: call.tool,
    argv: command?.argv,
    arguments: command || call.tool === 'guard' ? undefined : call.arguments,
    on_abort: onAbort.length > 0 ? onAbort : undefined,
    dry_run: command?.dryRun || undefined,
    stdin_bytes: utf8Length(stdin),
    stdin_sha256: sha256(stdin),
  };
}
