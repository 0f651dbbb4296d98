import { mkdirSync, rmSync, statSync } from 'node:fs';
import { utimes } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '@myrmex/protocol';
import { tryFile } from '../base/cli-error.ts';

const BEAT_MS = 1000;
const ABANDONED_MS = 15_000;
const POLL_MS = 25;

/**
 * Runs `work` while no other command changes the saved login. A provider that sees one refresh token twice takes it
 * for stolen, and ends the login. The holder keeps touching the lock, since a pid says nothing across containers.
 */
export async function withLoginLock<T>(loginPath: string, work: () => T | Promise<T>): Promise<T> {
  const lock = `${loginPath}.lock`;
  while (!tryFile(`change the saved login ${loginPath}`, () => take(lock))) await sleep(POLL_MS);
  const beat = setInterval(() => utimes(lock, new Date(), new Date()).catch(() => undefined), BEAT_MS);
  try {
    return await work();
  } finally {
    clearInterval(beat);
    remove(lock);
  }
}

function take(lock: string): boolean {
  mkdirSync(dirname(lock), { recursive: true, mode: 0o700 });
  if (create(lock)) return true;
  if (!isAbandoned(lock)) return false;
  // Without a second lock, two that find it abandoned could each remove it, and the later one a new holder's.
  const clearing = `${lock}.clearing`;
  const isOurs = create(clearing);
  if (isOurs && isAbandoned(lock)) remove(lock);
  if (isOurs || isAbandoned(clearing)) remove(clearing);
  return false;
}

function create(folder: string): boolean {
  try {
    mkdirSync(folder, { mode: 0o700 });
    return true;
  } catch (error) {
    if (codeOf(error) === 'EEXIST') return false;
    throw error;
  }
}

function isAbandoned(folder: string): boolean {
  const stat = statSync(folder, { throwIfNoEntry: false });
  return stat !== undefined && Math.abs(Date.now() - stat.mtimeMs) > ABANDONED_MS;
}

function remove(folder: string): void {
  rmSync(folder, { recursive: true, force: true });
}
