import { sha256 } from '@myrmex/audit/node';
import {
  ASK_VERSION,
  type Ask,
  AskRequest,
  canonicalJson,
  GATEWAY,
  LIMITS,
  messageOf,
  type Principal,
} from '@myrmex/protocol';
import type * as z from 'zod';
import { coversHosts, hasRole, mayUseTool, requireRole } from '../../access/rights.ts';
import { GatewayError, isOutage } from '../../base/errors.ts';
import { newId } from '../../base/id.ts';
import { OneAtATime } from '../../base/one-at-a-time.ts';
import { traceIdOf } from '../../base/tracer.ts';
import { parse } from '../../gate/checks/parse-call.ts';
import { listTools } from '../../hosts/tool-list.ts';
import type { JobBoard, JobQueue, Taken } from '../../runs/job-board.ts';
import { type GrantRow, type GrantStore, OPEN_STATES } from '../../store/grants.ts';
import { chooseHosts, describeHosts, type HostParts, requireModel, stepsFor } from './admission.ts';
import { clipResult } from './clip.ts';
import { interruption, LiveAsk, type LiveAskParts, recordEnding } from './live-ask.ts';
import type { StoredAsk } from './store.ts';

export const ASK_ID_PREFIX = 'ask';

interface Parts extends LiveAskParts, HostParts {
  grantStore: GrantStore;
  jobs: JobBoard;
}

export interface StartOptions {
  /** How the request arrived, for the log. */
  via?: string;
  /** With `humanize_syslog` the prompt is a log line, and no step may be taken. */
  tool?: Ask['tool'];
  /** A standing grant of the caller's. A gated step that has exactly one of its argvs spends a use of it. */
  grant?: GrantRow | undefined;
}

