import { type CallResult, type Principal, silentEnding, type Tier, type ToolName } from '@myrmex/protocol';
import type { Logger } from 'pino';
import type { Callers } from '../access/callers.ts';
import { findInScope, requireRole, requireTier, requireTool, requireUpstream } from '../access/rights.ts';
import type { Counters } from '../base/counters.ts';
import { GatewayError, refusalOf } from '../base/errors.ts';
import { newId } from '../base/id.ts';
import { OneAtATime } from '../base/one-at-a-time.ts';
import type { Tracer } from '../base/tracer.ts';
import type { Peers } from '../peers/peers.ts';
import type { AgentRecord, AgentStore } from '../store/agents.ts';
import type { Changes } from '../store/changes.ts';
import type { GrantRow } from '../store/grants.ts';
import type { Journal } from '../store/journal.ts';
import type { Upstreams } from '../upstreams/upstreams.ts';
import { type CallLookup, pendingResult } from './call-lookup.ts';
import { traceCall } from './call-spans.ts';
import type { Halts } from './checks/halts.ts';
import { type ParsedCall, parseAttempt } from './checks/parse-call.ts';
import type { Rates } from './checks/rate-limiter.ts';
import { type Attempt, asCallerSees, type JobLimits, refuseCall } from './checks/refusal.ts';
import { type Assessment, toolOf } from './checks/tier.ts';
import { type Destination, type DestinationParts, HostDestination, UpstreamDestination } from './destinations.ts';
import type { Grants } from './grants/grants.ts';

interface Parts extends DestinationParts {
  callers: Callers;
  agents: AgentStore;
  upstreams: Upstreams;
  halts: Halts;
  rates: Rates;
  grants: Grants;
  callLookup: CallLookup;
  changes: Changes;
  peers: Pick<Peers, 'sync'>;
  journal: Journal;
  counters: Counters;
  tracer: Tracer | undefined;
  logger: Logger;
}

export interface Step {
  agent_id: string;
  tool: string;
  arguments: unknown;
}

/** What is known of calls that are yet to be made. A check that needs more than is given is left out. */
interface Intent {
  tool?: ToolName;
  agentId?: string | undefined;
  tier?: Tier;
  /** Only then does it matter whether the host is halted or away, or the rate for `tool` is used up. */
  startsNow?: true;
}

interface AssessedCall {
  tier: Tier;
  /** The host or the upstream server. It is left out where its present state does not matter. */
  to: string | undefined;
  isRepair?: boolean;
  job?: JobLimits | undefined;
  /** The tool whose rate the call uses up. A call under a grant, or of a hunt, uses none. */
  countsAs?: string | undefined;
  /** The rate is then checked, and not used up, and no server is asked for its tools. */
  isForeseen?: boolean | undefined;
}

/** A call that nothing has stopped so far. */
export interface Judgement extends Assessment {
  assessed: AssessedCall;
  destination: Destination;
  /** Of an upstream server's tool. A grant is bound by it. */
  definitionSha256: string | undefined;
  /** It needs a second person. */
  isGated: boolean;
}

/** A call as it comes to the gate. Only one that was held for approval has an id already. */
type Arrival = Omit<Attempt, 'callId' | 'caller' | 'tier' | 'upstream'> & { callId?: string };

