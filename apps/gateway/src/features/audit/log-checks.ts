import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { Link } from '@myrmex/audit';
import { type AuditLog, LogWatch } from '@myrmex/audit/node';
import { type LogVerdict, messageOf } from '@myrmex/protocol';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { within } from '../../base/in-time.ts';
import type { Alarms } from '../../hosts/alarms.ts';
import type { Fleet } from '../../hosts/fleet.ts';
import type { Host } from '../../hosts/host.ts';
import type { AgentRecord } from '../../store/agents.ts';
import type { CallStore } from '../../store/calls.ts';
import type { Database } from '../../store/database.ts';
import type { HeadStore } from '../../store/heads.ts';
import { type CallIndex, OWN_SOURCE } from './call-index.ts';
import type { Chain, Chains } from './chains.ts';
import { GatewayHeads } from './gateway-heads.ts';
import type { IndexFile } from './index-file.ts';
import { isChain, LogAlarms, type Owner } from './log-alarms.ts';
import { type CheckParts, LogCheck } from './log-check.ts';
import { chainSource, hostSource, type KeptHead, keptHead, type LogSource } from './log-source.ts';
import { Lane, Pace } from './pace.ts';
import { verdictOf } from './verdict.ts';

const TICK_MS = 1000;
/** After a start or a new connection there is more pressing work. New entries are gathered for as long. */
const SETTLE_MS = 5000;
/** The least time between two routine checks of one whole log, and how it grows with the fleet. */
const PERIOD_MS = 60_000;
const PERIOD_MS_PER_HOST = 1000;
const HOSTS_AT_ONCE = 4;
const HOSTS_PER_TURN = 200;
/** While the fleet grows by this many in a tick, hosts' logs wait. Only enrolled hosts can cause that, and not for long. */
const RUSH_HOSTS = 20;
/** How long a search waits for the logs to be read, and for how many hosts' at most. */
const CATCH_UP_MS = 3000;
const CATCH_UP_HOSTS = 100;
const CHECK_AGAIN_MS = 10_000;

interface Parts {
  db: Database;
  log: AuditLog;
  chains: Chains;
  peers: { sync(): Promise<void> };
  fleet: Fleet;
  heads: HeadStore;
  calls: CallStore;
  alarms: Alarms;
  indexFile: IndexFile;
  callIndex: CallIndex;
  logger: Logger;
  now: () => Date;
}

/** The entry up to which a log must have been read to answer one question. A busy log always has newer ones. */
export type NeededSeq = (owner: Owner) => number;

/** A log that can be read now. */
type InReach = Host | Chain;

interface Followed {
  check: LogCheck;
  /** What the last check of the whole log was owed for. */
  connection?: WeakRef<Host>;
  sign?: string | undefined;
  /** What a copy of a gateway's log was judged by. */
  shape?: string;
  quietUntilMs: number;
  /** A search has waited in vain for the check that is under way, so the next need not. */
  isLong?: boolean;
}

