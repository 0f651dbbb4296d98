import { DrainRequest, GatewayDrain } from '@myrmex/protocol';
import { type DrainParts, orderDrain } from '../../peers/draining.ts';
import { callerOf } from '../http/permission.ts';
import { type Routes, route } from '../http/route-plugin.ts';

export const drainRoutes: Routes<DrainParts> = async (app, parts) => {
  app.post(
    '/api/gateways/drain',
    route({ role: 'admin', unscoped: true }, "Begin to give a gateway's hosts and work to the others", {
      body: DrainRequest,
      response: GatewayDrain,
    }),
    async (request) => {
      const { id, state } = await orderDrain(parts, request.body.gateway_id, callerOf(request).name);
      return { gateway_id: id, state: state === 'drained' ? 'drained' : 'draining' } as const;
    },
  );
};