/** The one way to a host or an upstream server. Whatever throws on the way, the call is not sent. */
export class Gate {
  readonly #parts: Parts;
  readonly #sameKey = new OneAtATime();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /**
   * A refusal is a result. Only a malformed request, or a fault of the gateway's own, is thrown.
   * `authenticate` is asked again after a wait.
   */
  call(authenticate: () => Promise<Principal>, arrival: Arrival): Promise<CallResult> {
    const { tracer } = this.#parts;
    const attempt: Attempt = { ...arrival, callId: arrival.callId ?? newId('call') };
    if (!tracer) return this.#call(authenticate, attempt);
    return traceCall(tracer, attempt, () => this.#call(authenticate, attempt));
  }

  async #call(authenticate: () => Promise<Principal>, attempt: Attempt): Promise<CallResult> {
    const { journal, logger } = this.#parts;
    try {
      try {
        await this.#parts.changes.catchUp();
      } finally {
        // A refusal needs this too, to know the call's key. Runs and asks were admitted for hosts alone.
        if (!attempt.job && !attempt.trial) attempt.upstream = this.#parts.upstreams.addressedIn(attempt.body);
      }
      const caller = await authenticate();
      attempt.caller = caller;
      const parsed = parseAttempt(asCallerSees(attempt));
      if (parsed.idempotencyKey === undefined) return await this.#pass(attempt, caller, parsed, authenticate);
      // The second of two twins waits for the first, and its token may be revoked meanwhile.
      return await this.#sameKey.run(`${caller.token_id} ${parsed.idempotencyKey}`, async () =>
        this.#pass(attempt, await authenticate(), parsed, authenticate),
      );
    } catch (thrown) {
      const error = refusalOf(thrown);
      if (!error) throw thrown;
      if (error.code === 'STORE_UNWRITABLE') logger.error(error.cause ?? error.message);
      this.#parts.counters.refusals.inc({ code: error.code });
      return refuseCall(journal, attempt, error);
    }
  }

  /** A step of a trial or an ask, judged as its requester's at this moment. It always has a result, for the record. */
  async callStep(tokenId: string, step: Step, arrival: Omit<Arrival, 'body' | 'callId'>): Promise<CallResult> {
    const { agent_id, tool } = step;
    const [callId, body] = [newId('call'), { name: `${agent_id}__${tool}`, arguments: step.arguments }];
    try {
      return await this.call(() => this.#parts.callers.holderOf(tokenId), { ...arrival, callId, body });
    } catch (error) {
      // A captured value or a model can make a call malformed.
      if (!(error instanceof GatewayError)) throw error;
      return { call_id: callId, agent_id, tool, ...silentEnding('denied', error.info), receipts: [] };
    }
  }

  /**
   * Throws what the checklist would say to calls that are only intended, so that work is refused before it begins. It
   * counts, records and permits nothing, and each call is still checked when it comes.
   */
  foresee(caller: Principal, intent: Intent & { agentId: string }): Promise<AgentRecord>;
  foresee(caller: Principal, intent: Intent): Promise<unknown>;
  async foresee(caller: Principal, { tool, agentId, tier, startsNow }: Intent): Promise<unknown> {
    const { rates, policy } = this.#parts;
    const agent = await this.#requireAccess(caller, { tool, agentId });
    if (tier) await this.#requireClearance(caller, { tier, to: startsNow && agent?.id });
    if (tier && agent && startsNow) this.#parts.fleet.require(agent);
    if (tool && agent && startsNow) await rates.check(caller, agent.id, tool, policy().ratePerMinute);
    return agent;
  }

  /** As `foresee`, for one call that is known in full. It makes the very checks of `call`. */
  async foreseeCall(caller: Principal, body: unknown, grant?: GrantRow): Promise<Judgement> {
    const parsed = parseAttempt(
      asCallerSees({ body, caller, grant, upstream: this.#parts.upstreams.addressedIn(body) }),
    );
    const destination = await this.#reach(caller, parsed);
    const countsAs = grant ? undefined : destination.tool;
    const judged = await this.#judge(caller, destination, { countsAs, isForeseen: true });
    if (judged.isGated && !grant) await this.#parts.grants.requireRoomFor(caller);
    return judged;
  }

  /** Counts one use of a tool against the caller's rate limit, or refuses it. */
  async takeRate(caller: Principal, agentId: string, tool: string): Promise<void> {
    await this.#parts.rates.take(caller, agentId, tool, this.#parts.policy().ratePerMinute);
  }

  async #pass(
    attempt: Attempt,
    caller: Principal,
    parsed: ParsedCall,
    authenticate: () => Promise<Principal>,
  ): Promise<CallResult> {
    const { grants, callLookup } = this.#parts;
    const { callId, origin, trial, job } = attempt;

    // 1. The caller may use this tool on this host or server.
    const destination = await this.#reach(caller, parsed, job);

    // 2. A repeated idempotency key gets the first result, and runs nothing.
    const earlier = await callLookup.earlier(caller, parsed);
    if (earlier) return earlier;
    attempt.isFirstWithKey = true;

    // 3 and 4. Its tier is found, and nothing stops it.
    const countsAs = attempt.grant || job?.isRatePaid ? undefined : destination.tool;
    let judged = await this.#judge(caller, destination, { job, countsAs }, attempt);
    // A server may have been slow to list its tools, and rights, tiers or halts may have changed meanwhile.
    if (parsed.upstream) {
      const present = await this.#parts.changes.catchUp().then(authenticate);
      judged = await this.#judge(present, await this.#reach(present, parsed), { isForeseen: true }, attempt);
    }
    const { tier, isAllowed, isGated, assessed } = judged;

    // 5. A call that needs a second person waits for one, or is covered by a grant.
    const grant =
      attempt.grant ?? (isGated && !parsed.upstream ? job?.grantFor?.(parsed.agentId, parsed.request) : undefined);
    // Its twin may come to another gateway, and get there first.
    const orTwin = async (error: unknown): Promise<CallResult> => {
      const isRace = error instanceof GatewayError && error.code === 'CONFLICT';
      if (isRace) attempt.isFirstWithKey = false;
      return (isRace && (await callLookup.earlier(caller, parsed))) || Promise.reject(error);
    };
    if (!grant && isGated) {
      job?.requireMayRequest(tier);
      return grants.request(callId, caller, parsed, judged, origin).then(pendingResult, orTwin);
    }
    const cleared = { tier: isAllowed ? tier : null };
    const approval = {
      approval_id: grant?.id,
      approver: grant && (await grants.cover(grant, cleared.tier, trial, judged.definitionSha256)),
    };

    // 6. Record and send. A call that the allowlist refuses goes too, cleared for no tier, so that the host records it.
    const asked = { call_id: callId, caller: caller.name, token_id: caller.token_id };
    const call = { ...asked, ...approval, context: trial?.context, within_lease: trial?.withinLease, ...cleared };
    const requireNotStopped = (): void => this.#requireNotStopped(assessed);
    const { idempotencyKey, requestSha256 } = parsed;
    const terms = { haltsAs: { tier, isRepair: assessed.isRepair === true }, isOfWork: Boolean(job ?? grant) };
    const from = { via: origin.via, askId: origin.ask_id, idempotencyKey, requestSha256 };
    return judged.destination.send(call, { ...terms, ...from, requireNotStopped }).catch(orTwin);
  }

  async #judge(
    caller: Principal,
    destination: Destination,
    terms: Pick<AssessedCall, 'job' | 'countsAs' | 'isForeseen'>,
    attempt?: Attempt,
  ): Promise<Judgement> {
    const { job, isForeseen = false } = terms;

    // 3. The host's allowlist, or the config, gives the tier. Whatever its tier, what has to be undone is no repair.
    const assessment = await destination.assess();
    const { tier, isAllowed, isDryRun, opensLease } = assessment;
    if (attempt && isAllowed) attempt.tier = tier;
    const isRepair = tier === 'write' && !opensLease && !job?.isUnattended;
    if (opensLease && job?.mayOpenNoLease)
      throw new GatewayError('ROLE_FORBIDS', 'this command has an undo, so it does more than read');

    // 4. Nothing has stopped the call, it is within the caller's tier and rate, and its destination can take it.
    const assessed = { to: destination.id, tier, isRepair, ...terms };
    await this.#requireClearance(caller, assessed);
    const definitionSha256 = await destination.requireReady(isForeseen);
    const isGated = isAllowed && !isDryRun && this.#parts.grants.isNeededFor(tier);
    return { ...assessment, assessed, destination, definitionSha256, isGated };
  }

  async #reach(caller: Principal, parsed: ParsedCall, job?: JobLimits): Promise<Destination> {
    const { agentId } = parsed;
    if (!parsed.upstream) {
      const agent = await this.#requireAccess(caller, { tool: toolOf(parsed.request), agentId }, job);
      return new HostDestination(this.#parts, agent, parsed.request);
    }
    requireRole(caller, 'read-only');
    requireUpstream(caller, agentId, parsed.request.tool);
    return new UpstreamDestination(this.#parts, parsed);
  }

  #requireAccess(caller: Principal, call: { tool: ToolName; agentId: string }, job?: JobLimits): Promise<AgentRecord>;
  #requireAccess(caller: Principal, call: Intent): Promise<AgentRecord | undefined>;
  async #requireAccess(caller: Principal, { tool, agentId }: Intent, job?: JobLimits): Promise<unknown> {
    requireRole(caller, 'read-only');
    if (tool) requireTool(caller, tool);
    if (agentId === undefined) return undefined;
    job?.requireHost?.(agentId);
    const { agents, fleet, peers } = this.#parts;
    const agent = await findInScope(agents, caller, agentId);
    // It may have just connected to another gateway.
    if (!fleet.of(agent)) await peers.sync();
    return agent;
  }

  async #requireClearance(caller: Principal, call: AssessedCall): Promise<void> {
    const { rates, policy } = this.#parts;
    const { to, tier, countsAs, isForeseen } = call;
    this.#requireNotStopped(call);
    requireTier(caller, tier);
    if (to && countsAs) await rates[isForeseen ? 'check' : 'take'](caller, to, countsAs, policy().ratePerMinute);
  }

  #requireNotStopped({ to, tier, isRepair, job }: AssessedCall): void {
    if (to) this.#parts.halts.requireNone(to, tier, { isRepair });
    job?.requireNotEnded();
  }
}
