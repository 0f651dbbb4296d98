import { LIMITS } from '@myrmex/protocol';
import { describe, expect, it, onTestFinished } from 'vitest';
import { shareFleet, startFleet } from '../support/fleet.ts';
import { callOverHttp, message, post } from '../support/mcp.ts';
import { needs } from '../support/needs.ts';
import { startNetwork } from '../support/network.ts';
import { inStore } from '../support/store.ts';

const fleet = shareFleet({
  agent: false,
  gateway: {
    public_url: 'https://gateway.example',
    allowed_origins: ['https://tools.example'],
    allowed_hosts: ['alias.example'],
  },
});

const list = message('tools/list');
const uptime = message('tools/call', { name: 'run_command', arguments: { agent: 'web-1', name: 'uptime' } });
const lastEntry = () => fleet.gateway.entries().at(-1);

describe('a token', () => {
  it('is needed for every method, and its absence is recorded', async () => {
    const refused = await post(fleet, list, { token: null });
    expect(refused).toMatchObject({
      status: 401,
      headers: { 'www-authenticate': 'Bearer' },
      body: { error: { code: 'TOKEN_INVALID' } },
    });
    expect(lastEntry()).toMatchObject({ event: 'request.denied', route: 'POST /mcp' });
    expect((await fleet.api('/mcp', { token: null })).status).toBe(401);
  });

  it('that was revoked gets HTTP 401, and the log shows what it asked for', async () => {
    const { token, token_id } = await fleet.issue({});
    expect((await post(fleet, list, { token })).status).toBe(200);
    await fleet.api('/api/tokens/revoke', { body: { token: token_id } });

    const { status, body } = await post(fleet, uptime, { token });

    expect({ status, code: body.error.code }).toEqual({ status: 401, code: 'TOKEN_REVOKED' });
    expect(lastEntry()).toMatchObject({ event: 'call.denied', via: 'mcp', token_id, argv: ['uptime'] });
  });
});

describe('Origin and Host', () => {
  const send = (name, value) => post(fleet, list, { headers: { [name]: value.replace('PORT', fleet.port) } });

  it.each([
    ['origin', 'http://127.0.0.1:PORT'],
    ['origin', 'http://localhost:PORT'],
    ['origin', 'https://gateway.example'],
    ['origin', 'https://tools.example'],
    ['host', 'localhost:PORT'],
    ['host', '[::1]:PORT'],
    ['host', 'gateway.example'],
    ['host', 'Alias.Example:443'],
  ])('accept the %s %s', async (name, value) => {
    expect((await send(name, value)).status).toBe(200);
  });

  it.each([
    ['origin', 'https://other.example'],
    ['origin', 'null'],
    ['origin', 'http://localhost:1'],
    ['origin', 'http://tools.example'],
    ['origin', 'https://tools.example.other.example'],
    ['host', 'other.example:PORT'],
    ['host', '127.0.0.1.other.example'],
    ['host', 'tools.example'],
  ])('refuse the %s %s, and record it', async (name, value) => {
    const { status, body } = await send(name, value);
    expect(status).toBe(403);
    expect(body.error.message).toEqual(expect.stringContaining(`allowed_${name}s`));
    expect(lastEntry()).toMatchObject({ event: 'request.denied', route: 'POST /mcp', error: body.error });
  });

  it("accept this machine's addresses where the gateway listens on all of them", async (context) => {
    needs(context, { root: true, programs: ['ip'] });
    const { control } = await startNetwork(['control']);
    const everywhere = await startFleet({ gatewayHost: control, agent: false });
    await everywhere.gateway.stop();
    everywhere.gateway.configure({ http_addr: `:${everywhere.port}` });
    await everywhere.gateway.start();

    expect((await post(everywhere, list)).status).toBe(200);
  });
});

describe('the endpoint', () => {
  it.each(['GET', 'DELETE'])('answers %s with 405', async (method) => {
    expect(await fleet.api('/mcp', { method })).toMatchObject({ status: 405, headers: { allow: 'POST' } });
  });

  it.each([
    ['/mcp', '*/*'],
    ['/mcp', 'application/json'],
    ['/mcp/', 'application/json, text/event-stream'],
  ])('answers at %s to Accept: %s', async (route, accept) => {
    const body = { jsonrpc: '2.0', id: 1, method: 'tools/list' };
    const answer = await fleet.api(route, { body, headers: { accept } });
    expect(answer).toMatchObject({ status: 200, body: { result: { tools: expect.any(Array) } } });
  });

  it('asks as much of a caller at /mcp/', async () => {
    expect(await fleet.api('/mcp/', { body: list, token: null })).toMatchObject({ status: 401 });
    const headers = { origin: 'https://other.example' };
    expect(await fleet.api('/mcp/', { body: list, headers })).toMatchObject({ status: 403 });
  });

  it('takes a notification with an empty 202, and opens no stream', async () => {
    const notification = { jsonrpc: '2.0', method: 'notifications/initialized' };
    expect(await post(fleet, notification)).toMatchObject({ status: 202, text: '' });
    const listen = message('subscriptions/listen', { notifications: { toolsListChanged: true } });
    expect((await post(fleet, listen)).body).toMatchObject({ id: 1, error: expect.anything() });
  });

  it('refuses and records a call whose headers disagree with its body', async () => {
    const { status, body } = await post(fleet, uptime, { headers: { 'mcp-name': 'get_metrics' } });
    expect({ status, code: body.error.code }).toEqual({ status: 400, code: -32020 });
    expect(lastEntry()).toMatchObject({ event: 'call.denied', tool: 'run_command', error: { code: 'BAD_REQUEST' } });
  });

  it.each([
    ['nothing', '', 400],
    ['broken JSON', '{"jsonrpc"', 400],
    ['a batch', [{ jsonrpc: '2.0', id: 1, method: 'ping' }], 400],
    ['deep nesting', message('tools/list', { deep: JSON.parse(`${'['.repeat(40)}${']'.repeat(40)}`) }), 400],
  ])('refuses a body of %s', async (_what, body, status) => {
    expect((await post(fleet, body)).status).toBe(status);
  });

  it('refuses too large a body by its declared length', async () => {
    const { status, body } = await post(fleet, '', { headers: { 'content-length': LIMITS.body_bytes + 1 } });
    expect({ status, code: body.error.code }).toEqual({ status: 413, code: 'TOO_LARGE' });
  });

  it('keeps an unexpected error to its own output', async () => {
    await inStore(fleet, 'alter table calls rename to mislaid');
    onTestFinished(() => inStore(fleet, 'alter table mislaid rename to calls'));

    const answer = await callOverHttp(fleet, fleet.adminToken, 'get_result', { call_id: 'call_1' });

    expect(answer).toMatchObject({ isError: true, result: { status: 'unknown', error: { code: 'INTERNAL' } } });
    const ownWords = /no such table|does not exist/;
    expect(JSON.stringify(answer)).not.toMatch(ownWords);
    await expect.poll(() => fleet.gateway.process.stderr).toMatch(ownWords);
  });
});
