import {
  type GrantedCall,
  type GrantedRecording,
  type GrantedScenario,
  type HuntBounds,
  type Principal,
  type RunPlan,
  tierExceeds,
} from '@myrmex/protocol';
import type { SecondPerson } from '../../access/second-person.ts';
import { callsOf, type GrantRow, shownOf } from '../../store/grants.ts';
import { huntExcessOver } from './granted-hunt.ts';
import { grantedRecordingOf } from './granted-recording.ts';
import { excessOver, grantedScenariosOf } from './granted-scenario.ts';

/** What a grant is asked or given for. */
export interface Plan {
  calls: GrantedCall[];
  scenarios: GrantedScenario[];
  hunt?: HuntBounds | undefined;
  recording?: GrantedRecording | undefined;
}

export function planOf(draft: Pick<Plan, 'calls'> & Pick<RunPlan, 'scenarios' | 'target'>): Plan {
  return { calls: draft.calls, scenarios: grantedScenariosOf(draft.scenarios), recording: grantedRecordingOf(draft) };
}

export function hasAllCalls(grant: GrantRow, calls: readonly GrantedCall[]): boolean {
  const tiers = new Map(callsOf(grant).map((call) => [stagedKeyOf(call), call.tier]));
  const has = (call: GrantedCall): boolean => {
    const tier = tiers.get(stagedKeyOf(call));
    return tier !== undefined && !tierExceeds(call.tier, tier);
  };
  return calls.length > 0 && calls.every(has);
}

/** Each scenario must stay within one that was shown. Parts of several do not add up to a new one. */
export function whyNotShown(grant: GrantRow, { scenarios, hunt, recording }: Omit<Plan, 'calls'>): string | undefined {
  const { scenarios: shown = [], hunt: bounds, recording: seen } = shownOf(grant);
  if (recording?.sha256 !== seen?.sha256) return `${grant.id} was not given for this recording`;
  if (bounds && !hunt) return `${grant.id} covers only a hunt`;
  if (hunt && !bounds)
    return `${grant.id} covers no hunt, which combines faults in ways that its approver was not shown`;
  const excess = bounds && hunt && huntExcessOver(bounds, hunt);
  if (excess) return `${grant.id} does not cover this hunt: ${excess}`;
  const beyond = scenarios.find((wanted) => shown.every((each) => excessOver(each, wanted)));
  if (!beyond) return undefined;
  const nearest = shown.find(({ id }) => id === beyond.id) ?? shown[0];
  const how = nearest ? `: compared with "${nearest.id}", ${excessOver(nearest, beyond)}` : '';
  return `${grant.id} does not cover "${beyond.id}"${how}`;
}

/** A standing grant goes to a name, and its approver may have come by a credential of that name since. */
export async function whyOwnGrant(
  secondPerson: SecondPerson,
  { id, approver, approver_token_id }: GrantRow,
  caller: Principal,
): Promise<string | undefined> {
  const why = await secondPerson.whyNot({ name: approver ?? '', token_id: approver_token_id }, caller);
  return why && `${id} does not count: ${why}; another approver must give it`;
}

/** Equal for two calls that a grant takes for the same. A kill that was granted as a fault is not granted as a load. */
export function stagedKeyOf(call: GrantedCall): string {
  return `${call.stage} ${keyOf(call)}`;
}

export function keyOf({ agent_id, argv }: Pick<GrantedCall, 'agent_id' | 'argv'>): string {
  return JSON.stringify([agent_id, argv]);
}
