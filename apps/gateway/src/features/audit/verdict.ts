import type { Alarm, LogState, LogVerdict } from '@myrmex/protocol';
import { isChain, type Owner } from './log-alarms.ts';
import type { Known, LogCheck } from './log-check.ts';

interface Facts {
  owner: Owner;
  isOfSeveral: boolean;
  check: LogCheck;
  /** Undefined while the host is out of reach. */
  latestSeq: number | undefined;
  alarm: Alarm | undefined;
}

export function verdictOf({ owner, isOfSeveral, check, latestSeq, alarm }: Facts): LogVerdict {
  const agent = isChain(owner) ? undefined : owner;
  const { checked_at, verified, witnessed, problem, pruned, restored } = check.known;
  const isInReach = latestSeq !== undefined;
  return {
    log: isChain(owner) ? owner.log : `agent/${owner.id}`,
    agent_id: agent?.id ?? null,
    ...(!agent && isOfSeveral && { gateway_id: owner.id }),
    state: stateOf(check.known, alarm),
    ...{ checked_at, verified, witnessed, problem, pruned, restored },
    checking: isInReach && check.isChecking,
    alarm: alarm ?? null,
    offline: agent && !isInReach ? { since: agent.last_seen, revoked: agent.revoked_at !== null } : null,
    unread: isInReach && (check.isStuck || check.isBehind(latestSeq)),
    withheld: false,
  };
}

/** For a caller who may not read the whole log. Its length would tell how busy the hosts or tools out of scope are. */
export function withoutNumbers(verdict: LogVerdict): LogVerdict {
  const nothing = { verified: null, witnessed: null, problem: null, alarm: null, pruned: null, restored: null };
  return { ...verdict, ...nothing, withheld: true };
}

function stateOf({ problem, isNewerFormat, verified, restored }: Known, alarm: Alarm | undefined): LogState {
  if (problem) return 'failed';
  if (alarm) return 'alarmed';
  if (isNewerFormat) return 'newer_format';
  if (!verified) return 'unchecked';
  return restored ? 'restored' : 'verified';
}
