import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import {
  deserializeMessage,
  type JSONRPCMessage,
  serializeMessage,
  type Transport,
} from '@modelcontextprotocol/client';
import { LineSplitter } from '@myrmex/audit';
import { codeOf, LIMITS, tryParseJson } from '@myrmex/protocol';
import { doneWithin } from '../base/in-time.ts';
import { tooLarge, UpstreamFault, type Wire } from './allowance.ts';
import type { Program } from './settings.ts';

/**
 * Leaves a watcher in the server's process group, and then becomes the server. Only the gateway holds the other end of
 * descriptor 3, so however the gateway ends, the watcher wakes and kills the group.
 */
const WATCHED = `( (trap '' TERM; read -r _ <&3; kill -s KILL 0) </dev/null >/dev/null 2>&1 & ); exec "$@" 3<&-`;
/** The folder of this Node.js is there for `npx`. */
const PATH = `${dirname(process.execPath)}:/usr/local/bin:/usr/bin:/bin`;
const GRACE_MS = 1000;
const STDERR_KEPT = 2048;
const STDERR_BYTES_PER_MS = 1024;
const SHELL_EXITS: Record<number, string> = { 126: ', so it may not be executable', 127: ', so it may be missing' };

const utf8 = new TextDecoder();

/** MCP over a program's stdin and stdout. The SDK's own would pass on part of the environment, and end one process only. */
export class ProgramTransport implements Transport {
  onmessage?: Transport['onmessage'];
  onclose?: Transport['onclose'];
  readonly #program: Program;
  readonly #wire: Wire;
  readonly #lines = new LineSplitter(LIMITS.upstream_message_bytes);
  #child: ChildProcessWithoutNullStreams | undefined;
  #home: string | undefined;
  #stderr = '';
  #closing: Promise<void> | undefined;

  constructor(program: Program, wire: Wire) {
    this.#program = program;
    this.#wire = wire;
  }

  async start(): Promise<void> {
    const { command, args, env, cwd } = this.#program;
    this.#home = mkdtempSync(join(tmpdir(), 'myrmex-upstream-'));
    const child = spawn('/bin/sh', ['-c', WATCHED, 'sh', command, ...args], {
      cwd: cwd ?? this.#home,
      env: { PATH, HOME: this.#home, ...env },
      detached: true,
      stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
    });
    await once(child, 'spawn').catch((error) => {
      throw new UpstreamFault(`it could not be started (${codeOf(error)}); check its cwd`);
    });
    this.#child = child;
    // A broken pipe is reported as the exit that follows it.
    for (const stream of child.stdio) stream?.on('error', () => {});
    child.stdout.on('data', (chunk) => this.#read(chunk));
    child.stderr.on('data', (chunk) => {
      this.#stderr = (this.#stderr + chunk).slice(-STDERR_KEPT);
      // A server that only talks too much is slowed down, and not ended.
      child.stderr.pause();
      setTimeout(() => child.stderr.resume(), chunk.length / STDERR_BYTES_PER_MS).unref();
    });
    child.once('exit', async (code, signal) => {
      // Its last answer may still be in the pipe, which a process that it left behind can keep open.
      await doneWithin(
        200,
        Promise.all([child.stdout, child.stderr].map((pipe) => pipe.closed || once(pipe, 'close'))),
      );
      const how = signal ? `was killed by ${signal}` : `exited with code ${code}${SHELL_EXITS[code ?? 0] ?? ''}`;
      // The cut may have gone through a secret, whose rest would not be recognised.
      const tail = this.#stderr.length < STDERR_KEPT ? this.#stderr : this.#stderr.replace(/^.*/, '');
      this.#wire.fail(new UpstreamFault(`its program ${how}`), tail);
    });
    if (this.#closing) await this.#end();
  }

  async send(message: JSONRPCMessage): Promise<void> {
    const stdin = this.#child?.stdin;
    if (!stdin || this.#closing) throw new UpstreamFault('its program has ended');
    if (stdin.writableLength > 2 * LIMITS.upstream_message_bytes)
      this.#wire.fail(new UpstreamFault('it does not read its input'));
    else stdin.write(serializeMessage(message));
  }

  close(): Promise<void> {
    if (!this.#closing) {
      this.#closing = this.#end();
      this.onclose?.();
    }
    return this.#closing;
  }

  #read(chunk: Buffer): void {
    if (this.#closing) return;
    try {
      this.#wire.allowance.spend(chunk.length, 0);
      for (const { bytes } of this.#lines.push(chunk)) {
        if (!bytes) throw tooLarge();
        this.#wire.allowance.spend(0, 1);
        // Many servers print a banner there too.
        const message = tryParseJson(utf8.decode(bytes), deserializeMessage) as JSONRPCMessage | undefined;
        if (message) this.onmessage?.(message);
      }
      if (!this.#lines.rest.bytes) throw tooLarge();
    } catch (error) {
      this.#wire.fail(error);
    }
  }

  async #end(): Promise<void> {
    const child = this.#child;
    if (child?.pid) {
      const exited = child.exitCode === null && child.signalCode === null ? once(child, 'exit') : Promise.resolve();
      child.stdout.destroy();
      child.stdin.destroy();
      signalGroup(child.pid, 'SIGTERM');
      await doneWithin(GRACE_MS, exited);
      // The watcher is still in the group, so its id cannot have gone to another.
      signalGroup(child.pid, 'SIGKILL');
      for (const stream of child.stdio) stream?.destroy();
      await doneWithin(GRACE_MS, exited);
    }
    if (this.#home) await rm(this.#home, { recursive: true, force: true }).catch(() => {});
  }
}

function signalGroup(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(-pid, signal);
  } catch {
    // The group is gone already.
  }
}
