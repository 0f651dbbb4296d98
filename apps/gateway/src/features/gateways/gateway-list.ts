import type { AuditLog } from '@myrmex/audit/node';
import { type GatewayList, type GatewaySummary, VERSION } from '@myrmex/protocol';
import type { Fleet } from '../../hosts/fleet.ts';
import { RemoteHost } from '../../hosts/remote-host.ts';
import type { Membership } from '../../peers/membership.ts';
import type { Peers } from '../../peers/peers.ts';
import { isLive } from '../../store/gateways.ts';

export interface GatewayListParts {
  log: AuditLog;
  fleet: Fleet;
  membership: Membership;
  peers: Peers;
}

export async function listGateways(parts: GatewayListParts, ownUrl: string): Promise<GatewayList> {
  const { log, fleet, membership, peers } = parts;
  const self = membership.id;
  await Promise.all([membership.refresh(), peers.sync()]);
  const tunnels = new Map<string, number>();
  for (const host of fleet.all()) {
    const holder = host instanceof RemoteHost ? host.peer.gateway.id : self;
    if (host.isOpen) tunnels.set(holder, (tunnels.get(holder) ?? 0) + 1);
  }
  if (!membership.isShared) {
    const only = {
      id: self,
      version: VERSION,
      url: ownUrl,
      peer_url: null,
      public_key: log.key.publicKey,
      hosts: tunnels.get(self) ?? 0,
    };
    return { answered_by: self, gateways: [{ ...only, state: 'running', leads: true, linked: true }] };
  }
  const gateways = membership.all.map((row): GatewaySummary => {
    const { id, state, version, url, peer_url, public_key } = row;
    const linked = id === self || peers.get(id) !== undefined;
    const hosts = linked || !isLive(row) ? (tunnels.get(id) ?? 0) : null;
    return { id, state, leads: membership.leader?.id === id, version, url, peer_url, public_key, hosts, linked };
  });
  return { answered_by: self, gateways };
}
