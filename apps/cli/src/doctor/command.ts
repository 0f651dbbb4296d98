import { AgentId, counted, EXIT, type ExitCode, GATEWAY, Tag } from '@myrmex/protocol';
import { Option } from 'commander';
import type { CommandDefinition } from '../base/command.ts';
import { fitting, listOf } from '../base/option-values.ts';
import { type Diagnosis, type Examination, SEVERITIES } from '../checkup/diagnosis.ts';
import type { Output } from '../terminal/output.ts';
import type { HostChoice } from './examine-fleet.ts';

export const doctor: CommandDefinition<HostChoice & { config?: string; strict?: boolean }> = {
  name: 'doctor',
  summary: 'Name what is wrong with the gateway and its hosts, and what to do; changes nothing',
  examples: ['myrmex doctor', 'myrmex doctor --agent web-1', 'myrmex doctor --config ag/agent_config.json'],
  configure: (command) =>
    command
      .addOption(new Option('--agent <id>', 'of the hosts, only this one').argParser(fitting(AgentId)).conflicts('tag'))
      .option('--tag <a,b>', 'of the hosts, only those with all of these tags', listOf(Tag))
      .addOption(
        new Option('--config <file>', "offline: this machine, by a gateway's or an agent's config").conflicts([
          'agent',
          'tag',
        ]),
      )
      .option('--strict', 'exit 1 for a warning too'),
  async run(context, { config, strict = false, ...choice }) {
    const examination =
      config === undefined
        ? await (await import('./examine-fleet.ts')).examineFleet(context, choice)
        : await (await import('./examine-machine.ts')).examineMachine(config, context.environment);

    return report(examination, strict, context.output);
  },
};

export function report({ examined, findings: found }: Examination, strict: boolean, output: Output): ExitCode {
  const having = (severity: Diagnosis['severity']): Diagnosis[] => found.filter((each) => each.severity === severity);
  const findings = SEVERITIES.flatMap(having);
  const [errors, warnings, unknown] = [having('error').length, having('warning').length, having('unknown').length];
  const hosts = counted(examined.filter((subject) => subject !== GATEWAY).length, 'host');
  const counts = `${counted(errors, 'error')}, ${counted(warnings, 'warning')}, ${unknown} not examined`;
  output.result({ examined, findings, errors, warnings, unknown }, [
    ...findings.flatMap(({ severity, code, subject, message, advice }) => [
      `${subject}: ${severity} [${code}]: ${message}`,
      `  ${advice}`,
    ]),
    `Examined ${examined.includes(GATEWAY) ? `the gateway and ${hosts}` : hosts}: ${counts}`,
  ]);
  if (errors > 0 || (strict && warnings > 0)) return EXIT.no;
  return unknown > 0 ? EXIT.noAnswer : EXIT.yes;
}
