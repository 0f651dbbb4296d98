import { once } from 'node:events';
import { accessSync, closeSync, constants, mkdirSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer, Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { Worker } from 'node:worker_threads';
import type { User } from '../host/target-user.ts';
import { serveNames } from './resolver.ts';

type Forward = { port: number; socket: string };

export interface NamesOrder {
  readonly names: readonly string[];
  readonly resolverPort: number;
  readonly forwards: readonly Forward[];
  /** Whether a tool has a full URL. Any other trial can do without names, on a host that cannot give them. */
  readonly isNeeded: boolean;
}

/** It comes over the control socket, since arguments are public and the relay must not start with the target's env. */
export interface RelayOrder {
  readonly user: User | undefined;
  readonly isSandboxed: boolean;
  readonly forwards: readonly Forward[];
  readonly names: NamesOrder | undefined;
  readonly inbound: Forward | undefined;
  /** Those that an image names, and may lack. They are made in here, where no symlink can lead outside. */
  readonly folders: readonly string[];
  readonly argv: readonly string[];
  readonly cwd: string;
  readonly env: Record<string, string>;
}

export const CONTROL_FD = 3;
export const NO_NAMES =
  "this host cannot serve a tool's full URL, because its sandbox may not listen on ports below 1024";
const SEGMENTS_MS = 100;
const KNOCK_MS = 25;
const LOWEST_PORT = '/proc/sys/net/ipv4/ip_unprivileged_port_start';
/** Far more than the supervisor keeps, and far less than would fill the control socket. */
const UNKNOWN_NAMES_SAID = 5000;

/**
 * The first program in a sandbox: it gives up root, forwards loopback ports to the supervisor, and runs the target.
 * It tells the supervisor `started`, and then `ended CODE_OR_SIGNAL`; or `failed WHY` if the target never ran.
 * In between it says `segments BYTES` when that changes, and `unknown NAME` for a name that it does not have. After `ended` it waits for a line, and so keeps the sandbox
 * up for the supervisor's last look.
 */
export async function relay(): Promise<undefined> {
  // By default this signal opens Node.js's debugger, through which a target could speak for the relay.
  process.on('SIGUSR1', () => {});
  // This comes early, since its thread takes longer to start than all that follows.
  const run = startSpawner();
  const control = new Socket({ fd: CONTROL_FD });
  // The supervisor is gone. The group holds only the relay and what it started.
  control.on('error', () => {}).on('close', () => process.kill(0, 'SIGKILL'));
  volunteerForOomKiller();
  const orders = createInterface({ input: control });
  const [line] = await once(orders, 'line');
  const { user, isSandboxed, forwards, names, inbound, folders, argv, cwd, env }: RelayOrder = JSON.parse(line);
  try {
    if (names) await openNames(names, control, () => once(orders, 'line'));
    if (user) become(user);
    if (process.getuid?.() === 0) throw new Error('a target never runs as root');
    for (const folder of folders) mkdirSync(folder, { recursive: true });
    assertReachable(cwd);
    await Promise.all(forwards.map(forward));
    // Said first, so that a target which kills the relay at once counts as crashed.
    await new Promise((resolve) => control.write('started\n', resolve));
    if (inbound) awaitPort(inbound);
    if (isSandboxed) reportSegments(control);
    control.write(`ended ${await run({ argv, cwd, env })}\n`);
    await once(orders, 'line');
  } catch (error) {
    const why = error instanceof Error ? error.message : String(error);
    await new Promise((resolve) => control.write(`failed ${why}\n`, resolve));
  }
  process.exit(0);
}

/** It says `ports DESCRIPTOR`, and the supervisor answers with an empty line, or with why it could not open them. */
async function openNames(order: NamesOrder, control: Socket, reply: () => Promise<string[]>): Promise<void> {
  let said = 0;
  try {
    const fd = openSync(LOWEST_PORT, 'r');
    control.write(`ports ${process.pid}/fd/${fd}\n`);
    const [refusal] = await reply();
    closeSync(fd);
    if (refusal) throw new Error(refusal);
    await serveNames(order.resolverPort, order.names, (name) => {
      if (said++ < UNKNOWN_NAMES_SAID) control.write(`unknown ${name.slice(0, 253).replace(/[^!-~]/g, '?')}\n`);
    });
    await Promise.all(order.forwards.map(forward));
  } catch (error) {
    if (order.isNeeded) throw new Error(`${NO_NAMES} (${error instanceof Error ? error.message : error})`);
  }
}

/** If the host runs out of memory before a limit is passed, the kernel should end a trial, and not the agent. */
function volunteerForOomKiller(): void {
  try {
    writeFileSync('/proc/self/oom_score_adj', '1000');
  } catch {
    // Some containers keep /proc read-only. The limits hold without this.
  }
}

/** System V shared memory outlives the processes that filled it, and is listed only within its own namespace. */
function reportSegments(control: Socket): void {
  let saidBytes = 0;
  const timer = setInterval(() => {
    try {
      const rows = readFileSync('/proc/sysvipc/shm', 'utf8').trim().split('\n').slice(1);
      const residentAndSwapped = rows.flatMap((row) => row.trim().split(/ +/).slice(14, 16));
      const bytes = residentAndSwapped.reduce((sum, figure) => sum + Number(figure), 0);
      if (bytes !== saidBytes) control.write(`segments ${bytes}\n`);
      saidBytes = bytes;
    } catch {
      // This kernel has no System V IPC.
      clearInterval(timer);
    }
  }, SEGMENTS_MS);
}

/** Leaving uid 0 also clears every capability. */
function become({ uid, gid }: User): void {
  process.setgroups?.([]);
  process.setgid?.(gid);
  process.setuid?.(uid);
}

function assertReachable(cwd: string): void {
  try {
    accessSync(cwd, constants.X_OK);
  } catch {
    throw new Error(`the target's user cannot reach ${cwd}; without a sandbox it must be able to enter state_dir`);
  }
}

async function forward({ port, socket }: Forward): Promise<void> {
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (inner) => {
    const outer = connect({ path: socket, allowHalfOpen: true });
    inner.on('error', () => outer.destroy()).pipe(outer);
    outer.on('error', () => inner.destroy()).pipe(inner);
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
}

function awaitPort(inbound: Forward): void {
  const knock = connect(inbound.port, '127.0.0.1', () => {
    knock.destroy();
    standBy(inbound);
  });
  knock.once('error', () => setTimeout(awaitPort, KNOCK_MS, inbound));
}

/** Keeps one spare connection to the supervisor, and leads it to the server's port when a request comes on it. */
function standBy(inbound: Forward): void {
  const outer = connect(inbound.socket).on('error', () => {});
  outer.once('readable', () => {
    standBy(inbound);
    const inner = connect(inbound.port, '127.0.0.1');
    inner.on('error', () => outer.end()).pipe(outer);
    outer.on('close', () => inner.destroy()).pipe(inner);
  });
}

interface Spawning {
  readonly argv: readonly string[];
  readonly cwd: string;
  readonly env: Record<string, string>;
}

/** It is text because this program is one file, which a second thread would have to load whole. */
const THREAD = `
  const { spawnSync } = require('node:child_process');
  const { parentPort } = require('node:worker_threads');
  parentPort.once('message', ({ argv: [program, ...args], cwd, env }) => {
    const { status, signal, error } = spawnSync(program, args, { cwd, env, stdio: 'inherit' });
    if (error) throw new Error(error.message.replace('spawnSync', 'spawn'));
    parentPort.postMessage(String(status ?? (signal || 'a real-time signal')));
  });
`;

/**
 * Gives a function that runs one command, and resolves to its exit code or to what ended it.
 * Node.js's `spawn` reports death by a signal that it has no name for as exit code 0. Only `spawnSync` tells the two
 * apart, and that needs a thread of its own. A shell in between would blur `exit 137` and SIGKILL instead.
 */
function startSpawner(): (spawning: Spawning) => Promise<string> {
  // Otherwise Node.js opens our own stdout and stderr for the thread, and makes them non-blocking for the target too.
  const thread = new Worker(THREAD, { eval: true, stdout: true, stderr: true });
  const said = once(thread, 'message');
  said.catch(() => {});
  return async (spawning) => {
    thread.postMessage(spawning);
    const [ending] = await said;
    return ending;
  };
}
