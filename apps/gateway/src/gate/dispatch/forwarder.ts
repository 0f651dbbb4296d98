import { type CallResult, messageOf, silentEnding } from '@myrmex/protocol';
import type { Counters } from '../../base/counters.ts';
import { GatewayError } from '../../base/errors.ts';
import type { Span, Tracer } from '../../base/tracer.ts';
import { Connection } from '../../hosts/connection.ts';
import type { Fleet } from '../../hosts/fleet.ts';
import { offline } from '../../hosts/policies.ts';
import { RemoteHost } from '../../hosts/remote-host.ts';
import type { Topic } from '../../peers/frames.ts';
import type { Membership } from '../../peers/membership.ts';
import { PeerLost } from '../../peers/peer.ts';
import type { PeerServer } from '../../peers/peer-server.ts';
import type { Peers } from '../../peers/peers.ts';
import type { CallStore } from '../../store/calls.ts';
import type { Changes } from '../../store/changes.ts';
import type { Life } from '../../store/gateways.ts';
import type { Halts } from '../checks/halts.ts';
import { type Cleared, type Dispatcher, rowFor, sendingOf } from './dispatcher.ts';
import { lost, type Results, resultOf } from './results.ts';

/** A host moves once for each gateway that is drained, and hardly twice within one call. */
const MAX_MOVES = 5;

type Forwarded = Omit<Cleared, 'requireNotStopped' | 'confirm'> & { span?: Span | undefined };

/** The answer is null if the host is no longer there, in which case nothing was recorded. */
const CALL: Topic<Forwarded, CallResult | null> = { name: 'call' };
const CONFIRM: Topic<string> = { name: 'confirm_call' };

interface Parts {
  fleet: Fleet;
  dispatcher: Dispatcher;
  results: Results;
  calls: CallStore;
  halts: Halts;
  counters: Counters;
  tracer: Tracer | undefined;
  changes: Changes;
  membership: Membership;
  peers: Peers;
  peerServer: PeerServer;
  now: () => Date;
}

/** Takes a cleared call to the gateway that holds its host's tunnel. That one records it in its own log, and sends it. */
export class Forwarder {
  readonly #parts: Parts;
  readonly #underWay = new Map<string, Cleared>();

  constructor(parts: Parts) {
    this.#parts = parts;
    parts.peerServer.answer(CALL, (forwarded, from) =>
      parts.tracer
        ? parts.tracer.under(forwarded.span, () => this.#receive(forwarded, from))
        : this.#receive(forwarded, from),
    );
    parts.peerServer.answer(CONFIRM, (callId) => this.#confirm(callId));
  }

  /** Rejects only if the call was not sent. */
  async send(cleared: Cleared): Promise<CallResult> {
    const { fleet, dispatcher, results } = this.#parts;
    const { agent, call } = cleared;
    for (let moves = 0; moves < MAX_MOVES; moves++) {
      const host = fleet.require(agent);
      if (host.isMoving) await fleet.arrival(agent.id);
      else if (host instanceof Connection) return dispatcher.send(cleared, host);
      else if (host instanceof RemoteHost) {
        const result = await results.track(call.call_id, this.#forward(cleared, host));
        if (result) return result;
      }
    }
    throw offline(agent);
  }

  async #forward(cleared: Cleared, host: RemoteHost): Promise<CallResult | undefined> {
    const { requireNotStopped, confirm: _confirm, ...forwarded } = cleared;
    const { forwards } = this.#parts.counters;
    requireNotStopped();
    this.#underWay.set(cleared.call.call_id, cleared);
    try {
      const result = await this.#ask(host, forwarded);
      if (result) forwards.inc({ status: result.status === 'success' ? 'success' : 'failure' });
      return result ?? undefined;
    } catch (error) {
      const isRefusal = error instanceof GatewayError && !(error instanceof PeerLost) && error.code !== 'INTERNAL';
      forwards.inc({ status: isRefusal ? 'failure' : 'error' });
      if (isRefusal) throw error;
      this.#underWay.delete(cleared.call.call_id);
      return await this.#afterSilence(cleared, messageOf(error));
    } finally {
      this.#underWay.delete(cleared.call.call_id);
    }
  }

  #ask({ peer }: RemoteHost, forwarded: Forwarded): Promise<CallResult | null> {
    const { tracer } = this.#parts;
    if (!tracer) return peer.ask(CALL, forwarded);
    const facts = { call_id: forwarded.call.call_id, agent_id: forwarded.agent.id, peer_id: peer.gateway.id };
    return tracer.around('mcp.peer_forward', facts, () => peer.ask(CALL, { ...forwarded, span: tracer.current }));
  }

  /** A call is sent only by whoever has claimed its id. So if this gateway still can, the call has not run and never will. */
  async #afterSilence(cleared: Cleared, why: string): Promise<CallResult> {
    const { calls, results, membership, now } = this.#parts;
    const row = rowFor(sendingOf(cleared, 1), { ...cleared, idempotencyKey: undefined }, membership.id, now());
    const dropped = new GatewayError('CALL_DROPPED', `${why}; nothing ran, so ask again`);
    const ending = resultOf(row, { ...silentEnding('unreachable', dropped.info), receipts: [] });
    const wasUnsent = await calls.claim({ ...row, result_json: JSON.stringify(ending), settled: 1 }).catch(() => false);
    if (wasUnsent) throw dropped;
    return (await results.stored(row.id).catch(() => undefined)) ?? resultOf(row, lost(row, why));
  }

  async #receive(forwarded: Forwarded, from: Life): Promise<CallResult | null> {
    const { fleet, dispatcher, halts, changes, peers, peerServer } = this.#parts;
    const { agent, call, haltsAs } = forwarded;
    await changes.catchUp();
    const gone = (): GatewayError =>
      new GatewayError('CALL_DROPPED', `gateway ${from.id} was lost as it sent the call; nothing ran`);
    // This gateway may have been held up for so long that the caller has heard of that loss, and has asked anew.
    if (!peerServer.isFollowedBy(from)) throw gone();
    const connection = fleet.own(agent.id);
    if (connection?.agent.first_key !== agent.first_key || connection.isMoving) return null;
    const requireNotStopped = (): void => halts.requireNone(agent.id, haltsAs.tier, haltsAs);
    const confirm = async (): Promise<void> => {
      const sender = peers.get(from.id);
      if (sender?.gateway.epoch !== from.epoch) throw gone();
      await sender
        .ask(CONFIRM, call.call_id)
        .catch((error) => Promise.reject(error instanceof PeerLost ? gone() : error));
    };
    return dispatcher.send({ ...forwarded, requireNotStopped, ...(forwarded.isOfWork && { confirm }) }, connection);
  }

  /** Work may have ended, or gone to another gateway, while its call was being recorded elsewhere. */
  #confirm(callId: string): undefined {
    const cleared = this.#underWay.get(callId);
    if (!cleared) throw new GatewayError('CALL_DROPPED', 'the gateway that took the call has given it up; nothing ran');
    this.#parts.membership.requireInTouch();
    cleared.requireNotStopped();
  }
}
