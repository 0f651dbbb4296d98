import { AuditError } from '@myrmex/audit';
import { ClientError } from '@myrmex/client';
import { ConfigError } from '@myrmex/config';
import { type ErrorInfo, EXIT, type ExitCode, messageOf } from '@myrmex/protocol';
import { CliError } from './cli-error.ts';

export interface Failure {
  error: ErrorInfo;
  exitCode: ExitCode;
}

const BAD_REQUEST_STATUSES = [400, 404, 409, 413, 415];
const REFUSAL_STATUSES = [401, 403, 429];
const TOKEN_ADVICE =
  'Check --token, MYRMEX_TOKEN, MYRMEX_TOKEN_FILE, the saved login and --cert, in that order, or ask an admin for access.';

export function describeFailure(thrown: unknown): Failure {
  if (thrown instanceof ClientError) {
    const detail = thrown.info.detail ?? (thrown.httpStatus === 401 ? TOKEN_ADVICE : undefined);
    return { error: { ...thrown.info, detail }, exitCode: exitCodeOf(thrown) };
  }
  const { code, message, detail, exitCode } = thrown instanceof CliError ? thrown : translate(thrown);
  return { error: { code, message, detail }, exitCode };
}

function exitCodeOf({ httpStatus, fate }: ClientError): ExitCode {
  if (httpStatus === undefined) return fate === 'rejected' ? EXIT.usage : EXIT.noAnswer;
  if (REFUSAL_STATUSES.includes(httpStatus)) return EXIT.refused;
  return BAD_REQUEST_STATUSES.includes(httpStatus) ? EXIT.usage : EXIT.noAnswer;
}

function translate(thrown: unknown): CliError {
  if (thrown instanceof AuditError) {
    return new CliError(thrown.code === 'FORMAT_TOO_NEW' ? 'FORMAT_TOO_NEW' : 'BAD_FILE', thrown.message);
  }
  if (thrown instanceof ConfigError) {
    const [first = '', ...others] = thrown.message.split('\n');
    return new CliError(thrown.tooNew ? 'FORMAT_TOO_NEW' : 'BAD_FILE', first, others.join('\n') || undefined);
  }
  // Known by name, so that no command loads the judge in order to start.
  if (thrown instanceof Error && thrown.name === 'ScriptEngineError') return new CliError('INTERNAL', thrown.message);
  const advice = 'This is a bug in myrmex. Please report it, with the command that you ran.';
  return new CliError('INTERNAL', `unexpected error: ${messageOf(thrown)}`, advice);
}
