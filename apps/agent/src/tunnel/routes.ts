import { lookup } from 'node:dns/promises';
import type { GatewayAddress } from '@myrmex/protocol';
import type { AgentConfig, CertificateTrust } from '../base/config.ts';

const LOOKUP_MS = 10_000;

/** One way to a gateway. Gateways behind one balancer each have their own, so that the balancer is tried as often. */
export interface Route {
  /** The gateway's log, or for an address that only the config names, the URL. */
  name: string;
  url: string;
  trust: CertificateTrust;
  isOpen: boolean;
}

type Settings = Pick<AgentConfig, 'gatewayUrls' | 'prefersOwnUrls' | 'trust'>;

/** Puts the configured and the learned addresses in the order in which to dial them. */
export class Routes {
  readonly #random: () => number;
  readonly #failed = new Set<string>();
  readonly #farEnds = new Map<string, string[]>();
  #lookedUpAt = Number.NEGATIVE_INFINITY;

  constructor(random: () => number) {
    this.#random = random;
  }

  /** At random, so that a fleet spreads out. Last come those that failed, are not open, or that the agent has just left. */
  inOrder(settings: Settings, learned: readonly GatewayAddress[], left?: Pick<Route, 'name' | 'url'>): Route[] {
    const { gatewayUrls, prefersOwnUrls } = settings;
    const keepsOrder = prefersOwnUrls || learned.length === 0;
    const rankOf = ({ name, url, isOpen }: Route): number => {
      const place = keepsOrder ? gatewayUrls.indexOf(url) : -1;
      const doubt = name === left?.name || name === left?.url ? 3 : isOpen ? Number(this.#failed.has(name)) : 2;
      return 2 * doubt + (place < 0 ? 1 + this.#random() : place / gatewayUrls.length);
    };
    const ranked = routesOf(settings, learned).map((route) => ({ route, rank: rankOf(route) }));
    return ranked.sort((a, b) => a.rank - b.rank).map(({ route }) => route);
  }

  /** A failure counts until that way succeeds, or its gateway is heard to be closed, which explains it. */
  note(name: string, hasFailed: boolean): void {
    if (hasFailed) this.#failed.add(name);
    else this.#failed.delete(name);
  }

  /** Where the agent may dial next, each as `IP PORT`. They are looked up ahead, since a fault must not wait for DNS. */
  get farEnds(): string[] {
    return [...new Set([...this.#farEnds.values()].flat())];
  }

  lookUp({ gatewayUrls }: Settings, learned: readonly GatewayAddress[]): void {
    const urls = new Set([...gatewayUrls, ...learned.map(({ url }) => url)]);
    // With one gateway at one address, there is nowhere to move to.
    if (urls.size < 2 && learned.length < 2) urls.clear();
    for (const url of this.#farEnds.keys()) if (!urls.has(url)) this.#farEnds.delete(url);
    const isDue = performance.now() - this.#lookedUpAt > LOOKUP_MS;
    if (isDue) this.#lookedUpAt = performance.now();
    for (const url of urls) if (isDue || !this.#farEnds.has(url)) void this.#resolve(url);
  }

  async #resolve(url: string): Promise<void> {
    const { protocol, hostname, port } = new URL(url);
    this.#farEnds.set(url, this.#farEnds.get(url) ?? []);
    const found = await lookup(hostname.replace(/^\[|\]$/g, ''), { all: true }).catch(() => []);
    const ends = found.map(({ address }) => `${address} ${port || (protocol === 'https:' ? 443 : 80)}`);
    if (ends.length > 0 && this.#farEnds.has(url)) this.#farEnds.set(url, ends);
  }
}

function routesOf({ gatewayUrls, trust }: Settings, learned: readonly GatewayAddress[]): Route[] {
  const told = learned.map(({ id, url, is_open }): Route => {
    // Whoever can write the gateways' database can name an address of his own, and get a certificate for it.
    const trustCa = trust.trustCa && gatewayUrls.includes(url);
    return { name: `gateway/${id}`, url, trust: { ...trust, trustCa, isLearned: true }, isOpen: is_open };
  });
  const others = gatewayUrls.filter((url) => !learned.some((each) => each.url === url));
  return [...told, ...others.map((url) => ({ name: url, url, trust, isOpen: true }))];
}
