import { existsSync, readFileSync } from 'node:fs';
import type { TrialProgress } from '@myrmex/protocol';
import { TrialError } from '../base/trial-error.ts';
import { checked, type Invocation, pageNumber, stateDirOf, TRIAL_ID } from '../host/invocation.ts';
import { awaitTrial } from '../state/await-trial.ts';
import { textOf } from '../state/files.ts';
import { TrialFolder } from '../state/trial-folder.ts';

/** Evidence of one page comes with the answer, which saves most trials a call. */
export async function poll(invocation: Invocation): Promise<string> {
  const trialId = checked(invocation.args[0], TRIAL_ID, 'a trial id');
  const folder = TrialFolder.find(await stateDirOf(invocation), trialId);
  // An agent that does not say how many slots it has may have only one.
  await awaitTrial(folder, Number(invocation.env.MYRMEX_CALL_SLOTS) || 1);
  const progress: TrialProgress = JSON.parse(progressOf(folder, trialId));
  const isOnePage = progress.state === 'done' && !existsSync(folder.at('pages', '2'));
  return JSON.stringify({ ...progress, ...(isOnePage && { evidence: readPage(folder, trialId, 1) }) });
}

export function progressOf(folder: TrialFolder, trialId: string): string {
  // This is asked first: a supervisor that finishes between the two looks must not be taken for dead.
  const isSupervised = folder.isSupervised();
  const progress = textOf(folder.at('done.json')) ?? (isSupervised ? textOf(folder.at('progress.json')) : undefined);
  if (progress) return progress;
  // This throws for a trial that was stopped meanwhile.
  TrialFolder.find(folder.stateDir, trialId);
  const log = textOf(folder.at('supervisor.log'))?.trim().slice(-1000);
  throw new TrialError(
    `the supervisor of ${trialId} died without evidence: ${log || 'was it killed, or the disk full?'}`,
  );
}

export async function collect(invocation: Invocation): Promise<string> {
  const trialId = checked(invocation.args[0], TRIAL_ID, 'a trial id');
  const page = pageNumber(invocation.args[1]);
  const folder = TrialFolder.find(await stateDirOf(invocation), trialId);
  if (!existsSync(folder.at('done.json')))
    throw new TrialError(`${trialId} has no evidence yet; poll until it is done`);
  return readPage(folder, trialId, page);
}

function readPage(folder: TrialFolder, trialId: string, page: number): string {
  const path = folder.at('pages', String(page));
  if (!existsSync(path)) throw new TrialError(`the evidence of ${trialId} has no page ${page}; poll gives its size`);
  return readFileSync(path, 'base64');
}
