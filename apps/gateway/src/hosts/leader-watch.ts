import type { Topic } from '../peers/frames.ts';
import type { Membership } from '../peers/membership.ts';
import type { PeerServer } from '../peers/peer-server.ts';
import type { Peers } from '../peers/peers.ts';
import type { Fleet } from './fleet.ts';
import type { LeaseBook } from './lease-book.ts';

export const LEADER_WATCH_MS = 1000;

/** It is a question, and no news, because it has to show that the leader can reach this gateway's hosts. */
const LEADING: Topic<undefined> = { name: 'leading' };

interface Parts {
  leaseBook: LeaseBook;
  fleet: Fleet;
  membership: Membership;
  peers: Peers;
  peerServer: PeerServer;
  setup: { gatewayTimeoutMs: number };
}

/**
 * Only the leader ends the leases of trials that are over, and a host's deadman does not fire while its own gateway
 * lives. So a gateway that hears from no leader ends the trials' leases on its hosts itself. Gives the chore to repeat.
 */
export function watchLeader({ leaseBook, fleet, membership, peers, peerServer, setup }: Parts): () => Promise<void> {
  // Rounds are counted in place of time, so that a pause of this process is blamed on nobody.
  let roundsWithout = 0;
  peerServer.answer(LEADING, () => {
    roundsWithout = 0;
    return undefined;
  });
  return async () => {
    if (membership.isLeading) {
      roundsWithout = 0;
      for (const peer of peers.all()) peer.ask(LEADING, undefined).catch(() => {});
      return leaseBook.endAllOrphans();
    }
    const inTrials = leaseBook
      .hostsWithLeases()
      .filter((id) => fleet.own(id) && leaseBook.of(id).some(({ context, state }) => context && state === 'open'));
    roundsWithout = inTrials.length > 0 ? roundsWithout + 1 : 0;
    if ((roundsWithout - 1) * LEADER_WATCH_MS <= setup.gatewayTimeoutMs) return;
    for (const id of inTrials) leaseBook.endTrialsOn(id);
  };
}
