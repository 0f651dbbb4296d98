import { AcceptedTools, AcceptToolsRequest, HeldTools, UpstreamName } from '@myrmex/protocol';
import * as z from 'zod';
import { GatewayError } from '../../base/errors.ts';
import type { Pins } from '../../upstreams/pins.ts';
import type { Upstreams } from '../../upstreams/upstreams.ts';
import { callerOf } from '../http/permission.ts';
import { type Routes, route } from '../http/route-plugin.ts';

export const upstreamRoutes: Routes<{ upstreams: Upstreams; pins: Pins }> = async (app, { upstreams, pins }) => {
  const fleetAdmin = { role: 'admin', unscoped: true } as const;
  const params = z.object({ name: UpstreamName });

  function known({ name }: { name: string }): string {
    if (upstreams.get(name)) return name;
    throw new GatewayError('NOT_FOUND', `there is no upstream server "${name}"; see "myrmex upstream list"`);
  }

  app.get(
    '/api/upstreams/:name/held',
    route(fleetAdmin, "An upstream server's tools that are new or have changed", { params, response: HeldTools }),
    async (request) => pins.heldOf(known(request.params)),
  );

  app.post(
    '/api/upstreams/:name/accept',
    route(fleetAdmin, 'Accept held tools, as they were shown', {
      params,
      body: AcceptToolsRequest,
      response: AcceptedTools,
    }),
    async (request) => ({ accepted: await pins.accept(known(request.params), request.body.digest, callerOf(request)) }),
  );
};
