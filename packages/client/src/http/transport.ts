export interface HttpRequest {
  method: 'GET' | 'POST';
  url: URL;
  headers: Record<string, string>;
  body?: string;
  /** The deadline covers the whole exchange, from connecting to the answer's last byte. */
  deadlineMs: number;
  /** Cuts the exchange off, which then fails like any other that broke. */
  signal?: AbortSignal | undefined;
  /** Work that can be done while the gateway does its own. A transport need not call it. */
  meanwhile?: () => void;
}

export interface HttpResponse {
  status: number;
  body: string;
}

/** Carries one request. It follows no redirect, and never sends a POST twice. */
export interface Transport {
  /** Resolves whatever the HTTP status, and rejects with a `TransportError` where there is none. */
  send(request: HttpRequest): Promise<HttpResponse>;
}

/**
 * All but `unanswered` promise that no byte of the request left. A transport that cannot tell says `unanswered`.
 * `untrusted` is about a certificate, and `unproved` about what listens on a plain port.
 */
export type TransportFailure = 'unsent' | 'untrusted' | 'unproved' | 'unanswered';

export class TransportError extends Error {
  override readonly name = 'TransportError';
  readonly failure: TransportFailure;

  constructor(failure: TransportFailure, message: string, options?: ErrorOptions) {
    super(message, options);
    this.failure = failure;
  }
}

/** What a reverse proxy answers for a gateway that it cannot reach. The request may have got through before that. */
export function proxyFailure(status: number): TransportError | undefined {
  if (status < 502 || status > 504) return undefined;
  return new TransportError('unanswered', `a proxy in front of it answered ${status}`);
}
