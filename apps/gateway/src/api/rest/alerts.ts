import { AgentId, AlertPage, AlertQuery, MetricHistory } from '@myrmex/protocol';
import { prometheusContentType } from 'prom-client';
import * as z from 'zod';
import { ANY_PERSON, findInScope, requireTool } from '../../access/rights.ts';
import { GatewayError } from '../../base/errors.ts';
import { type AlertListParts, listAlerts } from '../../features/alerts/alert-list.ts';
import { type PrometheusParts, prometheusPage } from '../../features/metrics/prometheus.ts';
import type { Schedules } from '../../features/schedules/schedules.ts';
import { callerOf } from '../http/permission.ts';
import { at, type Routes, route } from '../http/route-plugin.ts';

export const alertRoutes: Routes<AlertListParts & PrometheusParts & { schedules: Schedules }> = async (app, parts) => {
  const { agents, history, schedules, policy } = parts;

  app.get(
    '/api/alerts',
    route(ANY_PERSON, 'List the alerts in scope, with their pages', { querystring: AlertQuery, response: AlertPage }),
    (request) => listAlerts(parts, callerOf(request), request.query),
  );

  app.get(
    '/api/agents/:id/metrics',
    at(
      'leader',
      route(ANY_PERSON, "A host's polled metrics", { params: z.object({ id: AgentId }), response: MetricHistory }),
    ),
    async (request) => {
      const caller = callerOf(request);
      requireTool(caller, 'get_metrics');
      const { id } = await findInScope(agents, caller, request.params.id);
      return { agent_id: id, poll_seconds: policy().alerts.pollMs / 1000, ...history.of(id) };
    },
  );

  app.get(
    '/metrics',
    {
      config: { permission: { role: 'read-only', unscoped: true } },
      schema: { summary: "The gateway's and the fleet's figures, as Prometheus text" },
    },
    async (request, reply) => {
      if (!policy().alerts.servesMetrics) {
        throw new GatewayError('NOT_FOUND', "this page is off; set metrics_enabled in the gateway's config");
      }
      const page = await prometheusPage(parts, () => schedules.asStored(callerOf(request)));
      return reply.type(prometheusContentType).send(page);
    },
  );
};
