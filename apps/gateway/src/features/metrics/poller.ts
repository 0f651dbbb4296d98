import { createHash } from 'node:crypto';
import { HostFigures, LIMITS, messageOf, Principal } from '@myrmex/protocol';
import type { Logger } from 'pino';
import type { Counters } from '../../base/counters.ts';
import type { GatewayPolicy } from '../../base/settings.ts';
import type { Gate } from '../../gate/gate.ts';
import type { Fleet } from '../../hosts/fleet.ts';
import type { AgentStore } from '../../store/agents.ts';
import type { CallStore } from '../../store/calls.ts';
import type { AlertSettings } from '../alerts/settings.ts';
import type { TrialWatch } from '../alerts/trial-watch.ts';
import type { Findings } from './findings.ts';
import type { History } from './history.ts';

const RELIST_MS = 5000;
const CALLS_PER_DELETE = 100;

const POLLER = Principal.parse({
  token_id: 'own_metrics_poller',
  name: 'metrics-poller',
  role: 'read-only',
  tools: ['get_metrics'],
});

interface Parts {
  gate: Gate;
  agents: AgentStore;
  calls: CallStore;
  fleet: Fleet;
  history: History;
  findings: Findings;
  trialWatch: TrialWatch;
  counters: Counters;
  policy: () => GatewayPolicy & { alerts: AlertSettings };
  logger: Logger;
  now: () => Date;
}

/** Asks each connected host for its metrics once an interval, at a moment of its own. */
export class Poller {
  readonly #parts: Parts;
  readonly #monotonicMs: () => number;
  readonly #inFlight = new Map<string, Promise<void>>();
  /** Hosts that are due, oldest first. Each waits once, so an overloaded gateway slows down evenly. */
  readonly #due = new Set<string>();
  readonly #finishedCalls: string[] = [];
  /** For each host, how far into an interval its turn comes, from 0 to 1. */
  #phases = new Map<string, number>();
  #listedAt = Number.NEGATIVE_INFINITY;
  #tickedAt: number;

  constructor(parts: Parts, monotonicMs: () => number) {
    this.#parts = parts;
    this.#monotonicMs = monotonicMs;
    this.#tickedAt = monotonicMs();
  }

  /** Starts the polls that have come due since the last tick. */
  async tick(): Promise<void> {
    const { agents, calls, history, policy, counters, fleet } = this.#parts;
    const { pollMs } = policy().alerts;
    const [from, to] = [this.#tickedAt, this.#monotonicMs()];
    this.#tickedAt = to;
    if (pollMs === 0) return this.#enlist([]);
    if (to - this.#listedAt >= Math.min(pollMs, RELIST_MS)) {
      this.#enlist(await agents.activeIds(POLLER));
      this.#listedAt = to;
    }
    for (const [id, phase] of this.#phases) {
      if (Math.floor(to / pollMs - phase) === Math.floor(from / pollMs - phase)) continue;
      if (!fleet.get(id)) history.failed(id, 'the agent is not connected');
      else if (this.#due.has(id) || this.#inFlight.has(id)) counters.polls.inc({ status: 'skipped' });
      else this.#due.add(id);
    }
    for (const id of this.#due) {
      if (this.#inFlight.size >= LIMITS.parallel_polls) break;
      this.#due.delete(id);
      const poll = this.#pollAndCount(id).finally(() => this.#inFlight.delete(id));
      this.#inFlight.set(id, poll);
    }
    // Nobody comes back for these results, and a week of them would dwarf the store. The audit log keeps them.
    if (this.#finishedCalls.length >= CALLS_PER_DELETE) await calls.forgetSettled(this.#finishedCalls.splice(0));
  }

  async idle(): Promise<void> {
    await Promise.all(this.#inFlight.values());
  }

  #enlist(ids: readonly string[]): void {
    const phaseOf = (id: string): number => createHash('sha256').update(id).digest().readUInt32BE() / 2 ** 32;
    this.#phases = new Map(ids.map((id) => [id, this.#phases.get(id) ?? phaseOf(id)]));
    const kept = new Set(ids);
    this.#parts.history.keepOnly(kept);
    this.#parts.findings.keepOnly(kept);
  }

  async #pollAndCount(id: string): Promise<void> {
    const { history, counters, logger } = this.#parts;
    try {
      await this.#poll(id);
      counters.polls.inc({ status: 'success' });
    } catch (error) {
      counters.polls.inc({ status: 'error' });
      if (history.failed(id, messageOf(error))) logger.warn({ agent_id: id }, `a poll failed: ${messageOf(error)}`);
    }
  }

  async #poll(id: string): Promise<void> {
    const { gate, history, findings, trialWatch, policy, now } = this.#parts;
    // The gate would hold each poll, and page an approver about it.
    if (policy().approvalTiers.includes('read'))
      throw new Error('require_approval_tiers holds tier read, so no poll is sent');
    const since = now();
    const body = { name: `${id}__get_metrics`, arguments: {} };
    const result = await gate.call(async () => POLLER, { body, origin: { via: 'metrics', address: undefined } });
    this.#finishedCalls.push(result.call_id);
    if (result.status !== 'success') throw new Error(result.error?.message ?? result.status);
    const figures = HostFigures.safeParse(result.data).data;
    if (!figures) throw new Error('the answer to get_metrics does not have the expected figures');
    const sample = {
      ...figures,
      time: now().toISOString(),
      during_trial: trialWatch.isAtWork(id, { since }),
    };
    history.add(id, sample);
    await findings.take(id, sample, this.#monotonicMs());
  }
}
