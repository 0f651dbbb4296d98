import type { CallToolResult, Tool, ToolAnnotations } from '@modelcontextprotocol/server';
import type { GatewayToolName, Principal, ToolName } from '@myrmex/protocol';
import * as z from 'zod';
import { hasRole, type NeededRole, requireRole, requireTool } from '../../access/rights.ts';
import { parse } from '../../gate/checks/parse-call.ts';
import type { Origin } from '../../gate/checks/refusal.ts';
import type { Place } from '../../peers/ownership.ts';
import { inputSchemaOf, outputSchemaOf } from './schemas.ts';

export const READS = { readOnlyHint: true, openWorldHint: false };
export const CHANGES = { readOnlyHint: false, destructiveHint: true, idempotentHint: false };
export const SAFE_TO_REPEAT = { ...READS, readOnlyHint: false, destructiveHint: false, idempotentHint: true };

/** An object whose members /api/openapi.json describes. Spelt out, they would fill a model's context. */
export const Opaque = z.looseObject({});

/** Who sent one request, and the parts that its tool needs. The name that a client gives itself is used nowhere. */
export interface ToolContext<Parts> {
  parts: Parts;
  caller: Principal;
  origin: Origin;
}

/** Who may use one of the gateway's own tools. A token's `tools` scope applies only where `tool` is given. */
export interface ToolPermission extends NeededRole {
  tool?: GatewayToolName | ToolName;
}

interface Definition<Input extends z.ZodObject, Parts> {
  name: string;
  description: string;
  annotations: ToolAnnotations & { title: string };
  input: Input;
  output: z.ZodObject;
  permission: ToolPermission;
  /** Which of several gateways answers. A function gets the arguments before they are checked. */
  place: Place | GatewayTool<Parts>['placeFor'];
  /** It refuses with a `GatewayError`, and must show nothing of the hosts outside the caller's scope. */
  run(context: ToolContext<Parts>, input: z.output<Input>): Promise<CallToolResult>;
}

export interface GatewayTool<Parts> {
  name: string;
  placeFor: (given: Record<string, unknown>) => Place;
  /** Gives its entry in MCP's `tools/list`, unless it is hidden from this caller. */
  listing: (context: ToolContext<Parts>) => Tool | undefined;
  call: (context: ToolContext<Parts>, given: Record<string, unknown>) => Promise<CallToolResult>;
}

export function defineTool<Input extends z.ZodObject, Parts>(definition: Definition<Input, Parts>): GatewayTool<Parts> {
  const { input, output, permission, place, run, ...about } = definition;
  // A gateway without MCP clients need not work out the JSON Schemas.
  let listing: Tool | undefined;
  return {
    name: about.name,
    placeFor: typeof place === 'function' ? place : () => place,
    listing({ caller }) {
      // Whoever can make calls is shown every tool, so that a model can tell its user which role one needs.
      if (!hasRole(caller, 'read-only') && !hasRole(caller, permission.role, permission.or)) return undefined;
      const { title } = about.annotations;
      listing ??= { ...about, title, inputSchema: inputSchemaOf(input), outputSchema: outputSchemaOf(output) };
      return listing;
    },
    call(context, given) {
      requirePermission(context.caller, permission);
      return run(context, parse(input, given));
    },
  };
}

export function requirePermission(caller: Principal, { role, or, tool }: ToolPermission): void {
  requireRole(caller, role, or);
  if (tool !== undefined) requireTool(caller, tool);
}
