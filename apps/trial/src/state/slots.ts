import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { namesIn } from './files.ts';
import { identityOf, isAlive } from './processes.ts';

/** Runs the task while at most `slots` processes do so under this folder. */
export async function inSlot<T>(folder: string, slots: number, task: () => Promise<T>): Promise<T> {
  while (!takeSlot(folder, slots)) await sleep(25 + Math.random() * 75);
  try {
    return await task();
  } finally {
    leaveSlot(folder);
  }
}

/**
 * Says whether this process got one. A process that dies holds nothing.
 * Each claims first and counts afterwards, so of too many claimants the last always sees the others and steps back.
 */
export function takeSlot(folder: string, slots: number): boolean {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  writeFileSync(ownClaim(folder), '');
  if (livingClaims(folder) <= slots) return true;
  leaveSlot(folder);
  return false;
}

export function leaveSlot(folder: string): void {
  rmSync(ownClaim(folder), { force: true });
}

function ownClaim(folder: string): string {
  return join(folder, String(identityOf(process.pid)));
}

function livingClaims(folder: string): number {
  const claims = namesIn(folder);
  const dead = claims.filter((claim) => !isAlive(claim));
  for (const claim of dead) rmSync(join(folder, claim), { force: true });
  return claims.length - dead.length;
}
