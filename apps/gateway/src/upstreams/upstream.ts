import { setTimeout as sleep } from 'node:timers/promises';
import { isUpstreamCall, LIMITS, messageOf, type UpstreamSummary } from '@myrmex/protocol';
import type { Logger } from 'pino';
import { GatewayError } from '../base/errors.ts';
import { doneWithin } from '../base/in-time.ts';
import type { GatewayPolicy } from '../base/settings.ts';
import type { AgentStore } from '../store/agents.ts';
import { type Digested, isSameListing, type Listing, listingOf } from './definitions.ts';
import type { Pins } from './pins.ts';
import type { Answer, Ending, Session } from './session.ts';
import type { UpstreamSettings } from './settings.ts';

const POLL_MS = 30_000;
const FIRST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 60_000;
/** With the longest `timeout_seconds`, a call still ends before clients give up on it. */
const LIST_WAIT_MS = 25_000;

export interface UpstreamParts {
  pins: Pins;
  agents: AgentStore;
  policy: () => GatewayPolicy;
  logger: Logger;
}

/** Keeps one server connected, and says which of its tools may be called. Nothing but a call to it ever waits for it. */
export class Upstream {
  readonly name: string;
  readonly settings: UpstreamSettings;
  state: Pick<UpstreamSummary, 'status' | 'reason'> = { status: 'connecting' };
  readonly #parts: UpstreamParts;
  readonly #stopping = new AbortController();
  #running: Promise<void> = Promise.resolve();
  #session: Session | undefined;
  #listing: Listing | undefined;
  /** The last list that the pins have taken in. */
  #observed: Listing | undefined;
  #looking: Promise<void> = Promise.resolve();
  #nextLook: Promise<void> | undefined;
  #isToldOfChange = false;
  #calls = 0;

  constructor(settings: UpstreamSettings, parts: UpstreamParts) {
    this.name = settings.name;
    this.settings = settings;
    this.#parts = parts;
  }

