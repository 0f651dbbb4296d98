import type { Principal } from '@myrmex/protocol';
import type { FastifyRequest } from 'fastify';
import { ANY_PERSON, requireRole } from '../../access/rights.ts';
import { GatewayError } from '../../base/errors.ts';
import { newId } from '../../base/id.ts';
import { type Origin, refuseCall } from '../../gate/checks/refusal.ts';
import type { Changes } from '../../store/changes.ts';
import { type CredentialParts, credentialOf } from '../http/credentials.ts';
import { type LeaderRelay, Unrelayed } from '../http/leader-relay.ts';
import { checkProvenance } from '../http/provenance.ts';
import type { Routes } from '../http/route-plugin.ts';
import { gatewayToolNamed } from '../tools/registry.ts';
import { type DiscoveryParts, pointToMetadata } from './discovery.ts';
import { gateRequestOf, type McpParts, toolCallIn } from './tool-call.ts';

type Parts = McpParts & CredentialParts & DiscoveryParts & { changes: Changes; relay: LeaderRelay };

export const mcpRoutes: Routes<Parts> = async (app, parts) => {
  app.addHook('onRequest', async ({ headers, passed }) => {
    await parts.changes.catchUp();
    if (!passed) checkProvenance(headers, parts.setup, parts.policy());
  });

  pointToMetadata(app, parts);

  // People often end the address with a slash. A redirect would not do, since a client need not follow one.
  for (const url of ['/mcp', '/mcp/']) {
    const hide = url !== '/mcp';
    app.post(
      url,
      { config: { permission: 'gate' }, schema: { hide, summary: 'MCP over Streamable HTTP, without sessions' } },
      async (request, reply) => {
        const origin = { via: 'mcp', address: request.ip };
        const caller = await authenticate(parts, request, origin);
        if (Array.isArray(request.body))
          throw new GatewayError('BAD_REQUEST', 'send one message a request, not a batch');
        async function here(unrelayed?: Unrelayed): Promise<unknown> {
          // The SDK builds its schemas as it loads, which a gateway without MCP clients need not wait for.
          const { exchange } = await import('./exchange.ts');
          const context = { parts, caller, authenticate: credentialOf(request, parts).authenticate, origin, unrelayed };
          const response = await exchange(context, request.headers, request.body);
          reply.code(response.status).header('cache-control', 'no-store');
          return response.body ? reply.type('application/json').send(await response.text()) : reply.send();
        }
        const call = toolCallIn(request.body);
        const place = (call && gatewayToolNamed(call.name)?.placeFor(call.arguments ?? {})) ?? 'here';
        return parts.relay
          .serve(request, reply, place, here)
          .catch((error) => (error instanceof Unrelayed ? here(error) : Promise.reject(error)));
      },
    );

    app.route({
      method: ['GET', 'DELETE'],
      url,
      config: { permission: ANY_PERSON },
      schema: { hide, summary: 'Tells an MCP client that there is no stream to open and no session to end' },
      handler: (_request, reply) => {
        const error = { code: -32000, message: 'this server has no streams or sessions; use POST' };
        return reply.code(405).header('allow', 'POST').send({ jsonrpc: '2.0', id: null, error });
      },
    });
  }
};

/** A tool call with a bad token is recorded as the gate records one, with what it asked for. */
async function authenticate(parts: Parts, request: FastifyRequest, origin: Origin): Promise<Principal> {
  try {
    request.caller = await credentialOf(request, parts).authenticate();
    requireRole(request.caller, ANY_PERSON.role, ANY_PERSON.or);
    return request.caller;
  } catch (error) {
    const call = toolCallIn(request.body);
    if (call && error instanceof GatewayError) {
      const upstream = parts.upstreams.addressedBy(call.name);
      const body = upstream ? call : gateRequestOf(call);
      await refuseCall(parts.journal, { callId: newId('call'), origin, body, upstream }, error);
    }
    throw error;
  }
}
