import { mkdirSync, readlinkSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { TrialProgress } from '@myrmex/protocol';
import { hasCode, TrialError } from '../base/trial-error.ts';
import { namesIn, publish, removeTree, textOf, unlessMissing } from './files.ts';
import { isAlive, killProcess, killStrays } from './processes.ts';

/** `STATE/leases/LEASE` holds all of one trial, and `STATE/ids/TRIAL_ID` names its lease. */
export class TrialFolder {
  readonly stateDir: string;
  readonly lease: string;
  readonly path: string;

  constructor(stateDir: string, lease: string, path = join(stateDir, 'leases', lease)) {
    this.stateDir = stateDir;
    this.lease = lease;
    this.path = path;
  }

  static find(stateDir: string, trialId: string): TrialFolder {
    const lease = unlessMissing(() => readlinkSync(join(stateDir, 'ids', trialId)));
    if (lease === undefined) throw new TrialError(`no trial ${trialId} is here; it was stopped, or never started`);
    return new TrialFolder(stateDir, lease);
  }

  static all(stateDir: string): TrialFolder[] {
    return namesIn(join(stateDir, 'leases')).map((lease) => new TrialFolder(stateDir, lease));
  }

  /** Without a sandbox, the target's user has to pass through the folder. */
  create(trialId: string, isSandboxed: boolean): void {
    mkdirSync(join(this.stateDir, 'leases'), { recursive: true, mode: 0o711 });
    mkdirSync(join(this.stateDir, 'ids'), { recursive: true, mode: 0o700 });
    try {
      mkdirSync(this.path, { mode: isSandboxed ? 0o700 : 0o711 });
      symlinkSync(this.lease, join(this.stateDir, 'ids', trialId));
    } catch (error) {
      if (!hasCode(error, 'EEXIST')) throw error;
      throw new TrialError(`trial ${trialId} or lease ${this.lease} is in use already; start with new ones`);
    }
    if (!isSandboxed) writeFileSync(this.at('unsandboxed'), '');
    this.report({ state: 'queued' });
  }

  at(...names: string[]): string {
    return join(this.path, ...names);
  }

  /** The folder of one of the user's own servers, which is launched from it as a target is from the trial's. */
  ofServer(name: string): TrialFolder {
    return new TrialFolder(this.stateDir, this.lease, this.at('servers', name));
  }

  report(progress: TrialProgress): void {
    publish(this.at(progress.state === 'done' ? 'done.json' : 'progress.json'), JSON.stringify(progress));
  }

  /** A process is noted before it is told what to do, so nothing runs that `remove` would miss. */
  note(role: 'supervisor' | 'target', identity: string): void {
    publish(this.at(`${role}.pid`), identity);
  }

  isSupervised(): boolean {
    const supervisor = textOf(this.at('supervisor.pid'));
    return supervisor !== undefined && isAlive(supervisor);
  }

  async killTarget(): Promise<void> {
    await this.kill('target');
    if (textOf(this.at('unsandboxed')) !== undefined) await killStrays(this.path);
  }

  async killServers(): Promise<void> {
    for (const name of namesIn(this.at('servers'))) await this.ofServer(name).killTarget();
  }

  /** Writes nothing, so it works on a full disk. */
  async remove(): Promise<void> {
    try {
      // This comes first, so that a poll which waits does not take the supervisor's end for a crash.
      this.forgetId();
    } finally {
      await this.kill('supervisor');
      await this.killTarget();
      await this.killServers();
    }
    await removeTree(this.path);
  }

  private forgetId(): void {
    const ids = join(this.stateDir, 'ids');
    for (const id of namesIn(ids)) {
      if (unlessMissing(() => readlinkSync(join(ids, id))) === this.lease) rmSync(join(ids, id), { force: true });
    }
  }

  private async kill(role: string): Promise<void> {
    const identity = textOf(this.at(`${role}.pid`));
    if (identity) await killProcess(identity);
  }
}
