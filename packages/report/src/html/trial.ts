import type { TrialResult } from '@myrmex/protocol';
import { type Markup, markup } from '../markup/markup.ts';
import { figuresOf, loadTableOf, timeText } from '../run/figures.ts';
import { standingText } from '../run/run.ts';
import type { Shape } from '../run/shapes.ts';
import { drawTimeline, type Step } from '../run/timeline-drawing.ts';

export function badge(verdict: string): Markup {
  return markup`<span class="badge ${verdict}">${verdict}</span>`;
}

export function trialSection(trial: TrialResult, ordinal: number, isOpen: boolean): Markup {
  const { timeline } = trial;
  return markup`<details class="trial"${isOpen && ' open'}>
<summary>${badge(standingText(trial))} <b>Trial ${ordinal}</b> ${trialIdentity(trial)}</summary>
${trialFindings(trial)}
${timeline.steps.length > 0 && [timelineFigure(trial), loadTable(trial), stepTable(timeline.steps)]}
</details>
`;
}

export function trialIdentity({ trial_id, started_at, duration_ms }: TrialResult): Markup {
  return markup`<span class="quiet">${trial_id} \u00b7 ${started_at === null ? 'never ran' : timeText(duration_ms)}</span>`;
}

export function trialFindings(trial: TrialResult): Markup {
  const { verdict, reasons } = trial;
  const figures = figuresOf([trial]).map(({ name, value }) => markup`<div><dt>${name}</dt><dd>${value}</dd></div>`);
  return markup`${figures.length > 0 && markup`<dl class="facts figures">${figures}</dl>`}
${reasons.length > 0 && markup`<ul class="reasons ${verdict}">${reasons.map((reason) => markup`<li>${reason}</li>`)}</ul>`}`;
}

function loadTable(trial: TrialResult): Markup | undefined {
  const [[corner, ...headings] = [], ...rows] = loadTableOf([trial]);
  if (rows.length === 0) return undefined;
  const head = markup`<tr><th>${corner}</th>${headings.map((name) => markup`<th class="number">${name}</th>`)}</tr>`;
  const body = rows.map(([period, ...cells]) => {
    return markup`<tr><td>${period}</td>${cells.map((cell) => markup`<td class="number">${cell}</td>`)}</tr>`;
  });
  return markup`<div class="wide"><table><thead>${head}</thead><tbody>${body}</tbody></table></div>`;
}

/** A row for each step in each phase, however often it was taken. */
function stepTable(steps: readonly Step[]): Markup {
  const groups = new Map<string, [Step, ...Step[]]>();
  for (const step of steps) {
    const key = `${step.phase} ${step.step}`;
    const group = groups.get(key);
    if (group) group.push(step);
    else groups.set(key, [step]);
  }
  const rows = [...groups.values()].map((group) => {
    const [{ phase, step, agent_id, start_ms }] = group;
    const count = (wanted: Step['outcome']): number | string =>
      group.filter(({ outcome }) => outcome === wanted).length || '–';
    const slowest = group.reduce((most, { duration_ms }) => Math.max(most, duration_ms), 0);
    const numbers = [timeText(start_ms), count('held'), count('broke'), count('unknown'), timeText(slowest)];
    return markup`<tr><td>${phase}</td><td><code>${step}</code></td><td>${agent_id}</td>${numbers.map((cell) => markup`<td class="number">${cell}</td>`)}</tr>`;
  });
  const headings = ['first at', 'held', 'broke', 'unknown', 'slowest'].map(
    (name) => markup`<th class="number">${name}</th>`,
  );
  return markup`<details><summary class="quiet">Calls by step (${steps.length})</summary><div class="wide"><table>
<thead><tr><th>phase</th><th>step</th><th>host</th>${headings}</tr></thead><tbody>${rows}</tbody></table></div></details>`;
}

const WIDTH = 1000;

function timelineFigure(trial: TrialResult): Markup {
  const { label, height, shapes, legend } = drawTimeline(trial, WIDTH);
  return markup`<figure><div class="wide"><svg viewBox="0 0 ${WIDTH} ${height}" role="img" aria-label="${label}">
${shapes.map(element)}
</svg></div>
<figcaption class="quiet">${legend.map((key) => markup`<span><i class="${key.kind}"></i>${key.label}</span>`)}</figcaption></figure>`;
}

function element({ tag, attributes, text }: Shape): Markup {
  const pairs = Object.entries(attributes).map(([name, value]) => markup` ${name}="${value}"`);
  return markup`<${tag}${pairs}>${tag === 'text' ? text : text && markup`<title>${text}</title>`}</${tag}>`;
}
