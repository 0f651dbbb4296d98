import { sha256 } from '@myrmex/audit/node';
import {
  type AiScenario,
  evidencePageIn,
  messageOf,
  pagesFor,
  progressIn,
  type StepRecord,
  shorten,
  type TrialEvidence,
} from '@myrmex/protocol';
import { specOf } from '@myrmex/scenario';
import { type Finding, invalid } from '../records/findings.ts';
import { type PlannedTrial, wasLost } from '../records/trial.ts';
import { readHostRecord } from './host-record.ts';

/** What `start` is given on its stdin. */
export function specTextOf({ scenario, condition, target }: PlannedTrial<AiScenario>): string {
  return JSON.stringify(
    specOf(scenario, condition, {
      source: target?.source?.digest,
      reference: target?.reference ?? false,
      reach: target?.reach,
    }),
  );
}

/** A poll changes nothing, so one that was lost, or ended by the allowlist's time limit, can be made again. */
export function isCutOffPoll({ phase, result }: Pick<StepRecord, 'phase' | 'result'>): boolean {
  return phase === 'poll' && (wasLost(result) || result.status === 'timeout');
}

function isAnsweredPoll({ phase, result }: StepRecord): boolean {
  return phase === 'poll' && result.status === 'success';
}

/** A finding on the first call of myrmex-trial that failed. The others follow from it. */
export function failedCalls(steps: readonly StepRecord[]): Finding[] {
  const lastAnswered = steps.findLastIndex(isAnsweredPoll);
  const failed = steps.find(
    (step, index) => step.result.status !== 'success' && !(isCutOffPoll(step) && index < lastAnswered),
  );
  if (!failed) return [];
  const { status, error, stderr } = failed.result;
  const why = stderr.trim() || `${status} (${error?.code}): ${error?.message}`;
  const reason = `myrmex-trial ${failed.argv[1]} failed on ${failed.agent_id}: ${shorten(why, 2000)}`;
  return [{ ...invalid(reason), isOurs: wasLost(failed.result) }];
}

/** The host's record of the trial, put together from the pages in the steps' signed output. Or why there is none. */
export function collectedEvidence(
  planned: PlannedTrial<AiScenario>,
  steps: readonly StepRecord[],
): TrialEvidence | string {
  const done = progressIn(steps.findLast(isAnsweredPoll)?.result.stdout ?? '');
  if (done?.state !== 'done') return 'the host never said that the trial was done';

  const brought = steps.flatMap((step) => evidencePageIn(step) ?? []);
  const pages = Array.from({ length: pagesFor(done.bytes) }, (_, index) => {
    return brought.find(({ page }) => page === index + 1)?.base64 ?? '';
  });
  const bytes = Buffer.concat(pages.map((page) => Buffer.from(page, 'base64')));
  if (sha256(bytes) !== done.sha256) return 'the collected evidence does not have the digest that the host gave for it';
  try {
    const evidence = readHostRecord(JSON.parse(bytes.toString()));
    return isOf(planned, evidence) ? evidence : "the host's evidence is of another trial, runtime or spec";
  } catch (error) {
    return `the host's evidence cannot be read: ${shorten(messageOf(error), 1000)}`;
  }
}

function isOf(planned: PlannedTrial<AiScenario>, { trial_id, runtime, model, spec_sha256 }: TrialEvidence): boolean {
  const { id, target } = planned;
  const isSameTarget = runtime.name === target?.runtime && (model === null) === target.reference;
  return trial_id === id && isSameTarget && spec_sha256 === sha256(specTextOf(planned));
}
