import type * as z from 'zod';
import { describeIssues } from '../values/error-code.ts';
import { messageOf } from '../values/error-text.ts';
import { parseBoundedJson } from '../values/json.ts';
import { TUNNEL_VERSION } from './frames.ts';

const HANDSHAKE_MS = 15_000;
const SILENT_BEATS_ALLOWED = 2.5;

/** The part of a WebSocket that a link needs. */
export interface Socket {
  send(text: string): void;
  close(): void;
  terminate(): void;
  on(event: 'message', listener: (data: { toString(): string }) => void): unknown;
  on(event: 'error', listener: (error: Error) => void): unknown;
  on(event: 'close', listener: () => void): unknown;
}

/** One tunnel connection, at either end: checked frames, heartbeats, and one ending with a reason. */
export class Link<Incoming, Outgoing extends { type: string }> {
  /** Resolves with the reason, once the link has ended. */
  readonly closed: Promise<string>;
  readonly #socket: Socket;
  readonly #schema: z.ZodType<Incoming>;
  readonly #beforeWrite: (() => void) | undefined;
  readonly #early: Incoming[] = [];
  #listener: ((frame: Incoming) => void) | undefined;
  #rejectNext: ((error: Error) => void) | undefined;
  #reason: string | undefined;
  #resolveClosed: (reason: string) => void = () => {};
  #deadline: NodeJS.Timeout;
  #beat: NodeJS.Timeout | undefined;

  constructor(socket: Socket, schema: z.ZodType<Incoming>, beforeWrite?: () => void) {
    this.#beforeWrite = beforeWrite;
    this.#socket = socket;
    this.#schema = schema;
    this.closed = new Promise((resolve) => {
      this.#resolveClosed = resolve;
    });
    this.#deadline = setTimeout(() => this.cut('the handshake did not finish in time'), HANDSHAKE_MS);
    socket.on('message', (data) => this.#deliver(() => this.#parse(data.toString())));
    socket.on('error', (error) => this.cut(error.message));
    socket.on('close', () => this.#end('the other side closed the connection'));
  }

  get isOpen(): boolean {
    return this.#reason === undefined;
  }

  send(frame: Outgoing): void {
    if (this.isOpen) this.#write(frame);
  }

  /** Waits for the next frame of the handshake. It rejects if the link ends first. */
  next(): Promise<Incoming> {
    return new Promise((resolve, reject) => {
      const waiting = this.#early.shift();
      if (waiting) return resolve(waiting);
      if (!this.isOpen) return reject(new Error(this.#reason));
      // Waiting on `closed` would keep the frame for as long as the link lasts.
      this.#rejectNext = reject;
      this.#listener = (frame) => {
        [this.#listener, this.#rejectNext] = [undefined, undefined];
        resolve(frame);
      };
    });
  }

  /** Ends the handshake. From here on a silent peer ends the link. */
  listen(heartbeatMs: number, onFrame: (frame: Incoming) => void, onBeat: () => void): void {
    if (!this.isOpen) return;
    const silenceMs = heartbeatMs * SILENT_BEATS_ALLOWED;
    clearTimeout(this.#deadline);
    this.#deadline = setTimeout(() => this.cut(`nothing was heard for ${silenceMs / 1000} s`), silenceMs);
    this.#beat = setInterval(() => {
      this.#write({ type: 'heartbeat' });
      onBeat();
    }, heartbeatMs);
    this.#listener = onFrame;
    for (const frame of this.#early.splice(0)) this.#deliver(() => frame);
  }

  /** Call for any bytes that arrive: on a slow line, a large frame holds the heartbeats up behind it. */
  heard(): void {
    if (this.#beat && this.isOpen) this.#deadline.refresh();
  }

  /** Ends the link after what was sent has left. */
  close(reason: string): void {
    if (!this.#end(reason)) return;
    this.#socket.close();
    setTimeout(() => this.#socket.terminate(), 2000).unref();
  }

  cut(reason: string): void {
    if (this.#end(reason)) this.#socket.terminate();
  }

  #write(frame: { type: string }): void {
    this.#beforeWrite?.();
    this.#socket.send(JSON.stringify({ v: TUNNEL_VERSION, ...frame }));
  }

  #deliver(read: () => Incoming): void {
    if (!this.isOpen) return;
    try {
      const frame = read();
      if (this.#listener) this.#listener(frame);
      else this.#early.push(frame);
    } catch (error) {
      this.cut(`bad frame: ${messageOf(error)}`);
    }
  }

  #parse(text: string): Incoming {
    const json = parseBoundedJson(text);
    const version = typeof json === 'object' && json !== null && 'v' in json ? json.v : undefined;
    if (version !== TUNNEL_VERSION) {
      const theirs = typeof version === 'number' ? `version ${version}` : 'no version';
      throw new Error(`it has ${theirs}, and this release speaks version ${TUNNEL_VERSION}; upgrade the older side`);
    }
    const parsed = this.#schema.safeParse(json);
    if (!parsed.success) throw new Error(describeIssues(parsed.error));
    return parsed.data;
  }

  #end(reason: string): boolean {
    if (!this.isOpen) return false;
    this.#reason = reason;
    clearTimeout(this.#deadline);
    clearInterval(this.#beat);
    this.#resolveClosed(reason);
    this.#rejectNext?.(new Error(reason));
    return true;
  }
}
