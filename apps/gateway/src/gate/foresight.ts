import { decideRequest } from '@myrmex/allowlist';
import { type ErrorInfo, errorInfo, type Foresight, type Principal } from '@myrmex/protocol';
import { GatewayError } from '../base/errors.ts';
import type { Host } from '../hosts/host.ts';
import type { LeaseBook } from '../hosts/lease-book.ts';
import type { GrantRow } from '../store/grants.ts';
import type { StorageWatch } from '../store/storage-watch.ts';
import { HostDestination } from './destinations.ts';
import type { Gate, Judgement } from './gate.ts';
import { requireSameTool } from './grants/grants.ts';

export interface ForesightParts {
  gate: Gate;
  leaseBook: LeaseBook;
  storage: StorageWatch;
}

/** What the gate, and then the host as far as it is known, would say to this call now. */
export async function foresightOf(
  parts: ForesightParts,
  caller: Principal,
  body: unknown,
  approved?: GrantRow,
): Promise<Foresight> {
  try {
    const judged = await parts.gate.foreseeCall(caller, body, approved);
    if (approved) requireSameTool(approved, judged.definitionSha256);
    const onHost = judged.destination instanceof HostDestination ? judged.destination : undefined;
    const decision = onHost && decideRequest(onHost.assessed.policy.allowlist, onHost.request);
    if (decision && !decision.allowed) return refused(errorInfo(decision.code, decision.message, decision.detail));
    const trouble = troubleOf(parts, judged, onHost?.assessed.host);
    if (trouble) return refused(trouble);
    const undo = judged.isDryRun ? undefined : decision?.settings?.undo;
    return { verdict: judged.isGated ? 'needs_approval' : 'allowed', tier: judged.tier, undo };
  } catch (error) {
    if (error instanceof GatewayError) return refused(error.info);
    throw error;
  }
}

function refused(error: ErrorInfo): Foresight {
  return { verdict: 'refused', error };
}

/** What stops a call that has every right to run. */
function troubleOf(
  { storage, leaseBook }: ForesightParts,
  judged: Judgement,
  host: Host | undefined,
): ErrorInfo | undefined {
  const { opensLease, isDryRun } = judged;
  const outage = storage.unwritable[0] ?? host?.unwritable;
  if (outage) {
    const code = outage.part === 'database' ? 'STORE_UNWRITABLE' : 'AUDIT_LOG_UNWRITABLE';
    return errorInfo(code, outage.message, outage.advice);
  }
  if (!host) return undefined;
  const { id } = host.agent;
  if (!opensLease || isDryRun || leaseBook.of(id).every(({ state }) => state !== 'failed')) return undefined;
  return errorInfo('LEASE_REFUSED', `an undo has failed on ${id}, which takes no other fault until that is mended`);
}
