import {
  canonicalJson,
  EXECUTION_TOOL,
  type GrantedCall,
  type Principal,
  type Tier,
  tierExceeds,
} from '@myrmex/protocol';
import { isSameName } from '../../access/people/person.ts';
import type { SecondPerson } from '../../access/second-person.ts';
import { GatewayError } from '../../base/errors.ts';
import { callsOf, type GrantRow, type GrantStore, newGrant, shownOf } from '../../store/grants.ts';
import { type Plan, whyNotShown, whyOwnGrant } from './coverage.ts';
import type { Grants } from './grants.ts';

/** All of these must be the same for a standing grant to hold. Revisions are digests of content. */
const SUBJECT_KEYS = ['mode', 'source', 'revision', 'against', 'runtime'] as const;
const STANDING_USES = 10_000;

export type ExecutionSubject = Record<(typeof SUBJECT_KEYS)[number], string | undefined>;

/** What an approver is asked, for each host. `details` are shown, and bind only the one campaign. */
export function executionCalls(
  subject: ExecutionSubject,
  details: object,
  hosts: readonly { id: string; tier: Tier }[],
): GrantedCall[] {
  const given = JSON.parse(JSON.stringify({ ...subject, ...details }));
  return hosts.map(({ id, tier }) => ({ agent_id: id, tool: EXECUTION_TOOL, arguments: given, tier }));
}

/** The standing form of an approved request. Undefined if it asks for no execution over MCP. */
export function standingGrantFor(approved: GrantRow, now: Date, lifeMs: number): GrantRow | undefined {
  const { requester, approver, approver_token_id, reason } = approved;
  const { scenarios, hunt } = shownOf(approved);
  const calls = callsOf(approved)
    .filter(({ tool }) => tool === EXECUTION_TOOL)
    .map((call) => ({ ...call, arguments: subjectIn(call) }));
  const given = { state: 'approved', requester, approver, approver_token_id, reason } as const;
  return calls.length > 0
    ? newGrant(
        { kind: 'execution', max_uses: STANDING_USES, ...given },
        { calls, scenarios, hunt: hunt && { ...hunt, seed: undefined } },
        now,
        lifeMs,
      )
    : undefined;
}

/** Spends one use of a standing grant that covers these calls and scenarios, if the caller has one. */
export async function spendExecutionGrant(
  { grantStore, grants, secondPerson }: { grantStore: GrantStore; grants: Grants; secondPerson: SecondPerson },
  caller: Principal,
  { calls, ...shown }: Plan,
): Promise<GrantRow | undefined> {
  for await (const grant of grantStore.newestFirst(['approved'])) {
    if (grant.kind !== 'execution' || grant.token_id !== null || !isSameName(grant.requester, caller.name)) continue;
    const isCovered = calls.length > 0 && calls.every((call) => callsOf(grant).some((given) => covers(given, call)));
    if (!isCovered || whyNotShown(grant, shown) || (await whyOwnGrant(secondPerson, grant, caller))) continue;
    if (grant.uses < grant.max_uses && (await grants.holds(grant.id))) return grants.spend(grant.id);
  }
  return undefined;
}

/** An allowlist or `risk_tiers` may have changed since the approver saw the tier. */
export function requireWithinTier(grant: GrantRow, calls: readonly GrantedCall[]): void {
  const seen = new Map(callsOf(grant).map(({ agent_id, tier }) => [agent_id, tier]));
  const above = calls.find(({ agent_id, tier }) => tierExceeds(tier, seen.get(agent_id) ?? 'read'));
  if (!above) return;
  const message = `execution was approved up to tier ${seen.get(above.agent_id)}, and a test now has tier ${above.tier}`;
  throw new GatewayError('APPROVAL_OUTDATED', `${message}; resume the campaign to ask again`);
}

function covers(given: GrantedCall, call: GrantedCall): boolean {
  const isSame = given.agent_id === call.agent_id && canonicalJson(subjectIn(given)) === canonicalJson(subjectIn(call));
  return isSame && !tierExceeds(call.tier, given.tier);
}

function subjectIn({ arguments: given }: GrantedCall): Record<string, unknown> {
  return Object.fromEntries(SUBJECT_KEYS.flatMap((name) => (given[name] === undefined ? [] : [[name, given[name]]])));
}
