import { once } from 'node:events';
import * as http from 'node:http';
import * as https from 'node:https';
import { silentEnding } from '@myrmex/protocol';
import { acceptChannel, channelKeyOf } from '@myrmex/protocol/node';
import { generate } from 'selfsigned';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { createClient } from './index.ts';
import { NodeTransport, parseCertificates } from './node/index.ts';

const TOKEN = 'secret';
const { key } = channelKeyOf(TOKEN);
const REQUEST = { name: 'web-1__run_command', arguments: { name: 'uptime' } };
const RESULT = { call_id: 'c1', agent_id: 'web-1', tool: 'run_command', ...silentEnding('success'), receipts: [] };

const answering =
  (body, status = 200, headers = {}) =>
  (_request, response) =>
    response.writeHead(status, headers).end(typeof body === 'string' ? body : JSON.stringify(body));

async function serve(handle, { tls, ca } = {}) {
  const requests = [];
  const sockets = [];
  const server = (tls ? https.createServer({ key: tls.private, cert: tls.cert }) : http.createServer())
    .on('upgrade', (_request, socket) => {
      sockets.push(socket);
      acceptChannel(socket, { headers: {}, key }, (channel) => server.emit('connection', channel));
    })
    .on('request', (request, response) => {
      requests.push(request);
      request.resume().on('end', () => handle(request, response, requests.length));
    });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const transport = new NodeTransport({ token: TOKEN, ca: parseCertificates(ca ?? '') });
  onTestFinished(() => {
    transport.close();
    server.close().closeAllConnections();
  });
  const url = `${tls ? 'https' : 'http'}://127.0.0.1:${server.address().port}`;
  return { client: createClient({ url, token: TOKEN, transport }), url, transport, server, requests, sockets };
}

describe('a call', () => {
  it.each([200, 202, 401, 403, 404, 429, 503])('gives the result that comes with HTTP %i', async (status) => {
    const { client, requests } = await serve(answering(RESULT, status));
    expect(await client.call(REQUEST)).toEqual(RESULT);
    expect(requests[0].headers.authorization).toBe('Bearer secret');
  });

  it('is unreachable when no connection was made', async () => {
    const { client, server } = await serve(answering(RESULT));
    await once(server.close(), 'close');
    expect(await client.call(REQUEST)).toMatchObject({ status: 'unreachable', error: { code: 'GATEWAY_UNREACHABLE' } });
  });

  it.each([
    ['a hang-up', (request) => request.socket.destroy()],
    [
      'half an answer',
      (request, response) => response.writeHead(200, { 'content-length': 99 }).write('{', () => request.socket.end()),
    ],
    ["a proxy's error page", answering('<h1>Bad Gateway</h1>', 502)],
    ['an internal error', answering({ error: { code: 'INTERNAL', message: 'oops' } }, 500)],
    ['JSON of another shape', answering({ status: 'success' })],
    ['a redirect', answering('', 307, { location: '/elsewhere' })],
  ])('is unknown after %s, and is not sent again', async (_name, handle) => {
    const { client, requests } = await serve(handle);
    expect(await client.call(REQUEST)).toMatchObject({ status: 'unknown', error: { code: 'CONNECTION_LOST' } });
    expect(requests).toHaveLength(1);
  });

  it('rejects with the error for a malformed request', async () => {
    const error = { code: 'IDEMPOTENCY_KEY_REUSED', message: 'used before' };
    const { client } = await serve(answering({ error }, 409));
    await expect(client.call(REQUEST)).rejects.toMatchObject({ fate: 'rejected', httpStatus: 409, info: error });
  });

  it('is not sent when it is over the limit', async () => {
    const { client, requests } = await serve(answering(RESULT));
    const large = { ...REQUEST, arguments: { stdin: 'x'.repeat(3 << 20) } };
    await expect(client.call(large)).rejects.toMatchObject({ info: { code: 'TOO_LARGE' } });
    expect(requests).toEqual([]);
  });
});

