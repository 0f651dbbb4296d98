import { decideRequest } from '@myrmex/allowlist';
import {
  type CommandSettings,
  commandOf,
  defaultTier,
  type HostRequest,
  highestTier,
  type Policy,
  type Tier,
  type ToolName,
  tierExceeds,
} from '@myrmex/protocol';
import type { GatewayPolicy } from '../../base/settings.ts';
import type { KnownPolicy } from '../../hosts/policies.ts';

export interface Assessment {
  tier: Tier;
  /** False if the host's allowlist, as the gateway knows it, refuses the call. */
  isAllowed: boolean;
  isDryRun: boolean;
  /** True if the call has an undo or an `on_abort`. */
  opensLease: boolean;
}

/** A guard is a promise to run commands, so it counts as `run_command` for scope, rate and tier. */
export function toolOf<Tool extends string>({ tool }: { tool: Tool | 'guard' }): Tool | 'run_command' {
  return tool === 'guard' ? 'run_command' : tool;
}

/** The highest tier that host or gateway names. Either side can raise it, and neither can lower the other's. */
export function tierOfCommand(tool: ToolName, settings: CommandSettings | undefined, gateway: GatewayPolicy): Tier {
  return highestTier([settings?.tier, gateway.riskTiers[tool]]) ?? defaultTier(tool);
}

/** A tier in `require_approval_tiers` gates itself and all above it. */
export function needsApproval(tier: Tier, { approvalTiers }: GatewayPolicy): boolean {
  return approvalTiers.some((gated) => !tierExceeds(gated, tier));
}

/** A call is as dangerous as the worst of its command and its `on_abort`. */
export function assess(request: HostRequest, host: KnownPolicy | undefined, gateway: GatewayPolicy): Assessment {
  const decision = host && decideRequest(host.allowlist, request);
  const commands = decision?.allowed
    ? [decision.settings ?? [], decision.onAbort.map(({ settings }) => settings)].flat()
    : [];
  const tiers = commands.map((settings) => tierOfCommand(toolOf(request), settings, gateway));
  return {
    tier: highestTier(tiers) ?? tierOfCommand(toolOf(request), undefined, gateway),
    isAllowed: decision?.allowed === true,
    isDryRun: commandOf(request)?.dryRun === true,
    opensLease: decision?.allowed === true && (decision.settings?.undo !== undefined || decision.onAbort.length > 0),
  };
}

/** The part of a host's allowlist that a caller with this ceiling may use, and the highest tier in it. */
export function policyUpTo(
  entries: Policy['allowed_commands'],
  ceiling: Tier,
  gateway: GatewayPolicy,
): { policy: Policy; tier: Tier } {
  let highest: Tier = 'read';
  const admits = (given: Tier | undefined): boolean => {
    const tier = tierOfCommand('run_command', { tier: given }, gateway);
    if (tierExceeds(tier, ceiling)) return false;
    if (tierExceeds(tier, highest)) highest = tier;
    return true;
  };
  const allowed_commands = entries.flatMap((entry, index) => {
    if (entries.findIndex(({ name }) => name === entry.name) < index) return [];
    const forms = entry.forms?.filter((form) => admits(form.tier ?? entry.tier));
    if (forms) return forms.length > 0 ? [{ ...entry, forms }] : [];
    return admits(entry.tier) ? [entry] : [];
  });
  return { policy: { allowed_commands }, tier: highest };
}
