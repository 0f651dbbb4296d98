import {
  type CallResult,
  type HostRequest,
  type Principal,
  silentEnding,
  type Tier,
  type ToolName,
} from '@myrmex/protocol';
import type { Logger } from 'pino';
import type { Callers } from '../access/callers.ts';
import { findInScope, requireRole, requireTier, requireTool } from '../access/rights.ts';
import type { Counters } from '../base/counters.ts';
import { GatewayError, refusalOf } from '../base/errors.ts';
import { newId } from '../base/id.ts';
import { OneAtATime } from '../base/one-at-a-time.ts';
import type { GatewayPolicy } from '../base/settings.ts';
import type { Fleet } from '../hosts/fleet.ts';
import type { Host } from '../hosts/host.ts';
import { type KnownPolicy, offline, type Policies } from '../hosts/policies.ts';
import type { Peers } from '../peers/peers.ts';
import type { AgentRecord, AgentStore } from '../store/agents.ts';
import type { Changes } from '../store/changes.ts';
import type { Journal } from '../store/journal.ts';
import { type CallLookup, pendingResult } from './call-lookup.ts';
import type { Halts } from './checks/halts.ts';
import { type ParsedCall, parseAttempt } from './checks/parse-call.ts';
import type { Rates } from './checks/rate-limiter.ts';
import { type Attempt, type JobLimits, refuseCall } from './checks/refusal.ts';
import { type Assessment, assess, toolOf } from './checks/tier.ts';
import type { Forwarder } from './dispatch/forwarder.ts';
import type { Grants } from './grants/grants.ts';

interface Parts {
  callers: Callers;
  agents: AgentStore;
  fleet: Fleet;
  policies: Policies;
  halts: Halts;
  rates: Rates;
  grants: Grants;
  callLookup: CallLookup;
  forwarder: Forwarder;
  changes: Changes;
  peers: Pick<Peers, 'sync'>;
  journal: Journal;
  counters: Counters;
  policy: () => GatewayPolicy;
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
  /** It is left out where the present state of the host does not matter. */
  agent: AgentRecord | undefined;
  isRepair?: boolean;
  job?: JobLimits | undefined;
  /** The tool whose rate the call uses up. A call under a grant, or of a hunt, uses none. */
  countsAs?: ToolName | undefined;
  /** The rate is then checked, and not used up. */
  isForeseen?: boolean | undefined;
}

/** A call that nothing has stopped so far. */
export interface Judgement extends Assessment {
  assessed: AssessedCall;
  host: Host;
  hostPolicy: KnownPolicy;
  /** It needs a second person. */
  isGated: boolean;
}

/** A call as it comes to the gate. Only one that was held for approval has an id already. */
type Arrival = Omit<Attempt, 'callId' | 'caller' | 'tier'> & { callId?: string };

