import * as z from 'zod';
import { GatewayId, Hex32, Timestamp } from '../values/names.ts';

const GatewayState = z.enum(['running', 'draining', 'drained', 'stopped', 'lost', 'removed']);

export const GatewaySummary = z.object({
  id: z.string(),
  state: GatewayState,
  leads: z.boolean(),
  version: z.string().nullable().describe('Null until its first start.'),
  url: z.string().nullable().describe('Where agents reach it.'),
  peer_url: z.string().nullable().describe('Where the other gateways reach it. Null on SQLite.'),
  public_key: Hex32,
  hosts: z.int().nullable().describe('How many tunnels it holds. Null if it lives, and there is no link to it.'),
  linked: z.boolean().describe('Whether it is the gateway that answers, or that one has a link to it.'),
});
export type GatewaySummary = z.infer<typeof GatewaySummary>;

export const GatewayList = z.object({ answered_by: z.string(), gateways: z.array(GatewaySummary) });
export type GatewayList = z.infer<typeof GatewayList>;

export const EnrollGatewayRequest = z.strictObject({ gateway_id: GatewayId });

export const GatewayEnrollment = z.object({ join_token: z.string(), gateway_id: z.string(), expires_at: Timestamp });
export type GatewayEnrollment = z.infer<typeof GatewayEnrollment>;

export const DrainRequest = z.strictObject({ gateway_id: GatewayId });

export const GatewayDrain = z.object({ gateway_id: z.string(), state: z.enum(['draining', 'drained']) });
export type GatewayDrain = z.infer<typeof GatewayDrain>;

export const RemoveGatewayRequest = z.strictObject({
  gateway_id: GatewayId,
  force: z.boolean().default(false).describe('Do not drain it first.'),
});
export type RemoveGatewayRequest = z.input<typeof RemoveGatewayRequest>;

export const GatewayRemoval = z.object({
  gateway_id: z.string(),
  state: z.enum(['draining', 'removed']).describe('While it is `draining`, ask again.'),
});
export type GatewayRemoval = z.infer<typeof GatewayRemoval>;
