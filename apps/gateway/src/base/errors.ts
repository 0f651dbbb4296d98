import { type ErrorCode, type ErrorInfo, errorInfo } from '@myrmex/protocol';

const HTTP_STATUS: Partial<Record<ErrorCode, number>> = {
  BAD_REQUEST: 400,
  TOOL_UNKNOWN: 400,
  TOKEN_INVALID: 401,
  TOKEN_EXPIRED: 401,
  TOKEN_REVOKED: 401,
  NOT_FOUND: 404,
  AGENT_UNKNOWN: 404,
  CONFLICT: 409,
  NO_MODEL: 409,
  IDEMPOTENCY_KEY_REUSED: 409,
  TOO_LARGE: 413,
  EVIDENCE_INVALID: 422,
  AGENT_BUSY: 429,
  UPSTREAM_BUSY: 429,
  RATE_LIMITED: 429,
  INTERNAL: 500,
  AGENT_OFFLINE: 503,
  UPSTREAM_OFFLINE: 503,
  CALL_DROPPED: 503,
  CONNECTION_LOST: 503,
  AUDIT_LOG_UNWRITABLE: 503,
  STORE_UNWRITABLE: 503,
  NO_LEADER: 503,
  NOT_READY: 503,
  PROVIDER_UNREACHABLE: 503,
};

export function httpStatusOf(code: string): number {
  return Object.entries(HTTP_STATUS).find(([known]) => known === code)?.[1] ?? 403;
}

/** The message is shown to the caller. Anything private goes in `cause`. */
export class GatewayError extends Error {
  override readonly name = 'GatewayError';
  readonly code: ErrorCode;
  /** Whose token it was, where that is known although it was refused. */
  readonly holder: { name: string; token_id: string } | undefined;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions & { holder?: GatewayError['holder'] }) {
    super(message, options);
    this.code = code;
    this.holder = options?.holder;
  }

  get info(): ErrorInfo {
    return errorInfo(this.code, this.message);
  }
}

/** Why storage cannot be written. Anyone may read this, so it names no path or address. */
export interface Trouble {
  cause: string;
  advice: string;
}

/** The database's server is down, out of reach or out of room. It refuses nobody, so work may wait for it to pass. */
export class DatabaseUnreachable extends Error {
  override readonly name = 'DatabaseUnreachable';
  /** Undefined where the server is not to blame. */
  readonly trouble: Trouble | undefined;

  constructor(why: string, options?: ErrorOptions & { trouble?: Trouble }) {
    super(`cannot use the database: ${options?.trouble ? `${options.trouble.cause} (${why})` : why}`, options);
    this.trouble = options?.trouble;
  }
}

/** Whether an error comes of that, whatever it was turned into on its way. */
export function isOutage(error: unknown): boolean {
  return error instanceof DatabaseUnreachable || (error instanceof Error && isOutage(error.cause));
}

/** What a caller is told of an error, unless it is a fault of the gateway's own. */
export function refusalOf(error: unknown): GatewayError | undefined {
  if (error instanceof GatewayError) return error;
  if (!(error instanceof DatabaseUnreachable)) return undefined;
  const why = error.trouble ? `: ${error.trouble.cause}. ${error.trouble.advice}` : '; its output says why';
  return new GatewayError('STORE_UNWRITABLE', `the gateway cannot use its database${why}`, { cause: error });
}
