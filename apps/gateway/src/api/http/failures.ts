import { parseInput } from '@myrmex/config';
import { codeOf, errorInfo, LIMITS, shorten } from '@myrmex/protocol';
import type { FastifyError, FastifyInstance, FastifyReply } from 'fastify';
import type { Logger } from 'pino';
import type * as z from 'zod';
import { GatewayError, httpStatusOf, refusalOf } from '../../base/errors.ts';
import { recordRefusal, wasRecorded } from '../../gate/checks/refusal.ts';
import type { Journal } from '../../store/journal.ts';
import { HIVE_ROUTES } from './hive-routes.ts';

/** Every failure leaves as `{error: {code, message}}`, and every refusal is recorded. */
export function handleFailures(app: FastifyInstance, { journal, logger }: { journal: Journal; logger: Logger }): void {
  app.setNotFoundHandler((request, reply) => {
    // Hive's clients put their token into the query.
    const [path = ''] = request.url.split('?', 1);
    const advice = HIVE_ROUTES.get(path) ?? 'see /api/openapi.json';
    const message = `there is no route ${request.method} ${shorten(path, 200)}; ${advice}`;
    return reply.code(404).send({ error: errorInfo('NOT_FOUND', message) });
  });

  app.setErrorHandler<FastifyError>(async (thrown, request, reply) => {
    const error = translate(thrown);
    if (error.code === 'INTERNAL') logger.error(thrown);
    const status = httpStatusOf(error.code);
    if (status !== 404 && status < 500 && !wasRecorded(error)) {
      const route = `${request.method} ${request.routeOptions.url}`;
      await recordRefusal(journal, 'request.denied', request.caller, error, { route, address: request.ip });
    }
    return withStatus(reply, status).send({ error: error.info });
  });
}

/** Holds a part of a request to its route's schema. The type provider's own would answer in zod's words. */
export function validatorFor({ schema }: { schema: z.ZodType }): (data: unknown) => { value?: unknown; error?: Error } {
  return (data) => {
    const parsed = parseInput(schema, data);
    if (parsed.success) return { value: parsed.data };
    const issues = parsed.error.issues.map(({ path, message }) => `${path.join('/') || 'request'}: ${message}`);
    return { error: new GatewayError('BAD_REQUEST', shorten(issues.slice(0, 5).join('; '), 2000)) };
  };
}

export function withStatus(reply: FastifyReply, status: number): FastifyReply {
  if (status === 401) reply.header('www-authenticate', 'Bearer');
  return reply.code(status);
}

function translate(error: FastifyError): GatewayError {
  const refusal = refusalOf(error);
  if (refusal) return refusal;
  if (codeOf(error) === 'FST_ERR_CTP_BODY_TOO_LARGE') {
    return new GatewayError('TOO_LARGE', `the request is larger than the limit of ${LIMITS.body_bytes} bytes`);
  }
  const { statusCode = 500, message } = error;
  if (statusCode < 500) return new GatewayError('BAD_REQUEST', shorten(message, 500));
  return new GatewayError('INTERNAL', 'the gateway met an unexpected error; its output has the details');
}
