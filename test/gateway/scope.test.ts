import { readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { shareFleet } from '../support/fleet.ts';
import { METADATA_PATHS, SIGN_IN_PATHS } from '../support/login.ts';
import { callOverHttp } from '../support/mcp.ts';
import { until } from '../support/processes.ts';

const allowed_commands = [{ name: 'true' }, { name: 'echo', args_regex: '.*', tier: 'chaos' }];
const other = {};

// The other host has a history of every kind: calls, a waiting request and an alarm.
const fleet = shareFleet(
  { allowed_commands, tags: ['mine'], gateway: { require_approval_tiers: ['chaos'] } },
  async (started) => {
    const agent = await started.addAgent('hidden-db', { allowed_commands, tags: ['hidden-tag'] });
    other.call = await started.call(['true'], { agent: 'hidden-db' });
    other.held = await started.call(['echo', 'hidden-argument'], { agent: 'hidden-db' });
    await started.call(['echo', 'own-argument']);
    await agent.stop();
    writeFileSync(agent.logPath, `${readFileSync(agent.logPath, 'utf8').split('\n')[0]}\n`);
    await agent.start();
    await until(async () => (await started.api('/api/status')).body.alarms.length > 0);
  },
);

async function routes() {
  const { paths } = (await fleet.api('/api/openapi.json')).body;
  return Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, route]) => ({
      path,
      method: method.toUpperCase(),
      permission: route['x-permission'],
    })),
  );
}

describe.each([{ agents: ['web-1'] }, { tags: ['mine'] }])('an admin token scoped to %j', (scope) => {
  const issue = async () => (await fleet.issue({ role: 'admin', ...scope })).token;

  it('sees nothing of another host on any route, where an unscoped one does', async () => {
    const paths = (await routes()).filter(({ method }) => method === 'GET').map(({ path }) => path);
    const queries = [
      '/api/approvals?state=all',
      '/api/agents?tag=hidden-tag',
      '/api/agents?after=a&limit=1',
      '/api/agents?q=hidden&state=online',
      '/api/audit/entries?agent=web-1',
      '/api/audit/log?agent=web-1',
      '/api/audit/heads?agent=web-1',
      '/api/audit/heads?witness=web-1',
    ];
    async function everything(token) {
      const answers = await Promise.all([...paths, ...queries].map((path) => fleet.api(path, { token })));
      const texts = answers.map(({ text, body }) => (typeof body?.data === 'string' ? atob(body.data) : text));
      return [...texts, JSON.stringify(await callOverHttp(fleet, token, 'list_agents', {}))].join('\n');
    }
    const token = await issue();

    expect(await everything(fleet.adminToken)).toMatch(/hidden-db.*hidden-argument/s);
    const seen = await everything(token);
    expect(seen).toContain('own-argument');
    expect(seen).not.toMatch(/hidden-(db|tag|argument)/);
    expect((await fleet.api('/api/status', { token })).body).toMatchObject({
      agents: { online: 1, offline: 0 },
      pending_approvals: 1,
      alarms: [],
    });
  });

  it('cannot tell another host, its calls or its requests from ones that do not exist', async () => {
    const token = await issue();
    async function probe(agent, callId, approvalId) {
      const answers = await Promise.all([
        ...['identity?agent', 'log?agent', 'entries?agent', 'heads?agent', 'heads?witness'].map((path) =>
          fleet.api(`/api/audit/${path}=${agent}`, { token }),
        ),
        fleet.api('/api/call', { token, body: { name: `${agent}__list_commands` } }),
        fleet.api(`/api/calls/${callId}`, { token }),
        fleet.api('/api/approvals', { token, body: { id: approvalId, decision: 'reject' } }),
        fleet.api('/api/enroll/token', { token, body: { agent_id: agent } }),
        fleet.api('/api/agents/revoke', { token, body: { agent_id: agent } }),
      ]);
      return answers.map(
        ({ status, text }) => `${status} ${text.replaceAll(agent, 'AGENT').replace(/(call|apr)_[0-9a-f]{20}/g, 'ID')}`,
      );
    }

    const real = await probe('hidden-db', other.call.call_id, other.held.approval_id);
    expect(real).toEqual(await probe('no-such-host', `call_${'0'.repeat(20)}`, `apr_${'0'.repeat(20)}`));
    expect(real.filter((answer) => !/^40[34] /.test(answer))).toEqual([]);
  });
});

describe('every route', () => {
  it('declares a permission, and all but the public ones refuse a request without a token', async () => {
    const all = await routes();
    expect(all.filter(({ permission }) => !permission)).toEqual([]);

    const open = [];
    for (const { path, method } of all) {
      const { status } = await fleet.api(path.replace(/\{\w+\}/g, 'x'), {
        token: null,
        method,
        body: method === 'POST' ? {} : undefined,
      });
      if (status !== 401) open.push(path);
    }
    const forLogins = ['/api/session', '/api/session/end', ...METADATA_PATHS, ...SIGN_IN_PATHS];
    expect(new Set(open)).toEqual(new Set(['/healthz', '/readyz', '/api/openapi.json', ...forLogins]));
  });
});
