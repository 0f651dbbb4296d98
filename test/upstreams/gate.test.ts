import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { connect } from '../mcp/connect.ts';
import { shareFleet } from '../support/fleet.ts';
import { callOverHttp } from '../support/mcp.ts';
import { bin, run, until } from '../support/processes.ts';
import { approve, call, connected, listed, oddServer, refused, stateOf, tool } from './servers.ts';

const SECRET = 'key-of-the-odd-server';
const LONG_NAME = `admin.${'very_'.repeat(12)}long`;
const TIERS = { odd__look: 'read', odd__file_read: 'read', odd__change: 'write' };
const cleanUps = [];
afterAll(() => cleanUps.forEach((cleanUp) => void cleanUp()));

const tools = [
  ...['look', 'change', 'file_read'].map((name) => tool(name)),
  tool('wipe', { annotations: { readOnlyHint: true } }),
  tool(LONG_NAME, { inputSchema: { type: 'object', properties: { ids: { type: 'array' }, any: true }, anyOf: [{}] } }),
];
const odd = oddServer('odd', { tools }, (cleanUp) => cleanUps.push(cleanUp));
const entry = { ...odd.entry, env: { API_KEY: 'env:ODD_KEY', MODE: 'production' } };
const fleet = shareFleet(
  {
    tags: ['web'],
    gatewayEnv: { ODD_KEY: SECRET, USER: 'gateway', TERM: 'dumb', SHELL: '/bin/sh', LOGNAME: 'gateway' },
    gateway: {
      external_mcp_servers: [entry],
      risk_tiers: TIERS,
      require_approval_tiers: ['admin'],
      metrics_enabled: true,
    },
  },
  (started) => connected(started, 'odd'),
);
const tokenOf = async (rights) => (await fleet.issue(rights)).token;
const runs = (say) => odd.seen('calls').filter((each) => each.arguments.say === say).length;

