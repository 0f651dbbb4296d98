import * as z from 'zod';

export const DrainRequest = z.strictObject({ gateway_id: z.string().min(1).max(200) });
export type DrainRequest = z.infer<typeof DrainRequest>;

export const GatewayDrain = z.object({ gateway_id: z.string(), state: z.enum(['draining', 'drained']) });
export type GatewayDrain = z.infer<typeof GatewayDrain>;
