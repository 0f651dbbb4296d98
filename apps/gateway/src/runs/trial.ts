import type { PlannedTrial } from '@myrmex/evidence';
import {
  type CallResult,
  type EndLeases,
  type EvidenceRecord,
  highestTier,
  LIMITS,
  messageOf,
  type StepAnswer,
  type StepRef,
  type Tier,
} from '@myrmex/protocol';
import { agentsOf } from '@myrmex/scenario';
import { GatewayError } from '../base/errors.ts';
import type { Span } from '../base/tracer.ts';
import type { Gate, Step } from '../gate/gate.ts';
import { keyOf } from '../gate/grants/coverage.ts';
import type { LeaseBook } from '../hosts/lease-book.ts';
import type { BlobStore } from '../store/blobs.ts';
import type { RunRow } from '../store/campaigns.ts';
import { callsOf, type GrantRow } from '../store/grants.ts';
import type { RunStore } from '../store/runs.ts';
import { trialSpanOf } from './campaign-spans.ts';

export interface TrialListener {
  started(campaignId: string, planned: PlannedTrial): void;
  ended(trialId: string): void;
}

export interface TrialParts {
  gate: Gate;
  leaseBook: LeaseBook;
  trialListener: TrialListener;
  runStore: RunStore;
  blobs: BlobStore;
}

export interface TrialSetting {
  parts: TrialParts;
  campaign: RunRow;
  grant: GrantRow | undefined;
}

/** A tunnel that drops for a moment loses no lease. */
export const LOST_LEASE_GRACE_MS = 3000;

/** A step of a trial, or without `argv` its guard. */
export interface PlannedRequest {
  argv?: readonly string[];
  stdin?: string | undefined;
  onAbort: readonly string[][];
}

interface HeldLease {
  agentId: string;
  leaseId: string;
}

/**
 * A trial in progress. The orchestrator says which step comes next. The argv, the leases and the evidence are the
 * gateway's own, so an orchestrator can neither leave the plan nor leave a result out.
 */
export abstract class Trial {
  readonly planned: PlannedTrial;
  protected readonly parts: TrialParts;
  protected readonly guards = new Map<string, HeldLease & { onAbort: string }>();
  /** The leases of the faults, or of the target, oldest first. */
  protected readonly undoable: (HeldLease & { fault?: number | undefined })[] = [];
  /** The lease of a load on its host, which outlasts the faults. */
  protected readonly loads: HeldLease[] = [];
  readonly #campaign: RunRow;
  readonly #grant: GrantRow | undefined;
  readonly #grantedTiers: ReadonlyMap<string, Tier>;
  readonly #span: Span | undefined;
  readonly #startedAt = performance.now();
  readonly #taken = new Set<string>();
  #evidenceBytes = 0;
  /** Steps that are under way, or whose result could not be stored. */
  #unrecorded = 0;
  #leasesSeenMs = performance.now();
  #isEnding = false;
  #isClosed = false;

  constructor({ parts, campaign, grant }: TrialSetting, planned: PlannedTrial) {
    this.parts = parts;
    this.#campaign = campaign;
    this.planned = planned;
    this.#grant = grant;
    this.#span = trialSpanOf(campaign, planned.id);
    this.#grantedTiers = new Map(grant ? callsOf(grant).map((call) => [keyOf(call), call.tier]) : []);
    parts.leaseBook.trialStarted(planned.id);
    parts.trialListener.started(campaign.id, planned);
  }