  /** Two of one program may not be able to run at once, so it waits for its predecessor's end. */
  start(after: Promise<unknown> | undefined): void {
    this.#running = Promise.resolve(after)
      .then(() => this.#keepConnected())
      .catch((error) => this.#parts.logger.error(error));
  }

  giveUp(reason: string): void {
    this.state = { status: 'unusable', reason };
    this.#parts.logger.error({ upstream: this.name }, `upstream server ${this.name} is not used: ${reason}`);
    void this.stop();
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await Promise.all([this.#session?.close(), this.#running]);
  }

  /** Throws unless some gateway has seen the server offer this tool. */
  requireKnown(tool: string): void {
    const pins = this.#parts.pins.of(this.name);
    if (!pins) throw this.#offline();
    if (!pins.has(tool) || pins.get(tool)?.isGone) throw unknownTool(tool);
  }

  /** Gives the accepted definition, if the tool is not held and is just what the server last listed. */
  requireCallable(tool: string): Digested {
    const { accepted, held } = this.#parts.pins.of(this.name)?.get(tool) ?? {};
    if (held || !accepted) throw this.#held(tool);
    if (this.state.status !== 'connected' || this.#session?.isOver) throw this.#offline();
    const offered = this.#listing?.get(tool);
    if (!offered) throw unknownTool(tool);
    if (offered.sha256 !== accepted.sha256) throw this.#held(tool);
    if (this.#calls < LIMITS.upstream_parallel_calls) return accepted;
    throw new GatewayError('UPSTREAM_BUSY', `${this.name} has ${this.#calls} calls under way; try again soon`);
  }

  /** Asks for the list anew, since a server need not announce a change. */
  async refresh(): Promise<void> {
    if (await doneWithin(LIST_WAIT_MS, this.#look())) return;
    throw this.#offline(this.#session?.isOver ? (await this.#session.ended).reason : 'it does not list its tools');
  }

  /** Rejects only if nothing was sent. */
  async call(tool: string, sha256: string, given: Record<string, unknown>): Promise<Answer> {
    const [accepted, session] = [this.requireCallable(tool), this.#session];
    if (accepted.sha256 !== sha256) throw this.#held(tool);
    if (!session) throw this.#offline();
    this.#calls++;
    return session.call(accepted.definition, given).finally(() => this.#calls--);
  }

  async #keepConnected(): Promise<void> {
    const { signal } = this.#stopping;
    if (signal.aborted) return;
    const { Session } = await import('./session.ts');
    const onChanged = (): void => {
      this.#isToldOfChange = true;
    };
    let [pauseMs, probes] = [FIRST_PAUSE_MS, this.settings.transport === 'http'];
    while (!signal.aborted) {
      const session = new Session(this.settings, { probes, onChanged });
      this.#session = session;
      try {
        await session.open();
        const openedMs = performance.now();
        await this.#follow(session);
        if (performance.now() - openedMs > LONGEST_PAUSE_MS) pauseMs = FIRST_PAUSE_MS;
      } catch {
        // Some servers speak only the old revisions, and some only the new.
        probes = !probes;
      }
      if (!signal.aborted) this.#report(await session.ended);
      await session.close();
      await sleep(pauseMs, undefined, { signal }).catch(() => {});
      pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS);
    }
  }

  /** Lists the tools from time to time, and soon after it is told of a change. Whoever keeps telling is heard ever later. */
  async #follow(session: Session): Promise<void> {
    const ended = new AbortController();
    void session.ended.then(() => ended.abort());
    const pause = (ms: number): Promise<unknown> => sleep(ms, undefined, ended).catch(() => {});
    let quietMs = FIRST_PAUSE_MS;
    while (!session.isOver) {
      this.#isToldOfChange = false;
      await this.#look().catch(() => {});
      if (session.isOver || this.#stopping.signal.aborted) return;
      if (this.state.status !== 'connected') this.#parts.logger.info(`connected to upstream server ${this.name}`);
      this.state = { status: 'connected' };
      await pause(quietMs);
      let waitedMs = quietMs;
      for (; waitedMs < POLL_MS && !this.#isToldOfChange && !session.isOver; waitedMs += 500) await pause(500);
      quietMs = waitedMs < 2 * quietMs ? Math.min(2 * quietMs, POLL_MS) : FIRST_PAUSE_MS;
    }
  }

  /** Resolves with a list that was asked for after this was called. Callers share one request. */
  #look(): Promise<void> {
    const look = (): Promise<void> => {
      this.#nextLook = undefined;
      this.#looking = this.#list();
      return this.#looking;
    };
    this.#nextLook ??= this.#looking.then(look, look);
    return this.#nextLook;
  }

  async #list(): Promise<void> {
    const { pins, agents, logger } = this.#parts;
    if (!this.#session || this.#session.isOver) throw this.#offline();
    const listing = listingOf(this.name, await this.#session.list());
    this.#listing = listing;
    try {
      // A host can have joined at another gateway just as the server was added.
      if (await agents.find(this.name)) return this.giveUp(NAME_TAKEN);
      const isNews = !isSameListing(this.#observed, listing);
      await pins.observe(this.name, listing, isNews);
      if (isNews) this.#warnOfIdleTiers(listing);
      this.#observed = listing;
    } catch (error) {
      // The list is still held against the pins at this gateway, and the next one is stored.
      logger.warn(`could not store the tools of upstream server ${this.name}: ${messageOf(error)}`);
    }
  }

  /** Beside a low tier for the whole server, a misspelt name would leave a tool at that tier. */
  #warnOfIdleTiers(listing: Listing): void {
    const { policy, logger } = this.#parts;
    const own = Object.keys(policy().riskTiers).filter((tool) => isUpstreamCall({ agent_id: this.name, tool }));
    const idle = own.filter((tool) => !tool.endsWith('*') && !listing.has(tool));
    if (idle.length > 0) logger.warn(`risk_tiers names tools that ${this.name} does not offer: ${idle.join(', ')}`);
  }

  #report({ reason, stderr }: Ending): void {
    if (reason !== this.state.reason)
      this.#parts.logger.warn({ upstream: this.name, stderr }, `upstream server ${this.name} is offline: ${reason}`);
    this.state = { status: 'offline', reason };
  }

  #offline(why = this.state.reason): GatewayError {
    const what = `upstream server ${this.name} is not connected${why ? `: ${why}` : ''}`;
    return new GatewayError('UPSTREAM_OFFLINE', `${what}; see "myrmex upstream list"`);
  }

  #held(tool: string): GatewayError {
    const advice = `an admin can see how, and accept it, with "myrmex upstream show ${this.name}"`;
    return new GatewayError('TOOL_HELD', `${tool} is held, because it is new or has changed; ${advice}`);
  }
}

export const NAME_TAKEN = 'a host was enrolled under this name; give the server another';

function unknownTool(tool: string): GatewayError {
  return new GatewayError('TOOL_UNKNOWN', `there is no tool "${tool}"; see "myrmex tool list"`);
}
