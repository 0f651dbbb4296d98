import {
  type Entry,
  GATEWAY_KEY_EVENTS,
  type GatewayChain,
  GatewayKeys,
  openEntry,
  type PublicKey,
  peekEntry,
} from '@myrmex/audit';
import { nodeCrypto } from '@myrmex/audit/node';

const OF_A_HOST = ['agent.enrolled', 'agent.rekeyed'];

/** The events that lead from one key of a gateway to its others, to those of other gateways, and to those of hosts. */
export const KEY_EVENTS: readonly string[] = [...GATEWAY_KEY_EVENTS, ...OF_A_HOST];

/** The keys that one trusted key of a gateway vouches for. Lines that it does not lead to add nothing. */
export class Keyring {
  /** Those of every gateway. Which log each may sign is in `chains`. */
  readonly gatewayKeys: [trusted: PublicKey, ...PublicKey[]];
  /** Every gateway that has ever joined. The trusted key's comes first. */
  readonly chains: readonly GatewayChain[];
  /** The lines that were believed, in the order given. */
  readonly lines: ReadonlySet<string>;
  readonly #gateways: GatewayKeys;
  readonly #hostKeys = new Map<unknown, PublicKey[]>();

  constructor(trusted: PublicKey, lines: readonly string[]) {
    this.#gateways = new GatewayKeys([{ key: trusted }], lines, nodeCrypto);
    this.chains = this.#gateways.chains;
    this.gatewayKeys = [trusted, ...this.chains.flatMap(({ keys }) => keys).slice(1)];
    this.lines = new Set(lines.filter((line) => this.#gateways.believed.has(line) || this.#learnHostKey(line)));
  }

  /** Those of `lines` that are about gateways. */
  get ties(): ReadonlySet<string> {
    return this.#gateways.believed;
  }

  openGatewayLine(line: string): Entry | undefined {
    const entry = openEntry(line, this.gatewayKeys, nodeCrypto);
    return entry && this.#gateways.signerOf(entry.key, entry.log) ? entry : undefined;
  }

  openHostLine(agentId: string, line: string): Entry | undefined {
    const entry = openEntry(line, this.#hostKeys.get(agentId) ?? [], nodeCrypto);
    return entry?.log === `agent/${agentId}` ? entry : undefined;
  }

  knowsHost(agentId: string): boolean {
    return this.#hostKeys.has(agentId);
  }

  /** Says whether the line was believed. */
  #learnHostKey(line: string): boolean {
    const entry = OF_A_HOST.includes(peekEntry(line)?.event ?? '') ? this.openGatewayLine(line) : undefined;
    if (!entry) return false;
    this.#hostKeys.set(entry.agent_id, [...(this.#hostKeys.get(entry.agent_id) ?? []), String(entry.public_key)]);
    return true;
  }
}
