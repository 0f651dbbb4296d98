import { codeOf, EXIT, type ExitCode, messageOf } from '@myrmex/protocol';

const EXIT_CODES = {
  USAGE: EXIT.usage,
  BAD_FILE: EXIT.usage,
  LOG_DAMAGED: EXIT.no,
  DEMO_FAILED: EXIT.no,
  LOGIN_REFUSED: EXIT.refused,
  LOGIN_TIMED_OUT: EXIT.noAnswer,
  FORMAT_TOO_NEW: EXIT.noAnswer,
  LOCAL_FAILED: EXIT.noAnswer,
  LOCAL_IN_USE: EXIT.noAnswer,
  NO_HEAD: EXIT.noAnswer,
  NOT_SIGNED: EXIT.noAnswer,
  INTERRUPTED: EXIT.noAnswer,
  INTERNAL: EXIT.noAnswer,
} as const;

export class CliError extends Error {
  override readonly name = 'CliError';
  readonly code: keyof typeof EXIT_CODES;
  readonly exitCode: ExitCode;
  /** What to do next, where the message does not say. */
  readonly detail: string | undefined;

  constructor(code: keyof typeof EXIT_CODES, message: string, detail?: string) {
    super(message);
    this.code = code;
    this.exitCode = EXIT_CODES[code];
    this.detail = detail;
  }
}

const FILE_REASONS: Readonly<Record<string, string>> = {
  ENOENT: 'no such file or folder; check the path',
  EISDIR: 'it is a folder; name a file',
  EACCES: 'permission denied; check its owner and mode',
  EEXIST: 'it exists already and is never overwritten; choose another name',
  ENOSPC: 'the disk is full; free some space',
};

/** `action` is such as `read --ca gw/tls_cert.pem`. */
export function fileError(action: string, cause: unknown): CliError {
  return new CliError('BAD_FILE', `cannot ${action}: ${FILE_REASONS[String(codeOf(cause))] ?? messageOf(cause)}`);
}

/** Does something to a file or folder, and turns a failure into a `fileError`. */
export function tryFile<T>(action: string, work: () => T): T {
  try {
    return work();
  } catch (cause) {
    throw cause instanceof CliError ? cause : fileError(action, cause);
  }
}
