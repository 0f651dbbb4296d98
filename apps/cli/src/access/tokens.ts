import {
  AgentId,
  EXIT,
  PersonName,
  type Principal,
  ROLES,
  type Role,
  ScopedTool,
  Tag,
  TIERS,
  type Tier,
  type TokenSummary,
} from '@myrmex/protocol';
import { Option } from 'commander';
import type { CommandDefinition } from '../base/command.ts';
import { duration, fitting, listOf } from '../base/option-values.ts';
import { table } from '../terminal/text.ts';

type CreateOptions = {
  name: string;
  role: Role;
  agents?: string[];
  tags?: string[];
  tools?: ScopedTool[];
  maxTier?: Tier;
  ttl?: number;
};

const tokenCreate: CommandDefinition<CreateOptions> = {
  name: 'token create',
  summary: 'Issue a token, and print it this once',
  examples: ['myrmex token create --name alice --role operator --tags staging --max-tier write --ttl 8h'],
  configure: (command) =>
    command
      .requiredOption('--name <name>', 'who holds it, as the audit log will say', fitting(PersonName))
      .addOption(new Option('--role <role>', 'what it may do').choices(ROLES).makeOptionMandatory())
      .option('--agents <a,b>', 'only these hosts, and those that --tags names', listOf(AgentId))
      .option('--tags <a,b>', 'only hosts with one of these tags, and those that --agents names', listOf(Tag))
      .option('--tools <a,b>', 'only these tools', listOf(ScopedTool))
      .addOption(new Option('--max-tier <tier>', 'no call above this tier').choices(TIERS))
      .option('--ttl <duration>', 'how long it lasts, such as 8h (default: 30d)', duration('1s', '3650d')),
  async run({ client, output }, { name, role, agents, tags, tools, maxTier, ttl }) {
    const scope = { agents, tags, tools, max_tier: maxTier };
    const issued = await client().createToken({ name, role, ...scope, ttl_seconds: ttl && Math.round(ttl) });
    output.result(issued, [issued.token]);
    output.hint(
      `Token ${issued.token_id} for ${issued.name} (${issued.role}, ${scopeText(issued)}) expires at ${issued.expires_at}.`,
      `It is not shown again. ${whoseText(issued)}`.trim(),
    );
    return EXIT.yes;
  },
};

const tokenList: CommandDefinition = {
  name: 'token list',
  summary: 'List the tokens, without their secrets',
  examples: ['myrmex token list'],
  async run({ client, output }) {
    const list = await client().listTokens();
    output.result(list, tokenTable(list.tokens));
    return EXIT.yes;
  },
};

const tokenRevoke: CommandDefinition = {
  name: 'token revoke',
  summary: "Revoke one token, or all of a person's",
  examples: ['myrmex token revoke alice'],
  configure: (command) => command.argument('<id-or-name>', 'an id or a name from "myrmex token list"'),
  async run({ client, output }, _options, idOrName) {
    const revoked = await client().revokeTokens(idOrName);
    output.result(revoked, tokenTable(revoked.tokens));
    output.hint(...remainingLines(revoked.remaining));
    if (revoked.has_other_ways)
      output.hint('This gateway also lets people in without a token. To shut someone out, use "myrmex caller block".');
    return EXIT.yes;
  },
};

export const TOKEN_COMMANDS: CommandDefinition[] = [tokenCreate, tokenList, tokenRevoke];

export function remainingLines(tokens: readonly TokenSummary[]): string[] {
  return tokens.length > 0
    ? ['The same person holds or made these tokens, which still work:', ...tokenTable(tokens)]
    : [];
}

function whoseText({ name, owner, created_by }: TokenSummary): string {
  if (owner)
    return `It stays ${owner}'s: to an approval or a block, it is one person with ${owner} and their other tokens.`;
  const isOwn = name.toLowerCase() === created_by?.toLowerCase();
  return isOwn ? '' : `To an approval, it is one person with ${created_by}, who made it.`;
}

function tokenTable(tokens: readonly TokenSummary[]): string[] {
  return table([
    ['ID', 'NAME', 'ROLE', 'STATE', 'SOURCE', 'OWNER', 'EXPIRES', 'SCOPE'],
    ...tokens.map((token) => {
      const { token_id, name, role, state, source, owner = '-', expires_at } = token;
      return [token_id, name, role, state, source, owner, expires_at ?? 'never', scopeText(token)];
    }),
  ]);
}

/** Such as `agents=a,b max-tier=write`. */
export function scopeText({ agents, tags, tools, max_tier }: Omit<Principal, 'role'>): string {
  const limits = Object.entries({ agents, tags, tools, 'max-tier': max_tier ? [max_tier] : [] })
    .filter(([, values]) => values.length > 0)
    .map(([name, values]) => `${name}=${values.join(',')}`);
  return limits.join(' ') || 'unscoped';
}
