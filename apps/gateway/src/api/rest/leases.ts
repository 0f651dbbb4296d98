import {
  ClearedHalts,
  ClearHaltRequest,
  HaltReport,
  HaltRequest,
  HostLeaseEnding,
  LeaseList,
  LeaseQuery,
  ReleaseRequest,
} from '@myrmex/protocol';
import { ANY_PERSON, requireTier, requireTool } from '../../access/rights.ts';
import type { FaultControls } from '../../gate/fault-controls.ts';
import { callerOf } from '../http/permission.ts';
import { evenWithoutDatabase, type Routes, route } from '../http/route-plugin.ts';

export const leaseRoutes: Routes<{ faultControls: FaultControls }> = async (app, { faultControls }) => {
  app.get(
    '/api/leases',
    evenWithoutDatabase(
      route(ANY_PERSON, 'List the leases of the hosts in scope', { querystring: LeaseQuery, response: LeaseList }),
    ),
    async (request) => {
      requireTool(callerOf(request), 'run_command');
      return { leases: await faultControls.leases(callerOf(request), request.query.agent) };
    },
  );

  app.post(
    '/api/leases/release',
    evenWithoutDatabase(route('operator', 'End a lease', { body: ReleaseRequest, response: HostLeaseEnding })),
    (request) => {
      requireTool(callerOf(request), 'run_command');
      requireTier(callerOf(request), 'write');
      return faultControls.release(callerOf(request), request.body);
    },
  );

  app.post(
    '/api/halt',
    evenWithoutDatabase(
      route('operator', 'Abort leases, stop runs, and refuse faults or all but reads', {
        body: HaltRequest.nullish(),
        response: HaltReport,
      }),
    ),
    (request) => faultControls.halt(callerOf(request), request.body ?? {}),
  );

  app.post(
    '/api/halt/clear',
    route('operator', 'End one halt', { body: ClearHaltRequest.nullish(), response: ClearedHalts }),
    (request) => faultControls.clear(callerOf(request), request.body ?? {}),
  );
};
