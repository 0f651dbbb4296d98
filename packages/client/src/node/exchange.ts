import type { ClientRequest, IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import { codeOf, LIMITS } from '@myrmex/protocol';
import { readUpTo, UnprovedError } from '@myrmex/protocol/node';
import { type HttpRequest, type HttpResponse, TransportError } from '../http/transport.ts';
import type { Trust } from './trust.ts';

const CONNECT_DEADLINE_MS = 10_000;
/** The largest answer is a call's result, which came to the gateway in one frame. */
const MAX_ANSWER_BYTES = 2 * LIMITS.frame_bytes;

/**
 * Runs one request. Node.js writes nothing, not even headers, before `end()`. That is held back until the socket is
 * connected and trusted, which keeps the token from strangers and makes "never sent" a certainty.
 */
export function exchange(
  outgoing: ClientRequest,
  { url, body, deadlineMs, meanwhile }: HttpRequest,
  trust: Trust,
): Promise<HttpResponse> {
  const isHttps = url.protocol === 'https:';
  let sent = false;
  const timers: NodeJS.Timeout[] = [];
  return new Promise<HttpResponse>((resolve, reject) => {
    const fail = (error: Error): void => {
      const unsent = error instanceof UnprovedError ? 'unproved' : 'unsent';
      const failure = sent ? 'unanswered' : unsent;
      reject(error instanceof TransportError ? error : new TransportError(failure, reasonOf(error), { cause: error }));
      outgoing.destroy();
    };
    const failAfter = (ms: number): NodeJS.Timeout =>
      setTimeout(() => fail(new Error(`timed out after ${ms / 1000} s`)), ms);
    const connecting = failAfter(CONNECT_DEADLINE_MS);
    timers.push(connecting, failAfter(deadlineMs));

    const write = (socket: Socket): void => {
      clearTimeout(connecting);
      const distrust = isHttps && socket instanceof TLSSocket ? trust.whyNot(socket) : undefined;
      if (!socket.writable || socket.readableEnded) fail(new Error('the connection was closed'));
      else if (distrust) fail(new TransportError('untrusted', distrust));
      else {
        sent = true;
        outgoing.end(body, meanwhile);
      }
    };
    outgoing.on('error', fail);
    outgoing.on('response', (incoming) => readResponse(incoming).then(resolve, fail));
    outgoing.on('socket', (socket) => {
      // A channel is proved before a request gets it.
      if (outgoing.reusedSocket || !isHttps) write(socket);
      else socket.once('secureConnect', () => write(socket));
    });
  }).finally(() => timers.forEach(clearTimeout));
}

async function readResponse(incoming: IncomingMessage): Promise<HttpResponse> {
  const { bytes, isCut } = await readUpTo(incoming, MAX_ANSWER_BYTES);
  if (isCut) throw new Error(`the answer is larger than ${MAX_ANSWER_BYTES} bytes`);
  return { status: incoming.statusCode ?? 0, body: bytes.toString() };
}

const REASONS: Readonly<Record<string, string>> = {
  ABORT_ERR: 'the request was cut off',
  ECONNREFUSED: 'connection refused',
  ECONNRESET: 'the connection was closed',
  EPIPE: 'the connection was closed',
  ENOTFOUND: 'no such host',
  ERR_SSL_TLSV13_ALERT_CERTIFICATE_REQUIRED: 'it demands a client certificate; pass --cert',
  ERR_SSL_TLSV1_ALERT_UNKNOWN_CA: "it does not know the client certificate's authority",
  ERR_SSL_WRONG_VERSION_NUMBER: 'it does not speak TLS; on loopback, try http://',
  ERR_SSL_PACKET_LENGTH_TOO_LONG: 'it does not speak TLS; on loopback, try http://',
};

function reasonOf(error: Error): string {
  const code = String(codeOf(error));
  // Where a name has several addresses and all fail, the message is empty.
  return REASONS[code] ?? (error.message.trim() || code);
}
