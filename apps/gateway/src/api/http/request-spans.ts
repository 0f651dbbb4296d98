import { COMMAND_HEADER, readCommandHeader } from '@myrmex/protocol';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import * as z from 'zod';
import type { Span } from '../../base/tracer.ts';
import type { OtlpTracer, Scope } from '../../features/tracing/otlp-tracer.ts';

const McpMessage = z.object({ params: z.object({ _meta: z.object({ traceparent: z.string() }) }) });

/**
 * Puts what a request starts beneath its caller's span. The request has no span of its own, so polls and strangers send
 * nothing to the collector. `tracestate` and `baggage` are never read.
 */
export function followTraces(app: FastifyInstance, tracer: OtlpTracer): void {
  const commands = new WeakMap<FastifyRequest, { scope: Scope; span: Span; command: string }>();

  app.addHook('preHandler', (request, _reply, done) => {
    if (request.method !== 'POST' || request.routeOptions.config.permission === 'job') return done();
    const parent = callersSpan(request, tracer);
    const cli = readCommandHeader(request.headers[COMMAND_HEADER]);
    if (!cli) return tracer.under(parent, done);
    const opened = parent ? tracer.open(parent) : tracer.openTrace(cli.traceId);
    // The command gives its age and not its start, since its clock may be wrong.
    const span = { ...opened, startMs: opened.startMs - cli.ageMs };
    const scope = { span, isUsed: false };
    commands.set(request, { scope, span, command: cli.command });
    tracer.within(scope, done);
  });

  app.addHook('onSend', (request, _reply, _payload, done) => {
    const cli = commands.get(request);
    commands.delete(request);
    if (cli?.scope.isUsed) tracer.end(cli.span, 'myrmex.cli', { command: cli.command });
    done();
  });
}

/** A message's own `traceparent` outranks that of the connection, unless another gateway has passed the request on. */
function callersSpan({ headers, body, passed, routeOptions }: FastifyRequest, tracer: OtlpTracer): Span | undefined {
  const inHeader = tracer.spanIn(headers.traceparent);
  if (!routeOptions.url?.startsWith('/mcp') || (passed && inHeader)) return inHeader;
  return tracer.spanIn(McpMessage.safeParse(body).data?.params._meta.traceparent) ?? inHeader;
}
