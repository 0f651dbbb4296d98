import type { IncomingHttpHeaders } from 'node:http';
import {
  CallRequest,
  CallResult,
  CallResultQuery,
  ErrorBody,
  Foresight,
  Id,
  splitToolName,
  ToolList,
} from '@myrmex/protocol';
import * as z from 'zod';
import { ANY_PERSON, requireTool } from '../../access/rights.ts';
import { httpStatusOf } from '../../base/errors.ts';
import { newId } from '../../base/id.ts';
import { type ForesightParts, foresightOf } from '../../gate/foresight.ts';
import { listTools } from '../../hosts/tool-list.ts';
import type { Changes } from '../../store/changes.ts';
import type { Upstreams } from '../../upstreams/upstreams.ts';
import { type CredentialParts, credentialOf } from '../http/credentials.ts';
import { withStatus } from '../http/failures.ts';
import { type LeaderRelay, Unrelayed } from '../http/leader-relay.ts';
import { callerOf } from '../http/permission.ts';
import { type Routes, route } from '../http/route-plugin.ts';
import { collect, placeOfResult } from '../tools/ask-tools.ts';
import { ownResult } from '../tools/define-call-tool.ts';
import { CALL_TOOLS, type ToolParts } from '../tools/registry.ts';

const Refusal = z.union([CallResult, ErrorBody]);

type Parts = CredentialParts &
  ToolParts &
  ForesightParts & { changes: Changes; upstreams: Upstreams; relay: LeaderRelay };

export const callRoutes: Routes<Parts> = async (app, parts) => {
  const { gate, relay, policy } = parts;

  app.post(
    '/api/call',
    {
      config: { permission: 'gate' },
      schema: {
        summary: 'Call a tool on a host',
        body: CallRequest,
        response: { 200: CallResult, 202: CallResult, '4xx': Refusal, '5xx': Refusal },
      },
      // The gate checks the body, after the token.
      validatorCompiler: () => (value) => ({ value }),
    },
    async (request, reply) => {
      const { via, authenticate } = credentialOf(request, parts);
      const [body, origin] = [withKeyOf(request.headers, request.body), { via, address: request.ip }];
      const own = CALL_TOOLS.find(({ name }) => name === body?.name);
      const answer = (result: CallResult): CallResult => {
        withStatus(reply, httpStatusFor(result));
        return result;
      };
      if (!own) return answer(await gate.call(authenticate, { body, origin }));
      await parts.changes.catchUp();
      const [place, here] = [own.placeFor({}), () => own.answer(parts, { authenticate, body, origin }).then(answer)];
      if (relay.mayPass(request, place)) {
        const caller = authenticate();
        [request.caller, request.via] = [await caller.catch(() => undefined), via];
        if (!request.caller) return own.answer(parts, { authenticate: () => caller, body, origin }).then(answer);
      }
      return relay.serve(request, reply, place, here).catch((error) => {
        if (!(error instanceof Unrelayed)) throw error;
        return answer(ownResult(newId('call'), splitToolName(own.name)?.tool ?? own.name, error.status, error.info));
      });
    },
  );

  app.post(
    '/api/call/foresee',
    route(ANY_PERSON, 'What would become of a call on a host if it were sent now', {
      body: CallRequest,
      response: Foresight,
    }),
    (request) => {
      // Nothing is logged, so it is only for a token that may read the allowlist anyway.
      requireTool(callerOf(request), 'run_command');
      return foresightOf(parts, callerOf(request), request.body);
    },
  );

  app.get(
    '/api/calls/:id',
    route('read-only', "The result of one of the caller's calls, as far as it is known now", {
      querystring: CallResultQuery,
      params: z.object({ id: Id }),
      response: CallResult,
    }),
    (request, reply) =>
      relay.serve(request, reply, placeOfResult(request.params.id), () =>
        collect(parts, callerOf(request), request.params.id, request.query.wait),
      ),
  );

  app.get(
    '/api/tools',
    route('read-only', 'The tools that the caller may use', { response: ToolList }),
    async (request) => {
      const own = CALL_TOOLS.flatMap((tool) => tool.summary(callerOf(request), parts) ?? []);
      const upstream = parts.upstreams.toolsFor(callerOf(request)).map(({ name, tier, definition }) => {
        return { name, description: definition.description ?? '', tier, input_schema: definition.inputSchema };
      });
      return { tools: [...listTools(callerOf(request), policy()), ...own, ...upstream] };
    },
  );
};

/** The standard puts the header's key in quotes, and most senders do not. The body's key outranks it. */
function withKeyOf(headers: IncomingHttpHeaders, body: CallRequest): CallRequest {
  const header = headers['idempotency-key'];
  if (typeof header !== 'string' || typeof body !== 'object' || body === null) return body;
  const quoted = /^"(.*)"$/.exec(header)?.[1]?.replace(/\\(["\\])/g, '$1');
  return { idempotency_key: quoted ?? header, ...body };
}

/** A call that may have run is never a 4xx or 5xx, which clients and proxies take as leave to retry. */
function httpStatusFor({ status, error }: CallResult): number {
  if (status === 'pending_approval') return 202;
  if (status === 'unreachable') return error?.code === 'AGENT_UNKNOWN' ? 404 : 503;
  return status === 'denied' ? httpStatusOf(error?.code ?? '') : 200;
}
