import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { type AuditLog, LogWatch } from '@myrmex/audit/node';
import { type LogVerdict, messageOf } from '@myrmex/protocol';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import type { Alarms } from '../../hosts/alarms.ts';
import type { Fleet } from '../../hosts/fleet.ts';
import type { Host } from '../../hosts/host.ts';
import type { AgentRecord } from '../../store/agents.ts';
import type { CallStore } from '../../store/calls.ts';
import type { Database } from '../../store/database.ts';
import type { HeadStore } from '../../store/heads.ts';
import { type CallIndex, OWN_SOURCE } from './call-index.ts';
import { GatewayHeads } from './gateway-heads.ts';
import type { IndexFile } from './index-file.ts';
import { LogAlarms } from './log-alarms.ts';
import { LogCheck } from './log-check.ts';
import { hostSource, type LogSource, ownSource } from './log-source.ts';
import { Lane, Pace, within } from './pace.ts';
import { verdictOf } from './verdict.ts';

const TICK_MS = 1000;
/** After a start or a new connection there is more pressing work. New entries are gathered for as long. */
const SETTLE_MS = 5000;
/** The least time between two routine checks of one whole log, and how it grows with the fleet. */
const PERIOD_MS = 60_000;
const PERIOD_MS_PER_HOST = 1000;
const HOSTS_AT_ONCE = 4;
const HOSTS_PER_TURN = 200;
/** How long a search waits for the logs to be read, and for how many hosts' at most. */
const CATCH_UP_MS = 3000;
const CATCH_UP_HOSTS = 100;
const CHECK_AGAIN_MS = 10_000;

interface Parts {
  db: Database;
  log: AuditLog;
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
export type NeededSeq = (agent: AgentRecord | undefined) => number;

interface Followed {
  check: LogCheck;
  /** What the last check of the whole log was owed for. */
  connection?: WeakRef<Host>;
  sign?: string | undefined;
  quietUntilMs: number;
  /** A search has waited in vain for the check that is under way, so the next need not. */
  isLong?: boolean;
}

/** Checks every log in the background, and sooner for one who asks. Where `agent` is undefined, the gateway's is meant. */
export class LogChecks {
  readonly #parts: Parts;
  readonly #pace = new Pace();
  readonly #alarms: LogAlarms;
  readonly #gatewayHeads: GatewayHeads;
  readonly #followed = new Map<string, Followed>();
  readonly #watch: LogWatch;
  readonly #looking = new Lane();
  #loops: Promise<void>[] = [];

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#alarms = new LogAlarms(parts);
    this.#gatewayHeads = new GatewayHeads({ ...parts, pace: this.#pace });
    this.#watch = new LogWatch(parts.log, () => this.#follow(undefined).check.owe('urgently'));
  }

  start(): void {
    this.#loops = [this.#loop(() => this.#tendOwn()), this.#loop(() => this.#tendHosts())];
  }

