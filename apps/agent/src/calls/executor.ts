import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Call,
  type CallReport,
  type EndLeases,
  type ErrorInfo,
  errorInfo,
  LIMITS,
  messageOf,
  type Output,
  silentEnding,
} from '@myrmex/protocol';
import type { Logger } from 'pino';
import type { AgentConfig } from '../base/config.ts';
import { type SlotAnswer, Slots } from '../base/slots.ts';
import { alreadyEnded, type CallEnding, type PreparedCall, type Task } from '../command/run-command.ts';
import { type LeasePlan, planLease } from '../leases/draft-lease.ts';
import type { Leases } from '../leases/leases.ts';
import type { EndCause } from '../leases/stored-lease.ts';
import { BuiltIns } from '../tools/built-ins.ts';
import type { CallLog } from './call-log.ts';
import { prepareCommandCall } from './command-call.ts';
import { judge } from './judge.ts';
import { type FarEnds, PendingCall } from './pending-call.ts';

const STOP_GRACE_MS = 5000;
/** How long the answer to a failed call waits for its abort. The gateway does not wait for ever. */
const ABORT_WAIT_MS = 3000;

const NO_SLOT: Record<Exclude<SlotAnswer, 'taken'>, ErrorInfo> = {
  full: errorInfo('AGENT_BUSY', "the agent's queue is full; try again later, or raise max_queued_calls"),
  expired: errorInfo('AGENT_BUSY', `no slot came free on the agent in ${LIMITS.queue_seconds} s; try again later`),
  dropped: errorInfo('CALL_DROPPED', 'the call was dropped before it started; it is safe to send as a new call'),
};

/** Takes each call from the allowlist's decision to its receipts. */
export class Executor {
  readonly #config: () => AgentConfig;
  readonly #log: CallLog;
  readonly #leases: Leases;
  readonly #logger: Logger;
  readonly #slots: Slots;
  readonly #inFlight = new Map<string, Promise<CallReport>>();
  readonly #pending = new Set<PendingCall>();
  readonly #recent = new RecentOutput();
  readonly #builtIns = new BuiltIns();
  readonly #kill = new AbortController();
  #isStopping = false;

