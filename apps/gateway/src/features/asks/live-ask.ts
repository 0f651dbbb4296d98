import {
  type Ask,
  type AskEnding,
  type AskJob,
  type AskRequest,
  type AskStep,
  type AskStepRequest,
  type AskUsage,
  type CallResult,
  type ErrorInfo,
  errorInfo,
  messageOf,
  type Principal,
  type WantedStep,
} from '@myrmex/protocol';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { GatewayError, isOutage } from '../../base/errors.ts';
import type { Span, Tracer } from '../../base/tracer.ts';
import type { CallLookup } from '../../gate/call-lookup.ts';
import type { Gate } from '../../gate/gate.ts';
import type { Approvals } from '../../gate/grants/approvals.ts';
import type { Attempt } from '../../runs/job-board.ts';
import type { GrantRow } from '../../store/grants.ts';
import type { Journal } from '../../store/journal.ts';
import { type AskPolicy, narrowedTo } from './admission.ts';
import { clipResult } from './clip.ts';
import { type AskResult, conclude } from './conclusion.ts';
import type { AskStore, StoredAsk } from './store.ts';

const WAITS = errorInfo('APPROVAL_PENDING', 'a step waits for a second person');

export interface LiveAskParts {
  askStore: AskStore;
  gate: Gate;
  callLookup: CallLookup;
  approvals: Approvals;
  journal: Journal;
  logger: Logger;
  tracer: Tracer | undefined;
  policy: () => AskPolicy;
  now: () => Date;
}

export interface AskStart {
  caller: Principal;
  job: AskJob;
  gated: AskRequest['gated'];
  grant: GrantRow | undefined;
  isScheduled: boolean;
  span: Span | undefined;
}

/** An ask that has not ended. Its orchestrator only proposes steps: they are bounded, taken and kept here. */
export class LiveAsk implements Attempt {
  isOver = false;
  /** It has ended while the database was out of reach. */
  isUnstored = false;
  readonly stored: StoredAsk;
  readonly start: AskStart;
  /** Never rejects. */
  readonly ended: Promise<Ask>;
  readonly #parts: LiveAskParts;
  readonly #turns = pLimit(1);
  #announce: (ask: Promise<Ask>) => void = () => {};
  #deadlineMs: number;
  #leftWhenHeldMs = 0;
  /** It begins as the last step ends, so that it holds the model's time too. */
  #stepSpan: Span | undefined;

  constructor(parts: LiveAskParts, stored: StoredAsk, start: AskStart) {
    this.#parts = parts;
    this.stored = stored;
    this.start = start;
    this.#stepSpan = parts.tracer?.open(start.span);
    this.#deadlineMs = performance.now() + start.job.bounds.seconds * 1000;
    this.ended = new Promise((resolve) => {
      this.#announce = resolve;
    });
  }

  get ask(): Ask {
    return this.stored.ask;
  }

