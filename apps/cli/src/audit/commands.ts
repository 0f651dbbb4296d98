import { EXIT, ExtractFormat, LIMITS } from '@myrmex/protocol';
import { Option } from 'commander';
import { CliError } from '../base/cli-error.ts';
import type { CommandDefinition } from '../base/command.ts';
import { countUpTo, duration } from '../base/option-values.ts';
import type { ExportOptions } from './export.ts';
import {
  addFetchOptions,
  addKeyOption,
  addPeriodOptions,
  addSelectionOptions,
  addSourceOptions,
  addVerifyOptions,
  type FetchOptions,
  gatewayIdOf,
  type KeyOptions,
  requireOneOf,
  type SelectionOptions,
  type VerifyOptions,
} from './options.ts';
import type { ExtractOptions } from './search.ts';
import { exitCodeOf, resultOf, verificationLines } from './verification-report.ts';

const auditSearch: CommandDefinition<SelectionOptions & { limit: number }> = {
  name: 'audit search',
  summary: 'Show who called what on which host and how it ended, under the verdicts on the logs',
  examples: [
    'myrmex audit search --caller ci --agent web-1 --since 12h',
    'myrmex audit search --status denied --since 2026-01-01 --until 2026-02-01 -o json',
    'myrmex audit search "restart nginx"',
  ],
  configure: (command) =>
    addSelectionOptions(command).option('--limit <n>', 'the most rows to show', countUpTo(LIMITS.extract_rows), 100),
  async run(context, options, text) {
    const { searchCalls } = await import('./search.ts');
    return searchCalls(context, options, text);
  },
};

const auditExtract: CommandDefinition<ExtractOptions> = {
  name: 'audit extract',
  summary: 'Save the calls that a search finds, as a signed file that verifies offline, or as CSV',
  examples: [
    'myrmex audit extract --caller ci --agent web-1 --since 12h --out ci.extract',
    'myrmex audit extract --tier chaos --since 2026-01-01 --out faults.csv',
  ],
  configure: (command) =>
    addSelectionOptions(command)
      .requiredOption('--out <file>', 'the new file to write')
      .addOption(
        new Option('--format <format>', 'by default csv for a name that ends in .csv, and else signed').choices(
          ExtractFormat.options,
        ),
      ),
  async run(context, options, text) {
    const { extractCalls } = await import('./search.ts');
    return extractCalls(context, options, text);
  },
};

const auditVerify: CommandDefinition<VerifyOptions & KeyOptions & { bundle?: string; extract?: string }> = {
  name: 'audit verify',
  summary:
    "Check a log's signatures and chain, and that it still holds its witnessed heads; by default, every gateway's",
  examples: [
    'myrmex audit verify --agent web-1',
    'myrmex audit verify --gateway --host-key gw/host_key.pub',
    'myrmex audit verify --log ag/audit.log --host-key ag/host_key.pub --head web-1.head',
    'myrmex audit verify --extract ci.extract --gateway-key gw/host_key.pub',
    'myrmex audit verify --bundle q1.bundle --gateway-key gw/host_key.pub',
  ],
  configure: (command) =>
    addKeyOption(
      addVerifyOptions(command)
        .option('--bundle <file>', 'a bundle, in place of a log; needs no token')
        .option('--extract <file>', 'a signed extract, in place of a log; needs no token'),
    ),
  async run(context, { bundle, extract, gatewayKey, ...options }) {
    const namesLog = options.log ?? options.agent ?? options.gateway ?? options.head ?? options.hostKey;
    if (extract !== undefined) {
      if (namesLog ?? bundle)
        throw new CliError('USAGE', '--extract takes only --gateway-key; verify one thing at a time');
      const { checkExtract } = await import('./check-extract.ts');
      return checkExtract(context, extract, gatewayKey);
    }
    if (bundle !== undefined) {
      if (namesLog)
        throw new CliError('USAGE', '--bundle takes only --gateway-key; verify a log with a command of its own');
      const { checkFile } = await import('../bundles/check-bundle.ts');
      return checkFile(context, bundle, gatewayKey);
    }
    if (gatewayKey !== undefined)
      throw new CliError('USAGE', "--gateway-key goes with --bundle or --extract; a log's key is --host-key");
    const { openVerification } = await import('./verify-logs.ts');
    const reports = await openVerification(context, options)();
    context.output.result(resultOf(reports), verificationLines(reports));
    return exitCodeOf(reports);
  },
};

