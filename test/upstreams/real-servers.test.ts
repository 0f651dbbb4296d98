import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it, onTestFinished } from 'vitest';
import { connect } from '../mcp/connect.ts';
import { startFleet } from '../support/fleet.ts';
import { installPrograms } from '../support/install-programs.ts';
import { LEGACY, MODERN } from '../support/mcp.ts';
import { freePort, ROOT, scratch, start, until } from '../support/processes.ts';
import { call, connected, refused, stateOf } from './servers.ts';

const FOLDER = join(ROOT, 'test/upstreams/real');
const program = (name) => join(FOLDER, `node_modules/.bin/mcp-server-${name}`);

beforeAll(() => installPrograms(FOLDER));

async function everything(transport, port) {
  const argv = [process.execPath, '--require', join(FOLDER, 'loopback.cjs'), program('everything'), transport];
  const server = start(argv, { env: { PORT: String(port) } });
  onTestFinished(() => server.stop('SIGKILL'));
  await until(() => server.stderr.includes(`port ${port}`));
  return server;
}

it('serves the filesystem server over stdio, and the everything server over HTTP and SSE, to the official client', async () => {
  const [dir, httpPort, ssePort] = [scratch(), await freePort(), await freePort()];
  writeFileSync(join(dir, 'runbook.md'), 'Turn it off and on.');
  const servers = [await everything('streamableHttp', httpPort), await everything('sse', ssePort)];
  const fleet = await startFleet({
    agent: false,
    gateway: {
      external_mcp_servers: [
        { name: 'files', transport: 'stdio', command: program('filesystem'), args: [dir] },
        { name: 'new', url: `http://127.0.0.1:${httpPort}/mcp` },
      ],
      upstream_servers: [{ name: 'old', url: `http://127.0.0.1:${ssePort}/sse` }],
      risk_tiers: { files__read_text_file: 'read', 'new__*': 'read', 'old__*': 'write' },
      require_approval_tiers: ['admin'],
    },
  });
  await connected(fleet, 'files', 'new', 'old');
  const { token } = await fleet.issue({ name: 'alice' });

  for (const [way, revision] of ['HTTP', 'stdio'].flatMap((each) => [MODERN, LEGACY].map((era) => [each, era]))) {
    const { tools, call: callTool } = await connect(fleet, { way, revision, token });
    const textOf = async (...asked) => (await callTool(...asked)).content[0].text;
    expect(tools.map(({ name }) => name)).toEqual(
      expect.arrayContaining(['files__write_file', 'new__echo', 'old__echo']),
    );
    expect(await textOf('files__read_text_file', { path: join(dir, 'runbook.md') })).toBe('Turn it off and on.');
    expect(await textOf('new__get-sum', { a: 2, b: 3 })).toContain('5');
    expect(await textOf('old__echo', { message: 'hi' })).toBe('Echo: hi');
    expect((await callTool('new__get-tiny-image', {})).content.map(({ type }) => type)).toContain('image');

    const path = join(dir, `${way}-${revision}`);
    const { approval_id: id, call_id } = (await callTool('files__write_file', { path, content: way }))
      .structuredContent;
    expect(existsSync(path)).toBe(false);
    await fleet.api('/api/approvals', { body: { id, decision: 'approve' } });
    expect(await textOf('get_result', { call_id, wait_seconds: 30 })).toContain('Successfully wrote');
    expect(readFileSync(path, 'utf8')).toBe(way);
  }

  expect((await fleet.cli(['tools'])).stdout).toMatch(/^files__write_file +admin /m);
  expect(await fleet.cli(['call', 'old__echo', '-a', '{"message":"hi"}'])).toMatchObject({
    code: 0,
    stdout: 'Echo: hi\n',
  });
  expect(await fleet.cli(['call', 'new__get-sum', '-a', '{"a":"two"}'])).toMatchObject({ code: 1 });
  expect(JSON.parse((await fleet.cli(['upstreams', '-o', 'json'])).stdout)).toMatchObject([
    { name: 'files', transport: 'stdio', url: '', held: 0 },
    { name: 'new', transport: 'http', url: `http://127.0.0.1:${httpPort}`, held: 0 },
    { name: 'old', transport: 'sse', held: 0 },
  ]);

  for (const server of servers) await server.stop('SIGKILL');
  for (const name of ['new', 'old'])
    expect(await call(fleet, `${name}__echo`, { message: 'hi' })).toMatchObject(
      refused('UPSTREAM_OFFLINE', 'unreachable'),
    );
  await Promise.all([everything('streamableHttp', httpPort), everything('sse', ssePort)]);
  await connected(fleet, 'new', 'old');
  for (const name of ['new', 'old']) {
    expect(await call(fleet, `${name}__echo`, { message: 'hi' })).toMatchObject({ status: 'success' });
    expect(await stateOf(fleet, name)).toMatchObject({ held: 0 });
  }
});

it('speaks the revision without a handshake, over stdio and over HTTP to another gateway', async () => {
  const inner = await startFleet({ agent: false });
  const external_mcp_servers = [
    { name: 'modern', command: process.execPath, args: [join(ROOT, 'test/upstreams/modern-server.mjs')] },
    { name: 'inner', url: `${inner.url}/mcp`, auth_token: `file:${join(inner.gateway.dir, 'admin.token')}` },
  ];
  const fleet = await startFleet({ agent: false, gateway: { external_mcp_servers } });
  await connected(fleet, 'modern', 'inner');

  expect(await call(fleet, 'modern__greet')).toMatchObject({ status: 'success', stdout: 'hello\n' });
  expect((await call(fleet, 'inner__list_agents')).data.structuredContent).toMatchObject({ agents: [] });
});
