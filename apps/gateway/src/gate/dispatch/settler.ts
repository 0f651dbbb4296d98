import { peekEntry } from '@myrmex/audit';
import { readNewest } from '@myrmex/audit/node';
import { CallReport, LIMITS, messageOf } from '@myrmex/protocol';
import type { Logger } from 'pino';
import * as z from 'zod';
import type { Connection } from '../../hosts/connection.ts';
import type { Fleet } from '../../hosts/fleet.ts';
import type { Membership } from '../../peers/membership.ts';
import type { CallRow, CallStore } from '../../store/calls.ts';
import { readReport } from './receipts.ts';
import { canBeSettled, lost, type Results } from './results.ts';

const ENDINGS = ['call.finished', 'call.denied', 'call.settled'];
/** Allows for a clock that was corrected while a call ran. */
const CLOCK_SLACK_MS = 600_000;

const RETRY_MS = 2000;
const StoredExpectation = z.looseObject({ call_id: z.string() });

interface Parts {
  log: { path: string };
  calls: CallStore;
  results: Results;
  fleet: Fleet;
  membership: Pick<Membership, 'id' | 'isShared' | 'isLiveOther'>;
  logger: Logger;
}

/** Learns from an agent's log what became of calls that ended as `unknown`. It never sends a call again. */
export class Settler {
  readonly #parts: Parts;
  readonly #busy = new Set<string>();
  readonly #timers = new Map<string, NodeJS.Timeout>();
  #seenWithoutResult = new Set<string>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** At start, records the calls that were in flight when the gateway died. */
  async recordInterrupted(): Promise<void> {
    await this.#recordLost((await this.#parts.calls.unsettled()).filter((row) => this.#lacksOwnResult(row)));
  }

  /**
   * Call it every few seconds where gateways share a database. A call's host may have gone to another gateway, its
   * sender may be gone, and an outage of the database may have kept its result out.
   */
  async sweep(): Promise<void> {
    const { calls, results, fleet } = this.#parts;
    const idle = (await calls.unsettled()).filter(({ id }) => !results.isInFlight(id));
    // A call that ended just after the reading looks the same, so only the second sight counts.
    const own = idle.filter((row) => this.#lacksOwnResult(row));
    const lostOnes = own.filter(({ id }) => this.#seenWithoutResult.has(id));
    this.#seenWithoutResult = new Set(own.map(({ id }) => id));
    await this.#recordLost(lostOnes);
    for (const row of idle)
      if (fleet.own(row.agent_id) && !own.includes(row) && this.#isOver(row)) this.settleSoon(row.agent_id);
  }

  #lacksOwnResult({ result_json, gateway_id }: CallRow): boolean {
    const { isShared, id } = this.#parts.membership;
    return !result_json && (!isShared || gateway_id === id);
  }

  /** False while any gateway may still send it, or wait for its answer. */
  #isOver({ id, result_json, gateway_id }: CallRow): boolean {
    const { results, membership } = this.#parts;
    return !results.isInFlight(id) && (result_json !== null || !membership.isLiveOther(gateway_id));
  }

  async #recordLost(rows: readonly CallRow[]): Promise<void> {
    const { log, results } = this.#parts;
    // An ending goes to the log first, and a full disk or a kill may have kept it from the database.
    const logged = await loggedEndings(log.path, rows);
    for (const row of rows) {
      const reported = lost(row, 'the gateway stopped while it waited');
      await (logged.has(row.id)
        ? results.keepUnsettled(row, reported)
        : results.record('call.finished', row, reported));
    }
  }

  settleSoon(agentId: string, delayMs = 0): void {
    if (this.#timers.has(agentId)) return;
    const timer = setTimeout(() => {
      this.#timers.delete(agentId);
      void this.#settleAll(agentId);
    }, delayMs);
    this.#timers.set(agentId, timer.unref());
  }

  async #settleAll(agentId: string): Promise<void> {
    const { calls, fleet, logger } = this.#parts;
    const connection = fleet.own(agentId);
    if (!connection) return;
    if (this.#busy.has(agentId)) return this.settleSoon(agentId, RETRY_MS);
    this.#busy.add(agentId);
    try {
      if ((await calls.unsettled(agentId)).length === 0) return;
      // Only a log that still holds what was witnessed can show that a call never started.
      if ((await Promise.race([connection.witness.check(), connection.link.closed])) !== true) return;
      const rows = (await calls.unsettled(agentId)).filter((row) => this.#isOver(row));
      const failure = (await Promise.allSettled(rows.map((row) => this.#settle(connection, row)))).find(
        ({ status }) => status === 'rejected',
      );
      if (failure?.status === 'rejected') throw failure.reason;
    } catch (error) {
      logger.warn({ agent_id: agentId }, `could not settle a call yet: ${messageOf(error)}`);
      this.settleSoon(agentId, RETRY_MS);
    } finally {
      this.#busy.delete(agentId);
    }
  }

  async #settle(connection: Connection, row: CallRow): Promise<void> {
    const report = await connection.ask({ method: 'settle', call_id: row.id, from_seq: row.from_seq }, CallReport);
    const reported = readReport(report, StoredExpectation.parse(JSON.parse(row.expected_json)), connection.agent);
    if (canBeSettled(reported)) throw new Error(reported.error?.message);
    await this.#parts.results.record('call.settled', row, reported);
  }
}

/** The ids of those calls whose ending the log already holds. It reads back only as far as they go. */
async function loggedEndings(logPath: string, rows: readonly CallRow[]): Promise<Set<string>> {
  const ended = new Set<string>();
  const unseen = new Set(rows.map(({ id }) => id));
  const earliestMs = rows.reduce((ms, row) => Math.min(ms, Date.parse(row.created_at) - CLOCK_SLACK_MS), Infinity);
  for (let before: string | undefined; unseen.size > 0; ) {
    const page = await readNewest(logPath, { before, limit: LIMITS.page_lines });
    for (const entry of page?.lines.flatMap((line) => peekEntry(line) ?? []) ?? []) {
      if (Date.parse(entry.time) < earliestMs) return ended;
      const id = String(entry.call_id);
      if (ENDINGS.includes(entry.event) && unseen.delete(id)) ended.add(id);
      if (entry.event === 'call.started') unseen.delete(id);
    }
    if (!page?.next) break;
    before = page.next;
  }
  return ended;
}
