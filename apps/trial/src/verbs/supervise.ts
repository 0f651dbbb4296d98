import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { LIMITS, messageOf } from '@myrmex/protocol';
import { TrialError } from '../base/trial-error.ts';
import { type Invocation, readStdin } from '../host/invocation.ts';
import { withImage } from '../sandbox/image.ts';
import { ROOT, ROOT_WORK } from '../sandbox/image-root.ts';
import type { Plan } from '../sandbox/plan.ts';
import { sourceTree } from '../source/prepare.ts';
import { removeTree } from '../state/files.ts';
import { inSlot } from '../state/slots.ts';
import { TrialFolder } from '../state/trial-folder.ts';
import { prepareEvidence, publishEvidence, type Recording } from '../trial/evidence.ts';
import { Trial } from '../trial/trial.ts';

/** The deadline is short of the lease, so that the evidence can still be collected. It holds even if the agent is gone. */
const DEADLINE_SECONDS = LIMITS.lease_seconds - 120;
const WRITTEN_BY_TARGET = [
  'workspace',
  'home',
  'scratch',
  'kept',
  'servers',
  'prepare-src',
  'prepare-home',
  ROOT,
  ROOT_WORK,
];

/** Runs one trial, detached from the `start` that sends its plan. */
export async function supervise(invocation: Invocation): Promise<undefined> {
  let plan: Plan = JSON.parse(String(await readStdin(invocation, Infinity)));
  const folder = new TrialFolder(plan.stateDir, invocation.args[0] ?? '');
  sendStderrTo(folder.at('supervisor.log'));
  const recording: Recording = { turns: [], events: [] };
  const played = inSlot(join(plan.stateDir, 'slots', 'trials'), plan.maxParallel, async () => {
    plan = await withImage(plan, folder, invocation.env);
    await new Trial(plan, folder, await sourceTree(plan, folder), recording).play();
  });
  // This comes once the trial first has to wait, which is usually for its sandbox.
  setImmediate(prepareEvidence, plan);
  try {
    await Promise.race([played, breakdown()]);
  } catch (error) {
    recording.harnessError ??= messageOf(error);
  }
  // What ends from here on was ended by us, and is no trouble of the trial's.
  const { harnessError } = recording;
  await folder.killTarget();
  await folder.killServers();
  // These go first, because a target that filled the disk has left no room for its evidence.
  for (const name of WRITTEN_BY_TARGET) await removeTree(folder.at(name));
  publishEvidence(plan, folder, { ...recording, harnessError });
  process.exit(0);
}

/** This process is older than its folder. A file that is opened gets the lowest free descriptor. */
function sendStderrTo(path: string): void {
  closeSync(2);
  openSync(path, 'w', 0o600);
}

function breakdown(): Promise<never> {
  return new Promise((_, reject) => {
    const late = new TrialError(`the trial was not over after ${DEADLINE_SECONDS} s, its wait in the queue included`);
    setTimeout(reject, DEADLINE_SECONDS * 1000, late);
    process.once('uncaughtException', reject);
  });
}
