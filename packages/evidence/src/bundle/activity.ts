import type { Entry } from '@myrmex/audit';
import { leaseIdOf } from '@myrmex/protocol';
import * as z from 'zod';
import { runIdOf } from './format.ts';

const Text = z.string().nullable().catch(null);
const Argv = z.array(z.string()).nullable().catch(null);

const Call = z.object({ agent_id: Text, caller: Text, approver: Text, tool: Text, tier: Text, argv: Argv });
const Decision = z.object({ requester: Text, caller: Text, reason: Text, kind: Text, agent_id: Text, argv: Argv });

/** A call of the tier chaos, or a lease. Null stands for what the period's lines do not say. */
export interface Fault extends z.infer<typeof Call> {
  /** The time of its first line in the period. */
  time: string;
  call_id: string | null;
  run_id: string | null;
  status: string | null;
  lease_id: string | null;
  ending: { time: string; reason: string | null; ok: boolean } | null;
}

/** One step in the life of a grant. */
export interface ApprovalEvent extends z.infer<typeof Decision> {
  time: string;
  approval_id: string;
  event: string;
}

export interface Import {
  time: string;
  run_id: string;
  caller: string;
  gateway_key: string;
}

/** What happened in stretches of the gateways' logs, gathered from lines whose signatures hold. */
export class Activity {
  readonly #approvals: ApprovalEvent[] = [];
  readonly #imports: Import[] = [];
  /** Calls are kept by the id of the lease that they have or would have. Those that are no fault are dropped. */
  readonly #calls = new Map<string, Fault>();

  /** Set where several logs are read one after the other: the endings whose call may be in one that is still to come. */
  readonly #later: Entry[] | undefined;

  constructor(isOfSeveral: boolean) {
    this.#later = isOfSeveral ? [] : undefined;
  }

  finish(): { faults: Fault[]; approvals: ApprovalEvent[]; imports: Import[] } {
    const inOrder = <T extends { time: string }>(all: T[]): T[] =>
      this.#later ? all.toSorted((a, b) => Date.parse(a.time) - Date.parse(b.time)) : all;
    const later = inOrder(this.#later ?? []);
    // What a host's log showed outranks an `unknown`, whatever the gateways' clocks say.
    for (const entry of later) if (entry.event !== 'call.settled') this.#take(entry);
    for (const entry of later) if (entry.event === 'call.settled') this.#take(entry);
    const faults = inOrder([...this.#calls.values()].filter(isFault));
    return { faults, approvals: inOrder(this.#approvals), imports: inOrder(this.#imports) };
  }

  add(entry: Entry): void {
    const { event } = entry;
    const mayComeEarly =
      event === 'call.settled' ||
      event === 'lease.ended' ||
      (event === 'call.finished' && !this.#calls.has(keyOf(entry)));
    if (this.#later && mayComeEarly) this.#later.push(entry);
    else this.#take(entry);
  }

  #take(entry: Entry): void {
    const { event, time } = entry;
    if (event === 'call.started' && !entry.dry_run) this.#callOf(entry);
    else if (['call.finished', 'call.settled', 'call.denied'].includes(event)) this.#endCall(entry);
    else if (event === 'lease.ended') this.#endLease(entry);
    else if (event.startsWith('approval.')) {
      const step = event.slice('approval.'.length);
      this.#approvals.push({ time, approval_id: String(entry.approval_id), event: step, ...Decision.parse(entry) });
    } else if (event === 'run.imported') {
      const { run_id, caller, gateway_key } = entry;
      this.#imports.push({ time, run_id: String(run_id), caller: String(caller), gateway_key: String(gateway_key) });
    }
  }

  #endCall(entry: Entry): void {
    if (!entry.lease_id && !this.#calls.has(keyOf(entry))) return;
    const call = this.#callOf(entry);
    call.status = Text.parse(entry.status);
    call.lease_id ??= Text.parse(entry.lease_id);
    // One whose outcome is unknown may yet be settled as having opened a lease.
    if (!isFault(call) && call.status !== 'unknown') this.#calls.delete(keyOf(entry));
  }

  #endLease(entry: Entry): void {
    // The caller of this line is who ended the lease, not who opened it.
    const call = this.#callOf({ ...entry, caller: null });
    call.lease_id = Text.parse(entry.lease_id);
    if (!call.ending?.ok) call.ending = { time: entry.time, reason: Text.parse(entry.reason), ok: entry.ok === true };
  }

  #callOf(entry: Entry): Fault {
    const call = this.#calls.get(keyOf(entry)) ?? {
      time: entry.time,
      call_id: Text.parse(entry.call_id),
      run_id: runIdOf(entry) ?? null,
      ...Call.parse(entry),
      status: null,
      lease_id: null,
      ending: null,
    };
    this.#calls.set(keyOf(entry), call);
    return call;
  }
}

function keyOf({ call_id, lease_id }: Entry): string {
  return typeof call_id === 'string' ? leaseIdOf(call_id) : String(lease_id);
}

function isFault({ tier, lease_id }: Fault): boolean {
  return tier === 'chaos' || lease_id !== null;
}
