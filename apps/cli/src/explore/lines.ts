import {
  counted,
  type Exploration,
  type ExploredRun,
  type ExploredTest,
  type ExploredTry,
  type KeptSource,
  type ReportedFinding,
  type SourceCitation,
  shorten,
  totalOf,
} from '@myrmex/protocol';
import { comparisonLines, gateOf, tallyText } from '@myrmex/report';
import { table } from '../terminal/text.ts';

const REASONS_SHOWN = 3;
const RESULT_WORDS: Record<ExploredTest['result'], string> = {
  failed: 'failed',
  passed: 'passed',
  partly_invalid: 'partly invalid',
  invalid: 'still invalid',
  not_run: 'not run',
};
const indented = (lines: readonly string[]): string[] => lines.map((line) => `  ${line}`);
const section = (heading: string, lines: readonly string[]): string[] =>
  lines.length > 0 ? ['', heading, ...indented(lines)] : [];
const oneLine = (text: string): string => text.replace(/\s+/g, ' ').trim();
const citationLine = ({ path, line, quote }: SourceCitation): string => `${path}:${line}: ${oneLine(quote)}`;

interface Invocation {
  /** What each suggested command ends with. */
  suffix: string;
  /** What one that runs trials needs besides. */
  hostFlags?: readonly string[];
  isSaving: boolean;
}

/** Lines for a terminal. They hold what models and hosts wrote, so the caller has to escape control characters. */
export function explorationLines(exploration: Exploration, invocation: Invocation): string[] {
  const { suffix } = invocation;
  const { headline, config, tests, rejected, runs, tries, comparisons, findings, notices } = exploration;
  const caveats = tests.flatMap(({ id, caveats }) => caveats.map((caveat) => `${id}: ${caveat}`));
  const explained = new Set(findings.flatMap((finding) => finding.tests.map(({ id }) => id)));
  return [
    headline,
    ...section('Findings', findings.flatMap(findingLines)),
    '',
    ...factLines(exploration),
    ...section(
      'Tests',
      tests.flatMap((test) => testLines(explained.has(test.id) ? { ...test, caveats: [] } : test, config.execute)),
    ),
    ...section(
      'Rejected by validation',
      rejected.map(({ title, problems }) => `${title}: ${oneLine(problems[0] ?? '')}`),
    ),
    ...section(
      'Tries that did not pass',
      tries.flatMap((each) => tryLines(each, tests)),
    ),
    ...runs.flatMap(runLines),
    ...comparisons.flatMap(({ round, comparison }) =>
      section(
        `Round ${round}, compared with --against`,
        comparisonLines(comparison, gateOf(comparison, { invocation: { isLocal: suffix !== '', paths: {} } })),
      ),
    ),
    ...section('Notices', notices.filter((notice) => !caveats.includes(notice)).map(oneLine)),
    ...section('Next', nextSteps(exploration, invocation)),
    ...section(
      '!!! NEEDS ATTENTION: a host may not be as it was. "myrmex lease list" shows what has not been undone.',
      exploration.needs_attention,
    ),
  ];
}

function factLines({ campaign, config, ending, workloads, usage }: Exploration): string[] {
  const { id, state, subject, error, stage, approval_id } = campaign;
  const sources = workloads?.sources.map((source) => `${source.id} (${source.access.replace('_', ' ')})`) ?? [];
  const hasWorkloads = workloads !== null && config.workloads !== 'off' && config.model !== null;
  const rows = [
    ['Campaign:', `${id}, ${state}`],
    ['Ending:', oneLine(error?.message ?? ending?.message ?? '')],
    ['Now:', stage?.doing],
    ['To approve:', state === 'pending_approval' && `myrmex approval approve ${approval_id}`],
    ['Subject:', subject],
    ['Source:', config.source && sourceText(config.source)],
    ['Against:', config.against && sourceText(config.against)],
    [
      'Workloads:',
      hasWorkloads && [workloads.status, ...sources, ...(workloads.note ? [workloads.note] : [])].join('; '),
    ],
    ['Model:', config.model ? `${config.model}, ${usageText(usage)}` : 'none'],
    ['Target:', config.reference && 'reference solutions stood in for its model, so the results say nothing of one'],
  ];
  return table(rows.flatMap(([label, value]) => (label && value ? [[label, value]] : [])));
}

function usageText({ requests, uncounted, input_tokens, output_tokens }: Exploration['usage']): string {
  const asked = counted(requests, 'request');
  if (uncounted === requests) return requests === 0 ? asked : `${asked}, tokens unknown`;
  return `${asked}, ${uncounted > 0 ? 'at least ' : ''}${input_tokens} tokens in and ${output_tokens} out`;
}

