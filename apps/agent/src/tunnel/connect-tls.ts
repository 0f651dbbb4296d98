import { type ConnectionOptions, connect, type TLSSocket } from 'node:tls';
import { LIMITS, PATIENT_PROTOCOL } from '@myrmex/protocol';

export const CONNECT_MS = 15_000;
/** Longer than the gateway keeps anyone waiting, so that it begins no handshake that the agent is about to give up. */
const PATIENT_MS = LIMITS.waiting_seconds * 1000 + CONNECT_MS;
/** Node.js then probes each second, and gives up after ten. So a machine that dies is noticed about as soon as ever. */
const KEEP_ALIVE_MS = 5000;

export function noAnswer(ms = CONNECT_MS): Error {
  return new Error(`no answer in ${ms / 1000} s`);
}

/**
 * Begins a TLS connection, which fails if its handshake takes too long. With `canWait` it tells the gateway that others
 * may go first, and keeps its place in the queue: a fleet that gave up and came again would only make the rush longer.
 */
export function connectTls(options: ConnectionOptions, canWait: boolean): TLSSocket {
  const socket = connect({ ...options, ...(canWait && { ALPNProtocols: [PATIENT_PROTOCOL, 'http/1.1'] }) });
  let timer: NodeJS.Timeout | undefined;
  const giveUpAfter = (ms: number): void => {
    clearTimeout(timer);
    timer = setTimeout(() => socket.destroy(noAnswer(ms)), ms);
  };
  giveUpAfter(CONNECT_MS);
  if (canWait) {
    socket.once('connect', () => {
      socket.setKeepAlive(true, KEEP_ALIVE_MS);
      giveUpAfter(PATIENT_MS);
    });
  }
  socket.once('close', () => clearTimeout(timer));
  return socket.once('secureConnect', () => {
    clearTimeout(timer);
    // From here on, heartbeats say how long a silence may last.
    socket.setKeepAlive(false);
  });
}
