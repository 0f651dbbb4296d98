import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROLES } from '@myrmex/protocol';
import { describe, expect, it } from 'vitest';
import { shareFleet } from '../support/fleet.ts';
import { callOverHttp, message, post } from '../support/mcp.ts';

// The holders are spelt out, so that a mistake in how roles build on each other cannot hide here.
const OPERATORS = ['operator', 'approver', 'admin'];
const CALLERS = ['read-only', ...OPERATORS];
const READERS = ['auditor', ...CALLERS];
const PEOPLE = ['approve-only', ...READERS];
const APPROVERS = ['approve-only', 'approver', 'admin'];

/** Who gets past the check of the role. A new route must be added here. */
const ROUTES = table([
  [ROLES, 'GET /healthz, GET /readyz, GET /api/openapi.json, POST /api/session, POST /api/session/end'],
  [
    ROLES,
    `GET /api/sign-in, POST /api/sign-in, POST /api/sign-in/finish,
     GET /.well-known/oauth-protected-resource, GET /.well-known/oauth-protected-resource/mcp`,
  ],
  [
    PEOPLE,
    `GET /api/status, GET /api/session, POST /api/login-codes, GET /mcp, POST /mcp, DELETE /mcp,
     GET /api/agents, GET /api/agents/{id}/policy, GET /api/agents/{id}/metrics, GET /api/alerts, GET /api/leases,
     GET /api/schedules, GET /api/schedules/{name}, POST /api/call/foresee, GET /api/gateways`,
  ],
  [
    READERS,
    `GET /api/audit/identity, GET /api/audit/log, GET /api/audit/entries, GET /api/audit/heads,
     GET /api/audit/search, GET /api/audit/verdicts, POST /api/audit/checks,
     POST /api/audit/extracts, POST /api/audit/exports, GET /api/audit/stretch,
     GET /api/benchmarks, GET /api/benchmarks/{id}, GET /api/benchmarks/{id}/history, POST /api/compare,
     GET /api/campaigns, GET /api/campaigns/{id}, GET /api/campaigns/{id}/attempts, GET /api/campaigns/{id}/bundle,
     GET /api/campaigns/{id}/evidence, GET /api/campaigns/{id}/exploration, GET /api/campaigns/{id}/hunt,
     GET /api/campaigns/{id}/records, GET /api/campaigns/{id}/report, GET /api/campaigns/{id}/trials/{trial}/trace,
     GET /api/campaigns/{id}/trials/{trial}/trace/{step}, GET /api/campaigns/{id}/scenarios`,
  ],
  [['approve-only', ...CALLERS], 'GET /api/approvals, GET /api/approvals/{id}, POST /api/approvals'],
  [APPROVERS, 'POST /api/approvals/grant, POST /api/approvals/grant-hunt, POST /api/schedules/{name}/grant'],
  [
    CALLERS,
    `POST /api/call, GET /api/calls/{id}, GET /api/tools, GET /api/model-contexts, GET /metrics,
     POST /api/asks, GET /api/asks/{id}, POST /api/asks/{id}/stop, POST /api/campaigns, POST /api/campaigns/{id}/stop,
     POST /api/campaigns/{id}/resume, POST /api/campaigns/{id}/rerun`,
  ],
  [
    OPERATORS,
    `POST /api/halt, POST /api/halt/clear, POST /api/leases/release,
     POST /api/benchmarks, POST /api/benchmarks/import, POST /api/blobs, POST /api/blobs/missing,
     POST /api/scenarios/parse, POST /api/sources, POST /api/schedules, POST /api/schedules/{name}/pause,
     POST /api/schedules/{name}/remove, POST /api/schedules/{name}/resume, POST /api/schedules/{name}/run`,
  ],
  [
    ['admin'],
    `GET /api/tokens, POST /api/tokens, POST /api/tokens/revoke, POST /api/enroll/token, POST /api/agents/revoke,
     POST /api/gateways/enroll, POST /api/gateways/drain, POST /api/gateways/remove,
     GET /api/upstreams/{name}/held, POST /api/upstreams/{name}/accept,
     GET /api/callers, POST /api/callers/block, POST /api/callers/unblock`,
  ],
  // Its handler refuses all but an orchestrator, once the body has been read.
  [['orchestrator', ...CALLERS], 'POST /api/jobs/claim'],
  [
    [],
    `POST /api/jobs/activity, POST /api/jobs/ask-ending, POST /api/jobs/ask-step, POST /api/jobs/call,
     POST /api/jobs/end-trial, POST /api/jobs/ending, GET /api/jobs/evidence, POST /api/jobs/heartbeat,
     POST /api/jobs/hunt-ending, GET /api/jobs/records, POST /api/jobs/records, POST /api/jobs/round,
     GET /api/jobs/source, POST /api/jobs/start-trial, POST /api/jobs/step, POST /api/jobs/tries, POST /api/jobs/try,
     POST /api/jobs/undo`,
  ],
]);

