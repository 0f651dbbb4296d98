import * as api from '@myrmex/protocol';
import { type Cancellable, type Requests, route } from '../http/requests.ts';
import { CALL_DEADLINE_MS } from './patience.ts';

/** The gateways, the hosts and their alerts. */
export function fleetRoutes(http: Requests) {
  return {
    status(): Promise<api.Status> {
      return http.get('/api/status', {}, api.Status);
    },

    /** Ollama may have to load each model first. */
    async modelContexts(): Promise<api.GatewayCheckup['contexts']> {
      const response = api.GatewayCheckup.pick({ contexts: true });
      return (await http.get('/api/model-contexts', {}, response, { deadlineMs: CALL_DEADLINE_MS })).contexts;
    },

    listGateways(): Promise<api.GatewayList> {
      return http.get('/api/gateways', {}, api.GatewayList);
    },

    enrollGateway(gatewayId: string): Promise<api.GatewayEnrollment> {
      return http.post('/api/gateways/enroll', { gateway_id: gatewayId }, api.GatewayEnrollment);
    },

    /** The list of gateways shows when it is done. */
    drainGateway(gatewayId: string): Promise<api.GatewayDrain> {
      return http.post('/api/gateways/drain', { gateway_id: gatewayId }, api.GatewayDrain);
    },

    /** Ask again while the answer is `draining`. */
    removeGateway(request: api.RemoveGatewayRequest): Promise<api.GatewayRemoval> {
      return http.post('/api/gateways/remove', request, api.GatewayRemoval);
    },

    agentPage(query: Partial<api.AgentQuery> = {}, { signal }: Cancellable = {}): Promise<api.AgentPage> {
      return http.get('/api/agents', query, api.AgentPage, { signal });
    },

    async listAgents({ tag }: { tag?: string } = {}): Promise<api.AgentSummary[]> {
      const agents: api.AgentSummary[] = [];
      let after: string | undefined;
      for (;;) {
        const page = await this.agentPage({ tag, after });
        agents.push(...page.agents);
        if (page.next === null) return agents;
        after = http.advance(after, page.next);
      }
    },

    agentMetrics(agentId: string): Promise<api.MetricHistory> {
      return http.get(route`/api/agents/${agentId}/metrics`, {}, api.MetricHistory);
    },

    agentPolicy(agentId: string): Promise<api.Policy> {
      return http.get(route`/api/agents/${agentId}/policy`, {}, api.Policy);
    },

    enrollAgent(request: api.EnrollRequest): Promise<api.Enrollment> {
      return http.post('/api/enroll/token', request, api.Enrollment);
    },

    revokeAgent(agentId: string): Promise<api.RevokedAgent> {
      return http.post('/api/agents/revoke', { agent_id: agentId }, api.RevokedAgent);
    },

    listAlerts(query: Partial<api.AlertQuery> = {}): Promise<api.AlertPage> {
      return http.get('/api/alerts', query, api.AlertPage);
    },
  };
}