  get elapsedMs(): number {
    return Math.round((performance.now() - this.#startedAt) * 10) / 10;
  }

  get isOverfull(): boolean {
    return this.#evidenceBytes > LIMITS.trial_evidence_bytes;
  }

  /** The missing result could be the one that breaks a check, so such a trial must not pass. */
  get hasGap(): boolean {
    return this.#unrecorded > 0;
  }

  /**
   * Why the trial cannot go on, if one of its leases has ended by itself or its host has gone. Where the steps run on
   * another host, none of them would notice. Call it about once a second.
   */
  checkLeases(): string | undefined {
    const lost = [...this.undoable, ...this.loads, ...this.guards.values()].find(
      ({ agentId, leaseId }) =>
        !this.parts.leaseBook.of(agentId).some(({ lease_id, online }) => online && lease_id === leaseId),
    );
    if (!lost) this.#leasesSeenMs = performance.now();
    if (!lost || performance.now() - this.#leasesSeenMs < LOST_LEASE_GRACE_MS) return undefined;
    const isAway = this.parts.leaseBook.of(lost.agentId).some(({ online }) => !online);
    return isAway
      ? `agent "${lost.agentId}" was lost while it held ${lost.leaseId}; start it again, and it will undo what it holds`
      : `${lost.leaseId} on ${lost.agentId} ended before the trial was done with it`;
  }

  async step(ref: StepRef): Promise<StepAnswer> {
    const take = this.claim(ref);
    this.#unrecorded++;
    const answer = await take();
    if (!this.#isClosed) this.#unrecorded--;
    return answer;
  }

  /** Releases the leases of one fault, or all, newest first. The guards stay, and cover recovery and teardown. */
  async undo(fault?: number): Promise<StepAnswer> {
    for (const lease of this.undoable.filter((each) => fault === undefined || each.fault === fault).reverse()) {
      if (!(await this.release(lease))) return { outcome: 'unknown' };
      const at = this.undoable.indexOf(lease);
      if (at >= 0) this.undoable.splice(at, 1);
    }
    return { outcome: 'held' };
  }

  /** Says whether every undo that a host reported on has worked. Nothing is recorded after this. */
  async end(abort: boolean): Promise<boolean> {
    const { id, hosts } = this.planned;
    this.#isEnding = true;
    try {
      // The guards are not given up on an orchestrator's word alone.
      if (!abort && this.undoable.length === 0 && !this.hasGap && this.isCleanedUp()) {
        const released = await Promise.all([...this.loads, ...this.guards.values()].map((held) => this.release(held)));
        if (released.every(Boolean)) return true;
      }
      const endings = await Promise.all(
        agentsOf(hosts).map((agentId) => this.#endLeases(agentId, { trial: id }, 'campaign_ended')),
      );
      return endings.flat().every(({ ok }) => ok);
    } finally {
      this.#isClosed = true;
      this.parts.trialListener.ended(id);
      this.parts.leaseBook.trialEnded(id, agentsOf(hosts));
    }
  }

  /** Throws unless the plan has this step still to be taken. Gives the function that takes the step. */
  protected abstract claim(ref: StepRef): () => Promise<StepAnswer>;

  /** Whether all that the guards stand for has been done. */
  protected abstract isCleanedUp(): boolean;

  protected takeOnce(ref: StepRef, rounds: number): void {
    if (ref.round > rounds || this.wasTaken(ref)) {
      throw new GatewayError('CONFLICT', `the plan has no further ${ref.phase} of ${ref.step} in round ${ref.round}`);
    }
    this.#taken.add(nameOf(ref));
  }

  protected wasTaken(ref: StepRef): boolean {
    return this.#taken.has(nameOf(ref));
  }

  /** `templates` are the argvs as the plan and its grant have them. */
  protected async send(
    agentId: string,
    request: PlannedRequest,
    step: string,
    templates: readonly string[][],
  ): Promise<{ trial_id: string; agent_id: string; start_ms: number; end_ms: number; result: CallResult }> {
    const { id: campaign, run_id: run, token_id } = this.#campaign;
    const tiers = templates.map((argv) => this.#grantedTiers.get(keyOf({ agent_id: agentId, argv })));
    const start_ms = this.elapsedMs;
    const result = await this.parts.gate.callStep(token_id, stepOf(agentId, request), {
      origin: { via: 'campaign', address: undefined },
      grant: this.#grant,
      parentSpan: this.#span,
      trial: {
        context: { campaign, run, trial: this.planned.id, step },
        withinLease: request.argv && this.guards.get(agentId)?.leaseId,
        grantedTier: tiers.includes(undefined) ? undefined : highestTier(tiers),
      },
      job: {
        isUnattended: true,
        isRatePaid: this.#campaign.mode === 'hunt_run',
        requireNotEnded: () => {
          if (this.#isEnding)
            throw new GatewayError('CAMPAIGN_STOPPED', 'the trial had ended before this step was sent');
        },
        requireMayRequest(tier) {
          throw new GatewayError('APPROVAL_OUTDATED', `tier ${tier} needs approval now; start the run again`);
        },
      },
    });
    return { trial_id: this.planned.id, agent_id: agentId, start_ms, end_ms: this.elapsedMs, result };
  }

  protected async release({ agentId, leaseId }: HeldLease): Promise<boolean> {
    const [ending] = await this.#endLeases(agentId, { lease_id: leaseId }, 'released');
    return ending?.ok === true;
  }

  protected async record(record: EvidenceRecord): Promise<void> {
    if (this.#isClosed) return;
    const bytes = await this.parts.runStore.append(this.#campaign.id, record);
    this.#evidenceBytes += bytes;
  }

  async #endLeases(
    agent_id: string,
    target: EndLeases['target'],
    reason: EndLeases['reason'],
  ): Promise<{ ok: boolean }[]> {
    const asked = { type: 'lease', trial_id: this.planned.id, agent_id, start_ms: this.elapsedMs } as const;
    const answer = await this.parts.leaseBook
      .end(agent_id, { target, reason, caller: this.#campaign.requester })
      .catch(messageOf);
    const end_ms = this.elapsedMs;
    if (typeof answer !== 'string') {
      for (const ending of answer) await this.record({ ...asked, end_ms, lease_id: ending.lease_id, ending });
      return answer;
    }
    const held = [...this.undoable, ...this.loads, ...this.guards.values()].filter(
      ({ agentId }) => agentId === agent_id,
    );
    for (const { leaseId } of held) await this.record({ ...asked, end_ms, lease_id: leaseId, problem: answer });
    return [];
  }
}

function nameOf({ phase, step, round }: StepRef): string {
  return `${phase} ${step} ${round}`;
}

function stepOf(agent_id: string, { argv, stdin, onAbort }: PlannedRequest): Step {
  const command = argv && { name: argv[0], args: argv.slice(1), stdin };
  const given = { ...command, ...(onAbort.length > 0 && { on_abort: onAbort }) };
  return { agent_id, tool: argv ? 'run_command' : 'guard', arguments: given };
}