  async stop(): Promise<void> {
    this.#pace.stop();
    // A disk or a host that hangs must not keep the gateway from stopping.
    const checks = [...this.#followed.values()].map(({ check }) => check.idle());
    await within(TICK_MS, Promise.all([...this.#loops, ...checks]));
  }

  /** Reads what is new in the gateway's log and in those of these hosts, for a few seconds at most. */
  async catchUp(agentIds: readonly string[]): Promise<NeededSeq> {
    const { log, fleet } = this.#parts;
    const [ownEnd, ends] = [log.seq, new Map(agentIds.map((id) => [id, fleet.get(id)?.latestSeq]))];
    await this.#alarms.refresh();
    const behind = await this.#worthWaitingFor(agentIds);
    await within(TICK_MS, this.#look());
    const [endMs, waitedFor] = [performance.now() + CATCH_UP_MS, new Set<Followed>()];
    const readUp = async (connection: Host | undefined): Promise<void> => {
      if (performance.now() > endMs) return;
      const [followed, source] = [this.#notice(connection), this.#sourceOf(connection)];
      const { check } = followed;
      if (check.isBehind(source.latestSeq())) await check.readNewEntries(source);
      waitedFor.add(followed);
      if (!check.position || (check.isChecking && !followed.isLong)) await check.checkWhole(source);
      waitedFor.delete(followed);
      if (connection) await this.#gatewayHeads.learnFrom(connection, check.id);
    };
    const all = async (): Promise<void> => {
      await Promise.all([readUp(undefined), pLimit(2 * HOSTS_AT_ONCE).map(behind, readUp)]);
    };
    await this.#pace.hurry(async () => {
      await within(CATCH_UP_MS, all());
      for (const followed of waitedFor) followed.isLong = true;
      // Last, so that it has the other half of each call that was read on a host, and the heads that they kept.
      const { check } = this.#follow(undefined);
      const isOwed = behind.length > 0 || check.isBehind(log.seq);
      if (isOwed) await within(TICK_MS, check.readNewEntries(this.#sourceOf(undefined)));
    });
    return (agent) => (agent ? ends.get(agent.id) || Number.POSITIVE_INFINITY : ownEnd);
  }

  /** Checks one whole log, and waits for that for a few seconds at most. */
  async checkAgain(agent: AgentRecord | undefined): Promise<void> {
    const connection = agent && this.#parts.fleet.require(agent);
    await this.#alarms.refresh();
    const { check } = this.#notice(connection);
    check.owe('yes');
    await this.#pace.hurry(() => within(CHECK_AGAIN_MS, check.checkWhole(this.#sourceOf(connection))));
  }

  verdict(agent: AgentRecord | undefined, neededSeq = Number.POSITIVE_INFINITY): LogVerdict {
    const { log, fleet } = this.#parts;
    const connection = agent && fleet.of(agent);
    const { check } = connection || !agent ? this.#notice(connection) : this.#follow(agent);
    const endSeq = agent ? connection?.latestSeq : log.seq;
    const latestSeq = endSeq && Math.min(endSeq, neededSeq);
    return verdictOf({ log: log.name, agent, check, latestSeq, alarm: this.#alarms.standing(agent) });
  }

  /** False until the index has been held against the gateway's whole log, since it may have been changed meanwhile. */
  get isIndexChecked(): boolean {
    return this.#follow(undefined).check.hasCheckedWhole;
  }

  isCutShort(agent: AgentRecord): boolean {
    return this.#parts.callIndex.isFull(this.#follow(agent).check.id);
  }

  async #loop(chore: () => Promise<void>): Promise<void> {
    const { signal } = this.#pace;
    const rest = (ms: number): Promise<void> => sleep(ms, undefined, { signal }).catch(() => {});
    for (await rest(SETTLE_MS); !signal.aborted; await rest(TICK_MS)) {
      await chore().catch((error) => this.#parts.logger.warn(`checking the audit logs failed: ${messageOf(error)}`));
    }
  }

  async #tendOwn(): Promise<void> {
    await this.#alarms.refresh();
    await this.#look();
    void this.#tend(undefined);
  }

  async #tendHosts(): Promise<void> {
    const running = new Set<Promise<unknown>>();
    let looked = 0;
    for (const connection of this.#parts.fleet.all()) {
      if (this.#pace.signal.aborted) return;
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
  #tend(connection: Host | undefined): Promise<unknown> | undefined {
    const followed = this.#notice(connection);
    const { check } = followed;
    const isQuiet = performance.now() < followed.quietUntilMs;
    const isWhole = !(connection && isQuiet) && check.isWholeDue();
    const latestSeq = connection ? connection.latestSeq : this.#parts.log.seq;
    if (!isWhole && (isQuiet || !check.areNewEntriesDue(latestSeq))) return undefined;
    followed.quietUntilMs = performance.now() + SETTLE_MS;
    if (isWhole) check.owe('yes');
    const source = this.#sourceOf(connection);
    const reading = isWhole ? check.checkWhole(source) : check.readNewEntries(source);
    return reading.then(() => connection && this.#gatewayHeads.learnFrom(connection, check.id));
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
  #notice(connection: Host | undefined): Followed {
    const followed = this.#follow(connection?.agent);
    if (!followed.check.isChecking) followed.isLong = false;
    if (connection && followed.connection?.deref() !== connection) {
      followed.connection = new WeakRef(connection);
      followed.quietUntilMs = performance.now() + SETTLE_MS;
      followed.check.reconnected();
    }
    const sign = this.#alarms.latestSign(connection?.agent);
    if (sign !== followed.sign) followed.check.owe('yes');
    followed.sign = sign;
    return followed;
  }

  #follow(agent: AgentRecord | undefined): Followed {
    const id = agent?.first_key.slice(0, 32) ?? OWN_SOURCE;
    let followed = this.#followed.get(id);
    if (!followed) {
      const leastPeriodMs = (): number => Math.max(PERIOD_MS, agent ? this.#parts.fleet.size * PERIOD_MS_PER_HOST : 0);
      const { indexFile, callIndex, logger, now } = this.#parts;
      const parts = { indexFile, callIndex, logger, now, pace: this.#pace, leastPeriodMs };
      followed = { check: new LogCheck(id, parts, this.#alarms.reporterFor(agent)), quietUntilMs: 0 };
      this.#followed.set(id, followed);
    }
    return followed;
  }

  #sourceOf(connection: Host | undefined): LogSource {
    const { log, heads } = this.#parts;
    if (!connection) return ownSource(log, () => this.#gatewayHeads.latest);
    const readOwnLog = async (): Promise<void> => {
      const [{ check }, source] = [this.#follow(undefined), this.#sourceOf(undefined)];
      if (!check.position) await check.checkWhole(source);
      if (check.isBehind(log.seq)) await check.readNewEntries(source);
    };
    return hostSource(connection, { heads, pace: this.#pace, readOwnLog });
  }

  /** What the watch cannot read, the next check cannot either, and that one says so. */
  #look(): Promise<void> {
    return this.#looking.run(() => this.#watch.look().catch(() => {}));
  }
}
