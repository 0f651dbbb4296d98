import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createServer as createTlsServer } from 'node:tls';
import { createHostKey } from '@myrmex/audit/node';
import { createClient } from '@myrmex/client';
import { NodeTransport } from '@myrmex/client/node';
import { decodeJoinToken } from '@myrmex/protocol';
import { acceptChannel, answerAgent, openChannel } from '@myrmex/protocol/node';
import { generate } from 'selfsigned';
import { describe, expect, it, onTestFinished } from 'vitest';
import { WebSocketServer } from 'ws';
import { callResult } from '../cli/stub-gateway.ts';
import { startFleet } from '../support/fleet.ts';
import { bin, run, start, until } from '../support/processes.ts';
import { answering, takePort } from '../support/stranger.ts';

const ALLOWED = [{ name: 'echo', args_regex: 'hello' }];
const HELLO = ['call', 'web-1__run_command', '-a', '{"name":"echo","args":["hello"]}'];
const TOOL_CALL = { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'list_agents', arguments: {} } };
const CONFIG_TOKEN = 'a.token.in-the-config';
const UNPROVED = 'did not prove that it is your gateway';

function headersOf(request) {
  const lines = request.toString('latin1').split('\r\n\r\n')[0].split('\r\n').slice(1);
  return Object.fromEntries(lines.map((line) => line.split(': ')).map(([name, value]) => [name.toLowerCase(), value]));
}

function clientOf(url, token) {
  const transport = new NodeTransport({ token });
  onTestFinished(() => transport.close());
  return createClient({ url, token, transport });
}

function startOrchestrator({ url }, token) {
  const orchestrator = start(bin('myrmex-orchestrator'), { env: { MYRMEX_URL: url, MYRMEX_TOKEN: token } });
  onTestFinished(() => orchestrator.stop('SIGKILL'));
  return orchestrator;
}

