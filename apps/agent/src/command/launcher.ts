import { readFile } from 'node:fs/promises';
import { Socket } from 'node:net';
import { constants } from 'node:os';
import { writeTogether } from '@myrmex/protocol/node';
import { encodeRequest, encodeRun, type LauncherReport, lostReport, readReports } from './launcher-wire.ts';
import type { Command } from './resolve-command.ts';
import { type LauncherOptions, type LauncherProcess, spawnLauncher } from './unpack-launcher.ts';

export interface JobListener {
  /**
   * Records the pid of the command's supervisor for the next agent, and gives whether that worked. Until it has, the
   * command is killed if this agent dies. A command that has no such function runs on to its time limit.
   */
  noteSupervisor?: ((pid: number) => Promise<boolean>) | undefined;
  onEnding(report: LauncherReport): void;
}

/** The agent's end of the small native process that starts, times and reaps every command. */
export class Launcher {
  /** Resolves once the launcher and all its commands are dead. */
  readonly closed: Promise<void>;
  readonly #child: LauncherProcess;
  readonly #jobs = new Map<number, JobListener>();
  #lastId = 0;

  constructor(child: LauncherProcess) {
    this.#child = child;
    // A write fails only if the launcher has died, and the end of its output tells of that.
    for (const stream of [child.stdin, child.stdout]) {
      stream.on('error', () => {});
      if (stream instanceof Socket) stream.unref();
    }
    child.unref();
    child.stdout.on(
      'data',
      readReports((report) => this.#take(report)),
    );
    this.closed = new Promise<void>((resolve) => child.stdout.once('close', resolve)).then(() => {
      child.stdin.destroy();
      for (const id of this.#jobs.keys()) this.#take(lostReport(id));
    });
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  get isAlive(): boolean {
    return this.#child.signalCode === null && this.#child.exitCode === null && !this.#child.stdout.closed;
  }

  /** Gives a function that kills the command with all its descendants. */
  run(command: Command, stdin: string, listener: JobListener): () => void {
    this.#lastId = (this.#lastId + 1) | 0;
    const id = this.#lastId;
    this.#send(encodeRun(id, command, stdin, listener.noteSupervisor !== undefined));
    this.#jobs.set(id, listener);
    return () => this.#send(encodeRequest('end', id));
  }

  /** Signals with the rights of the commands' account, which the agent may have left. */
  signal(pidOrGroup: number, signal: NodeJS.Signals): void {
    this.#send(encodeRequest('signal', pidOrGroup, constants.signals[signal]));
  }

  /** An agent under its own account cannot wake a stopped launcher, and must get a new one to run its undos. */
  abandonIfStopped(): void {
    void readFile(`/proc/${this.pid}/status`, 'utf8').then(
      (status) => /^State:\s+T/im.test(status) && this.#child.stdout.destroy(),
      () => {},
    );
  }

  #send(request: Buffer): void {
    writeTogether(this.#child.stdin);
    this.#child.stdin.write(request);
    // A command may have stopped the launcher, whose account it shares.
    this.#child.kill('SIGCONT');
  }

  #take(report: LauncherReport): void {
    const listener = this.#jobs.get(report.id);
    if (report.kind === 'supervised') {
      void listener?.noteSupervisor?.(report.value).then((isNoted) => {
        if (isNoted) this.#send(encodeRequest('outlive', report.id));
      });
      return;
    }
    this.#jobs.delete(report.id);
    listener?.onEnding(report);
  }
}

// A process has one launcher, as it has one account.
let current: Launcher | undefined;
let place: LauncherOptions = {};

export function startLauncher(where: LauncherOptions): Launcher {
  place = where;
  current = new Launcher(spawnLauncher(place));
  return current;
}

/** Replaces one that has died, unless the new one would get the agent's own account. */
export function theLauncher(): Launcher {
  return current && (current.isAlive || place.isApart) ? current : startLauncher(place);
}
