import { IncomingMessage } from 'node:http';
import { TLSSocket, type TlsOptions } from 'node:tls';
import swagger from '@fastify/swagger';
import { LIMITS, messageOf, parseExactJson, VERSION } from '@myrmex/protocol';
import { CHANNEL_PROTOCOL } from '@myrmex/protocol/node';
import { type FastifyInstance, type FastifyRequest, fastify } from 'fastify';
import { jsonSchemaTransform, serializerCompiler } from 'fastify-type-provider-zod';
import { pageRoutes } from '../api/dashboard/page-routes.ts';
import { proveAnswers, sessionRoutes } from '../api/dashboard/session-routes.ts';
import { handleFailures, validatorFor } from '../api/http/failures.ts';
import type { LeaderRelay } from '../api/http/leader-relay.ts';
import { followRequests } from '../api/http/open-requests.ts';
import { enforcePermissions } from '../api/http/permission.ts';
import { followTraces } from '../api/http/request-spans.ts';
import type { Routes } from '../api/http/route-plugin.ts';
import { discoveryRoutes } from '../api/mcp/discovery.ts';
import { mcpRoutes } from '../api/mcp/routes.ts';
import { agentRoutes, type JoinAddress } from '../api/rest/agents.ts';
import { alertRoutes } from '../api/rest/alerts.ts';
import { approvalRoutes } from '../api/rest/approvals.ts';
import { askRoutes } from '../api/rest/asks.ts';
import { auditRoutes } from '../api/rest/audit.ts';
import { auditSearchRoutes } from '../api/rest/audit-search.ts';
import { benchmarkRoutes } from '../api/rest/benchmarks.ts';
import { blobRoutes } from '../api/rest/blobs.ts';
import { bundleRoutes } from '../api/rest/bundles.ts';
import { callerRoutes } from '../api/rest/callers.ts';
import { callRoutes } from '../api/rest/calls.ts';
import { campaignRoutes } from '../api/rest/campaigns.ts';
import { draftRoutes } from '../api/rest/drafts.ts';
import { drainRoutes } from '../api/rest/drains.ts';
import { exploreJobRoutes } from '../api/rest/explore-jobs.ts';
import { extractRoutes } from '../api/rest/extracts.ts';
import { gatewayRoutes } from '../api/rest/gateways.ts';
import { huntRoutes } from '../api/rest/hunts.ts';
import { jobRoutes } from '../api/rest/jobs.ts';
import { leaseRoutes } from '../api/rest/leases.ts';
import { scheduleRoutes } from '../api/rest/schedules.ts';
import { signInRoutes } from '../api/rest/sign-in.ts';
import { statusRoutes } from '../api/rest/status.ts';
import { tokenRoutes } from '../api/rest/tokens.ts';
import { upstreamRoutes } from '../api/rest/upstreams.ts';
import { GatewayError } from '../base/errors.ts';
import type { Schedules } from '../features/schedules/schedules.ts';
import type { Services } from './services.ts';

const SERVED = ['websocket', CHANNEL_PROTOCOL];

const utf8 = new TextDecoder('utf-8', { fatal: true });

type AppParts = Services & {
  joinAddress: () => JoinAddress;
  schedules: Schedules;
  dashboardFolder: string;
  relay: LeaderRelay;
  whyUnready: () => string | undefined;
};

const ROUTES: Routes<AppParts>[] = [
  statusRoutes,
  callRoutes,
  agentRoutes,
  gatewayRoutes,
  alertRoutes,
  approvalRoutes,
  askRoutes,
  leaseRoutes,
  campaignRoutes,
  draftRoutes,
  drainRoutes,
  benchmarkRoutes,
  scheduleRoutes,
  blobRoutes,
  bundleRoutes,
  jobRoutes,
  exploreJobRoutes,
  huntRoutes,
  tokenRoutes,
  upstreamRoutes,
  callerRoutes,
  auditRoutes,
  auditSearchRoutes,
  extractRoutes,
  mcpRoutes,
  discoveryRoutes,
  sessionRoutes,
  signInRoutes,
  pageRoutes,
];

interface App {
  app: FastifyInstance;
  /** Waits for the requests that are open now, where there are gateways to drain to. */
  requestsEnded: () => Promise<unknown>;
}

export async function buildApp(services: AppParts, tls: TlsOptions | undefined): Promise<App> {
  const app: FastifyInstance = fastify({
    https: tls ? { ...tls, IncomingMessage: IncomingRequest } : null,
    ...{ http: { IncomingMessage: IncomingRequest } },
    bodyLimit: LIMITS.body_bytes,
    requestTimeout: 60_000,
  });
  // A channel comes by a second time, as the TLS socket around a connection that is counted already.
  app.server.on('connection', (socket) => socket instanceof TLSSocket || services.strangers.admit(socket));
  app.setValidatorCompiler(validatorFor);
  app.setSerializerCompiler(serializerCompiler);
  // Every body is JSON whatever its label says, so that a plain `curl -d` works. A form on another site can
  // send such a body too, so the cookie counts only with a header that no other site can send: see requireOwnPage.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, async (request: FastifyRequest, body: Buffer) => {
    request.bytes = body;
    return parseBody(body);
  });
  app.addHook('onRequest', async (_request, reply) => {
    reply.headers({ 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' });
  });
  const requestsEnded = services.membership.isShared ? followRequests(app, services.membership) : async () => {};
  handleFailures(app, services);
  services.relay.attach(app);
  enforcePermissions(app, services);
  proveAnswers(app, services.sessionCookie);
  if (services.tracer) followTraces(app, services.tracer);

  await app.register(swagger, {
    openapi: {
      openapi: '3.1.0',
      info: { title: 'Myrmex gateway', version: VERSION },
      components: { securitySchemes: { bearer: { type: 'http', scheme: 'bearer' } } },
    },
    transform: jsonSchemaTransform,
  });
  for (const routes of ROUTES) await app.register(routes, services);
  return { app, requestsEnded };
}

function parseBody(body: Buffer): unknown {
  try {
    return body.length === 0 ? undefined : parseExactJson(utf8.decode(body));
  } catch (error) {
    // A syntax error quotes the body, which is no text for an audit log.
    const position = /at position \d+/.exec(messageOf(error))?.[0] ?? '';
    const message = error instanceof RangeError ? error.message : `the body is not valid JSON in UTF-8 ${position}`;
    throw new GatewayError('BAD_REQUEST', message.trim());
  }
}

/**
 * Once a server listens for upgrades, Node.js 20 hands it every request that offers one. Java's client and
 * `curl --http2` offer h2c with ordinary requests, which must reach their routes.
 */
class IncomingRequest extends IncomingMessage {
  declare offersUpgrade: boolean | null;

  get upgrade(): boolean {
    return this.offersUpgrade === true && SERVED.includes(this.headers.upgrade?.toLowerCase() ?? '');
  }

  set upgrade(offered: boolean | null) {
    this.offersUpgrade = offered;
  }
}