/** Questions for the model. Each is one job, which is handed out once: a second attempt might repeat a step. */
export class Asks implements JobQueue {
  readonly #parts: Parts;
  readonly #live = new Map<string, LiveAsk>();
  readonly #starts = new OneAtATime();
  #isStopping = false;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  get hasOpen(): boolean {
    return this.#live.size > 0;
  }

  /** Queues it, or throws a `GatewayError`. Whether the token's `tools` allow asking is for the way in to check. */
  async start(caller: Principal, given: AskRequest, options: StartOptions = {}): Promise<Ask> {
    requireRole(caller, 'read-only');
    const request = parse(AskRequest, given);
    return this.#starts.run(caller.token_id, () => this.#start(caller, request, options));
  }

  /** Waits until it has ended, or for at most so long, and gives it as it is then. */
  async wait(id: string, ms = Number.POSITIVE_INFINITY): Promise<Ask> {
    const live = this.#live.get(id);
    let timer: NodeJS.Timeout | undefined;
    const impatience = new Promise((resolve) => {
      if (live && Number.isFinite(ms)) timer = setTimeout(resolve, ms);
    });
    await Promise.race([live?.ended, impatience]).finally(() => clearTimeout(timer));
    const ask = live?.ask ?? (await this.#find(id))?.ask;
    if (!ask) throw notFound(id);
    return ask;
  }

  /** It holds output, so it is for the token that asked, and for admins whose scope holds its hosts and tools. */
  async requireVisible(caller: Principal, id: string): Promise<void> {
    const found = await this.#find(id);
    if (!found) throw notFound(id);
    const mayOversee = hasRole(caller, 'admin') && found.ask.steps.every(({ tool }) => mayUseTool(caller, tool));
    const isEntitled = found.tokenId === caller.token_id || mayOversee;
    if (!isEntitled || !(await coversHosts(this.#parts.agents, caller, found.ask.agents))) throw notFound(id);
  }

  /** Resolves once it has ended. `why` follows "because". */
  async cancel(id: string, why: string): Promise<void> {
    await this.#live.get(id)?.end({ error: interruption(why) });
  }

  async take(): Promise<Taken | undefined> {
    const live = [...this.#live.values()].find(({ ask, isOver }) => ask.state === 'queued' && !isOver);
    if (!live) return undefined;
    live.ask.state = 'running';
    const onLoss = (why: string): void => void live.end({ error: interruption(why) });
    return { work: { kind: 'ask', ask_id: live.ask.id, ask: live.start.job }, attempt: live, onLoss };
  }

  async sweep(): Promise<void> {
    for (const live of this.#live.values()) live.endIfOverdue();
    for (const [id, { isUnstored, stored }] of this.#live) {
      if (!isUnstored) continue;
      await this.#parts.askStore.save(stored);
      this.#live.delete(id);
    }
  }

  /** At start, before any approved call is sent: ends the asks that were left open. After an outage, call it again. */
  async recover(): Promise<void> {
    for (const stored of await this.#parts.askStore.open()) {
      const warn = (error: unknown): void => {
        if (isOutage(error)) throw error;
        this.#parts.logger.warn(`ask ${stored.ask.id}: ${messageOf(error)}`);
      };
      await this.#withdrawOrphan(stored.ask).catch(warn);
      await recordEnding(this.#parts, stored, { error: interruption('the gateway was stopped') }).catch(warn);
    }
  }

  async stop(): Promise<void> {
    this.#isStopping = true;
    await Promise.all([...this.#live.keys()].map((id) => this.cancel(id, 'the gateway was stopped')));
  }

  /** Takes back the step that it waited for, unless that has been sent, and keeps what became of it. */
  async #withdrawOrphan({ steps }: Ask): Promise<void> {
    const { grantStore, callLookup, journal, now } = this.#parts;
    const step = steps.at(-1);
    if (step?.result?.status !== 'pending_approval') return;
    const { approval_id = '', call_id } = step.result;
    const reason = 'its ask has ended';
    if (await grantStore.move(approval_id, OPEN_STATES, now(), { state: 'revoked', ended_by: 'the gateway', reason }))
      await journal.after('approval.revoked', { approval_id, call_id, reason });
    step.result = clipResult((await callLookup.current(call_id)) ?? step.result);
  }

  async #start(caller: Principal, request: z.output<typeof AskRequest>, options: StartOptions): Promise<Ask> {
    const { askStore, journal, jobs, gate, policy, now } = this.#parts;
    const { via = 'gateway', tool = 'ask_gemma', grant } = options;
    const { prompt, plan, gated, idempotency_key: key } = request;
    const { token_id: tokenId, name } = caller;
    const id = key ? `${ASK_ID_PREFIX}_${sha256(`${tokenId} ${key}`).slice(0, 32)}` : newId(ASK_ID_PREFIX);
    const requestSha256 = sha256(canonicalJson([tool, request]));
    const earlier = key && (await this.#earlier(caller, id, requestSha256));
    if (earlier) return earlier;

    const model = requireModel(policy());
    const agents = await chooseHosts(this.#parts.agents, caller, request.agents);
    const hosts = await describeHosts(this.#parts, caller, agents);
    this.#requireRoomFor(tokenId);
    await gate.takeRate(caller, GATEWAY, tool);
    // Another ask may have taken the room while this one was counted.
    this.#requireRoomFor(tokenId);

    const steps = tool === 'ask_gemma' ? stepsFor(agents.length, policy().explore.askStepsPerHost) : 0;
    const bounds = { steps, tokens: LIMITS.ask_tokens, seconds: LIMITS.ask_seconds };
    const job = { tool, prompt, plan, hosts, tools: listTools(caller, policy()), bounds, model };
    const ask: Ask = {
      ...{ version: ASK_VERSION, id, tool, requester: name, prompt, agents, plan },
      ...{ status: null, answer: null, error: null, steps: [], usage: { requests: 0, tokens: 0 } },
      state: 'queued',
      created_at: now().toISOString(),
      ended_at: null,
    };
    const span = this.#parts.tracer?.openWork();
    const asked = { ask_id: id, caller: name, token_id: tokenId, via, tool, agents, plan, trace_id: traceIdOf(span) };
    await journal.before('ask.started', { ...asked, model: model.model, prompt_sha256: sha256(prompt) });
    const stored = { ask, tokenId, requestSha256 };
    await askStore.forgetOld(now());
    await askStore.save(stored);
    const live = new LiveAsk(this.#parts, stored, { caller, job, gated, grant, span, isScheduled: via === 'schedule' });
    this.#live.set(id, live);
    void live.ended.then(() => live.isUnstored || this.#live.delete(id));
    if (this.#isStopping) await this.stop();
    jobs.wake();
    return live.ask;
  }

  async #earlier(caller: Principal, id: string, requestSha256: string): Promise<Ask | undefined> {
    const first = await this.#find(id);
    if (!first) return undefined;
    if (first.requestSha256 !== requestSha256) {
      const message = `this idempotency key belongs to another request (${id}); use a new key for a new one`;
      throw new GatewayError('IDEMPOTENCY_KEY_REUSED', message);
    }
    await this.requireVisible(caller, id);
    return first.ask;
  }

  #requireRoomFor(tokenId: string): void {
    if ([...this.#live.values()].filter(({ stored }) => stored.tokenId === tokenId).length < LIMITS.open_asks) return;
    throw new GatewayError(
      'RATE_LIMITED',
      `this caller already has ${LIMITS.open_asks} asks open; wait for one to end`,
    );
  }

  async #find(id: string): Promise<StoredAsk | undefined> {
    return this.#live.get(id)?.stored ?? (await this.#parts.askStore.find(id));
  }
}

function notFound(id: string): GatewayError {
  return new GatewayError('NOT_FOUND', `this caller can see no ask "${id}"; old ones are not kept`);
}