const TOOLS = table([
  [PEOPLE, 'list_agents'],
  [READERS, 'reliability_status, reliability_evidence, reliability_history, reliability_compare, reliability_memory'],
  [
    CALLERS,
    `run_command, service_control, container_ps, k8s_get, package_query, file_read, read_logs, get_metrics,
     get_system_info, list_commands, get_result, reliability_stop,
     gateway__list_agents, gateway__ask_gemma, gateway__humanize_syslog`,
  ],
  [OPERATORS, 'reliability_start, reliability_freeze'],
]);

/** The gate reads a call before it looks at the role, so these must be well formed. */
const HOST_ARGUMENTS = {
  run_command: { name: 'true' },
  service_control: { service: 'web', action: 'status' },
  container_ps: {},
  k8s_get: { resource: 'pods' },
  package_query: { manager: 'dpkg' },
  file_read: { path: '/no/such/file' },
  read_logs: {},
  get_metrics: {},
  get_system_info: {},
  list_commands: {},
};

function table(groups) {
  return Object.fromEntries(
    groups.flatMap(([roles, names]) => names.split(/,\s+/).map((name) => [name, roles.toSorted()])),
  );
}

const CONFIG_TOKENS = { auditor: 'a'.repeat(40), 'approve-only': 'b'.repeat(40) };
const allowed_commands = [
  { name: 'true', tier: 'read' },
  { name: 'echo', args_regex: '.*', tier: 'chaos' },
];
const tokens = {};
const fleet = shareFleet(
  {
    allowed_commands,
    gateway: {
      require_approval_tiers: ['chaos'],
      tokens: Object.fromEntries(Object.entries(CONFIG_TOKENS).map(([role, token]) => [token, role])),
    },
  },
  async ({ issue }) => {
    for (const role of ROLES) tokens[role] = (await issue({ name: `the-${role}`, role })).token;
  },
);

/** The roles that `ask` does not turn away, for each name. */
async function admitted(names, ask) {
  const rows = names.map(async (name) => {
    const isLetIn = await Promise.all(ROLES.map((role) => ask(name, tokens[role])));
    return [name, ROLES.filter((_role, index) => isLetIn[index]).toSorted()];
  });
  return Object.fromEntries(await Promise.all(rows));
}

const toolsOf = async (token) =>
  (await post(fleet, message('tools/list'), { token })).body.result.tools.map(({ name }) => name);
const as = (token, ...args) => fleet.cli(args, { env: { MYRMEX_TOKEN: token } });

it('every route lets in exactly the roles that are listed for it', async () => {
  const { paths } = (await fleet.api('/api/openapi.json')).body;
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
  );

  const found = await admitted(routes, async (route, token) => {
    const [method, path] = route.split(' ');
    // No route takes a list, so nothing is done for those who are let in.
    const sent = path === '/api/call' ? { name: 'web-1__list_commands' } : [];
    const body = method === 'POST' ? sent : undefined;
    const answer = await fleet.api(path.replace(/\{\w+\}/g, 'x'), { token, method, body });
    return answer.status !== 401 && answer.body?.error?.code !== 'ROLE_FORBIDS';
  });

  expect(found).toEqual(ROUTES);
});

it('every tool lets in exactly the roles that are listed for it', async () => {
  const overRest = (await fleet.api('/api/tools')).body.tools.map(({ name }) => name);
  // Those that need a model are not offered here, but can be called.
  const offered = [...(await toolsOf(tokens.admin)), ...overRest, 'gateway__ask_gemma', 'gateway__humanize_syslog'];

  const found = await admitted([...new Set(offered)], async (name, token) => {
    const given = name in HOST_ARGUMENTS ? { agent: 'web-1', ...HOST_ARGUMENTS[name] } : {};
    const error = (await callOverHttp(fleet, token, name, given)).result?.error;
    // Which tiers a role may call is not the question here.
    return error?.code !== 'ROLE_FORBIDS' || error.message.includes('allows only tier read');
  });

  expect(found).toEqual(TOOLS);
});

