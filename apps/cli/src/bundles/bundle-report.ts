import { formatPublicKey } from '@myrmex/audit';
import {
  type ApprovalEvent,
  benchmarkIdOf,
  type Fault,
  type LeftOut,
  type Period,
  revisionsOf,
  scenariosOf,
  subjectOf,
  summarise,
  type VerifiedRun,
} from '@myrmex/evidence';
import { type CampaignState, counted, type ScenarioResult, type Verdict } from '@myrmex/protocol';
import { table } from '../terminal/text.ts';

export interface RunSummary {
  campaign_id: string;
  run_id: string;
  state: CampaignState;
  requester: string;
  planned_at: string | undefined;
  sealed_at: string | undefined;
  benchmark_id: string;
  subject: string;
  revisions: string[];
  /** No model took part. */
  reference: boolean;
  notices: string[];
  evidence_version: number;
  /** The trials to which today's rules give another verdict than the release that ran them did. */
  differs_today: { trial_id: string; scenario: string; stored: Verdict; today: Verdict; reasons: string[] }[];
  scenarios: Pick<ScenarioResult, 'id' | 'condition' | 'passed' | 'failed' | 'invalid' | 'not_run' | 'reasons'>[];
}

export interface BundleReport {
  outcome: 'verified' | 'failed';
  kind: 'run' | 'period';
  gateway_key: string;
  problems: string[];
  runs: RunSummary[];
  period?: Period;
}

export function summaryOf(run: VerifiedRun): RunSummary {
  const { campaign_id, run_id, state, evidence_version, plan, results, planned, sealed } = run;
  const scenarios = summarise(plan, results);
  return {
    ...{ campaign_id, run_id, state },
    requester: String(planned?.entry.caller),
    planned_at: planned?.entry.time,
    sealed_at: sealed?.entry.time,
    benchmark_id: benchmarkIdOf(scenariosOf(plan)),
    subject: subjectOf(plan),
    revisions: revisionsOf(plan, results),
    reference: plan.target?.reference ?? false,
    notices: plan.notices ?? [],
    evidence_version,
    differs_today: scenarios.flatMap(({ id, trials }) =>
      trials.flatMap(({ trial_id, verdict: stored, today }) =>
        today ? { trial_id, scenario: id, stored, today: today.verdict, reasons: today.reasons } : [],
      ),
    ),
    scenarios: scenarios.map(({ id, condition, passed, failed, invalid, not_run, reasons }) => {
      return { id, condition, passed, failed, invalid, not_run, reasons };
    }),
  };
}

export function reportLines({ outcome, gateway_key, problems, runs, period }: BundleReport): string[] {
  if (outcome === 'failed') return [...problems, '', `Key: ${gateway_key}`, 'Result: BUNDLE VERIFICATION FAILED'];
  const ofRuns = runs.flatMap((run) => [...runLines(run, period), '']);
  return [
    ...(period
      ? periodLines(period, runs.length, ofRuns)
      : ['The bundle is of one run, and says nothing of any other.', ...ofRuns]),
    `Key: ${gateway_key}`,
    runs.some(({ differs_today }) => differs_today.length > 0)
      ? "Every signature holds. The verdicts are those that were stored, and today's rules differ where it says so above."
      : 'Every signature holds, and every verdict was worked out afresh from the evidence.',
    'Result: BUNDLE VERIFICATION PASSED',
  ];
}

function runLines(run: RunSummary, period: Period | undefined): string[] {
  const { run_id, state, subject, revisions, requester, planned_at = '', sealed_at = '', scenarios } = run;
  const counts = scenarios.map(({ id, condition, passed, failed, invalid, not_run }) =>
    [id, condition, passed, failed, invalid, not_run].map(String),
  );
  const details = [
    `Subject: ${subject}${revisions.length > 0 ? `, at ${revisions.join(' and ')}` : ''}`,
    ...(period && planned_at < period.since ? ['It began before the period, and is here whole.'] : []),
    ...(period && sealed_at >= period.until ? ['It ended after the period, and is here whole.'] : []),
    ...(run.reference ? ['The reference solutions stood in, so the results say nothing of a model.'] : []),
    ...run.notices,
    ...table([['SCENARIO', 'CONDITION', 'PASSED', 'FAILED', 'INVALID', 'NOT_RUN'], ...counts]),
    ...scenarios.flatMap(({ id, condition, reasons }) => reasons.map((reason) => `${id} (${condition}): ${reason}`)),
    ...differenceLines(run),
  ];
  const heading = `Run ${run_id}: ${state}. Asked for by ${requester} at ${planned_at}, sealed at ${sealed_at}.`;
  return [heading, ...details.map((line) => `  ${line}`)];
}

