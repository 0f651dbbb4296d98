import { NO_CALL_ID } from '@myrmex/client';
import { type CallResult, counted, GATEWAY, isUpstreamCall, printable } from '@myrmex/protocol';
import type { Output } from '../terminal/output.ts';

export async function reportCall(result: CallResult, output: Output): Promise<void> {
  if (output.json) output.printJson(result);
  else if (result.data && result.stdout === '') output.printJson(result.data);
  // The gateway's own tools give a model's words, and no program's bytes.
  else if (result.agent_id === GATEWAY) output.print(result.stdout.split('\n').slice(0, -1));
  else output.relay('stdout', result.stdout);
  // Where both streams go to one place, stdout comes first.
  await output.flush();

  const notes = output.json ? [] : notesOn(result);
  if (!output.json) {
    const endsMidLine = result.stderr !== '' && !result.stderr.endsWith('\n');
    output.relay('stderr', endsMidLine && (result.error || notes.length > 0) ? `${result.stderr}\n` : result.stderr);
  }
  if (result.error) output.explain(result.error);
  output.note(...notes.map((note) => `myrmex: ${note}`));
}

function notesOn(result: CallResult): string[] {
  const { status, call_id, lease_id, truncated, lossy, output_missing, stdout_bytes, stderr_bytes } = result;
  const written = `${stdout_bytes} bytes to stdout and ${stderr_bytes} to stderr`;
  const mayLearn = status === 'pending_approval' || (status === 'unknown' && !isUpstreamCall(result));
  const isOpen = mayLearn && call_id !== NO_CALL_ID;
  const blocks: unknown[] = isUpstreamCall(result) && Array.isArray(result.data?.content) ? result.data.content : [];
  const isMoreThanText = result.stdout !== '' && blocks.some((block) => Object(block).type !== 'text');
  return [
    truncated && `the output is truncated: its middle was left out. The command wrote ${written}.`,
    lossy && 'the output held bytes that are not UTF-8. They were replaced with U+FFFD.',
    output_missing && `the output was not kept. The command wrote ${written}.`,
    isMoreThanText && 'the result has more than text. To get all of it, use -o json.',
    lease_id &&
      `the call opened lease ${lease_id}.${status === 'success' ? ` To end it now: myrmex lease release ${lease_id}` : ''}`,
    isOpen && `the status is ${status}. Ask again with: myrmex call --result ${call_id}`,
  ].filter((note) => typeof note === 'string');
}

/** Reports one of several hosts. Its output is indented and escaped, so it cannot pass for another's or the summary. */
export function reportHost(result: CallResult, output: Output): void {
  const { agent_id, status, stdout, stderr, data, error } = result;
  const name = printable(agent_id);
  if (!output.json) {
    const body = data && stdout === '' ? JSON.stringify(data, null, 2) : stdout;
    void output.write(`${name}: ${status}\n${prefixed('  ', body)}`);
    output.writeError(prefixed(`${name}: `, stderr));
  }
  const explanation = [error?.message, error?.detail, ...(output.json ? [] : notesOn(result))];
  for (const text of explanation) output.writeError(prefixed(`${name}: `, text ?? ''));
}

/** Such as `3 hosts: 2 success, 1 failure (web-2)`. */
export function hostsSummary(results: readonly CallResult[]): string {
  const groups = [...new Set(results.map(({ status }) => status))].map((status) => {
    const hosts = results.filter((result) => result.status === status).map(({ agent_id }) => agent_id);
    return `${hosts.length} ${status}${status === 'success' ? '' : ` (${hosts.join(', ')})`}`;
  });
  return `${counted(results.length, 'host')}: ${groups.join(', ')}`;
}

function prefixed(prefix: string, text: string): string {
  const lines = text.split(/\r?\n/);
  if (lines.at(-1) === '') lines.pop();
  return lines.map((line) => `${prefix}${line.split('\t').map(printable).join('\t')}\n`).join('');
}