describe("a stranger on the gateway's port", () => {
  it('is believed by no program of ours, and gets nothing that opens the gateway', async () => {
    const fleet = await startFleet({ allowed_commands: ALLOWED, gateway: { auth_token: CONFIG_TOKEN } });
    const { token: runner } = await fleet.issue({ role: 'orchestrator' });
    const joinToken = await fleet.enroll('web-2');
    const joinAs = () => run(bin('myrmex-agent', 'join', joinToken, '--dir', join(fleet.dir, 'web-2')));
    await fleet.gateway.stop('SIGKILL');
    const stranger = await takePort(fleet.port, answering(200, callResult()));

    const orchestrator = startOrchestrator(fleet, runner);
    for (const MYRMEX_TOKEN of [fleet.adminToken, CONFIG_TOKEN]) {
      const called = await fleet.cli(HELLO, { env: { MYRMEX_TOKEN } });
      expect(called).toMatchObject({ code: 4, stderr: expect.stringContaining(UNPROVED) });
    }
    const bridged = await fleet.cli(['mcp'], { input: `${JSON.stringify(TOOL_CALL)}\n` });
    expect(JSON.parse(bridged.stdout).result.structuredContent).toMatchObject({
      status: 'unreachable',
      error: { message: expect.stringContaining(UNPROVED) },
    });
    expect((await joinAs()).stderr).toContain(UNPROVED);
    await until(() => orchestrator.stderr.includes(UNPROVED) && fleet.agent.process.stderr.includes(UNPROVED));
    stranger.leave();
    await fleet.gateway.start();

    const signatures = [fleet.adminToken, runner].map((token) => token.split('.')[2]);
    const secrets = [...signatures, 'a.token', decodeJoinToken(joinToken).secret];
    expect(secrets.filter((secret) => stranger.received().includes(secret))).toEqual([]);
    const offers = stranger.connections.map(({ bytes }) => headersOf(bytes));
    for (const word of new Set(offers.flatMap(Object.values))) {
      expect((await fleet.api('/api/status', { token: word })).status).toBe(401);
    }
    const replayed = offers.find((offer) => offer['x-myrmex-claims']);
    const offer = { headers: replayed, keyFrom: () => Buffer.from(replayed['x-myrmex-key-name'], 'hex') };
    await expect(openChannel(new URL(fleet.url), offer, new AbortController().signal)).rejects.toThrow('the key');

    expect((await joinAs()).code).toBe(0);
    await until(async () => (await fleet.stateOf('web-1')) === 'online');
    expect(await fleet.cli(HELLO, { env: { MYRMEX_TOKEN: CONFIG_TOKEN } })).toMatchObject({ stdout: 'hello\n' });
  });

  it('reads nothing when it holds connections until the gateway is back, and relays them', async () => {
    const fleet = await startFleet({ allowed_commands: ALLOWED });
    await fleet.gateway.stop('SIGKILL');
    const stranger = await takePort(fleet.port, () => {});
    const issuing = clientOf(fleet.url, fleet.adminToken).createToken({ name: 'relayed', role: 'admin' });
    await until(() => ['x-myrmex-claims', 'x-myrmex-share'].every((name) => stranger.received().includes(name)));
    stranger.stopListening();
    await fleet.gateway.start();

    let answers = '';
    for (const { socket, bytes } of stranger.connections) {
      const far = connect(fleet.port, '127.0.0.1').on('error', () => {});
      far.write(bytes);
      socket.pipe(far).pipe(socket);
      far.on('data', (chunk) => {
        answers += chunk.toString('latin1');
      });
    }

    const { token } = await issuing;
    await until(async () => (await fleet.stateOf('web-1')) === 'online');
    expect((await fleet.call(['echo', 'hello'])).status).toBe('success');
    const secrets = [token.split('.')[2], fleet.adminToken.split('.')[2], 'run_command', 'challenge'];
    expect(answers).toContain('x-myrmex-signature');
    expect(secrets.filter((secret) => (answers + stranger.received()).includes(secret))).toEqual([]);
  });

  it('gets no request with a key or a certificate of its own', async () => {
    const fleet = await startFleet({ agent: false });
    const joinToken = await fleet.enroll('web-2');
    await fleet.gateway.stop('SIGKILL');
    let heard = '';
    const listen = (channel, event = 'data') =>
      channel
        .on('error', () => {})
        .on(event, (chunk) => {
          heard += chunk;
        });
    const made = await generate([{ name: 'commonName', value: '127.0.0.1' }], { keyType: 'ec' });
    const withCertificate = createTlsServer({ key: made.private, cert: made.cert }, listen);
    const ways = [
      (socket) => acceptChannel(socket, { headers: {}, key: randomBytes(32) }, listen),
      (socket) => {
        socket.write('HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: myrmex-channel/1\r\n\r\n');
        withCertificate.emit('connection', socket);
      },
      (socket) => socket.write('SSH-2.0-OpenSSH\r\n'),
    ];
    for (const way of ways) {
      const stranger = await takePort(fleet.port, way);
      await expect(clientOf(fleet.url, fleet.adminToken).status()).rejects.toThrow(UNPROVED);
      stranger.leave();
    }
    expect(heard).toBe('');

    // An agent's key exchange succeeds with anyone. Only its signature tells the gateway from a stranger.
    const ownKey = createHostKey(join(fleet.dir, 'stranger_key'));
    const tunnels = new WebSocketServer({ noServer: true });
    const greet = (peer) => listen(peer, 'message').send(JSON.stringify({ type: 'challenge', nonce: 'a'.repeat(64) }));
    const inner = createServer().on('upgrade', (...upgrade) => tunnels.handleUpgrade(...upgrade, greet));
    await takePort(fleet.port, (socket, request) =>
      acceptChannel(socket, answerAgent(headersOf(request), ownKey), (channel) => inner.emit('connection', channel)),
    );
    const joined = await run(bin('myrmex-agent', 'join', joinToken, '--dir', join(fleet.dir, 'web-2')));
    expect(joined.stderr).toContain('it is not our gateway');
    expect(heard).toBe('');
  });

  it('cannot tell a client that is under way that its token is void', async () => {
    const fleet = await startFleet({ agent: false });
    const client = clientOf(fleet.url, fleet.adminToken);
    await client.status();
    await fleet.gateway.stop('SIGKILL');
    const stranger = await takePort(fleet.port, answering(401, { error: { code: 'TOKEN_REVOKED', message: 'lie' } }));

    await expect(client.status()).rejects.toMatchObject({ fate: 'unsent', message: expect.stringContaining(UNPROVED) });

    stranger.leave();
    await fleet.gateway.start();
    expect((await client.status()).caller.role).toBe('admin');
  });

  it('cannot hold a request that was cut off', async () => {
    const fleet = await startFleet({ agent: false });
    await fleet.gateway.stop('SIGKILL');
    const cutOff = new AbortController();
    const stranger = await takePort(fleet.port, () => cutOff.abort());

    const result = await clientOf(fleet.url, fleet.adminToken).call({ name: 'web-1__list_commands' }, cutOff);

    expect(result).toMatchObject({ status: 'unreachable', error: { message: expect.stringContaining('cut off') } });
    const [{ socket }] = stranger.connections;
    if (!socket.closed) await once(socket, 'close');
  });
});

it('refuses a token that the gateway does not know, or no longer takes, and logs that', async () => {
  const fleet = await startFleet({ agent: false, gateway: { auth_token: CONFIG_TOKEN } });
  const { token, token_id } = await fleet.issue({ name: 'x'.repeat(64) });
  const mistyped = `${token.slice(0, -9)}AAAAAAAAA`;
  for (const MYRMEX_TOKEN of ['nonsense', mistyped]) {
    const refused = await fleet.cli(HELLO, { env: { MYRMEX_TOKEN } });
    expect(refused).toMatchObject({ code: 3, stderr: expect.stringContaining('does not know the token') });
  }
  expect(fleet.gateway.entries('request.denied')).toMatchObject(Array(2).fill({ error: { code: 'TOKEN_INVALID' } }));

  await clientOf(fleet.url, fleet.adminToken).revokeTokens(token_id);
  await expect(clientOf(fleet.url, token).status()).rejects.toMatchObject({ info: { code: 'TOKEN_REVOKED' } });
  await fleet.gateway.reload({ auth_token: undefined });
  await expect(clientOf(fleet.url, CONFIG_TOKEN).status()).rejects.toThrow('this gateway does not know the token');
});

it('prints a login link to the address that the gateway holds, and not to a name for two', async () => {
  const fleet = await startFleet({ agent: false });

  const { stdout } = await fleet.cli(['dashboard', '--url', `http://localhost:${fleet.port}`]);

  expect(stdout).toContain(`http://127.0.0.1:${fleet.port}/ui/login#`);
});
