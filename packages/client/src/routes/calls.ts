import * as api from '@myrmex/protocol';
import { ClientError, callWithoutAnswer } from '../http/client-error.ts';
import { type Cancellable, type Requests, route } from '../http/requests.ts';
import { CALL_DEADLINE_MS, READING, WAITING_FOR_HOSTS } from './patience.ts';

/** Tools, calls and asks, and the ways to end what a call began. */
export function callRoutes(http: Requests) {
  return {
    listTools(): Promise<api.ToolList> {
      return http.get('/api/tools', {}, api.ToolList);
    },

    heldTools(server: string): Promise<api.HeldTools> {
      return http.get(route`/api/upstreams/${server}/held`, {}, api.HeldTools);
    },

    acceptTools(server: string, digest: string): Promise<api.AcceptedTools> {
      return http.post(route`/api/upstreams/${server}/accept`, { digest }, api.AcceptedTools);
    },

    /** Rejects only for a malformed request. A refusal, an unreachable gateway and a lost answer are all results. */
    async call(request: api.CallRequest, { signal }: Cancellable = {}): Promise<api.CallResult> {
      try {
        return await http.post('/api/call', request, () => api.CallResult, { signal, ...WAITING_FOR_HOSTS });
      } catch (error) {
        if (!(error instanceof ClientError) || error.fate === 'rejected') throw error;
        return callWithoutAnswer(request, error);
      }
    },

    foreseeCall(request: api.CallRequest): Promise<api.Foresight> {
      return http.post('/api/call/foresee', request, api.Foresight, READING);
    },

    /** The gateway holds its answer for up to `wait` seconds while the call awaits approval, and then while it runs. */
    callResult(callId: string, { wait, signal }: Cancellable & { wait?: number } = {}): Promise<api.CallResult> {
      const patience = { signal, deadlineMs: (wait ?? 0) * 1000 + CALL_DEADLINE_MS };
      return http.get(route`/api/calls/${callId}`, { wait }, api.CallResult, patience);
    },

    startAsk(request: api.AskRequest): Promise<api.Ask> {
      return http.post('/api/asks', request, api.Ask);
    },

    /** The gateway holds its answer for up to `wait` seconds, until the ask has ended. */
    ask(id: string, wait = 0): Promise<api.Ask> {
      return http.get(route`/api/asks/${id}`, { wait }, api.Ask);
    },

    stopAsk(id: string): Promise<api.Ask> {
      return http.post(route`/api/asks/${id}/stop`, {}, api.Ask, WAITING_FOR_HOSTS);
    },

    listLeases({ agent }: { agent?: string } = {}): Promise<api.LeaseList> {
      return http.get('/api/leases', { agent }, api.LeaseList);
    },

    /** A failed undo is a result, with `ok` false. */
    releaseLease(request: api.ReleaseRequest): Promise<api.HostLeaseEnding> {
      return http.post('/api/leases/release', request, api.HostLeaseEnding, WAITING_FOR_HOSTS);
    },

    halt(request: api.HaltRequest): Promise<api.HaltReport> {
      return http.post('/api/halt', request, api.HaltReport, WAITING_FOR_HOSTS);
    },

    clearHalt(request: api.ClearHaltRequest): Promise<api.ClearedHalts> {
      return http.post('/api/halt/clear', request, api.ClearedHalts);
    },
  };
}