  /** Takes a step. Gives null if the ask has ended. */
  step({ n, step, usage }: AskStepRequest): Promise<AskStep | null> {
    return this.#turns(async () => {
      const { steps } = this.ask;
      if (n > steps.length + 1) throw new GatewayError('BAD_REQUEST', `n: the next step is ${steps.length + 1}`);
      this.#count(usage);
      this.endIfOverdue();
      try {
        if (!this.isOver) await (n > steps.length && !this.#held() ? this.#take(step) : this.#followApproval());
      } catch (error) {
        if (!(error instanceof GatewayError)) this.#parts.logger.error(error);
        void this.end({ error: error instanceof GatewayError ? error.info : interruption('the gateway met an error') });
      }
      return this.isOver ? null : (steps[n - 1] ?? steps.at(-1) ?? null);
    });
  }

  finish({ usage, outcome }: AskEnding): Promise<Ask> {
    this.#count(usage);
    return this.end('code' in outcome ? { error: errorInfo(outcome.code, outcome.message) } : outcome);
  }

  endIfOverdue(): void {
    if (this.isOver || performance.now() < this.#deadlineMs) return;
    const what = this.ask.state === 'queued' ? 'no orchestrator took the ask' : 'the model gave no answer';
    void this.end({ error: errorInfo('ASK_LIMIT_REACHED', `${what} in ${this.start.job.bounds.seconds} s`) });
  }

  /** The first outcome stands. A step that is on its way is waited for, so that its result is kept. */
  end(outcome: AskResult): Promise<Ask> {
    if (!this.isOver) {
      this.isOver = true;
      this.#announce(this.#turns(() => this.#close(outcome)));
    }
    return this.ended;
  }

  async #take(wanted: WantedStep): Promise<void> {
    const { askStore, policy } = this.#parts;
    this.#requireRoom();
    const step: AskStep = { ...wanted, result: null };
    this.ask.steps.push(step);
    await askStore.save(this.stored);
    if (!this.ask.plan) await this.#keep(step, await this.#call(wanted));
    this.#endStepSpan();
    if (!this.#held()) return;
    if (this.start.gated !== 'wait') return void this.end({ error: step.result?.error ?? WAITS });
    this.#leftWhenHeldMs = this.#deadlineMs - performance.now();
    this.#deadlineMs += policy().approvalTtlMs;
  }

  #endStepSpan(): void {
    const { tracer } = this.#parts;
    if (!tracer || !this.#stepSpan) return;
    tracer.end(this.#stepSpan, 'gemma.step', { ask_id: this.ask.id, step: String(this.ask.steps.length) });
    this.#stepSpan = tracer.open(this.start.span);
  }

  #endSpan(span: Span): void {
    const { id, tool, agents, requester, status, error, steps, usage } = this.ask;
    const name = agents.length > 1 ? 'gemma.fleet_orchestration' : 'gemma.orchestration';
    const ending = { outcome: status, error_code: error?.code, steps: steps.length, tokens: usage.tokens };
    this.#parts.tracer?.end(span, name, { ask_id: id, tool, caller: requester, ...ending });
  }

  #requireRoom(): void {
    const { steps, tokens } = this.start.job.bounds;
    const spent =
      (this.ask.steps.length >= steps && `${steps} steps`) || (this.ask.usage.tokens > tokens && `${tokens} tokens`);
    if (spent) throw new GatewayError('ASK_LIMIT_REACHED', `the model gave no answer within ${spent}; ask for less`);
  }

  #call(wanted: WantedStep): Promise<CallResult> {
    const { caller, gated, grant, isScheduled } = this.start;
    const { id, agents } = this.ask;
    return this.#parts.gate.callStep(caller.token_id, wanted, {
      origin: { via: 'ask', address: undefined, ask_id: id },
      parentSpan: this.#stepSpan,
      job: {
        isUnattended: isScheduled,
        requireHost(agentId) {
          if (agents.includes(agentId)) return;
          throw new GatewayError('OUT_OF_SCOPE', `this ask is for ${agents.join(', ')}, and not for "${agentId}"`);
        },
        requireNotEnded: () => {
          if (this.isOver) throw new GatewayError('ASK_INTERRUPTED', 'the ask had ended before this step was sent');
        },
        requireMayRequest(tier) {
          if (gated !== 'refuse') return;
          throw new GatewayError('GRANT_NEEDED', `tier ${tier} needs approval, and this ask may not request any`);
        },
        grantFor: (agentId, request) => grant && narrowedTo(grant, agentId, request),
      },
    });
  }

  async #keep(step: AskStep, result: CallResult): Promise<void> {
    step.result = clipResult(result);
    // A token that is no longer good would be refused every other step too.
    if (result.error?.code.startsWith('TOKEN_')) void this.end({ error: result.error });
    await this.#parts.askStore.save(this.stored);
  }

  /** Only the last step can be held, since no other is taken meanwhile. */
  #held(): { step: AskStep; result: CallResult } | undefined {
    const step = this.ask.steps.at(-1);
    return step?.result?.status === 'pending_approval' ? { step, result: step.result } : undefined;
  }

  async #followApproval(): Promise<void> {
    const held = this.#held();
    if (!held) return;
    const result = await this.#parts.callLookup.resultOf(this.start.caller, held.result.call_id, 1);
    if (result.status === 'pending_approval') return;
    this.#deadlineMs = performance.now() + this.#leftWhenHeldMs;
    await this.#keep(held.step, result);
    // A person has said no, or nothing. The model does not get to ask again.
    if (result.error?.code.startsWith('APPROVAL_')) void this.end({ error: result.error });
  }

  /** Nobody is left to use the result of the step that the ask waited for. */
  async #withdraw(): Promise<void> {
    const id = this.#held()?.result.approval_id;
    if (id === undefined || this.start.gated !== 'wait') return;
    const decision = { id, decision: 'revoke', reason: 'its ask has ended' } as const;
    await this.#parts.approvals.decide(this.start.caller, decision).finally(() => this.#followApproval());
  }

  async #close(outcome: AskResult): Promise<Ask> {
    const { logger } = this.#parts;
    const warn = (error: unknown): void => logger.warn(`ask ${this.ask.id}: ${messageOf(error)}`);
    await this.#withdraw().catch(warn);
    await recordEnding(this.#parts, this.stored, outcome).catch((error) => {
      this.isUnstored = isOutage(error);
      warn(error);
    });
    if (this.start.span) this.#endSpan(this.start.span);
    return this.ask;
  }

  /** Only the orchestrator hears from the model's server, so these are its word. They never fall. */
  #count({ requests, tokens }: AskUsage): void {
    const { usage } = this.ask;
    this.ask.usage = { requests: Math.max(usage.requests, requests), tokens: Math.max(usage.tokens, tokens) };
  }
}

export async function recordEnding(
  { askStore, journal, now }: LiveAskParts,
  stored: StoredAsk,
  outcome: AskResult,
): Promise<void> {
  const ask: Ask = { ...stored.ask, ...conclude(stored.ask, outcome), state: 'ended', ended_at: now().toISOString() };
  const { id: ask_id, requester: caller, status, error, usage, steps } = ask;
  const calls = steps.flatMap(({ result }) => result?.call_id ?? []);
  await journal.after('ask.ended', { ask_id, caller, token_id: stored.tokenId, status, error, usage, calls });
  stored.ask = ask;
  await askStore.save(stored);
}

export function interruption(why: string): ErrorInfo {
  return errorInfo('ASK_INTERRUPTED', `the ask ended early, because ${why}; no step is sent again`);
}
