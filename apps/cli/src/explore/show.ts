import { mkdirSync, readdirSync } from 'node:fs';
import {
  type Campaign,
  codeOf,
  counted,
  EXIT,
  type ExitCode,
  type Exploration,
  type ExploredTest,
} from '@myrmex/protocol';
import { CliError, fileError, tryFile } from '../base/cli-error.ts';
import type { Context } from '../base/command.ts';
import { describeFailure } from '../base/failure.ts';
import { writeScenarioFile } from '../benchmarks/scenario-file.ts';
import { isOpen, outlastOutage } from '../gateway/follow-campaign.ts';
import { hostFlags } from '../local/next-flags.ts';
import { awaitEnd, progressIn } from '../runs/launch.ts';
import { explorationLines } from './lines.ts';
import type { SaveOptions, StatusOptions } from './options.ts';
import { exitCodeOf, hasFailedUndo } from './result.ts';

export async function showExploration(
  context: Context,
  id: string,
  { save, byResult, trialConfig }: SaveOptions & { byResult: boolean; trialConfig?: string },
): Promise<ExitCode> {
  const exploration = await print(context, id, { isSaving: save !== undefined, trialConfig });
  const saved = save === undefined ? EXIT.yes : trySaving(context, save, exploration);
  return (byResult && exitCodeOf(exploration)) || saved;
}

export async function showExploreStatus(
  context: Context,
  options: StatusOptions,
  campaign: Campaign,
): Promise<ExitCode> {
  const { junit, html, markdown, failOn, requireImproved, wait = false, save } = options;
  if ((junit ?? html ?? markdown ?? failOn ?? requireImproved) !== undefined) {
    const advice = `name one of its runs, which "myrmex campaign status ${campaign.id}" lists`;
    throw new CliError('USAGE', `report files and gates are for one run, and this is an explore campaign; ${advice}`);
  }
  checkSaveFolder(options);
  if (wait) await awaitEnd(context, campaign);
  return showExploration(context, campaign.id, { save, byResult: wait });
}

/** The exit code says whether the hosts are as they were. */
export async function showStopped(context: Context, campaign: Campaign): Promise<ExitCode> {
  const exploration = await print(context, (await awaitEnd(context, campaign)).id);
  if (hasFailedUndo(exploration)) return EXIT.no;
  return isOpen(exploration.campaign) || exploration.needs_attention.length > 0 ? EXIT.noAnswer : EXIT.yes;
}

async function print(
  context: Context,
  id: string,
  { isSaving = false, trialConfig }: { isSaving?: boolean; trialConfig?: string } = {},
): Promise<Exploration> {
  const { output, local } = context;
  const exploration = await outlastOutage(id, () => context.client().exploration(id), progressIn(context));
  const { state } = exploration.campaign;
  output.result(
    { campaign_id: id, state, ...exploration },
    explorationLines(exploration, {
      suffix: local ? ' --local' : '',
      hostFlags: hostFlags(context, trialConfig),
      isSaving,
    }),
  );
  if (output.json) output.note(...exploration.needs_attention.map((why) => `!!! NEEDS ATTENTION: ${why}`));
  return exploration;
}

/** The result has been printed, and stands. */
function trySaving({ output }: Context, folder: string, { tests }: Exploration): ExitCode {
  try {
    saveTests(folder, tests);
    output.note(`Saved ${counted(tests.length, 'test')} in ${folder}.`);
    return EXIT.yes;
  } catch (thrown) {
    const { error, exitCode } = describeFailure(thrown);
    output.explain({ ...error, message: `myrmex: ${error.message}` });
    return exitCode;
  }
}

/** Before the model is paid. */
export function checkSaveFolder({ save }: SaveOptions): void {
  if (save === '') throw new CliError('USAGE', '--save is empty; name a folder');
  if (save === undefined || namesIn(save).length === 0) return;
  throw new CliError('BAD_FILE', `--save: ${save} is not empty, and nothing is overwritten; choose another folder`);
}

/** The last version of each. */
function saveTests(folder: string, tests: readonly ExploredTest[]): void {
  tryFile(`make the folder ${folder}`, () => mkdirSync(folder, { recursive: true }));
  for (const { scenario } of tests.flatMap(({ versions }) => versions.slice(-1))) writeScenarioFile(folder, scenario);
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (cause) {
    if (codeOf(cause) === 'ENOENT') return [];
    throw fileError(`use the folder ${folder}`, cause);
  }
}
