import type { Writable } from 'node:stream';

/** What is written until this turn's promises have settled leaves in one system call, and under TLS in one record. */
export function writeTogether(stream: Writable): void {
  if (stream.writableCorked) return;
  stream.cork();
  process.nextTick(() => stream.uncork());
}