describe('a call to an upstream server', () => {
  it('is logged with its arguments and without receipts, and is found by a search', async () => {
    const result = await call(fleet, 'odd__look', { say: 'hello' });

    expect(result).toMatchObject({ status: 'success', agent_id: 'odd', stdout: 'hello\n', receipts: [] });
    expect(fleet.gateway.entries().filter(({ call_id }) => call_id === result.call_id)).toMatchObject([
      { event: 'call.started', tool: 'odd__look', arguments: { say: 'hello' }, tier: 'read', caller: 'admin' },
      { event: 'call.finished', status: 'success' },
    ]);
    const found = await fleet.api(`/api/audit/search?agent=odd&call_id=${result.call_id}`);
    expect(found.body.rows).toMatchObject([{ status: 'success', agreement: 'no_host' }]);
  });

  it('runs once for one idempotency key, over REST and MCP alike', async () => {
    const first = await call(fleet, 'odd__change', { say: 'once' }, { idempotency_key: 'k' });
    const again = await callOverHttp(fleet, fleet.adminToken, 'odd__change', { say: 'once', idempotency_key: 'k' });

    expect(again).toMatchObject({ isError: false, text: 'once', result: { call_id: first.call_id } });
    expect(runs('once')).toBe(1);
    expect(await call(fleet, 'odd__change', {}, { idempotency_key: 'k' })).toMatchObject({
      error: { code: 'IDEMPOTENCY_KEY_REUSED' },
    });
  });

  it('has the highest tier whatever the server says, and waits for a second person, who sees all of it', async () => {
    const token = await tokenOf({ name: 'alice' });
    const pending = await call(fleet, 'odd__wipe', { say: 'wipe', dry_run: true, but: [] }, { token });
    expect(pending.status).toBe('pending_approval');
    const shown = (await fleet.cli(['approvals'])).stdout;
    expect(shown).toMatch(/Tool: +odd__wipe\n +Tier: +admin\n +Arguments: +{"say":"wipe","dry_run":true,"but":\[\]}/);
    expect(runs('wipe')).toBe(0);
    const hostApprover = await tokenOf({ name: 'bob', role: 'approver', tags: ['web'] });
    expect((await fleet.api('/api/approvals', { token: hostApprover })).body.approvals).toEqual([]);

    expect(await approve(fleet, pending, token)).toMatchObject({ status: 'success', stdout: 'wipe\n' });
    expect(await approve(fleet, pending, token)).toMatchObject({ status: 'success' });
    expect(runs('wipe')).toBe(1);
  });

  it.each([
    [{ role: 'read-only' }, 'odd__change', 'ROLE_FORBIDS'],
    [{ role: 'auditor' }, 'odd__look', 'ROLE_FORBIDS'],
    [{ max_tier: 'chaos' }, 'odd__wipe', 'TIER_TOO_HIGH'],
    [{ tools: ['odd__look'] }, 'odd__change', 'OUT_OF_SCOPE'],
  ])('by %j to %s is refused with %s on every way in', async (rights, name, code) => {
    const token = await tokenOf(rights);

    expect(await call(fleet, name, { say: 'refused' }, { token })).toMatchObject(refused(code));
    expect((await callOverHttp(fleet, token, name, { say: 'refused' })).result).toMatchObject(refused(code));
    expect(runs('refused')).toBe(0);
    expect(fleet.gateway.entries('call.denied').at(-1)).toMatchObject({ tool: name, via: 'mcp', error: { code } });
  });

  it.each([{ agents: ['web-1'] }, { tags: ['web'] }, { tools: ['file_read'] }, 'a stranger'])(
    'by %j is answered as if there were no such server, and is logged as what it was',
    async (rights) => {
      const token = rights === 'a stranger' ? 'no-such-token' : await tokenOf(rights);
      const before = odd.seen('calls').length;
      async function answersOf(server, tool, given) {
        const body = { name: `${server}__${tool}`, arguments: given };
        const overMcp = await callOverHttp(fleet, token, body.name, given);
        expect(overMcp.isError).toBe(true);
        const answers = [
          await fleet.api('/api/call/foresee', { body, token }),
          await fleet.api('/api/call', { body, token }),
        ];
        const all = [overMcp, ...answers.map(({ status, body }) => [status, body])];
        return JSON.stringify(all)
          .replace(/call_[a-z\d]{8,}/gi, 'ID')
          .replaceAll(server, 'SERVER');
      }

      for (const [tool, given] of [
        ['look', {}],
        ['file_read', { path: '/a' }],
        ['file_read', { path: '/a', x: null }],
      ]) {
        const absent = await answersOf('absent', tool, given);
        expect(await answersOf('odd', tool, given)).toBe(absent);
        expect(fleet.gateway.entries('call.denied').at(-1)).toMatchObject({ agent_id: 'odd', tool: `odd__${tool}` });
      }
      expect(odd.seen('calls')).toHaveLength(before);
    },
  );

  it('is shown, like its server and its tools, only to a scope that names it', async () => {
    const { call_id } = await call(fleet, 'odd__file_read');
    async function viewOf(rights) {
      const token = await tokenOf(rights);
      const { rows } = (await fleet.api(`/api/audit/search?call_id=${call_id}`, { token })).body;
      return [(await listed(fleet, token)).length, (await stateOf(fleet, 'odd', token))?.tools, rows.length];
    }

    expect(await viewOf({ tags: ['web'] })).toEqual([0, undefined, 0]);
    expect(await viewOf({ tools: ['file_read'] })).toEqual([0, undefined, 0]);
    expect(await viewOf({ tools: ['odd__look'] })).toEqual([1, 1, 0]);
    expect(await viewOf({ tags: ['web'], tools: ['odd__*'] })).toEqual([5, 5, 1]);
    expect(await viewOf({ agents: ['odd'] })).toEqual([5, 5, 1]);
  });

  it('is held by a halt unless it reads, and counts against the rate limit', async () => {
    await fleet.api('/api/halt', { body: { kind: 'all' } });
    expect(await call(fleet, 'odd__change')).toMatchObject(refused('HALTED'));
    expect(await call(fleet, 'odd__look')).toMatchObject({ status: 'success' });
    await fleet.api('/api/halt/clear', { body: {} });

    await fleet.gateway.reload({ rate_limit_per_minute: 1 });
    const token = await tokenOf({});
    expect(await call(fleet, 'odd__change', {}, { token })).toMatchObject({ status: 'success' });
    expect(await call(fleet, 'odd__change', {}, { token })).toMatchObject(refused('RATE_LIMITED'));
    await fleet.gateway.reload({ rate_limit_per_minute: 0 });
    expect(odd.seen('starts')).toHaveLength(1);
  });

  it('is not sent if its token is revoked while the server is slow to list its tools', async () => {
    const [{ token, token_id }, gate] = [await fleet.issue({}), join(odd.folder, 'gate')];
    odd.set({ gate });
    const lists = odd.seen('lists').length;
    const calling = call(fleet, 'odd__look', { say: 'late' }, { token });
    await until(() => odd.seen('lists').length > lists);
    await fleet.api('/api/tokens/revoke', { body: { token: token_id } });
    writeFileSync(gate, '');

    expect(await calling).toMatchObject(refused('TOKEN_REVOKED'));
    expect(runs('late')).toBe(0);
  });

  it.each([
    ['its role is lowered', { role: 'auditor' }, 'read', 'ROLE_FORBIDS'],
    ['its scope is narrowed', { tools: ['odd__change'] }, 'read', 'OUT_OF_SCOPE'],
    ['its tier is raised', {}, 'admin', 'APPROVAL_PENDING'],
  ])('is not sent if %s meanwhile', async (_what, rights, tier, code) => {
    const [own, gate] = [{ token: 'the-config-token-of-dora', name: 'dora', role: 'operator' }, join(odd.folder, code)];
    await fleet.gateway.reload({ scoped_tokens: [own], risk_tiers: TIERS });
    odd.set({ gate });
    const lists = odd.seen('lists').length;
    const calling = call(fleet, 'odd__look', { say: code }, { token: own.token });
    await until(() => odd.seen('lists').length > lists);
    await fleet.gateway.reload({ scoped_tokens: [{ ...own, ...rights }], risk_tiers: { ...TIERS, odd__look: tier } });
    writeFileSync(gate, '');
    const { error } = await calling;
    await fleet.gateway.reload({ risk_tiers: TIERS });

    expect([error?.code, runs(code)]).toEqual([code, 0]);
  });

  it.each([
    ['{"name":"odd__nope"}', 'there is no tool "odd__nope"'],
    ['{"name":"odd__look","arguments":{"id":12345678901234567891}}', '"id" has more digits than a double holds'],
    [JSON.stringify({ name: 'odd__look', arguments: { say: 'x'.repeat(262_144) } }), 'over the limit of 262144 bytes'],
    [`{"name":"odd__look","arguments":${'{"a":'.repeat(29)}1${'}'.repeat(29)}}`, 'nested too deeply'],
  ])('that cannot be sent as it was asked for is a bad request (%#)', async (body, why) => {
    const answer = await fleet.api('/api/call', { body });
    expect([answer.status, answer.body.error.message]).toEqual([400, expect.stringContaining(why)]);
  });
});

