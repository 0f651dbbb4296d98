import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Approval,
  type CallRequest,
  type CallResult,
  callIdOf,
  type ErrorInfo,
  errorInfo,
  isUpstreamCall,
  leaseIdOf,
  messageOf,
  silentEnding,
} from '@myrmex/protocol';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import type { Callers } from '../access/callers.ts';
import { DatabaseUnreachable, GatewayError } from '../base/errors.ts';
import { spanOf } from '../base/tracer.ts';
import type { Fleet } from '../hosts/fleet.ts';
import type { Topic } from '../peers/frames.ts';
import type { Membership } from '../peers/membership.ts';
import type { PeerServer } from '../peers/peer-server.ts';
import type { Peers } from '../peers/peers.ts';
import type { Changes } from '../store/changes.ts';
import { callsOf, type GrantRow, type GrantStore, OPEN_STATES, shownOf } from '../store/grants.ts';
import type { Journal } from '../store/journal.ts';
import type { Upstreams } from '../upstreams/upstreams.ts';
import { type CallLookup, heldResult } from './call-lookup.ts';
import { type ForesightParts, foresightOf } from './foresight.ts';
import type { FaultTurns } from './grants/fault-turns.ts';

/** Longer than an agent waits between two tries, so that an approval just after a restart is not wasted. */
const HOST_WAIT_MS = 30_000;

const APPROVED: Topic<undefined> = { name: 'call_approved' };

interface Parts extends ForesightParts {
  callLookup: CallLookup;
  changes: Changes;
  membership: Membership;
  peers: Peers;
  peerServer: PeerServer;
  callers: Callers;
  grantStore: GrantStore;
  faultTurns: FaultTurns;
  fleet: Fleet;
  upstreams: Upstreams;
  journal: Journal;
  logger: Logger;
  now: () => Date;
}

/**
 * Takes an approved call through the gate again. Its grant is spent before it is sent, so it runs at most once. Where
 * gateways share a database only the leader does this, and it finds the approved calls there.
 */
export class HeldCalls {
  readonly #parts: Parts;
  /** By the grant's id. */
  readonly #running = new Map<string, Promise<void>>();
  readonly #sweeping = pLimit(1);
  #isOwner = false;
  #isStopping = false;

  constructor(parts: Parts) {
    this.#parts = parts;
    parts.peerServer.answer(APPROVED, () => this.sweep().then(() => undefined));
  }

  release(grant: GrantRow): void {
    const { membership, peers } = this.#parts;
    // Should this fail, the leader's next sweep finds the call.
    if (membership.isShared) (peers.leader?.ask(APPROVED, undefined) ?? this.sweep()).catch(() => {});
    else this.#start(grant);
  }

