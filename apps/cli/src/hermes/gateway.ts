import type { Client } from '@myrmex/client';
import { CallStatus, ErrorInfo } from '@myrmex/protocol';
import * as z from 'zod';
import { CliError } from '../base/cli-error.ts';
import type { Context } from '../base/command.ts';
import { findBackground, outdatedNote } from '../gateway/background-record.ts';
import { connect, isGatewayNamed, type Login, resolveLogin } from '../gateway/connection.ts';
import { ensureBackground } from '../local/background.ts';
import { forward } from '../mcp/forward.ts';

const ToolResult = z.looseObject({ status: CallStatus, error: ErrorInfo.optional() });
export type ToolResult = z.infer<typeof ToolResult>;

export interface Gateway {
  client: Client;
  /** Only the local gateway has one: its admin, who is the person at this Hermes. It does nothing but decide. */
  approver?: Client;
  /** Why it may start no campaign, if Myrmex has been upgraded under it. */
  outdated?: string | undefined;
  /** Tools go over MCP, where the gate holds every execution for a grant. */
  callTool(name: string, given: object): Promise<ToolResult>;
  close(): void;
}

export async function reachGateway(
  { flags, environment }: Context,
  { mayStart }: { mayStart: boolean },
): Promise<Gateway> {
  if (isGatewayNamed(flags, environment)) return open(resolveLogin(flags, environment));
  const record = mayStart ? await ensureBackground(environment) : findBackground(environment);
  if (!record) throw new CliError('LOCAL_FAILED', 'the local gateway is not running');
  const assistant = open({ url: record.url, token: record.assistant_token });
  const admin = open(record);
  const close = (): void => {
    assistant.close();
    admin.close();
  };
  return { ...assistant, approver: admin.client, outdated: outdatedNote(record), close };
}

function open(login: Login): Gateway {
  const { client, options, close } = connect(login);
  async function callTool(name: string, given: object): Promise<ToolResult> {
    const request = { id: 1, method: 'tools/call', params: { name, arguments: given } };
    const body = JSON.stringify({ jsonrpc: '2.0', ...request });
    const answer = await forward(options, { request, body, revision: undefined });
    if ('error' in answer) throw new CliError('USAGE', answer.error.message);
    return ToolResult.parse(answer.result.structuredContent);
  }
  return { client, callTool, close };
}
