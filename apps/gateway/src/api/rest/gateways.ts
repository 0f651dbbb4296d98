import { TLSSocket } from 'node:tls';
import {
  EnrollGatewayRequest,
  GatewayEnrollment,
  GatewayList,
  GatewayRemoval,
  RemoveGatewayRequest,
} from '@myrmex/protocol';
import { ANY_PERSON } from '../../access/rights.ts';
import type { Setup } from '../../base/settings.ts';
import { type GatewayListParts, listGateways } from '../../features/gateways/gateway-list.ts';
import type { Invitations } from '../../features/gateways/invitations.ts';
import { encodeGatewayToken, JOIN_PATH, JoinAnswer, JoinRequest } from '../../features/gateways/join-protocol.ts';
import type { Removals } from '../../features/gateways/removals.ts';
import { callerOf } from '../http/permission.ts';
import { type Routes, route } from '../http/route-plugin.ts';
import { loadCertificate } from '../http/tls.ts';
import type { JoinAddress } from './agents.ts';

interface Parts extends GatewayListParts {
  invitations: Invitations;
  removals: Removals;
  setup: Setup;
  joinAddress: () => JoinAddress;
}

export const gatewayRoutes: Routes<Parts> = async (app, parts) => {
  const { invitations, removals, setup, joinAddress } = parts;
  const fleetAdmin = { role: 'admin', unscoped: true } as const;

  app.get(
    '/api/gateways',
    route({ ...ANY_PERSON, unscoped: true }, 'List the gateways', { response: GatewayList }),
    () => listGateways(parts, joinAddress().url),
  );

  app.post(
    '/api/gateways/enroll',
    route(fleetAdmin, "Make a gateway's single-use join token", {
      body: EnrollGatewayRequest,
      response: GatewayEnrollment,
    }),
    async (request) => {
      const { gateway_id } = request.body;
      const { expires_at, ...invitation } = await invitations.invite(gateway_id, callerOf(request).name);
      const join_token = encodeGatewayToken({ url: joinAddress().url, gateway_id, ...invitation });
      return { join_token, gateway_id, expires_at };
    },
  );

  app.post(
    '/api/gateways/remove',
    route(fleetAdmin, 'Drain a gateway, then remove it', { body: RemoveGatewayRequest, response: GatewayRemoval }),
    (request) => removals.advance({ ...request.body, caller: callerOf(request).name }),
  );

  // It is answered only inside a channel that a join token has opened, so it is no part of the API.
  const joining = route('public', 'Redeem a join token', { body: JoinRequest, response: JoinAnswer });
  app.post(JOIN_PATH, { ...joining, schema: { ...joining.schema, hide: true } }, async ({ socket, body }) => {
    const certificate = setup.tls === 'self-made' ? await loadCertificate(setup) : undefined;
    return { ...(await invitations.redeem(socket instanceof TLSSocket ? socket : undefined, body)), certificate };
  });
};
