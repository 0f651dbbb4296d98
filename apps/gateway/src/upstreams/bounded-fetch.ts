import type { FetchLike } from '@modelcontextprotocol/client';
import { LIMITS } from '@myrmex/protocol';
import { tooLarge, UpstreamFault, type Wire } from './allowance.ts';

const MOST_OPEN = 3 * LIMITS.upstream_parallel_calls;
/** A server can make the SDK open requests, by asking it things or by ending its streams. */
const MESSAGES_PER_REQUEST = 50;
const LINES_PER_EVENT = 3;

/** The SDK reads whatever comes, whole. Through this it gets bounded bodies, and reaches no origin but the server's. */
export function boundedFetch(origin: string, wire: Wire): FetchLike {
  let open = 0;
  return async (url, init) => {
    try {
      if (new URL(url).origin !== origin) throw new UpstreamFault('it sent the gateway to another origin');
      if (open >= MOST_OPEN) throw new UpstreamFault('it leaves too many requests open');
      wire.allowance.spend(0, MESSAGES_PER_REQUEST);
    } catch (error) {
      wire.fail(error);
      throw error;
    }
    open++;
    let reading: Promise<unknown> = Promise.resolve();
    try {
      const response = await fetch(url, { ...init, redirect: 'manual' });
      if (!response.body) return response;
      const isEvents = /^text\/event-stream/i.test(response.headers.get('content-type') ?? '');
      const isEndless = isEvents && response.status === 200 && (init?.method ?? 'GET') === 'GET';
      const { readable, writable } = meter(wire, { isEvents, isEndless });
      reading = response.body.pipeTo(writable).catch(() => {});
      return new Response(readable, response);
    } finally {
      void reading.then(() => open--);
    }
  };
}

/** The size of an endless stream is bounded for each event, and that of any other body as a whole. */
function meter(wire: Wire, kind: { isEvents: boolean; isEndless: boolean }): TransformStream<Uint8Array, Uint8Array> {
  let [size, before, hasBegun] = [0, '', false];
  function count(chunk: Uint8Array): void {
    const text = Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length).toString('latin1');
    wire.allowance.spend(chunk.length, kind.isEvents ? (text.match(/\r\n?|\n/g)?.length ?? 0) / LINES_PER_EVENT : 0);
    // One small array would be a flood in a single message, and no answer to one request is an array.
    if (!hasBegun && /^\s*\[/.test(text)) throw new UpstreamFault('it answered with a batch');
    hasBegun ||= /\S/.test(text);
    size += chunk.length;
    if (size > LIMITS.upstream_message_bytes) throw tooLarge();
    if (!kind.isEndless) return;
    const seen = before + text;
    const end = Math.max(...['\n\n', '\n\r\n', '\r\r'].map((blank) => seen.lastIndexOf(blank)));
    if (end >= 0) size = seen.length - end;
    before = seen.slice(-2);
  }
  return new TransformStream({
    transform(chunk, controller) {
      try {
        count(chunk);
        controller.enqueue(chunk);
      } catch (error) {
        wire.fail(error);
        controller.error(error);
      }
    },
  });
}
