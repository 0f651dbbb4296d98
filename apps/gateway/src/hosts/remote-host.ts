import type { Question, Unwritable } from '@myrmex/protocol';
import type * as z from 'zod';
import type { Topic } from '../peers/frames.ts';
import type { Peer } from '../peers/peer.ts';
import type { AgentRecord } from '../store/agents.ts';
import { parseAnswer } from './connection.ts';
import type { Host } from './host.ts';
import { type KnownPolicy, offline } from './policies.ts';

/** Passes a question other than a call through a tunnel. A call is recorded first, and so has a topic of its own. */
export const ASK_HOST: Topic<{ agent: Pick<AgentRecord, 'id' | 'first_key'>; question: Question }, unknown> = {
  name: 'ask_host',
};
export const END_LEASES: typeof ASK_HOST = { name: 'end_leases', endsFaults: true };

/** A host whose tunnel another gateway holds, as that gateway last told of it. */
export class RemoteHost implements Host {
  readonly peer: Peer;
  readonly agent: AgentRecord;
  readonly sinceMs: number;
  policy: KnownPolicy;
  unwritable: Unwritable | undefined;
  latestSeq = 0;
  isMoving = false;
  hasLeft = false;

  constructor(peer: Peer, agent: AgentRecord, policy: KnownPolicy, sinceMs: number) {
    this.peer = peer;
    this.agent = agent;
    this.policy = policy;
    this.sinceMs = sinceMs;
  }

  get isOpen(): boolean {
    return !this.hasLeft && this.peer.link.isOpen;
  }

  async ask<T>(question: Question, schema: z.ZodType<T>): Promise<T> {
    if (!this.isOpen) throw offline(this.agent);
    const { id, first_key } = this.agent;
    const topic = question.method === 'end_leases' ? END_LEASES : ASK_HOST;
    return parseAnswer(id, { result: await this.peer.ask(topic, { agent: { id, first_key }, question }) }, schema);
  }
}
