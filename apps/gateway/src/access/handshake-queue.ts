import type { Server, Socket } from 'node:net';
import { MessageChannel } from 'node:worker_threads';
import { LIMITS, PATIENT_PROTOCOL } from '@myrmex/protocol';
import { openFileLimit, Strangers } from './strangers.ts';
import { Turns } from './turns.ts';
import { UnprovedAgents } from './unproved-agents.ts';

/** Few clients say more than this before the server's first answer, so only a few such are kept. None says the most. */
const HELLO_BYTES = { usual: 4096, most: 65_536 };
const LONG_HELLOS = 256;
/** Node.js accepts one connection in a turn of its event loop. Handshakes stand back for so long while more keep coming. */
const ACCEPTING_MS = 100;
/** Hosts that are let in together go on together, and share the signed head and the sync of their entries in the log. */
const PER_TURN = 8;
/** The queue grows only until connections of all kinds have this part of the descriptors. */
const DESCRIPTOR_SHARE = 3 / 4;
const LEAST_ROOM = 32;
const LOOK_AGAIN_MS = 20;

/**
 * A TLS handshake takes milliseconds of the event loop, and a fleet returns all at once. So each connection is accepted
 * at once, and waits here while a few handshakes are begun in each turn of the loop. A client that has left costs none.
 */
export class HandshakeQueue {
  readonly #room: Strangers;
  readonly #longHellos = new Strangers({ connections: () => LONG_HELLOS });
  /** Agents that have said that they will wait. */
  readonly #patient = new Turns<() => void>('oldest first');
  /** Callers, other gateways and older agents. The newest is the least likely to give up during its handshake. */
  readonly #hurried = new Turns<() => void>('newest first');
  readonly #lines = [this.#hurried, this.#patient];
  readonly #unproved: UnprovedAgents;
  /**
   * A message comes while the loop polls, so Node.js has let go of a handshake's answer before it reads the reply. In an
   * immediate it would not have, and would add 16 KB to the buffers of each quick client for good.
   */
  readonly #wake = new MessageChannel();
  #lookingAgain: NodeJS.Timeout | undefined;
  #connections = 0;
  #isClosed = false;
  #isServing = false;
  #hasAccepted = false;
  #servedAtMs = 0;

  /** The server's listeners for `connection`, of which Node.js's own begins TLS, now hear of each one in its turn. */
  constructor(server: Server, strangers: Strangers) {
    this.#unproved = new UnprovedAgents(strangers);
    const listeners = server.listeners('connection');
    const begin = (socket: Socket): void => {
      for (const listener of listeners) listener.call(server, socket);
    };
    const descriptors = Math.floor(openFileLimit() * DESCRIPTOR_SHARE);
    const room = (): number => Math.max(LEAST_ROOM, descriptors - (this.#connections - this.#room.size));
    this.#room = new Strangers({ connections: () => Math.min(LIMITS.waiting_connections, room()) });
    this.#wake.port1.on('message', () => this.#serve()).unref();
    server.removeAllListeners('connection').on('connection', (socket: Socket) => this.#admit(socket, begin));
  }

  /** The server waits for every connection as it closes, and does not know how to end these. */
  close(): void {
    this.#isClosed = true;
    this.#room.dropAll();
    this.#wake.port1.close();
  }

  readonly #countClosed = (): void => {
    this.#connections--;
  };

  #admit(socket: Socket, begin: (socket: Socket) => void): void {
    const { remoteAddress: address } = socket;
    if (address === undefined || this.#isClosed) return void socket.destroy();
    let hello: Buffer | undefined;
    let line: Turns<() => void> | undefined;
    const drop = (): void => void socket.destroy();
    const timer = setTimeout(drop, LIMITS.waiting_seconds * 1000).unref();
    const leave = (): void => {
      clearTimeout(timer);
      line?.remove(address, start);
    };
    const start = (): void => {
      leave();
      if (socket.destroyed || !hello) return;
      this.#room.trust(socket);
      this.#longHellos.trust(socket);
      socket.off('data', hear).off('end', drop).off('error', drop).off('close', leave);
      socket.pause().unshift(hello);
      if (line === this.#patient) this.#unproved.add(socket);
      begin(socket);
    };
    // It goes on reading, since nothing else shows that the client has left.
    const hear = (chunk: Buffer): void => {
      hello = hello ? Buffer.concat([hello, chunk]) : chunk;
      if (hello.length > HELLO_BYTES.most) return void socket.destroy();
      if (hello.length > HELLO_BYTES.usual && !this.#longHellos.has(socket)) this.#longHellos.admit(socket);
      if (line) return;
      line = chunk.includes(PATIENT_PROTOCOL) ? this.#patient : this.#hurried;
      line.add(address, start);
      this.#serveSoon();
    };
    socket.on('data', hear).on('end', drop).on('error', drop).on('close', leave).on('close', this.#countClosed);
    this.#room.admit(socket);
    this.#connections++;
    this.#hasAccepted = true;
  }

  #serveSoon(): void {
    if (this.#isServing) return;
    this.#isServing = true;
    setImmediate(() => this.#wake.port2.postMessage(undefined));
  }

  #serve(): void {
    this.#isServing = false;
    if (!this.#hasAccepted || performance.now() - this.#servedAtMs > ACCEPTING_MS) {
      this.#servedAtMs = performance.now();
      for (let served = 0; served < PER_TURN; served++) this.#serveOne();
    }
    this.#hasAccepted = false;
    clearTimeout(this.#lookingAgain);
    if (this.#nextLine()) this.#serveSoon();
    else if (!this.#patient.isEmpty) this.#lookingAgain = setTimeout(() => this.#serveSoon(), LOOK_AGAIN_MS);
  }

  #nextLine(): Turns<() => void> | undefined {
    return this.#lines.find((line) => !line.isEmpty && (line === this.#hurried || this.#unproved.hasRoom()));
  }

  /** The two lines take turns, since anyone can join either. */
  #serveOne(): void {
    const line = this.#nextLine();
    if (line === this.#lines[0]) this.#lines.reverse();
    line?.next()?.();
  }
}
