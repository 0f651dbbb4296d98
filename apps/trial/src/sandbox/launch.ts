import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, closeSync, openSync, writeFileSync } from 'node:fs';
import { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import { messageOf } from '@myrmex/protocol';
import { TrialError } from '../base/trial-error.ts';
import { LimitWatch, type Overrun } from '../limits/limit-watch.ts';
import { identityOf, sendKill } from '../state/processes.ts';
import type { TrialFolder } from '../state/trial-folder.ts';
import { bubblewrapArguments, INFO_FD, searchPath } from './bubblewrap.ts';
import { freshRoot, ROOT } from './image-root.ts';
import { kernelCaps } from './kernel-caps.ts';
import { INSIDE, SOURCE_MENTION } from './mounts.ts';
import { openLowPorts } from './namespace.ts';
import type { Network } from './network.ts';
import { Output } from './output.ts';
import type { Plan } from './plan.ts';
import { CONTROL_FD, NO_NAMES, type RelayOrder } from './relay.ts';
import { systemCallFilter } from './system-calls.ts';
import { TRUST_ENV } from './trust.ts';
import { freshFolder } from './workspace.ts';

export const ANSWER_BYTES = 1024 * 1024;
export const STDERR_BYTES = 64 * 1024;
/** This is far more than a relay says. One that a target has taken over must not fill the supervisor's memory. */
const CONTROL_BYTES = 4 * 1024 * 1024;
const LAST_OUTPUT_MS = 1000;
const KILLED_UNDER_BUBBLEWRAP = 128 + 9;

export type Command = {
  readonly argv: readonly string[];
  /** The runtime's variables, and those that they cannot change. */
  readonly ownEnv: Record<string, string>;
  readonly env: Record<string, string>;
  /** Without a text, stdin stays open, and stdout is the caller's to read. */
  readonly stdin: string | undefined;
  /** Which end of a long stdout is kept. */
  readonly keep: 'head' | 'tail';
  readonly home: string;
  readonly diskMb: number;
  /** The trial's host names. Only a turn in a sandbox has them. */
  readonly network?: Network | undefined;
  /** The port of the user's own HTTP server, and the socket on which the supervisor has requests for it. */
  readonly inbound?: RelayOrder['inbound'];
  /** This is called at once, since a command that passes a limit is killed without warning. */
  onOverrun?(overrun: Overrun): void;
} & (
  | { purpose: 'prepare'; source: string }
  | {
      purpose: 'turn' | 'inspect' | 'serve';
      source: string | undefined;
      workspace: string;
      forwards: RelayOrder['forwards'];
    }
);

export type Exit = { code: number; signal?: undefined } | { code?: undefined; signal: string };

/** The relay's lines, by their first word. */
type Said = Partial<Record<'started' | 'failed' | 'ended', string>>;

export interface Ended {
  readonly exit: Exit;
  /** The limit that it passed, even if it had time to exit by itself. */
  readonly overrun: Overrun | undefined;
  readonly stdout: string;
  readonly isTruncated: boolean;
  readonly stderr: string;
  readonly isStderrTruncated: boolean;
}

export interface Running {
  /** Settles once nothing that the command started is left. Rejects if the command never ran. */
  readonly ended: Promise<Ended>;
  readonly stdin: Writable | null;
  readonly stdout: Readable;
  /** What it has written to stderr since this was last called. */
  takeStderr(): string;
  kill(): void;
}

export function describeExit({ code, signal }: Exit): string {
  return signal ? `was ended by ${signal}` : `exited with ${code}`;
}

/** Runs a command under the relay, in the runtime's sandbox if it has one, and within the host's limits. */
export async function launch(plan: Plan, folder: TrialFolder, command: Command): Promise<Running> {
  // A target's root lasts as long as its home. Nothing else may find what the target wrote there.
  if (command.purpose !== 'turn') await freshRoot(plan, folder);
  await freshFolder(folder.at('scratch'), undefined);
  for (const name of ['tmp', 'shm']) {
    await freshFolder(folder.at('scratch', name), plan.user);
    // Node.js may be mounted below one of these, and root starts it with no right to pass another user's closed folder.
    if (plan.bubblewrap) chmodSync(folder.at('scratch', name), 0o755);
  }
  // It is a file, because /dev/stdin cannot be opened if it is a socket. A target may write to it, so it counts as scratch.
  writeFileSync(folder.at('scratch', 'stdin'), command.stdin ?? '');
  const stdin = openSync(folder.at('scratch', 'stdin'), 'r');
  const filter = openFilter(plan, folder);
  const [program = '', ...args] = relayArgv(plan, folder, command, filter.length > 0);
  const child = spawn(program, args, {
    env: {},
    cwd: '/',
    detached: true,
    stdio: [command.stdin === undefined ? 'pipe' : stdin, 'pipe', 'pipe', 'pipe', 'pipe', ...filter],
  });
  for (const fd of [stdin, ...filter]) closeSync(fd);
  await once(child, 'spawn');
  const [exited, closed] = [once(child, 'exit'), once(child, 'close')];
  const [control, info] = [child.stdio[CONTROL_FD], child.stdio[INFO_FD]];
  if (!(control instanceof Socket && info instanceof Socket && child.stdout && child.stderr && child.pid)) {
    throw new TrialError(`${program} was started without its sockets`);
  }
  const stdout = child.stdin ? undefined : new Output(child.stdout, ANSWER_BYTES, command.keep);
  child.stdin?.on('error', () => {});
  child.stdout.on('error', () => {});
  const stderr = new Output(child.stderr, STDERR_BYTES, 'tail');
  control.on('data', () => control.bytesRead > CONTROL_BYTES && control.destroy());
  const lines = createInterface({ input: control }).on('error', () => {});

  const group = child.pid;
  const first = plan.bubblewrap ? await firstPidIn(info) : group;
  const identity = first && identityOf(first);
  if (identity) folder.note('target', identity);
  control.write(`${JSON.stringify(orderFor(plan, command))}\n`);

  let isKilled = false;
  function kill(): void {
    if (child.exitCode !== null || child.signalCode !== null) return;
    isKilled = true;
    sendKill(plan.bubblewrap && first && identityOf(first) === identity ? first : -group);
  }

  let overrun: Overrun | undefined;
  const watch = new LimitWatch({
    pid: first ?? group,
    limits: plan.resources,
    disk: {
      root: folder.path,
      folders: writtenBy(command, folder),
      maxMb: command.diskMb,
      givenBytes: plan.image?.copiedBytes ?? 0,
    },
    onOverrun(found) {
      overrun = found;
      command.onOverrun?.(found);
      kill();
    },
  });

  const said: Said = {};
  let endRouteWatch: (() => void) | undefined;
  lines.on('line', (line) => {
    if (said.ended !== undefined) return;
    const [, word, rest = ''] = /^(\w+) ?(.*)$/.exec(line) ?? [];
    if (word === 'segments') watch.segmentBytes = Number(rest) || 0;
    if (word === 'unknown') command.network?.noteUnknownName(rest);
    // Only the first is believed, since it comes before any code of the target's has run.
    if (word === 'ports' && command.network && first && !endRouteWatch && said.started === undefined) {
      endRouteWatch = command.network.watch(first);
      control.write(`${refusalOf(() => openLowPorts(first, rest))}\n`);
    }
    if (word === 'started' || word === 'failed' || word === 'ended') said[word] ??= rest;
    if (word !== 'ended') return;
    watch.look();
    control.write('exit\n');
  });

  async function end(): Promise<Ended> {
    await exited.finally(() => watch.end());
    if (!plan.bubblewrap) sendKill(-group);
    await folder.killTarget();
    // Without a sandbox, something that escaped may hold the output open for ever.
    const timer = setTimeout(() => {
      for (const stream of child.stdio) stream?.destroy();
    }, LAST_OUTPUT_MS);
    await closed.finally(() => clearTimeout(timer));
    endRouteWatch?.();
    const exit = isKilled ? { signal: 'SIGKILL' } : exitOf(said, child, stderr.text(), command, plan);
    return {
      exit,
      overrun,
      stdout: stdout?.text() ?? '',
      isTruncated: stdout?.isTruncated ?? false,
      stderr: stderr.text(),
      isStderrTruncated: stderr.isTruncated,
    };
  }
  return {
    ended: end(),
    stdin: child.stdin,
    stdout: child.stdout,
    takeStderr: () => stderr.take(),
    kill,
  };
}

/** Gives one line, which is empty if all went well. */
function refusalOf(attempt: () => void): string {
  try {
    attempt();
    return '';
  } catch (error) {
    return messageOf(error).replaceAll('\n', ' ');
  }
}

/** A target can make the supervisor log its malformed messages, so the log counts as its own. */
export function writtenInTurns(folder: TrialFolder): string[] {
  return ['workspace', 'home', 'scratch', ROOT, 'supervisor.log'].map((name) => folder.at(name));
}

function writtenBy(command: Command, folder: TrialFolder): string[] {
  return command.purpose === 'prepare'
    ? [command.source, command.home, folder.at('scratch'), folder.at(ROOT)]
    : writtenInTurns(folder);
}

/** One descriptor, or none if there is to be no filter. */
function openFilter({ bubblewrap, runtime }: Plan, folder: TrialFolder): number[] {
  const filter = bubblewrap && systemCallFilter(runtime.allow_namespaces ?? false);
  if (!filter) return [];
  writeFileSync(folder.at('filter.bpf'), filter);
  return [openSync(folder.at('filter.bpf'), 'r')];
}

function relayArgv(plan: Plan, folder: TrialFolder, command: Command, hasFilter: boolean): string[] {
  const node = [...kernelCaps(plan), ...(plan.image?.node.argv ?? [process.execPath])];
  if (!plan.bubblewrap) return [...node, plan.program, 'relay'];
  const source: Record<string, string> = command.source ? { [INSIDE.source]: command.source } : {};
  const isOffline = command.purpose !== 'prepare';
  const args = bubblewrapArguments({
    ...plan,
    hasNetwork: !isOffline,
    hasNames: command.network !== undefined,
    hasFilter,
    scratch: folder.at('scratch'),
    etc: folder.at('etc'),
    folder: folder.path,
    writable: { [INSIDE.home]: command.home, ...(isOffline ? { [INSIDE.workspace]: command.workspace } : source) },
    readOnly:
      command.purpose === 'turn' || command.purpose === 'serve'
        ? { ...source, [INSIDE.sockets]: folder.at('sockets'), ...command.network?.mounts }
        : {},
  });
  return [plan.bubblewrap, ...args, '--', ...node, INSIDE.program, 'relay'];
}

function orderFor({ bubblewrap, user, image }: Plan, command: Command): RelayOrder {
  const { source } = command;
  const isInWorkspace = command.purpose !== 'prepare';
  const places = bubblewrap ? INSIDE : command;
  const mapped = (text: string): string => (bubblewrap || !source ? text : text.replace(SOURCE_MENTION, () => source));
  const own = Object.fromEntries(Object.entries(command.ownEnv).map(([name, value]) => [name, mapped(value)]));
  const cwd = isInWorkspace ? command.workspace : command.source;
  const isInOwnDir = command.purpose === 'turn' || command.purpose === 'serve';
  const cwdInside = (isInOwnDir && image?.workingDir) || INSIDE[isInWorkspace ? 'workspace' : 'source'];
  return {
    user,
    isSandboxed: bubblewrap !== undefined,
    forwards: isInWorkspace ? command.forwards : [],
    names: command.network?.orderForRelay(),
    inbound: command.inbound,
    folders: image ? [cwdInside, ...image.volumes] : [],
    argv: command.argv.map(mapped),
    cwd: bubblewrap ? cwdInside : cwd,
    env: {
      PATH: searchPath(),
      LANG: 'C.UTF-8',
      ...image?.env,
      ...own,
      ...(command.network && TRUST_ENV),
      ...command.env,
      HOME: places.home,
    },
  };
}

/** Returns undefined if bubblewrap gave up before it had a sandbox. */
function firstPidIn(info: Socket): Promise<number | undefined> {
  return new Promise((resolve) => {
    let text = '';
    info.on('error', () => {}).on('close', () => resolve(undefined));
    info.on('data', (chunk) => {
      text += chunk;
      const pid = /"child-pid": *(\d+)\D/.exec(text)?.[1];
      if (pid) resolve(Number(pid));
    });
  });
}

function exitOf(
  { started, failed, ended }: Said,
  relay: ChildProcess,
  stderr: string,
  { argv }: Command,
  plan: Plan,
): Exit {
  if (failed?.startsWith(NO_NAMES)) throw new TrialError(failed);
  if (failed !== undefined) throw new TrialError(`cannot start ${argv[0]}: ${failed}${adviceOn(failed, plan)}`);
  if (started === undefined) throw new TrialError(`the sandbox did not start: ${stderr.trim()}`);
  if (ended !== undefined) return /^\d+$/.test(ended) ? { code: Number(ended) } : { signal: ended };
  // The relay died first, so its own exit code says nothing of the target. The OOM killer may pick either of them.
  const wasKilled = relay.signalCode === 'SIGKILL' || relay.exitCode === KILLED_UNDER_BUBBLEWRAP;
  return { signal: wasKilled ? 'SIGKILL' : 'a signal to its process group' };
}

function adviceOn(failure: string, { image }: Plan): string {
  if (image)
    return failure.includes('ENOENT') ? '. The image lacks it, or the interpreter or loader that it names' : '';
  if (failure.includes('ENOENT')) return ". Check the runtime's argv or program, and its read_only_paths";
  if (!failure.includes('EACCES')) return '';
  return ". The target's user must be able to run it. In a sandbox, read_only_paths can name a folder below a closed one";
}
