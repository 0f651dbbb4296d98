import { Allowlist } from '@myrmex/allowlist';
import { sha256 } from '@myrmex/audit/node';
import { canonicalJson, LIMITS, type Policy } from '@myrmex/protocol';
import { GatewayError } from '../base/errors.ts';
import type { AgentRecord, AgentStore } from '../store/agents.ts';

const POLICIES_KEPT = 256;

/** A host's word on what it allows. It decides tiers here; what runs, the host decides again. */
export interface KnownPolicy {
  hash: string;
  json: string;
  entries: Policy['allowed_commands'];
  allowlist: Allowlist;
}

interface ConnectedHosts {
  of(agent: AgentRecord): { policy: KnownPolicy } | undefined;
}

/** Hosts with the same policy share one compiled copy. */
export class Policies {
  readonly #agents: AgentStore;
  readonly #fleet: ConnectedHosts;
  readonly #known = new Map<string, KnownPolicy>();

  constructor(agents: AgentStore, fleet: ConnectedHosts) {
    this.#fleet = fleet;
    this.#agents = agents;
  }

  learn(policy: Policy): KnownPolicy {
    const json = canonicalJson(policy);
    if (json.length > 2 * LIMITS.config_bytes) throw new Error('the policy is larger than a config file can make it');
    const [hash, entries] = [sha256(json), policy.allowed_commands];
    const known = this.#known.get(hash) ?? { hash, json, entries, allowlist: new Allowlist(entries) };
    if (this.#known.size >= POLICIES_KEPT) this.#known.clear();
    this.#known.set(hash, known);
    return known;
  }

  async require(agent: AgentRecord): Promise<KnownPolicy> {
    const policy = await this.of(agent);
    if (!policy) throw offline(agent);
    return policy;
  }

  /** The policy of a connected host, or else the one in its last hello. */
  async of(agent: AgentRecord): Promise<KnownPolicy | undefined> {
    const connection = this.#fleet.of(agent);
    if (connection) return connection.policy;
    const { policy_hash: hash } = agent;
    if (!hash) return undefined;
    const known = this.#known.get(hash);
    if (known) return known;
    const stored = await this.#agents.policy(hash);
    return stored && this.learn(stored);
  }
}

export function offline({ id, revoked_at }: Pick<AgentRecord, 'id' | 'revoked_at'>): GatewayError {
  const why = revoked_at
    ? 'was revoked; enrol it again'
    : 'is not connected; check that myrmex-agent runs on that host';
  return new GatewayError('AGENT_OFFLINE', `agent "${id}" ${why}`);
}
