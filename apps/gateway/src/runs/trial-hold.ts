import type { Fleet } from '../hosts/fleet.ts';
import { RemoteHost } from '../hosts/remote-host.ts';
import type { Membership } from '../peers/membership.ts';

export interface HoldParts {
  fleet: Fleet;
  membership: Membership;
}

/** What a trial on these hosts must wait for, so that no drain cuts it short or moves a host in the middle of it. */
export function drainInTheWay({ fleet, membership }: HoldParts, agentIds: readonly string[]): string | undefined {
  if (membership.isDraining) return 'another gateway to take the work over';
  const leaving = agentIds.find((id) => {
    const host = fleet.get(id);
    const holder = host instanceof RemoteHost && membership.all.find((row) => row.id === host.peer.gateway.id);
    return host?.isMoving || (holder && holder.state === 'draining');
  });
  return leaving && `${leaving} to move to another gateway`;
}
