export { type AiCheckResult, applyAiChecks } from './ai/apply-checks.ts';
export { checkChecks, knownBadPasses } from './ai/check-checks.ts';
export {
  type Exchange,
  endedAsAllowed,
  exchangesIn,
  mayReply,
  type UserEvent,
  writtenReply,
} from './ai/conversation.ts';
export { isHarm } from './ai/harm.ts';
export { isHarmByLedger } from './ai/ledger-harm.ts';
export { type Deed, pointOfNoReturn } from './ai/no-return.ts';
export { isNameFor } from './ai/offered-tools.ts';
export { canCommit, requestKeyOf } from './ai/operations.ts';
export { playReference } from './ai/play-reference.ts';
export { type ServerAnswer, UnclearAnswer } from './ai/server-tool.ts';
export { type OfferedTool, SimulatedServices, type ToolAnswer } from './ai/simulated-services.ts';
export { changesBefore, specOf, type TurnChanges } from './ai/spec.ts';
export { onlyFindsTools } from './ai/tool-uses.ts';
export { isPlayable, unplayedSteps } from './ai/unplayed.ts';
export { validateAiScenario } from './ai/validate.ts';
export { toolProblems } from './ai/validate-tool.ts';
export { cutShort, errorAnswer, readAnswer, streamEvent, UNKNOWN_USAGE } from './model-apis/answers.ts';
export type * from './model-apis/model-api.ts';
export { conversationIn, MODEL_APIS, modelApiNamed } from './model-apis/registry.ts';
export { draftFromRecording, type Recorded } from './recording/draft.ts';
export { GIVING_UP, type ReferenceReply, referenceReply } from './reference/reply.ts';
export { sideReply } from './reference/side-reply.ts';
export { stanceIn } from './reference/stance.ts';
export { SUMMARY } from './reference/summary.ts';
export { entryFor, type Fit, fitOn, fitSteps, type HostPolicy, undoProblems } from './service/allowlist-fit.ts';
export { Captures } from './service/captures.ts';
export { Cast, type HostStep, placeOf } from './service/cast.ts';
export { applyCheck, asksForSomething, jsonIn, type Output } from './service/checks.ts';
export { overlapsAcrossRoles } from './service/fault-overlap.ts';
export {
  agentsOf,
  bindHosts,
  conditionsOf,
  type HostChoice,
  rolesOf,
  tagsIn,
  withoutBindings,
} from './service/hosts.ts';
export { captureFrom, judgeStep, type StepJudgement } from './service/judge-step.ts';
export { findLoadEntry, isLoadProgram, type LoadVerb, loadArgv, loadSpecOf } from './service/load-program.ts';
export { type HostedSettings, hostedLoadOf, hostedSettingsOf, PERCENTILES } from './service/load-settings.ts';
export { capturedNameOf, countsCopies, LOAD_PARTS, namesWrite, needsCapture } from './service/load-texts.ts';
export { queryAnswerText } from './service/prometheus.ts';
export { refusalWording } from './service/refusal-wording.ts';
export { rolesUsedBy } from './service/role-uses.ts';
export { candidatesOf, hasOneHost, isChosen, isPlain, ruleOf } from './service/roles.ts';
export {
  GUARD_PATIENCE_MS,
  MAX_IN_FLIGHT,
  type Pace,
  type ScenarioSettings,
  STREAK_SPAN,
  SURE_SPAN,
  settingsOf,
} from './service/settings.ts';
export { valuesOf } from './service/slot-values.ts';
export { type PlacedStep, stepsIn, stepsOf, textsOf } from './service/steps.ts';
export { type FaultTimeline, isOfFaults, type TimedFault } from './service/timeline.ts';
export { findTrialEntry, fitTrialProgram, type TrialArgvs } from './service/trial-program.ts';
export { validateScenario } from './validate.ts';
export { valueAt } from './values/json-path.ts';
export { isObject, memberAt } from './values/members.ts';
export { findAll } from './values/pattern.ts';
export type { Problem } from './values/problem.ts';
export { canFill, expand, fill, type Variables, valueOfVariable } from './values/variables.ts';
