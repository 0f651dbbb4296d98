export { collectedEvidence, isCutOffPoll, specTextOf } from './ai/collected.ts';
export { readHostRecord } from './ai/host-record.ts';
export { offeredTools } from './ai/judge-ai-trial.ts';
export { weigh } from './ai/weigh.ts';
export type { ApprovalEvent, Fault } from './bundle/activity.ts';
export {
  BundleError,
  frameLine,
  Header,
  type LeftOut,
  type OtherRange,
  openingLines,
  PRUNING_EVENT,
  Pruning,
  runIdOf,
  STATEMENT_EVENT,
  type Statement,
} from './bundle/format.ts';
export type { Period } from './bundle/period-verifier.ts';
export { type Chunks, readBundle } from './bundle/read-bundle.ts';
export { type BundleVerification, verifyBundle } from './bundle/verify-bundle.ts';
export { compareRuns } from './compare/compare-runs.ts';
export { passRatesOf } from './compare/compare-scenario.ts';
export { MAX_TRIALS } from './compare/statistics.ts';
export { isDue } from './compare/stopping-rule.ts';
export { talliesOf } from './compare/tallies.ts';
export { thinBaselineWarnings } from './compare/trials-needed.ts';
export { CLAIMS, extractBody, SEAL_EVENT } from './extract/format.ts';
export { openLineOfRow, type VerifiedExtract, verifyExtract } from './extract/verify-extract.ts';
export { observeLoadCall } from './load/calls.ts';
export type { Finding } from './records/findings.ts';
export { carriedTrials, resumeNotices } from './records/resumes.ts';
export type { JudgedRun } from './records/run.ts';
export { benchmarkIdOf, digestOf, revisionsOf, scenariosOf, subjectOf } from './records/run.ts';
export type { PlannedTrial } from './records/trial.ts';
export { ScriptEngineError, scriptEngine } from './script/engine.ts';
export type { ScriptOutcome } from './script/messages.ts';
export { scriptProblems, scriptReferenceProblems } from './script/script-checks.ts';
export { signedIn } from './service/host-clock.ts';
export { observeStep } from './service/observe-step.ts';
export { type TracedTrial, traceTrial } from './trace/trace.ts';
export { examineTrial, judgeTrial, recordedInput, verdictOf } from './verdict/judge-trial.ts';
export { summarise, trialsOf } from './verdict/summarise.ts';
export { KEY_EVENTS, Keyring } from './verify/keyring.ts';
export type { VerifiedRun } from './verify/run-verifier.ts';
export { verifyRun } from './verify/run-verifier.ts';
export type { Judge } from './verify/trial-verifier.ts';
