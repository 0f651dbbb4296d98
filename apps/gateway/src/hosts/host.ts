import type { Question, Unwritable } from '@myrmex/protocol';
import type * as z from 'zod';
import type { AgentRecord } from '../store/agents.ts';
import type { KnownPolicy } from './policies.ts';

/** A host that is connected, to this gateway or to another. */
export interface Host {
  /** As it was when the host connected. */
  readonly agent: AgentRecord;
  readonly policy: KnownPolicy;
  /** Set while the host says that it cannot write its log. */
  readonly unwritable: Unwritable | undefined;
  /** Where its log ended when it last said so. */
  readonly latestSeq: number;
  /** When it connected, by this process's monotonic clock. */
  readonly sinceMs: number;
  readonly isOpen: boolean;
  /** Its gateway is sending it to another. It counts as online, and calls wait for its arrival. */
  readonly isMoving: boolean;
  /** Rejects with AGENT_OFFLINE if the question was not sent, and with CONNECTION_LOST if it may have been. */
  ask<T>(question: Question, schema: z.ZodType<T>): Promise<T>;
}