/** Checks every log in the background, and sooner for one who asks. */
export class LogChecks {
  readonly #parts: Parts;
  readonly #pace = new Pace();
  readonly #alarms: LogAlarms;
  readonly #gatewayHeads: GatewayHeads;
  readonly #followed = new Map<string, Followed>();
  /** Only where the log is read from its files. */
  readonly #watch: LogWatch | undefined;
  readonly #checkParts: Record<'ofChain' | 'ofHost', CheckParts>;
  readonly #looking = new Lane();
  #loops: Promise<void>[] = [];
  #fleetAtTick = { size: 0, isReturning: false };

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#alarms = new LogAlarms(parts);
    this.#gatewayHeads = new GatewayHeads({ ...parts, pace: this.#pace });
    const { indexFile, callIndex, fleet, logger, now } = parts;
    const shared = { indexFile, callIndex, logger, now, pace: this.#pace };
    this.#checkParts = {
      ofChain: { ...shared, leastPeriodMs: () => PERIOD_MS },
      ofHost: { ...shared, leastPeriodMs: () => Math.max(PERIOD_MS, fleet.size * PERIOD_MS_PER_HOST) },
    };
    const [files] = parts.chains.all;
    this.#watch = files && new LogWatch(parts.log, () => this.#follow(files).check.owe('urgently'));
  }

  start(): void {
    const chores = [async () => this.#countFleet(), () => this.#tendChains(), () => this.#tendHosts()];
    this.#loops = chores.map((chore) => this.#loop(chore));
  }

  async stop(): Promise<void> {
    this.#pace.stop();
    // A disk or a host that hangs must not keep the gateway from stopping.
    const checks = [...this.#followed.values()].map(({ check }) => check.idle());
    await within(TICK_MS, Promise.all([...this.#loops, ...checks]));
  }

  /** Reads what is new in the gateways' logs and in those of these hosts, for a few seconds at most. */
  async catchUp(agentIds: readonly string[]): Promise<NeededSeq> {
    const { chains, peers, fleet } = this.#parts;
    const [listed] = await Promise.all([chains.catchUp(), peers.sync()]);
    const ends = new Map(agentIds.map((id) => [id, fleet.get(id)?.latestSeq]));
    await this.#alarms.refresh();
    const behind = await this.#worthWaitingFor(agentIds);
    await within(TICK_MS, this.#look());
    const [endMs, waitedFor] = [performance.now() + CATCH_UP_MS, new Set<Followed>()];
    const readUp = async (log: InReach): Promise<void> => {
      if (performance.now() > endMs) return;
      const [followed, source] = [this.#notice(log), this.#sourceOf(log)];
      const { check } = followed;
      if (check.isBehind(source.latestSeq())) await check.readNewEntries(source);
      waitedFor.add(followed);
      if (!check.position || (check.isChecking && !followed.isLong)) await check.checkWhole(source);
      waitedFor.delete(followed);
      if (!isChain(log)) await this.#gatewayHeads.learnFrom(log, check.id);
    };
    const all = async (): Promise<void> => {
      await Promise.all([...this.#chains.map(readUp), pLimit(2 * HOSTS_AT_ONCE).map(behind, readUp)]);
    };
    await this.#pace.hurry(async () => {
      await within(CATCH_UP_MS, all());
      for (const followed of waitedFor) followed.isLong = true;
      // Last, so that they have the other half of each call that was read on a host, and the heads that they kept.
      const readings = this.#chains.map(async (chain) => {
        const { check } = this.#follow(chain);
        if (behind.length > 0 || check.isBehind(chain.latestSeq)) await check.readNewEntries(this.#sourceOf(chain));
      });
      await within(TICK_MS, Promise.all(readings));
    });
    return (owner) =>
      (isChain(owner) ? listed.find(({ id }) => id === owner.id)?.latestSeq : ends.get(owner.id)) ||
      Number.POSITIVE_INFINITY;
  }

  /** Checks one whole log, and waits for that for a few seconds at most. */
  async checkAgain(owner: Owner): Promise<void> {
    const log = isChain(owner) ? owner : this.#parts.fleet.require(owner);
    await this.#alarms.refresh();
    if (isChain(log) && this.#isAwaited(log)) return;
    const { check } = this.#notice(log);
    check.owe('yes');
    await this.#pace.hurry(() => within(CHECK_AGAIN_MS, check.checkWhole(this.#sourceOf(log))));
  }

  verdict(owner: Owner, neededSeq = Number.POSITIVE_INFINITY): LogVerdict {
    const { chains, fleet } = this.#parts;
    const log = isChain(owner) ? chains.current(owner) : fleet.of(owner);
    const { check } = log ? this.#notice(log) : this.#follow(owner);
    const latestSeq =
      log && isChain(log) && this.#isAwaited(log) ? undefined : log && Math.min(log.latestSeq, neededSeq);
    return verdictOf({
      owner,
      isOfSeveral: chains.all.length > 1,
      check,
      latestSeq,
      alarm: this.#alarms.standing(owner),
    });
  }

  /** The furthest line that a gateway's log is known to have had since it was last restored, whatever it holds now. */
  furthestSeen(chain: Chain): Link | undefined {
    const { ownHead, restored } = this.#follow(chain).check.known;
    const heads = [...this.#gatewayHeads.latestOf(chain.log), ...keptHead(ownHead, 'gateway')].map(({ head }) => head);
    return heads.filter(({ time }) => time >= (restored?.time ?? '')).sort((a, b) => b.seq - a.seq)[0];
  }

  /** False until the index has been held against the gateways' whole logs, since it may have been changed meanwhile. */
  get isIndexChecked(): boolean {
    return this.#chains.every((chain) => this.#follow(chain).check.hasCheckedWhole);
  }

  isCutShort(agent: AgentRecord): boolean {
    return this.#parts.callIndex.isFull(this.#follow(agent).check.id);
  }

  async #loop(chore: () => Promise<void>): Promise<void> {
    for (await this.#rest(SETTLE_MS); !this.#pace.signal.aborted; await this.#rest(TICK_MS)) {
      await chore().catch((error) => this.#parts.logger.warn(`checking the audit logs failed: ${messageOf(error)}`));
    }
  }

  #rest(ms: number): Promise<void> {
    return sleep(ms, undefined, { signal: this.#pace.signal }).catch(() => {});
  }

  get #chains(): Chain[] {
    return this.#parts.chains.all.filter((chain) => !this.#isAwaited(chain));
  }

  /** A gateway that is joining has no log yet. Once anyone has seen a line of it, that is no excuse. */
  #isAwaited(chain: Chain): boolean {
    return chain.copy?.isAwaited === true && this.furthestSeen(chain) === undefined;
  }

  #countFleet(): void {
    const { size } = this.#parts.fleet;
    this.#fleetAtTick = { size, isReturning: size - this.#fleetAtTick.size >= RUSH_HOSTS };
  }

  async #tendChains(): Promise<void> {
    await Promise.all([this.#alarms.refresh(), this.#parts.chains.list()]);
    await this.#look();
    for (const chain of this.#chains) void this.#tend(chain);
  }

  async #tendHosts(): Promise<void> {
    const { signal } = this.#pace;
    const running = new Set<Promise<unknown>>();
    let looked = 0;
    for (const connection of this.#parts.fleet.all()) {
      // The round keeps its place. If it began anew, a rack that comes and goes would keep it from the last hosts.
      while (this.#fleetAtTick.isReturning && !signal.aborted) await this.#rest(TICK_MS);
      if (signal.aborted) return;
      if (!connection.isOpen) continue;
      if (++looked % HOSTS_PER_TURN === 0) await nextTurn();
      const work = this.#tend(connection)?.finally(() => work && running.delete(work));
      if (work) running.add(work);
      // Long logs go on by themselves after a while, so that they keep no other host waiting.
      if (
        running.size >= HOSTS_AT_ONCE &&
        !(await within(
          PERIOD_MS,
          Promise.race(running).then(() => true),
        ))
      ) {
        running.clear();
      }
    }
  }

  /** Starts what is due for one log, if anything is. */
  #tend(log: InReach): Promise<unknown> | undefined {
    const followed = this.#notice(log);
    const { check } = followed;
    const isQuiet = performance.now() < followed.quietUntilMs;
    const isWhole = (isChain(log) || !isQuiet) && check.isWholeDue();
    if (!isWhole && (isQuiet || !check.areNewEntriesDue(log.latestSeq))) return undefined;
    followed.quietUntilMs = performance.now() + SETTLE_MS;
    if (isWhole) check.owe('yes');
    const source = this.#sourceOf(log);
    const reading = isWhole ? check.checkWhole(source) : check.readNewEntries(source);
    return isChain(log) ? reading : reading.then(() => this.#gatewayHeads.learnFrom(log, check.id));
  }

  async #worthWaitingFor(agentIds: readonly string[]): Promise<Host[]> {
    const behind: Host[] = [];
    for (const [at, id] of agentIds.entries()) {
      if (at % HOSTS_PER_TURN === HOSTS_PER_TURN - 1) await nextTurn();
      const connection = this.#parts.fleet.get(id);
      if (!connection) continue;
      const { check, isLong } = this.#notice(connection);
      if (check.isResting) continue;
      if (check.isBehind(connection.latestSeq) || (check.isChecking && !isLong)) behind.push(connection);
      if (behind.length === CATCH_UP_HOSTS) break;
    }
    return behind;
  }

  /** A whole check is owed for each new connection, since a stopped agent watches nothing, and for each new alarm. */
  #notice(log: InReach): Followed {
    const owner = isChain(log) ? log : log.agent;
    const followed = this.#follow(owner);
    if (!followed.check.isChecking) followed.isLong = false;
    if (isChain(log)) this.#noticeCopy(log, followed);
    else if (followed.connection?.deref() !== log) {
      followed.connection = new WeakRef(log);
      followed.quietUntilMs = performance.now() + SETTLE_MS;
      followed.check.reconnected();
    }
    const sign = this.#alarms.latestSign(owner);
    if (sign !== followed.sign) followed.check.owe('yes');
    followed.sign = sign;
    return followed;
  }

  /** Nothing watches a copy, so one is owed also when its end goes back, or what it is judged by changes. */
  #noticeCopy(chain: Chain, followed: Followed): void {
    const { copy, keys, head, latestSeq } = this.#parts.chains.current(chain);
    if (!copy) return;
    const isShort = latestSeq < (this.furthestSeen(chain)?.seq ?? 0) && !copy.isLive;
    const shape = JSON.stringify([keys.length, !head, isShort, copy.removal?.last_seq, copy.prunings]);
    if (shape !== followed.shape) followed.check.owe('yes');
    followed.shape = shape;
  }

  #follow(owner: Owner): Followed {
    const id = isChain(owner) ? (owner.isOwn ? OWN_SOURCE : owner.log) : owner.first_key.slice(0, 32);
    let followed = this.#followed.get(id);
    if (!followed) {
      const parts = this.#checkParts[isChain(owner) ? 'ofChain' : 'ofHost'];
      followed = { check: new LogCheck(id, parts, this.#alarms.reporterFor(owner)), quietUntilMs: 0 };
      this.#followed.set(id, followed);
    }
    return followed;
  }

  #sourceOf(log: InReach): LogSource {
    const { chains, heads } = this.#parts;
    if (isChain(log)) {
      const witnessed = (): KeptHead[] => this.#gatewayHeads.latestOf(log.log);
      return chainSource(() => chains.current(log), { witnessed, learn: (entry, line) => chains.learn(entry, line) });
    }
    const readChain = async (chain: Chain): Promise<void> => {
      const [{ check }, source] = [this.#follow(chain), this.#sourceOf(chain)];
      if (!check.position) await check.checkWhole(source);
      if (check.isBehind(source.latestSeq())) await check.readNewEntries(source);
    };
    const readOwnLog = async (): Promise<void> => {
      await chains.list();
      await Promise.all(this.#chains.map(readChain));
    };
    return hostSource(log, { heads, pace: this.#pace, readOwnLog });
  }

  /** What the watch cannot read, the next check cannot either, and that one says so. */
  #look(): Promise<void> {
    return this.#looking.run(async () => this.#watch?.look().catch(() => {}));
  }
}
