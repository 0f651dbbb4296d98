import { asciiJson, counted, EXIT, type HeldTool, Hex32, UpstreamName, type UpstreamSummary } from '@myrmex/protocol';
import type { CommandDefinition } from '../base/command.ts';
import { fitting } from '../base/option-values.ts';
import { table } from '../terminal/text.ts';

const upstreamList: CommandDefinition = {
  name: 'upstream list',
  aliases: ['upstreams'],
  summary: 'List the upstream MCP servers, and whether they are connected',
  examples: ['myrmex upstream list'],
  async run({ client, output }) {
    const { upstreams = [] } = await client().status();
    output.result(upstreams, upstreams.length === 0 ? [] : upstreamTable(upstreams));
    if (upstreams.length === 0) output.hint('No upstream server is configured, or none is in your scope.');
    for (const { name } of upstreams.filter(({ held }) => held > 0))
      output.hint(`An admin can see what is held with: myrmex upstream show ${name}`);
    return EXIT.yes;
  },
};

const upstreamShow: CommandDefinition = {
  name: 'upstream show',
  aliases: ['upstreams show'],
  summary: "Show how a server's held tools differ from what was accepted",
  examples: ['myrmex upstream show files'],
  configure: (command) => command.argument('<server>', "the server's name", fitting(UpstreamName)),
  async run({ client, output }, _options, server) {
    const answer = await client().heldTools(server);
    const { held, digest } = answer;
    const accept = `myrmex upstream accept ${server}`;
    const blocks = held.map((tool) => [...changeLines(tool), `  To accept it: ${accept} ${tool.digest}`, '']);
    const all = held.length > 1 ? [`To accept all ${held.length}: ${accept} ${digest}`, ''] : [];
    output.result(answer, [...blocks.flat(), ...all].slice(0, -1));
    if (held.length === 0) output.hint(`No tool of ${server} is held.`);
    return EXIT.yes;
  },
};

const upstreamAccept: CommandDefinition = {
  name: 'upstream accept',
  aliases: ['upstreams accept'],
  summary: 'Accept held tools, just as they were shown',
  examples: ['myrmex upstream accept files DIGEST'],
  configure: (command) =>
    command
      .argument('<server>', "the server's name", fitting(UpstreamName))
      .argument('<digest>', 'a digest from "myrmex upstream show"', fitting(Hex32)),
  async run({ client, output }, _options, server, digest) {
    const answer = await client().acceptTools(server, digest);
    output.result(answer, [`Accepted ${counted(answer.accepted.length, 'tool')}: ${answer.accepted.join(', ')}`]);
    return EXIT.yes;
  },
};

export const UPSTREAM_COMMANDS: CommandDefinition[] = [upstreamList, upstreamShow, upstreamAccept];

export function upstreamTable(upstreams: readonly UpstreamSummary[]): string[] {
  const rows = upstreams.map(({ name, transport, url, status, reason, tools, held }) => [
    ...[name, `${transport} ${url}`.trim(), String(tools), String(held)],
    reason ? `${status}: ${reason}` : status,
  ]);
  return table([['SERVER', 'TRANSPORT', 'TOOLS', 'HELD', 'STATUS'], ...rows]);
}

/** Nothing is shortened, and all is ASCII, so that no character can hide or pass for another. */
function changeLines({ name, tier, accepted, offered }: HeldTool): string[] {
  const [before, after] = [new Set(accepted ? leavesOf(accepted) : []), new Set(leavesOf(offered))];
  const lines = [
    ...[...before].filter((leaf) => !after.has(leaf)).map((leaf) => `  - ${leaf}`),
    ...[...after].filter((leaf) => !before.has(leaf)).map((leaf) => `  + ${leaf}`),
  ];
  const what = !accepted ? 'new' : lines.length > 0 ? 'changed' : 'changed, and then changed back';
  return [`${name} (tier ${tier}): ${what}`, ...lines];
}

function leavesOf(value: unknown, path = ''): string[] {
  const members = typeof value === 'object' && value !== null && !Array.isArray(value) ? Object.entries(value) : [];
  if (members.length === 0) return [`${path.slice(1)}: ${asciiJson(value)}`];
  return members.flatMap(([key, each]) => leavesOf(each, `${path}.${/^[\w$-]+$/.test(key) ? key : asciiJson(key)}`));
}
