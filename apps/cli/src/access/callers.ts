import { type BlockChange, type CallerBlock, EXIT, type KnownCaller } from '@myrmex/protocol';
import type { CommandDefinition } from '../base/command.ts';
import { table } from '../terminal/text.ts';
import { remainingLines, scopeText } from './tokens.ts';

const callerList: CommandDefinition = {
  name: 'caller list',
  summary: 'List everyone who holds a token or has come in, and who is blocked',
  examples: ['myrmex caller list'],
  async run({ client, output }) {
    const list = await client().listCallers();
    output.result(list, [...callerTable(list.callers), ...list.blocks.map((block) => `Blocked: ${blockText(block)}`)]);
    return EXIT.yes;
  },
};

const callerBlock: CommandDefinition<{ reason?: string }> = {
  name: 'caller block',
  summary: 'Shut a person out at once, with every credential, and stop their work',
  examples: ["myrmex caller block alice@example.com --reason 'her laptop was stolen'"],
  configure: (command) =>
    command
      .argument('<name>', 'a name from "myrmex caller list", or that of someone who has not come in yet')
      .option('--reason <text>', 'logged, and shown to admins'),
  async run({ client, output }, { reason }, name) {
    const change = await client().blockCaller({ name, reason });
    output.result(change, [`Blocked: ${blockText(change.block)}`, ...hitLines(change)]);
    output.hint(...remainingLines(change.remaining));
    return EXIT.yes;
  },
};

const callerUnblock: CommandDefinition = {
  name: 'caller unblock',
  summary: 'Let a blocked person in again',
  examples: ['myrmex caller unblock alice@example.com'],
  configure: (command) => command.argument('<name>', 'the name that was blocked'),
  async run({ client, output }, _options, name) {
    const change = await client().unblockCaller({ name });
    const { block, callers } = change;
    output.result(change, [`Unblocked: ${block.name}`, ...(callers.length > 0 ? callerTable(callers) : [])]);
    if (callers.some(({ state }) => state === 'blocked'))
      output.hint('Another block covers those that are still blocked. See "myrmex caller list".');
    return EXIT.yes;
  },
};

export const CALLER_COMMANDS: CommandDefinition[] = [callerList, callerBlock, callerUnblock];

function hitLines({ callers, revoked_approvals }: BlockChange): string[] {
  return [
    ...(callers.length > 0
      ? callerTable(callers)
      : [
          'It covers no credential that the gateway knows, and holds for whoever comes under that name. Check its spelling.',
        ]),
    ...(revoked_approvals.length > 0
      ? [`Revoked what they approved or asked for: ${revoked_approvals.join(', ')}`]
      : []),
  ];
}

function blockText({ name, aliases, blocked_by, time, reason }: CallerBlock): string {
  const also = aliases.length > 0 ? ` (also ${aliases.join(', ')})` : '';
  return `${name}${also}, by ${blocked_by} at ${time}${reason ? ` (${reason})` : ''}`;
}

function callerTable(callers: readonly KnownCaller[]): string[] {
  return table([
    ['NAME', 'WAY', 'ROLE', 'STATE', 'OWNER', 'SCOPE'],
    ...callers.map((caller) => {
      const { name, way, role, state, owner = '-' } = caller;
      return [name, way, role ?? '-', state, owner, role ? scopeText(caller) : '-'];
    }),
  ]);
}
