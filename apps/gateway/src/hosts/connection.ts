import type { Witness } from '@myrmex/audit';
import {
  type AgentFrame,
  describeIssues,
  type GatewayFrame,
  LIMITS,
  type Link,
  type Question,
  type Unwritable,
} from '@myrmex/protocol';
import type * as z from 'zod';
import { GatewayError } from '../base/errors.ts';
import type { AgentRecord } from '../store/agents.ts';
import type { Host } from './host.ts';
import { type KnownPolicy, offline } from './policies.ts';

const ANSWER_MS = (LIMITS.queue_seconds + LIMITS.command_seconds + 15) * 1000;
const BEATS_BETWEEN_CHECKS = 30;

export type AgentLink = Link<AgentFrame, GatewayFrame>;
type Answer = Extract<AgentFrame, { type: 'answer' }>;

/** The tunnel to one agent that has proved its key and said hello. */
export class Connection implements Host {
  readonly agent: AgentRecord;
  readonly link: AgentLink;
  readonly witness: Witness;
  policy: KnownPolicy;
  unwritable: Unwritable | undefined;
  readonly sinceMs = performance.now();
  isMoving = false;
  /** The calls that are being recorded, sent or answered. */
  callsUnderWay = 0;
  /** Made at the first question and dropped after the last, since most hosts of a large fleet are idle. */
  #waiting: Map<number, (answer: Omit<Answer, 'type' | 'id'>) => void> | undefined;
  #lastId = 0;
  #beats = 0;
  #wasCalled = false;

  constructor(agent: AgentRecord, link: AgentLink, witness: Witness, policy: KnownPolicy) {
    this.agent = agent;
    this.link = link;
    this.witness = witness;
    this.policy = policy;
    void link.closed.then(this.#failAll.bind(this));
  }

  get isOpen(): boolean {
    return this.link.isOpen;
  }

  get isIdle(): boolean {
    return !this.#waiting && this.callsUnderWay === 0;
  }

  get latestSeq(): number {
    return this.witness.latestSeq;
  }

  async ask<T>(question: Question, schema: z.ZodType<T>): Promise<T> {
    if (!this.link.isOpen) throw offline(this.agent);
    if (question.method === 'call') {
      // The host then holds proof of the gateway's entry for this call.
      this.witness.offerHead();
      this.#wasCalled = true;
    }
    const id = ++this.#lastId;
    const answer = await new Promise<Omit<Answer, 'type' | 'id'>>((resolve) => {
      const timer = setTimeout(resolve, ANSWER_MS, { error: `nothing came in ${ANSWER_MS / 1000} s` });
      this.#waiting ??= new Map();
      this.#waiting.set(id, (given) => {
        clearTimeout(timer);
        resolve(given);
      });
      this.link.send({ type: 'question', id, question });
    });
    this.#waiting?.delete(id);
    if (this.#waiting?.size === 0) this.#waiting = undefined;
    return parseAnswer(this.agent.id, answer, schema);
  }

  answered(answer: Answer): void {
    this.#waiting?.get(answer.id)?.(answer);
  }

  /** An idle host gets a head only now and then, since it keeps each one. */
  beat(): void {
    const isCheckDue = ++this.#beats % BEATS_BETWEEN_CHECKS === 0;
    if (isCheckDue) void this.witness.check();
    if (isCheckDue || this.#wasCalled || this.#waiting) this.witness.offerHead();
    this.#wasCalled = this.#waiting !== undefined;
  }

  #failAll(reason: string): void {
    for (const settle of this.#waiting?.values() ?? []) settle({ error: `the tunnel ended: ${reason}` });
  }
}

export function parseAnswer<T>(agentId: string, answer: Omit<Answer, 'type' | 'id'>, schema: z.ZodType<T>): T {
  const parsed = schema.safeParse(answer.result);
  if (parsed.success && answer.error === undefined) return parsed.data;
  const why = answer.error ?? (parsed.error && describeIssues(parsed.error));
  throw new GatewayError('CONNECTION_LOST', `no answer from agent "${agentId}" (${why})`);
}