it('lists tools in a form that MCP clients take, and passes their arguments on unchanged', async () => {
  const { tools: all, call: callTool } = await connect(fleet);
  const [wipe, long] = all.filter(({ name }) => /^odd__(wipe|admin)/.test(name));

  expect(wipe.annotations).toMatchObject({ readOnlyHint: false, destructiveHint: true });
  expect(`mcp__myrmex__${long.name}`).toMatch(/^[\w-]{64}$/);
  expect(long.inputSchema).toEqual({
    type: 'object',
    properties: { idempotency_key: expect.anything(), ids: { type: 'array', items: {} }, any: {} },
    required: [],
  });
  expect((await callTool('odd__look', { agent: 'a', to: null })).content).toEqual([
    { type: 'text', text: '{"agent":"a","to":null}' },
  ]);
  expect(await callTool('odd__look', { act: 'fail' })).toMatchObject({
    isError: true,
    structuredContent: refused('UPSTREAM_FAILED', 'failure'),
  });
  const token = await tokenOf({ name: 'carol' });
  await approve(fleet, await call(fleet, long.name, {}, { token }), token);
  expect(odd.seen('calls').at(-1).name).toBe(LONG_NAME);
});

it("gives a program none of the gateway's environment, and shows its secret and command line nowhere", async () => {
  const { env, cwd } = JSON.parse((await call(fleet, 'odd__look', { act: 'env' })).stdout);
  const { PWD: _pwd, SHLVL: _level, _: _program, ...given } = env;

  expect(given).toEqual({ API_KEY: '[redacted]', MODE: 'production', HOME: cwd, PATH: expect.any(String) });
  expect(existsSync(join(cwd, 'host_key'))).toBe(false);
  expect(await call(fleet, 'odd__look', { act: 'refuse' })).toMatchObject({
    status: 'failure',
    stderr: expect.stringContaining('bad key [redacted]'),
  });
  expect((await call(fleet, 'odd__look', { act: 'keyed' })).data.structuredContent).toEqual({ '[redacted]': 'valid' });
  const status = (await fleet.cli(['status'])).stdout;
  expect(status).toMatch(/^odd +stdio +5 +0 +connected$/m);
  const { text } = await fleet.api('/api/status');
  const all = [status, text, fleet.gateway.process.stderr, JSON.stringify(fleet.gateway.entries())].join();
  for (const hidden of [SECRET, odd.folder]) expect(all).not.toContain(hidden);
  expect((await fleet.api('/metrics')).text).toContain('myrmex_upstream_up{server="odd"} 1');
});

