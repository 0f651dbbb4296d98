export { askLines } from './ask-text.ts';
export { GATE_LABELS, type GateOptions, gateLines, gateOf } from './comparison/gate.ts';
export { comparisonHtml } from './comparison/html.ts';
export { comparisonJunit } from './comparison/junit.ts';
export { comparisonLines } from './comparison/lines.ts';
export { comparisonMarkdown } from './comparison/markdown.ts';
export { timingTexts } from './comparison/timings.ts';
export {
  caveatsOf,
  changeText,
  headline,
  methodText,
  nameIn,
  passesText,
  passKText,
  rateText,
  worstFirst,
} from './comparison/wording.ts';
export { callsCsv, csvLine } from './csv.ts';
export { expectationsIn } from './expectations.ts';
export {
  boundFacts,
  distinctCalls,
  grantFacts,
  scenarioFacts,
  USE_LABELS,
  unitOfUse,
} from './grant-wording.ts';
export { explorationHtml } from './html/exploration.ts';
export { htmlReport } from './html/page.ts';
export {
  coverageFacts,
  findingFacts,
  type Hunt,
  type HuntStanding,
  huntAttention,
  huntEndingText,
  huntProgressText,
  huntStanding,
  placesIn,
  trialsIn,
} from './hunt/wording.ts';
export type { LabelledLines } from './markup/labelled-lines.ts';
export { familiesOf } from './run/families.ts';
export { figuresOf, figuresText, loadTableOf, timeText, validFiguresOf } from './run/figures.ts';
export { gatherTraces } from './run/gather-traces.ts';
export { junitReport } from './run/junit.ts';
export { markdownReport } from './run/markdown.ts';
export {
  attentionOf,
  isAi,
  nameOf,
  outcomeOf,
  REFERENCE_LABEL,
  type Run,
  shortfallOf,
  standingText,
  tallyText,
  targetFacts,
  verdictOf,
} from './run/run.ts';
export type { Shape } from './run/shapes.ts';
export { attentionLines, summaryLines, warningLines } from './run/summary.ts';
export { drawTimeline } from './run/timeline-drawing.ts';
export {
  MARK_LABELS,
  markOn,
  STEP_LABELS,
  stepLines,
  TRACE_LEGEND,
  traceLines,
  trialsToTrace,
  turnsOf,
} from './run/trace.ts';
export { EVENT_LABELS, eventsBeforeAnswer, type Turn, type TurnEvent } from './run/turns.ts';