/** The one way to a host. Whatever throws on the way, the call is not sent. */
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
  async call(authenticate: () => Promise<Principal>, arrival: Arrival): Promise<CallResult> {
    const { journal, logger } = this.#parts;
    const attempt: Attempt = { ...arrival, callId: arrival.callId ?? newId('call') };
    try {
      await this.#parts.changes.catchUp();
      const caller = await authenticate();
      attempt.caller = caller;
      const parsed = parseAttempt(attempt);
      if (parsed.idempotencyKey === undefined) return await this.#pass(attempt, caller, parsed);
      // The second of two twins waits for the first, and its token may be revoked meanwhile.
      return await this.#sameKey.run(`${caller.token_id} ${parsed.idempotencyKey}`, async () =>
        this.#pass(attempt, await authenticate(), parsed),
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
    if (tier) await this.#requireClearance(caller, { tier, agent: startsNow && agent });
    if (tool && agent && startsNow) await rates.check(caller, agent.id, tool, policy().ratePerMinute);
    return agent;
  }

  /** As `foresee`, for one call that is known in full. It makes the very checks of `call`. */
  async foreseeCall(
    caller: Principal,
    { agentId, request }: ParsedCall,
    { isApproved = false } = {},
  ): Promise<Judgement> {
    const tool = toolOf(request);
    const agent = await this.#requireAccess(caller, { tool, agentId });
    const judged = await this.#judge(caller, agent, request, {
      countsAs: isApproved ? undefined : tool,
      isForeseen: true,
    });
    if (judged.isGated && !isApproved) await this.#parts.grants.requireRoomFor(caller);
    return judged;
  }

  /** Counts one use of a tool against the caller's rate limit, or refuses it. */
  async takeRate(caller: Principal, agentId: string, tool: string): Promise<void> {
    await this.#parts.rates.take(caller, agentId, tool, this.#parts.policy().ratePerMinute);
  }

  async #pass(attempt: Attempt, caller: Principal, parsed: ParsedCall): Promise<CallResult> {
    const { grants, callLookup, forwarder } = this.#parts;
    const { callId, origin, trial, job } = attempt;
    const { agentId, request } = parsed;

    // 1. The caller may use this tool on this host.
    const tool = toolOf(request);
    const agent = await this.#requireAccess(caller, { tool, agentId }, job);

    // 2. A repeated idempotency key gets the first result, and runs nothing.
    const earlier = await callLookup.earlier(caller, parsed);
    if (earlier) return earlier;
    attempt.isFirstWithKey = true;

    // 3 and 4. Its tier is found, and nothing stops it.
    const countsAs = attempt.grant || job?.isRatePaid ? undefined : tool;
    const judged = await this.#judge(caller, agent, request, { job, countsAs }, attempt);
    const { tier, isAllowed, isGated, assessed, hostPolicy } = judged;

    // 5. A call that needs a second person waits for one, or is covered by a grant.
    const grant = attempt.grant ?? (isGated ? job?.grantFor?.(agentId, request) : undefined);
    // Its twin may come to another gateway, and get there first.
    const orTwin = async (error: unknown): Promise<CallResult> => {
      const isRace = error instanceof GatewayError && error.code === 'CONFLICT';
      if (isRace) attempt.isFirstWithKey = false;
      return (isRace && (await callLookup.earlier(caller, parsed))) || Promise.reject(error);
    };
    if (!grant && isGated) {
      job?.requireMayRequest(tier);
      return grants.request(callId, caller, parsed, tier, origin).then(pendingResult, orTwin);
    }
    const cleared = { policy_hash: hostPolicy.hash, tier: isAllowed ? tier : null };
    const approval = { approval_id: grant?.id, approver: grant && (await grants.cover(grant, cleared.tier, trial)) };

    // 6. Record and send. A call that the allowlist refuses goes too, cleared for no tier, so that the host records it.
    const asked = { call_id: callId, request, caller: caller.name, token_id: caller.token_id };
    const call = { ...asked, ...approval, context: trial?.context, within_lease: trial?.withinLease, ...cleared };
    const requireNotStopped = (): void => this.#requireNotStopped(assessed);
    const { idempotencyKey, requestSha256 } = parsed;
    const terms = { haltsAs: { tier, isRepair: assessed.isRepair === true }, isOfWork: Boolean(job ?? grant) };
    const from = { via: origin.via, askId: origin.ask_id, idempotencyKey, requestSha256 };
    return forwarder.send({ call, agent, ...terms, ...from, requireNotStopped }).catch(orTwin);
  }

  async #judge(
    caller: Principal,
    agent: AgentRecord,
    request: HostRequest,
    terms: Pick<AssessedCall, 'job' | 'countsAs' | 'isForeseen'>,
    attempt?: Attempt,
  ): Promise<Judgement> {
    const { fleet, policies, grants, policy } = this.#parts;
    const { job } = terms;

    // 3. The host's allowlist gives the tier. Whatever its tier, what has to be undone is no repair.
    const host = fleet.of(agent);
    const hostPolicy = await policies.of(agent);
    const assessment = assess(request, hostPolicy, policy());
    const { tier, isAllowed, isDryRun, opensLease } = assessment;
    if (attempt && isAllowed) attempt.tier = tier;
    const isRepair = tier === 'write' && !opensLease && !job?.isUnattended;
    if (opensLease && job?.mayOpenNoLease)
      throw new GatewayError('ROLE_FORBIDS', 'this command has an undo, so it does more than read');

    // 4. Nothing has stopped the call, it is within the caller's tier and rate, and its host is connected.
    const assessed = { agent, tier, isRepair, ...terms };
    await this.#requireClearance(caller, assessed);
    // The host may have connected only after its allowlist was read.
    if (!host || !hostPolicy) throw offline(agent);
    const isGated = isAllowed && !isDryRun && grants.isNeededFor(tier);
    return { ...assessment, assessed, host, hostPolicy, isGated };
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
    const { agent, tier, countsAs, isForeseen } = call;
    this.#requireNotStopped(call);
    requireTier(caller, tier);
    if (agent && countsAs)
      await rates[isForeseen ? 'check' : 'take'](caller, agent.id, countsAs, policy().ratePerMinute);
    if (agent) this.#parts.fleet.require(agent);
  }

  #requireNotStopped({ agent, tier, isRepair, job }: AssessedCall): void {
    if (agent) this.#parts.halts.requireNone(agent.id, tier, { isRepair });
    job?.requireNotEnded();
  }
}
