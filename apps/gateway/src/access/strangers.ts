import { EventEmitter } from 'node:events';
import { readFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { LIMITS } from '@myrmex/protocol';

const WEIGH_MS = 100;
/** An address with more than this part of the room pays for newcomers. A few hosts behind one NAT stay below it. */
const CROWD_SHARE = 1 / 16;

export interface StrangerLimits {
  connections(): number;
  /** Left out where something else bounds what each may send. */
  bytes?: number;
}

/** Strangers get at most half of the descriptors, so that the process can always accept and open more. */
export function strangerLimits(): StrangerLimits {
  const connections = Math.min(LIMITS.unproved_connections, Math.floor(openFileLimit() / 2));
  return { connections: () => connections, bytes: LIMITS.unproved_bytes };
}

/**
 * Bounds the connections that have shown no credential yet, whatever stage they are at: TCP, TLS, HTTP or the tunnel's
 * handshake. A newcomer is never refused, since it may be one of ours. Those that have had the most time make room.
 */
export class Strangers extends EventEmitter<{ left: [socket: Socket, isTrusted: boolean] }> {
  readonly #limits: StrangerLimits;
  /** Oldest first. They are known by their ends, since under TLS a request has another socket object. */
  readonly #byEnds = new Map<string, { socket: Socket; address: string; onClose(): void }>();
  readonly #endsByAddress = new Map<string, Set<string>>();
  #weighing: NodeJS.Timeout | undefined;

  constructor(limits: StrangerLimits) {
    super();
    this.#limits = limits;
  }

  get size(): number {
    return this.#byEnds.size;
  }

  /** Takes each connection as the server accepts it. */
  admit(socket: Socket): void {
    const { remoteAddress: address } = socket;
    if (address === undefined) return void socket.destroy();
    const ends = endsOf(socket);
    this.#drop(ends);
    if (this.#byEnds.size >= this.#limits.connections()) this.#dropOne();
    const onClose = (): void => this.#forget(ends);
    this.#byEnds.set(ends, { socket: socket.on('close', onClose), address, onClose });
    this.#endsByAddress.set(address, (this.#endsByAddress.get(address) ?? new Set<string>()).add(ends));
    const { bytes } = this.#limits;
    if (bytes !== undefined) this.#weighing ??= setInterval(() => this.#weigh(bytes), WEIGH_MS).unref();
  }

  has(socket: Socket): boolean {
    return this.#byEnds.has(endsOf(socket));
  }

  /** The connection has shown a credential, and no longer makes room for anyone. */
  trust(socket: Socket): void {
    this.#forget(endsOf(socket), true);
  }

  dropAll(): void {
    for (const ends of this.#byEnds.keys()) this.#drop(ends);
  }

  #dropOne(): void {
    let crowd = new Set<string>();
    for (const ends of this.#endsByAddress.values()) if (ends.size > crowd.size) crowd = ends;
    const [oldest] = crowd.size > this.#limits.connections() * CROWD_SHARE ? crowd : this.#byEnds.keys();
    if (oldest) this.#drop(oldest);
  }

  /** Whatever has passed may still be held, as half a body or an unread answer. A handshake is too small to be dropped. */
  #weigh(bytes: number): void {
    const connections = this.#limits.connections();
    let total = 0;
    for (const { socket } of this.#byEnds.values()) total += bytesOf(socket);
    for (const [ends, { socket }] of this.#byEnds) {
      if (total <= bytes) return;
      if (bytesOf(socket) <= bytes / connections) continue;
      total -= bytesOf(socket);
      this.#drop(ends);
    }
  }

  #drop(ends: string): void {
    this.#byEnds.get(ends)?.socket.destroy();
    this.#forget(ends);
  }

  #forget(ends: string, isTrusted = false): void {
    const stranger = this.#byEnds.get(ends);
    if (!stranger) return;
    const { socket, address, onClose } = stranger;
    socket.off('close', onClose);
    this.#byEnds.delete(ends);
    const others = this.#endsByAddress.get(address);
    others?.delete(ends);
    if (others?.size === 0) this.#endsByAddress.delete(address);
    this.emit('left', socket, isTrusted);
    if (this.#byEnds.size > 0) return;
    clearInterval(this.#weighing);
    this.#weighing = undefined;
  }
}

export function endsOf({ remoteAddress, remotePort, localAddress }: Socket): string {
  return `${remoteAddress} ${remotePort} ${localAddress}`;
}

function bytesOf({ bytesRead, bytesWritten }: Socket): number {
  return bytesRead + bytesWritten;
}

export function openFileLimit(): number {
  try {
    return Number(/^Max open files +(\d+)/m.exec(readFileSync('/proc/self/limits', 'utf8'))?.[1] ?? Infinity);
  } catch {
    // Only Linux has this file.
    return Infinity;
  }
}
