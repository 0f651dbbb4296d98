import { setTimeout as sleep } from 'node:timers/promises';
import { ClientError } from '@myrmex/client';
import { EXIT, type ExitCode } from '@myrmex/protocol';
import type { Context } from '../base/command.ts';
import type { Output } from '../terminal/output.ts';
import type { VerifyOptions } from './options.ts';
import { basisLines, exitCodeOf, outcomeOf, type Report, resultOf, verificationLines } from './verification-report.ts';
import { openVerification } from './verify-logs.ts';

export async function watchLog(context: Context, options: VerifyOptions, intervalMs: number): Promise<ExitCode> {
  const { output } = context;
  const verify = openVerification(context, options);
  const signal = context.interruption();
  let hasPassed = false;
  while (!signal.aborted) {
    try {
      const reports = await verify(signal);
      if (outcomeOf(reports) !== 'passed') {
        printRound(output, resultOf(reports), 'ALARM', verificationLines(reports));
        return exitCodeOf(reports);
      }
      if (!hasPassed) output.hint(...reports.flatMap(basisLines));
      hasPassed = true;
      const summaries = reports.map((report) => `${reports.length > 1 ? `${report.log} ` : ''}${summary(report)}`);
      printRound(output, resultOf(reports), summaries.join('; '));
    } catch (error) {
      if (signal.aborted) break;
      if (!isWorthRetrying(error, hasPassed)) throw error;
      printRound(output, { outcome: 'unreachable', error: error.info }, `NOT CHECKED, will retry: ${error.message}`);
    }
    await sleep(intervalMs, undefined, { signal }).catch(() => undefined);
  }
  return EXIT.yes;
}

/** A request that worked before is sound, so only the loss of its token's rights is final. */
function isWorthRetrying(error: unknown, hasPassed: boolean): error is ClientError {
  if (!(error instanceof ClientError) || error.httpStatus === 401 || error.httpStatus === 403) return false;
  return hasPassed || error.fate !== 'rejected' || error.httpStatus === 429;
}

function summary({ total_entries, witnessed_seq, torn_tail, unreachable_witnesses }: Report): string {
  return [
    `OK: ${total_entries} entries`,
    ...(witnessed_seq > 0 ? [`witnessed up to seq ${witnessed_seq}`] : []),
    ...(torn_tail ? ['torn tail'] : []),
    ...unreachable_witnesses.map(({ agent_id }) => `witness ${agent_id} not reached`),
  ].join(', ');
}

function printRound(output: Output, round: object, headline: string, details: readonly string[] = []): void {
  const time = new Date().toISOString();
  output.print(output.json ? [JSON.stringify({ time, ...round })] : [`${time} ${headline}`, ...details]);
}
