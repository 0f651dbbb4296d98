import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { silentEnding } from '@myrmex/protocol';
import { onTestFinished } from 'vitest';
import { serveChannels } from '../support/channel.ts';

const TIME = '2026-01-02T03:04:05.678Z';
const CALLER = { token_id: 't1', name: 'alice', role: 'admin', agents: [], tags: [], tools: [] };
export const STATUS = {
  gateway: { id: 'g1', version: '0.1.0' },
  caller: CALLER,
  agents: { online: 1, offline: 0 },
  pending_approvals: 0,
  halts: [],
  leases: { open: 0, failed: 0 },
  alarms: [],
};

export function callResult(fields = {}) {
  return { call_id: 'c1', agent_id: 'web-1', tool: 'run_command', ...silentEnding('success'), receipts: [], ...fields };
}

export function agentSummary(id, fields = {}) {
  const unknown = { last_seen: null, hostname: null, os: null, version: null, policy_hash: null };
  return { id, state: 'online', tags: [], public_key: 'a'.repeat(64), enrolled_at: TIME, ...unknown, ...fields };
}

export function approval(fields = {}) {
  const call = { agent_id: 'web-1', tool: 'run_command', arguments: {}, argv: ['uptime'], tier: 'chaos' };
  const undecided = { approver: null, ended_by: null, reason: null, max_uses: 1, uses: 0 };
  const times = { created_at: TIME, expires_at: TIME };
  return {
    id: 'a1',
    kind: 'call',
    state: 'pending',
    requester: 'bob',
    calls: [call],
    call_id: 'c1',
    ...undecided,
    ...times,
    ...fields,
  };
}

export function refusal(httpStatus, code, message = 'no') {
  return { httpStatus, error: { code, message } };
}

/** Gives answers that a sound gateway rarely does. A route is a body, or a function from the request to one. */
export async function stubGateway(routes = {}, tokens = ['secret']) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const { pathname, searchParams } = new URL(incoming.url, 'http://stub');
    const body = await text(incoming);
    const token = incoming.headers.authorization?.replace('Bearer ', '');
    const request = { path: pathname, query: Object.fromEntries(searchParams), token, body: body && JSON.parse(body) };
    requests.push(request);
    const route = { '/api/status': STATUS, ...routes }[pathname] ?? refusal(404, 'NOT_FOUND');
    const { httpStatus = 200, ...answer } = typeof route === 'function' ? await route(request) : route;
    response.writeHead(httpStatus).end(JSON.stringify(answer));
  });
  serveChannels(server, { tokens });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = () => server.close().closeAllConnections();
  onTestFinished(stop);
  const url = `http://127.0.0.1:${server.address().port}`;
  return { url, requests, stop, env: { MYRMEX_URL: url, MYRMEX_TOKEN: 'secret' } };
}