function differenceLines({ differs_today, evidence_version }: RunSummary): string[] {
  if (differs_today.length === 0) return [];
  const unsigned = evidence_version === 1 ? ' That release signed the evidence, but not the verdicts.' : '';
  return [
    `An earlier release judged this run, and today's rules differ on ${differs_today.length} of its trials.${unsigned}`,
    ...differs_today.map(
      ({ trial_id, scenario, stored, today, reasons }) =>
        `  ${scenario}, trial ${trial_id}: stored as ${stored}, ${today} today${reasons[0] ? `: ${reasons[0]}` : ''}`,
    ),
  ];
}

const LEFT_OUT: Readonly<Record<LeftOut['why'], string>> = {
  open: 'it was still open at the export, so its evidence is not here. Export the period again once it has ended.',
  never_stored: 'it was planned, but the gateway never stored it, and no trial began.',
  lost: 'the gateway has lost its evidence.',
};

/** `ofRuns` are the lines of the runs whose evidence is in the bundle. */
function periodLines(period: Period, runCount: number, ofRuns: readonly string[]): string[] {
  const { log, since, until, first_seq, last_seq, log_begins_at, left_out, imports, faults, approvals } = period;
  return [
    `Period: ${since} until ${until}, of ${log} (seq ${first_seq} to ${last_seq}).`,
    `Exported by ${period.exported_by} at ${period.exported_at}.`,
    ...(log_begins_at ? [`The log begins at ${log_begins_at}, and says nothing of the time before.`] : []),
    ...(period.others ?? []).map(otherChainLine),
    ...period.restores.map(
      ({ time, lost_since }) =>
        `The gateway was restored from a backup at ${time}. What it did from ${lost_since} until then is not here.`,
    ),
    '',
    `Runs: ${runCount + left_out.length + period.pruned.length}`,
    ...ofRuns,
    ...left_out.map(({ run_id, why }) => `Run ${run_id}: ${LEFT_OUT[why]}`),
    ...prunedLines(period),
    ...imports.map(
      ({ run_id, caller, gateway_key }) =>
        `Imported, and not verified here: ${run_id}, by ${caller}, who vouched for ${formatPublicKey(gateway_key)}`,
    ),
    ...section(
      'Faults',
      ['TIME', 'HOST', 'CALLER', 'APPROVER', 'RUN', 'STATUS', 'LEASE', 'COMMAND'],
      faults.map(faultRow),
    ),
    '',
    ...section('Approvals', ['TIME', 'ID', 'EVENT', 'BY', 'FOR', 'WHAT', 'REASON'], approvals.map(approvalRow)),
    '',
  ];
}

function otherChainLine(chain: NonNullable<Period['others']>[number]): string {
  const { log, first_seq, last_seq, log_begins_at, log_ends_at } = chain;
  const begins = log_begins_at ? ` It begins at ${log_begins_at}.` : '';
  const ends = log_ends_at ? ` It ends at ${log_ends_at}: its gateway was gone or out of reach at the export.` : '';
  return `Also of ${log} (seq ${first_seq} to ${last_seq}).${begins}${ends}`;
}

function prunedLines({ pruned }: Period): string[] {
  const counts = new Map<string | undefined, number>();
  for (const { schedule } of pruned) counts.set(schedule, (counts.get(schedule) ?? 0) + 1);
  return [...counts].map(
    ([task, count]) =>
      `Pruned, as the gateway signed, so their results are not here: ${counted(count, 'run')} ${task === undefined ? 'past retention_days' : `of the task ${task}`}.`,
  );
}

function section(title: string, columns: string[], rows: (string | null)[][]): string[] {
  return rows.length === 0 ? [`${title}: none`] : [`${title}:`, ...table([columns, ...rows])];
}

function faultRow(fault: Fault): (string | null)[] {
  const { time, agent_id, caller, approver, run_id, status, argv, tool } = fault;
  const what = argv?.join(' ') ?? (tool === 'guard' ? "(a trial's guard)" : (tool ?? '(begun before the period)'));
  return [time, agent_id, caller, approver, run_id, status, leaseOf(fault), what];
}

function leaseOf({ lease_id, ending }: Fault): string | null {
  if (!lease_id) return null;
  if (!ending) return `${lease_id}: no ending here, see the host's log`;
  return `${lease_id}: ${ending.ok ? ending.reason : `UNDO FAILED (${ending.reason})`} at ${ending.time}`;
}

function approvalRow({ time, approval_id, event, caller, requester, ...rest }: ApprovalEvent): (string | null)[] {
  const what = rest.argv ? `${rest.agent_id}: ${rest.argv.join(' ')}` : rest.kind;
  return [time, approval_id, event, caller, requester, what, rest.reason];
}
