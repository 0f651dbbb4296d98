import { BlockChange, BlockRequest, CallerList, UnblockRequest } from '@myrmex/protocol';
import type { Blocking } from '../../features/callers/blocking.ts';
import type { KnownCallers } from '../../features/callers/known-callers.ts';
import { callerOf } from '../http/permission.ts';
import { type Routes, route } from '../http/route-plugin.ts';

export const callerRoutes: Routes<{ knownCallers: KnownCallers; blocking: Blocking }> = async (
  app,
  { knownCallers, blocking },
) => {
  const fleetAdmin = { role: 'admin', unscoped: true } as const;

  app.get(
    '/api/callers',
    route(fleetAdmin, 'List everyone who holds a token or has come in, and the blocks', { response: CallerList }),
    () => knownCallers.list(),
  );

  app.post(
    '/api/callers/block',
    route(fleetAdmin, 'Shut a person out, with every credential', { body: BlockRequest, response: BlockChange }),
    (request) => blocking.block(callerOf(request), request.body),
  );

  app.post(
    '/api/callers/unblock',
    route(fleetAdmin, 'Lift a block', { body: UnblockRequest, response: BlockChange }),
    (request) => blocking.unblock(callerOf(request), request.body.name),
  );
};
