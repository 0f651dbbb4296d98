import {
  type CallRequest,
  type CallResult,
  type ErrorInfo,
  errorInfo,
  silentEnding,
  splitToolName,
  UNPROVED_ADVICE,
} from '@myrmex/protocol';
import type { TransportError } from './transport.ts';

/**
 * - `rejected`: the request was turned down, by the gateway or before it was sent.
 * - `unsent`: the gateway was not reached, or could not yet tell who asks.
 * - `uncertain`: the request left, and may have taken effect.
 */
type Fate = 'rejected' | 'unsent' | 'uncertain';

export class ClientError extends Error {
  override readonly name = 'ClientError';
  readonly fate: Fate;
  readonly info: ErrorInfo;
  readonly httpStatus: number | undefined;

  constructor(fate: Fate, info: ErrorInfo, httpStatus?: number) {
    super(info.message);
    this.fate = fate;
    this.info = info;
    this.httpStatus = httpStatus;
  }
}

const ADVICE = {
  unsent: 'Check the URL, and that the gateway is running.',
  untrusted: "Pass --ca (or set MYRMEX_CA) with the gateway's tls_cert.pem, or its authority's certificate.",
  unproved: UNPROVED_ADVICE,
};

export function fromTransportError({ failure, message }: TransportError, url: string, onlyReads = false): ClientError {
  if (failure === 'unanswered') {
    const advice = onlyReads
      ? 'Nothing was changed. Check that the gateway is running.'
      : 'The request may have taken effect. Check before you send it again.';
    return new ClientError('uncertain', errorInfo('CONNECTION_LOST', `no answer from ${url}: ${message}`, advice));
  }
  const advice = `Nothing was sent. ${ADVICE[failure]}`;
  return new ClientError('unsent', errorInfo('GATEWAY_UNREACHABLE', `cannot reach ${url}: ${message}`, advice));
}

/** The `call_id` of a result that the client had to write itself. Only the gateway gives out ids. */
export const NO_CALL_ID = 'none';

export function callWithoutAnswer(request: CallRequest, error: ClientError): CallResult {
  const { agentId = '', tool = request.name } = splitToolName(request.name) ?? {};
  const advice =
    request.idempotency_key === undefined
      ? "The call may have run. Look in the agent's audit log before you send it again."
      : 'The call may have run. Send it again with the same idempotency key to learn its result.';
  const ending =
    error.fate === 'unsent'
      ? silentEnding('unreachable', error.info)
      : silentEnding('unknown', errorInfo('CONNECTION_LOST', error.message, advice));
  return { call_id: NO_CALL_ID, agent_id: agentId, tool, ...ending, receipts: [] };
}