describe('a kept-alive socket', () => {
  const resetSecond = (body) => (request, response, count) =>
    count === 2 ? request.socket.destroy() : answering(body)(request, response);

  it('serves the next request', async () => {
    const { client, sockets } = await serve(answering(RESULT));
    await client.call(REQUEST);
    await client.call(REQUEST);
    expect(sockets).toHaveLength(1);
  });

  it('is not used once the server has closed it', async () => {
    const { client, server, requests } = await serve(answering(RESULT));
    for (let round = 0; round < 20; round++) {
      expect((await client.call(REQUEST)).status).toBe('success');
      server.closeAllConnections();
    }
    expect(requests).toHaveLength(20);
  });

  it('that is reset under a POST leaves the call unknown', async () => {
    const { client, requests } = await serve(resetSecond(RESULT));
    await client.call(REQUEST);
    expect((await client.call(REQUEST)).status).toBe('unknown');
    expect(requests).toHaveLength(2);
  });

  it('that is reset under a GET is replaced', async () => {
    const { client } = await serve(resetSecond({ tokens: [] }));
    await client.listTokens();
    expect(await client.listTokens()).toEqual({ tokens: [] });
  });
});

it('gives up on a silent server at the deadline', async () => {
  const { transport, url } = await serve(() => {});
  const sent = transport.send({ method: 'POST', url: new URL(url), headers: {}, deadlineMs: 1000 });
  await expect(sent).rejects.toMatchObject({ failure: 'unanswered', message: 'timed out after 1 s' });
});

it('stops when a page leads to itself', async () => {
  const { client } = await serve(answering({ heads: [], next: '0', end: false }));
  await expect(client.witnessedHeads({ agent: 'web-1' })).rejects.toThrow('the same page twice');
});

it('refuses plain HTTP to an address that is not loopback', async () => {
  const { url, transport } = await serve(answering(RESULT));
  expect(() => createClient({ url: url.replace('127.0.0.1', '0.0.0.0'), token: 't', transport })).toThrow('https://');
});

describe('TLS', () => {
  const made = {};
  const certificate = (name, options) =>
    generate([{ name: 'commonName', value: name }], { keyType: 'ec', algorithm: 'sha256', ...options });
  const naming = (altName) => [{ name: 'subjectAltName', altNames: [altName] }];

  beforeAll(async () => {
    made.authority = await certificate('authority', { extensions: [{ name: 'basicConstraints', cA: true }] });
    const ca = { key: made.authority.private, cert: made.authority.cert };
    const elsewhere = naming({ type: 2, value: 'elsewhere.invalid' });
    made.selfMade = await certificate('self', { extensions: elsewhere });
    made.lookalike = await certificate('self', { extensions: elsewhere });
    made.rightName = await certificate('right', { ca, extensions: naming({ type: 7, ip: '127.0.0.1' }) });
    made.wrongName = await certificate('wrong', { ca, extensions: elsewhere });
  });

  it.each([
    ['selfMade', 'selfMade'],
    ['wrongName', 'wrongName'],
    ['rightName', 'authority'],
  ])('accepts the certificate %s given %s, on old and new connections', async (served, given) => {
    const { client, server } = await serve(answering(RESULT), { tls: made[served], ca: made[given].cert });
    const results = [await client.call(REQUEST), await client.call(REQUEST)];
    server.closeAllConnections();
    expect([...results, await client.call(REQUEST)]).toEqual([RESULT, RESULT, RESULT]);
  });

  it('turns to the authorities where no pin fits, and sends each of several calls once', async () => {
    const ca = made.selfMade.cert + made.authority.cert;
    const { client, requests } = await serve(answering(RESULT), { tls: made.rightName, ca });

    expect(await Promise.all([1, 2, 3].map(() => client.call(REQUEST)))).toEqual([RESULT, RESULT, RESULT]);
    expect(requests).toHaveLength(3);
  });

  it.each([
    ['selfMade', 'selfMade'],
    ['rightName', 'authority'],
  ])('needs one connection for the certificate %s given %s', async (served, given) => {
    const { client, server } = await serve(answering(RESULT), { tls: made[served], ca: made[given].cert });
    let connections = 0;
    server.on('connection', () => connections++);

    expect(await client.call(REQUEST)).toEqual(RESULT);
    expect(connections).toBe(1);
  });

  it.each([
    ['rightName', 'selfMade'],
    ['selfMade', 'nothing'],
    ['lookalike', 'selfMade'],
    ['wrongName', 'authority'],
  ])('sends nothing to the certificate %s given %s', async (served, given) => {
    const { client, requests } = await serve(answering(RESULT), { tls: made[served], ca: made[given]?.cert });
    const result = await client.call(REQUEST);
    expect(result).toMatchObject({ status: 'unreachable', error: { detail: expect.stringContaining('--ca') } });
    expect(requests).toEqual([]);
  });
});