const auditWatch: CommandDefinition<VerifyOptions & { interval: number }> = {
  name: 'audit watch',
  summary: 'Verify a log again and again, and exit 1 once it is tampered with',
  examples: [
    'myrmex audit watch --agent web-1 --interval 30',
    'myrmex audit watch --log gw/audit.log --host-key gw/host_key.pub',
  ],
  configure: (command) =>
    addVerifyOptions(command).option('--interval <seconds>', 'the pause between rounds', duration('0.1s', '7d'), 30),
  async run(context, options) {
    const { watchLog } = await import('./watch.ts');
    return watchLog(context, options, options.interval * 1000);
  },
};

const auditExport: CommandDefinition<ExportOptions> = {
  name: 'audit export',
  summary: 'Copy a log, unverified, as JSON lines, JSON or CSV; or write a period as a bundle',
  examples: [
    'myrmex audit export --agent web-1 --out web-1.log',
    'myrmex audit export --log gw/audit.log --format csv',
    'myrmex audit export --bundle --since 2026-01-01 --until 2026-04-01 --out q1.bundle',
  ],
  configure: (command) =>
    addPeriodOptions(addSourceOptions(command))
      .addOption(
        new Option('--format <format>', 'jsonl, the default, is the exact bytes').choices(['jsonl', 'json', 'csv']),
      )
      .option('--out <file>', 'write a new file instead of stdout'),
  async run(context, options) {
    const { exportLog } = await import('./export.ts');
    return exportLog(context, options);
  },
};

const auditPubkey: CommandDefinition<FetchOptions & { hostKey?: string }> = {
  name: 'audit pubkey',
  summary: "Print a log's public key as an OpenSSH line",
  examples: ['myrmex audit pubkey --agent web-1 > web-1.pub', 'myrmex audit pubkey --host-key ag/host_key'],
  configure: (command) => addFetchOptions(command.option('--host-key <file>', 'a key file, public or private')),
  async run({ client, output }, { hostKey, agent, gateway }) {
    requireOneOf({ '--host-key FILE': hostKey, '--agent ID': agent, '--gateway': gateway });
    const { formatPublicKey, readEitherKey } = await import('../bundles/trust-files.ts');
    const { public_key, log } =
      hostKey === undefined
        ? await client().logIdentity({ agent, gateway: gatewayIdOf(gateway) })
        : { public_key: readEitherKey(hostKey) };
    const openssh = formatPublicKey(public_key, log);
    output.result({ log, public_key, openssh }, [openssh]);
    return EXIT.yes;
  },
};

const auditHead: CommandDefinition<FetchOptions> = {
  name: 'audit head',
  summary: "Print a log's newest signed head, to keep elsewhere and pass to --head later",
  examples: ['myrmex audit head --agent web-1 >> web-1.head', 'myrmex audit head --gateway >> gateway.head'],
  configure: addFetchOptions,
  async run({ client, output }, { agent, gateway }) {
    requireOneOf({ '--agent ID': agent, '--gateway': gateway });
    const { log, head, chains } = await client().logIdentity({ agent, gateway: gatewayIdOf(gateway) });
    if (head === null) {
      throw new CliError('NO_HEAD', `the gateway has no head of ${log} yet; start the agent, and ask again`);
    }
    // A head is one line of JSON already, so the output of either mode serves as a head file.
    output.print(gateway === true && chains ? chains.flatMap((chain) => chain.head ?? []) : [head]);
    return EXIT.yes;
  },
};

export const AUDIT_COMMANDS: CommandDefinition[] = [
  auditSearch,
  auditExtract,
  auditVerify,
  auditWatch,
  auditExport,
  auditPubkey,
  auditHead,
];
