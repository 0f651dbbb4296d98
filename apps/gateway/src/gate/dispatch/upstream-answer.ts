import { errorInfo, shorten, silentEnding, utf8Length } from '@myrmex/protocol';
import { nestsTooDeeply } from '../../upstreams/definitions.ts';
import type { Answer } from '../../upstreams/session.ts';
import type { Reported } from './receipts.ts';

/** A server signs nothing, so this is its word alone. That goes into the output, and never into the logged error. */
export function readUpstreamAnswer(answer: Answer, duration_ms: number): Reported {
  if ('lost' in answer) return { ...lostUpstream(answer.lost), duration_ms };
  if ('refusal' in answer) {
    const stderr = `${shorten(answer.refusal, 16_384)}\n`;
    const error = errorInfo('UPSTREAM_FAILED', 'the server answered the call with an error');
    return { ...silentEnding('failure', error), duration_ms, stderr, stderr_bytes: utf8Length(stderr), receipts: [] };
  }
  const { content, structuredContent, isError } = answer.result;
  const data = { content, ...(structuredContent !== undefined && { structuredContent }) };
  if (nestsTooDeeply(data)) return { ...lostUpstream('its result is nested too deeply'), duration_ms };
  const texts = content.flatMap((block) => (block.type === 'text' ? [block.text] : []));
  const stdout = texts.map((text) => (text.endsWith('\n') ? text : `${text}\n`)).join('');
  const ending = isError
    ? silentEnding('failure', errorInfo('UPSTREAM_FAILED', 'the tool reported an error'))
    : silentEnding('success');
  return { ...ending, duration_ms, stdout, stdout_bytes: utf8Length(stdout), data, receipts: [] };
}

export function lostUpstream(why: string): Reported {
  const advice =
    'An upstream server cannot be asked what became of a call. Check its effects before you send it again.';
  const error = errorInfo('UPSTREAM_LOST', `the call may have run: ${why}`, advice);
  return { ...silentEnding('unknown', error), receipts: [] };
}
