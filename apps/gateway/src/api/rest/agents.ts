import type { AuditLog } from '@myrmex/audit/node';
import {
  AgentId,
  AgentPage,
  AgentQuery,
  Enrollment,
  EnrollRequest,
  encodeJoinToken,
  type JoinToken,
  Policy,
  RevokeAgentRequest,
  RevokedAgent,
} from '@myrmex/protocol';
import * as z from 'zod';
import { ANY_PERSON, findInScope, mayUseTool, requireTool } from '../../access/rights.ts';
import { GatewayError } from '../../base/errors.ts';
import { type AgentListParts, listAgents } from '../../hosts/agent-list.ts';
import type { Enrollments } from '../../hosts/enrollments.ts';
import type { Expulsions } from '../../hosts/expulsions.ts';
import type { LeaseBook } from '../../hosts/lease-book.ts';
import type { Policies } from '../../hosts/policies.ts';
import type { CallStore } from '../../store/calls.ts';
import { callerOf } from '../http/permission.ts';
import { type Routes, route } from '../http/route-plugin.ts';

/** Where agents find this gateway, and which certificate they will see there. */
export type JoinAddress = Pick<JoinToken, 'url' | 'cert_pin' | 'trust_ca'>;

interface Parts extends AgentListParts {
  enrollments: Enrollments;
  expulsions: Expulsions;
  policies: Policies;
  leaseBook: LeaseBook;
  calls: CallStore;
  log: AuditLog;
  joinAddress: () => JoinAddress;
}

export const agentRoutes: Routes<Parts> = async (app, parts) => {
  const { agents, enrollments, expulsions, fleet, policies, leaseBook, calls, log, joinAddress } = parts;
  const fleetAdmin = { role: 'admin', unscoped: true } as const;

  app.get(
    '/api/agents',
    route(ANY_PERSON, 'List the agents in scope', { querystring: AgentQuery, response: AgentPage }),
    (request) => listAgents(parts, callerOf(request), request.query),
  );

  app.get(
    '/api/agents/:id/policy',
    route(ANY_PERSON, "A host's allowlist, as it last said", { params: z.object({ id: AgentId }), response: Policy }),
    async (request) => {
      const caller = callerOf(request);
      if (!mayUseTool(caller, 'list_commands')) requireTool(caller, 'run_command');
      const agent = await findInScope(agents, caller, request.params.id);
      return { allowed_commands: (await policies.require(agent)).entries };
    },
  );

  app.post(
    '/api/enroll/token',
    route(fleetAdmin, 'Make a single-use join token', { body: EnrollRequest, response: Enrollment }),
    async (request) => {
      const { agent_id, tags } = request.body;
      const { secret, expires_at } = await enrollments.invite(agent_id, tags, callerOf(request).name);
      const join_token = encodeJoinToken({ ...joinAddress(), agent_id, gateway_key: log.key.publicKey, secret });
      return { join_token, agent_id, expires_at };
    },
  );

  app.post(
    '/api/agents/revoke',
    route(fleetAdmin, 'Revoke an agent and cut its tunnel', { body: RevokeAgentRequest, response: RevokedAgent }),
    async (request) => {
      const { agent_id } = request.body;
      const session_dropped = fleet.get(agent_id) !== undefined;
      if (!(await enrollments.revoke(agent_id, callerOf(request).name))) {
        throw new GatewayError('AGENT_UNKNOWN', `no agent "${agent_id}" is enrolled; see "myrmex agent list"`);
      }
      await expulsions.expel(agent_id);
      // A host that takes over the id knows nothing of them, and would say that they never ran.
      await calls.abandon(agent_id);
      return { agent_id, session_dropped, leases: leaseBook.of(agent_id).length };
    },
  );
};
