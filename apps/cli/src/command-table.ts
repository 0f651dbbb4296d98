import type { CommandDefinition } from './base/command.ts';

/** Every command, under its first word, in the order of `--help`. */
const COMMANDS: Readonly<Record<string, () => Promise<readonly CommandDefinition[]>>> = {
  demo: async () => [(await import('./demo/command.ts')).demo],
  login: async () => [(await import('./access/login.ts')).login],
  logout: async () => [(await import('./access/logout.ts')).logout],
  status: async () => [(await import('./fleet/status.ts')).status],
  doctor: async () => [(await import('./doctor/command.ts')).doctor],
  dashboard: async () => [(await import('./dashboard/command.ts')).dashboard],
  call: async () => [(await import('./calls/call.ts')).call],
  exec: async () => [(await import('./calls/exec.ts')).exec],
  ask: async () => [(await import('./asks/command.ts')).ask],
  run: async () => [(await import('./runs/command.ts')).run],
  record: async () => [(await import('./record/command.ts')).record],
  hunt: async () => [(await import('./hunts/command.ts')).hunt],
  campaign: async () => [
    (await import('./campaigns/start.ts')).campaignStart,
    ...(await import('./campaigns/commands.ts')).CAMPAIGN_COMMANDS,
  ],
  benchmark: async () => (await import('./benchmarks/commands.ts')).BENCHMARK_COMMANDS,
  compare: async () => [(await import('./comparisons/commands.ts')).compare],
  schedule: async () => (await import('./schedules/commands.ts')).SCHEDULE_COMMANDS,
  halt: async () => [(await import('./fleet/halt.ts')).halt],
  scenario: async () => (await import('./scenarios/commands.ts')).SCENARIO_COMMANDS,
  lease: () => import('./fleet/leases.ts').then(({ leaseList, leaseRelease }) => [leaseList, leaseRelease]),
  tool: async () => [(await import('./calls/call.ts')).toolList],
  upstream: async () => (await import('./fleet/upstreams.ts')).UPSTREAM_COMMANDS,
  approval: async () => (await import('./access/approvals.ts')).APPROVAL_COMMANDS,
  allowlist: () =>
    import('./allowlist/commands.ts').then(({ allowlistCheck, allowlistLint }) => [allowlistCheck, allowlistLint]),
  mcp: async () => [(await import('./mcp/command.ts')).mcp],
  hermes: async () => (await import('./hermes/commands.ts')).HERMES_COMMANDS,
  local: async () => (await import('./local/commands.ts')).LOCAL_COMMANDS,
  agent: async () => (await import('./fleet/agents.ts')).AGENT_COMMANDS,
  gateway: async () => (await import('./fleet/gateways.ts')).GATEWAY_COMMANDS,
  token: async () => (await import('./access/tokens.ts')).TOKEN_COMMANDS,
  caller: async () => (await import('./access/callers.ts')).CALLER_COMMANDS,
  audit: async () => (await import('./audit/commands.ts')).AUDIT_COMMANDS,
};

/** Loads the commands that start with a word. For any other word, such as an alias or a typing error, it loads all. */
export async function loadCommands(word: string | undefined): Promise<CommandDefinition[]> {
  const named = Object.entries(COMMANDS).filter(([each]) => each === word);
  const groups = await Promise.all((named.length > 0 ? named : Object.entries(COMMANDS)).map(([, load]) => load()));
  return groups.flat();
}
