import { type Campaign, EXIT, type ExitCode, isResumable, messageOf } from '@myrmex/protocol';
import { attentionLines, attentionOf, GATE_LABELS, gateLines, gateOf, summaryLines } from '@myrmex/report';
import { CliError } from '../base/cli-error.ts';
import type { Context } from '../base/command.ts';
import { concludeRegression } from '../comparisons/show-comparison.ts';
import type { StatusOptions } from '../explore/options.ts';
import { showExploreStatus, showStopped } from '../explore/show.ts';
import { isOpen, stopCampaign } from '../gateway/follow-campaign.ts';
import { showHuntStatus, showStoppedHunt } from '../hunts/show.ts';
import { hostFlags } from '../local/next-flags.ts';
import { awaitResult } from '../runs/launch.ts';
import type { GateOptions } from '../runs/options.ts';
import { prepareReports, type ReportFile, writeReports } from '../runs/report-files.ts';
import { exitCodeOf, hasFailedUndo, noticeLines, type Result, resultJson } from '../runs/result.ts';
import { traceHint } from '../runs/trace-hint.ts';
import { table } from '../terminal/text.ts';

export async function showStatus(context: Context, options: StatusOptions, id: string): Promise<ExitCode> {
  const files = prepareReports(options);
  const campaign = await context.client().campaign(id);
  if (campaign.mode === 'explore') return showExploreStatus(context, options, campaign);
  if (campaign.mode === 'hunt') return showHuntStatus(context, options, campaign);
  if (options.save !== undefined) {
    const { saveEarlierRecording } = await import('../record/save.ts');
    return saveEarlierRecording(context, campaign, { save: options.save, wait: options.wait });
  }
  if (!options.wait || !campaign.regression) refuseGateFlags(options, campaign);
  if (options.wait) return concludeRun(context, campaign, { options, files });
  const report = await context.client().campaignReport(id);
  // The run is shown even if its baseline is out of reach, as that of an imported run may be.
  const comparison = await context
    .client()
    .comparisonOf(campaign)
    .catch((error: unknown) => {
      context.output.note(`myrmex: it cannot be compared with its baseline: ${messageOf(error)}`);
      return undefined;
    });
  return show(context, { campaign, report, comparison }, files);
}

/** Follows a run to its end, and exits as the command that started it would have. */
export async function concludeRun(
  context: Context,
  campaign: Campaign,
  view: { options: GateOptions; files: readonly ReportFile[] },
): Promise<ExitCode> {
  const result = await awaitResult(context, campaign);
  if (campaign.regression) return concludeRegression(context, result, view);
  const written = await show(context, result, view.files);
  return exitCodeOf(result) || written;
}

async function show(context: Context, result: Result, files: readonly ReportFile[]): Promise<ExitCode> {
  const written = await writeReports(files, result, context);
  print(context, result);
  context.output.hint(...traceHint(context, result.report));
  return written;
}

export function refuseGateFlags({ failOn, requireImproved }: GateOptions, { id, regression }: Campaign): void {
  if ((failOn ?? requireImproved) === undefined) return;
  const advice = regression ? 'add --wait' : `${id} is no regression campaign, so use "myrmex compare"`;
  throw new CliError('USAGE', `--fail-on and --require-improved are for a comparison; ${advice}`);
}

/** The exit code says whether the hosts are as they were, whatever the verdicts. */
export async function stopAndShow(context: Context, id: string): Promise<ExitCode> {
  const stopped = await stopCampaign(context.client(), id);
  if (stopped.mode === 'explore') return showStopped(context, stopped);
  if (stopped.mode === 'hunt') return showStoppedHunt(context, stopped);
  const result = await awaitResult(context, stopped);
  print(context, result);
  if (hasFailedUndo(result)) return EXIT.no;
  return isOpen(result.campaign) || result.report.scenarios.flatMap(attentionOf).length > 0 ? EXIT.noAnswer : EXIT.yes;
}

function print(context: Context, result: Result): void {
  const { output, local } = context;
  const { state, requester, approval_id, agents, created_at, ended_at, activity } = result.campaign;
  const { id, subject, revision, regression, resumed_from, resumed_as, rerun_of, parent_id } = result.campaign;
  const gate = result.comparison && gateOf(result.comparison);
  const rows = [
    ['State:', state],
    ['Subject:', subject],
    ['Revision:', revision],
    ['Baseline:', regression && `${regression.baseline_run_id}; to compare: myrmex campaign status ${id} --wait`],
    ['Comparison:', gate && [`${GATE_LABELS[gate.exit]}.`, ...gateLines(gate)].join(' ')],
    ['Resumes:', resumed_from],
    ['Resumed as:', resumed_as],
    ['Repeats:', rerun_of],
    [
      'To go on:',
      isResumable(result.campaign) && !resumed_as && !parent_id
        ? ['myrmex campaign resume', id, ...(local ? ['--local'] : []), ...hostFlags(context)].join(' ')
        : null,
    ],
    ['Requester:', requester],
    ['Approver:', result.report.approver],
    ['To approve:', state === 'pending_approval' ? `myrmex approval approve ${approval_id}` : null],
    ['Hosts:', agents.join(', ')],
    ['Created:', created_at],
    ['Ended:', ended_at],
    ['Now:', activity && `${activity.scenario}: ${activity.doing}`],
  ];
  const lines = [...table(rows.filter(([, value]) => value)), '', ...summaryLines(result)];
  output.result({ ...result.campaign, ...resultJson(result), gate }, lines);
  output.note(...noticeLines(result.report));
  if (output.json) output.note(...attentionLines(result.report.scenarios));
}
