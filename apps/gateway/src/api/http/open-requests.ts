import type { ServerResponse } from 'node:http';
import type { FastifyInstance } from 'fastify';

/** An orchestrator always has one of these open, and sends another if it fails. */
const CLAIM_ROUTE = '/api/jobs/claim';

/**
 * Prepares a server for being drained. From then on each answer ends its connection, so that no client is left with one
 * that closes under its next request. Gives a function that waits for the requests that are open when it is called.
 */
export function followRequests(app: FastifyInstance, membership: { isDraining: boolean }): () => Promise<unknown> {
  const open = new Set<ServerResponse>();
  app.addHook('onRequest', ({ routeOptions }, { raw }, done) => {
    if (routeOptions.url !== CLAIM_ROUTE && !raw.destroyed) open.add(raw.once('close', () => open.delete(raw)));
    done();
  });
  app.addHook('onSend', ({ passed }, reply, _body, done) => {
    // Another gateway knows when to stop sending.
    if (membership.isDraining && !passed) reply.header('connection', 'close');
    done();
  });
  return () => Promise.all([...open].map((raw) => new Promise((resolve) => raw.once('close', resolve))));
}
