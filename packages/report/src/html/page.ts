import { type Condition, type RunReport, type ScenarioResult, sumCounts, type TrialResult } from '@myrmex/protocol';
import { GATE_LABELS, gateOf } from '../comparison/gate.ts';
import { COMPARISON_STYLE, comparisonSections } from '../comparison/html.ts';
import { headline } from '../comparison/wording.ts';
import { factList, htmlDocument } from '../markup/document.ts';
import { type Markup, markup } from '../markup/markup.ts';
import { FAMILY_HEADINGS, familyRows } from '../run/families.ts';
import { timeText, validFiguresOf } from '../run/figures.ts';
import type { Traces } from '../run/gather-traces.ts';
import {
  attentionOf,
  isAi,
  nameOf,
  outcomeOf,
  passedOfText,
  REFERENCE_LABEL,
  type Run,
  shortfallOf,
  standingText,
  tallyText,
  targetFacts,
  verdictOf,
} from '../run/run.ts';
import { TRACE_LEGEND } from '../run/trace.ts';
import { EVENT_LABELS, eventsBeforeAnswer, type Turn, type TurnEvent } from '../run/turns.ts';
import { isMarked, TRACE_STYLE, type Tracing, traceSection } from './trace.ts';
import { badge, trialFindings, trialIdentity, trialSection } from './trial.ts';

const SERVICE_COLUMNS = ['time to recover', 'availability', 'latency p95', 'acked', 'lost'];
/** Most scenarios have no load, so these are shown only where one has. */
const LOAD_COLUMNS = ['load calls failed', 'load calls skipped', 'load errors', 'load p99', 'load longest gap'];
const AI_COLUMNS = ['model requests', 'input tokens', 'output tokens'];

