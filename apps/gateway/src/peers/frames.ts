import { ErrorInfo, LIMITS, type Link } from '@myrmex/protocol';
import * as z from 'zod';

/** Both ends of a link must speak the same. Raise it when a topic changes in a way that the last release misreads. */
export const PEER_PATH = '/peer/1';

/** The largest frame of a tunnel fits, with all that is said about it. */
export const PEER_FRAME_BYTES = 2 * LIMITS.frame_bytes;

const SILENT_BEATS = 2.5;

/** A kind of question that gateways ask each other, or without an answer a kind of news. */
export interface Topic<Body, Answer = undefined> {
  name: string;
  /** Only what ends faults is answered for a gateway that has been given up. */
  endsFaults?: boolean;
  /** This is never set. It only carries the types. */
  types?: [Body, Answer];
}

/** Bodies are not checked again: the other end holds every secret of this one, and speaks the same version. */
export const PeerFrame = z.discriminatedUnion('type', [
  z.object({ type: z.literal('heartbeat') }),
  z.object({ type: z.literal('question'), id: z.int(), topic: z.string(), body: z.unknown().optional() }),
  z.object({ type: z.literal('answer'), id: z.int(), body: z.unknown().optional(), error: ErrorInfo.optional() }),
  z.object({ type: z.literal('news'), topic: z.string(), body: z.unknown().optional() }),
]);
export type PeerFrame = z.infer<typeof PeerFrame>;

export type FrameLink = Link<PeerFrame, PeerFrame>;

/** Its answer follows all the news that came before it. */
export const SYNC: Topic<undefined> = { name: 'sync', endsFaults: true };

/** The sender has read that the receiver's life is over. */
export const GIVEN_UP: Topic<undefined> = { name: 'given_up' };

/** Each gateway has its own timeout, so both ends of a link go by that of the one that was dialled. */
export function heartbeatMsFor(timeoutMs: number): number {
  return timeoutMs / SILENT_BEATS;
}
