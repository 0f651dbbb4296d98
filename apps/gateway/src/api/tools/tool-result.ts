import type { CallToolResult } from '@modelcontextprotocol/server';
import { type CallResult, type CallStatus, type ErrorInfo, isUpstreamCall } from '@myrmex/protocol';
import * as z from 'zod';

/** The most characters of each stream in the text block. A `file_read` of the default size fits. */
const TEXT_CHARACTERS = 65_536;

// The client's SDK has checked each block, when the server sent it.
const UpstreamData = z.looseObject({ content: z.custom<CallToolResult['content']>(Array.isArray) });

/** Even `pending_approval` is an error, so that a client which looks no further never takes it for done. */
export function callResult(result: CallResult): CallToolResult {
  const { error, data, stdout, stderr } = result;
  if (data && isUpstreamCall(result)) return upstreamResult(result);
  const lines = [
    headline(result),
    error && errorText(error),
    nextStep(result),
    result.truncated && 'The host left out part of the output.',
    result.output_missing && 'The output was not kept.',
    data && section('data', JSON.stringify(data)),
    stdout && section('stdout', stdout),
    stderr && section('stderr', stderr),
  ];
  return toolResult(result, lines.filter(Boolean).join('\n'));
}

/** The server's own blocks, such as images. The structured part is the gateway's, so a server cannot forge a status. */
function upstreamResult(result: CallResult): CallToolResult {
  const { content, ...data } = UpstreamData.parse(result.data);
  const own = toolResult({ ...result, ...{ data } }, headline(result));
  return { ...own, content: own.isError || content.length === 0 ? [...content, ...own.content] : content };
}

export function dataResult(data: object): CallToolResult {
  const structured = { status: 'success', ...data } as const;
  return toolResult(structured, JSON.stringify(structured));
}

export function pendingResult(data: object, error: ErrorInfo): CallToolResult {
  return toolResult({ status: 'pending_approval', ...data, error }, errorText(error));
}

/** The result of a request that has no call to report on. */
export function errorResult(status: CallStatus, error: ErrorInfo): CallToolResult {
  return toolResult({ status, error }, errorText(error));
}

function toolResult(structuredContent: { status: CallStatus; error?: ErrorInfo }, text: string): CallToolResult {
  return { content: [{ type: 'text', text }], structuredContent, isError: structuredContent.status !== 'success' };
}

function headline({ status, tool, agent_id, exit_code, call_id }: CallResult): string {
  return `${status}: ${tool} on ${agent_id} (${exit_code === null ? '' : `exit code ${exit_code}, `}call_id ${call_id})`;
}

function errorText({ code, message, detail }: ErrorInfo): string {
  return `${code}: ${message}${detail ? `\n${detail}` : ''}`;
}

function nextStep({ status, call_id, error }: CallResult): string | undefined {
  // Its error says what to do, and there is no host to wait for.
  if (error?.code === 'UPSTREAM_LOST') return undefined;
  switch (status) {
    case 'pending_approval':
      return [
        'Nothing has run yet, and you cannot approve it yourself. Once approved it runs, so do not send it again.',
        `Collect the result with get_result ${JSON.stringify({ call_id, wait_seconds: 30 })}.`,
      ].join(' ');
    case 'unknown':
      return `It may have run, so do not send it again. Once the host is back, ask get_result ${JSON.stringify({ call_id })}.`;
    case 'denied':
    case 'unreachable':
      return 'Nothing ran.';
    default:
      return undefined;
  }
}

function section(name: string, text: string): string {
  const excess = text.length - TEXT_CHARACTERS;
  if (excess <= 0) return `--- ${name} ---\n${text}`;
  const [head, tail] = [text.slice(0, TEXT_CHARACTERS / 2), text.slice(-TEXT_CHARACTERS / 2)];
  const gap = `[${excess} characters are left out here; structuredContent has them]`;
  return `--- ${name} ---\n${head}\n${gap}\n${tail}`.toWellFormed();
}
