import { coversFleet, type Principal } from '@myrmex/protocol';
import { pageUrl } from '../../ui/router.ts';

/** Here and elsewhere on this page, a log without a host is the gateway's. */
export function entryUrl(agent: string | null | undefined, seq: number, gateway?: string): string {
  return pageUrl(['audit'], { tab: 'entries', agent: agent ?? undefined, gateway, around: String(seq) });
}

export function ownerOf(agent: string | null | undefined, gateway?: string): string {
  return agent ?? (gateway ? `gateway ${gateway}` : 'the gateway');
}

/** Why this caller cannot read the log's entries, if that is so. A log verifies only whole, so no scope narrows one. */
export function whyUnreadable(caller: Principal, agent: string | null | undefined): string | undefined {
  if (caller.tools.length > 0) return 'A log shows the use of every tool, and your token is limited to some.';
  const isScoped = !coversFleet(caller) || (caller.max_tier ?? 'admin') !== 'admin';
  return !agent && isScoped ? "The gateway's own log needs a token without a scope. Choose a host." : undefined;
}