describe.each(['auditor', 'approve-only'])('the role %s', (role) => {
  it('is offered only the tools that it may use', async () => {
    const usable = Object.keys(TOOLS).filter((name) => TOOLS[name].includes(role));

    expect((await toolsOf(tokens[role])).toSorted()).toEqual(usable.toSorted());
  });

  it('runs nothing and halts nothing, also with a token from the config', async () => {
    const started = fleet.agent.entries('call.started').length;
    const token = CONFIG_TOKENS[role];

    const [status, ...refused] = await Promise.all([
      as(token, 'status'),
      as(token, 'exec', 'web-1', '--', 'true'),
      as(token, 'halt'),
    ]);

    expect(status.stdout).toContain(`(${role}, `);
    expect(refused.map(({ code }) => code)).toEqual([3, 3]);
    expect(await fleet.call(['true'], { token, dry_run: true })).toMatchObject({ error: { code: 'ROLE_FORBIDS' } });
    expect(fleet.agent.entries('call.started')).toHaveLength(started);
  });
});

describe('a request for approval', () => {
  const request = () => fleet.call(['echo', 'hello'], { token: tokens.operator });
  const decide = (token, { approval_id: id }, decision = 'approve') =>
    fleet.api('/api/approvals', { token, body: { id, decision } });
  const approverWith = async (rights) => (await fleet.issue({ name: 'bob', role: 'approve-only', ...rights })).token;

  it('is seen and approved by one who only approves, and its result stays with the requester', async () => {
    const held = await request();

    expect((await as(tokens['approve-only'], 'approval', 'list')).stdout).toContain('["echo","hello"]');
    expect((await decide(tokens['approve-only'], held)).body).toMatchObject({ approver: 'the-approve-only' });

    const result = (token) => fleet.api(`/api/calls/${held.call_id}?wait=20`, { token });
    expect((await result(tokens.operator)).body).toMatchObject({ status: 'success', stdout: 'hello\n' });
    expect((await result(tokens['approve-only'])).status).toBe(403);
  });

  it.each([
    [{ name: 'The-Operator' }, 'SELF_APPROVAL'],
    [{ agents: ['db-1'] }, 'OUT_OF_SCOPE'],
    [{ tools: ['read_logs'] }, 'OUT_OF_SCOPE'],
    [{ max_tier: 'write' }, 'TIER_TOO_HIGH'],
  ])('is not approved by one with %j', async (rights, code) => {
    expect((await decide(await approverWith(rights), await request())).body.error.code).toBe(code);
  });

  it("is not withdrawn by an auditor, even one with the requester's name", async () => {
    const { token } = await fleet.issue({ name: 'the-operator', role: 'auditor' });

    expect((await decide(token, await request(), 'revoke')).body.error.code).toBe('ROLE_FORBIDS');
  });

  it('can be given ahead of time by one who only approves, within their scope', async () => {
    const plan = join(fleet.dir, 'plan.json');
    const probe = { argv: ['true'] };
    const faults = [
      { argv: ['echo', 'break'], for: '1s', landed: { argv: ['true'], expect: [{ stdout_equals: 'broken' }] } },
    ];
    writeFileSync(
      plan,
      JSON.stringify({
        version: 1,
        kind: 'service',
        id: 'echoes',
        steady: [probe],
        faults,
        recover: { steps: [probe] },
      }),
    );
    const grant = async (rights) =>
      as(
        await approverWith(rights),
        'approval',
        'grant',
        '--plan',
        plan,
        '--agent',
        'web-1',
        '--to',
        'ci',
        '--ttl',
        '1h',
      );

    const [given, outside, above] = await Promise.all([{}, { agents: ['db-1'] }, { max_tier: 'write' }].map(grant));

    expect(given, given.stderr).toMatchObject({ code: 0, stdout: expect.stringContaining('standing grant') });
    expect([outside.code, above.code]).toEqual([3, 3]);
  });
});

it("an auditor's scope holds for the logs", async () => {
  const { token } = await fleet.issue({ role: 'auditor', agents: ['web-1'] });

  const [own, whole] = await Promise.all([
    as(token, 'audit', 'verify', '--agent', 'web-1'),
    as(token, 'audit', 'verify', '--gateway'),
  ]);

  expect([own.code, whole.code]).toEqual([0, 3]);
});