  constructor(config: () => AgentConfig, log: CallLog, leases: Leases, logger: Logger) {
    this.#config = config;
    this.#log = log;
    this.#leases = leases;
    this.#logger = logger;
    this.#slots = new Slots(() => config().slots);
    leases.onChange(() => this.#slots.dropUnwanted());
    setMaxListeners(0, this.#kill.signal);
  }

  call(call: Call, farEnds: FarEnds): Promise<CallReport> {
    return this.#once(call.call_id, () => this.#admit(call, farEnds));
  }

  /** What became of a call whose answer was lost. It waits for one that still runs. */
  settle(callId: string, fromSeq: number): Promise<CallReport> {
    return this.#once(callId, async () => ({
      receipts: await this.#log.settle(callId, fromSeq),
      output: this.#recent.get(callId),
    }));
  }

  /** A reload may have raised the number of slots. */
  admitQueued(): void {
    this.#slots.admit();
  }

  /** Nobody waits for them any more, and they must not run at some later time. */
  dropQueued(): void {
    this.#slots.dropWaiting();
  }

  /** Keeps from starting the calls that would open one of these leases, and for a halt all above tier read. */
  dropUnstarted(target: EndLeases['target'], cause: EndCause): void {
    for (const pending of this.#pending) pending.dropFor(target, cause);
    this.#slots.dropUnwanted();
  }

  /** Starts nothing more, lets running commands finish for a moment, then kills them. */
  async stop(): Promise<void> {
    this.#isStopping = true;
    this.dropQueued();
    this.dropUnstarted('all', { reason: 'agent_stopped' });
    const timer = setTimeout(() => this.#kill.abort(), STOP_GRACE_MS);
    await Promise.allSettled(this.#inFlight.values());
    clearTimeout(timer);
  }

  #once(callId: string, work: () => Promise<CallReport>): Promise<CallReport> {
    const report = this.#inFlight.get(callId) ?? work().finally(() => this.#inFlight.delete(callId));
    this.#inFlight.set(callId, report);
    return report;
  }

  async #admit(call: Call, farEnds: FarEnds): Promise<CallReport> {
    const onArrival = judge(call, this.#config().policy);
    if (!onArrival.allowed) return this.#deny(call, onArrival.error);
    const opensLease = planLease(call, onArrival.task) !== undefined;
    const pending = new PendingCall(call, farEnds, opensLease, (id) => this.#leases.isOpen(id));
    this.#pending.add(pending);
    const isUnwanted = (): boolean => pending.obstacle !== undefined;
    const slot = this.#isStopping || isUnwanted() ? 'dropped' : await this.#slots.take(isUnwanted);
    try {
      const { obstacle } = pending;
      if (obstacle) return await this.#deny(call, obstacle.error);
      if (slot !== 'taken') return await this.#deny(call, NO_SLOT[slot]);
      // The allowlist may have been reloaded while the call waited.
      const now = judge(call, this.#config().policy);
      return await (now.allowed ? this.#logThenRun(pending, now.task) : this.#deny(call, now.error));
    } finally {
      this.#pending.delete(pending);
      if (slot === 'taken') this.#slots.release();
    }
  }

  /** Every call that runs does so here, and only after its `call.started` entry is on disk. */
  async #logThenRun(pending: PendingCall, task: Task): Promise<CallReport> {
    const { call } = pending;
    const plan = planLease(call, task);
    const ready = await this.#prepare(pending, task, plan).catch((error) => alreadyEnded(this.#unexpected(error)));
    if ('refused' in ready) return this.#deny(call, ready.refused);

    let started: string;
    try {
      started = await this.#log.started(call, plan);
    } catch (error) {
      await ready.discard().catch((cause) => this.#logger.error(cause));
      this.#logger.error(`refused call ${call.call_id}: ${messageOf(error)}`);
      const message = "the host's audit log cannot be written, so nothing ran";
      return this.#deny(call, errorInfo('AUDIT_LOG_UNWRITABLE', message, messageOf(error)));
    }

    const finished = await ready.run().catch((error) => this.#unexpected(error));
    const output = { stdout: finished.stdout, stderr: finished.stderr, data: finished.data };
    this.#recent.keep(call.call_id, output);
    const [receipt] = await Promise.all([
      this.#log.finished(call, finished),
      plan && finished.status !== 'success' && this.#abort(plan.id),
    ]);
    return { receipts: receipt ? [started, receipt] : [started], output };
  }

  /** Stores a command's lease, or opens a tool's file. It starts no command and reads no file. */
  async #prepare(pending: PendingCall, task: Task, plan: LeasePlan | undefined): Promise<PreparedCall> {
    const config = this.#config();
    const stop = this.#kill.signal;
    if ('builtIn' in task) return this.#builtIns.prepare(task.builtIn, config, stop);
    const { folder, slots } = config;
    return prepareCommandCall({ pending, task, plan, folder, slots: slots.running, stop }, this.#leases);
  }

  #unexpected(error: unknown): CallEnding {
    this.#logger.error(error);
    return silentEnding('unknown', errorInfo('INTERNAL', 'the agent met an unexpected error; see its own output'));
  }

  #abort(lease_id: string): Promise<void> {
    const aborted = this.#leases.abortOpen({ lease_id }, 'command_failed');
    return Promise.race([aborted, sleep(ABORT_WAIT_MS, undefined, { ref: false })]);
  }

  async #deny(call: Call, error: ErrorInfo): Promise<CallReport> {
    const receipt = await this.#log.denied(call, error);
    return receipt ? { receipts: [receipt] } : { receipts: [], unrecorded: error };
  }
}

const MAX_CALLS = 256;
const MAX_CHARACTERS = 4 * 1024 * 1024;

/** The output of the newest calls, in case their answers were lost with the tunnel. The log has only its digests. */
class RecentOutput {
  readonly #outputs = new Map<string, { output: Output; characters: number }>();
  #characters = 0;

  keep(callId: string, output: Output): void {
    const characters = output.stdout.length + output.stderr.length + JSON.stringify(output.data ?? {}).length;
    this.#outputs.set(callId, { output, characters });
    this.#characters += characters;
    for (const [oldest, kept] of this.#outputs) {
      if (this.#outputs.size <= MAX_CALLS && this.#characters <= MAX_CHARACTERS) return;
      this.#outputs.delete(oldest);
      this.#characters -= kept.characters;
    }
  }

  get(callId: string): Output | undefined {
    return this.#outputs.get(callId)?.output;
  }
}
