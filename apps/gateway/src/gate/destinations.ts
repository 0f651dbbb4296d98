import type { Call, CallResult, HostRequest, Tier } from '@myrmex/protocol';
import type { GatewayPolicy } from '../base/settings.ts';
import type { Fleet } from '../hosts/fleet.ts';
import type { Host } from '../hosts/host.ts';
import { type KnownPolicy, offline, type Policies } from '../hosts/policies.ts';
import type { AgentRecord } from '../store/agents.ts';
import { tierOfTool } from '../upstreams/definitions.ts';
import type { UpstreamCall } from './checks/parse-call.ts';
import { type Assessment, assess, toolOf } from './checks/tier.ts';
import type { Dispatcher, Terms } from './dispatch/dispatcher.ts';
import type { Forwarder } from './dispatch/forwarder.ts';

export interface DestinationParts {
  fleet: Fleet;
  policies: Policies;
  forwarder: Forwarder;
  dispatcher: Dispatcher;
  policy: () => GatewayPolicy;
}

/** Who sends a call, and on whose approval. */
type Sender = Omit<Call, 'request' | 'policy_hash'>;

/** Where one call goes. It answers the gate's questions, in this order, and decides nothing about the caller. */
export interface Destination {
  readonly id: string;
  /** As scopes and the rate limit name it. */
  readonly tool: string;
  assess(): Promise<Assessment>;
  /** Throws unless it could take the call now. Gives the digest of the tool's definition, where that can change. */
  requireReady(isForeseen: boolean): Promise<string> | undefined;
  /** Rejects only if the call was not sent. */
  send(sender: Sender, terms: Terms): Promise<CallResult>;
}

export class HostDestination implements Destination {
  readonly id: string;
  readonly tool: string;
  readonly request: HostRequest;
  readonly #parts: DestinationParts;
  readonly #agent: AgentRecord;
  #host: Host | undefined;
  #policy: KnownPolicy | undefined;

  constructor(parts: DestinationParts, agent: AgentRecord, request: HostRequest) {
    this.id = agent.id;
    this.tool = toolOf(request);
    this.request = request;
    this.#parts = parts;
    this.#agent = agent;
  }

  /** The host and the allowlist by which the call was assessed. It may have connected only after that was read. */
  get assessed(): { host: Host; policy: KnownPolicy } {
    if (!this.#host || !this.#policy) throw offline(this.#agent);
    return { host: this.#host, policy: this.#policy };
  }

  async assess(): Promise<Assessment> {
    const { fleet, policies, policy } = this.#parts;
    this.#host = fleet.of(this.#agent);
    this.#policy = await policies.of(this.#agent);
    return assess(this.request, this.#policy, policy());
  }

  requireReady(): undefined {
    this.#parts.fleet.require(this.#agent);
    if (!this.#host || !this.#policy) throw offline(this.#agent);
  }

  send(sender: Sender, terms: Terms): Promise<CallResult> {
    const call = { ...sender, request: this.request, policy_hash: this.assessed.policy.hash };
    return this.#parts.forwarder.send({ call, agent: this.#agent, ...terms });
  }
}

export class UpstreamDestination implements Destination {
  readonly id: string;
  readonly tool: string;
  readonly #parts: DestinationParts;
  readonly #call: UpstreamCall;
  #definitionSha256 = '';

  constructor(parts: DestinationParts, call: UpstreamCall) {
    this.id = call.agentId;
    this.tool = call.request.tool;
    this.#parts = parts;
    this.#call = call;
  }

  async assess(): Promise<Assessment> {
    this.#call.upstream.requireKnown(this.tool);
    const tier: Tier = tierOfTool(this.id, this.tool, this.#parts.policy());
    return { tier, isAllowed: true, isDryRun: false, opensLease: false };
  }

  async requireReady(isForeseen: boolean): Promise<string> {
    const { upstream } = this.#call;
    // A server is asked only if its answer could matter.
    upstream.requireCallable(this.tool);
    if (!isForeseen) await upstream.refresh();
    this.#definitionSha256 = upstream.requireCallable(this.tool).sha256;
    return this.#definitionSha256;
  }

  send(sender: Sender, terms: Terms): Promise<CallResult> {
    const { upstream, request } = this.#call;
    const record = { ...sender, ...request, definition_sha256: this.#definitionSha256 };
    return this.#parts.dispatcher.sendUpstream(record, upstream, terms);
  }
}
