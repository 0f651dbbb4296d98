import { once } from 'node:events';
import { request } from 'node:http';
import { json } from 'node:stream/consumers';
import type { HostKey } from '@myrmex/audit/node';
import { ErrorBody, messageOf } from '@myrmex/protocol';
import { openChannel } from '@myrmex/protocol/node';
import {
  type GatewayToken,
  INVITATION_HEADER,
  JOIN_PATH,
  JoinAnswer,
  type JoinRequest,
  joinProofText,
  SELF_INVITATION_HEADER,
} from './join-protocol.ts';

const JOIN_MS = 30_000;

/** A gateway has proved itself, and does not let this newcomer in. */
export class JoinRefused extends Error {
  override readonly name = 'JoinRefused';
}

/** The newcomer's side of joining. */
export async function redeemToken(token: GatewayToken, key: HostKey, needsDatabaseUrl: boolean): Promise<JoinAnswer> {
  const signal = AbortSignal.timeout(JOIN_MS);
  try {
    const header = token.is_self ? SELF_INVITATION_HEADER : INVITATION_HEADER;
    const offer = { headers: { [header]: token.name }, keyFrom: () => Buffer.from(token.secret, 'hex') };
    const channel = await openChannel(new URL(token.url), offer, signal);
    const body: JoinRequest = {
      ...{ gateway_id: token.gateway_id, public_key: key.publicKey, proof: key.sign(joinProofText(channel)) },
      needs_database_url: needsDatabaseUrl,
    };
    const headers = { 'content-type': 'application/json' };
    const asking = request({ method: 'POST', path: JOIN_PATH, headers, signal, createConnection: () => channel });
    const [response] = await once(asking.end(JSON.stringify(body)), 'response');
    const answer = await json(response).finally(() => channel.destroy());
    if (response.statusCode === 200) return JoinAnswer.parse(answer);
    const { message } = ErrorBody.parse(answer).error;
    throw response.statusCode < 500 ? new JoinRefused(`the gateway refused: ${message}`) : new Error(message);
  } catch (cause) {
    if (cause instanceof JoinRefused) throw cause;
    const why = signal.aborted ? `no answer in ${JOIN_MS / 1000} s` : messageOf(cause);
    throw new Error(`cannot join at ${token.url}: ${why}. Run join again with the same token and --dir`, { cause });
  }
}
