import {
  canonicalJson,
  type Principal,
  splitToolName,
  type Tier,
  type ToolDefinition,
  type UpstreamSummary,
} from '@myrmex/protocol';
import pLimit from 'p-limit';
import { hasRole, maySeeUpstream, mayUseUpstream } from '../access/rights.ts';
import type { GatewayPolicy } from '../base/settings.ts';
import { tierOfTool } from './definitions.ts';
import type { UpstreamPolicy } from './settings.ts';
import { NAME_TAKEN, Upstream, type UpstreamParts } from './upstream.ts';

const NOT_IN_FILE = "this gateway's own config file does not name its program; add the server there too";

interface Parts extends UpstreamParts {
  policy: () => GatewayPolicy & UpstreamPolicy;
  /** That of this gateway's own file, where `policy` may come from the database. */
  ownPolicy: () => UpstreamPolicy;
}

export interface UpstreamTool {
  name: string;
  tier: Tier;
  definition: ToolDefinition;
}

/** The upstream MCP servers of the config. Each gateway connects to each of them itself. */
export class Upstreams {
  readonly #parts: Parts;
  readonly #syncing = pLimit(1);
  readonly #leaving = new Map<string, Promise<unknown>>();
  #servers = new Map<string, { upstream: Upstream; terms: string }>();
  #isRunning = false;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** It waits for the database, and for no server. */
  async start(): Promise<void> {
    this.#isRunning = true;
    await this.sync();
  }

  /** Call it when the config has changed. A server whose entry is as it was keeps running. */
  sync(): Promise<void> {
    return this.#syncing(async () => {
      const { policy, ownPolicy, pins, agents } = this.#parts;
      const wanted = this.#isRunning ? [...policy().upstreams.values()] : [];
      if (wanted.length > 0) await pins.load();
      const hosts = new Set((await agents.findAll(wanted.map(({ name }) => name))).map(({ id }) => id));
      const [before, added] = [this.#servers, new Set<Upstream>()];
      this.#servers = new Map();
      for (const shared of wanted) {
        const { name } = shared;
        // Whoever can change the shared config must not thereby run programs on every gateway.
        const settings = shared.transport === 'stdio' ? ownPolicy().upstreams.get(name) : shared;
        const obstacle = hosts.has(name) ? NAME_TAKEN : settings?.transport !== shared.transport && NOT_IN_FILE;
        const [terms, present] = [canonicalJson([obstacle, obstacle ? shared : settings]), before.get(name)];
        const upstream =
          present?.terms === terms ? present.upstream : new Upstream((!obstacle && settings) || shared, this.#parts);
        this.#servers.set(name, { upstream, terms });
        if (upstream === present?.upstream) before.delete(name);
        else if (obstacle) upstream.giveUp(obstacle);
        else added.add(upstream);
      }
      for (const [name, { upstream }] of before)
        this.#leaving.set(name, Promise.all([this.#leaving.get(name), upstream.stop()]));
      for (const upstream of added) upstream.start(this.#leaving.get(upstream.name));
    });
  }

  async stop(): Promise<void> {
    this.#isRunning = false;
    await this.sync();
    await Promise.all(this.#leaving.values());
  }

  /** A host keeps its name, so there is none by the name of a host. */
  get(name: string): Upstream | undefined {
    const upstream = this.#servers.get(name)?.upstream;
    return upstream?.state.reason === NAME_TAKEN ? undefined : upstream;
  }

  /** The server that a call's name, which is not checked yet, begins with. */
  addressedBy(name: unknown): Upstream | undefined {
    if (this.#servers.size === 0 || typeof name !== 'string') return undefined;
    return this.get(splitToolName(name)?.agentId ?? '');
  }

  /** The same for a whole request. */
  addressedIn(body: unknown): Upstream | undefined {
    return this.addressedBy(Object(body).name);
  }

  /** As `addressedBy`, if the caller may see that server. */
  addressedFor(caller: Principal, name: unknown): Upstream | undefined {
    const upstream = this.addressedBy(name);
    return upstream && maySeeUpstream(caller, upstream.name) ? upstream : undefined;
  }

  all(): Upstream[] {
    return [...this.#servers.values()].map(({ upstream }) => upstream);
  }

  /** The tools as they were accepted. A server that is down for a while keeps its place in the list. */
  toolsFor(caller: Principal): UpstreamTool[] {
    if (!hasRole(caller, 'read-only')) return [];
    return this.all().flatMap((upstream) => this.#toolsOf(upstream, caller).listed);
  }

  summariesFor(caller: Principal): UpstreamSummary[] {
    const visible = this.all().filter(({ name }) => maySeeUpstream(caller, name));
    return visible.map((upstream) => {
      const [{ name, settings, state }, { listed, held }] = [upstream, this.#toolsOf(upstream, caller)];
      const url = settings.transport === 'stdio' ? '' : new URL(settings.url).origin;
      return { name, transport: settings.transport, url, ...state, tools: listed.length, held };
    });
  }

  #toolsOf({ name: server, state }: Upstream, caller: Principal): { listed: UpstreamTool[]; held: number } {
    const { pins, policy } = this.#parts;
    const all = state.status === 'unusable' ? [] : [...(pins.of(server) ?? [])];
    const offered = all.filter(([name, { isGone }]) => !isGone && mayUseUpstream(caller, server, name));
    const listed = offered.flatMap(([name, { accepted, held }]) =>
      accepted && !held ? [{ name, tier: tierOfTool(server, name, policy()), definition: accepted.definition }] : [],
    );
    return { listed, held: offered.length - listed.length };
  }
}
