import {
  AgentId,
  AuditFilter,
  type AuditSelection,
  AuditStatus,
  GatewayId,
  Id,
  PointInTime,
  TIERS,
} from '@myrmex/protocol';
import { type Command, Option } from 'commander';
import { CliError } from '../base/cli-error.ts';
import { fitting, repeated } from '../base/option-values.ts';

export type FetchOptions = { agent?: string; gateway?: true | string };
export type SourceOptions = FetchOptions & { log?: string };
export type VerifyOptions = FetchOptions & {
  log?: string[];
  hostKey?: string;
  head?: string[];
  acceptRestore?: string[];
};

export function addFetchOptions(command: Command): Command {
  return command
    .option('--agent <id>', "this agent's log, through the gateway", fitting(AgentId))
    .option('--gateway [id]', "the gateway's own log; where there are several, that of this one", fitting(GatewayId));
}

export function gatewayIdOf(gateway: FetchOptions['gateway']): string | undefined {
  return typeof gateway === 'string' ? gateway : undefined;
}

export function addSourceOptions(command: Command): Command {
  return addFetchOptions(
    command.option('--log <file>', 'a log on this machine, with its rotated files; needs no token'),
  );
}

export function addVerifyOptions(command: Command): Command {
  const files = "a log on this machine, with its rotated files; repeat it for several gateways' logs; needs no token";
  return addFetchOptions(command.option('--log <file>', files, repeated))
    .option('--host-key <file>', "the public key to trust; needed with --log, else the gateway's word is taken")
    .option('--head <file>', 'signed heads that the log must hold; may be repeated', repeated)
    .option(
      '--accept-restore <id>',
      'a restore that you know of, whose lost lines are then no failure; may be repeated',
      repeated,
    );
}

export function requireOneOf(flags: Record<string, unknown>): void {
  if (Object.values(flags).filter((value) => value !== undefined).length === 1) return;
  throw new CliError('USAGE', `pass exactly one of ${Object.keys(flags).join(', ')}`);
}

export type KeyOptions = { gatewayKey?: string };
export type PeriodOptions = { bundle?: true; since?: string; until?: string };

export function addKeyOption(command: Command): Command {
  return command.option(
    '--gateway-key <file>',
    "the gateway's public key, from somewhere you trust; a bundle or an extract needs it",
  );
}

export function addPeriodOptions(command: Command): Command {
  return addTimeOptions(
    command.option('--bundle', "a period of the gateway's log with the evidence of its runs, to be verified offline"),
  );
}

function addTimeOptions(command: Command): Command {
  return command
    .option(
      '--since <time>',
      'the start of the period: 1h (ago), 2026-01-31 or "2026-01-31 09:00" (UTC), or 2026-01-31T09:00+01:00',
      fitting(PointInTime),
    )
    .option('--until <time>', 'its end, which is not in it; by default now', fitting(PointInTime));
}

export type SelectionOptions = Omit<AuditSelection, 'text' | 'call_id' | 'as_of'> & { call?: string; asOf?: string };

export function addSelectionOptions(command: Command): Command {
  command
    .argument('[text]', 'only rows that show this text, in any case of letters')
    .option(
      '--caller <name>',
      "only the calls of this whole name, or of this token's id",
      fitting(AuditFilter.shape.caller),
    )
    .option('--agent <id>', 'only the calls to this host', fitting(AgentId));
  return addTimeOptions(command)
    .addOption(new Option('--tier <tier>', 'only calls of this tier').choices(TIERS))
    .addOption(new Option('--status <status>', 'only calls that ended so').choices(AuditStatus.options))
    .option('--call <id>', 'only this call', fitting(Id))
    .option('--as-of <mark>', 'the rows as an earlier search had them, which printed this mark');
}
