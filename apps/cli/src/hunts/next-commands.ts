import type { Client } from '@myrmex/client';
import { type HuntFinding, type HuntReport, shellWord } from '@myrmex/protocol';
import { ruleOf } from '@myrmex/scenario';
import type { Context } from '../base/command.ts';
import { flag, hostFlags } from '../local/next-flags.ts';
import type { AimOptions } from '../runs/aim.ts';
import { unlessWithheld } from '../runs/refusals.ts';
import { gatewayFlags, traceCommand } from '../runs/trace-hint.ts';

/** Commands to paste, which reach the gateway, the hosts and the target that the hunt did. */
export interface NextCommands {
  run(file: string): string;
  /** Shows what happened in one of the finding's trials. */
  inspect(finding: HuntFinding): string | undefined;
  save(id: string): string;
  resume(id: string): string;
}

export function commandsFor(context: Context, aim: AimOptions): NextCommands {
  const { local } = context;
  const { agent, host = {}, runtime, source, reference, trialConfig } = aim;
  const gateway = gatewayFlags(context);
  const fleet = [...gateway, ...hostFlags(context, trialConfig)];
  const hosts = [
    ...flag('--agent', agent),
    ...Object.entries(host).flatMap(([role, ids]) => flag('--host', `${role}=${ids}`)),
  ];
  const target = [...flag('--runtime', runtime), ...flag('--source', source), ...(reference ? ['--reference'] : [])];
  return {
    run: (file) => ['myrmex run', shellWord(file), ...fleet, ...(local ? [] : hosts), ...target].join(' '),
    inspect({ scenario, evidence: [trial] }) {
      if (!trial) return undefined;
      if (scenario.kind === 'ai') return `${traceCommand(context, trial.campaign_id)} --trial ${trial.trial_id}`;
      return ['myrmex campaign status', trial.campaign_id, ...gateway, '--html trial.html'].join(' ');
    },
    save: (id) => ['myrmex campaign status', id, ...gateway, '--save DIR'].join(' '),
    resume: (id) => ['myrmex campaign resume', id, ...fleet].join(' '),
  };
}

/** Reads the hosts and the target from a finding's run. The gateway does not know where the source came from. */
export async function aimOfEvidence(client: Client, { findings: [finding] }: HuntReport): Promise<AimOptions> {
  const runId = finding?.evidence[0]?.campaign_id;
  const report = runId && (await client.campaignReport(runId).catch(unlessWithheld));
  if (!finding || !report) return {};
  const { scenario } = finding;
  const { '': agent, ...roles } = report.scenarios[0]?.hosts ?? {};
  const named = Object.entries(roles).filter(([role]) => scenario.kind === 'service' && !ruleOf(scenario, role)?.from);
  const { runtime, revision, reference } = report.target ?? {};
  return { agent, host: Object.fromEntries(named), runtime, reference, source: revision ? 'DIR' : undefined };
}