function sourceText({ name, commit, snapshot }: KeptSource): string {
  return `${name}, ${commit ? `commit ${commit.slice(0, 12)}, ` : ''}revision ${snapshot.revision.slice(0, 12)}`;
}

function testLines({ id, versions, result, reason, caveats }: ExploredTest, isExecuted: boolean): string[] {
  const last = versions.at(-1);
  if (!last) return [];
  const { scenario, review, citations } = last;
  const about = [
    isExecuted && RESULT_WORDS[result],
    review === 'unreviewed' ? review : `review: ${review}`,
    versions.length > 1 && `version ${versions.length}`,
  ];
  return [
    `${id}${scenario.title ? `: ${scenario.title}` : ''} (${about.filter(Boolean).join(', ')})`,
    ...indented([
      ...citations.map(citationLine),
      ...(result === 'invalid' && reason ? [`Why: ${oneLine(reason)}`] : []),
      ...caveats.map((caveat) => `Caveat: ${oneLine(caveat)}`),
    ]),
  ];
}

function tryLines({ round, scenario_id, digest, refusal, run }: ExploredTry, tests: readonly ExploredTest[]): string[] {
  const versions = tests.find(({ id }) => id === scenario_id)?.versions ?? [];
  const name = `${scenario_id}, version ${versions.findLastIndex((each) => each.digest === digest) + 1}, round ${round}`;
  if (!run) return [`${name}: refused: ${oneLine(refusal ?? '')}`];
  const wrong = run.scenarios.flatMap(({ trials }) => trials).filter(({ verdict }) => verdict !== 'passed');
  const trial = wrong.find(({ verdict }) => verdict === 'failed') ?? wrong[0];
  return trial ? [`${name}: ${trial.verdict} in ${run.run_id}: ${shorten(oneLine(trial.reasons[0] ?? ''), 300)}`] : [];
}

function runLines({ round, lane, run_id, state, scenarios }: ExploredRun): string[] {
  const lines = scenarios.flatMap((scenario) => [
    `${scenario.id} (${scenario.condition}): ${tallyText(scenario)}`,
    ...indented(scenario.reasons.slice(0, REASONS_SHOWN).map((reason) => `- ${reason}`)),
  ]);
  return section(`Round ${round}${lane === 'against' ? ', on --against' : ''}: ${run_id}, ${state}`, lines);
}

function findingLines(finding: ReportedFinding, index: number): string[] {
  const { kind, certainty, by, prior_campaign, claim, evidence, citations, fix, tests } = finding;
  const origin = `${by === 'model' ? 'the model' : 'rule'}${prior_campaign ? `, in the earlier campaign ${prior_campaign}` : ''}`;
  const rows = [
    ...tests.map(({ id, trials }) => [
      prior_campaign ? 'Now:' : 'Trials:',
      `${id}: ${totalOf(trials) > 0 ? tallyText(trials) : 'none was run'}`,
    ]),
    ...citations.map((citation) => ['Source:', citationLine(citation)]),
    ...(fix ? [['Fix:', `(for the ${kind === 'target_failure' ? 'target' : 'test'}, untried) ${oneLine(fix)}`]] : []),
    ...tests.flatMap(({ id, caveats }) => caveats.map((caveat) => ['Caveat:', `${id}: ${oneLine(caveat)}`])),
    ...evidence
      .slice(0, REASONS_SHOWN)
      .map(({ run_id, trial_id, quote }) => ['Evidence:', `${run_id} ${trial_id}: ${oneLine(quote)}`]),
  ];
  return [
    `${index + 1}. ${kind.replace('_', ' ')} in ${tests.map(({ id }) => id).join(', ')} (${certainty}, by ${origin})`,
    ...[oneLine(claim), ...table(rows)].map((line) => `   ${line}`),
  ];
}

function nextSteps(
  { campaign: { id, state, ended_at }, config, tests, runs }: Exploration,
  { suffix, hostFlags = [], isSaving }: Invocation,
): string[] {
  const toRun = [suffix, ...hostFlags].join(' ');
  if (ended_at === null) return [`myrmex campaign status ${id} --wait${suffix}`];
  const toFreeze = runs.findLast((run) => run.lane === 'current' && run.state === 'finished');
  // A hunt starts from a test that passes.
  const canHunt = tests.some(({ result }) => !config.execute || result === 'passed');
  return [
    ...(state === 'stopped' || state === 'interrupted' ? [`myrmex campaign resume ${id}${toRun}`] : []),
    ...(tests.length > 0 && !isSaving ? [`myrmex campaign status ${id} --save DIR${suffix}`] : []),
    ...(canHunt ? [`myrmex hunt --from ${id}${toRun}`] : []),
    ...(toFreeze && toFreeze.trials.passed + toFreeze.trials.failed > 0
      ? [`myrmex benchmark freeze ${id}${suffix}`]
      : []),
  ];
}