export function htmlReport(run: Run, traces: Traces = new Map()): string {
  const { report, comparison } = run;
  const gate = comparison && gateOf(comparison);
  const tally = sumCounts(report.scenarios);
  const shortfall = shortfallOf(run);
  const verdict = gate ? GATE_LABELS[gate.exit] : outcomeOf(run);
  const caveats = [...(report.target?.reference ? [REFERENCE_LABEL] : []), ...(report.notices ?? [])];
  const title = markup`Myrmex: ${verdict}${report.target?.reference && ' (reference run)'}, ${report.run_id}`;
  const body = markup`<header>
<p class="quiet">${comparison ? `Myrmex regression report, against the baseline ${comparison.baseline.run_id}` : 'Myrmex run report'}</p>
<h1>${badge(verdict)} ${comparison ? headline(comparison) : tallyText(tally)}</h1>
${facts(report)}
</header>
<main>
${attention(report.scenarios)}
${shortfall && markup`<p class="notice">${shortfall}</p>`}
${comparison && gate ? comparisonSections(comparison, gate) : caveats.map((text) => markup`<p class="notice">${text}</p>`)}
${families(report)}
${overview(report)}
${sections(report, { campaignId: report.campaign_id, traces })}
</main>
<footer class="quiet">
<p><b>Passed:</b> every check held, with the fault proven to be in force. <b>Failed:</b> the target broke a check.
<b>Invalid:</b> nothing was learned.${hasServices(report) && ' Availability and latency are those of the probes during the fault.'}</p>
<p>This page is not signed. The signed evidence: <code>myrmex campaign evidence ${report.campaign_id}</code></p>
${report.seal !== null && markup`<details><summary>The gateway's seal of this run</summary><code>${report.seal}</code></details>`}
</footer>`;
  return htmlDocument(title, body, markup`${report.target && TRACE_STYLE}${comparison && COMPARISON_STYLE}`);
}

function hasServices({ target, scenarios }: RunReport): boolean {
  return !target || scenarios.some((scenario) => !isAi(scenario, scenarios));
}

function facts(report: RunReport): Markup {
  const { run_id, campaign_id, requester, approver, created_at, ended_at } = report;
  return factList({
    Run: run_id,
    Campaign: campaign_id,
    ...Object.fromEntries(targetFacts(report).map(({ name, value }) => [name, value])),
    'Requested by': requester,
    'Approved by': approver,
    Started: `${created_at.slice(0, 10)} ${created_at.slice(11, 19)} UTC`,
    Took: ended_at && timeText(Date.parse(ended_at) - Date.parse(created_at)),
  });
}

function attention(scenarios: readonly ScenarioResult[]): Markup | false {
  const items = scenarios.flatMap((scenario) =>
    attentionOf(scenario).map((reason) => markup`<li><b>${scenario.id}:</b> ${reason}</li>`),
  );
  return (
    items.length > 0 &&
    markup`<div class="alarm" role="alert"><h2>Needs attention: a host may not be as it was</h2><ul>${items}</ul></div>`
  );
}

function families(report: RunReport): Markup | false {
  const [first, ...others] = FAMILY_HEADINGS;
  const headings = markup`<th>${first}</th>${others.map((name) => markup`<th class="number">${name}</th>`)}`;
  const rows = familyRows(report).map(([id, ...cells]) => {
    const index = report.scenarios.findIndex(({ property }) => property === id);
    return markup`<tr><td><a href="#scenario-${index}">${id}</a></td>${cells.map((cell) => markup`<td class="number">${cell}</td>`)}</tr>`;
  });
  return (
    rows.length > 0 &&
    markup`<div class="card wide"><table><thead><tr>${headings}</tr></thead><tbody>${rows}</tbody></table></div>`
  );
}

function overview(report: RunReport): Markup {
  const { scenarios, target } = report;
  const measured = new Set(scenarios.flatMap(({ trials }) => validFiguresOf(trials).map(({ name }) => name)));
  const namesOf = (name: string): string[] =>
    measured.has(`probe ${name}`) ? [name, `probe ${name}`].filter((each) => measured.has(each)) : [name];
  const columns = [
    ...(hasServices(report) ? SERVICE_COLUMNS.flatMap(namesOf) : []),
    ...LOAD_COLUMNS.filter((name) => measured.has(name)),
    ...(target ? AI_COLUMNS : []),
  ];
  const rows = scenarios.map((scenario) => {
    const index = scenarios.findIndex(({ id }) => id === scenario.id);
    const figures = validFiguresOf(scenario.trials);
    const cells = columns.map((column) => figures.find(({ name }) => name === column)?.value ?? '–');
    return markup`<tr><td>${badge(verdictOf(scenario) ?? 'not run')}</td><td><a href="#scenario-${index}">${nameOf(scenario, report)}</a></td>
<td class="number">${passedOfText(scenario)}</td>${cells.map((cell) => markup`<td class="number">${cell}</td>`)}</tr>`;
  });
  const headings = ['passed', ...columns].map((name) => markup`<th class="number">${name}</th>`);
  return markup`<div class="card wide"><table><thead><tr><th>verdict</th><th>scenario</th>${headings}</tr></thead><tbody>${rows}</tbody></table></div>`;
}

/** Makes one section for each scenario, with all of its conditions. */
function sections({ scenarios }: RunReport, tracing: Tracing): Markup[] {
  return scenarios.flatMap((scenario, index) => {
    const { id, title, property, hosts } = scenario;
    const results = scenarios.filter((each) => each.id === id);
    if (results[0] !== scenario) return [];
    const places = Object.entries(hosts).map(([role, agent]) => (role ? `${role} = ${agent}` : agent));
    return markup`<section class="card" id="scenario-${index}">
<h2>${title ?? id}</h2>
<p class="quiet">${property && `${property} · `}${id} \u00b7 ${results.map(({ condition }) => condition).join(' and ')} \u00b7 on ${places.join(', ')}</p>
${isAi(scenario, scenarios) ? [blockingPreflights(results, tracing), conditionsSideBySide(results, tracing)] : serviceTrials(scenario)}
${results.every(({ trials }) => trials.length === 0) && markup`<p>No trial has ended.</p>`}
</section>
`;
  });
}

function serviceTrials({ trials }: ScenarioResult): Markup[] {
  return trials.map((trial, at) =>
    trialSection(trial, at + 1, trials.findIndex(({ verdict }) => verdict === trial.verdict) === at),
  );
}

interface Side {
  condition: Condition;
  trial: TrialResult | undefined;
}

const LEGEND = markup`<p class="quiet">${TRACE_LEGEND}</p>`;

/** Where a preflight kept the trials from running, it is the only one that has a story. */
function blockingPreflights(results: readonly ScenarioResult[], tracing: Tracing): (Markup | false)[] {
  return results.map(
    ({ condition, preflight }) =>
      preflight?.blocks === true && traceSection(tracing, `${condition} preflight`, preflight),
  );
}

/** The nth trial of one condition beside the nth of the other. The first with each mix of verdicts is open. */
function conditionsSideBySide(results: readonly ScenarioResult[], tracing: Tracing): Markup {
  const length = Math.max(...results.map(({ trials }) => trials.length));
  const pairs = Array.from({ length }, (_, at) =>
    results.map(({ condition, trials }): Side => ({ condition, trial: trials[at] })),
  );
  const mixes = pairs.map((sides) => sides.map(verdictOn).join());
  const isOpen = mixes.map((mix, at) => mixes.indexOf(mix) === at);
  return markup`${length > 0 && LEGEND}${pairs.map((sides, at) => pairSection(sides, at + 1, isOpen[at] === true, tracing))}`;
}

function verdictOn({ trial }: Side): string {
  return trial ? standingText(trial) : 'not run';
}

function pairSection(sides: readonly Side[], ordinal: number, isOpen: boolean, tracing: Tracing): Markup {
  const length = Math.max(...sides.map(({ trial }) => trial?.transcript?.turns.length ?? 0));
  const heads = sides.map(
    ({ condition, trial }) =>
      markup`<div><h3>${condition}</h3>${trial && [trialIdentity(trial), trialFindings(trial)]}</div>`,
  );
  const outline = markup`<details class="fold"${!sides.some(({ trial }) => isMarked(tracing, trial)) && ' open'}>
<summary><b>Outline</b> <span class="quiet">${sides.map(({ condition }) => condition).join(' beside ')}</span></summary>
${Array.from({ length }, (_, at) => turnRow(sides, at))}
</details>`;
  return markup`<details class="trial"${isOpen && ' open'}>
<summary><b>Trial ${ordinal}</b>${sides.map((side) => markup` \u00b7 ${side.condition} ${badge(verdictOn(side))}`)}</summary>
<div class="sides">${heads}</div>
${length > 0 && outline}
${sides.map(({ condition, trial }) => trial && traceSection(tracing, condition, trial))}
</details>
`;
}

function turnRow(sides: readonly Side[], at: number): Markup {
  const turns = sides.map(({ trial }) => trial?.transcript?.turns[at]);
  const cells = sides.map(({ condition }, side) => {
    const turn = turns[side];
    return markup`<div><h4>${condition}</h4>${turn ? turnStory(turn) : markup`<p class="quiet">This turn was not reached.</p>`}</div>`;
  });
  return markup`<p class="prompt"><b>Turn ${at + 1}:</b> ${turns.find(Boolean)?.prompt}</p>
<div class="sides">${cells}</div>
`;
}

function turnStory(turn: Turn): Markup {
  const { ending, answer, checks } = turn;
  const isAnswered = ending === 'answered';
  return markup`<ol class="events">${eventsBeforeAnswer(turn).map(eventItem)}
${(isAnswered || answer !== '') && markup`<li class="answer"><b>answer</b><span>${answer.trimEnd()}</span></li>`}
${!isAnswered && markup`<li class="ending"><b>ended</b><span>${ending.replace('_', ' ')}</span></li>`}</ol>
<ul class="events">${checks.map(({ outcome, text }) => markup`<li class="${outcome}"><b>${outcome}</b><span>${text}</span></li>`)}</ul>`;
}

function eventItem({ kind, at_ms, text, is_error }: TurnEvent): Markup {
  const body = ['said', 'fault', 'question', 'reply'].includes(kind) ? text : markup`<code>${text}</code>`;
  const warning = is_error && kind !== 'fault' && markup`<em>error:</em> `;
  return markup`<li class="${kind}"><b>${EVENT_LABELS[kind]}</b><span>${warning}${body}</span><span class="quiet">${timeText(at_ms)}</span></li>`;
}
