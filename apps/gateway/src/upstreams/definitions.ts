import { sha256 } from '@myrmex/audit/node';
import { canonicalJson, parseBoundedJson, type Tier, ToolDefinition, tryParseJson } from '@myrmex/protocol';
import * as z from 'zod';
import type { GatewayPolicy } from '../base/settings.ts';

/** Model APIs take 64 characters, and clients put as much as "mcp__myrmex__" in front. */
const LONGEST_NAME = 51;
/** Results, approvals and logs hold such a value some levels down, and their readers bound the depth. */
const [OPENING, CLOSING] = ['['.repeat(6), ']'.repeat(6)];

export const Digested = z.object({ sha256: z.string(), definition: ToolDefinition });
export type Digested = z.infer<typeof Digested>;

/** What a server offers, by the names under which its tools are listed. */
export type Listing = ReadonlyMap<string, Digested>;

/** Of two tools with one name only the first counts. One that is nested too deeply is left out. */
export function listingOf(server: string, tools: readonly ToolDefinition[]): Listing {
  const listing = new Map<string, Digested>();
  for (const definition of tools) {
    const name = listedName(server, definition.name);
    if (!listing.has(name) && !nestsTooDeeply(definition))
      listing.set(name, { sha256: sha256(canonicalJson(definition)), definition });
  }
  return listing;
}

export function isSameListing(one: Listing | undefined, other: Listing): boolean {
  return one?.size === other.size && [...other].every(([name, tool]) => one.get(name)?.sha256 === tool.sha256);
}

function listedName(server: string, tool: string): string {
  const name = `${server}__${tool}`;
  if (/^[\w-]+$/.test(tool) && name.length <= LONGEST_NAME) return name;
  return `${name.replace(/[^\w-]/g, '_').slice(0, LONGEST_NAME - 7)}_${sha256(tool).slice(0, 6)}`;
}

/** Only the config gives a tier. What a server says of its own tool counts for nothing. */
export function tierOfTool(server: string, tool: string, { riskTiers }: GatewayPolicy): Tier {
  return riskTiers[tool] ?? riskTiers[`${server}__*`] ?? 'admin';
}

export function nestsTooDeeply(value: unknown): boolean {
  return tryParseJson(OPENING + JSON.stringify(value) + CLOSING, parseBoundedJson) === undefined;
}