  /** The leader calls it every second where gateways share a database. */
  async sweep(): Promise<void> {
    const { grantStore, changes, membership, now } = this.#parts;
    if (!this.#isOwner || this.#sweeping.pendingCount > 0) return;
    await this.#sweeping(async () => {
      const busy = new Set(this.#running.keys());
      await changes.catchUp();
      for (const grant of await grantStore.unsent()) {
        if (this.#isStopping || !membership.isLeading) return;
        if (busy.has(grant.id)) continue;
        // The call has no row, so it was never sent. Its id can be claimed only once, whoever else may still try.
        const open = await grantStore.move(grant.id, ['approved', 'used'], now(), { state: 'approved', uses: 0 });
        if (open) this.#start(open);
        else if (grant.state === 'used')
          await this.#refuse(grant, dropped(grant, 'its approval lapsed during an outage'));
      }
    });
  }

  #start(grant: GrantRow): void {
    const running = this.#send(grant)
      .catch((error) =>
        error instanceof DatabaseUnreachable
          ? undefined
          : this.#refuse(grant, dropped(grant, 'the gateway met an error before it sent the call'), error),
      )
      .finally(() => this.#running.delete(grant.id));
    this.#running.set(grant.id, running);
  }

  /** What stands in the way of a held call, or what became of it once approved. None of its output is in this. */
  async standingOf(grant: GrantRow): Promise<Pick<Approval, 'obstacle' | 'outcome'>> {
    const { call_id, state, approver, refusal_json } = grant;
    if (!call_id) return {};
    if (OPEN_STATES.includes(state) && !refusal_json) return { obstacle: await this.obstacleOf(grant) };
    if (!approver) return {};
    const result = await this.#parts.callLookup.withoutWaiting(call_id);
    if (!result || result.status === 'pending_approval') return { outcome: { status: 'running' } };
    const { status, error } = result;
    return { outcome: { status, error: status === 'denied' || status === 'unreachable' ? error : undefined } };
  }

  /** Why the call would be refused if it were approved and sent now. */
  async obstacleOf(grant: GrantRow): Promise<ErrorInfo | undefined> {
    try {
      const requester = await this.#parts.callers.holderOf(grant.token_id ?? '');
      const foresight = await foresightOf(this.#parts, requester, requestOf(grant), grant);
      return foresight.verdict === 'refused' ? foresight.error : undefined;
    } catch (error) {
      if (error instanceof GatewayError) return errorInfo(error.code, `the requester's token: ${error.message}`);
      throw error;
    }
  }

  /** At start, deals with the calls that were approved, and not sent before the gateway stopped. */
  async recover(): Promise<void> {
    this.#isOwner = true;
    if (this.#parts.membership.isShared) return this.sweep();
    for (const grant of await this.#parts.grantStore.unsent()) {
      if (grant.state === 'approved') this.release(grant);
      else await this.#refuse(grant, dropped(grant, 'the gateway stopped before it sent the call'));
    }
  }

  /** Sends nothing more. What is approved and not sent stays so, for the next start. */
  async stop(): Promise<void> {
    this.#isStopping = true;
    await Promise.all(this.#running.values());
  }

  async #send(grant: GrantRow): Promise<void> {
    const { fleet, upstreams, faultTurns, membership } = this.#parts;
    const agentId = callsOf(grant)[0]?.agent_id ?? '';
    const deadline = performance.now() + HOST_WAIT_MS;
    const isThere = (): unknown => fleet.get(agentId) ?? upstreams.get(agentId)?.state.status === 'connected';
    while (!isThere() && !this.#isStopping && performance.now() < deadline) await sleep(100);
    try {
      const isFault = shownOf(grant).beside !== undefined || grant.shown_json === null;
      if (isFault) await this.#awaitTurn(grant);
      if (this.#isStopping) return;
      const result = await this.#call(grant);
      // Neither is a refusal of the call, so it is left to the next sweep.
      if (membership.isShared && ['STORE_UNWRITABLE', 'CONFLICT'].includes(result.error?.code ?? '')) return;
      if (result.status === 'denied' || result.status === 'unreachable') await this.#refuse(grant, result);
    } finally {
      faultTurns.release(leaseIdOfGrant(grant));
    }
  }

  /** The call is judged afresh, with the rights that its requester has now. */
  async #call(grant: GrantRow): Promise<CallResult> {
    const { gate, callers } = this.#parts;
    const body = requestOf(grant);
    const arrival = { callId: grant.call_id ?? '', origin: { via: 'approval', address: undefined }, body, grant };
    try {
      return await gate.call(() => callers.holderOf(grant.token_id ?? ''), { ...arrival, parentSpan: spanOf(grant) });
    } catch (error) {
      // Its tool, or that tool's server, may have gone since it was asked for.
      if (!(error instanceof GatewayError)) throw error;
      return heldResult(grant, silentEnding('denied', error.info));
    }
  }

  /** The wait also ends when the grant does, and the gate then refuses the call. */
  async #awaitTurn(grant: GrantRow): Promise<void> {
    const { grantStore, faultTurns } = this.#parts;
    const own = leaseIdOfGrant(grant);
    const shows = (row: GrantRow | undefined, leaseId: string): boolean =>
      Boolean(row?.approver && shownOf(row).beside?.some(({ lease_id }) => lease_id === leaseId));
    const wasShownWith = async (other: string): Promise<boolean> =>
      shows(grant, other) || shows(await grantStore.find('call_id', callIdOf(other)), own);
    while (!this.#isStopping && !(await faultTurns.take(own, wasShownWith))) {
      if ((await grantStore.find('id', grant.id))?.state !== 'approved') return;
      await sleep(100);
    }
  }

  /** Keeps for the requester why the call did not run, and takes the grant back if it is unspent. Never rejects. */
  async #refuse(grant: GrantRow, result: CallResult, cause?: unknown): Promise<void> {
    const { grantStore, journal, logger, now } = this.#parts;
    if (cause) logger.error(cause);
    try {
      const reason = result.error?.message ?? null;
      await grantStore.keepRefusal(grant.id, JSON.stringify({ ...result, approval_id: grant.id }));
      if (await grantStore.move(grant.id, ['approved'], now(), { state: 'revoked', ended_by: 'the gate', reason })) {
        await journal.after('approval.revoked', { approval_id: grant.id, call_id: grant.call_id, reason });
      }
    } catch (error) {
      logger.error(`approval ${grant.id}: ${messageOf(error)}`);
    }
  }
}

function requestOf(grant: GrantRow): CallRequest {
  const [held] = callsOf(grant);
  const name = held && isUpstreamCall(held) ? held.tool : `${held?.agent_id}__${held?.tool}`;
  return { name, arguments: held?.arguments };
}

function leaseIdOfGrant({ call_id }: GrantRow): string {
  return leaseIdOf(call_id ?? '');
}

function dropped(grant: GrantRow, why: string): CallResult {
  return heldResult(grant, silentEnding('unreachable', errorInfo('CALL_DROPPED', `${why}; nothing ran, so ask again`)));
}