it('gives a server nothing that it asks of its client', async () => {
  await call(fleet, 'odd__look', { act: 'ask' });

  await expect.poll(() => odd.seen('answers').map(({ error }) => error?.code)).toEqual([-32601, -32601, -32601]);
  expect(odd.seen('hellos')[0].capabilities).toEqual({});
});

it('lets no host and no server share a name, whichever comes first', async () => {
  const enrolling = await fleet.api('/api/enroll/token', { body: { agent_id: 'odd' } });
  expect(enrolling.body.error.message).toContain('an upstream server is named "odd"');

  const [late, joinToken] = [oddServer('web-1'), await fleet.enroll('db')];
  await fleet.gateway.reload({ external_mcp_servers: [entry, late.entry, oddServer('db').entry] });
  expect(await stateOf(fleet, 'web-1')).toMatchObject({ status: 'unusable' });
  expect(await call(fleet, 'web-1__list_commands')).toMatchObject({ status: 'success' });
  expect(late.seen('starts')).toEqual([]);
  const joining = await run(bin('myrmex-agent', 'join', joinToken, '--dir', join(fleet.dir, 'db')));
  expect(joining.stderr).toContain('an upstream server is named');
  await fleet.gateway.reload({ external_mcp_servers: [entry] });
});

it.each([
  [{ external_mcp_servers: [{ name: 'Gateway', command: 'x' }] }, 'is reserved'],
  [{ external_mcp_servers: [{ name: 'a__b', command: 'x' }] }, 'may not hold'],
  [{ external_mcp_servers: [{ name: 'odd' }] }, 'needs a command'],
  [{ external_mcp_servers: [{ name: 'odd', command: 'x', auth_token: 't' }] }, 'not for a server with a command'],
  [{ external_mcp_servers: [{ name: 'odd', url: 'ftp://a:hunter2@b' }] }, 'expected a URL'],
  [{ upstream_servers: [{ name: 'odd', url: 'http://127.0.0.1:1/sse' }] }, 'another server has this name'],
  [{ risk_tiers: { read_file: 'read' } }, "an upstream server's <server>__<tool>"],
  [{ risk_tiers: { 'web-1__run_command': 'admin' } }, 'no upstream server is named'],
])('refuses the config %j', async (changes, why) => {
  const said = await fleet.gateway.reload({ external_mcp_servers: [entry], upstream_servers: [], ...changes });

  expect(said).toContain(why);
  expect(said).not.toContain('hunter2');
});
